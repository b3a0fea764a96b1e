//! Grants, cancels and results.

use futures::future::{join as both, join_all};

use super::*;

on_both!(
    one_proxy_gets_a_call_and_its_first_result_wins,
    a_cancel_and_a_grant_agree_on_whether_the_call_started,
    a_call_opened_after_a_cancel_is_never_granted,
    a_lost_proxys_call_is_given_up_and_still_takes_its_result,
    a_reopened_call_ignores_its_earlier_attempt,
    an_offer_is_decided_by_its_commit_or_by_a_fence,
    an_offer_that_meets_a_cancel_is_not_granted,
    a_runs_opening_opens_its_calls,
);

fn proxy() -> ReplicaId {
    ReplicaId(Uuid::new_v4())
}

async fn open_call(store: &dyn Store, thread: &str) -> (Claim, CallAttempt) {
    let (claim, run) = start(store, join(store).await, thread).await;
    store.append(Append { opened: vec![tool_call(1, 1)], ..entry(claim, 1) }).await.unwrap();
    (claim, CallAttempt { run, number: 1, attempt: 1 })
}

async fn report(store: &dyn Store, call: CallAttempt, id: ReplicaId, signal: &'static str) -> bool {
    resolve(store, call.run, call.number, Resolver::Proxy { id, attempt: call.attempt }, signal).await
}

async fn give_up(store: &dyn Store, call: CallAttempt, proxy: Option<ReplicaId>, signal: &'static str) -> bool {
    resolve(store, call.run, call.number, Resolver::Overdue { proxy, attempt: call.attempt }, signal).await
}

async fn one_proxy_gets_a_call_and_its_first_result_wins(store: &dyn Store) {
    let (claim, call) = open_call(store, "t").await;
    let proxies = [proxy(), proxy(), proxy()];
    let grants = join_all(proxies.map(|proxy| store.grant(call, proxy, LONG))).await;
    let winners: Vec<_> = proxies.into_iter().zip(grants).filter(|(_, granted)| *granted.as_ref().unwrap()).collect();
    let [(winner, _)] = winners[..] else { panic!("{winners:?}") };
    assert!(store.grant(call, winner, LONG).await.unwrap());
    assert_eq!(store.mail(claim, ANY_SIZE).await.unwrap().unwrap().granted, [1]);

    assert!(!report(store, call, proxy(), "stranger").await);
    assert!(report(store, call, winner, "result").await);
    assert!(!report(store, call, winner, "again").await);
    assert!(!store.grant(call, winner, LONG).await.unwrap());

    let signals = store.mail(claim, ANY_SIZE).await.unwrap().unwrap().signals;
    assert_eq!(signals.iter().map(|signal| &signal.bytes).collect::<Vec<_>>(), ["result"]);
    assert_eq!(store.append(entry(claim, 2)).await.unwrap(), Appended::Kept { has_mail: true });
    let consume = Append { consumed_signals: vec![signals[0].id], closed: vec![1], ..entry(claim, 3) };
    assert_eq!(store.append(consume).await.unwrap(), Appended::Kept { has_mail: false });
}

async fn a_cancel_and_a_grant_agree_on_whether_the_call_started(store: &dyn Store) {
    for round in 0..30 {
        let (claim, call) = open_call(store, &round.to_string()).await;
        let (granted, cancelled) = both(store.grant(call, proxy(), LONG), store.cancel(call.run)).await;
        let granted = usize::from(granted.unwrap());
        assert_eq!(cancelled.unwrap()[0].stop, vec![(call.run, 1); granted]);
        assert_eq!(store.mail(claim, ANY_SIZE).await.unwrap().unwrap().granted.len(), granted);
    }
}

async fn a_call_opened_after_a_cancel_is_never_granted(store: &dyn Store) {
    let (claim, run) = start(store, join(store).await, "t").await;
    store.cancel(run).await.unwrap();
    let opened = store.append(Append { opened: vec![tool_call(1, 1)], ..entry(claim, 1) }).await.unwrap();
    assert_eq!(opened, Appended::Kept { has_mail: true });
    assert!(!store.grant(CallAttempt { run, number: 1, attempt: 1 }, proxy(), LONG).await.unwrap());
}

