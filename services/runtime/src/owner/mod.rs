//! The threads that this replica owns. Each has one task, which is its only writer.

mod charges;
mod commit;
mod consents;
mod effects;
mod inference;
mod live;
mod loading;
mod model_span;
mod observer;
mod offers;
mod outages;
mod slots;
mod task;
mod unloadable;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use cogwheel_engine::CallId;
use cogwheel_proto::journal::CallReported;
use cogwheel_store::{Claim, Disturbed, Fate, Offer, ReplicaId, ThreadId};
use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc, oneshot};
use uuid::Uuid;

pub(crate) use effects::Ties;
pub(crate) use inference::load_files;
pub(crate) use live::{Live, Seat};
use slots::Slot;
pub(crate) use slots::held_by;
pub(crate) use task::Ending;

use crate::catalogue::Catalogue;
use crate::host::Host;
use crate::membership::Membership;
use crate::memories::Memories;
use crate::proxies::Proxies;
use crate::spending::Spending;
use crate::threads::{Progress, Threads};

/// A result that a proxy brought straight to the owner.
struct Report {
    run_id: Uuid,
    report: Box<CallReported>,
    /// Dropped instead if the result has to go through the inbox.
    committed: oneshot::Sender<()>,
}

/// How the rest of the replica reaches a task.
struct Handle {
    claim: Claim,
    live: Arc<Live>,
    has_mail: Arc<Notify>,
    reports: mpsc::Sender<Report>,
}

pub(crate) struct Scheduler {
    host: Arc<Host>,
    membership: Arc<Membership>,
    proxies: Arc<Proxies>,
    catalogue: Arc<Catalogue>,
    threads: Arc<Threads>,
    pub(crate) memories: Arc<Memories>,
    /// Wakes the outbox.
    pub(crate) posts_due: Arc<Notify>,
    pub(crate) spending: Arc<Spending>,
    tasks: Mutex<Tasks>,
    offers: offers::Offers,
    slots: slots::Slots,
    outages: outages::Outages,
    /// Threads whose owners keep dying go on one at a time, so that none is blamed for another's doing.
    suspects_turn: Arc<tokio::sync::Mutex<()>>,
}

#[derive(Default)]
struct Tasks {
    by_thread: BTreeMap<ThreadId, Handle>,
    by_run: BTreeMap<Uuid, Claim>,
}

impl Scheduler {
    pub(crate) fn new(
        host: &Arc<Host>,
        membership: &Arc<Membership>,
        proxies: &Arc<Proxies>,
        catalogue: &Arc<Catalogue>,
        threads: &Arc<Threads>,
        posts_due: &Arc<Notify>,
    ) -> Self {
        let spending = Arc::new(Spending::new(host, catalogue));
        Self {
            host: host.clone(),
            membership: membership.clone(),
            proxies: proxies.clone(),
            catalogue: catalogue.clone(),
            threads: threads.clone(),
            memories: Memories::new(host, catalogue, &spending).into(),
            posts_due: posts_due.clone(),
            spending,
            tasks: Mutex::default(),
            offers: Default::default(),
            slots: slots::Slots::new(&host.tuning),
            outages: Default::default(),
            suspects_turn: Default::default(),
        }
    }

    pub(crate) fn claims(&self) -> BTreeSet<Claim> {
        self.tasks.lock().by_thread.values().map(|handle| handle.claim).collect()
    }

    pub(crate) fn thread_count(&self) -> u32 {
        self.tasks.lock().by_thread.len().try_into().unwrap_or(u32::MAX)
    }

    pub(crate) fn live(&self, thread: ThreadId) -> Option<Arc<Live>> {
        self.tasks.lock().by_thread.get(&thread).map(|handle| handle.live.clone())
    }

    pub(crate) fn progress(&self, thread: ThreadId) -> Option<Progress> {
        self.live(thread).map(|live| live.read().progress.clone())
    }

    /// Passes on what this replica has just committed, if anything, to threads that it may not own.
    pub(crate) fn notify_owner(&self, disturbed: impl IntoIterator<Item = Disturbed>) {
        for Disturbed { thread, owner, stop } in disturbed {
            // From here, and not by way of the owner, who may be dead.
            for (run_id, number) in stop {
                self.proxies.stop(CallId { run_id, number });
            }
            match owner.map(|owner| (owner, self.membership.peer(owner))) {
                Some((owner, _)) if owner == self.host.id => self.nudge(thread),
                Some((_, Some(peer))) => self.membership.nudge(peer, thread),
                _ => self.membership.offer_work(),
            }
        }
    }

    /// Makes the thread's task, if there is one, read its mail.
    pub(crate) fn nudge(&self, thread: ThreadId) {
        if let Some(handle) = self.tasks.lock().by_thread.get(&thread) {
            handle.has_mail.notify_one();
        }
    }

    /// `None` unless a task here has made the offer, and knows what its commit did.
    pub(crate) async fn take_offer(&self, offer: Offer, proxy: ReplicaId) -> Option<Fate> {
        self.offers.take(offer, proxy).await
    }

    /// Says whether a task here has committed the result.
    pub(crate) async fn hand_report(&self, run_id: Uuid, report: CallReported) -> bool {
        let (committed, answer) = oneshot::channel();
        let report = Report { run_id, report: report.into(), committed };
        {
            let tasks = self.tasks.lock();
            let handle = tasks.by_run.get(&run_id).and_then(|claim| tasks.by_thread.get(&claim.thread));
            drop(handle.map(|handle| handle.reports.try_send(report)));
        }
        answer.await.is_ok()
    }

    /// A thread can be claimed again before its last task has noticed that it is over.
    fn register(&self, handle: Handle) {
        let mut tasks = self.tasks.lock();
        let outdated = match tasks.by_thread.get(&handle.claim.thread) {
            Some(present) if present.claim > handle.claim => Some(handle),
            _ => tasks.by_thread.insert(handle.claim.thread, handle),
        };
        if let Some(outdated) = outdated {
            outdated.has_mail.notify_one();
        }
    }

    fn unregister(&self, claim: Claim) {
        let mut tasks = self.tasks.lock();
        if tasks.by_thread.get(&claim.thread).is_some_and(|handle| handle.claim == claim) {
            tasks.by_thread.remove(&claim.thread);
        }
    }

    fn track_run(&self, claim: Claim, ended: Option<Uuid>, started: Option<Uuid>) {
        let by_run = &mut self.tasks.lock().by_run;
        if let Some(ended) = ended.filter(|ended| by_run.get(ended) == Some(&claim)) {
            by_run.remove(&ended);
        }
        by_run.extend(started.map(|started| (started, claim)));
    }
}
