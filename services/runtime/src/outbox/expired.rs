//! Takes what expired runs said out of a thread that is still in use.

use std::time::Duration;

use cogwheel_engine::Env;
use cogwheel_proto::journal::event::Kind;
use cogwheel_store::{ANY_SIZE, StoredEntry, ThreadRecord};
use prost::Message;
use uuid::Uuid;

use super::{Attempt, FIRST_PAUSE, Next};
use crate::error::Result;
use crate::stored;

const LONGEST_PAUSE: Duration = Duration::from_secs(60);

impl Attempt<'_> {
    pub(super) async fn drop_expired(&self) -> Result<Next> {
        // If this run has expired too, that has left another post, or no thread.
        let Some(run) = self.store.run(self.run).await? else { return Ok(Next::Done) };
        let Some(thread) = self.store.thread(&run.key).await? else { return Ok(Next::Done) };
        let later = Next::Retry(FIRST_PAUSE.saturating_mul(self.failures + 1).min(LONGEST_PAUSE));
        if thread.active_run.is_some() {
            return Ok(later);
        }
        let loaded = self
            .outbox
            .threads
            .load(self.outbox.threads.reader(&run.key), &run.key, thread.id, thread.position)
            .await?;
        let (mut expired, has_summary) = (0, loaded.state.has_summary());
        // Imported turns have no run of their own, and go with the source before them.
        for source in loaded.state.sources().collect::<Vec<_>>() {
            if source != Uuid::nil() && self.store.run(source).await?.is_some() {
                break;
            }
            expired += 1;
        }
        if has_summary && expired > 0 {
            self.blank_summaries(&thread).await?;
        }
        let host = &self.outbox.host;
        let env = Env { now_ms: host.now_ms(), toolbox: &Default::default(), user: "" };
        let Some(snapshot) = host.engine.snapshot_without(loaded.state, expired, env) else { return Ok(later) };
        let snapshot = StoredEntry { position: loaded.position, bytes: snapshot.encode_to_vec().into() };
        if !self.store.replace_state(thread.id, snapshot).await? {
            return Ok(later);
        }
        self.outbox.threads.drop_erased(true).await.map(|()| Next::Done)
    }

    /// A younger run's entry holds the summary that it wrote of older ones.
    async fn blank_summaries(&self, thread: &ThreadRecord) -> Result<()> {
        let mut next = self.store.first_position(thread.id).await?.unwrap_or(u64::MAX);
        while next <= thread.position {
            for StoredEntry { position, bytes } in
                self.store.entries(thread.id, next, thread.position, ANY_SIZE).await?
            {
                let (mut entry, mut has_changed) = (stored::entry(bytes)?, false);
                for event in &mut entry.events {
                    match &mut event.kind {
                        Some(Kind::Compacted(it)) => has_changed |= !std::mem::take(&mut it.summary).is_empty(),
                        // The compactor's own reply.
                        Some(Kind::Exchanged(it)) if has_changed => {
                            (it.before, it.after, it.packed) = Default::default()
                        }
                        _ => {}
                    }
                }
                if has_changed {
                    let bytes = entry.encode_to_vec().into();
                    self.store.rewrite_entry(thread.id, StoredEntry { position, bytes }).await?;
                }
                next = position;
            }
            next += 1;
        }
        Ok(())
    }
}
