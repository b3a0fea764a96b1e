//! Fails a run that no owner can take up, so that its thread takes the next message.

use cogwheel_engine::{UserMessage, version_needed};
use cogwheel_proto::journal::event::Kind;
use cogwheel_proto::journal::{Ending, Entry, Event, Failure, RunEnded, RunStarted};
use cogwheel_proto::v1::Problem;
use cogwheel_store::{ANY_SIZE, Append, Appended, RunStatus, StoredEntry};
use prost::Message;

use super::commit::Over;
use super::task::Task;
use crate::metrics::METRICS;
use crate::retry::persist;
use crate::stored;

impl Task {
    /// The engine has no state to decide from, so the entry is written without it. It ends the active run, or else the
    /// next. A thread that `starts_afresh` keeps its messages, but its model no longer has them.
    pub(super) async fn fail_run(
        &mut self,
        Problem { code, detail, .. }: Problem,
        starts_afresh: bool,
    ) -> Result<(), Over> {
        let (host, claim) = (self.scheduler.host.clone(), self.claim);
        let outlook = if starts_afresh { "without its history, memory and controls" } else { "as before" };
        let (title, message) =
            ("The run cannot go on".into(), format!("{detail} The thread takes new messages, {outlook}."));
        let failure = Failure { code, title, message, ..Default::default() };
        let ended = RunEnded { ending: Ending::Failed.into(), failure: Some(failure), ..RunEnded::default() };
        loop {
            let thread = persist(|| host.store.thread(&self.key)).await.map_err(Over::Stuck)?;
            let active = thread.and_then(|thread| thread.active_run);
            if let Some(run) = active {
                // Which calls it has open is unknown here. This stops them all.
                self.scheduler.notify_owner(persist(|| host.store.cancel(run)).await.map_err(Over::Stuck)?);
            }
            let mail = persist(|| host.store.mail(claim, ANY_SIZE)).await.map_err(Over::Stuck)?.ok_or(Over::Fenced)?;
            let mut append = Append::new(self.claim, mail.position);
            append.consumed_signals = mail.signals.iter().map(|signal| signal.id).collect();
            let started = mail.next_run.map(|next| {
                append.starts = Some(next.id);
                let UserMessage { text, extras } =
                    stored::message(&next.message).unwrap_or_else(|_| stored::unreadable_message());
                Kind::RunStarted(Box::new(RunStarted { run_id: next.id.into(), text, extras, agent: None }))
            });
            if active.is_some() || started.is_some() {
                let events = started.into_iter().chain([Kind::RunEnded(ended.clone())]);
                let events = events.map(|kind| Event { kind: Some(kind) }).collect();
                let entry = Entry { at_ms: host.now_ms(), events, ..Entry::default() };
                (append.entry, append.journal_version) = (Some(entry.encode_to_vec().into()), version_needed(&entry));
                append.ends = Some(RunStatus::Failed);
                METRICS.runs_ended.with_label_values(&["failed"]).inc();
            }
            let appended = persist(|| host.store.append(append.clone())).await.map_err(Over::Stuck)?;
            let has_failed_one =
                append.ends.is_some() && matches!(appended, Appended::Kept { .. } | Appended::Released);
            if has_failed_one && starts_afresh {
                let empty = StoredEntry { position: mail.position + 1, bytes: Default::default() };
                persist(|| host.store.save_snapshot(claim.thread, empty.clone())).await.map_err(Over::Stuck)?;
            }
            match appended {
                Appended::Kept { .. } if has_failed_one => return Ok(()),
                Appended::Kept { .. } | Appended::RunGone => {}
                Appended::Released => return Err(Over::Released),
                Appended::Fenced => return Err(Over::Fenced),
            }
        }
    }
}
