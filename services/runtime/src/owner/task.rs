//! A thread's task: it waits for something to happen, and gives that to the engine.

use std::future::pending;
use std::sync::Arc;
use std::time::Duration;

use cogwheel_api::stream::Conclusion;
use cogwheel_engine::{CallId, Decision, Input, callers};
use cogwheel_proto::journal::{CallStatus, Failure, signal};
use cogwheel_server::heavy;
use cogwheel_server::trace::{self, Span};
use cogwheel_store::{Claim, Mail, QueuedRun, RunStatus, ThreadKey};
use futures::future::BoxFuture;
use tokio::sync::{Notify, OwnedMutexGuard, mpsc, oneshot};
use tokio::time::{Instant, sleep_until};
use tokio_util::task::AbortOnDropHandle;
use tracing::Instrument;
use uuid::Uuid;

use super::commit::{Over, Step};
use super::inference::Inference;
use super::observer::Observer;
use super::{Handle, Live, Report, Scheduler, Slot};
use crate::error::{Error, JOURNAL_DAMAGED};
use crate::metrics::METRICS;
use crate::retry::persist;
use crate::spending::Meter;
use crate::stored;
use crate::threads::Loaded;

const DISPATCH_INTERVAL: Duration = Duration::from_secs(1);
/// As many as a run has calls at once.
const REPORT_QUEUE: usize = 16;
const SMALL_MAIL_BYTES: u64 = 128 << 10;

type Reading = BoxFuture<'static, Result<Input, Error>>;

pub(super) struct Task {
    pub(super) scheduler: Arc<Scheduler>,
    pub(super) claim: Claim,
    pub(super) key: ThreadKey,
    pub(super) loaded: Loaded,
    pub(super) live: Arc<Live>,
    pub(super) has_mail: Arc<Notify>,
    reports: mpsc::Receiver<Report>,
    pub(super) inference: Option<Inference>,
    /// Of the latest model call, until that is paid for.
    pub(super) meter: Option<Arc<Meter>>,
    /// A read of the user's memory.
    pub(super) reading: Option<Reading>,
    pub(super) timer: Option<Instant>,
    pub(super) dispatches: Dispatches,
    /// The run by which proxies' reports find this task.
    pub(super) tracked_run: Option<Uuid>,
    pub(super) observer: Observer,
    /// For the request that started the run.
    pub(super) ending: Option<oneshot::Sender<Conclusion>>,
    pub(super) slot: Slot,
    pub(super) suspects_turn: Option<OwnedMutexGuard<()>>,
}

/// A dispatch is only a hint, so it is repeated until the database shows a grant.
#[derive(Clone, Copy)]
pub(super) enum Dispatches {
    Granted,
    CheckAt(Instant),
    AwaitProxy,
}

impl Dispatches {
    pub(super) fn soon() -> Self {
        Self::CheckAt(Instant::now() + DISPATCH_INTERVAL)
    }
}

/// How a run ended. It is given up if the run waits for someone or leaves this task, and the database then has the news.
pub(crate) type Ending = oneshot::Receiver<Conclusion>;

impl Slot {
    /// Goes on with a run whose first entry was committed when its message was accepted.
    pub(crate) fn begin(self, claim: Claim, key: ThreadKey, loaded: Loaded, opening: Decision) -> Ending {
        let (ended, ending) = oneshot::channel();
        let mut task = Task::new(self, claim, key, loaded);
        task.ending = Some(ended);
        task.observer.continue_trace(Span::current());
        task.act(opening);
        task.spawn(false);
        ending
    }

    /// Loads the thread, and does whatever it needs. Recovery after a crash is just this.
    pub(crate) fn resume(self, claim: Claim, key: ThreadKey) {
        Task::new(self, claim, key, Loaded::default()).spawn(true);
    }
}

impl Task {
    fn new(slot: Slot, claim: Claim, key: ThreadKey, loaded: Loaded) -> Self {
        let (scheduler, live, has_mail) = (slot.scheduler.clone(), Arc::<Live>::default(), Arc::<Notify>::default());
        let (sender, reports) = mpsc::channel(REPORT_QUEUE);
        scheduler.register(Handle { claim, live: live.clone(), has_mail: has_mail.clone(), reports: sender });
        METRICS.threads_owned.inc();
        let dispatches = Dispatches::Granted;
        Self {
            observer: Observer::new(key.owner.namespace.clone(), claim.thread),
            scheduler,
            claim,
            key,
            loaded,
            live,
            has_mail,
            reports,
            inference: None,
            meter: None,
            reading: None,
            timer: None,
            dispatches,
            tracked_run: None,
            ending: None,
            slot,
            suspects_turn: None,
        }
    }

