//! Reads a peer's task or message as progress and text.

use serde::Deserialize;
use serde_json::Value;

use super::{Progress, State};
use crate::{Delivery, Endpoint, Failure, RemoteError};

const MAX_ID_BYTES: usize = 1024;

#[derive(Deserialize)]
pub(super) struct SendResult {
    task: Option<Task>,
    message: Option<Content>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Task {
    id: String,
    context_id: Option<String>,
    status: Status,
    artifacts: Option<Vec<Content>>,
    history: Option<Vec<Content>>,
}

#[derive(Deserialize)]
struct Status {
    #[serde(default)]
    state: String,
    message: Option<Content>,
}

/// A message or an artifact.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Content {
    context_id: Option<String>,
    role: Option<String>,
    #[serde(default)]
    parts: Vec<Part>,
}

#[derive(Deserialize)]
struct Part {
    text: Option<String>,
    data: Option<Value>,
    url: Option<String>,
    raw: Option<String>,
    filename: Option<String>,
}

impl SendResult {
    pub(super) fn progress(self, peer: &Endpoint) -> Result<Progress, RemoteError> {
        match (self.task, self.message) {
            (Some(task), _) => task.progress(peer),
            (None, Some(message)) => {
                let state = completed(message.text());
                Ok(Progress { task_id: None, context_id: message.context_id.filter(|id| is_usable(id)), state })
            }
            (None, None) => Err(peer.bad_reply("holds neither a task nor a message, as A2A 1.0 requires")),
        }
    }
}

impl Task {
    pub(super) fn progress(self, peer: &Endpoint) -> Result<Progress, RemoteError> {
        if !is_usable(&self.id) {
            return Err(peer.bad_reply("holds a task without a usable id"));
        }
        let remark = self.status.message.as_ref().and_then(Content::text);
        let ended = |how: &str, delivery| {
            // Data beside the words is for programs.
            let words = self.status.message.iter().flat_map(|message| &message.parts).find_map(|it| it.text.as_ref());
            let reason = words.or(remark.as_ref()).map(|why| format!(": {}", peer.quote(why))).unwrap_or_default();
            State::Failed(RemoteError::new(Failure::TaskFailed, delivery, format!("The peer {how}{reason}.")))
        };
        let state = match self.status.state.as_str() {
            "TASK_STATE_SUBMITTED" | "TASK_STATE_WORKING" | "TASK_STATE_UNSPECIFIED" | "" => State::Working,
            "TASK_STATE_COMPLETED" => completed(self.artifacts_text().or(remark).or_else(|| self.last_said())),
            "TASK_STATE_INPUT_REQUIRED" => State::InputRequired(
                remark.or_else(|| self.last_said()).unwrap_or_else(|| "The agent needs more input.".to_owned()),
            ),
            "TASK_STATE_FAILED" => ended("reports that the task failed", Delivery::Unknown),
            "TASK_STATE_CANCELED" => ended("cancelled the task", Delivery::Unknown),
            "TASK_STATE_AUTH_REQUIRED" => ended("needs a sign-in, which cannot be given from here", Delivery::Unknown),
            "TASK_STATE_REJECTED" => State::Failed(peer.refusal(remark.as_deref().unwrap_or("no reason given"))),
            other => return Err(peer.bad_reply(&format!("has the state {}, unknown in A2A 1.0", peer.quote(other)))),
        };
        Ok(Progress { task_id: Some(self.id), context_id: self.context_id.filter(|id| is_usable(id)), state })
    }

    fn artifacts_text(&self) -> Option<String> {
        let texts: Vec<_> = self.artifacts.iter().flatten().filter_map(Content::text).collect();
        (!texts.is_empty()).then(|| texts.join("\n\n"))
    }

    /// What the agent has said last, if it has spoken since the user did.
    fn last_said(&self) -> Option<String> {
        self.history.as_ref()?.last().filter(|message| message.role.as_deref() == Some("ROLE_AGENT"))?.text()
    }
}

fn is_usable(id: &str) -> bool {
    (1..=MAX_ID_BYTES).contains(&id.len()) && !id.contains('\0')
}

fn completed(text: Option<String>) -> State {
    text.map_or_else(|| State::Failed(RemoteError::empty_reply()), State::Completed)
}

impl Content {
    /// Text parts are joined as they are, because a streamed artifact is stored as its chunks.
    fn text(&self) -> Option<String> {
        let mut text = String::new();
        let mut after_block = false;
        for part in &self.parts {
            let Some(piece) = part.as_text() else { continue };
            let is_block = part.text.is_none();
            if !text.is_empty() && (is_block || after_block) {
                text.push_str("\n\n");
            }
            text.push_str(&piece);
            after_block = is_block;
        }
        Some(text).filter(|text| !text.trim().is_empty())
    }
}

impl Part {
    fn as_text(&self) -> Option<String> {
        let name = self.filename.as_deref().unwrap_or("unnamed");
        match self {
            Self { text: Some(text), .. } => Some(text.clone()),
            Self { data: Some(data), .. } => Some(data.to_string()),
            Self { url: Some(url), .. } => Some(format!("[File {name}: {url}]")),
            Self { raw: Some(_), .. } => Some(format!("[File {name}, whose content is not passed on]")),
            _ => None,
        }
    }
}
