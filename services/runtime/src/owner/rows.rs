//! The store's rows for runs, calls and waits follow from an entry, and change in the same commit.

use std::time::Duration;

use cogwheel_engine::state::Run;
use cogwheel_engine::version_needed;
use cogwheel_proto::journal::event::Kind;
use cogwheel_proto::journal::{Awaited, CallHeld, Ending, Entry};
use cogwheel_store::{Append, NewWait, RunStatus, WaitKind};
use prost::Message;
use uuid::Uuid;

/// `run` is the thread's, with the entry folded in.
pub(super) fn add_entry(append: &mut Append, entry: &Entry, run: Option<&Run>) {
    if !entry.events.is_empty() {
        (append.entry, append.journal_version) = (Some(entry.encode_to_vec().into()), version_needed(entry));
    }
    for event in entry.events.iter().filter_map(|event| event.kind.as_ref()) {
        match event {
            Kind::RunStarted(started) => append.starts = Uuid::from_slice(&started.run_id).ok(),
            Kind::CallOpened(call) if call.target.is_some() => append.opened.push((call.number, 1)),
            Kind::CallReopened(call) => append.opened.push((call.number, call.attempt)),
            // With no row, it cannot be granted.
            Kind::CallHeld(held) => {
                append.opened.retain(|(number, _)| *number != held.number);
                append.waits.extend(run.and_then(|run| wait_for(held, run, entry.at_ms)));
            }
            Kind::CallDecided(decided) => {
                append.waits_ended.push(decided.number);
                append.opened.extend(decided.approved.then_some((decided.number, 1)));
            }
            Kind::CallClosed(call) if call.held => append.waits_ended.push(call.number),
            Kind::CallClosed(call) => append.closed.push(call.number),
            Kind::RunEnded(ended) => append.ends = Some(status_of(ended.ending())),
            _ => {}
        }
    }
}

fn wait_for(held: &CallHeld, run: &Run, now_ms: i64) -> Option<NewWait> {
    let kind = match held.awaited() {
        Awaited::Owner => WaitKind::Owner,
        Awaited::Admin => WaitKind::Admin,
        Awaited::Agent | Awaited::Peer => WaitKind::Agent,
        Awaited::Reviewer => return None,
    };
    let root_run =
        run.parent().and_then(|parent| Uuid::from_slice(&parent.root_run_id).ok()).unwrap_or(run.turn.run_id);
    let timeout = until(held.deadline_ms, now_ms);
    Some(NewWait { number: held.number, kind, root_run, timeout, request: held.encode_to_vec().into(), farewell: None })
}

pub(super) fn until(at_ms: i64, now_ms: i64) -> Duration {
    Duration::from_millis(at_ms.saturating_sub(now_ms).try_into().unwrap_or(0))
}

pub(super) fn status_of(ending: Ending) -> RunStatus {
    match ending {
        Ending::Done => RunStatus::Done,
        Ending::Failed => RunStatus::Failed,
        Ending::Cancelled => RunStatus::Cancelled,
    }
}
