//! Reads journals within a budget of memory. Small reads are free, and a large one waits for its namespace's turn.

use std::sync::Arc;

use cogwheel_proto::journal::Entry;
use cogwheel_proto::journal::event::Kind;
use cogwheel_server::{Share, Shares, Throttle};
use cogwheel_store::{ANY_SIZE, RunRecord, Store, StoredEntry, ThreadId};

use crate::error::Result;
use crate::stored;

/// What one request may read in all before it needs a share.
const FREE_BYTES: u64 = 512 << 10;
/// What a large read takes, with what is made of it. It is all taken at once, so nobody holds some and waits for more.
const LARGE_READ_BYTES: usize = 64 << 20;

/// One request uses one at a time.
pub(crate) struct Reader {
    pub(super) store: Arc<dyn Store>,
    pub(super) namespace: String,
    budget: Shares,
    room: u64,
    share: Option<Share>,
}

impl Reader {
    pub(super) fn new(store: Arc<dyn Store>, budget: Shares, namespace: String) -> Self {
        Self { store, namespace, budget, room: FREE_BYTES, share: None }
    }

    /// For a thread's owner, who has made room already.
    pub(crate) fn unbounded(self) -> Self {
        Self { room: ANY_SIZE, ..self }
    }

    /// From here on it may read anything.
    pub(crate) async fn admit(&mut self) {
        if self.room != ANY_SIZE {
            self.share = None;
            (self.share, self.room) = (Some(self.budget.take(&self.namespace, LARGE_READ_BYTES).await), ANY_SIZE);
        }
    }

    /// Gives back all but what is still held of what it has read.
    pub(crate) fn keep_only(&mut self, sizes: impl IntoIterator<Item = usize>) {
        self.room = FREE_BYTES;
        if let Some(share) = &mut self.share {
            share.try_resize(share.amount().min(sizes.into_iter().sum()));
        }
    }

    /// The first entries in `from..=to`: at least one, if there is any.
    pub(crate) async fn page(&mut self, thread: ThreadId, from: u64, to: u64) -> Result<Vec<StoredEntry>> {
        if from > to {
            return Ok(Vec::new());
        }
        if self.room != ANY_SIZE {
            let page = self.store.entries(thread, from, to, self.room).await?;
            if !page.is_empty() {
                self.room -= bytes_in(&page) as u64;
                return Ok(page);
            }
            self.admit().await;
        }
        // A thread's owner has no share, and is not held back.
        let turn = match self.share {
            Some(_) => Some(Throttle::of_reads().turn(&self.namespace).await),
            None => None,
        };
        let page = self.store.entries(thread, from, to, ANY_SIZE).await?;
        if let Some(turn) = turn {
            turn.spend(bytes_in(&page));
        }
        Ok(page)
    }

    /// Those of them that are small, in one request.
    pub(crate) async fn small_entries(&self, thread: ThreadId, positions: &[u64]) -> Result<Vec<StoredEntry>> {
        Ok(self.store.entries_at(thread, positions, 2 * FREE_BYTES / positions.len().max(1) as u64).await?)
    }

    /// All the entries in `from..=to`, unless they have more than `limit` bytes.
    pub(crate) async fn range(
        &mut self,
        thread: ThreadId,
        mut from: u64,
        to: u64,
        limit: usize,
    ) -> Result<Option<Vec<StoredEntry>>> {
        let (mut entries, mut bytes) = (Vec::new(), 0);
        while from <= to {
            let page = self.page(thread, from, to).await?;
            from = page.last().map_or(u64::MAX, |entry| entry.position + 1);
            bytes += bytes_in(&page);
            if bytes > limit {
                return Ok(None);
            }
            entries.extend(page);
        }
        Ok(Some(entries))
    }

    /// All of a run's events, unless they have more than `limit` bytes.
    pub(crate) async fn events(&mut self, run: &RunRecord, limit: usize) -> Result<Option<Vec<Kind>>> {
        let (from, to) = run.entries.map_or((1, 0), |entries| (entries.first, entries.last));
        let Some(entries) = self.range(run.thread, from, to, limit).await? else { return Ok(None) };
        let entries = entries.into_iter().map(|stored| stored::entry(stored.bytes)).collect::<Result<Vec<_>>>()?;
        Ok(Some(entries.into_iter().flat_map(|entry| entry.events).filter_map(|event| event.kind).collect()))
    }

    pub(crate) async fn entry(&mut self, thread: ThreadId, position: Option<u64>) -> Result<Option<Entry>> {
        let Some(position) = position else { return Ok(None) };
        self.page(thread, position, position).await?.pop().map(|stored| stored::entry(stored.bytes)).transpose()
    }
}

fn bytes_in(page: &[StoredEntry]) -> usize {
    page.iter().map(|entry| entry.bytes.len()).sum()
}
