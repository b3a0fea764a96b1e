//! A replica among its peers: its lease, the threads that it takes over, and the hints that they send each other.
//!
//! Each loop here wakes on a timer or a hint and reads the database again, so a lost hint only costs time.

mod claims;
mod lease;
mod peers;
mod retention;

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use cogwheel_proto::v1::RelayRequest;
use cogwheel_store::{Claim, Peer, ReplicaId, ThreadId};
use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::error::Result;
use crate::{Error, EventStream, Replica};

/// How replicas reach each other.
#[async_trait]
pub trait Network: Send + Sync {
    /// Tells `peer` that `own` exists, and resolves only on evidence that `peer`'s process has ended.
    async fn watch(&self, own: ReplicaId, peer: &Peer);
    /// Calls [`Replica::nudged`] on `peer`, if it can.
    async fn nudge(&self, peer: &Peer, thread: Option<ThreadId>);
    /// Calls [`Replica::relay`] on `peer`.
    async fn relay(&self, peer: &Peer, request: RelayRequest) -> Result<EventStream>;
}

#[derive(Default)]
pub(crate) struct Membership {
    state: Mutex<State>,
    /// The peers changed, or the database was lost.
    changed: Notify,
    renew_now: Notify,
    claim_now: Notify,
    offer_now: Notify,
}

#[derive(Default)]
struct State {
    peers: BTreeMap<ReplicaId, Peer>,
    cut_off: bool,
    /// Threads that the database says are this replica's, and that have no task.
    strays: Vec<Claim>,
}

impl Membership {
    pub(crate) fn peer(&self, id: ReplicaId) -> Option<Peer> {
        self.state.lock().peers.get(&id).cloned()
    }

    /// Resolves when `id` has lost its lease.
    pub(crate) async fn peer_gone(&self, id: ReplicaId) {
        self.until(|state| !state.peers.contains_key(&id)).await;
    }

    pub(crate) fn look_for_work(&self) {
        self.claim_now.notify_one();
    }

    /// Tells everyone, this replica included, that there is a thread without an owner.
    pub(crate) fn offer_work(&self) {
        self.claim_now.notify_one();
        self.offer_now.notify_one();
    }

    async fn until(&self, condition: impl Fn(&State) -> bool) {
        loop {
            let changed = self.changed.notified();
            if condition(&self.state.lock()) {
                return;
            }
            changed.await;
        }
    }
}

impl Replica {
    /// Refuses at once while the database is away, so that the request can go to a replica that has it.
    pub(crate) fn ensure_connected(&self) -> Result<()> {
        if self.halted.is_cancelled() {
            return Err(Error::shutting_down());
        }
        if self.membership.state.lock().cut_off { Err(Error::no_database()) } else { Ok(()) }
    }

    /// Resolves when this replica can no longer tell what happens to a run, so its readers must go elsewhere.
    pub(crate) async fn disconnected(&self) -> Error {
        tokio::select! {
            biased;
            () = self.halted.cancelled() => Error::shutting_down(),
            () = self.membership.until(|state| state.cut_off) => Error::no_database(),
        }
    }
}

pub(crate) async fn join(replica: &Arc<Replica>) -> Result<()> {
    let mut lease = lease::Lease::new(replica.clone());
    lease.renew().await?;
    replica.spawn(lease.keep());
    replica.spawn(claims::take_over(replica.clone()));
    replica.spawn(peers::offer_work(replica.clone()));
    if let Some(age) = replica.parts.tuning.retention {
        replica.spawn(retention::expire(replica.clone(), age));
    }
    Ok(())
}

/// Gives up the lease, so that nobody waits it out for a thread that was claimed at the last moment.
pub(crate) async fn leave(replica: &Replica) {
    if let Err(error) = replica.store().evict(replica.id()).await {
        tracing::warn!(%error, "cannot give up the lease; it will run out");
    }
    replica.alert_peers().await;
}
