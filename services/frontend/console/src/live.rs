//! Brings a reply to the page: once if its run has ended, and else as a stream of frames.
//!
//! Each stream folds the run from its first event, and each frame is the reply as it then stands. The page appends
//! nothing, so no reload, lost connection or takeover can lose or double text.

use std::convert::Infallible;
use std::time::Duration;

use axum::extract::{Path, State};
use axum::response::sse::{Event, Sse};
use axum::response::{Html, IntoResponse, NoContent, Response};
use cogwheel_api::{EventKind, Problem, ResultRequest, RunStatus};
use cogwheel_gateway::EventStream;
use futures::{StreamExt, stream};
use serde_json::json;
use tokio::time::{Instant, timeout, timeout_at};

use crate::reply::Reply;
use crate::visit::Visit;
use crate::{Console, views};

/// The longest silence on a stream. The script takes a much longer one for a lost connection.
const HEARTBEAT: Duration = Duration::from_secs(2);
/// How long events are gathered into one frame, at least.
const FRAME_TIME: Duration = Duration::from_millis(40);
/// The first frame waits longer, so that it has all that the page showed before it reconnected.
const CATCH_UP_TIME: Duration = Duration::from_millis(200);
/// A frame repeats the answer so far, so frames come less often as it grows: at most 250 kB a second.
const TIME_PER_BYTE: Duration = Duration::from_micros(4);

pub(crate) async fn finished(visit: Visit, Path(run): Path<String>) -> Result<Response, Problem> {
    let reply = Reply::read(&visit, &run).await?;
    if !reply.is_whole() {
        return Ok(NoContent.into_response());
    }
    Ok(Html(views::reply::whole(&reply, &visit).0).into_response())
}

pub(crate) async fn follow(
    State(console): State<Console>,
    visit: Visit,
    Path(run): Path<String>,
) -> Result<Response, Problem> {
    let events = visit.gateway.follow(&visit.caller, &run, None).await?;
    let watcher = Watcher { visit, events, reply: Reply::new(&run, RunStatus::Queued), sent: 0, pause: CATCH_UP_TIME };
    let frames = stream::unfold(watcher, |mut watcher| async move {
        let frame = watcher.next_frame().await?;
        Some((Ok::<_, Infallible>(frame), watcher))
    });
    // The page goes on at another replica.
    let frames = frames.take_until(async move { console.drain.draining().await });
    let headers = [("cache-control", "no-cache, no-store, no-transform"), ("x-accel-buffering", "no")];
    Ok((headers, Sse::new(frames)).into_response())
}

struct Watcher {
    visit: Visit,
    events: EventStream,
    reply: Reply,
    /// The revision of the last frame.
    sent: u64,
    pause: Duration,
}

impl Watcher {
    async fn next_frame(&mut self) -> Option<Event> {
        if self.reply.status.has_ended() {
            return None;
        }
        let is_only_text = self.gather().await?;
        let mut is_served = true;
        if !is_only_text && !self.reply.status.has_ended() {
            let request = ResultRequest { run_id: Some(self.reply.run_id.clone()), ..ResultRequest::default() };
            match timeout(HEARTBEAT, self.visit.gateway.result(&self.visit.caller, request)).await {
                Ok(Ok(run)) => self.reply.note_progress(run),
                _ => is_served = false,
            }
        }
        let html = views::reply::changed_since(self.sent, &self.reply, &self.visit).0;
        self.sent = self.reply.revision;
        self.pause = FRAME_TIME.max(TIME_PER_BYTE * u32::try_from(self.reply.text.len()).unwrap_or(u32::MAX));
        let frame = json!({"html": html, "ended": self.reply.status.has_ended(), "served": is_served});
        Some(Event::default().data(frame.to_string()))
    }

    /// Takes in the events of one frame, and says whether they were deltas alone. `None` if the stream broke.
    async fn gather(&mut self) -> Option<bool> {
        let (mut deadline, mut is_only_text) = (Instant::now() + HEARTBEAT, None);
        while let Ok(event) = timeout_at(deadline, self.events.next()).await {
            let event = event?.ok()?;
            let read = cogwheel_api::Event::from_json(&event.json).ok();
            let is_text = read.as_ref().is_some_and(|event| matches!(event.kind, EventKind::Delta { .. }));
            read.into_iter().for_each(|event| self.reply.take(event));
            if is_only_text.is_none() {
                deadline = Instant::now() + self.pause;
            }
            is_only_text = Some(is_only_text.unwrap_or(true) && is_text);
            if event.is_last {
                break;
            }
        }
        Some(is_only_text.unwrap_or(false))
    }
}
