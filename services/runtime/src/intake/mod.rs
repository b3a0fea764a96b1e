//! Accepts messages. The replica that accepts one also claims an idle thread and starts the run, in the same commit.

mod canary;
mod message;
mod overtaken;

use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, digest};
use bytes::Bytes;
use cogwheel_engine::{
    Decision, Env, Input, JOURNAL_VERSION, OutputSchema, UserMessage, callers, version_needed, version_of_agent,
    version_of_message,
};
use cogwheel_proto::journal::{Agent, Attachment, Errand, Extras, Replacements, Steering, signal};
use cogwheel_proto::v1::{self, Problem, RunResult};
use cogwheel_server::trace::Span;
use cogwheel_server::{Hold, heavy};
use cogwheel_store::{
    Accept, Accepted, Ancestry, Blob, Claimant, DEFAULT_AGENT, Idempotency, Opening, Owner, ThreadKey, ThreadRecord,
    TimerStep, WhenBusy,
};
use prost::Message;
use uuid::Uuid;

use self::canary::Taker;
pub(crate) use self::overtaken::{Journey, tombstone};
use crate::catalogue::{Catalogue, servers_of};
use crate::error::{Error, Result, storable};
use crate::host::Host;
use crate::owner::{Ending, Scheduler, Ties, held_by};
use crate::stored;
use crate::threads::{Loaded, Progress, Threads, results};

/// The thread's agent may change between two tries, but hardly again and again.
const MAX_AGENT_GUESSES: usize = 4;
pub(crate) const TIMER_MOVED: &str = "timer_moved";
const DEFAULT_SUB_AGENTS: u32 = 200;

#[derive(Clone)]
pub(crate) struct Intake {
    pub(crate) host: Arc<Host>,
    pub(crate) catalogue: Arc<Catalogue>,
    pub(crate) threads: Arc<Threads>,
    pub(crate) scheduler: Arc<Scheduler>,
}

/// A message whose form has been checked.
pub(crate) struct Submission {
    run_id: Uuid,
    pub(crate) key: ThreadKey,
    /// Absent means the thread's last.
    pub(crate) agent: Option<String>,
    when_busy: WhenBusy,
    message: UserMessage,
    blobs: Vec<Blob>,
    idempotency: Option<Idempotency>,
    ties: Ties,
    timer: Option<TimerStep>,
    follows: Option<Uuid>,
    is_owed: bool,
    /// For a part of another run's work: that run's agent, whatever has become of the canary since.
    taken_by: Option<String>,
    pub(crate) skips_canary: bool,
    /// Present for a client's message.
    pub(crate) journey: Option<Journey>,
}

/// A message that is committed.
pub(crate) struct Receipt {
    /// That of an earlier request, if this one repeats it.
    pub(crate) run_id: Uuid,
    /// Absent for a repeat.
    pub(crate) so_far: Option<Box<RunResult>>,
    /// Present if the run has started here.
    pub(crate) ending: Option<Ending>,
}

enum Try {
    Accepted(Receipt),
    OtherAgent(String),
}

impl Submission {
    pub(crate) async fn new(
        owner: Owner,
        run_id: Uuid,
        message: v1::UserMessage,
        key: Option<String>,
        ties: Ties,
    ) -> Result<Self> {
        let schemas = message.output_schema_json.iter().chain(message.tools.iter().map(|tool| &tool.parameters_json));
        let bytes = message.encoded_len() + schemas.map(|schema| OutputSchema::cost(schema)).sum::<usize>();
        heavy::run(&owner.namespace.clone(), bytes, move || Self::read(owner, run_id, message, key, ties)).await
    }

    fn read(
        owner: Owner,
        run_id: Uuid,
        message: v1::UserMessage,
        idempotency_key: Option<String>,
        ties: Ties,
    ) -> Result<Self> {
        let idempotency = match idempotency_key {
            Some(key) => Some(Idempotency { key: storable(key)?, digest: fingerprint(&message) }),
            None => None,
        };
        let key = ThreadKey { owner, name: storable(&message.thread)?.into() };
        let when_busy = message.when_busy().into();
        let (agent, mut message) = (message.agent.clone(), message::read(message)?);
        if let Some(parent) = &ties.parent {
            let extras = message.extras.get_or_insert_default();
            (extras.parent, extras.own_agent) = (Some(parent.clone()), ties.own_agent.clone());
        }
        let blobs = stored::take_blobs(run_id, &mut message);
        Ok(Self {
            run_id,
            key,
            agent,
            when_busy,
            message,
            blobs,
            idempotency,
            ties,
            timer: None,
            follows: None,
            is_owed: false,
            taken_by: None,
            skips_canary: false,
            journey: None,
        })
    }

