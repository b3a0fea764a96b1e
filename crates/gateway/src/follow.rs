//! A run's events as one stream, however many runtimes it takes.

use std::time::Duration;

use cogwheel_api::{Caller, Download, EventName, Problem, RunEvent, ShownEvents, limits, wire};
use cogwheel_proto::v1;
use cogwheel_server::budget::SMALL_BYTES;
use cogwheel_server::{Backoff, Hold};
use futures::stream::{self, BoxStream, StreamExt};
use jiff::Timestamp;
use tokio::time::sleep;
use tonic::Streaming;

use crate::{Gateway, RunPass, audience};

/// How long a stream stays open while no runtime is up. It is long, because a client loses nothing by waiting.
const STREAM_HOLD: Duration = Duration::from_secs(600);
/// What an event's message has besides its JSON.
const ROOM_FOR_NAMES: usize = 1024;
const FIRST_PAUSE: Duration = Duration::from_millis(10);
const LONGEST_PAUSE: Duration = Duration::from_secs(1);

/// It ends after the run's last event, or after one problem. It reads from the runtime only when it is polled.
pub type EventStream = BoxStream<'static, Result<RunEvent, Problem>>;

impl Gateway {
    /// Leave for `caller` to ask for a run's events. The runtime still decides whether the run is theirs.
    pub fn pass(&self, caller: &Caller, run_id: &str) -> Result<RunPass, Problem> {
        Ok(RunPass::new(caller, &limits::run_id(run_id)?, Timestamp::now()))
    }

    /// The pass in the link to `download`, or else in an `events_url`.
    pub fn verify_pass(&self, run_id: &str, download: Option<&Download>, signature: &str) -> Result<RunPass, Problem> {
        RunPass::verify(self.runtimes.cluster_token(), &limits::run_id(run_id)?, download, signature, Timestamp::now())
    }

    /// The run's events from its start, or after the one with the id `after`.
    pub async fn follow(&self, caller: &Caller, run_id: &str, after: Option<String>) -> Result<EventStream, Problem> {
        self.follower(&self.pass(caller, run_id)?, after)?.open_now().await
    }

    /// As [`Gateway::follow`], for the holder of a pass. The last event links to that same pass, so that reading a
    /// run never prolongs the leave to read it.
    pub async fn follow_pass(&self, pass: &RunPass, after: Option<String>) -> Result<EventStream, Problem> {
        self.follower(pass, after)?.open_now().await
    }

    /// As [`Gateway::follow_pass`], without waiting for a runtime. If one refuses later, that is the stream's only item.
    pub fn follow_later(&self, pass: &RunPass, after: Option<String>) -> Result<EventStream, Problem> {
        Ok(self.follower(pass, after)?.into_stream())
    }

    /// The events so far in which the run asks a person or its caller, or is answered. Unlike a trace's, they have ids.
    pub async fn requests_and_answers(&self, caller: &Caller, run_id: &str) -> Result<Vec<RunEvent>, Problem> {
        use EventName::{
            ApprovalDecided, ApprovalRequested, ClientToolRequested, ConsentGiven, ConsentRequested, QuestionAnswered,
            QuestionAsked,
        };
        let run = limits::run_selector(Some(run_id.to_owned()), None)?;
        let request = v1::TraceRequest { caller: Some(caller.clone()), run: Some(run), last: None };
        let trace = self.call(request, |mut runtime, request| async move { runtime.get_trace(request).await }).await?;
        let wanted = [
            ApprovalRequested,
            QuestionAsked,
            ClientToolRequested,
            ConsentRequested,
            ApprovalDecided,
            QuestionAnswered,
            ConsentGiven,
        ];
        let events =
            trace.events.into_iter().filter(|event| event.name.parse().is_ok_and(|name| wanted.contains(&name)));
        events.map(|event| wire::event(event, |run| run)).collect()
    }

    fn follower(&self, pass: &RunPass, after: Option<String>) -> Result<Follower, Problem> {
        let after = limits::optional_name("after", after.filter(|id| !id.is_empty()))?.unwrap_or_default();
        let (gateway, hold) = (self.clone(), Hold::current());
        // The stream may last, and needs none of the request.
        hold.clear();
        Ok(Follower { gateway, pass: pass.clone(), after, source: None, backoff: None, hold })
    }
}

struct Follower {
    gateway: Gateway,
    pass: RunPass,
    /// The id of the last event that was passed on.
    after: String,
    source: Option<Source>,
    /// The first break is mended at once. Pauses follow while sources break without giving anything.
    backoff: Option<Backoff>,
    /// It has room for a large event until the next is asked for.
    hold: Hold,
}

struct Source {
    events: Streaming<v1::RunEvent>,
    has_given: bool,
}

impl Follower {
    async fn open_now(mut self) -> Result<EventStream, Problem> {
        self.source = Some(self.open(self.gateway.runtimes.hold()).await?);
        Ok(self.into_stream())
    }

    fn open(&self, hold: Duration) -> impl Future<Output = Result<Source, Problem>> + use<> {
        let (gateway, RunPass { caller, run_id, shows, .. }) = (self.gateway.clone(), self.pass.clone());
        let only_answer = shows != ShownEvents::All;
        let request = v1::FollowRequest { caller: Some(caller), run_id, after: self.after.clone(), only_answer };
        self.hold.scope(async move {
            let call = gateway
                .call_holding(hold, request, |mut runtime, request| async move { runtime.follow(request).await });
            Ok(Source { events: call.await?, has_given: false })
        })
    }

    fn into_stream(self) -> EventStream {
        let step = |follower: Option<Self>| async move {
            let mut follower = follower?;
            let item = follower.next().await.transpose()?;
            let goes_on = item.as_ref().is_ok_and(|event| !event.is_last);
            Some((item, goes_on.then_some(follower)))
        };
        stream::unfold(Some(self), step).fuse().boxed()
    }

    async fn next(&mut self) -> Result<Option<RunEvent>, Problem> {
        loop {
            let mut source = match self.source.take() {
                Some(source) => source,
                None => {
                    self.hold.clear();
                    // Boxed, or every stream would keep room for it, and move that for each event.
                    Box::pin(self.open(STREAM_HOLD.max(self.gateway.runtimes.hold()))).await?
                }
            };
            match source.events.message().await {
                Ok(Some(event)) => {
                    self.after.clone_from(&event.id);
                    self.backoff = None;
                    // Its buffers, here and in the runtime, would stay as large as its largest event.
                    let is_small = event.json.len() + ROOM_FOR_NAMES <= SMALL_BYTES;
                    self.source = is_small.then_some(Source { has_given: true, ..source });
                    let shown =
                        if self.pass.shows == ShownEvents::All { Some(event) } else { audience::of_answer(event) };
                    let Some(event) = shown else { continue };
                    let token = self.gateway.runtimes.cluster_token();
                    return wire::event(event, |run| self.pass.sign_result(token, run)).map(Some);
                }
                // The client had the last event already.
                Ok(None) if !source.has_given => return Ok(None),
                // Events came but no last one, so this end is a break that looks clean.
                Ok(None) => {}
                // A break has many codes. Only a problem is the runtime's own word.
                Err(status) => match v1::Problem::from_status(&status).map(Problem::from) {
                    Some(problem) if !problem.is_unavailable() => return Err(problem),
                    _ => tracing::debug!(run_id = self.pass.run_id, cause = status.message(), "resuming a stream"),
                },
            }
            match &mut self.backoff {
                Some(backoff) => sleep(backoff.next_pause()).await,
                None => self.backoff = Some(Backoff::new(FIRST_PAUSE, LONGEST_PAUSE)),
            }
        }
    }
}
