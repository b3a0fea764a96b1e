//! Renews the replica's one lease, and squares what it is doing with what the database says.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use cogwheel_store::{Claim, Cluster, Renewal};
use tokio::time::{Instant, sleep, timeout};

use super::peers::Watches;
use crate::Replica;
use crate::error::Result;
use crate::metrics::METRICS;

const RENEWALS_PER_LEASE: u32 = 5;
const LONGEST_INTERVAL: Duration = Duration::from_secs(1);
const RETRY_PAUSE: Duration = Duration::from_millis(200);
/// One failure may be a single dead connection.
const FAILURES_UNTIL_CUT_OFF: u32 = 2;

pub(super) struct Lease {
    replica: Arc<Replica>,
    renewed_at: Option<Instant>,
    /// Since when renewals have come without a gap. Silence from others means nothing unless we were listening.
    steady_since: Instant,
    /// A claim is committed a moment before its task starts, so one renewal is not enough to call a thread stray.
    without_task: BTreeSet<Claim>,
    watches: Watches,
    chores: Option<tokio::task::JoinHandle<Option<()>>>,
}

impl Lease {
    pub(super) fn new(replica: Arc<Replica>) -> Self {
        let (without_task, watches) = Default::default();
        Self { replica, renewed_at: None, steady_since: Instant::now(), without_task, watches, chores: None }
    }

    pub(super) async fn keep(mut self) {
        let replica = self.replica.clone();
        let interval = (replica.parts.tuning.lease / RENEWALS_PER_LEASE).min(LONGEST_INTERVAL);
        let mut failures = 0;
        loop {
            if failures == 0 {
                _ = timeout(interval, replica.membership.renew_now.notified()).await;
            } else {
                sleep(RETRY_PAUSE).await;
            }
            match self.renew().await {
                Ok(()) => failures = 0,
                Err(_) => failures += 1,
            }
            if failures == FAILURES_UNTIL_CUT_OFF {
                tracing::error!("lost the database; refusing requests until it is back");
                replica.membership.state.lock().cut_off = true;
                METRICS.database_up.set(0);
                replica.membership.changed.notify_waiters();
            }
        }
    }

    pub(super) async fn renew(&mut self) -> Result<()> {
        let replica = self.replica.clone();
        let (lease, proxy_lease) = (replica.parts.tuning.lease, replica.parts.tuning.proxy_lease());
        let renewal = Renewal {
            replica: replica.id(),
            address: replica.parts.address.clone(),
            version: env!("CARGO_PKG_VERSION").into(),
            lease,
            proxies: replica.proxies.alive(),
            proxy_lease,
            reap_runtimes: self.steady_for() >= lease,
            reap_proxies: self.steady_for() >= proxy_lease,
        };
        let tasks_before = replica.owners.claims();
        let cluster = match replica.store().renew(renewal).await {
            Ok(cluster) => cluster,
            // The outage has been logged once already.
            Err(_) if replica.ensure_connected().is_err() => return replica.ensure_connected(),
            Err(error) => return Err(error.into()),
        };
        if self.steady_for().is_zero() {
            self.steady_since = Instant::now();
        }
        self.renewed_at = Some(Instant::now());

        if cluster.posts_due {
            replica.outbox.wake();
        }
        self.update_peers(&cluster);
        self.update_tasks(&cluster, tasks_before);
        self.start_chores(cluster.catalogue_revision, self.steady_for() >= proxy_lease);
        Ok(())
    }

    fn steady_for(&self) -> Duration {
        let punctual =
            self.renewed_at.is_some_and(|renewed_at| renewed_at.elapsed() < self.replica.parts.tuning.lease / 2);
        if punctual { self.steady_since.elapsed() } else { Duration::ZERO }
    }

    fn update_peers(&mut self, cluster: &Cluster) {
        let membership = &self.replica.membership;
        let peers = cluster.peers.iter().map(|peer| (peer.id, peer.clone())).collect();
        let mut state = membership.state.lock();
        METRICS.database_up.set(1);
        if std::mem::take(&mut state.cut_off) {
            tracing::info!("the database is back");
        }
        if state.peers != peers {
            state.peers = peers;
            membership.changed.notify_waiters();
        }
        self.watches.update(&self.replica, &state.peers);
    }

    fn update_tasks(&mut self, cluster: &Cluster, mut doubtful: BTreeSet<Claim>) {
        let Replica { owners, membership, .. } = self.replica.as_ref();
        let tasks = owners.claims();
        let mut without_task = BTreeSet::new();
        for owned in &cluster.owned {
            if !doubtful.remove(&owned.claim) && !tasks.contains(&owned.claim) {
                without_task.insert(owned.claim);
            } else if owned.has_mail {
                owners.nudge(owned.claim.thread);
            }
        }
        // A task that has lost its thread finds that out when it reads its mail.
        for claim in doubtful {
            owners.nudge(claim.thread);
        }
        let strays: Vec<_> = without_task.intersection(&self.without_task).copied().collect();
        if cluster.claimable || !strays.is_empty() {
            membership.look_for_work();
        }
        membership.state.lock().strays = strays;
        self.without_task = without_task;
    }

    /// In a task of their own, so that they never delay a renewal.
    fn start_chores(&mut self, catalogue_revision: i64, may_give_up_calls: bool) {
        if self.chores.as_ref().is_some_and(|chores| !chores.is_finished()) {
            return;
        }
        let replica = self.replica.clone();
        self.chores = Some(self.replica.spawn(async move {
            // A failure has been logged, and the next renewal starts them again.
            if catalogue_revision != replica.catalogue.current().number {
                _ = replica.load_catalogue().await;
            }
            if may_give_up_calls {
                _ = replica.give_up_overdue_calls().await;
            }
        }));
    }
}
