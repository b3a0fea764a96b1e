//! Follows a run to its end, over as many connections as that takes.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;
use std::{io, mem};

use cogwheel_api::{Event, RunResult};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use reqwest::header::CONTENT_TYPE;
use reqwest::{Method, Response};
use sse_stream::{Sse, SseStream};
use tokio::time::{Instant, timeout};

use super::{Client, ClientError, MAX_REPLY_BYTES, Outage, REPLY_TIMEOUT, Reply};

/// The server sends heartbeats, so a connection that is silent for this long is dead.
const LONGEST_SILENCE: Duration = Duration::from_secs(30);
/// A connection that lasted this long worked, even if the run had nothing to say.
const SOUND_CONNECTION: Duration = Duration::from_secs(5);

impl Client {
    /// Shows each of a run's events once and in order, and gives the result that is in the last.
    pub(crate) async fn follow(
        &self,
        run_id: &str,
        mut show: impl FnMut(&Reply<Event>) -> anyhow::Result<()>,
    ) -> anyhow::Result<Reply<RunResult>> {
        let (mut last_id, mut outage) = (None, None);
        loop {
            let mut frames = match self.open_events(run_id, last_id.as_deref()).await {
                Ok(response) => frames(response),
                Err(error) => {
                    self.sit_out(outage.get_or_insert_with(Outage::begin), error).await?;
                    continue;
                }
            };
            let opened = Instant::now();
            while let Some(Ok(frame)) = frames.next().await {
                let Some(data) = frame.data else { continue };
                let json = serde_json::from_str(&data).map_err(|error| ClientError::Foreign(error.to_string()))?;
                let mut event = Reply::<Event>::new(json)?;
                show(&event)?;
                if let Some(result) = event.value.kind.into_result() {
                    return Ok(Reply { value: *result, json: mem::take(&mut event.json["result"]) });
                }
                (last_id, outage) = (frame.id.or(last_id), None);
            }
            if opened.elapsed() >= SOUND_CONNECTION {
                outage = None;
            }
            let error = ClientError::broken(&self.base, "the stream ended before the run did");
            self.sit_out(outage.get_or_insert_with(Outage::begin), error).await?;
        }
    }

    async fn open_events(&self, run_id: &str, last_id: Option<&str>) -> Result<Response, ClientError> {
        let mut request = self.request(Method::GET, &["runs", run_id, "events"]);
        if let Some(id) = last_id {
            request = request.header("last-event-id", id);
        }
        let response = timeout(REPLY_TIMEOUT, self.open(request)).await;
        let response = response.map_err(|_| ClientError::broken(&self.base, "it does not answer"))??;
        match response.headers().get(CONTENT_TYPE) {
            Some(media_type) if media_type.as_bytes().starts_with(b"text/event-stream") => Ok(response),
            _ => Err(ClientError::Foreign("it is not an event stream".to_owned())),
        }
    }
}

/// A frame that is cut short is never given, so the last id is always that of a whole event.
fn frames(response: Response) -> BoxStream<'static, Result<Sse, sse_stream::Error>> {
    let unparsed = Arc::new(AtomicUsize::new(0));
    let chunks = stream::try_unfold((response, Arc::clone(&unparsed)), async |(mut response, unparsed)| {
        let Some(chunk) = timeout(LONGEST_SILENCE, response.chunk()).await?.map_err(io::Error::other)? else {
            return Ok(None);
        };
        if unparsed.fetch_add(chunk.len(), Ordering::Relaxed) > MAX_REPLY_BYTES {
            return Err(io::Error::other("an event has no end"));
        }
        Ok(Some((chunk, (response, unparsed))))
    });
    SseStream::from_bytes_stream(chunks).inspect_ok(move |_| unparsed.store(0, Ordering::Relaxed)).boxed()
}
