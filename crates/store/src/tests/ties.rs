//! Waits, the outbox, and test reports.

use super::*;

on_both!(
    the_first_settlement_wins_and_its_repeat_is_harmless,
    a_wait_cannot_be_settled_after_a_cancel_or_its_deadline,
    a_closed_wait_keeps_its_settlement_and_takes_no_new_one,
    a_root_shows_the_approvals_of_its_sub_agents,
    a_repeated_append_posts_once,
    an_abandoned_wait_posts_its_farewell,
    an_epilogue_is_posted_once_however_the_run_ends,
    a_post_belongs_to_its_latest_claimant,
    only_the_latest_test_reports_are_kept,
);

fn wait(number: u32, kind: WaitKind, root_run: Uuid) -> NewWait {
    let farewell = Some(format!("farewell {number}").into());
    NewWait { number, kind, root_run, timeout: LONG, request: "request".into(), farewell }
}

async fn settle(store: &dyn Store, run: Uuid, number: u32, id: u128) -> bool {
    let settlement = Settlement { run, number, id: Uuid::from_u128(id), signal: "signal".into() };
    store.settle(settlement).await.unwrap().is_some()
}

async fn posted(store: &dyn Store) -> Vec<Bytes> {
    let mut posts: Vec<_> = store.claim_posts(100, LONG).await.unwrap().into_iter().map(|post| post.bytes).collect();
    posts.sort();
    posts
}

async fn the_first_settlement_wins_and_its_repeat_is_harmless(store: &dyn Store) {
    let replica = join(store).await;
    let (claim, run) = start(store, replica, "t").await;
    let waits = vec![wait(1, WaitKind::Owner, run)];
    store.append(Append { waits, release: Release::For(LONG), ..entry(claim, 1) }).await.unwrap();
    assert!(store.run(run).await.unwrap().unwrap().awaits_person);
    let waiting = RunFilter { awaits_person: Some(true), agent: Some("default"), status: Some(RunStatus::Running) };
    assert_eq!(store.runs(RunsOf::Namespace("shop"), waiting, None, 9).await.unwrap().len(), 1);
    assert_eq!(claim_all(store, replica).await, []);

    assert_eq!([settle(store, run, 1, 7).await, settle(store, run, 1, 8).await], [true, false]);
    assert!(settle(store, run, 1, 7).await);
    assert_eq!(store.runs(RunsOf::Namespace("shop"), waiting, None, 9).await.unwrap(), []);
    let claim = claim_all(store, replica).await[0];
    assert_eq!(store.mail(claim).await.unwrap().unwrap().signals.len(), 1);
}

async fn a_wait_cannot_be_settled_after_a_cancel_or_its_deadline(store: &dyn Store) {
    let (claim, run) = start(store, join(store).await, "t").await;
    let waits =
        vec![NewWait { timeout: Duration::ZERO, ..wait(1, WaitKind::Owner, run) }, wait(2, WaitKind::Admin, run)];
    store.append(Append { waits, ..entry(claim, 1) }).await.unwrap();
    assert!(!settle(store, run, 1, 1).await);
    assert!(store.wait(run, 2).await.unwrap().unwrap().is_open);

    store.cancel(run).await.unwrap();
    assert!(!settle(store, run, 2, 2).await);
    assert_eq!(store.approvals(ApprovalsOf::Run(run), 0, 9).await.unwrap(), []);
}

async fn a_closed_wait_keeps_its_settlement_and_takes_no_new_one(store: &dyn Store) {
    let (claim, run) = start(store, join(store).await, "t").await;
    let waits = (1..=3).map(|number| wait(number, WaitKind::Owner, run)).collect();
    store.append(Append { waits, ..entry(claim, 1) }).await.unwrap();
    assert!(settle(store, run, 1, 1).await);
    for number in [1, 2] {
        store.close_wait(run, number).await.unwrap();
    }
    assert!(settle(store, run, 1, 1).await, "a repeat");
    assert!(!settle(store, run, 2, 2).await);
    assert!(store.wait(run, 3).await.unwrap().unwrap().is_open);
    assert_eq!(store.mail(claim).await.unwrap().unwrap().signals.len(), 1);
}

