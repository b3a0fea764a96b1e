//! A thread's state at a known position: loading it, and keeping it for the thread's next message.

use std::hash::Hash;

use cogwheel_engine::Thread;
use cogwheel_proto::journal::Entry;
use cogwheel_server::heavy;
use cogwheel_store::{StoredEntry, ThreadId, ThreadKey};
use lru::LruCache;
use parking_lot::Mutex;
use prost::Message;

use super::Reader;
use crate::error::{Error, Result};
use crate::metrics::METRICS;
use crate::stored;

/// A cache gets one part in this many of the runtime's memory, up to a limit.
const MEMORY_PER_CACHE: usize = 64;
const MAX_CACHE_BYTES: usize = 64 << 20;
/// What a cached thread costs besides its text.
const CACHE_OVERHEAD_BYTES: usize = 2048;
const MIN_BYTES_BETWEEN_SNAPSHOTS: usize = 128 << 10;

#[derive(Clone, Default)]
pub(crate) struct Loaded {
    /// Absent for a thread that is taken to be new.
    pub(crate) id: Option<ThreadId>,
    pub(crate) position: u64,
    pub(crate) state: Thread,
    /// Of the entries after the latest snapshot.
    pub(crate) tail_bytes: usize,
}

/// What becomes of the attached texts that are stored as blobs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Files {
    Read,
    LeftOut,
}

impl Loaded {
    /// One is due when the journal has grown by as much as it would hold, so all snapshots together cost no more
    /// than the journal.
    pub(crate) fn take_due_snapshot(&mut self) -> Option<StoredEntry> {
        if self.tail_bytes < MIN_BYTES_BETWEEN_SNAPSHOTS.max(self.state.weight()) {
            return None;
        }
        let bytes = self.state.snapshot()?.encode_to_vec().into();
        self.tail_bytes = 0;
        Some(StoredEntry { position: self.position, bytes })
    }

    pub(super) async fn catch_up(mut self, reader: &mut Reader, id: ThreadId, to: u64, files: Files) -> Result<Self> {
        if self.position < to
            && let Some((position, snapshot)) = stored::snapshot(reader.store.as_ref(), id, self.position).await?
        {
            self = Self { id: Some(id), position, ..Self::default() }.fold(reader, vec![snapshot]).await;
        }
        self.read_through(reader, id, to, files).await
    }

    /// Folds every entry up to `to`, whatever snapshot there is.
    pub(super) async fn read_through(
        mut self,
        reader: &mut Reader,
        id: ThreadId,
        to: u64,
        files: Files,
    ) -> Result<Self> {
        while self.position < to {
            let page = reader.page(id, self.position + 1, to).await?;
            if page.first().is_none_or(|entry| entry.position != self.position + 1) {
                return Err(Error::Unavailable("the thread was erased while it was being read".into()));
            }
            let mut entries = Vec::new();
            for StoredEntry { position, bytes } in page {
                (self.position, self.tail_bytes) = (position, self.tail_bytes + bytes.len());
                let entry = entries.push_mut(stored::entry(bytes)?);
                if files == Files::Read {
                    self.tail_bytes += stored::read_texts(reader.store.as_ref(), stored::extras_of(entry)).await?;
                }
            }
            self = self.fold(reader, entries).await;
        }
        Ok(self)
    }

    pub(super) async fn fold(mut self, reader: &Reader, entries: Vec<Entry>) -> Self {
        let bytes = entries.iter().map(Message::encoded_len).sum();
        heavy::run(&reader.namespace, bytes, move || {
            entries.iter().for_each(|entry| self.state.fold(entry));
            self
        })
        .await
    }

    fn weight(&self) -> usize {
        self.state.weight() + CACHE_OVERHEAD_BYTES
    }
}

/// Threads that were lately used here. One may be out of date, which the database finds out.
pub(crate) struct Cache<K: Hash + Eq = ThreadKey> {
    /// With their weight.
    threads: Mutex<(LruCache<K, Loaded>, usize)>,
    limit: usize,
    /// Whether the metric of cached threads counts them.
    is_counted: bool,
}

impl<K: Hash + Eq + Clone> Cache<K> {
    pub(super) fn within(memory: usize) -> Self {
        let limit = (memory / MEMORY_PER_CACHE).min(MAX_CACHE_BYTES);
        Self { threads: Mutex::new((LruCache::unbounded(), 0)), limit, is_counted: true }
    }

    /// For earlier states, of which one thread may have many.
    pub(super) fn for_checkpoints(memory: usize) -> Self {
        let whole = Self::within(memory);
        Self { limit: whole.limit / 2, is_counted: false, ..whole }
    }

    pub(crate) fn get(&self, key: &K) -> Option<Loaded> {
        self.threads.lock().0.get(key).cloned()
    }

    pub(crate) fn put(&self, key: K, loaded: Loaded) {
        let (threads, bytes) = &mut *self.threads.lock();
        let before = threads.len();
        *bytes += loaded.weight();
        *bytes -= threads.put(key, loaded).map_or(0, |old| old.weight());
        while *bytes > self.limit
            && let Some((_, oldest)) = threads.pop_lru()
        {
            *bytes -= oldest.weight();
        }
        self.count(threads.len() as i64 - before as i64);
    }

    pub(super) fn forget(&self, is_unwanted: impl Fn(&Loaded) -> bool) {
        let (threads, bytes) = &mut *self.threads.lock();
        let unwanted: Vec<_> = threads.iter().filter(|(_, it)| is_unwanted(it)).map(|(key, _)| key.clone()).collect();
        *bytes -= unwanted.iter().filter_map(|key| threads.pop(key)).map(|old| old.weight()).sum::<usize>();
        self.count(-(unwanted.len() as i64));
    }

    fn count(&self, change: i64) {
        if self.is_counted {
            METRICS.threads_cached.add(change);
        }
    }
}

#[cfg(test)]
mod tests {
    use cogwheel_proto::journal::{Event, RunStarted, event::Kind};
    use cogwheel_store::Owner;

    use super::*;

    #[test]
    fn the_cache_holds_its_part_of_the_memory_and_then_drops_the_oldest() {
        let owner = Owner { namespace: "shop".into(), identity: "app".into(), end_user: String::new() };
        let key = |name: usize| ThreadKey { owner: owner.clone(), name: name.to_string() };
        let started = RunStarted { text: "x".repeat(1 << 20), ..RunStarted::default() };
        let mut thread = Loaded::default();
        thread.state.fold(&Entry {
            events: vec![Event { kind: Some(Kind::RunStarted(Box::new(started))) }],
            ..Entry::default()
        });

        // Each weighs a little more than its text.
        for (mib, threads, keeps_oldest) in [(256, 3, true), (256, 4, false), (8192, 63, true), (8192, 64, false)] {
            let cache: Cache = Cache::within(mib << 20);
            (0..threads).for_each(|name| cache.put(key(name), thread.clone()));
            assert_eq!([0, 1].map(|name| cache.get(&key(name)).is_some()), [keeps_oldest, true]);
        }
    }
}
