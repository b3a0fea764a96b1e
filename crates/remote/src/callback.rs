//! The callback transport: one side posts a message, and the other posts its reply later.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};
use url::Url;

use crate::{Endpoint, RemoteError};

/// It travels both ways.
pub const SECRET_HEADER: &str = "x-molecule-a2a-secret";

/// A message for a peer's `/a2a/inbound`.
#[derive(Debug, Clone, Serialize)]
pub struct Inbound {
    /// The same for a whole conversation.
    pub chat_id: String,
    pub peer_id: String,
    pub peer_name: String,
    pub content: String,
    pub message_id: String,
    pub callback_url: String,
}

/// An answer for a peer's callback.
#[derive(Debug, Clone, Serialize)]
pub struct Reply {
    pub chat_id: String,
    pub content: String,
    /// The `message_id` that this answers.
    pub reply_to: String,
    pub metadata: Map<String, Value>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Receipt {
    Accepted,
    /// The peer no longer waits for this reply. Do not send it again.
    Stale,
}

#[derive(Deserialize)]
struct Acknowledgement {
    ok: Option<bool>,
    stale: Option<bool>,
    error: Option<Value>,
}

/// Hands a message to the peer whose base address is `peer`.
pub async fn post(peer: &Endpoint, message: &Inbound) -> Result<(), RemoteError> {
    if message.content.trim().is_empty() {
        return Err(RemoteError::empty_prompt());
    }
    exchange(peer, peer.url_ending_in("/a2a/inbound"), message).await.map(drop)
}

/// Posts a reply to `callback`, which is the whole address.
pub async fn reply(callback: &Endpoint, reply: &Reply) -> Result<Receipt, RemoteError> {
    exchange(callback, callback.url().clone(), reply).await
}

async fn exchange(peer: &Endpoint, url: Url, body: &impl Serialize) -> Result<Receipt, RemoteError> {
    let body = peer.exchange(peer.with_secret(peer.post(url).json(body), SECRET_HEADER, "")?).await?;
    if body.trim_ascii().is_empty() {
        return Ok(Receipt::Accepted);
    }
    match peer.parse(&body, "an acknowledgement")? {
        Acknowledgement { ok: Some(false), error, .. } => Err(peer.refusal(&match error {
            Some(Value::String(reason)) => reason,
            Some(reason) => reason.to_string(),
            None => "no reason given".to_owned(),
        })),
        Acknowledgement { stale: Some(true), .. } => Ok(Receipt::Stale),
        _ => Ok(Receipt::Accepted),
    }
}
