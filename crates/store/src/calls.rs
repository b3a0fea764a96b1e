//! Whatever a run waits for is a call. It has a row while it waits, and [`Transactions::resolve`] ends each wait.
//!
//! [`Transactions::resolve`]: crate::Transactions::resolve

use std::time::Duration;

use bytes::Bytes;
use uuid::Uuid;

use crate::{Claim, Owner, ReplicaId, RunRecord};

/// How long a call waits for a proxy to take it.
pub const GRANT_DEADLINE: Duration = Duration::from_secs(120);

/// All but the proxy are parties, which the tables treat alike. So a new one needs no migration.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Awaits {
    /// A grant, and then the report of the proxy that has it.
    Proxy,
    /// A decision by the thread's owner or an admin.
    Owner,
    Admin,
    /// The answer of a sub-agent or a peer.
    Agent,
}

impl Awaits {
    pub(crate) const ALL: [Self; 4] = [Self::Proxy, Self::Owner, Self::Admin, Self::Agent];

    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Proxy => "proxy",
            Self::Owner => "owner",
            Self::Admin => "admin",
            Self::Agent => "agent",
        }
    }

    pub fn is_person(self) -> bool {
        matches!(self, Self::Owner | Self::Admin)
    }
}

/// The next wait of a call of the active run. It replaces the call's last one.
#[derive(Clone, Debug)]
pub struct OpenCall {
    pub number: u32,
    pub attempt: u32,
    pub awaits: Awaits,
    /// The run that a client started. It shows the approvals of all its sub-agents.
    pub root_run: Uuid,
    /// For the grant, or for the party's answer. With `proxy`, it is the lease of the grant.
    pub timeout: Duration,
    /// It is granted to this one in the same commit, unless the run is being cancelled.
    pub proxy: Option<ReplicaId>,
    /// What an approver is shown.
    pub request: Bytes,
    /// Posted if the wait ends, in whatever way, without the party's answer.
    pub farewell: Option<Bytes>,
    /// A cancel does not stop it.
    pub is_undo: bool,
}

impl OpenCall {
    pub fn for_proxy(number: u32, attempt: u32, root_run: Uuid) -> Self {
        let (awaits, timeout) = (Awaits::Proxy, GRANT_DEADLINE);
        let (proxy, request, farewell) = Default::default();
        Self { number, attempt, awaits, root_run, timeout, proxy, request, farewell, is_undo: false }
    }
}

/// A call's wait, or else the last one that a party answered.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Call {
    pub run: Uuid,
    pub number: u32,
    /// Rises with each new wait.
    pub serial: i64,
    pub awaits: Awaits,
    pub root_run: Uuid,
    pub created_at_ms: i64,
    /// Whether it awaits a party that can still answer.
    pub is_open: bool,
    /// If so, it has no request and no time of creation any more.
    pub is_answered: bool,
    pub request: Bytes,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CallAttempt {
    pub run: Uuid,
    pub number: u32,
    pub attempt: u32,
}

/// A call that a proxy has been told of before the commit which opens it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Offer {
    pub call: CallAttempt,
    /// These two are that commit's.
    pub claim: Claim,
    pub after: u64,
}

/// What has become of an offer, for a proxy that took it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fate {
    /// The commit may yet come, and grant the call.
    Undecided,
    Granted,
    /// The call was committed as it was offered, and this proxy does not have it.
    Open,
    /// The thread has changed hands, so a call with this id may be another.
    Void,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OverdueCall {
    pub call: CallAttempt,
    /// Absent if it was never granted, and so certainly did not run.
    pub proxy: Option<ReplicaId>,
}

#[derive(Clone, Debug)]
pub struct Resolution {
    pub run: Uuid,
    pub number: u32,
    pub by: Resolver,
    pub signal: Bytes,
    /// The lowest journal version that can read the signal.
    pub needs_version: u32,
    /// Recorded in the same commit, if the call is resolved.
    pub deed: Option<crate::Deed>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Resolver {
    /// The proxy that was granted this attempt.
    Proxy { id: ReplicaId, attempt: u32 },
    /// A runtime that found the attempt overdue with this proxy. It counts only if that still holds.
    Overdue { proxy: Option<ReplicaId>, attempt: u32 },
    /// It counts only while the call awaits `answers`. `id` tells a repeat from another answer, as long as the run lasts.
    Party { id: Uuid, answers: Awaits },
}

#[derive(Clone, Copy, Debug)]
pub enum ApprovalsOf<'a> {
    /// Its own, and those of its sub-agents.
    Run(Uuid),
    Owner(&'a Owner),
    /// The owner's, and those of its namespace that await an admin.
    Approver(&'a Owner),
    Namespace(&'a str),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Approval {
    pub call: Call,
    pub root: RunRecord,
}
