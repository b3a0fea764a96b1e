//! What the store is asked to write, and how it answers.

use std::time::Duration;

use bytes::Bytes;
pub use cogwheel_api::WhenBusy;
use uuid::Uuid;

use crate::{Blob, Claim, Disturbed, OpenCall, ReplicaId, ResourceKey, RunStatus, ThreadId, ThreadKey};

/// The agent of a new thread whose message names none. The Postgres functions spell it out.
pub const DEFAULT_AGENT: &str = "default";

#[derive(Clone, Debug)]
pub struct Accept {
    pub thread: ThreadKey,
    pub run: Uuid,
    /// Present for a sub-agent.
    pub ancestry: Option<Ancestry>,
    pub agent: String,
    /// The client named no agent, so `agent` must be the thread's last, if it has one.
    pub agent_is_assumed: bool,
    pub message: Bytes,
    /// Stored with the run, and so not for a message that is refused.
    pub blobs: Vec<Blob>,
    /// The lowest journal version that can read the message and the opening.
    pub needs_version: u32,
    /// Posted when the run ends, in whatever way.
    pub epilogue: Option<Bytes>,
    /// Kept with the run, so that whoever works on it continues the trace of the request that sent it.
    pub trace_context: Option<String>,
    pub idempotency: Option<Idempotency>,
    pub when_busy: WhenBusy,
    pub max_queued: u32,
    /// Present if the caller has room to run the thread, should it be idle.
    pub claimant: Option<Claimant>,
    /// The timer that starts the run. It moves on in the same commit.
    pub timer: Option<crate::TimerStep>,
    /// A run of this thread from which the message was made. If that has been erased, so is the message.
    pub follows: Option<Uuid>,
    /// A signal for the thread's owner, if a run is active. The message is queued all the same, until it joins that.
    pub steering: Option<Bytes>,
    /// Of the agent in the claimant's opening. It is stored only if that is.
    pub revision: Option<String>,
    /// The canary that takes the message in place of `agent`, which stays the thread's.
    pub stand_in: Option<String>,
    /// See [`crate::RunRecord::trial`].
    pub trial: Option<String>,
    /// No client sent it, so none could send it again. An interrupt leaves it in the queue.
    pub is_owed: bool,
    /// Present for a client's message.
    pub arrival: Option<Arrival>,
}

/// Tells a message that an erasure has overtaken from one that was sent after it.
#[derive(Clone, Debug)]
pub struct Arrival {
    /// How long ago it came, at least. A length of time needs no clocks that agree.
    pub held: Duration,
    /// It is refused if one of these has been given a tombstone since then.
    pub scopes: Vec<Uuid>,
    /// No later message can have its run's id, so it is also refused if that run has been deleted.
    pub has_new_id: bool,
}

/// Both runs must still be active, and not being cancelled.
#[derive(Clone, Copy, Debug)]
pub struct Ancestry {
    pub parent: Uuid,
    pub root: Uuid,
    /// How many runs there may be below the root. Absent if this one does not count.
    pub max_sub_agents: Option<u32>,
}

#[derive(Clone, Debug)]
pub struct Idempotency {
    pub key: String,
    /// Of the request, to tell a repeat from another request under the same key.
    pub digest: Bytes,
}

#[derive(Clone, Debug)]
pub struct Claimant {
    pub replica: ReplicaId,
    pub journal_version: u32,
    pub opening: Option<Opening>,
}

