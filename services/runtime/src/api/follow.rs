//! Follows a run from any event, on any replica, whoever owns its thread and however often that changes.
//!
//! The journal is the source. Only to hear of new entries at once, and for text that is not yet stored, does a reader
//! turn to the owner: to its task if that is here, and else through a relay. Whenever either ends, it goes back to
//! the journal with its cursor.

use std::collections::VecDeque;
use std::time::Duration;

use cogwheel_api::stream::{Cursor, InvalidCursor, Projected, Projector};
use cogwheel_api::{EventKind, EventName};
use cogwheel_proto::journal::Entry;
use cogwheel_proto::v1::{FollowRequest, RelayRequest, RunEvent, RunResult, Trace, TraceRequest};
use cogwheel_server::heavy;
use cogwheel_store::{Peer, RunRecord, RunStatus};
use futures::future::{self, BoxFuture};
use futures::{FutureExt, StreamExt, TryStreamExt, stream};
use tokio::time::{Instant, sleep, sleep_until, timeout};

use super::Api;
use crate::error::{Error, Result};
use crate::membership::EventStream;
use crate::owner::{Live, Seat};
use crate::stored;
use crate::threads::{Reader, results};

const FIRST_POLL: Duration = Duration::from_millis(5);
const SLOWEST_POLL: Duration = Duration::from_millis(500);
/// A relay that is silent for this long is checked against the database, in case its replica is stuck.
const RELAY_SILENCE: Duration = Duration::from_secs(5);
/// After a delta, text is gathered for this long. That is less than a screen's frame, and a fast model then costs no
/// more than a slow one. A busy replica gathers for longer, so that it falls behind nobody.
const SHORTEST_GATHERING: Duration = Duration::from_millis(10);
const GATHERING_PER_THREAD: Duration = Duration::from_micros(50);
const LONGEST_GATHERING: Duration = Duration::from_millis(50);
/// A trace keeps its latest events within this.
const MAX_TRACE_BYTES: usize = 32 << 20;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Interest {
    Everything,
    /// What a customer may be shown.
    Answer,
    /// All but the deltas.
    Steps,
    /// The last event, and each request for an approval.
    Outcome,
}

enum Source {
    Journal,
    Task(Seat),
    Relay(Peer, EventStream),
}

pub(super) struct Follower {
    api: Api,
    run: RunRecord,
    interest: Interest,
    /// Whether it serves a peer's relay, and so ends instead of looking for another owner.
    only_as_owner: bool,
    projector: Projector,
    reader: Reader,
    /// The entry to read next, unless the run starts later than that.
    next_entry: u64,
    source: Source,
    ready: VecDeque<RunEvent>,
    finished: bool,
    /// Before the database is asked again. It grows while nothing happens.
    pause: Duration,
    /// Cuts that pause short. It is from before the last look, so that no hint is missed.
    hint: BoxFuture<'static, ()>,
    next_delta_at: Instant,
}

impl From<InvalidCursor> for Error {
    fn from(_: InvalidCursor) -> Self {
        Self::refused(
            400,
            "invalid_event_id",
            "That is not the id of an event of this run. Send one that its stream gave, or none.",
        )
    }
}

impl Api {
    pub async fn follow(&self, request: FollowRequest) -> Result<EventStream> {
        let caller = self.admit_caller(request.caller)?;
        let run = self.open_run(&caller, &request.run_id).await?;
        let sight = caller.sight_of(&run);
        let after: Cursor = request.after.parse()?;
        let is_known = match run.entries {
            Some(entries) => (entries.first..=entries.last).contains(&after.entry),
            None => run.status.has_ended(),
        };
        if !is_known && after != Cursor::default() {
            return Err(InvalidCursor.into());
        }
        let interest = if request.only_answer { Interest::Answer } else { Interest::Everything };
        let mut follower = Follower::new(self.clone(), run, after, interest);
        if after != Cursor::default() {
            // So that an id which is wrong within its entry is refused before the stream opens, too.
            follower.read_journal().await?;
        }
        Ok(follower.into_stream().try_filter_map(move |event| future::ok(sight.event(event))).boxed())
    }