    fn spawn(self, is_new_owner: bool) {
        let span = tracing::info_span!("thread", id = self.claim.thread.0, epoch = self.claim.epoch);
        let (host, bulk) = (self.scheduler.host.clone(), self.slot.bulk.clone());
        let work = heavy::in_place_while(move || bulk.is_moving(), Box::pin(self.run(is_new_owner)));
        host.spawn(Span::default().scope(work.instrument(span)));
    }

    async fn run(mut self, is_new_owner: bool) {
        let outcome = async {
            if is_new_owner {
                // What is rare is boxed, so that every task need not carry its room.
                Box::pin(self.take_over()).await?;
            }
            self.work().await
        };
        match outcome.await {
            Ok(()) | Err(Over::Released) => {}
            Err(Over::Fenced) => {
                tracing::debug!("the thread is no longer this replica's");
                if let Err(error) = self.pay_if_erased().await {
                    tracing::warn!(%error, "a model call of an erased thread is missing from the usage");
                }
            }
            Err(Over::Stuck(error)) => tracing::error!(%error, "cannot go on with a thread; it will be claimed again"),
        }
    }

    /// Goes on from where the loaded thread stands.
    pub(super) async fn resume(&mut self) -> Result<(), Over> {
        let mail = self.mail().await?;
        self.live.publish(self.loaded.position, None, &self.loaded.state);
        self.inherit_call().await?;
        if let Some(run) = self.loaded.state.run() {
            self.observer.continue_trace(request_span(&self.scheduler, run.turn.run_id).await);
            self.observer.resumed(run);
            self.step(Step::of(Input::Resume { has_mail: !mail.signals.is_empty() })).await?;
        }
        self.handle_mail(mail, None).await
    }

    async fn work(&mut self) -> Result<(), Over> {
        let scheduler = self.scheduler.clone();
        let drain = &scheduler.host.drain;
        loop {
            self.observer.run_span().make_current();
            self.end_turn_if_cleared();
            // A model call may finish first, as handing over in the middle would mean paying for it twice.
            let streaming = self.inference.is_some();
            self.reading = self.reading.take().or_else(|| self.start_reading());
            tokio::select! {
                biased;
                () = self.has_mail.notified() => self.read_mail().await?,
                Some(report) = self.reports.recv() => self.take_report(report).await?,
                reply = if_any(self.inference.as_mut()) => {
                    let shown = self.close_inference();
                    self.step(Step::of(reply.into_input(shown))).await?;
                }
                recalled = if_any(self.reading.as_mut()) => {
                    self.reading = None;
                    self.step(Step::of(recalled.map_err(Over::Stuck)?)).await?;
                }
                () = drain.draining(), if !streaming => self.step(Step::default()).await?,
                () = drain.expiring(), if streaming => {
                    self.close_inference();
                    self.step(Step::default()).await?;
                }
                () = if_any(self.timer.map(sleep_until)) => {
                    self.timer = None;
                    // A decision may have come just in time, and its hint been lost.
                    self.read_mail().await?;
                }
                () = dispatches_due(&scheduler, self.dispatches) => self.read_mail().await?,
            }
        }
    }

    /// It is a task of its own, so that it holds no connection or turn idle while this one commits.
    fn start_reading(&self) -> Option<Reading> {
        let run = self.loaded.state.run()?;
        let (lookup, run_id, agent) = (run.lookup()?, run.turn.run_id, run.agent.clone());
        let (memories, key, payers) = (self.scheduler.memories.clone(), self.key.clone(), run.agent_path());
        let reading = AbortOnDropHandle::new(self.scheduler.host.spawn(async move {
            memories.look_up(&key, &agent, &payers, &lookup).await.map(|read| Input::Recalled { run_id, lookup, read })
        }));
        Some(Box::pin(async { reading.await.ok().flatten().ok_or_else(Error::shutting_down)? }))
    }

    /// Gives the text that clients have seen of it.
    fn close_inference(&mut self) -> String {
        self.inference.take().map(|_| self.live.read().output.clone()).unwrap_or_default()
    }

