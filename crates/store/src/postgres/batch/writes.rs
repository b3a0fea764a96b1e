//! The writes that can share a statement, as the functions of `0003_batches.sql` take them.

use std::time::Duration;

use bytes::Bytes;

use super::columns::{Statement, column, number};
use crate::sql::milliseconds;
use crate::{
    Accept, Append, CallAttempt, Claim, Claimant, GRANT_DEADLINE, Opening, Release, ReplicaId, RunStatus, ThreadKey,
};

/// A larger entry goes alone, so that it delays nobody else.
const MAX_ENTRY_BYTES: usize = 64 << 10;

/// A message whose run can start at once, if its thread is idle.
pub(crate) struct Start {
    accept: Accept,
    replica: ReplicaId,
    journal_version: u32,
    opening: Opening,
}

impl Start {
    pub(crate) fn of(accept: &Accept) -> Option<Self> {
        let Claimant { replica, journal_version, opening } = accept.claimant.clone()?;
        let opening = opening.filter(|opening| opening.entry.len() <= MAX_ENTRY_BYTES)?;
        Some(Self { accept: accept.clone(), replica, journal_version, opening })
    }

    pub(super) fn thread(&self) -> &ThreadKey {
        &self.accept.thread
    }

    pub(super) fn call<'a>(statement: &mut Statement<'a>, starts: &[&'a Self]) {
        if starts.is_empty() {
            return statement.skip();
        }
        let idempotency = |start: &'a Self| start.accept.idempotency.as_ref();
        let columns = [
            column(starts, |start| &*start.thread().owner.namespace),
            column(starts, |start| &*start.thread().owner.identity),
            column(starts, |start| &*start.thread().owner.end_user),
            column(starts, |start| &*start.thread().name),
            column(starts, |start| &*start.accept.agent),
            column(starts, |start| idempotency(start).map(|idempotency| &*idempotency.key)),
            column(starts, |start| start.accept.trace_context.as_deref()),
            column(starts, |start| start.accept.agent_is_assumed),
            column(starts, |start| start.accept.run),
            column(starts, |start| start.replica.0),
            column(starts, |start| i64::from(start.journal_version)),
            column(starts, |start| i64::from(start.accept.needs_version)),
            column(starts, |start| start.opening.thread.map(|thread| thread.0)),
            column(starts, |start| start.opening.after.cast_signed()),
            column(starts, |start| &*start.opening.entry),
            column(starts, |start| idempotency(start).map(|idempotency| &*idempotency.digest)),
            column(starts, |start| start.accept.epilogue.as_deref()),
        ];
        statement.call("cogwheel.start_many", columns);
    }
}

/// An entry of a running run, which at most opens calls, takes their results, or ends the run.
pub(crate) struct Step {
    claim: Claim,
    after: u64,
    entry: Bytes,
    journal_version: u32,
    /// By number: an opened call with its attempt, and an answered one without.
    calls: Vec<(u32, Option<u32>)>,
    ends: Option<RunStatus>,
}

impl Step {
    pub(crate) fn of(append: &Append) -> Option<Self> {
        // Every field is named, so that a new one cannot be forgotten here.
        let Append {
            claim,
            after,
            entry,
            journal_version,
            consumed_signals,
            starts,
            answered,
            closed,
            opened,
            waits,
            waits_ended,
            posts,
            ends,
            release,
        } = append;
        let entry = entry.as_ref().filter(|entry| entry.len() <= MAX_ENTRY_BYTES)?;
        let leaves_no_row = |call| answered.contains(call) && opened.iter().all(|(number, _)| number != call);
        let has_no_ties = waits.is_empty() && waits_ended.is_empty() && posts.is_empty();
        let only_goes_on = starts.is_none() && consumed_signals.is_empty() && *release == Release::IfIdle;
        let answered = answered.iter().map(|&number| (number, None));
        (only_goes_on && has_no_ties && closed.iter().all(leaves_no_row)).then(|| Self {
            claim: *claim,
            after: *after,
            entry: entry.clone(),
            journal_version: *journal_version,
            calls: answered.chain(opened.iter().map(|&(number, attempt)| (number, Some(attempt)))).collect(),
            ends: *ends,
        })
    }

    pub(super) fn call<'a>(statement: &mut Statement<'a>, steps: &[&'a Self]) {
        if steps.is_empty() {
            return statement.skip();
        }
        let placed = (1_i64..).zip(steps);
        let calls: Vec<_> =
            placed.flat_map(|(place, step)| step.calls.iter().map(move |call| (place, *call))).collect();
        let columns = [
            column(steps, |step| step.claim.thread.0),
            column(steps, |step| step.claim.epoch),
            column(steps, |step| step.after.cast_signed()),
            column(steps, |step| i64::from(step.journal_version)),
            column(&calls, |(place, _)| place),
            column(&calls, |(_, (number, _))| i64::from(number)),
            column(&calls, |(_, (_, attempt))| attempt.map(i64::from)),
            column(steps, |step| &*step.entry),
            column(steps, |step| step.ends.map(RunStatus::as_str)),
            number(milliseconds(GRANT_DEADLINE)),
        ];
        statement.call("cogwheel.append_many", columns);
    }
}

pub(crate) struct Grant {
    pub(crate) call: CallAttempt,
    pub(crate) proxy: ReplicaId,
    pub(crate) lease: Duration,
}

impl Grant {
    pub(super) fn call(statement: &mut Statement<'_>, grants: &[&Self]) {
        if grants.is_empty() {
            return statement.skip();
        }
        let columns = [
            column(grants, |grant| grant.call.run),
            column(grants, |grant| grant.proxy.0),
            column(grants, |grant| i64::from(grant.call.number)),
            column(grants, |grant| i64::from(grant.call.attempt)),
            column(grants, |grant| milliseconds(grant.lease)),
        ];
        statement.call("cogwheel.grant_many", columns);
    }
}
