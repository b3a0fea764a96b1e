//! What ties a run to people and agents outside its thread: the calls that wait for them, and the posts to them.

use std::time::Duration;

use bytes::Bytes;
use uuid::Uuid;

use crate::{Owner, RunRecord};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WaitKind {
    /// A decision by the thread's owner or an admin.
    Owner,
    Admin,
    /// The answer of a sub-agent or a peer.
    Agent,
}

impl WaitKind {
    pub(crate) const ALL: [Self; 3] = [Self::Owner, Self::Admin, Self::Agent];

    pub(crate) fn as_str(self) -> &'static str {
        match self {
            Self::Owner => "owner",
            Self::Admin => "admin",
            Self::Agent => "agent",
        }
    }
}

/// For a call of the active run.
#[derive(Clone, Debug)]
pub struct NewWait {
    pub number: u32,
    pub kind: WaitKind,
    /// The run that a client started. It shows the approvals of all its sub-agents.
    pub root_run: Uuid,
    pub timeout: Duration,
    /// What an approver is shown.
    pub request: Bytes,
    /// Posted if the wait ends without having been settled, in whatever way.
    pub farewell: Option<Bytes>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wait {
    pub run: Uuid,
    pub number: u32,
    /// Rises with each new wait.
    pub serial: i64,
    pub kind: WaitKind,
    pub root_run: Uuid,
    pub created_at_ms: i64,
    /// Whether it can still be settled.
    pub is_open: bool,
    /// Empty once it is settled.
    pub request: Bytes,
}

#[derive(Clone, Copy, Debug)]
pub enum ApprovalsOf<'a> {
    /// Its own, and those of its sub-agents.
    Run(Uuid),
    Owner(&'a Owner),
    Namespace(&'a str),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Approval {
    pub wait: Wait,
    pub root: RunRecord,
}

#[derive(Clone, Debug)]
pub struct Settlement {
    pub run: Uuid,
    pub number: u32,
    /// Tells a repeat of this settlement from another one.
    pub id: Uuid,
    pub signal: Bytes,
}

/// A row of the outbox, claimed for a while.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Post {
    pub ticket: Ticket,
    pub run: Uuid,
    pub namespace: String,
    pub bytes: Bytes,
}

/// The right to work on a post. It is void once another has claimed that.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Ticket {
    pub id: i64,
    /// How often the post has been claimed, from 1.
    pub attempt: u32,
}