    /// A run's events for a peer, for as long as this replica owns its thread.
    pub async fn relay(&self, request: RelayRequest) -> Result<EventStream> {
        self.membership.ensure_connected()?;
        let run = self
            .threads
            .run(request.run_id.parse().map_err(|_| Error::run_not_found())?)
            .await?
            .ok_or_else(Error::run_not_found)?;
        let interest = if request.last_only { Interest::Outcome } else { Interest::Everything };
        Ok(Follower { only_as_owner: true, ..Follower::new(self.clone(), run, request.after.parse()?, interest) }
            .into_stream())
    }

    pub async fn get_trace(&self, request: TraceRequest) -> Result<Trace> {
        let caller = self.admit_caller(request.caller)?;
        let Some(run) = self.select_run(&caller, request.run).await? else { return Ok(Trace::default()) };
        let sight = caller.sight_of(&run);
        let mut follower = Follower::new(self.clone(), run, Cursor::default(), Interest::Steps);
        let (mut events, mut bytes) = (VecDeque::new(), 0);
        while follower.read_journal().await? {
            for event in follower.ready.drain(..).filter_map(|event| sight.event(event)) {
                bytes += event.json.len();
                events.push_back(event);
                while bytes > MAX_TRACE_BYTES || request.last.is_some_and(|last| events.len() > last as usize) {
                    bytes -= events.pop_front().map_or(0, |event| event.json.len());
                }
            }
        }
        Ok(Trace { events: events.into() })
    }
}

impl Follower {
    pub(super) fn new(api: Api, run: RunRecord, after: Cursor, interest: Interest) -> Self {
        Self {
            projector: Projector::new(run.id, after),
            reader: api.threads.reader(&run.key),
            api,
            run,
            interest,
            only_as_owner: false,
            next_entry: after.entry,
            source: Source::Journal,
            ready: VecDeque::new(),
            finished: false,
            pause: Duration::ZERO,
            hint: future::pending().boxed(),
            next_delta_at: Instant::now(),
        }
    }

    /// `None` if the run waits for a person instead of ending.
    pub(super) async fn result(mut self) -> Result<Option<RunResult>> {
        loop {
            if let Some(result) = self.next().await?.ok_or_else(Error::run_not_found)?.result {
                return Ok(Some(result));
            }
            // The approval that this event asked for may have been given since.
            if self.api.threads.run(self.run.id).await?.is_some_and(|run| run.awaits_person) {
                return Ok(None);
            }
        }
    }

    fn into_stream(self) -> EventStream {
        stream::try_unfold(self, |mut follower| async { Ok(follower.next().await?.map(|event| (event, follower))) })
            .boxed()
    }

    async fn next(&mut self) -> Result<Option<RunEvent>> {
        let membership = self.api.membership.clone();
        while self.ready.is_empty() && !self.finished {
            self.reader.keep_only([]);
            tokio::select! {
                biased;
                advanced = self.advance() => advanced?,
                error = membership.disconnected() => return Err(error),
            }
        }
        // A client who is slow to take them holds no more than these.
        self.reader.keep_only(self.ready.iter().map(|event| event.json.len()));
        Ok(self.ready.pop_front())
    }

    async fn advance(&mut self) -> Result<()> {
        match std::mem::replace(&mut self.source, Source::Journal) {
            Source::Task(seat) => self.read_task(seat).await,
            Source::Relay(peer, events) => self.read_relay(peer, events).await,
            Source::Journal => self.find_source().await,
        }
    }

