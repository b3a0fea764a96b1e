//! A client of A2A 1.0 over JSON-RPC. It never waits for a task: the caller polls.

mod card;
mod task;

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use url::Url;

use self::task::{SendResult, Task};
use crate::{Delivery, Endpoint, Failure, RemoteError};

const VERSION_HEADER: &str = "a2a-version";
const VERSION: &str = "1.0";

const INTERNAL_ERROR: i64 = -32603;
const TASK_NOT_FOUND: i64 = -32001;
const TASK_NOT_CANCELABLE: i64 = -32002;

#[derive(Debug, Clone)]
pub struct Message {
    /// A peer may use it to tell a repeat, but need not.
    pub id: String,
    /// The same for a whole conversation. Without one, the peer starts a new one.
    pub context_id: Option<String>,
    /// Set to answer a task that asked for input.
    pub task_id: Option<String>,
    pub text: String,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Progress {
    /// Absent if the peer answered with a message, which is final.
    pub task_id: Option<String>,
    pub context_id: Option<String>,
    pub state: State,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum State {
    /// Ask again later.
    Working,
    /// The answer, which is never empty.
    Completed(String),
    /// The peer's question, which is never empty.
    InputRequired(String),
    Failed(RemoteError),
}

/// An agent whose JSON-RPC address is known.
#[derive(Debug, Clone)]
pub struct Peer {
    endpoint: Endpoint,
    url: Url,
    tenant: Option<String>,
}

#[derive(Deserialize)]
struct Response<T> {
    result: Option<T>,
    error: Option<RpcError>,
}

#[derive(Deserialize)]
struct RpcError {
    code: i64,
    #[serde(default)]
    message: String,
}

impl Peer {
    /// `endpoint` is an agent card, an address under which there is one, or else the JSON-RPC address itself.
    pub async fn discover(endpoint: &Endpoint) -> Result<Self, RemoteError> {
        // Whatever happened to the request for the card, no message has been sent.
        let found = card::find(endpoint).await.map_err(|error| RemoteError { delivery: Delivery::NotSent, ..error })?;
        let (url, tenant) = found.unwrap_or_else(|| (endpoint.url().clone(), None));
        Ok(Self { endpoint: endpoint.clone(), url, tenant })
    }

    pub async fn send(&self, message: &Message) -> Result<Progress, RemoteError> {
        if message.text.trim().is_empty() {
            return Err(RemoteError::empty_prompt());
        }
        let mut params = json!({
            "message": {
                "messageId": message.id,
                "role": "ROLE_USER",
                "parts": [{ "text": message.text }],
            },
            "configuration": { "returnImmediately": true },
        });
        for (field, id) in [("contextId", &message.context_id), ("taskId", &message.task_id)] {
            if let Some(id) = id {
                params["message"][field] = json!(id);
            }
        }
        let result: SendResult = self.call("SendMessage", params).await?.map_err(|error| self.refusal(&error))?;
        result.progress(&self.endpoint)
    }

    pub async fn get(&self, task_id: &str) -> Result<Progress, RemoteError> {
        match self.call::<Task>("GetTask", json!({ "id": task_id })).await? {
            Ok(task) => task.progress(&self.endpoint),
            Err(RpcError { code: TASK_NOT_FOUND, .. }) => {
                let message = "The peer no longer knows the task, and may have done part of it. Was it restarted?";
                let lost = RemoteError::new(Failure::TaskFailed, Delivery::Unknown, message);
                Ok(Progress { task_id: Some(task_id.to_owned()), context_id: None, state: State::Failed(lost) })
            }
            Err(error) => Err(self.refusal(&error)),
        }
    }

    /// It also succeeds if there is nothing left to cancel.
    pub async fn cancel(&self, task_id: &str) -> Result<(), RemoteError> {
        match self.call::<Value>("CancelTask", json!({ "id": task_id })).await? {
            Ok(_) | Err(RpcError { code: TASK_NOT_FOUND | TASK_NOT_CANCELABLE, .. }) => Ok(()),
            Err(error) => Err(self.refusal(&error)),
        }
    }

    async fn call<T: DeserializeOwned>(
        &self,
        method: &str,
        mut params: Value,
    ) -> Result<Result<T, RpcError>, RemoteError> {
        if let Some(tenant) = &self.tenant {
            params["tenant"] = json!(tenant);
        }
        let peer = &self.endpoint;
        let body = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        let request = peer.post(self.url.clone()).header(VERSION_HEADER, VERSION).json(&body);
        let body = peer.exchange(peer.with_bearer(request)?).await?;
        match peer.parse(&body, "an A2A 1.0 response")? {
            Response { error: Some(error), .. } => Ok(Err(error)),
            Response { result: Some(result), .. } => Ok(Ok(result)),
            _ => Err(peer.bad_reply("has neither a result nor an error. Check the address and the protocol")),
        }
    }

    fn refusal(&self, error: &RpcError) -> RemoteError {
        let refusal = self.endpoint.refusal(&format!("{} (A2A error {})", error.message, error.code));
        // A peer that broke down may have done so halfway.
        let delivery = if error.code == INTERNAL_ERROR { Delivery::Unknown } else { Delivery::Refused };
        RemoteError { delivery, ..refusal }
    }
}
