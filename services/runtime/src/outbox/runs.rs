//! What duties read of runs, and how they end a run's wait.

use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};
use cogwheel_api::RunResult;
use cogwheel_proto::journal::event::Kind;
use cogwheel_proto::journal::{CallClosed, CallReported, Entry, Signal, signal};
use cogwheel_store::{RunRecord, Settlement};
use prost::Message;
use uuid::Uuid;

use super::Attempt;
use crate::error::Result;
use crate::retry::persist;
use crate::{Error, Replica};

/// An id that every replica works out alike.
pub(super) fn derived_id(seed: &str) -> Uuid {
    let mut bytes = [0; 16];
    bytes.copy_from_slice(&digest(&SHA256, seed.as_bytes()).as_ref()[..16]);
    uuid::Builder::from_custom_bytes(bytes).into_uuid()
}

pub(super) fn stored_id(bytes: &[u8]) -> Result<Uuid> {
    Uuid::from_slice(bytes).map_err(|_| Error::invalid("The post names no run."))
}

/// `id` tells a repeat of this report from another report.
pub(super) fn settlement(run: Uuid, id: Uuid, report: CallReported) -> Settlement {
    let (number, report) = (report.number, CallReported { attempt: 1, ..report });
    let signal = Signal { run_id: run.into(), kind: Some(signal::Kind::Report(report)) };
    Settlement { run, number, id, signal: signal.encode_to_vec().into() }
}

impl Replica {
    /// How the call ended that a run was waiting for at its end.
    pub(super) async fn last_call(&self, run: &RunRecord) -> Result<Option<CallClosed>> {
        let Some(entries) = run.entries else { return Ok(None) };
        let Some(stored) = self.store().entries_at(run.thread, &[entries.last]).await?.pop() else { return Ok(None) };
        Ok(Entry::decode(stored.bytes)?.events.into_iter().rev().find_map(|event| match event.kind? {
            Kind::CallClosed(closed) => Some(closed),
            _ => None,
        }))
    }
}

impl Attempt<'_> {
    /// The post's run as a client would see it. `None` if it has been deleted.
    pub(super) async fn result(&self) -> Result<Option<(RunRecord, RunResult)>> {
        let Some(run) = self.replica.store().run(self.run).await? else { return Ok(None) };
        let result = self.replica.await_result(run.clone(), Duration::ZERO).await?;
        Ok(Some((run, RunResult::try_from(result).map_err(|problem| Error::invalid(problem.detail))?)))
    }

    pub(super) async fn is_awaited(&self, number: u32) -> Result<bool> {
        Ok(self.replica.store().wait(self.run, number).await?.is_some_and(|wait| wait.is_open))
    }

    pub(super) async fn settle(&self, settlement: Settlement) -> Result<()> {
        if let Some(disturbed) = persist(|| self.replica.store().settle(settlement.clone())).await? {
            self.replica.notify_owner(disturbed);
        }
        Ok(())
    }
}

/// Why a run that has ended has no answer, or `None` if it has one.
pub(super) fn trouble(result: &RunResult) -> Option<String> {
    match (&result.error, result.status) {
        (_, cogwheel_api::RunStatus::Done) => None,
        (Some(error), _) => Some(format!("{}: {}", error.title, error.message)),
        (None, _) => Some("The run was cancelled. It may have done part of its work.".into()),
    }
}
