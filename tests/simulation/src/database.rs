//! A runtime's unreliable way to the real store.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use cogwheel_store::*;
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::time::{Instant, sleep};
use uuid::Uuid;

use crate::world::{Lost, Process, World};

/// A bug to plant in the store, to show that the simulation would find it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Defect {
    None,
    SkipsEpochCheck,
    GrantsEveryCall,
}

pub(crate) struct Connection {
    pub(crate) world: Arc<World>,
    pub(crate) process: Arc<Process>,
}

impl Connection {
    /// A request that is a step of the history, and so may be struck by a fault.
    async fn step<T: Send + 'static>(
        &self,
        what: &str,
        request: impl Fn(Arc<World>) -> BoxFuture<'static, Result<T>>,
    ) -> Result<T> {
        let deliver = || {
            let (world, request) = (self.world.clone(), request(self.world.clone()));
            async move { if is_up(&world) { request.await } else { Err(away()) } }.boxed()
        };
        self.world.exchange(&self.process, what, deliver).await.unwrap_or_else(|Lost| Err(away()))
    }

    /// A plain read, or a routine one. A fault there would only repeat what one at a neighbouring step does.
    async fn read<T>(&self, request: impl Future<Output = Result<T>>) -> Result<T> {
        self.process.awake().await;
        sleep(Duration::from_millis(1)).await;
        let reply = if is_up(&self.world) { request.await } else { Err(away()) };
        sleep(Duration::from_millis(1)).await;
        self.process.awake().await;
        reply
    }
}

fn is_up(world: &World) -> bool {
    world.state.lock().outage_ends <= Instant::now()
}

fn away() -> Error {
    Error::Unavailable("simulated".into())
}

fn note_claim(world: &World, claim: Claim) {
    world.state.lock().epochs.insert(claim.thread, claim.epoch);
}

async fn append(world: Arc<World>, mut append: Append) -> Result<Appended> {
    let latest = world.state.lock().epochs[&append.claim.thread];
    let is_stale = append.claim.epoch < latest;
    if world.defect == Defect::SkipsEpochCheck {
        append.claim.epoch = latest;
    }
    let appended = world.database.append(append).await?;
    if is_stale && appended != Appended::Fenced {
        world.violation("promise 2: a replica wrote to a thread that another had claimed since");
    }
    Ok(appended)
}

/// Implements a store trait: first the methods that are plain reads, and then the others as they are written.
macro_rules! forward {
    ($trait:ident { $(fn $name:ident($($arg:ident: $type:ty),*) -> $output:ty;)* } { $($others:tt)* }) => {
        #[async_trait]
        impl $trait for Connection {
            $(async fn $name(&self, $($arg: $type),*) -> Result<$output> {
                self.read(self.world.database.$name($($arg),*)).await
            })*
            $($others)*
        }
    };
}