    /// For a message that the engine has made from what another run did.
    pub(crate) fn made(key: ThreadKey, run_id: Uuid, agent: String, message: UserMessage, ties: Ties) -> Self {
        let (agent, when_busy, blobs) = (Some(agent), WhenBusy::Enqueue, Vec::new());
        Self {
            run_id,
            key,
            agent,
            when_busy,
            message,
            blobs,
            idempotency: None,
            ties,
            timer: None,
            follows: None,
            is_owed: false,
            taken_by: None,
            skips_canary: false,
            journey: None,
        }
    }

    /// It is refused if that run of its thread has been erased.
    pub(crate) fn after(self, run: Uuid, when_busy: WhenBusy) -> Self {
        Self { follows: Some(run), when_busy, ..self }
    }

    /// It brings news that nobody would send again, so an interrupt spares it.
    pub(crate) fn owed(self) -> Self {
        Self { is_owed: true, ..self }
    }

    /// It is a part of that run's work, so it is for the same agent, and the same one takes it.
    pub(crate) fn part_of(self, run: &cogwheel_store::RunRecord) -> Self {
        Self { agent: Some(run.addressee().into()), taken_by: Some(run.agent.clone()), ..self }
    }

    pub(crate) fn steers(&self) -> bool {
        self.when_busy == WhenBusy::Steer
    }

    /// Sends it to the thread of the run whose conversation its history repeats.
    pub(crate) fn follow(&mut self, run: cogwheel_store::RunRecord) {
        self.message.extras.get_or_insert_default().follows_run_id = run.id.into();
        self.key = run.key;
    }

    pub(crate) fn mark_as_for_no_user(&mut self) {
        self.message.extras.get_or_insert_default().has_no_user = true;
    }

    pub(crate) fn add_payload(&mut self, json: String) {
        self.message.extras.get_or_insert_default().input_json = json;
    }

    pub(crate) fn mark_as_reminder(&mut self) {
        self.message.extras.get_or_insert_default().is_reminder = true;
    }

    /// Whatever was accepted under `key` counts as this message, even if it read differently.
    pub(crate) fn once_for(self, key: String) -> Self {
        Self { idempotency: Some(Idempotency { key, digest: Bytes::from_static(b"any") }), ..self }
    }

    pub(crate) fn on_timer(self, step: TimerStep) -> Self {
        Self { timer: Some(step), ..self }
    }
}

impl Intake {
    /// Refuses what `submit` would refuse, if the thread stays as it is.
    pub(crate) async fn check(&self, submission: &Submission, thread: Option<&ThreadRecord>) -> Result<()> {
        let agent = submission.agent.as_deref().or(thread.map(|thread| &*thread.agent)).unwrap_or(DEFAULT_AGENT);
        self.taker(submission, agent).await?;
        match (submission.when_busy, thread) {
            (WhenBusy::Reject, Some(thread)) if thread.active_run.is_some() || thread.queued > 0 => Err(busy()),
            (WhenBusy::Enqueue | WhenBusy::Steer, Some(thread)) if thread.queued >= self.host.tuning.max_queued => {
                Err(self.queue_full())
            }
            _ => Ok(()),
        }
    }

    pub(crate) async fn submit(&self, submission: Submission) -> Result<Receipt> {
        // In a task of its own, so that a client who hangs up cannot part a claim from the task that serves it.
        let accepting = Span::current().scope(Hold::current().scope(self.clone().accept(submission)));
        self.host.spawn(accepting).await.ok().flatten().ok_or_else(Error::shutting_down)?
    }

    /// The thread's last agent is taken from the cache, which saves a read. The store says if it is another.
    async fn accept(self, submission: Submission) -> Result<Receipt> {
        let cached = self.threads.cache.get(&submission.key).filter(|it| it.state.run().is_none()).unwrap_or_default();
        let guess = submission.agent.as_deref().or(cached.state.agent().map(|agent| &*agent.name));
        let mut name = guess.unwrap_or(DEFAULT_AGENT).to_owned();
        for _ in 0..MAX_AGENT_GUESSES {
            name = match self.taker(&submission, &name).await {
                Ok(taker) => match self.try_accept(&submission, taker, cached.clone()).await? {
                    Try::Accepted(receipt) => return Ok(receipt),
                    Try::OtherAgent(last) => last,
                },
                Err(error) if submission.agent.is_some() => return Err(error),
                Err(error) => {
                    Some(self.threads.agent_of(&submission.key).await?).filter(|last| *last != name).ok_or(error)?
                }
            };
        }
        Err(Error::Unavailable("the thread's agent keeps changing".into()))
    }

