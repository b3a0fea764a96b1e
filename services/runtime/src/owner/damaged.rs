//! Fails the runs of a thread whose journal cannot be read, since no later try would fare better.

use cogwheel_engine::{UserMessage, version_needed};
use cogwheel_proto::journal::event::Kind;
use cogwheel_proto::journal::{Ending, Entry, Event, Failure, RunEnded, RunStarted};
use cogwheel_proto::v1::Problem;
use cogwheel_store::{Append, Appended, RunStatus};
use prost::Message;

use super::commit::Over;
use super::task::Task;
use crate::metrics::METRICS;
use crate::retry::persist;
use crate::stored;

impl Task {
    /// The engine has no state to decide from, so these entries are written without it.
    pub(super) async fn fail_runs(&mut self, Problem { code, detail, .. }: Problem) -> Result<(), Over> {
        let host = self.scheduler.host.clone();
        let failure =
            Failure { code, title: "The thread cannot be read".into(), message: detail, ..Default::default() };
        let ended = RunEnded { ending: Ending::Failed.into(), failure: Some(failure), ..RunEnded::default() };
        loop {
            let thread = persist(|| host.store.thread(&self.key)).await.map_err(Over::Stuck)?;
            let active = thread.and_then(|thread| thread.active_run);
            if let Some(run) = active {
                // Which calls it has open is unknown here. This stops them all.
                self.scheduler.notify_owner(persist(|| host.store.cancel(run)).await.map_err(Over::Stuck)?);
            }
            let mail = self.mail().await?;
            let mut append = Append::new(self.claim, mail.position);
            append.consumed_signals = mail.signals.iter().map(|signal| signal.id).collect();
            let started = mail.next_run.map(|next| {
                append.starts = Some(next.id);
                let UserMessage { text, extras } =
                    stored::message(&next.message).unwrap_or_else(|_| stored::unreadable_message());
                Kind::RunStarted(RunStarted { run_id: next.id.into(), text, extras, agent: None })
            });
            if active.is_some() || started.is_some() {
                let events = started.into_iter().chain([Kind::RunEnded(ended.clone())]);
                let events = events.map(|kind| Event { kind: Some(kind) }).collect();
                let entry = Entry { at_ms: host.now_ms(), events, ..Entry::default() };
                (append.entry, append.journal_version) = (Some(entry.encode_to_vec().into()), version_needed(&entry));
                append.ends = Some(RunStatus::Failed);
                METRICS.runs_ended.with_label_values(&["failed"]).inc();
            }
            match persist(|| host.store.append(append.clone())).await.map_err(Over::Stuck)? {
                Appended::Kept { .. } | Appended::RunGone => {}
                Appended::Released => return Err(Over::Released),
                Appended::Fenced => return Err(Over::Fenced),
            }
        }
    }
}
