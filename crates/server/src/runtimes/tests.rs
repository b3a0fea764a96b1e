use std::net::SocketAddr;
use std::sync::atomic::AtomicBool;

use axum::Router;
use tokio::net::{TcpListener, TcpSocket, TcpStream};
use tokio_util::sync::CancellationToken;

use super::*;
use crate::{Drain, bind, health, serve};

const LONG: Duration = Duration::from_secs(600);

/// A runtime that answers each call with a refusal whose code is its name.
struct Fake {
    address: SocketAddr,
    has_database: Arc<AtomicBool>,
    task: AbortOnDropHandle<()>,
}

impl Fake {
    async fn start(name: &'static str) -> Self {
        Self::on(bind("127.0.0.1:0").await.unwrap(), name)
    }

    fn on(listener: TcpListener, name: &'static str) -> Self {
        let has_database = Arc::new(AtomicBool::new(true));
        let flag = Arc::clone(&has_database);
        let readiness = move || if flag.load(Ordering::SeqCst) { Ok(()) } else { Err("no database".to_owned()) };
        let router: Router = health::routes(readiness.clone()).fallback(move |_: axum::body::Bytes| async move {
            let status = readiness().map_or_else(Status::unavailable, |()| v1::Problem::new(404, name, "").into());
            status.into_http::<axum::body::Body>()
        });
        let address = listener.local_addr().unwrap();
        let task = async move { serve(listener, router, &Drain::manual(LONG, LONG), std::future::pending()).await };
        Self { address, has_database, task: AbortOnDropHandle::new(tokio::spawn(task)) }
    }
}

fn connect(addresses: &[SocketAddr], hold: Duration) -> Runtimes {
    Runtimes::new(addresses.iter().map(|&address| address.into()).collect(), ClusterToken::random().unwrap(), hold)
}

async fn ask(runtimes: &Runtimes) -> Problem {
    runtimes.call(|link| async move { link.runtime().check(v1::CheckRequest::default()).await }).await.unwrap_err()
}

/// Who answers four calls, in alphabetical order.
async fn answerers(runtimes: &Runtimes) -> Vec<String> {
    let mut names = Vec::new();
    for _ in 0..4 {
        names.push(ask(runtimes).await.code);
    }
    names.sort();
    names
}

async fn until_ready(runtimes: &Runtimes, count: usize) {
    while runtimes.members().borrow().iter().filter(|replica| replica.is_ready()).count() != count {
        tokio::time::sleep(Duration::from_millis(5)).await;
    }
}

#[tokio::test]
async fn calls_take_turns_among_the_replicas_that_can_serve() {
    let (a, b) = (Fake::start("a").await, Fake::start("b").await);
    let runtimes = connect(&[a.address, b.address], LONG);
    until_ready(&runtimes, 2).await;
    assert_eq!(answerers(&runtimes).await, ["a", "a", "b", "b"]);

    a.has_database.store(false, Ordering::SeqCst);
    assert_eq!(answerers(&runtimes).await, ["b"; 4]);
    a.has_database.store(true, Ordering::SeqCst);
    until_ready(&runtimes, 2).await;

    b.task.abort();
    b.task.await.unwrap_err();
    assert_eq!(answerers(&runtimes).await, ["a"; 4]);
}

#[tokio::test]
async fn calls_with_an_affinity_keep_their_replica_while_it_lives() {
    let fakes = [Fake::start("a").await, Fake::start("b").await, Fake::start("c").await];
    let runtimes = connect(&fakes.each_ref().map(|fake| fake.address), LONG);
    until_ready(&runtimes, 3).await;
    let homes = async || {
        let check = |link: Link| async move { link.runtime().check(v1::CheckRequest::default()).await };
        let calls = (0..60).map(|thread| runtimes.call_near(Affinity::of(thread), check));
        futures::future::join_all(calls).await.into_iter().map(|answer| answer.unwrap_err().code).collect::<Vec<_>>()
    };

    let before = homes().await;
    assert!(["a", "b", "c"].iter().all(|name| before.iter().any(|home| home == name)));
    assert_eq!(homes().await, before);

    fakes[2].task.abort();
    until_ready(&runtimes, 2).await;
    for (before, after) in before.iter().zip(homes().await) {
        assert_eq!(*before == after, before != "c");
    }
}

#[tokio::test]
async fn a_call_is_held_until_a_runtime_starts() {
    let port = TcpSocket::new_v4().unwrap();
    port.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let runtimes = connect(&[port.local_addr().unwrap()], LONG);
    let replica = runtimes.members().borrow()[0].clone();
    let start_late = async {
        while replica.health() != Health::Down {
            tokio::time::sleep(Duration::from_millis(5)).await;
        }
        Fake::on(port.listen(16).unwrap(), "late")
    };
    let (answer, _runtime) = tokio::join!(ask(&runtimes), start_late);
    assert_eq!(answer.code, "late");
}

#[tokio::test]
async fn after_the_hold_the_answer_is_503_with_the_runtimes_reason() {
    let runtime = Fake::start("a").await;
    runtime.has_database.store(false, Ordering::SeqCst);
    let problem = ask(&connect(&[runtime.address], Duration::from_millis(100))).await;
    assert_eq!(
        (problem.status, problem.code.as_str(), problem.retry_after_seconds),
        (503, "runtime_unavailable", Some(2))
    );
    assert!(problem.detail.contains("no database"), "{problem}");
}

#[tokio::test]
async fn a_call_on_a_frozen_replica_moves_to_another() {
    let (a, b) = (Fake::start("a").await, Fake::start("b").await);
    // A relay that falls silent and keeps its sockets open is what a frozen process looks like from outside.
    let (relay, freeze) = (bind("127.0.0.1:0").await.unwrap(), CancellationToken::new());
    let runtimes = connect(&[relay.local_addr().unwrap(), b.address], LONG);
    let frozen = freeze.clone();
    let _relay = AbortOnDropHandle::new(tokio::spawn(async move {
        let (mut near, mut far) = (relay.accept().await.unwrap().0, TcpStream::connect(a.address).await.unwrap());
        frozen.run_until_cancelled(tokio::io::copy_bidirectional(&mut near, &mut far)).await;
        std::future::pending::<()>().await;
    }));
    until_ready(&runtimes, 2).await;

    freeze.cancel();
    // Only the pings can end the call this soon.
    assert_eq!(timeout(ATTEMPT_TIMEOUT / 2, answerers(&runtimes)).await.unwrap(), ["b"; 4]);
    assert_eq!(runtimes.members().borrow().iter().filter(|replica| replica.health() == Health::Down).count(), 1);
}

#[tokio::test]
async fn a_name_is_resolved() {
    let runtime = Fake::start("named").await;
    let address = format!("http://localhost:{}/", runtime.address.port()).parse().unwrap();
    assert_eq!(ask(&Runtimes::new(vec![address], ClusterToken::random().unwrap(), LONG)).await.code, "named");
    for text in ["runtime", ":7701", "runtime:port", "https://runtime:7701"] {
        assert!(text.parse::<RuntimeAddress>().is_err(), "{text}");
    }
}
