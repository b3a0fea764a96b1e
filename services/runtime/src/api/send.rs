//! Accepts messages. The replica that accepts one also claims an idle thread and starts the run, in the same commit.

use std::sync::Arc;
use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};
use bytes::Bytes;
use cogwheel_engine::{Decision, Env, Input, JOURNAL_VERSION, UserMessage, version_needed};
use cogwheel_proto::journal::{Agent, Errand};
use cogwheel_proto::v1::{self, CheckReply, CheckRequest, Problem, RunResult, SendRequest};
use cogwheel_server::trace::Span;
use cogwheel_store::{Accept, Accepted, Claimant, DEFAULT_AGENT, Idempotency, Opening, Owner, ThreadKey, WhenBusy};
use futures::stream::{self, BoxStream, StreamExt};
use prost::Message;
use tokio::time::{Instant, timeout_at};
use uuid::Uuid;

use super::{Caller, message, results, run_not_found, storable};
use crate::error::Result;
use crate::outbox::Ties;
use crate::owner::{self, Ending, Loaded, Progress};
use crate::{Error, Replica};

/// The thread's agent may change between two tries, but hardly again and again.
const MAX_AGENT_GUESSES: usize = 4;

struct Submission {
    caller: Caller,
    run_id: Uuid,
    key: ThreadKey,
    /// Absent means the thread's last.
    agent: Option<String>,
    when_busy: WhenBusy,
    message: UserMessage,
    idempotency: Option<Idempotency>,
    ties: Ties,
}

/// A message that is committed.
struct Receipt {
    /// That of an earlier request, if this one repeats it.
    run_id: Uuid,
    /// Absent for a repeat.
    so_far: Option<Box<RunResult>>,
    /// Present if the run has started here.
    ending: Option<Ending>,
}

enum Try {
    Accepted(Receipt),
    OtherAgent(String),
}

impl Replica {
    pub async fn check(&self, request: CheckRequest) -> Result<CheckReply> {
        let (caller, message) = (self.admit_caller(request.caller)?, request.message.unwrap_or_default());
        let thread = self.store().thread(&caller.thread(&message.thread)?).await?;
        if let Some(Err(Error::Refused(problem))) = thread.as_ref().map(|thread| caller.require_agent(&thread.agent)) {
            return Ok(CheckReply { obstacle: Some(problem), ..CheckReply::default() });
        }
        let (active_run, queued) = thread.as_ref().map_or((None, 0), |thread| (thread.active_run, thread.queued));
        let agent = message.agent.as_deref().or(thread.as_ref().map(|thread| &*thread.agent)).unwrap_or(DEFAULT_AGENT);
        let agent = self.agent_for(&caller, agent).await;
        let when_busy = message.when_busy();
        let fits = agent.and_then(|agent| message::check_readable(&message::read(message)?, &agent));
        let obstacle = match (fits, when_busy) {
            (Err(Error::Refused(problem)), _) => Some(problem),
            (Err(error), _) => return Err(error),
            (Ok(_), v1::WhenBusy::Reject) if active_run.is_some() || queued > 0 => Some(busy()),
            (Ok(_), v1::WhenBusy::Enqueue) if queued >= self.parts.tuning.max_queued => Some(self.queue_full()),
            (Ok(_), _) => None,
        };
        Ok(CheckReply { obstacle, active_run_id: active_run.map(|id| id.to_string()), queued })
    }

    pub async fn send(self: &Arc<Self>, request: SendRequest) -> Result<RunResult> {
        let wait = Duration::from_millis(request.wait_ms.into());
        let (caller, receipt) = self.take(request).await?;
        self.await_sent(&caller, receipt, wait).await
    }

