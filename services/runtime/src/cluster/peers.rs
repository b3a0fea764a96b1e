//! Ends a peer's lease as soon as its process is seen to have ended.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use cogwheel_store::{Peer, ReplicaId};
use parking_lot::Mutex;
use tokio_util::task::AbortOnDropHandle;

use super::Cluster;

const REMEMBERED_EVICTIONS: usize = 64;

/// A peer that renews after we took it for dead has a wrong address. It is left to its lease from then on.
type Evicted = Arc<Mutex<VecDeque<ReplicaId>>>;

/// One task for each peer.
#[derive(Default)]
pub(super) struct Watches {
    tasks: BTreeMap<ReplicaId, AbortOnDropHandle<Option<()>>>,
    evicted: Evicted,
}

impl Watches {
    pub(super) fn update(&mut self, cluster: &Cluster, peers: &[Peer]) {
        self.tasks.retain(|id, _| peers.iter().any(|peer| peer.id == *id));
        for peer in peers.iter().filter(|peer| !self.evicted.lock().contains(&peer.id)) {
            let start = || cluster.host.spawn(watch(cluster.clone(), peer.clone(), self.evicted.clone()));
            self.tasks.entry(peer.id).or_insert_with(|| AbortOnDropHandle::new(start()));
        }
    }
}

async fn watch(Cluster { host, membership, renew_now, .. }: Cluster, peer: Peer, evicted: Evicted) {
    membership.network.watch(host.id, &peer).await;
    tracing::info!(peer = %peer.id.0, address = peer.address, "a peer has gone");
    evicted.lock().push_front(peer.id);
    evicted.lock().truncate(REMEMBERED_EVICTIONS);
    // Fencing makes this safe even if the peer is alive after all.
    if host.store.evict(peer.id).await.is_ok() {
        membership.look_for_work();
        renew_now.notify_one();
    }
}
