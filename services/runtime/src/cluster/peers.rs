//! Hints between replicas: that one has died, that a thread has mail, and that there is work to take.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use cogwheel_engine::CallId;
use cogwheel_store::{Disturbed, Peer, ReplicaId, ThreadId};
use futures::future::join_all;
use tokio::time::timeout;
use tokio_util::task::AbortOnDropHandle;

use crate::Replica;
use crate::error::Result;

const HINT_TIMEOUT: Duration = Duration::from_secs(1);
const REMEMBERED_EVICTIONS: usize = 64;

/// One task for each peer, which ends the peer's lease as soon as its process is seen to have ended.
#[derive(Default)]
pub(super) struct Watches {
    tasks: BTreeMap<ReplicaId, AbortOnDropHandle<Option<()>>>,
    /// A peer that renews after we took it for dead has a wrong address. It is left to its lease from then on.
    evicted: Arc<parking_lot::Mutex<VecDeque<ReplicaId>>>,
}

impl Watches {
    pub(super) fn update(&mut self, replica: &Arc<Replica>, peers: &BTreeMap<ReplicaId, Peer>) {
        self.tasks.retain(|id, _| peers.contains_key(id));
        for peer in peers.values().filter(|peer| !self.evicted.lock().contains(&peer.id)) {
            let (watcher, watched, evicted) = (replica.clone(), peer.clone(), self.evicted.clone());
            let watch = async move {
                watcher.parts.network.watch(watcher.id(), &watched).await;
                tracing::info!(peer = %watched.id.0, address = watched.address, "a peer has gone");
                {
                    let mut evicted = evicted.lock();
                    evicted.push_front(watched.id);
                    evicted.truncate(REMEMBERED_EVICTIONS);
                }
                // Fencing makes this safe even if the peer is alive after all.
                if watcher.store().evict(watched.id).await.is_ok() {
                    watcher.membership.look_for_work();
                    watcher.membership.renew_now.notify_one();
                }
            };
            self.tasks.entry(peer.id).or_insert_with(|| AbortOnDropHandle::new(replica.spawn(watch)));
        }
    }
}

/// However many threads are let go while one round of hints is out, they cause one more round.
pub(super) async fn offer_work(replica: Arc<Replica>) {
    loop {
        replica.membership.offer_now.notified().await;
        replica.alert_peers().await;
    }
}

impl Replica {
    /// A peer has started to watch this replica.
    pub fn met(&self, peer: ReplicaId) {
        if self.membership.peer(peer).is_none() {
            self.membership.renew_now.notify_one();
        }
    }

    /// A peer says that this thread has mail or, with none, that there may be unowned threads or a new catalogue.
    pub async fn nudged(&self, thread: Option<ThreadId>) -> Result<()> {
        self.ensure_connected()?;
        match thread {
            Some(thread) => self.owners.nudge(thread),
            None => {
                self.membership.look_for_work();
                self.refresh_catalogue().await?;
            }
        }
        Ok(())
    }

    pub(crate) async fn alert_peers(&self) {
        let peers: Vec<_> = self.membership.state.lock().peers.values().cloned().collect();
        join_all(peers.iter().map(|peer| timeout(HINT_TIMEOUT, self.parts.network.nudge(peer, None)))).await;
    }

    /// Passes on what this replica has just committed to a thread that it may not own.
    pub(crate) fn notify_owner(self: &Arc<Self>, Disturbed { thread, owner, stop }: Disturbed) {
        // From here, and not by way of the owner, who may be dead.
        for (run_id, number) in stop {
            self.proxies.stop(CallId { run_id, number });
        }
        match owner.map(|owner| (owner, self.membership.peer(owner))) {
            Some((owner, _)) if owner == self.id() => self.owners.nudge(thread),
            Some((_, Some(peer))) => {
                let network = self.parts.network.clone();
                self.spawn(async move { timeout(HINT_TIMEOUT, network.nudge(&peer, Some(thread))).await });
            }
            _ => self.membership.offer_work(),
        }
    }
}
