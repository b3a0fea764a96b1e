//! One runtime replica: its parts, and its life from start to the end of its drain.

use std::sync::Arc;

use cogwheel_engine::Engine;
use cogwheel_server::{Drain, KeyList};
use cogwheel_store::{ReplicaId, Store};
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::calls::Proxies;
use crate::catalogue::Catalogue;
use crate::cluster::{self, Membership};
use crate::error::Result;
use crate::outbox::{self, Outbox};
use crate::owner::{Cache, Owners};
use crate::{Models, Network, Trust, Tuning};

/// Everything that a replica needs from outside.
pub struct Parts {
    /// New at each start, so that a restarted process inherits nothing by accident.
    pub id: ReplicaId,
    /// Where its peers reach it.
    pub address: String,
    pub engine: Arc<Engine>,
    pub store: Arc<dyn Store>,
    pub models: Arc<dyn Models>,
    pub network: Arc<dyn Network>,
    /// Milliseconds since 1970. Only the database's clock decides about leases.
    pub clock: Arc<dyn Fn() -> i64 + Send + Sync>,
    pub sealing_keys: KeyList,
    pub trust: Trust,
    pub tuning: Tuning,
    pub drain: Drain,
}

pub struct Replica {
    pub(crate) parts: Parts,
    pub(crate) catalogue: Catalogue,
    pub(crate) owners: Owners,
    /// Idle threads that this replica last owned, from which a run can be started ahead.
    pub(crate) cache: Cache,
    /// Threads that clients have looked at, which may be in the middle of a run.
    pub(crate) viewed: Cache,
    pub(crate) proxies: Proxies,
    pub(crate) outbox: Outbox,
    pub(crate) membership: Membership,
    pub(crate) halted: CancellationToken,
}

impl Replica {
    /// Loads the catalogue, takes a lease, and starts to look for work.
    pub async fn start(parts: Parts) -> Result<Arc<Self>> {
        let replica = Arc::new(Self {
            catalogue: Catalogue::new(&parts.sealing_keys),
            owners: Owners::new(&parts.tuning),
            cache: Cache::default(),
            viewed: Cache::default(),
            proxies: Proxies::default(),
            outbox: Outbox::default(),
            membership: Membership::default(),
            halted: CancellationToken::new(),
            parts,
        });
        replica.reseal_catalogue().await?;
        cluster::join(&replica).await?;
        replica.spawn(outbox::work(replica.clone()));
        Ok(replica)
    }

    pub fn id(&self) -> ReplicaId {
        self.parts.id
    }

    /// For `/readyz`.
    pub fn readiness(&self) -> std::result::Result<(), String> {
        self.parts.drain.readiness()?;
        self.ensure_connected().map_err(|error| error.to_string())
    }

    /// Resolves when the drain has begun and every thread is handed over, or time is up. The replica is then halted.
    pub async fn drained(&self) {
        let drain = &self.parts.drain;
        drain.draining().await;
        let hand_over = async {
            self.owners.idle().await;
            self.outbox.idle().await;
            self.halt();
            cluster::leave(self).await;
        };
        tokio::select! {
            biased;
            () = hand_over => {}
            () = drain.expired() => tracing::warn!("the drain timed out; peers will take over what is left"),
        }
        self.halt();
    }

    /// Ends all of its tasks and streams where they stand, as the death of its process would.
    pub fn halt(&self) {
        self.halted.cancel();
        self.proxies.detach_all();
    }

    /// The task gives `None` if the replica is halted first.
    pub(crate) fn spawn<T: Send + 'static>(
        &self,
        task: impl Future<Output = T> + Send + 'static,
    ) -> JoinHandle<Option<T>> {
        let halted = self.halted.clone();
        tokio::spawn(async move {
            tokio::select! {
                biased;
                () = halted.cancelled() => None,
                output = task => Some(output),
            }
        })
    }

    pub(crate) fn engine(&self) -> &Engine {
        &self.parts.engine
    }

    pub(crate) fn store(&self) -> &dyn Store {
        self.parts.store.as_ref()
    }

    pub(crate) fn now_ms(&self) -> i64 {
        (self.parts.clock)()
    }
}