    async fn find_source(&mut self) -> Result<()> {
        let own = self.run.replica == Some(self.api.host.id);
        let live = self.api.scheduler.live(self.run.thread).filter(|_| own && !self.run.status.has_ended());
        if let Some(live) = live.as_ref().filter(|live| self.can_read(live)) {
            self.source = Source::Task(Seat::at(live.clone()));
            return Ok(());
        }
        if self.read_journal().await? {
            return Ok(());
        }
        let owner = self.run.replica.filter(|_| !self.run.status.has_ended());
        if self.only_as_owner && !own {
            self.finished = true;
        } else if let Some(peer) = owner.and_then(|owner| self.api.membership.peer(owner)) {
            let last_only = self.interest == Interest::Outcome;
            let request =
                RelayRequest { run_id: self.run.id.to_string(), after: self.projector.cursor().to_string(), last_only };
            self.source = Source::Relay(peer.clone(), self.api.membership.relay(peer, request));
        } else {
            self.poll().await?;
        }
        Ok(())
    }

    /// Reads the run's row again. It does so at once the first time, and ever more slowly while nothing comes of it.
    /// Nothing happens to a run without an owner, perhaps for days, so then it waits for the hint.
    async fn poll(&mut self) -> Result<()> {
        match self.pause {
            Duration::ZERO => {}
            _ if self.run.replica.is_none() && !self.run.status.has_ended() => (&mut self.hint).await,
            pause => _ = timeout(pause, &mut self.hint).await,
        }
        self.hint = self.api.membership.bells.listen(self.run.thread).boxed();
        match self.api.threads.run(self.run.id).await? {
            // Its message has joined that run.
            Some(run) if run.id != self.run.id => {
                (self.projector, self.run) = (Projector::new(run.id, self.projector.cursor()), run);
            }
            Some(run) => self.run = run,
            // Its thread was deleted.
            None => (self.run.status, self.run.entries) = (RunStatus::Cancelled, None),
        }
        self.pause = (self.pause * 3 / 2).clamp(FIRST_POLL, SLOWEST_POLL);
        Ok(())
    }

    /// Absent while the run is queued.
    fn wanted_entry(&self) -> Option<u64> {
        self.run.entries.map(|entries| entries.first.max(self.next_entry))
    }

    /// Reads a page of what the run's row says there is. Says whether there was anything.
    async fn read_journal(&mut self) -> Result<bool> {
        if self.finished {
            return Ok(false);
        }
        let Some((from, entries)) = self.wanted_entry().zip(self.run.entries) else {
            if self.run.status.has_ended() {
                let at_ms = self.run.ended_at_ms.unwrap_or_else(|| self.api.host.now_ms());
                let events = self.projector.end_without_journal(results::bare_conclusion(self.run.status), at_ms);
                self.offer(events);
            }
            return Ok(self.finished);
        };
        let page = self.reader.page(self.run.thread, from, entries.last).await?;
        if page.first().is_none_or(|entry| entry.position != from) {
            return Ok(false);
        }
        self.next_entry = from + page.len() as u64;
        let (mut projector, bytes) = (self.projector.clone(), page.iter().map(|entry| entry.bytes.len()).sum());
        let (interest, run) = (self.interest, self.run.clone());
        let project = move || {
            let mut events = Vec::new();
            for stored in page {
                let projected = projector.entry(stored.position, &stored::entry(stored.bytes)?)?;
                events.extend(projected.into_iter().filter_map(|event| interest.select(&run, event)));
            }
            Result::Ok((projector, events))
        };
        let events;
        (self.projector, events) = heavy::run(&self.run.key.owner.namespace, bytes, project).await?;
        (self.finished, self.pause) = (self.projector.is_finished(), Duration::ZERO);
        self.ready.extend(events);
        Ok(true)
    }

    /// Whether the task still has every entry that the reader lacks.
    fn can_read(&self, live: &Live) -> bool {
        let live = live.read();
        let oldest = live.recent.front().map_or(live.position + 1, |(position, _)| *position);
        !live.closed && self.wanted_entry().is_none_or(|wanted| wanted >= oldest)
    }

