//! One suite, run on both back ends. Postgres is the server that `TEST_POSTGRES_URL` names.

mod accounts;
mod audit;
mod batches;
mod blobs;
mod calls;
mod deadlines;
mod erasing;
mod failover;
mod identities;
mod leases;
mod schema;
mod setup;
mod tenants;
mod threads;
mod titles;
mod triggers;
mod upgrade;
mod usage;
mod waits;

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use uuid::Uuid;

use crate::*;

/// Makes two tests of each case, which is an `async fn(&dyn Store)`.
macro_rules! on_both {
    ($($case:ident),* $(,)?) => {
        mod sqlite {
            $(#[tokio::test(flavor = "multi_thread")]
            async fn $case() {
                let folder = tempfile::tempdir().unwrap();
                super::$case(&crate::Sqlite::open(&folder.path().join("store.db")).unwrap()).await;
            })*
        }

        mod postgres {
            $(#[tokio::test(flavor = "multi_thread")]
            async fn $case() {
                let url = crate::tests::new_database().await;
                super::$case(&crate::Postgres::open(&url, 8).await.unwrap()).await;
            })*
        }
    };
}
use on_both;

const LONG: Duration = Duration::from_secs(600);

fn server_url() -> String {
    std::env::var("TEST_POSTGRES_URL").expect("TEST_POSTGRES_URL names a Postgres; tests/run starts one")
}

async fn connect(url: &str) -> tokio_postgres::Client {
    let ConnectOptions { config, tls } = ConnectOptions::parse(url).unwrap();
    let (client, connection) = config.connect(tls).await.unwrap();
    tokio::spawn(connection);
    client
}

async fn administer(url: &str, sql: &str) {
    connect(url).await.batch_execute(sql).await.unwrap();
}

async fn new_database() -> String {
    let (server, name) = (server_url(), format!("store_{}", Uuid::new_v4().simple()));
    administer(&server, &format!("create database {name}")).await;
    format!("{}/{name}", server.rsplit_once('/').unwrap().0)
}

async fn eventually<T>(attempt: impl AsyncFn() -> Option<T>) -> T {
    let retries = async {
        loop {
            match attempt().await {
                Some(value) => break value,
                None => tokio::task::yield_now().await,
            }
        }
    };
    tokio::time::timeout(Duration::from_secs(30), retries).await.expect("the condition never came true")
}

fn key(name: &str) -> ThreadKey {
    ThreadKey {
        owner: Owner { namespace: "shop".into(), identity: "app".into(), end_user: String::new() },
        name: name.into(),
    }
}

/// A message that nobody offers to run.
fn message(thread: &str) -> Accept {
    Accept {
        thread: key(thread),
        run: Uuid::now_v7(),
        ancestry: None,
        agent: "default".into(),
        agent_is_assumed: false,
        message: Bytes::from_static(b"hello\0"),
        blobs: Vec::new(),
        needs_version: 1,
        epilogue: None,
        trace_context: None,
        idempotency: None,
        when_busy: WhenBusy::Enqueue,
        max_queued: 100,
        claimant: None,
        timer: None,
        follows: None,
        steering: None,
        revision: None,
        stand_in: None,
        trial: None,
        is_owed: false,
        arrival: None,
    }
}

fn renewal(replica: ReplicaId, lease: Duration) -> Renewal {
    let (address, version) = ("127.0.0.1:1".into(), "1".into());
    Renewal {
        replica,
        address,
        version,
        lease,
        proxies: Vec::new(),
        proxy_lease: LONG,
        reap_runtimes: false,
        reap_proxies: false,
    }
}

async fn join(store: &dyn Store) -> ReplicaId {
    let replica = ReplicaId(Uuid::new_v4());
    store.renew(renewal(replica, LONG)).await.unwrap();
    replica
}

fn claim_request(replica: ReplicaId) -> ClaimRequest {
    ClaimRequest { replica, journal_version: 1, limit: 100, except_namespaces: Vec::new(), strays: Vec::new() }
}

async fn claim_all(store: &dyn Store, replica: ReplicaId) -> Vec<Claim> {
    store.claim(claim_request(replica)).await.unwrap().into_iter().map(|claimed| claimed.claim).collect()
}

/// A new thread whose first run has written entry 1.
async fn start(store: &dyn Store, replica: ReplicaId, thread: &str) -> (Claim, Uuid) {
    let opening = Some(Opening { thread: None, after: 0, entry: "first".into(), opened: Vec::new() });
    let accept = Accept { claimant: Some(Claimant { replica, journal_version: 1, opening }), ..message(thread) };
    let run = accept.run;
    let Accepted::Started(claim) = store.accept(accept).await.unwrap() else { panic!("it did not start") };
    (claim, run)
}

fn entry(claim: Claim, after: u64) -> Append {
    Append { entry: Some(format!("entry {}", after + 1).into()), journal_version: 1, ..Append::new(claim, after) }
}

fn ending(claim: Claim, after: u64) -> Append {
    Append { ends: Some(RunStatus::Done), ..entry(claim, after) }
}

/// For a proxy, which has no use for its root.
fn tool_call(number: u32, attempt: u32) -> OpenCall {
    OpenCall::for_proxy(number, attempt, Uuid::nil())
}

fn wait(number: u32, awaits: Awaits, root_run: Uuid) -> OpenCall {
    let farewell = Some(format!("farewell {number}").into());
    OpenCall { awaits, timeout: LONG, request: "request".into(), farewell, ..OpenCall::for_proxy(number, 1, root_run) }
}

async fn resolve(store: &dyn Store, run: Uuid, number: u32, by: Resolver, signal: &'static str) -> bool {
    store
        .resolve(Resolution { run, number, by, signal: signal.into(), needs_version: 1, deed: None })
        .await
        .unwrap()
        .is_some()
}

async fn answer(store: &dyn Store, run: Uuid, number: u32, answers: Awaits, id: u128) -> bool {
    resolve(store, run, number, Resolver::Party { id: Uuid::from_u128(id), answers }, "signal").await
}

async fn signals(store: &dyn Store, claim: Claim) -> usize {
    store.mail(claim, ANY_SIZE).await.unwrap().unwrap().signals.len()
}

async fn posted(store: &dyn Store) -> Vec<Bytes> {
    let mut posts: Vec<_> =
        store.claim_posts(100, LONG, &[]).await.unwrap().into_iter().map(|post| post.bytes).collect();
    posts.sort();
    posts
}

async fn status(store: &dyn Store, run: Uuid) -> Option<RunStatus> {
    store.run(run).await.unwrap().map(|run| run.status)
}

async fn positions(store: &dyn Store, thread: ThreadId) -> Vec<u64> {
    store.entries(thread, 1, 100, ANY_SIZE).await.unwrap().iter().map(|entry| entry.position).collect()
}

/// Opens several stores at once, as replicas that start together do.
async fn open_together(url: &str) -> Vec<Result<Arc<dyn Store>>> {
    futures::future::join_all((0..3).map(|_| open(url, 2))).await
}
