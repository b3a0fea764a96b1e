//! Clear, delete, retention and snapshots.

use super::*;

on_both!(
    a_clear_fences_the_owner_and_numbering_goes_on,
    a_delete_leaves_nothing,
    retention_spares_what_live_runs_need,
    retention_finds_runs_whatever_their_ids
);

fn snapshot(position: u64) -> StoredEntry {
    StoredEntry { position, bytes: "snapshot".into() }
}

async fn a_clear_fences_the_owner_and_numbering_goes_on(store: &dyn Store) {
    let replica = join(store).await;
    let (claim, run) = start(store, replica, "t").await;
    store.append(Append { opened: vec![tool_call(1, 1), tool_call(2, 1)], ..entry(claim, 1) }).await.unwrap();
    let call = CallAttempt { run, number: 1, attempt: 1 };
    store.grant(call, replica, LONG).await.unwrap();
    let queued = message("t");
    store.accept(queued.clone()).await.unwrap();

    let clear = async || store.erase(&key("t"), claim.thread, Erase::Clear { after: 0 }).await.unwrap();
    let disturbed = clear().await;
    assert_eq!(disturbed, Some(Disturbed { thread: claim.thread, owner: Some(replica), stop: vec![(run, 1)] }));
    assert_eq!(store.append(entry(claim, 2)).await.unwrap(), Appended::Fenced);
    assert!(!store.grant(CallAttempt { number: 2, ..call }, replica, LONG).await.unwrap());
    for id in [run, queued.run] {
        let record = store.run(id).await.unwrap().unwrap();
        assert_eq!((record.status, record.entries), (RunStatus::Cancelled, None));
        assert_eq!(store.unstarted_message(id).await.unwrap(), None);
    }
    assert_eq!(store.runs(RunsOf::Thread(&key("t")), RunFilter::default(), None, 9).await.unwrap(), []);

    store.save_snapshot(claim.thread, snapshot(2)).await.unwrap();
    assert_eq!(store.snapshot(claim.thread, 2).await.unwrap(), Some(StoredEntry { position: 3, bytes: Bytes::new() }));
    assert_eq!(positions(store, claim.thread).await, [0; 0]);

    let next = message("t");
    store.accept(next.clone()).await.unwrap();
    assert_eq!((clear().await, status(store, next.run).await), (None, Some(RunStatus::Queued)), "a repeat spares it");
}

async fn a_delete_leaves_nothing(store: &dyn Store) {
    let replica = join(store).await;
    let (claim, run) = start(store, replica, "t").await;
    let delete = async || store.erase(&key("t"), claim.thread, Erase::Delete).await.unwrap();
    delete().await;
    store.save_snapshot(claim.thread, snapshot(1)).await.unwrap();
    assert_eq!((status(store, run).await, store.thread(&key("t")).await.unwrap()), (None, None));
    assert_eq!(store.snapshot(claim.thread, 0).await.unwrap(), None);
    assert_eq!(positions(store, claim.thread).await, [0; 0]);

    let (_, next) = start(store, replica, "t").await;
    assert_eq!((delete().await, status(store, next).await), (None, Some(RunStatus::Running)), "a repeat spares it");
}

async fn retention_spares_what_live_runs_need(store: &dyn Store) {
    let replica = join(store).await;
    let mut threads = Vec::new();
    for name in ["idle", "live", "live with a snapshot"] {
        let ((claim, old), next) = (start(store, replica, name).await, message(name));
        if name != "idle" {
            store.accept(next.clone()).await.unwrap();
        }
        store.append(ending(claim, 1)).await.unwrap();
        store.append(Append { starts: Some(next.run), ..entry(claim, 2) }).await.unwrap();
        threads.push((claim.thread, old, next.run));
    }
    store.save_snapshot(threads[2].0, snapshot(2)).await.unwrap();
    assert_eq!(store.expire(LONG, 10, "expired".into()).await.unwrap(), 0);

    for (_, old, _) in &threads {
        eventually(async || {
            store.expire(Duration::ZERO, 10, "expired".into()).await.unwrap();
            status(store, *old).await.is_none().then_some(())
        })
        .await;
    }
    assert_eq!(store.thread(&key("idle")).await.unwrap(), None);
    assert_eq!(status(store, threads[1].2).await, Some(RunStatus::Running));
    assert_eq!(positions(store, threads[1].0).await, [1, 2, 3]);
    assert_eq!(positions(store, threads[2].0).await, [3]);

    let mut posts: Vec<_> = store.claim_posts(10, LONG).await.unwrap().into_iter().map(|post| post.run).collect();
    posts.sort_by_key(|run| *run != threads[1].2);
    assert_eq!(posts, [threads[1].2, threads[2].2]);
    assert!(!store.replace_state(threads[1].0, snapshot(3)).await.unwrap(), "a thread with a live run was changed");
}

/// A sub-agent's run has a hash for an id.
async fn retention_finds_runs_whatever_their_ids(store: &dyn Store) {
    let live = message("live");
    store.accept(live.clone()).await.unwrap();
    let children = [(Uuid::from_u128(u128::MAX), "shop"), (Uuid::from_u128(u128::MAX - 1), "zoo")];
    for (run, namespace) in children {
        let mut child = Accept { run, ..message("child") };
        child.thread.owner.namespace = namespace.into();
        store.accept(child).await.unwrap();
        store.cancel(run).await.unwrap();
    }
    assert_eq!(store.expire(LONG, 10, "expired".into()).await.unwrap(), 0);

    for (run, _) in children {
        eventually(async || {
            store.expire(Duration::ZERO, 1, "expired".into()).await.unwrap();
            status(store, run).await.is_none().then_some(())
        })
        .await;
    }
    assert_eq!(store.thread(&key("child")).await.unwrap(), None);
    assert_eq!(status(store, live.run).await, Some(RunStatus::Queued));
}
