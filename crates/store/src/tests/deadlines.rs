//! The deadlines of a call and of a statement, on a clock that the test moves.

use std::sync::atomic::{AtomicI64, Ordering};

use super::*;
use crate::sql::Sql;

const SECOND_MS: i64 = 1000;

/// A store with one open call, and a way to set how long ago it was opened.
async fn open_call() -> (crate::Sqlite, Claim, CallAttempt, impl Fn(i64)) {
    let now_ms = Arc::new(AtomicI64::new(0));
    let clock = now_ms.clone();
    let store = crate::Sqlite::in_memory(move || clock.load(Ordering::SeqCst)).unwrap();
    let (claim, run) = start(&store, join(&store).await, "t").await;
    store.append(Append { opened: vec![tool_call(1, 1)], ..entry(claim, 1) }).await.unwrap();
    (store, claim, CallAttempt { run, number: 1, attempt: 1 }, move |ms| now_ms.store(ms, Ordering::SeqCst))
}

#[tokio::test]
async fn a_call_waits_120_s_for_a_proxy() {
    let (store, _, call, set_clock) = open_call().await;
    set_clock(120 * SECOND_MS);
    assert_eq!(store.overdue_calls().await.unwrap(), []);
    set_clock(120 * SECOND_MS + 1);
    assert_eq!(store.overdue_calls().await.unwrap(), [OverdueCall { call, proxy: None }]);
}

#[tokio::test]
async fn a_late_result_is_taken_for_24_hours() {
    for (late_by_ms, is_taken) in [(86_400 * SECOND_MS - 1, true), (86_400 * SECOND_MS + 1, false)] {
        let ((store, claim, call, set_clock), proxy) = (open_call().await, ReplicaId(Uuid::new_v4()));
        store.grant(call, proxy, Duration::ZERO).await.unwrap();
        store.append(Append { closed: vec![1], ..ending(claim, 2) }).await.unwrap();

        set_clock(late_by_ms);
        store.renew(Renewal { reap_runtimes: true, reap_proxies: true, ..renewal(proxy, LONG) }).await.unwrap();
        assert_eq!(resolve(&store, call.run, 1, Resolver::Proxy { id: proxy, attempt: 1 }, "late").await, is_taken);
    }
}

#[tokio::test]
async fn a_statement_has_10_s() {
    let url = new_database().await;
    let (store, holder) = (Postgres::open(&url, 1).await.unwrap(), connect(&url).await);
    tokio::time::pause();
    // While a blocking task runs, the paused clock does not jump ahead during real I/O.
    let (_until_the_end, ended) = std::sync::mpsc::channel::<()>();
    tokio::task::spawn_blocking(move || ended.recv_timeout(Duration::from_secs(60)));

    for (held_ms, failure) in [(9_990, None), (10_010, Some("the database is unavailable: it did not answer in time"))]
    {
        holder.batch_execute("select pg_advisory_lock(1)").await.unwrap();
        let statement = store.query("select 1::bigint from pg_advisory_xact_lock(1)", Vec::new());
        let release = async {
            tokio::time::advance(Duration::from_millis(held_ms)).await;
            holder.batch_execute("select pg_advisory_unlock(1)").await.unwrap();
        };
        let (rows, ()) = futures::future::join(statement, release).await;
        assert_eq!(rows.err().map(|error| error.to_string()).as_deref(), failure);
    }
}