async fn a_root_shows_the_approvals_of_its_sub_agents(store: &dyn Store) {
    let replica = join(store).await;
    let ((parent_claim, parent), (claim, child)) = (start(store, replica, "a").await, start(store, replica, "b").await);
    store.append(Append { waits: vec![wait(1, WaitKind::Agent, parent)], ..entry(parent_claim, 1) }).await.unwrap();
    assert!(!store.run(parent).await.unwrap().unwrap().awaits_person);
    store.append(Append { waits: vec![wait(3, WaitKind::Admin, parent)], ..entry(claim, 1) }).await.unwrap();

    let (owner, other) = (key("a").owner, Owner { identity: "other".into(), ..key("a").owner });
    for of in [ApprovalsOf::Run(parent), ApprovalsOf::Owner(&owner), ApprovalsOf::Namespace("shop")] {
        let approvals = store.approvals(of, 0, 9).await.unwrap();
        let found: Vec<_> =
            approvals.iter().map(|it| (it.root.id, it.wait.run, it.wait.number, it.wait.kind)).collect();
        assert_eq!(found, [(parent, child, 3, WaitKind::Admin)]);
    }
    assert_eq!(store.approvals(ApprovalsOf::Owner(&other), 0, 9).await.unwrap(), []);
    assert!(store.tell(parent, "relay".into()).await.unwrap().is_some());
}

async fn a_repeated_append_posts_once(store: &dyn Store) {
    let (claim, run) = start(store, join(store).await, "t").await;
    let append = Append { waits: vec![wait(1, WaitKind::Agent, run)], posts: vec!["ask".into()], ..entry(claim, 1) };
    for _ in 0..2 {
        store.append(append.clone()).await.unwrap();
    }
    let stale = Append { posts: vec!["stale".into()], ..entry(Claim { epoch: 0, ..claim }, 2) };
    assert_eq!(store.append(stale).await.unwrap(), Appended::Fenced);
    assert_eq!(posted(store).await, ["ask"]);
}

async fn an_abandoned_wait_posts_its_farewell(store: &dyn Store) {
    let (claim, run) = start(store, join(store).await, "t").await;
    let waits = (1..=3).map(|number| wait(number, WaitKind::Agent, run)).collect();
    store.append(Append { waits, ..entry(claim, 1) }).await.unwrap();
    assert!(settle(store, run, 1, 1).await);
    store.append(Append { waits_ended: vec![1, 2], ..entry(claim, 2) }).await.unwrap();
    assert_eq!(posted(store).await, ["farewell 2"]);

    store.erase(&key("t"), claim.thread, Erase::Clear { after: 0 }).await.unwrap();
    assert_eq!(posted(store).await, ["farewell 3"]);
    assert_eq!(store.wait(run, 1).await.unwrap(), None);
}

async fn an_epilogue_is_posted_once_however_the_run_ends(store: &dyn Store) {
    let replica = join(store).await;
    let mut runs = Vec::new();
    for name in ["cancelled", "cleared", "deleted", "done"] {
        let opening = Some(Opening { thread: None, after: 0, entry: "first".into() });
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
        store.erase(&key(name), id, how).await.unwrap();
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
    let lapsed = store.claim_posts(1, Duration::ZERO).await.unwrap()[0].ticket;
    let latest = store.claim_posts(1, LONG).await.unwrap()[0].ticket;
    assert!(!store.renew(renewal(replica, LONG)).await.unwrap().posts_due);

    store.finish_post(lapsed).await.unwrap();
    assert!(!store.reschedule_post(lapsed, Duration::ZERO, None).await.unwrap());
    assert!(store.reschedule_post(latest, Duration::ZERO, Some("second".into())).await.unwrap());
    let again = store.claim_posts(1, Duration::ZERO).await.unwrap().remove(0);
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