    async fn try_accept(&self, submission: &Submission, taker: Taker, mut loaded: Loaded) -> Result<Try> {
        let Taker { agent, addressee, trial } = taker;
        let Submission { run_id, key, when_busy, message, idempotency, .. } = submission;
        let agent = callers::below(submission.ties.parent.as_ref(), agent);
        // Unless the run starts, nothing vouches for the cached state, and its memory may have been erased.
        let in_queue = Progress::default();
        let (name, queued_version) = (agent.name.clone(), version_of_agent(&agent).max(version_of_message(message)));
        let slot = self.scheduler.try_slot(&key.owner.namespace, held_by(&loaded.state) + message.bytes());
        let (decision, opening) = slot.as_ref().and_then(|_| self.open_ahead(submission, agent, &mut loaded)).unzip();
        let revision =
            match loaded.state.shared_agent().filter(|_| decision.is_some() && submission.ties.own_agent.is_none()) {
                Some(used) => Some(self.catalogue.keep_revision(&key.owner.namespace, used).await?),
                None => None,
            };
        let canary_of = (name != addressee).then(|| addressee.clone());
        let answers = message.extras.as_ref().is_none_or(|extras| extras.errand() == Errand::Answer);
        let accept = Accept {
            blobs: submission.blobs.clone(),
            timer: submission.timer,
            follows: submission.follows,
            is_owed: submission.is_owed,
            arrival: submission.journey.map(|journey| journey.arrival(key)),
            steering: submission.steers().then(|| {
                let Extras { context_json, client_tools, dashboard_json, .. } =
                    message.extras.clone().unwrap_or_default();
                let replacements = Some(Replacements { context_json, client_tools, dashboard_json });
                let steering = Steering { text: message.text.clone(), agent: name.clone(), replacements };
                stored::encode_signal(*run_id, signal::Kind::Steering(steering))
            }),
            thread: key.clone(),
            run: *run_id,
            ancestry: ancestry(&submission.ties),
            agent: addressee.clone(),
            stand_in: canary_of.as_ref().map(|_| name.clone()),
            trial,
            revision: revision.clone(),
            agent_is_assumed: submission.agent.is_none(),
            message: stored::encode_message(message.clone()),
            needs_version: decision.as_ref().map_or(queued_version, |it| version_needed(&it.entry)),
            epilogue: self.scheduler.epilogue(&key.owner.namespace, &addressee, &submission.ties).filter(|_| answers),
            trace_context: Span::current().saved(),
            idempotency: idempotency.clone(),
            when_busy: *when_busy,
            max_queued: self.host.tuning.max_queued,
            claimant: slot.as_ref().map(|_| Claimant {
                replica: self.host.id,
                journal_version: JOURNAL_VERSION,
                opening,
            }),
        };
        let mut ending = None;
        let progress = match (self.host.store.accept(accept).await?, slot, decision) {
            (Accepted::Started(claim), Some(slot), Some(decision)) => {
                let progress = Progress::of(&loaded.state);
                loaded.id = Some(claim.thread);
                ending = Some(slot.begin(claim, key.clone(), loaded, decision));
                progress
            }
            (Accepted::Claimed(claim), Some(slot), _) => {
                slot.resume(claim, key.clone());
                in_queue
            }
            // An owner looks for the next run by itself when it has ended one.
            (Accepted::Queued(disturbed), ..) => {
                if disturbed.owner.is_none() || matches!(when_busy, WhenBusy::Interrupt | WhenBusy::Steer) {
                    self.scheduler.notify_owner(Some(disturbed));
                }
                in_queue
            }
            (Accepted::Started(_) | Accepted::Claimed(_), ..) => in_queue,
            (Accepted::Repeat(run_id), ..) => return Ok(Try::Accepted(Receipt { run_id, so_far: None, ending })),
            (Accepted::OtherAgent(last), ..) => return Ok(Try::OtherAgent(last)),
            (Accepted::KeyReused, ..) => return Err(key_reused()),
            (Accepted::ParentGone, ..) => return Err(Error::run_not_found()),
            (Accepted::TreeFull, ..) => return Err(tree_full()),
            (Accepted::TimerMoved, ..) => return Err(Error::refused(409, TIMER_MOVED, "It is no longer due.")),
            (Accepted::Erased, ..) => return Err(overtaken::refusal()),
            (Accepted::Busy, ..) => return Err(busy()),
            (Accepted::QueueFull, ..) => return Err(self.queue_full()),
        };
        let revision = revision.filter(|_| ending.is_some());
        let so_far =
            Some(RunResult { revision, canary_of, ..results::unfinished(*run_id, &key.name, &name, progress) }.into());
        Ok(Try::Accepted(Receipt { run_id: *run_id, so_far, ending }))
    }

