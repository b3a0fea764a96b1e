//! Calls that wait for a party, the outbox, and test reports.

use super::*;

on_both!(
    the_first_settlement_wins_and_its_repeat_is_harmless,
    a_wait_cannot_be_settled_after_a_cancel_or_its_deadline,
    a_closed_wait_keeps_its_settlement_and_takes_no_new_one,
    a_call_passes_gate_after_gate_and_a_repeat_decides_none_of_them,
    a_wait_for_a_party_is_neither_granted_nor_given_up_nor_forgotten,
    opening_a_call_again_ends_its_last_wait,
    a_signal_keeps_its_thread_from_runtimes_that_cannot_read_it,
    a_root_shows_the_approvals_of_its_sub_agents,
    a_repeated_append_posts_once,
    an_abandoned_wait_posts_its_farewell,
    an_epilogue_is_posted_once_however_the_run_ends,
    a_post_belongs_to_its_latest_claimant,
    only_the_latest_test_reports_are_kept,
);

async fn the_first_settlement_wins_and_its_repeat_is_harmless(store: &dyn Store) {
    let replica = join(store).await;
    let (claim, run) = start(store, replica, "t").await;
    let opened = vec![wait(1, Awaits::Owner, run)];
    store.append(Append { opened, release: Release::For(LONG), ..entry(claim, 1) }).await.unwrap();
    assert!(store.run(run).await.unwrap().unwrap().awaits_person);
    let waiting = RunFilter {
        only_with_problems: false,
        canary_of: None,
        awaits_person: Some(true),
        agent: Some("default"),
        status: Some(RunStatus::Running),
        end_user: None,
        query: None,
    };
    assert_eq!(store.runs(RunsOf::Namespace("shop"), waiting, None, 9).await.unwrap().len(), 1);
    assert_eq!(claim_all(store, replica).await, []);

    assert_eq!(
        [answer(store, run, 1, Awaits::Owner, 7).await, answer(store, run, 1, Awaits::Owner, 8).await],
        [true, false]
    );
    assert!(answer(store, run, 1, Awaits::Owner, 7).await);
    assert_eq!(store.runs(RunsOf::Namespace("shop"), waiting, None, 9).await.unwrap(), []);
    let claim = claim_all(store, replica).await[0];
    assert_eq!(store.mail(claim, ANY_SIZE).await.unwrap().unwrap().signals.len(), 1);
}

async fn a_wait_cannot_be_settled_after_a_cancel_or_its_deadline(store: &dyn Store) {
    let (claim, run) = start(store, join(store).await, "t").await;
    let opened = vec![OpenCall { timeout: Duration::ZERO, ..wait(1, Awaits::Owner, run) }, wait(2, Awaits::Admin, run)];
    store.append(Append { opened, ..entry(claim, 1) }).await.unwrap();
    assert!(!answer(store, run, 1, Awaits::Owner, 1).await);
    assert!(store.call(run, 2).await.unwrap().unwrap().is_open);

    store.cancel(run).await.unwrap();
    assert!(!answer(store, run, 2, Awaits::Admin, 2).await);
    assert_eq!(store.approvals(ApprovalsOf::Run(run), 0, 9).await.unwrap(), []);
}

async fn a_closed_wait_keeps_its_settlement_and_takes_no_new_one(store: &dyn Store) {
    let (claim, run) = start(store, join(store).await, "t").await;
    let opened = (1..=3).map(|number| wait(number, Awaits::Owner, run)).collect();
    store.append(Append { opened, ..entry(claim, 1) }).await.unwrap();
    assert!(answer(store, run, 1, Awaits::Owner, 1).await);
    for number in [1, 2] {
        store.close_wait(run, number).await.unwrap();
    }
    assert!(answer(store, run, 1, Awaits::Owner, 1).await, "a repeat");
    assert!(!answer(store, run, 2, Awaits::Owner, 2).await);
    assert!(store.call(run, 3).await.unwrap().unwrap().is_open);
    assert_eq!(store.mail(claim, ANY_SIZE).await.unwrap().unwrap().signals.len(), 1);
}

