//! Limits how many threads a replica works on, in all and for each namespace. The rest wait in the database.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::Scheduler;
use crate::Tuning;
use crate::host::until;

#[derive(Default)]
pub(super) struct Slots {
    taken: Mutex<Taken>,
    emptied: Notify,
}

#[derive(Default)]
struct Taken {
    all: u32,
    by_namespace: BTreeMap<String, u32>,
}

impl Taken {
    fn is_full(&self, tuning: &Tuning, namespace: &str) -> bool {
        self.all >= tuning.max_runs
            || self.by_namespace.get(namespace).is_some_and(|count| *count >= tuning.runs_per_namespace())
    }
}

/// What a claim may ask for.
pub(crate) struct Room {
    /// This many fit, whichever of the other namespaces they belong to.
    pub(crate) threads: u32,
    pub(crate) full_namespaces: Vec<String>,
}

impl Scheduler {
    /// There is none while the replica is full, or draining.
    pub(crate) fn try_slot(self: &Arc<Self>, namespace: &str) -> Option<Slot> {
        let mut taken = self.slots.taken.lock();
        if taken.is_full(&self.host.tuning, namespace) || self.host.drain.is_draining() {
            return None;
        }
        taken.all += 1;
        *taken.by_namespace.entry(namespace.to_owned()).or_default() += 1;
        Some(Slot { scheduler: self.clone(), namespace: namespace.to_owned() })
    }

    pub(crate) fn room(&self) -> Room {
        let (max, max_per_namespace) = (self.host.tuning.max_runs, self.host.tuning.runs_per_namespace());
        let taken = self.slots.taken.lock();
        let (full, open): (Vec<_>, Vec<_>) =
            taken.by_namespace.iter().partition(|(_, count)| **count >= max_per_namespace);
        let fullest = open.iter().map(|(_, count)| **count).max().unwrap_or(0);
        let threads = max.saturating_sub(taken.all).min(max_per_namespace - fullest);
        Room { threads, full_namespaces: full.into_iter().map(|(namespace, _)| namespace.clone()).collect() }
    }

    /// Resolves when no thread is being worked on or claimed.
    pub(crate) async fn idle(&self) {
        until(&self.slots.emptied, || self.slots.taken.lock().all == 0).await;
    }
}

/// Room for one thread, until it is dropped.
pub(crate) struct Slot {
    pub(super) scheduler: Arc<Scheduler>,
    namespace: String,
}

impl Drop for Slot {
    fn drop(&mut self) {
        let slots = &self.scheduler.slots;
        let mut taken = slots.taken.lock();
        if taken.is_full(&self.scheduler.host.tuning, &self.namespace) {
            self.scheduler.membership.look_for_work();
        }
        taken.all -= 1;
        match taken.by_namespace.get_mut(&self.namespace) {
            Some(count) if *count > 1 => *count -= 1,
            _ => drop(taken.by_namespace.remove(&self.namespace)),
        }
        if taken.all == 0 {
            slots.emptied.notify_waiters();
        }
    }
}