    /// The run as it is once the message is committed, and then as it is after the wait.
    pub async fn send_and_wait(
        self: &Arc<Self>,
        request: SendRequest,
    ) -> Result<BoxStream<'static, Result<RunResult>>> {
        let wait = Duration::from_millis(request.wait_ms.into());
        let (caller, receipt) = self.take(request).await?;
        let first = match &receipt.so_far {
            Some(so_far) => RunResult::clone(so_far),
            None => self.read_sent(&caller, receipt.run_id, Duration::ZERO).await?,
        };
        let replica = self.clone();
        let second = async move { replica.await_sent(&caller, receipt, wait).await };
        Ok(stream::iter([Ok(first)]).chain(stream::once(second)).boxed())
    }

    async fn take(self: &Arc<Self>, request: SendRequest) -> Result<(Caller, Receipt)> {
        let (caller, message) = (self.admit_caller(request.caller)?, request.message.unwrap_or_default());
        let run_id = request.run_id.parse().map_err(|_| Error::invalid("A run's id is a UUID."))?;
        let receipt = self.submit(&caller, run_id, message, request.idempotency_key, Ties::default()).await?;
        Ok((caller, receipt))
    }

    /// A run that starts and ends here is waited for without a look at the database.
    async fn await_sent(self: &Arc<Self>, caller: &Caller, receipt: Receipt, wait: Duration) -> Result<RunResult> {
        let deadline = Instant::now() + wait.min(results::LONGEST_WAIT);
        match (receipt.so_far, receipt.ending) {
            (Some(so_far), _) if wait.is_zero() => return Ok(*so_far),
            (Some(so_far), Some(ending)) => tokio::select! {
                biased;
                ended = timeout_at(deadline, ending) => if let Ok(Ok(conclusion)) = ended {
                    return Ok(results::concluded(receipt.run_id, &so_far.thread, &so_far.agent, conclusion));
                },
                error = self.disconnected() => return Err(error),
            },
            _ => {}
        }
        self.read_sent(caller, receipt.run_id, deadline.saturating_duration_since(Instant::now())).await
    }

    async fn read_sent(self: &Arc<Self>, caller: &Caller, run_id: Uuid, wait: Duration) -> Result<RunResult> {
        let run = self.store().run(run_id).await?.filter(|run| caller.may_open(run)).ok_or_else(run_not_found)?;
        self.await_result(run, wait).await
    }

    /// Accepts a message that an agent or a peer sends in `owner`'s name, and gives its run's id.
    pub(crate) async fn send_for(
        self: &Arc<Self>,
        owner: Owner,
        run_id: Uuid,
        message: v1::UserMessage,
        idempotency_key: Option<String>,
        ties: Ties,
    ) -> Result<Uuid> {
        let caller = Caller { owner, is_admin: false, agents: Vec::new() };
        Ok(self.submit(&caller, run_id, message, idempotency_key, ties).await?.run_id)
    }

    async fn submit(
        self: &Arc<Self>,
        caller: &Caller,
        run_id: Uuid,
        message: v1::UserMessage,
        idempotency_key: Option<String>,
        ties: Ties,
    ) -> Result<Receipt> {
        let idempotency = match idempotency_key {
            Some(key) => Some(Idempotency { key: storable(&key)?.into(), digest: fingerprint(&message) }),
            None => None,
        };
        let key = self.open_thread(caller, &message.thread).await?;
        let when_busy = match message.when_busy() {
            v1::WhenBusy::Enqueue => WhenBusy::Enqueue,
            v1::WhenBusy::Reject => WhenBusy::Reject,
            v1::WhenBusy::Interrupt => WhenBusy::Interrupt,
        };
        let (agent, mut message) = (message.agent.clone(), message::read(message)?);
        if let Some(parent) = &ties.parent {
            message.extras.get_or_insert_default().parent = Some(parent.clone());
        }
        let submission =
            Submission { caller: caller.clone(), run_id, key, agent, when_busy, message, idempotency, ties };
        // In a task of its own, so that a client who hangs up cannot part a claim from the task that serves it.
        let accepting = Span::current().scope(self.clone().accept(submission));
        self.spawn(accepting).await.ok().flatten().ok_or_else(Error::shutting_down)?
    }

    async fn accept(self: Arc<Self>, submission: Submission) -> Result<Receipt> {
        let Submission { caller, key, agent: named, message, .. } = &submission;
        let cached = self.cache.get(key).unwrap_or_default();
        let guess = named.as_deref().or(cached.state.agent().map(|agent| &*agent.name));
        let mut name = guess.unwrap_or(DEFAULT_AGENT).to_owned();
        let readable = |agent| message::check_readable(message, &agent).map(|()| agent);
        for _ in 0..MAX_AGENT_GUESSES {
            let outcome = match self.agent_for(caller, &name).await.and_then(readable) {
                Ok(agent) => self.try_accept(&submission, agent, cached.clone()).await?,
                Err(error) if named.is_some() => return Err(error),
                Err(error) => {
                    let last = self.store().thread(key).await?.map_or(DEFAULT_AGENT.into(), |thread| thread.agent);
                    Try::OtherAgent(Some(last).filter(|last| *last != name).ok_or(error)?)
                }
            };
            match outcome {
                Try::Accepted(receipt) => return Ok(receipt),
                Try::OtherAgent(last) => name = last,
            }
        }
        Err(Error::Unavailable("the thread's agent keeps changing".into()))
    }

    async fn try_accept(self: &Arc<Self>, submission: &Submission, agent: Agent, mut loaded: Loaded) -> Result<Try> {
        let Submission { run_id, key, when_busy, message, idempotency, .. } = submission;
        // Unless the run starts, nothing vouches for the cached state, and its memory may have been erased.
        let queued = Progress::default();
        let name = agent.name.clone();
        let queued_version = if message.extras.is_some() { JOURNAL_VERSION } else { 1 };
        let slot = self.try_slot(&key.owner.namespace);
        let decision = slot.as_ref().and_then(|_| self.open_ahead(submission, agent, &mut loaded));
        let opening = decision.as_ref().map(|decision| Opening {
            thread: loaded.id,
            after: loaded.position,
            entry: decision.entry.encode_to_vec().into(),
        });
        let answers = message.extras.as_ref().is_none_or(|extras| extras.errand() == Errand::Answer);
        let accept = Accept {
            thread: key.clone(),
            run: *run_id,
            agent: name.clone(),
            agent_is_assumed: submission.agent.is_none(),
            message: message::to_queue(message.clone()),
            needs_version: decision.as_ref().map_or(queued_version, |decision| version_needed(&decision.entry)),
            epilogue: self.epilogue(&key.owner.namespace, &name, &submission.ties).filter(|_| answers),
            trace_context: Span::current().saved(),
            idempotency: idempotency.clone(),
            when_busy: *when_busy,
            max_queued: self.parts.tuning.max_queued,
            claimant: slot.as_ref().map(|_| Claimant { replica: self.id(), journal_version: JOURNAL_VERSION, opening }),
        };
        let mut ending = None;
        let progress = match (self.store().accept(accept).await?, slot, decision) {
            (Accepted::Started(claim), Some(slot), Some(decision)) => {
                let progress = Progress::of(&loaded.state);
                loaded.id = Some(claim.thread);
                ending = Some(owner::begin(slot, claim, key.clone(), loaded, decision));
                progress
            }
            (Accepted::Claimed(claim), Some(slot), _) => {
                owner::resume(slot, claim, key.clone());
                queued
            }
            // An owner looks for the next run by itself when it has ended one.
            (Accepted::Queued(disturbed), ..) => {
                if disturbed.owner.is_none() || *when_busy == WhenBusy::Interrupt {
                    self.notify_owner(disturbed);
                }
                queued
            }
            (Accepted::Started(_) | Accepted::Claimed(_), ..) => queued,
            (Accepted::Repeat(run_id), ..) => return Ok(Try::Accepted(Receipt { run_id, so_far: None, ending })),
            (Accepted::OtherAgent(last), ..) => return Ok(Try::OtherAgent(last)),
            (Accepted::KeyReused, ..) => return Err(key_reused()),
            (Accepted::Busy, ..) => return Err(Error::Refused(busy())),
            (Accepted::QueueFull, ..) => return Err(Error::Refused(self.queue_full())),
        };
        let so_far = Some(results::unfinished(*run_id, &key.name, &name, progress).into());
        Ok(Try::Accepted(Receipt { run_id: *run_id, so_far, ending }))
    }

    /// Starts the run on a copy of what the thread is believed to be. Nothing comes of it unless the store agrees.
    fn open_ahead(&self, submission: &Submission, agent: Agent, loaded: &mut Loaded) -> Option<Decision> {
        let namespace = &submission.key.owner.namespace;
        if self.listings_due_by(namespace, &agent.tool_servers).is_some() {
            return None;
        }
        let toolbox = self.catalogue.toolbox(namespace, Some(&agent));
        let input = Input::Message {
            run_id: submission.run_id,
            message: submission.message.clone().into(),
            agent: Ok(agent.into()),
        };
        let decision = self.engine().step(&mut loaded.state, [input], Env { now_ms: self.now_ms(), toolbox: &toolbox });
        // An opening only starts a run. One that also opens a call, or ends the run, takes the ordinary way.
        loaded.state.run().filter(|run| run.turn.rounds.is_empty()).map(|_| decision)
    }

    async fn agent_for(&self, caller: &Caller, name: &str) -> Result<Agent> {
        caller.require_agent(name)?;
        caller.screen(self.resolve_agent(&caller.owner.namespace, name).await)
    }

    /// Looks at the database before it gives up, in case the agent has only just been applied.
    pub(crate) async fn resolve_agent(&self, namespace: &str, name: &str) -> Result<Agent> {
        if let Ok(agent) = self.catalogue.current().agent(namespace, name) {
            return Ok(agent);
        }
        self.refresh_catalogue().await?;
        self.catalogue.current().agent(namespace, name).map_err(Error::Refused)
    }

    fn queue_full(&self) -> Problem {
        let detail =
            format!("The thread has {} messages waiting. Wait for them, or cancel some.", self.parts.tuning.max_queued);
        Problem::new(429, "queue_full", detail).retry_after(1)
    }
}

/// It is stored, so what goes into it never changes for a request that an earlier release could take.
fn fingerprint(message: &v1::UserMessage) -> Bytes {
    Bytes::copy_from_slice(&digest(&SHA256, &message.encode_to_vec()).as_ref()[..16])
}

fn busy() -> Problem {
    Problem::new(
        409,
        "thread_busy",
        "The thread has a run in progress. Wait for it, or set `when_busy` to enqueue or interrupt.",
    )
}

fn key_reused() -> Error {
    Error::refused(
        409,
        "idempotency_key_reused",
        "This idempotency key was used for a different message. Use a new key.",
    )
}