async fn a_call_passes_gate_after_gate_and_a_repeat_decides_none_of_them(store: &dyn Store) {
    let replica = join(store).await;
    let (claim, run) = start(store, replica, "t").await;
    let open = async |after, call| store.append(Append { opened: vec![call], ..entry(claim, after) }).await.unwrap();
    let state = async || store.call(run, 1).await.unwrap().map(|call| (call.awaits, call.is_open, call.is_answered));

    open(1, wait(1, Awaits::Owner, run)).await;
    assert!(answer(store, run, 1, Awaits::Owner, 1).await);
    assert_eq!(state().await, Some((Awaits::Owner, false, true)));

    open(2, wait(1, Awaits::Owner, run)).await;
    assert!(answer(store, run, 1, Awaits::Owner, 1).await, "a repeat");
    assert_eq!(state().await, Some((Awaits::Owner, true, false)));
    assert!(answer(store, run, 1, Awaits::Owner, 2).await);

    open(3, wait(1, Awaits::Admin, run)).await;
    for other in [Awaits::Owner, Awaits::Agent, Awaits::Proxy] {
        assert!(!answer(store, run, 1, other, 3).await, "{other:?} answered for an admin");
    }
    assert!(answer(store, run, 1, Awaits::Admin, 3).await);

    open(4, tool_call(1, 1)).await;
    assert_eq!(state().await, Some((Awaits::Proxy, false, false)));
    assert!(!answer(store, run, 1, Awaits::Proxy, 4).await);
    assert!(store.grant(CallAttempt { run, number: 1, attempt: 1 }, replica, LONG).await.unwrap());
    store.append(Append { answered: vec![1], closed: vec![1, 9], ..ending(claim, 5) }).await.unwrap();

    assert_eq!(state().await, Some((Awaits::Admin, false, true)));
    for (id, is_repeat) in [(1, true), (2, true), (3, true), (4, false)] {
        assert_eq!(answer(store, run, 1, Awaits::Owner, id).await, is_repeat);
    }
    assert_eq!((signals(store, claim).await, posted(store).await.len()), (3, 0));
}

async fn a_wait_for_a_party_is_neither_granted_nor_given_up_nor_forgotten(store: &dyn Store) {
    let replica = join(store).await;
    let (claim, run) = start(store, replica, "t").await;
    store.append(Append { opened: vec![wait(1, Awaits::Owner, run)], ..entry(claim, 1) }).await.unwrap();
    assert!(!store.grant(CallAttempt { run, number: 1, attempt: 1 }, replica, LONG).await.unwrap());

    store.close_wait(run, 1).await.unwrap();
    assert_eq!(store.overdue_calls().await.unwrap(), []);
    assert!(!resolve(store, run, 1, Resolver::Overdue { proxy: None, attempt: 1 }, "lost").await);
    store.renew(Renewal { reap_proxies: true, ..renewal(replica, LONG) }).await.unwrap();
    assert!(store.call(run, 1).await.unwrap().is_some());
}

async fn opening_a_call_again_ends_its_last_wait(store: &dyn Store) {
    let replica = join(store).await;
    let (claim, run) = start(store, replica, "t").await;
    store
        .append(Append { opened: vec![wait(1, Awaits::Agent, run), tool_call(2, 1)], ..entry(claim, 1) })
        .await
        .unwrap();
    assert!(store.grant(CallAttempt { run, number: 2, attempt: 1 }, replica, LONG).await.unwrap());

    store
        .append(Append { opened: vec![tool_call(1, 1), wait(2, Awaits::Admin, run)], ..entry(claim, 2) })
        .await
        .unwrap();
    assert_eq!(posted(store).await, ["farewell 1"]);
    assert!(!answer(store, run, 1, Awaits::Agent, 1).await);
    assert!(!resolve(store, run, 2, Resolver::Proxy { id: replica, attempt: 1 }, "stale").await);
    assert!(store.grant(CallAttempt { run, number: 1, attempt: 1 }, replica, LONG).await.unwrap());
    assert_eq!(store.approvals(ApprovalsOf::Namespace("shop"), 0, 9).await.unwrap()[0].call.request, "request");
}

async fn a_signal_keeps_its_thread_from_runtimes_that_cannot_read_it(store: &dyn Store) {
    let replica = join(store).await;
    let (claim, run) = start(store, replica, "t").await;
    let opened = vec![wait(1, Awaits::Owner, run)];
    store.append(Append { opened, release: Release::For(LONG), ..entry(claim, 1) }).await.unwrap();
    let by = Resolver::Party { id: run, answers: Awaits::Owner };
    store.resolve(Resolution { run, number: 1, by, signal: "new".into(), needs_version: 2, deed: None }).await.unwrap();

    assert_eq!(claim_all(store, replica).await, []);
    assert_eq!(store.claim(ClaimRequest { journal_version: 2, ..claim_request(replica) }).await.unwrap().len(), 1);
}

async fn a_root_shows_the_approvals_of_its_sub_agents(store: &dyn Store) {
    let replica = join(store).await;
    let ((parent_claim, parent), (claim, child)) = (start(store, replica, "a").await, start(store, replica, "b").await);
    store.append(Append { opened: vec![wait(1, Awaits::Agent, parent)], ..entry(parent_claim, 1) }).await.unwrap();
    assert!(!store.run(parent).await.unwrap().unwrap().awaits_person);
    store.append(Append { opened: vec![wait(3, Awaits::Admin, parent)], ..entry(claim, 1) }).await.unwrap();

    let (owner, other) = (key("a").owner, Owner { identity: "other".into(), ..key("a").owner });
    for of in [ApprovalsOf::Run(parent), ApprovalsOf::Owner(&owner), ApprovalsOf::Namespace("shop")] {
        let approvals = store.approvals(of, 0, 9).await.unwrap();
        let found: Vec<_> =
            approvals.iter().map(|it| (it.root.id, it.call.run, it.call.number, it.call.awaits)).collect();
        assert_eq!(found, [(parent, child, 3, Awaits::Admin)]);
    }
    assert_eq!(store.approvals(ApprovalsOf::Owner(&other), 0, 9).await.unwrap(), []);
    assert!(store.tell(parent, "relay".into()).await.unwrap().is_some());
}

