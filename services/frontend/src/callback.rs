//! The callback transport: a peer posts a message to `/a2a/inbound`, or its answer to one of ours to `/a2a/reply`.
//!
//! Peers have a secret instead of a token, and expect refusals as `{ok: false, error}`.

use axum::extract::{FromRequest, FromRequestParts, Request, State};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use axum::{Json, Router};
use cogwheel_api::Problem;
use cogwheel_api::limits::{MAX_NAME_BYTES, MAX_TEXT_BYTES};
use cogwheel_proto::v1::{PeerCredentials, PeerMessage, PeerReply};
use cogwheel_server::Hold;
use http::header::{CONTENT_LENGTH, CONTENT_TYPE, WWW_AUTHENTICATE};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use uuid::Uuid;

use crate::Api;
use crate::adapter::fingerprint;
use crate::extract::{Body, Query, header};

const SECRET_HEADER: &str = "x-molecule-a2a-secret";
const MAX_REPLY_BYTES: usize = 16 << 20;

pub(crate) fn routes() -> Router<Api> {
    Router::new()
        .route("/a2a/inbound", post(inbound))
        .route("/a2a/reply", post(reply))
        .route("/a2a/health", get(async || Json(json!({"ok": true}))))
}

#[derive(Deserialize)]
struct Choice {
    agent: Option<String>,
}

#[derive(Deserialize)]
struct Inbound {
    chat_id: Option<String>,
    message_id: Option<String>,
    content: Option<String>,
    callback_url: Option<String>,
}

#[derive(Deserialize)]
struct Reply {
    reply_to: Option<String>,
    content: Option<String>,
    /// Its form is each peer's own, so nothing in it is a reason to refuse the reply.
    #[serde(default)]
    metadata: Value,
}

async fn inbound(State(api): State<Api>, request: Request) -> Result<Json<Value>, Refusal> {
    let (credentials, body): (_, Inbound) = admit(&api, request, false).await?;
    let content = body.content.filter(|content| !content.trim().is_empty()).ok_or_else(|| missing("content"))?;
    within("content", &content, MAX_TEXT_BYTES)?;
    let message_id = name("message_id", body.message_id)?.ok_or_else(|| missing("message_id"))?;
    let message = PeerMessage {
        held_ms: None,
        credentials: Some(credentials),
        run_id: Uuid::now_v7().to_string(),
        chat_id: name("chat_id", body.chat_id)?.unwrap_or_else(|| message_id.clone()),
        message_id,
        content,
        callback_url: body.callback_url.filter(|url| !url.is_empty()),
    };
    let taken = api.gateway.take_peer_message(message).await?;
    Ok(Json(json!({"ok": true, "queued": true, "run_id": taken.run_id})))
}

async fn reply(State(api): State<Api>, request: Request) -> Result<Json<Value>, Refusal> {
    let (credentials, Reply { reply_to, content, metadata }) = admit(&api, request, true).await?;
    let reply_to = reply_to.filter(|id| !id.is_empty()).ok_or_else(|| missing("reply_to"))?;
    let content = content.ok_or_else(|| missing("content"))?;
    within("content", &content, MAX_REPLY_BYTES)?;
    let used = |name: &str| metadata["usage"][name].as_u64().and_then(|count| u32::try_from(count).ok()).unwrap_or(0);
    let reply = PeerReply {
        credentials: Some(credentials),
        id: Uuid::now_v7().to_string(),
        reply_to,
        content,
        failed: matches!(metadata["status"].as_str(), Some("failed" | "cancelled")),
        model_calls: used("model_calls"),
        input_tokens: used("input_tokens").into(),
        output_tokens: used("output_tokens").into(),
        cached_tokens: used("cached_tokens").into(),
        reasoning_tokens: used("reasoning_tokens").into(),
    };
    let taken = api.gateway.take_peer_reply(reply).await?;
    Ok(Json(if taken.stale { json!({"ok": true, "stale": true}) } else { json!({"ok": true}) }))
}

/// Checks the secret and the rate limit, and only then reads the body.
async fn admit<T: DeserializeOwned + Send + 'static>(
    api: &Api,
    request: Request,
    replies: bool,
) -> Result<(PeerCredentials, T), Problem> {
    let (mut parts, body) = request.into_parts();
    let no_secret =
        || Problem::new(401, "unauthorized", "Send the peer's secret, in the header X-Molecule-A2A-Secret.");
    let secret = header(&parts.headers, SECRET_HEADER).ok().flatten().ok_or_else(no_secret)?;
    let Query(Choice { agent }) = Query::from_request_parts(&mut parts, api).await?;
    let credentials = PeerCredentials { secret, replies, agent };
    // A reply is not counted: we asked for it, and a run waits for it.
    if let Some(sender) = api.gateway.check_peer(&credentials).await? {
        api.access.count(&sender)?;
    }
    // A reply's namespace is not known here, so each peer has a part of the budget to itself.
    Hold::current().belongs_to(&format!("(peer {})", fingerprint(&credentials.secret)));
    let Body(body) = Body::from_request(Request::from_parts(parts, body), api).await?;
    Ok((credentials, body))
}

/// An empty one counts as none.
fn name(field: &str, value: Option<String>) -> Result<Option<String>, Problem> {
    if value.as_ref().is_some_and(|value| value.len() > MAX_NAME_BYTES || value.contains('\0')) {
        return Err(Problem::invalid(format!("`{field}` may have at most {MAX_NAME_BYTES} bytes, and no NUL.")));
    }
    Ok(value.filter(|value| !value.is_empty()))
}

fn within(field: &str, text: &str, limit: usize) -> Result<(), Problem> {
    if text.len() > limit {
        return Err(Problem::new(413, "text_too_large", format!("`{field}` may have at most {} MiB.", limit >> 20)));
    }
    Ok(())
}

fn missing(field: &str) -> Problem {
    Problem::invalid(format!("`{field}` is missing or empty."))
}

struct Refusal(Problem);

impl From<Problem> for Refusal {
    fn from(problem: Problem) -> Self {
        Self(problem)
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        let body = Json(json!({"ok": false, "error": self.0.detail, "code": self.0.code}));
        // The status and `Retry-After` are the problem's.
        let (mut parts, _) = self.0.into_response().into_parts();
        for name in [CONTENT_TYPE, CONTENT_LENGTH, WWW_AUTHENTICATE] {
            parts.headers.remove(name);
        }
        (parts, body).into_response()
    }
}
