//! Reads threads and their runs from the store, for owners, clients and the outbox alike.

mod copy;
mod loaded;
mod past;
mod reader;
pub(crate) mod results;

use std::collections::BTreeMap;
use std::sync::Arc;

use cogwheel_engine::Thread;
use cogwheel_engine::plugins::{controls, memory};
use cogwheel_proto::journal::event::Kind;
use cogwheel_proto::journal::{Entry, RunStarted, Tally};
use cogwheel_proto::v1::ModelWait;
use cogwheel_server::Shares;
use cogwheel_store::{DEFAULT_AGENT, ERASURES_KEPT, RunRecord, Store, ThreadId, ThreadKey, ThreadRecord};
use parking_lot::Mutex;
use tokio::time::Instant;
use uuid::Uuid;

pub(crate) use loaded::Loaded;
use loaded::{Cache, Files};
pub(crate) use reader::Reader;

use crate::error::Result;

const SHORT_THREAD_BYTES: usize = 16 << 10;

pub(crate) struct Threads {
    store: Arc<dyn Store>,
    /// The memory for large reads.
    reads: Shares,
    /// Threads that this replica last owned: idle ones, from which a run can be started ahead, and long runs that wait.
    pub(crate) cache: Cache,
    /// Threads that clients have looked at, which may be in the middle of a run. They lack the text of large files.
    viewed: Cache,
    /// Earlier states by their position, for replays, forks and whatever else looks back.
    checkpoints: Cache<(past::Origin, u64)>,
    /// When it last looked for erasures.
    looked_at: Mutex<Instant>,
}

/// Where a thread's active run stands.
#[derive(Clone, Debug, Default)]
pub(crate) struct Progress {
    pub(crate) run_id: Option<Uuid>,
    pub(crate) node: String,
    pub(crate) tally: Tally,
    pub(crate) model_wait: Option<ModelWait>,
    pub(crate) memory_json: String,
    pub(crate) controls_json: Option<String>,
}

impl Progress {
    pub(crate) fn of(thread: &Thread) -> Self {
        Self::with_controls(thread, controls::shown_json(thread))
    }

    pub(crate) fn with_controls(thread: &Thread, controls_json: Option<String>) -> Self {
        let (run_id, node, tally) =
            thread.run().map(|run| (Some(run.turn.run_id), run.node.clone(), run.tally())).unwrap_or_default();
        let model_wait = thread.run().and_then(|run| run.model_wait());
        Self { run_id, node, tally, model_wait, memory_json: memory::json(thread), controls_json }
    }
}

impl Threads {
    pub(crate) fn new(store: Arc<dyn Store>, memory: usize) -> Self {
        let (reads, cache, viewed) = (Shares::new(memory / 4), Cache::within(memory), Cache::within(memory));
        let checkpoints = Cache::for_checkpoints(memory);
        Self { store, reads, cache, viewed, checkpoints, looked_at: Instant::now().into() }
    }

    pub(crate) fn reader(&self, key: &ThreadKey) -> Reader {
        Reader::new(self.store.clone(), self.reads.clone(), key.owner.namespace.clone())
    }

    /// The thread at `position` or later. Only what the cache lacks is read.
    pub(crate) async fn load(
        &self,
        mut reader: Reader,
        key: &ThreadKey,
        id: ThreadId,
        position: u64,
    ) -> Result<Loaded> {
        latest_of([&self.cache], key, id, position).catch_up(&mut reader, id, position, Files::Read).await
    }

    /// For a client who only looks. It is remembered, so that polling a long run reads each entry once.
    pub(crate) async fn progress(&self, key: &ThreadKey, thread: &ThreadRecord) -> Result<Progress> {
        let (id, position, mut reader) = (thread.id, thread.position, self.reader(key));
        let cached = latest_of([&self.cache, &self.viewed], key, id, position);
        let loaded = cached.catch_up(&mut reader, id, position, Files::LeftOut).await?;
        let progress = Progress::of(&loaded.state);
        // Any number of runs may wait for people, and a short one is quickly read again.
        if loaded.state.weight() > SHORT_THREAD_BYTES || loaded.state.run().is_none_or(|run| !run.is_dormant()) {
            self.viewed.put(key.clone(), loaded);
        }
        Ok(progress)
    }

    /// Drops from memory what any replica has erased. Each renewal of the lease says whether to look.
    pub(crate) async fn drop_erased(&self, has_erasures: bool) -> Result<()> {
        let erasures = if has_erasures { self.store.erasures().await? } else { Vec::new() };
        let erased: BTreeMap<_, _> = erasures.into_iter().map(|it| (Some(it.thread), it.position)).collect();
        let may_have_missed_some =
            std::mem::replace(&mut *self.looked_at.lock(), Instant::now()).elapsed() > ERASURES_KEPT / 2;
        if may_have_missed_some || !erased.is_empty() {
            let is_erased =
                |it: &Loaded| may_have_missed_some || erased.get(&it.id).is_some_and(|last| it.position <= *last);
            self.cache.forget(is_erased);
            self.viewed.forget(is_erased);
            self.checkpoints.forget(is_erased);
        }
        Ok(())
    }

    /// A message that has joined a run stands for that run.
    pub(crate) async fn run(&self, id: Uuid) -> Result<Option<RunRecord>> {
        match self.store.run(id).await? {
            Some(RunRecord { joined: Some(other), .. }) => Ok(self.store.run(other).await?),
            run => Ok(run),
        }
    }

    /// The agent that takes a message which names none.
    pub(crate) async fn agent_of(&self, key: &ThreadKey) -> Result<String> {
        Ok(self.store.thread(key).await?.map_or(DEFAULT_AGENT.into(), |thread| thread.agent))
    }

    /// `None` if the run has not started, or has been erased.
    pub(crate) async fn start_of_run(&self, reader: &mut Reader, id: Uuid) -> Result<Option<RunStarted>> {
        let Some(run) = self.store.run(id).await? else { return Ok(None) };
        let first = reader.entry(run.thread, run.entries.map(|entries| entries.first)).await?;
        Ok(match first.and_then(|entry| entry.events.into_iter().next()?.kind) {
            Some(Kind::RunStarted(started)) => Some(*started),
            _ => None,
        })
    }

    pub(crate) async fn last_entry(&self, run: &RunRecord) -> Result<Option<Entry>> {
        self.reader(&run.key).entry(run.thread, run.entries.map(|entries| entries.last)).await
    }
}

fn latest_of<const N: usize>(caches: [&Cache; N], key: &ThreadKey, id: ThreadId, position: u64) -> Loaded {
    let cached = caches.into_iter().filter_map(|cache| cache.get(key));
    let usable = cached.filter(|cached| cached.id == Some(id) && cached.position <= position);
    usable.max_by_key(|cached| cached.position).unwrap_or(Loaded { id: Some(id), ..Loaded::default() })
}