forward!(Queries {
    fn thread(key: &ThreadKey) -> Option<ThreadRecord>;
    fn threads(owner: &Owner, before: Option<ThreadId>, limit: u32) -> Vec<ThreadRecord>;
    fn run(id: Uuid) -> Option<RunRecord>;
    fn runs(of: RunsOf<'_>, filter: RunFilter<'_>, before: Option<i64>, limit: u32) -> Vec<RunRecord>;
    fn unstarted_message(run: Uuid) -> Option<bytes::Bytes>;
    fn entries(thread: ThreadId, from: u64, to: u64) -> Vec<StoredEntry>;
    fn entries_at(thread: ThreadId, positions: &[u64]) -> Vec<StoredEntry>;
    fn snapshot(thread: ThreadId, after: u64) -> Option<StoredEntry>;
    fn overdue_calls() -> Vec<OverdueCall>;
    fn evict(replica: ReplicaId) -> ();
    fn replicas() -> Vec<ReplicaRecord>;
    fn wait(run: Uuid, number: u32) -> Option<Wait>;
    fn close_wait(run: Uuid, number: u32) -> ();
    fn approvals(of: ApprovalsOf<'_>, after: i64, limit: u32) -> Vec<Approval>;
    fn reschedule_post(ticket: Ticket, delay: Duration, replacement: Option<bytes::Bytes>) -> bool;
    fn finish_post(ticket: Ticket) -> ();
    fn add_test_report(id: Uuid, by: &Owner, report: bytes::Bytes, keep: u32) -> ();
    fn test_reports(by: &Owner, all: bool, before: Option<i64>, limit: u32) -> Vec<TestReport>;
    fn catalogue_revision() -> i64;
    fn catalogue() -> Catalogue;
    fn observe(resource: &ResourceKey, revision: i64, observed: bytes::Bytes) -> ();
} {
    async fn mail(&self, claim: Claim) -> Result<Option<Mail>> {
        self.step(&format!("mail {claim:?}"), |world| async move { world.database.mail(claim).await }.boxed()).await
    }
});

forward!(Transactions {
    fn save_snapshot(thread: ThreadId, snapshot: StoredEntry) -> ();
    fn erase(thread: &ThreadKey, id: ThreadId, how: Erase) -> Option<Disturbed>;
    fn tell(run: Uuid, signal: bytes::Bytes) -> Option<Disturbed>;
    fn claim_posts(limit: u32, lease: Duration) -> Vec<Post>;
    fn renew(renewal: Renewal) -> Cluster;
    fn expire(age: Duration, max_threads: u32) -> u32;
    fn change_catalogue(change: CatalogueChange) -> bool;
} {
    async fn accept(&self, accept: Accept) -> Result<Accepted> {
        let request = |world: Arc<World>, accept| async move {
            let accepted = world.database.accept(accept).await?;
            if let Accepted::Started(claim) | Accepted::Claimed(claim) = accepted {
                note_claim(&world, claim);
            }
            Ok(accepted)
        };
        self.step(&format!("accept {}", accept.run), |world| request(world, accept.clone()).boxed()).await
    }

    async fn append(&self, request: Append) -> Result<Appended> {
        let what = format!("append {:?} after {}, ends: {:?}", request.claim, request.after, request.ends);
        self.step(&what, |world| append(world, request.clone()).boxed()).await
    }

    async fn grant(&self, call: CallAttempt, proxy: ReplicaId, lease: Duration) -> Result<bool> {
        let grant = move |world: Arc<World>| async move {
            Ok(world.database.grant(call, proxy, lease).await? || world.defect == Defect::GrantsEveryCall)
        };
        self.step(&format!("grant {call:?}"), |world| grant(world).boxed()).await
    }

    async fn cancel(&self, run: Uuid) -> Result<Option<Disturbed>> {
        self.step(&format!("cancel {run}"), |world| async move { world.database.cancel(run).await }.boxed()).await
    }

    async fn deliver(&self, delivery: Delivery) -> Result<Option<Disturbed>> {
        let request = |world: Arc<World>, delivery| async move { world.database.deliver(delivery).await };
        self.step(&format!("deliver {:?} {:?}", delivery.call, delivery.from), |world| request(world, delivery.clone()).boxed()).await
    }

    async fn settle(&self, settlement: Settlement) -> Result<Option<Disturbed>> {
        let request = |world: Arc<World>, settlement| async move { world.database.settle(settlement).await };
        self.step(&format!("settle {} {}", settlement.run, settlement.number), |world| request(world, settlement.clone()).boxed()).await
    }

    async fn claim(&self, request: ClaimRequest) -> Result<Vec<Claimed>> {
        let claim = |world: Arc<World>, request| async move {
            let claimed = world.database.claim(request).await?;
            claimed.iter().for_each(|claimed| note_claim(&world, claimed.claim));
            Ok(claimed)
        };
        self.step("claim", |world| claim(world, request.clone()).boxed()).await
    }
});
