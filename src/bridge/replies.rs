//! Reads what the server sends back, and sorts its failures by whether it may have acted.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use cogwheel_api::Problem;
use cogwheel_server::outbound;
use futures::{TryStreamExt, stream};
use reqwest::header::CONTENT_TYPE;
use reqwest::{RequestBuilder, Response};
use serde_json::Value;
use sse_stream::SseStream;
use tokio::time::timeout;

use super::message::{method, print};

/// The proxy sends a heartbeat every few seconds, and holds a request for far less while it has no runtime.
const SILENCE: Duration = Duration::from_secs(120);
const MAX_MESSAGE_BYTES: usize = 64 << 20;

#[derive(Debug, thiserror::Error)]
pub(super) enum Failure {
    /// The server has not acted, and may be back soon.
    #[error("{0}")]
    Away(String),
    /// The server may have acted.
    #[error("{0}")]
    Cut(String),
    #[error("{0}")]
    Refused(String),
}

pub(super) async fn send(request: RequestBuilder) -> Result<Response, Failure> {
    timeout(SILENCE, request.send()).await.map_err(|_| silent())?.map_err(|error| {
        if error.is_connect() {
            Failure::Away(format!("cannot connect: {}", cause(error)))
        } else if error.is_builder() || error.is_redirect() {
            Failure::Refused(cause(error))
        } else {
            broken(error)
        }
    })
}

/// Prints the messages of a reply as they come, up to the answer, which it gives instead.
/// `last_event` is kept at the place from which the reply could be resumed.
pub(super) async fn answer(response: Response, last_event: &mut Option<String>) -> Result<Value, Failure> {
    let media_type = response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
    if !media_type.is_some_and(|media_type| media_type.starts_with("text/event-stream")) {
        return whole_answer(response).await;
    }
    let unread = AtomicUsize::new(0);
    let mut events = std::pin::pin!(SseStream::from_bytes_stream(chunks(response, &unread)));
    while let Some(event) = events.try_next().await.map_err(|error| Failure::Cut(error.to_string()))? {
        unread.store(0, Ordering::Relaxed);
        if let Some(id) = event.id {
            *last_event = Some(id);
        }
        match serde_json::from_str::<Value>(&event.data.unwrap_or_default()) {
            Ok(message) if is_answer(&message) => return Ok(message),
            Ok(message) if !method(&message).is_empty() => print(&message).await,
            // An event may carry only an id.
            _ => {}
        }
    }
    Err(Failure::Cut("the reply ended before its answer".to_owned()))
}

async fn whole_answer(response: Response) -> Result<Value, Failure> {
    let status = response.status();
    let body = chunks(response, &AtomicUsize::new(0)).map_ok(Vec::from).try_concat().await?;
    if let Some(answer) = serde_json::from_slice(&body).ok().filter(is_answer) {
        return Ok(answer);
    }
    Err(match (status.as_u16(), serde_json::from_slice::<Problem>(&body)) {
        (429 | 503, Ok(problem)) => Failure::Away(problem.to_string()),
        (401, _) => Failure::Refused("the server wants a valid token; give it with --token or COGWHEEL_TOKEN".into()),
        (404 | 405, Ok(problem)) => Failure::Refused(format!("{problem} Check that --url names an MCP proxy.")),
        (_, Ok(problem)) => Failure::Refused(problem.to_string()),
        // A gateway may give these after it has passed the request on.
        (502..=504, _) => Failure::Cut(format!("a gateway answered {status}")),
        _ => Failure::Refused(format!("the reply, with status {status}, is not MCP; check --url")),
    })
}

fn is_answer(message: &Value) -> bool {
    message.get("jsonrpc").is_some() && (message.get("result").is_some() || message.get("error").is_some())
}

/// A body, of which no more than one message's worth may be `unread`.
fn chunks(response: Response, unread: &AtomicUsize) -> impl futures::Stream<Item = Result<axum::body::Bytes, Failure>> {
    stream::try_unfold(response, move |mut response| async move {
        let chunk = timeout(SILENCE, response.chunk()).await.map_err(|_| silent())?.map_err(broken)?;
        let Some(chunk) = chunk else { return Ok(None) };
        if unread.fetch_add(chunk.len(), Ordering::Relaxed) > MAX_MESSAGE_BYTES {
            return Err(Failure::Refused(format!("a message is larger than {} MiB", MAX_MESSAGE_BYTES >> 20)));
        }
        Ok(Some((chunk, response)))
    })
}

fn silent() -> Failure {
    Failure::Cut(format!("the server said nothing for {} s", SILENCE.as_secs()))
}

fn broken(error: reqwest::Error) -> Failure {
    Failure::Cut(format!("the connection broke: {}", cause(error)))
}

fn cause(error: reqwest::Error) -> String {
    outbound::causes(&error.without_url())
}