/// A run's first entry, worked out ahead from the state that the claimant believes the thread to have.
/// If that is right, starting the run needs no commit of its own.
#[derive(Clone, Debug)]
pub struct Opening {
    /// Absent for a thread that is believed to be new.
    pub thread: Option<ThreadId>,
    pub after: u64,
    pub entry: Bytes,
    pub opened: Vec<OpenCall>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Accepted {
    /// The opening is committed.
    Started(Claim),
    /// The run is queued, and the thread is the claimant's.
    Claimed(Claim),
    /// The run is queued for the thread's owner, or for whoever claims it.
    Queued(Disturbed),
    /// This run, or this key's, was accepted before.
    Repeat(Uuid),
    KeyReused,
    Busy,
    QueueFull,
    ParentGone,
    TreeFull,
    TimerMoved,
    /// See [`Arrival`].
    Erased,
    /// The thread's last agent is this one, not the assumed one.
    OtherAgent(String),
}

/// One commit by a thread's owner.
#[derive(Clone, Debug, Default)]
pub struct Append {
    pub claim: Claim,
    /// The position that the owner has folded up to.
    pub after: u64,
    pub entry: Option<Bytes>,
    pub journal_version: u32,
    pub consumed_signals: Vec<i64>,
    pub starts: Option<Uuid>,
    /// Of the agent of the run that starts.
    pub revision: Option<String>,
    /// The queued runs whose messages join the active one. They end with that.
    pub joins: Vec<Uuid>,
    /// These three are about the active run's calls. `answered` ones have had their proxy's report.
    pub answered: Vec<u32>,
    /// These wait no longer. One that never waited may be among them, but none that is `opened`.
    pub closed: Vec<u32>,
    pub opened: Vec<OpenCall>,
    /// For the outbox.
    pub posts: Vec<Bytes>,
    /// To the memory of the thread's user.
    pub memories: crate::MemoryChanges,
    /// To the usage of the thread's namespace.
    pub charges: Vec<crate::Charge>,
    /// The active run's model call is over, and so is its reservation.
    pub settles: bool,
    pub ends: Option<RunStatus>,
    /// What the run that ends has used.
    pub tally: Option<Bytes>,
    /// Of the run that it ends.
    pub has_problems: bool,
    /// The run knows that it is cancelled, and goes on only to undo its work.
    pub takes_cancel: bool,
    pub release: Release,
}

impl Append {
    /// One that changes nothing yet.
    pub fn new(claim: Claim, after: u64) -> Self {
        Self { claim, after, ..Self::default() }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Release {
    /// Keep the thread while it has a run, a queue or mail.
    #[default]
    IfIdle,
    /// Let go even then. Anyone may claim it after this time, or as soon as mail arrives.
    For(Duration),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Appended {
    Kept {
        has_mail: bool,
    },
    Released,
    /// The claim is lost. If this was a repeat, the first try may be what released it.
    Fenced,
    /// Nothing was written: a run that was to start or to join has been cancelled.
    RunGone,
}

#[derive(Clone, Debug)]
pub struct Renewal {
    pub replica: ReplicaId,
    pub address: String,
    pub version: String,
    pub lease: Duration,
    /// The proxies that the runtime has just heard from.
    pub proxies: Vec<ReplicaId>,
    pub proxy_lease: Duration,
    /// Also end the leases that have run out. Only a runtime that has itself been able to renew for a whole lease
    /// may ask for that, so that an outage of the database is not taken for everyone's death.
    pub reap_runtimes: bool,
    pub reap_proxies: bool,
}

#[derive(Clone, Debug)]
pub struct ClaimRequest {
    pub replica: ReplicaId,
    /// Threads that need a later one are left alone.
    pub journal_version: u32,
    pub limit: u32,
    pub except_namespaces: Vec<String>,
    /// Also claim these again, if the replica owns them: it has no task for them.
    pub strays: Vec<Claim>,
}

#[derive(Clone, Debug, Default)]
pub struct CatalogueChange {
    pub based_on: i64,
    pub put: Vec<ResourcePut>,
    pub delete: Vec<ResourceKey>,
    pub triggers: Vec<crate::TriggerChange>,
    /// Recorded in the same commit.
    pub deeds: Vec<crate::Deed>,
}

#[derive(Clone, Debug)]
pub struct ResourcePut {
    pub key: ResourceKey,
    pub manager: String,
    pub sealed: Bytes,
}