    /// Starts the run on a copy of what the thread is believed to be. Nothing comes of it unless the store agrees.
    fn open_ahead(
        &self,
        submission: &Submission,
        agent: Arc<Agent>,
        loaded: &mut Loaded,
    ) -> Option<(Decision, Opening)> {
        let namespace = &submission.key.owner.namespace;
        let has_text_in_blob = |file: &Attachment| file.text.is_some() && !file.blob_id.is_empty();
        let mut files = submission.message.extras.iter().flat_map(|extras| &extras.attachments);
        // The thread's task knows how to read such texts, and how to keep a long step off the workers.
        let is_plain = submission.message.bytes() < heavy::HEAVY_BYTES && !files.any(has_text_in_blob);
        let awaits_tools = self.catalogue.listings_due_by(namespace, &servers_of(&agent)).is_some()
            || self.catalogue.has_personal_servers(namespace, &agent);
        if !is_plain || awaits_tools {
            return None;
        }
        let toolbox = self.catalogue.toolbox(namespace, Some(&*agent));
        let input =
            Input::Message { run_id: submission.run_id, message: submission.message.clone().into(), agent: Ok(agent) };
        let env = Env { now_ms: self.host.now_ms(), toolbox: &toolbox, user: submission.key.owner.user() };
        let decision = self.host.engine.step(&mut loaded.state, [input], env);
        let opened = Scheduler::calls_of_opening(&decision, loaded.state.run()?)?;
        let entry = decision.entry.encode_to_vec().into();
        Some((decision, Opening { thread: loaded.id, after: loaded.position, entry, opened }))
    }

    async fn agent_for(&self, submission: &Submission, name: &str) -> Result<Arc<Agent>> {
        let agent = self.catalogue.agent(&submission.key.owner.namespace, name).await?;
        message::check_tool_names(&submission.message, &agent)?;
        message::check_readable(&submission.message, &agent)?;
        self.check_budgets(submission, &agent).await.map(|()| agent)
    }

    /// What goes on from another run is always taken, and is stopped only when it asks a model.
    async fn check_budgets(&self, submission: &Submission, agent: &Agent) -> Result<()> {
        let Submission { run_id, key, message, idempotency, ties, follows, .. } = submission;
        let is_new = follows.is_none() && ties.parent.is_none() && ties.detached_by.is_none();
        let may_spend = (agent.model.is_some() || !agent.node_models.is_empty() || !agent.agents.is_empty())
            && message.extras.as_ref().is_none_or(|extras| extras.errand() != Errand::Import);
        if !(is_new && may_spend) {
            return Ok(());
        }
        let idempotency_key = idempotency.as_ref().map(|it| it.key.as_str());
        self.scheduler.spending.admit_message(&key.owner, &agent.name, *run_id, idempotency_key).await
    }

    fn queue_full(&self) -> Error {
        let waiting = self.host.tuning.max_queued;
        let detail = format!("The thread has {waiting} messages waiting. Wait for them, or cancel some.");
        Error::Refused(Problem::new(429, "queue_full", detail).retry_after(1))
    }
}

/// It is stored, so what goes into it never changes for a request that an earlier release could take.
fn fingerprint(message: &v1::UserMessage) -> Bytes {
    Bytes::copy_from_slice(&digest(&SHA256, &message.encode_to_vec()).as_ref()[..16])
}

fn ancestry(Ties { parent, own_agent, detached_by, .. }: &Ties) -> Option<Ancestry> {
    if let Some(run) = *detached_by {
        return Some(Ancestry { parent: run, root: run, max_sub_agents: None });
    }
    let parent = parent.as_ref()?;
    // A run for one step is no sub-agent, and the workflow's own limits bound those.
    let max_sub_agents = own_agent.is_none().then(|| parent.max_sub_agents.unwrap_or(DEFAULT_SUB_AGENTS));
    let [parent, root] = [&parent.run_id, &parent.root_run_id].map(|id| Uuid::from_slice(id).ok());
    Some(Ancestry { parent: parent?, root: root?, max_sub_agents })
}

fn tree_full() -> Error {
    let detail = "This task has asked as many agents as `limits.subAgents` allows. Answer without asking another.";
    Error::refused(409, "too_many_sub_agents", detail)
}

fn busy() -> Error {
    Error::refused(
        409,
        "thread_busy",
        "The thread has a run in progress. Wait for it, or set `when_busy` to enqueue, steer or interrupt.",
    )
}

fn key_reused() -> Error {
    Error::refused(
        409,
        "idempotency_key_reused",
        "This idempotency key was used for a different message. Use a new key.",
    )
}
