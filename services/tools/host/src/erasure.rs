//! How a server is told that a thread, a user or a namespace was erased.

use std::fmt::Write;

use aws_lc_rs::digest::{SHA256, digest};
use rmcp::model::{CallToolResult, ContentBlock, MetaObject, RequestMetaObject, Tool, object};
use serde::Deserialize;
use serde_json::json;

use crate::Caller;

/// In a tool's `_meta` it marks the tool. In a call's, which no model can write, it says what was erased.
const FORGET: &str = "cogwheel.dev/forget";
const TAG_PART_BYTES: usize = 6;

/// The callers whose data is to go. A part that is absent stands for all.
#[derive(Debug, Clone, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Erasure {
    namespace: String,
    identity: Option<String>,
    user: Option<String>,
    thread: Option<String>,
}

impl Erasure {
    pub const TOOL: &str = "forget_erased";

    pub fn tool() -> Tool {
        let description = "Cogwheel calls this when a thread is erased. It is not for models.";
        Tool::new(Self::TOOL, description, object(json!({"type": "object", "properties": {}})))
            .with_meta(MetaObject(object(json!({FORGET: true}))))
    }

    /// Answers a call of [`Self::tool`]. `remove` must succeed when there is nothing left to remove.
    pub async fn answer<F>(meta: &RequestMetaObject, remove: impl FnOnce(Self) -> F) -> CallToolResult
    where
        F: Future<Output = std::io::Result<()>>,
    {
        let failure = |reason: String| CallToolResult::error(vec![ContentBlock::text(reason)]);
        let Some(erasure) = meta.get(FORGET).and_then(|scope| Self::deserialize(scope).ok()) else {
            return failure(format!("Only Cogwheel calls this tool, with `{FORGET}` in `_meta`."));
        };
        match remove(erasure).await {
            Ok(()) => CallToolResult::success(vec![ContentBlock::text("Forgotten.")]),
            Err(error) => failure(format!("Not everything could be removed: {error}.")),
        }
    }

    /// The one caller that is meant, if every part is given.
    pub fn caller(&self) -> Option<Caller> {
        let Self { namespace, identity, user, thread } = self.clone();
        Some(Caller { namespace, identity: identity?, user: user?, thread: thread? })
    }

    /// Whether `text`, such as a file's name, holds the [`Caller::tag`] of one of these callers.
    pub fn covers(&self, text: &str) -> bool {
        let wanted = [Some(""), self.identity.as_deref(), self.user.as_deref(), self.thread.as_deref()];
        let wanted = wanted.map(|name| name.map(|name| tag_part(&self.namespace, name)));
        let parts: Vec<_> = text.split(['-', '.']).collect();
        let fits = |found: &[&str]| {
            found.iter().zip(&wanted).all(|(found, wanted)| wanted.as_deref().is_none_or(|wanted| wanted == *found))
        };
        // An empty name has the namespace's part, so only the first of those starts the tag.
        let start = parts.iter().position(|part| wanted[0].as_deref() == Some(*part));
        start.and_then(|start| parts.get(start..start + wanted.len())).is_some_and(fits)
    }
}

impl Caller {
    /// Marks what is kept for this caller, without naming anybody. Files on disk depend on its form.
    pub fn tag(&self) -> String {
        ["", &*self.identity, &*self.user, &*self.thread].map(|name| tag_part(&self.namespace, name)).join("-")
    }
}

fn tag_part(namespace: &str, name: &str) -> String {
    let hash = digest(&SHA256, json!([namespace, name]).to_string().as_bytes());
    hash.as_ref().iter().take(TAG_PART_BYTES).fold(String::new(), |mut text, byte| {
        _ = write!(text, "{byte:02x}");
        text
    })
}
