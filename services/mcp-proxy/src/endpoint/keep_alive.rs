//! A quick reply goes out as JSON. A slow one becomes an event stream, whose heartbeats keep gateways from cutting it.

use std::time::Duration;

use axum::body::{Body, Bytes};
use axum::response::{IntoResponse, Response};
use futures::{StreamExt, stream};
use http::header::{CACHE_CONTROL, CONTENT_TYPE, HeaderName};
use tokio::time::timeout;

const SILENCE: Duration = Duration::from_secs(5);
const HEARTBEAT: &str = ": waiting\n\n";
const EVENT_STREAM: &str = "text/event-stream";

pub(super) async fn keep_alive(reply: impl Future<Output = Response> + Send + 'static) -> Response {
    let mut reply = Box::pin(reply);
    if let Ok(response) = timeout(SILENCE, &mut reply).await {
        return response;
    }
    let heartbeat = || Body::from(HEARTBEAT);
    let later = stream::unfold(Some(reply), move |reply| async move {
        let mut reply = reply?;
        Some(match timeout(SILENCE, &mut reply).await {
            Ok(response) => (as_events(response), None),
            Err(_) => (heartbeat(), Some(reply)),
        })
    });
    let body = stream::iter([heartbeat()]).chain(later).flat_map(Body::into_data_stream);
    let headers = [
        (CONTENT_TYPE, EVENT_STREAM),
        (CACHE_CONTROL, "no-cache"),
        (HeaderName::from_static("x-accel-buffering"), "no"),
    ];
    (headers, Body::from_stream(body)).into_response()
}

fn as_events(response: Response) -> Body {
    if response.headers().get(CONTENT_TYPE).is_some_and(|media_type| media_type == EVENT_STREAM) {
        return response.into_body();
    }
    // rmcp writes JSON on one line, as an event needs it.
    let text = |text: &'static str| stream::iter([Ok(Bytes::from(text))]);
    Body::from_stream(text("event: message\ndata: ").chain(response.into_body().into_data_stream()).chain(text("\n\n")))
}
