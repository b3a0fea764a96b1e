//! Limits how many threads a replica works on, and the memory that they hold. The rest wait in the database.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use cogwheel_engine::Thread;
use cogwheel_server::{Room, Share, Shares};
use tokio::sync::Notify;

use super::Scheduler;
use crate::Tuning;
use crate::host::until;

/// A text is in the state, and for a while also in an entry or a request, and in the bytes of that.
const COPIES: usize = 3;
const BYTES_PER_TASK: usize = 16 << 10;
const BULK_BYTES: usize = 1 << 20;
/// No model request holds more.
const MAX_FILE_BYTES: u64 = 32 << 20;

pub(super) struct Slots {
    runs: Shares,
    memory: Shares,
    emptied: Notify,
}

impl Slots {
    pub(super) fn new(tuning: &Tuning) -> Self {
        let runs = Shares::with_most_for_one(tuning.max_runs as usize, tuning.runs_per_namespace() as usize);
        Self { runs, memory: Shares::new(tuning.memory / 3), emptied: Notify::new() }
    }
}

pub(crate) fn held_by(thread: &Thread) -> usize {
    thread.weight() + thread.file_bytes().min(MAX_FILE_BYTES) as usize
}

/// In steps, so that most commits leave it as it is.
fn memory_for(bytes: usize) -> usize {
    (BYTES_PER_TASK + COPIES * bytes).next_power_of_two()
}

impl Scheduler {
    /// There is none while the namespace has its share, or the replica is draining. With no `bytes` it has no memory yet.
    pub(crate) fn try_slot(self: &Arc<Self>, namespace: &str, bytes: usize) -> Option<Slot> {
        let run = self.slots.runs.try_take(namespace, 1)?;
        let slot = Slot {
            scheduler: self.clone(),
            run,
            memory: self.slots.memory.try_take(namespace, 0)?,
            bulk: Bulk::default(),
        };
        let mut slot = Some(slot).filter(|_| !self.host.drain.is_draining())?;
        (bytes == 0 || slot.try_hold(bytes)).then_some(slot)
    }

    pub(crate) fn room(&self) -> Room {
        if self.host.drain.is_draining() { Room { amount: 0, barred: Vec::new() } } else { self.slots.runs.room() }
    }

    /// Resolves when no thread is being worked on or claimed.
    pub(crate) async fn idle(&self) {
        until(&self.slots.emptied, || self.slots.runs.taken() == 0).await;
    }
}

/// Room for one thread, until it is dropped.
pub(crate) struct Slot {
    pub(super) scheduler: Arc<Scheduler>,
    run: Share,
    memory: Share,
    pub(super) bulk: Bulk,
}

/// Whether a thread's task may be copying megabytes, which it must not do on a worker that serves others.
#[derive(Clone, Default)]
pub(super) struct Bulk(Arc<AtomicBool>);

impl Bulk {
    pub(super) fn is_moving(&self) -> bool {
        self.0.load(Ordering::Relaxed)
    }

    /// Until the next step, the task handles no more than this.
    pub(super) fn expect(&self, bytes: usize) {
        self.0.store(bytes >= BULK_BYTES, Ordering::Relaxed);
    }
}

impl Slot {
    pub(super) fn try_hold(&mut self, bytes: usize) -> bool {
        self.bulk.expect(bytes);
        memory_for(bytes) == self.memory.amount() || self.memory.try_resize(memory_for(bytes))
    }

    pub(super) fn let_go_of_memory(&mut self) {
        self.memory.try_resize(0);
    }

    /// It gives up what it holds first, so the thread's state must have been dropped.
    pub(super) async fn hold(&mut self, bytes: usize) {
        self.let_go_of_memory();
        self.bulk.expect(bytes);
        self.memory = self.scheduler.slots.memory.take(self.run.namespace(), memory_for(bytes)).await;
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        let was_at_limit = self.run.is_at_limit();
        self.run.try_resize(0);
        if was_at_limit {
            self.scheduler.membership.look_for_work();
        }
        if self.scheduler.slots.runs.taken() == 0 {
            self.scheduler.slots.emptied.notify_waiters();
        }
    }
}