    async fn take_report(&mut self, Report { run_id, report, committed }: Report) -> Result<(), Over> {
        let id = CallId { run_id, number: report.number };
        let awaited = self.loaded.state.run().is_some_and(|run| run.is_outstanding(id, report.attempt));
        // A proxy may hear of a cancel before the owner does. In the inbox, its report is read together with the cancel.
        if !awaited || report.status() == CallStatus::Cancelled {
            return Ok(());
        }
        let input = Input::CallReported { run_id, report };
        // In the inbox it takes no memory.
        if !self.has_room_for(input.bytes()) {
            return Ok(());
        }
        let outcome = self.step(Step { answered: vec![id.number], ..Step::of(input) }).await;
        if matches!(outcome, Ok(()) | Err(Over::Released)) {
            _ = committed.send(());
        }
        outcome
    }

    /// It makes room before it reads anything large.
    pub(super) async fn mail(&mut self) -> Result<Mail, Over> {
        let (host, claim, mut room) = (self.scheduler.host.clone(), self.claim, SMALL_MAIL_BYTES);
        loop {
            let mail = persist(|| host.store.mail(claim, room)).await.map_err(Over::Stuck)?.ok_or(Over::Fenced)?;
            if mail.unread_bytes == 0 || !mail.signals.is_empty() {
                return Ok(mail);
            }
            room = mail.unread_bytes;
            self.make_room_for(room as usize).await?;
        }
    }

    async fn read_mail(&mut self) -> Result<(), Over> {
        let (store, now_ms) = (&self.scheduler.host.store, self.scheduler.host.now_ms());
        let overdue = self.loaded.state.run().map(|run| run.overdue_holds(now_ms)).unwrap_or_default();
        // First, so that a decision is either in this mail or refused, whatever the clocks say.
        for CallId { run_id, number } in overdue {
            persist(|| store.close_wait(run_id, number)).await.map_err(Over::Stuck)?;
        }
        let mail = self.mail().await?;
        // The news may be that a queued run was cancelled, which its readers can only learn from the database.
        self.live.update(|_| {});
        Box::pin(self.handle_mail(mail, Some(now_ms))).await
    }

    /// The waits that were due by `closed_by_ms` were closed before the mail was read. A timer comes back for others.
    async fn handle_mail(&mut self, mail: Mail, closed_by_ms: Option<i64>) -> Result<(), Over> {
        let active = self.loaded.state.run().map(|run| run.turn.run_id);
        if let Some(next) = mail.next_run.filter(|_| active.is_none() && mail.signals.is_empty()) {
            return Box::pin(self.start_run(next)).await;
        }
        let (mut reports, mut others) = (Vec::new(), Vec::new());
        for (run_id, signal) in mail.signals.iter().filter_map(|signal| stored::signal(signal.bytes.clone())) {
            match signal {
                // In its turn, so that a steering message which came after it cannot withdraw its question.
                signal::Kind::Report(report) if report.answerer.is_some() => {
                    others.push(Input::CallReported { run_id, report: Box::new(report) });
                }
                signal::Kind::Report(report) => reports.push((run_id, Box::new(report))),
                signal::Kind::Decision(decision) => others.push(Input::Decided { run_id, decision }),
                signal::Kind::Relay(relay) => others.push(Input::Relayed { run_id, relay }),
                // If it does not join, it runs in its turn.
                signal::Kind::Steering(message) => {
                    let store = &self.scheduler.host.store;
                    let own_run = persist(|| store.run(run_id)).await.map_err(Over::Stuck)?;
                    let may_join = !mail.cancelling && own_run.is_some_and(|run| run.status == RunStatus::Queued);
                    others.extend(may_join.then_some(Input::Steer { run_id, message }));
                }
            }
        }
        // If a call was given up and its result came after all, the result wins.
        reports.sort_by_key(|(_, report)| report.status() == CallStatus::Unknown);
        let is_whole = mail.signals.len() < Mail::MAX_SIGNALS && mail.unread_bytes == 0;
        // Results first: a call that has finished is not cancelled.
        let cancelled = active.filter(|_| mail.cancelling && is_whole);
        // A proxy's word that it stopped a call is part of the cancel. As a failed step it could end the run otherwise.
        let stopped = reports
            .extract_if(.., |(run_id, report)| Some(*run_id) == cancelled && report.status() == CallStatus::Cancelled);
        let started: Vec<_> = stopped.map(|(_, report)| report.number).chain(mail.granted).collect();
        // Decisions before all else, so that one which came in time is not taken for a missed deadline.
        let reports = reports.into_iter().map(|(run_id, report)| Input::CallReported { run_id, report });
        let mut inputs: Vec<_> = others.into_iter().chain(reports).collect();
        match cancelled {
            Some(run_id) => inputs.push(Input::Cancel { run_id, shown: self.close_inference(), started }),
            None => {
                self.dispatch_again(&started);
                inputs.extend(closed_by_ms.filter(|_| is_whole).map(|due_by_ms| Input::Expire { due_by_ms }));
                inputs.push(Input::Proceed);
            }
        }
        self.step(Step { inputs, consumed: mail.signals.iter().map(|signal| signal.id).collect(), ..Step::default() })
            .await
    }