async fn a_lost_proxys_call_is_given_up_and_still_takes_its_result(store: &dyn Store) {
    let ((claim, call), proxy, runtime) = (open_call(store, "t").await, proxy(), join(store).await);
    store.renew(Renewal { proxies: vec![proxy], ..renewal(runtime, LONG) }).await.unwrap();
    store.grant(call, proxy, Duration::ZERO).await.unwrap();
    assert_eq!(store.overdue_calls().await.unwrap(), []);
    assert!(!give_up(store, call, Some(proxy), "too early").await);

    store.evict(proxy).await.unwrap();
    let overdue = eventually(async || store.overdue_calls().await.unwrap().pop()).await;
    assert_eq!(overdue, OverdueCall { call, proxy: Some(proxy) });
    assert!(!give_up(store, call, None, "never granted").await);
    assert!(give_up(store, call, Some(proxy), "lost").await);
    assert!(!give_up(store, call, Some(proxy), "lost again").await);

    let consumed_signals = vec![store.mail(claim, ANY_SIZE).await.unwrap().unwrap().signals[0].id];
    let ended = store.append(Append { consumed_signals, closed: vec![1], ..ending(claim, 2) }).await.unwrap();
    assert_eq!(ended, Appended::Released);
    assert!(report(store, call, proxy, "late").await);
    let woken = claim_all(store, runtime).await[0];
    assert_eq!(store.mail(woken, ANY_SIZE).await.unwrap().unwrap().signals[0].bytes, "late");
}

async fn a_reopened_call_ignores_its_earlier_attempt(store: &dyn Store) {
    let ((claim, first), proxy) = (open_call(store, "t").await, proxy());
    store.grant(first, proxy, LONG).await.unwrap();
    store.append(Append { opened: vec![tool_call(1, 2)], ..entry(claim, 2) }).await.unwrap();
    assert!(!store.grant(first, proxy, LONG).await.unwrap());
    assert!(store.grant(CallAttempt { attempt: 2, ..first }, proxy, LONG).await.unwrap());
    assert!(!report(store, first, proxy, "stale").await);
}

async fn an_offer_is_decided_by_its_commit_or_by_a_fence(store: &dyn Store) {
    let (runtime, taker, other) = (join(store).await, proxy(), proxy());
    let (claim, run) = start(store, runtime, "t").await;
    let offer = |number, after| Offer { call: CallAttempt { run, number, attempt: 1 }, claim, after };
    let fates =
        async |offers: [Offer; 2], proxy| join_all(offers.map(|it| store.fate(it, proxy))).await.into_iter().flatten();
    let (taken, untaken) = (offer(1, 1), offer(2, 1));
    assert!(fates([taken, untaken], taker).await.eq([Fate::Undecided; 2]));

    let opened = vec![OpenCall { proxy: Some(taker), ..tool_call(1, 1) }, tool_call(2, 1)];
    store.append(Append { opened, ..entry(claim, 1) }).await.unwrap();
    assert!(fates([taken, untaken], taker).await.eq([Fate::Granted, Fate::Open]));
    assert!(!store.grant(taken.call, other, LONG).await.unwrap());
    assert_eq!(store.mail(claim, ANY_SIZE).await.unwrap().unwrap().granted, [1]);

    // The next owner opens a call with the id of one that the last had only offered.
    store.append(Append { release: Release::For(Duration::ZERO), ..Append::new(claim, 2) }).await.unwrap();
    let next = claim_all(store, runtime).await[0];
    store.append(Append { opened: vec![tool_call(3, 1)], ..entry(next, 2) }).await.unwrap();
    assert!(fates([taken, offer(3, 2)], taker).await.eq([Fate::Granted, Fate::Void]));
}

async fn an_offer_that_meets_a_cancel_is_not_granted(store: &dyn Store) {
    let ((claim, run), taker) = (start(store, join(store).await, "t").await, proxy());
    store.cancel(run).await.unwrap();
    let opened = vec![OpenCall { proxy: Some(taker), ..tool_call(1, 1) }];
    let appended = store.append(Append { opened, ..entry(claim, 1) }).await.unwrap();

    let call = CallAttempt { run, number: 1, attempt: 1 };
    assert_eq!(appended, Appended::Kept { has_mail: true });
    assert_eq!(store.fate(Offer { call, claim, after: 1 }, taker).await.unwrap(), Fate::Open);
    assert!(!store.grant(call, taker, LONG).await.unwrap());
    assert_eq!(store.mail(claim, ANY_SIZE).await.unwrap().unwrap().granted, [0; 0]);
}

async fn a_runs_opening_opens_its_calls(store: &dyn Store) {
    for (thread, after, starts) in [("right", 0, true), ("stale", 7, false)] {
        let opening = Some(Opening { thread: None, after, entry: "first".into(), opened: vec![tool_call(1, 1)] });
        let claimant = Some(Claimant { replica: join(store).await, journal_version: 1, opening });
        let accept = Accept { claimant, ..message(thread) };
        let call = CallAttempt { run: accept.run, number: 1, attempt: 1 };
        assert_eq!(matches!(store.accept(accept).await.unwrap(), Accepted::Started(_)), starts);
        assert_eq!(store.grant(call, proxy(), LONG).await.unwrap(), starts);
    }
}
