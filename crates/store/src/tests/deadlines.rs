//! The deadlines of a call, on a clock that the test moves.

use std::sync::atomic::{AtomicI64, Ordering};

use super::*;

const SECOND_MS: i64 = 1000;

/// A store with one open call, and a way to set how long ago it was opened.
async fn open_call() -> (crate::Sqlite, Claim, CallAttempt, impl Fn(i64)) {
    let now_ms = Arc::new(AtomicI64::new(0));
    let clock = now_ms.clone();
    let store = crate::Sqlite::in_memory(move || clock.load(Ordering::SeqCst)).unwrap();
    let (claim, run) = start(&store, join(&store).await, "t").await;
    store.append(Append { opened: vec![(1, 1)], ..entry(claim, 1) }).await.unwrap();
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
        let delivery = Delivery { call, from: Reporter::Proxy(proxy), signal: "late".into() };
        assert_eq!(store.deliver(delivery).await.unwrap().is_some(), is_taken);
    }
}
