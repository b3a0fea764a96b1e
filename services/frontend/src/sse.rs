//! Writes a run's events as server-sent events, so that they pass promptly through proxies.

use std::convert::Infallible;
use std::task::{Poll, ready};
use std::time::Duration;

use axum::body::Body;
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use cogwheel_api::{Problem, RunEvent};
use cogwheel_gateway::EventStream;
use cogwheel_server::Drain;
use futures::{Stream, StreamExt, stream};
use tokio::time::{Instant, sleep_until};

/// The longest silence on a stream. It is well below the read time-outs of proxies.
pub(crate) const HEARTBEAT: Duration = Duration::from_secs(5);

pub(crate) const HEADERS: [(&str, &str); 3] = [
    ("content-type", "text/event-stream"),
    ("cache-control", "no-cache, no-store, no-transform"),
    ("x-accel-buffering", "no"),
];

/// Tells an `EventSource` to reconnect after half a second. As the first bytes, it also flushes the headers.
const OPENING: &str = "retry: 500\n\n";

/// Nothing is buffered here: the events are read as fast as the client takes them, and no faster.
///
/// The stream ends when `drain` begins to drain, and the client goes on at another replica.
pub(crate) fn respond(events: EventStream, drain: Drain) -> Response {
    let frames = with_heartbeats(events.map(frame), HEARTBEAT).take_until(async move { drain.draining().await });
    let body = stream::iter([Bytes::from_static(OPENING.as_bytes())]).chain(frames).map(Ok::<_, Infallible>);
    (HEADERS, Body::from_stream(body)).into_response()
}

/// Puts a comment into each silence of `interval`.
pub(crate) fn with_heartbeats(
    frames: impl Stream<Item = Bytes> + Send + 'static,
    interval: Duration,
) -> impl Stream<Item = Bytes> + Send + 'static {
    let (mut frames, mut due) = (frames.boxed(), Instant::now() + interval);
    // A frame leaves the timer alone, so it is set once in each interval, and not once for each frame.
    let mut timer = Box::pin(sleep_until(due));
    stream::poll_fn(move |context| {
        let frame = match frames.poll_next_unpin(context) {
            Poll::Ready(frame) => frame,
            Poll::Pending => loop {
                ready!(timer.as_mut().poll(context));
                if timer.deadline() >= due {
                    break Some(Bytes::from_static(b": heartbeat\n\n"));
                }
                timer.as_mut().reset(due);
            },
        };
        due = Instant::now() + interval;
        Poll::Ready(frame)
    })
}

fn frame(item: Result<RunEvent, Problem>) -> Bytes {
    match item {
        Ok(event) => fields(&[("id: ", &*event.id), ("event: ", &*event.name), ("data: ", &*event.json)]),
        // The status has been sent. The client reconnects, and is then told properly.
        Err(problem) => fields(&[(": ", &*problem.to_string())]),
    }
}

fn fields(lines: &[(&str, &str)]) -> Bytes {
    let bytes: usize = lines.iter().map(|(label, value)| label.len() + value.len() + 1).sum();
    let mut frame: Vec<u8> = Vec::with_capacity(bytes + 1);
    for (label, value) in lines {
        frame.extend_from_slice(label.as_bytes());
        // In JSON a line break can only be white space. Here it would end the field.
        frame.extend(value.bytes().map(|byte| if matches!(byte, b'\r' | b'\n') { b' ' } else { byte }));
        frame.push(b'\n');
    }
    frame.push(b'\n');
    frame.into()
}

#[cfg(test)]
mod tests {
    use tokio::time::sleep;

    use super::*;

    #[tokio::test(start_paused = true)]
    async fn a_silent_stream_has_heartbeats_until_the_drain() {
        let drain = Drain::manual(Duration::ZERO, Duration::from_secs(25));
        let mut body = respond(stream::pending().boxed(), drain.clone()).into_body().into_data_stream();
        assert_eq!(body.next().await.unwrap().unwrap(), OPENING);

        let start = Instant::now();
        for _ in 0..3 {
            assert_eq!(body.next().await.unwrap().unwrap(), ": heartbeat\n\n");
        }
        assert_eq!(start.elapsed(), 3 * HEARTBEAT);
        drain.begin();
        assert!(body.next().await.is_none());
    }

    #[tokio::test(start_paused = true)]
    async fn each_frame_puts_off_the_next_heartbeat() {
        let late = stream::iter([3, 4]).then(|seconds| async move {
            sleep(Duration::from_secs(seconds)).await;
            Bytes::from_static(b"frame")
        });
        let (start, frames) = (Instant::now(), with_heartbeats(late.chain(stream::pending()), HEARTBEAT));
        let times: Vec<_> = frames.map(|_| start.elapsed().as_secs()).take(4).collect().await;
        assert_eq!(times, [3, 7, 12, 17]);
    }

    #[test]
    fn json_with_line_breaks_stays_one_field() {
        let event = RunEvent { id: "7".into(), name: "tool_call".into(), json: "{\r\n\n}".into(), is_last: false };
        assert_eq!(frame(Ok(event)), "id: 7\nevent: tool_call\ndata: {   }\n\n");
    }
}