    async fn start_run(&mut self, QueuedRun { id, agent, message }: QueuedRun) -> Result<(), Over> {
        let (scheduler, namespace) = (self.scheduler.clone(), self.key.owner.namespace.clone());
        let message = stored::message(&message);
        let parent = message.as_ref().ok().and_then(|message| message.extras.as_ref()?.parent.as_ref());
        let agent = scheduler.catalogue.agent(&namespace, &agent).await.map(|agent| callers::below(parent, agent));
        let servers = agent.as_deref().map(crate::catalogue::servers_of).unwrap_or_default();
        let (mut listed, has_mail) =
            (Box::pin(scheduler.catalogue.await_listings(&namespace, &servers)), self.has_mail.clone());
        let (mut had_mail, mut is_next) = (false, true);
        while is_next {
            tokio::select! {
                biased;
                () = scheduler.host.drain.draining() => return self.step(Step::default()).await,
                () = &mut listed => break,
                () = has_mail.notified() => had_mail = true,
            }
            // The wait may take minutes, and a run that is cancelled meanwhile must not hold up its thread.
            is_next = self.mail().await?.next_run.is_some_and(|next| next.id == id);
            self.live.update(|_| {});
        }
        if had_mail {
            has_mail.notify_one();
        }
        if !is_next {
            return Ok(());
        }
        let agent = match agent {
            Ok(agent) => Ok(agent),
            Err(Error::Refused(problem)) => Err(Failure {
                code: problem.code,
                title: "The agent cannot be used".into(),
                message: problem.detail,
                detail: String::new(),
            }),
            Err(error) => return Err(Over::Stuck(error)),
        };
        self.observer.continue_trace(request_span(&scheduler, id).await);
        let (mut message, agent) = match message {
            Ok(message) => (message, agent),
            // Reading it again would fail again, and hold up every later message.
            Err(_) => {
                let failure = Failure {
                    code: JOURNAL_DAMAGED.into(),
                    title: "The message cannot be read".into(),
                    message: "It was damaged in the database while it was queued. Send it again.".into(),
                    detail: String::new(),
                };
                (stored::unreadable_message(), Err(failure))
            }
        };
        let blobs = stored::take_blobs(id, &mut message);
        if !blobs.is_empty() {
            scheduler.host.store.put_blobs(id, blobs).await.map_err(|error| Over::Stuck(error.into()))?;
        }
        self.make_room_for(message.bytes()).await?;
        stored::read_texts(scheduler.host.store.as_ref(), message.extras.as_mut()).await.map_err(Over::Stuck)?;
        self.step(Step::of(Input::Message { run_id: id, message: Box::new(message), agent })).await
    }
}

/// Also after a panic. The thread is then a stray, which the lease's renewal finds.
impl Drop for Task {
    fn drop(&mut self) {
        self.scheduler.track_run(self.claim, self.tracked_run, None);
        self.scheduler.unregister(self.claim);
        self.live.update(|live| live.closed = true);
        METRICS.threads_owned.dec();
    }
}

/// The span of the request that sent a run. No run waits or fails for the sake of its trace.
async fn request_span(scheduler: &Scheduler, run_id: Uuid) -> Span {
    let run = if trace::is_on() { scheduler.host.store.run(run_id).await.ok().flatten() } else { None };
    run.and_then(|run| run.trace_context).map(|saved| Span::restored(&saved)).unwrap_or_default()
}

async fn if_any<F: Future>(future: Option<F>) -> F::Output {
    match future {
        Some(future) => future.await,
        None => pending().await,
    }
}

async fn dispatches_due(scheduler: &Scheduler, dispatches: Dispatches) {
    match dispatches {
        Dispatches::Granted => pending().await,
        Dispatches::CheckAt(time) => sleep_until(time).await,
        Dispatches::AwaitProxy => scheduler.proxies.available().await,
    }
}
