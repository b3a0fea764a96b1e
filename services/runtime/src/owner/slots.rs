//! Limits how many threads a replica works on, in all and for each namespace. The rest wait in the database.

use std::collections::BTreeMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::Notify;

use super::Scheduler;
use crate::Tuning;

pub(super) struct Slots {
    max: u32,
    max_per_namespace: u32,
    taken: Mutex<Taken>,
    emptied: Notify,
}

#[derive(Default)]
struct Taken {
    all: u32,
    by_namespace: BTreeMap<String, u32>,
}

impl Slots {
    pub(super) fn new(tuning: &Tuning) -> Self {
        let max_per_namespace = tuning.max_runs_per_namespace.unwrap_or(tuning.max_runs);
        Self { max: tuning.max_runs, max_per_namespace, taken: Mutex::default(), emptied: Notify::new() }
    }

    fn is_full(&self, taken: &Taken, namespace: &str) -> bool {
        taken.all >= self.max || taken.by_namespace.get(namespace).is_some_and(|count| *count >= self.max_per_namespace)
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
        let slots = &self.slots;
        let mut taken = slots.taken.lock();
        if slots.is_full(&taken, namespace) || self.host.drain.is_draining() {
            return None;
        }
        taken.all += 1;
        *taken.by_namespace.entry(namespace.to_owned()).or_default() += 1;
        Some(Slot { scheduler: self.clone(), namespace: namespace.to_owned() })
    }

    pub(crate) fn room(&self) -> Room {
        let Slots { max, max_per_namespace, taken, .. } = &self.slots;
        let taken = taken.lock();
        let (full, open): (Vec<_>, Vec<_>) =
            taken.by_namespace.iter().partition(|(_, count)| *count >= max_per_namespace);
        let fullest = open.iter().map(|(_, count)| **count).max().unwrap_or(0);
        let threads = max.saturating_sub(taken.all).min(max_per_namespace - fullest);
        Room { threads, full_namespaces: full.into_iter().map(|(namespace, _)| namespace.clone()).collect() }
    }

    /// Resolves when no thread is being worked on or claimed.
    pub(crate) async fn idle(&self) {
        loop {
            let emptied = self.slots.emptied.notified();
            if self.slots.taken.lock().all == 0 {
                return;
            }
            emptied.await;
        }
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
        if slots.is_full(&taken, &self.namespace) {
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