    async fn read_task(&mut self, seat: Seat) -> Result<()> {
        let live = seat.live.clone();
        let (changed, text_grew) = (live.changed.notified(), live.text_grew.notified());
        let Some(mut wanted) = self.wanted_entry() else {
            // Only the run's row tells whether it has started, or was cancelled in the queue.
            self.pause = Duration::ZERO;
            self.poll().await?;
            if self.run.status == RunStatus::Queued && !live.read().closed {
                _ = timeout(RELAY_SILENCE, changed).await;
            }
            return Ok(());
        };
        let (wants_text, now) = (matches!(self.interest, Interest::Everything | Interest::Answer), Instant::now());
        let first_wanted = wanted;
        let (usable, delta) = {
            let state = live.read();
            for (position, entry) in &state.recent {
                if *position == wanted {
                    self.take_entry(wanted, entry)?;
                    wanted += 1;
                }
            }
            let caught_up = wanted > state.position;
            let mut delta = None;
            if caught_up && wants_text && now >= self.next_delta_at {
                delta = self.projector.streamed(state.output_entry, &state.output, self.api.host.now_ms())?;
            }
            (caught_up && !state.closed, delta)
        };
        if wanted > first_wanted {
            seat.has_read_up_to(wanted - 1);
        }
        if let Some(delta) = delta {
            let gathering = GATHERING_PER_THREAD.saturating_mul(self.api.scheduler.thread_count());
            self.next_delta_at = now + gathering.clamp(SHORTEST_GATHERING, LONGEST_GATHERING);
            self.offer([delta]);
        }
        if !usable {
            return if self.finished { Ok(()) } else { self.poll().await };
        }
        if self.ready.is_empty() && !self.finished {
            let is_gathering = now < self.next_delta_at;
            tokio::select! {
                biased;
                () = changed => {}
                () = text_grew, if wants_text && !is_gathering => {}
                () = sleep_until(self.next_delta_at), if is_gathering => {}
            }
        }
        self.source = Source::Task(seat);
        Ok(())
    }

    async fn read_relay(&mut self, peer: Peer, mut events: EventStream) -> Result<()> {
        let event = tokio::select! {
            biased;
            event = events.next() => event.and_then(|event| event.ok()),
            () = self.api.membership.peer_gone(peer.id) => None,
            () = sleep(RELAY_SILENCE) => None,
        };
        let Some(event) = event else { return self.poll().await };
        let after: Cursor = event.id.parse()?;
        (self.projector, self.next_entry) = (Projector::new(self.run.id, after), after.entry);
        (self.finished, self.pause) = (event.result.is_some(), Duration::ZERO);
        self.ready.push_back(event);
        self.source = Source::Relay(peer, events);
        Ok(())
    }

    fn take_entry(&mut self, position: u64, entry: &Entry) -> Result<()> {
        let events = self.projector.entry(position, entry)?;
        self.next_entry = position + 1;
        self.offer(events);
        Ok(())
    }

    fn offer(&mut self, events: impl IntoIterator<Item = Projected>) {
        self.finished = self.projector.is_finished();
        for event in events {
            self.pause = Duration::ZERO;
            self.ready.extend(self.interest.select(&self.run, event));
        }
    }
}

impl Interest {
    fn select(self, run: &RunRecord, Projected { id, event, conclusion }: Projected) -> Option<RunEvent> {
        let is_wanted = match self {
            Self::Everything => true,
            Self::Answer => conclusion.is_some() || EventName::from(&event.kind).may_be_in_answer(),
            Self::Steps => !matches!(event.kind, EventKind::Delta { .. }),
            Self::Outcome => conclusion.is_some() || event.kind.needs_a_person(),
        };
        is_wanted.then(|| {
            let result = conclusion.map(|it| results::ended(run, it));
            RunEvent { id: id.to_string(), name: event.kind.name().into(), json: event.to_json(), result }
        })
    }
}