async fn a_repeated_append_posts_once(store: &dyn Store) {
    let (claim, run) = start(store, join(store).await, "t").await;
    let append = Append { opened: vec![wait(1, Awaits::Agent, run)], posts: vec!["ask".into()], ..entry(claim, 1) };
    for _ in 0..2 {
        store.append(append.clone()).await.unwrap();
    }
    let stale = Append { posts: vec!["stale".into()], ..entry(Claim { epoch: 0, ..claim }, 2) };
    assert_eq!(store.append(stale).await.unwrap(), Appended::Fenced);
    assert_eq!(posted(store).await, ["ask"]);
}

async fn an_abandoned_wait_posts_its_farewell(store: &dyn Store) {
    let (claim, run) = start(store, join(store).await, "t").await;
    let opened = (1..=3).map(|number| wait(number, Awaits::Agent, run)).collect();
    store.append(Append { opened, ..entry(claim, 1) }).await.unwrap();
    assert!(answer(store, run, 1, Awaits::Agent, 1).await);
    store.append(Append { closed: vec![1, 2], ..entry(claim, 2) }).await.unwrap();
    assert_eq!(posted(store).await, ["farewell 2"]);

    store.erase(&key("t"), claim.thread, Erase::Clear { after: 0 }, None).await.unwrap();
    assert_eq!(posted(store).await, ["farewell 3"]);
    assert_eq!(store.call(run, 1).await.unwrap(), None);
}

async fn an_epilogue_is_posted_once_however_the_run_ends(store: &dyn Store) {
    let replica = join(store).await;
    let mut runs = Vec::new();
    for name in ["cancelled", "cleared", "deleted", "done"] {
        let opening = Some(Opening { thread: None, after: 0, entry: "first".into(), opened: Vec::new() });
        let claimant = (name == "done").then_some(Claimant { replica, journal_version: 1, opening });
        let accept = Accept { epilogue: Some(name.into()), claimant, ..message(name) };
        runs.push(accept.run);
        if let Accepted::Started(claim) = store.accept(accept).await.unwrap() {
            assert_eq!(posted(store).await, [""; 0]);
            store.append(ending(claim, 1)).await.unwrap();
        }
    }
    store.cancel(runs[0]).await.unwrap();
    let erase = async |name, how| {
        let id = store.thread(&key(name)).await.unwrap().unwrap().id;
        store.erase(&key(name), id, how, None).await.unwrap();
    };
    erase("cleared", Erase::Clear { after: 0 }).await;
    for name in ["deleted", "done", "cancelled"] {
        erase(name, Erase::Delete).await;
    }
    assert_eq!(posted(store).await, ["cancelled", "cleared", "deleted", "done"]);
}

async fn a_post_belongs_to_its_latest_claimant(store: &dyn Store) {
    let replica = join(store).await;
    let (claim, _) = start(store, replica, "t").await;
    store.append(Append { posts: vec!["first".into()], ..entry(claim, 1) }).await.unwrap();
    assert!(store.renew(renewal(replica, LONG)).await.unwrap().posts_due);
    let lapsed = store.claim_posts(1, Duration::ZERO, &[]).await.unwrap()[0].ticket;
    let latest = store.claim_posts(1, LONG, &[]).await.unwrap()[0].ticket;
    assert!(!store.renew(renewal(replica, LONG)).await.unwrap().posts_due);

    store.finish_post(lapsed).await.unwrap();
    assert!(!store.reschedule_post(lapsed, Duration::ZERO, None).await.unwrap());
    assert!(store.reschedule_post(latest, Duration::ZERO, Some("second".into())).await.unwrap());
    let again = store.claim_posts(1, Duration::ZERO, &[]).await.unwrap().remove(0);
    assert_eq!((again.ticket.attempt, &again.bytes[..]), (3, &b"second"[..]));
    store.finish_post(again.ticket).await.unwrap();
    assert_eq!(posted(store).await, [""; 0]);
}

async fn only_the_latest_test_reports_are_kept(store: &dyn Store) {
    let (owner, other) = (key("t").owner, Owner { identity: "other".into(), ..key("t").owner });
    for (id, by) in [(1, &owner), (2, &owner), (2, &owner), (3, &other)] {
        store.add_test_report(Uuid::from_u128(id), by, id.to_string().into(), 2).await.unwrap();
    }
    let reports = async |all| {
        let reports = store.test_reports(&owner, all, None, 9).await.unwrap();
        reports.into_iter().map(|it| it.report).collect::<Vec<_>>()
    };
    assert_eq!(reports(true).await, ["3", "2"]);
    assert_eq!(reports(false).await, ["2"]);
}
