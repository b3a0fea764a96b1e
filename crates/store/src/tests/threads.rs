//! Accepting messages, and writing the journal.

use futures::future::{join as both, join_all};

use super::*;

on_both!(
    a_run_is_accepted_started_and_ended_in_two_commits,
    a_stale_opening_is_not_written,
    repeats_change_nothing,
    one_key_makes_one_run_even_across_threads,
    a_busy_thread_queues_rejects_or_interrupts,
    an_interrupt_leaves_what_is_owed_in_the_queue,
    an_assumed_agent_must_be_the_last_one,
    a_message_that_races_a_release_is_never_stranded,
    a_cancelled_run_does_not_start,
    lists_are_private_and_paged,
    pages_of_entries_are_bounded_by_bytes,
);

async fn a_run_is_accepted_started_and_ended_in_two_commits(store: &dyn Store) {
    let replica = join(store).await;
    let (claim, run) = start(store, replica, "t").await;
    let running = store.run(run).await.unwrap().unwrap();
    assert_eq!((running.status, running.replica, running.key), (RunStatus::Running, Some(replica), key("t")));
    assert_eq!(store.unstarted_message(run).await.unwrap(), None);

    assert_eq!(store.append(ending(claim, 1)).await.unwrap(), Appended::Released);
    let done = store.run(run).await.unwrap().unwrap();
    assert_eq!(
        (done.status, done.replica, done.entries),
        (RunStatus::Done, None, Some(EntryRange { first: 1, last: 2 }))
    );
    assert_eq!(store.entries_at(claim.thread, &[2], ANY_SIZE).await.unwrap()[0].bytes, "entry 2");
    assert_eq!(store.append(entry(claim, 2)).await.unwrap(), Appended::Fenced);
}

async fn a_stale_opening_is_not_written(store: &dyn Store) {
    let replica = join(store).await;
    let (first, _) = start(store, replica, "t").await;
    store.append(ending(first, 1)).await.unwrap();

    let opening = Some(Opening { thread: Some(first.thread), after: 1, entry: "stale".into(), opened: Vec::new() });
    let accept = Accept { claimant: Some(Claimant { replica, journal_version: 1, opening }), ..message("t") };
    let Accepted::Claimed(second) = store.accept(accept.clone()).await.unwrap() else { panic!("not just claimed") };
    assert!(second.epoch > first.epoch);
    let mail = store.mail(second, ANY_SIZE).await.unwrap().unwrap();
    assert_eq!(mail.position, 2);
    assert_eq!(mail.next_run, Some(QueuedRun { id: accept.run, agent: accept.agent, message: accept.message }));
}

async fn repeats_change_nothing(store: &dyn Store) {
    let (claim, run) = start(store, join(store).await, "t").await;
    let again = Accept { run, when_busy: WhenBusy::Interrupt, ..message("t") };
    assert_eq!(store.accept(again).await.unwrap(), Accepted::Repeat(run));

    assert_eq!(store.append(entry(claim, 1)).await.unwrap(), Appended::Kept { has_mail: false });
    assert!(matches!(store.append(entry(claim, 1)).await.unwrap(), Appended::Kept { .. }));
    store.append(entry(claim, 2)).await.unwrap();
    assert_eq!(store.append(entry(claim, 1)).await.unwrap(), Appended::Fenced);
    assert_eq!(positions(store, claim.thread).await, [1, 2, 3]);
    assert!(!store.mail(claim, ANY_SIZE).await.unwrap().unwrap().cancelling);
}

async fn one_key_makes_one_run_even_across_threads(store: &dyn Store) {
    let keyed = |thread: &str| Accept {
        idempotency: Some(Idempotency { key: "k".into(), digest: thread.to_owned().into() }),
        ..message(thread)
    };
    let outcomes = join_all(["a", "b", "a", "b", "a", "b"].map(|thread| store.accept(keyed(thread)))).await;
    let count =
        |wanted: fn(&Accepted) -> bool| outcomes.iter().filter(|outcome| wanted(outcome.as_ref().unwrap())).count();
    assert_eq!(count(|outcome| matches!(outcome, Accepted::Queued(_))), 1);
    assert_eq!(count(|outcome| matches!(outcome, Accepted::Repeat(_))), 2);
    assert_eq!(count(|outcome| *outcome == Accepted::KeyReused), 3);
    assert_eq!(store.threads(&key("").owner, ThreadFilter::default(), 10).await.unwrap().len(), 1);

    let mut other_user = keyed("a");
    other_user.thread.owner.end_user = "someone".into();
    assert!(matches!(store.accept(other_user).await.unwrap(), Accepted::Queued(_)));
}

async fn a_busy_thread_queues_rejects_or_interrupts(store: &dyn Store) {
    let (claim, _) = start(store, join(store).await, "t").await;
    let queued = Accept { max_queued: 1, ..message("t") };
    assert!(matches!(store.accept(queued.clone()).await.unwrap(), Accepted::Queued(_)));
    assert_eq!(store.accept(Accept { max_queued: 1, ..message("t") }).await.unwrap(), Accepted::QueueFull);
    assert_eq!(store.accept(Accept { when_busy: WhenBusy::Reject, ..message("t") }).await.unwrap(), Accepted::Busy);

    let interrupt = Accept { when_busy: WhenBusy::Interrupt, max_queued: 1, ..message("t") };
    store.accept(interrupt.clone()).await.unwrap();
    assert_eq!(status(store, queued.run).await, Some(RunStatus::Cancelled));
    assert!(store.mail(claim, ANY_SIZE).await.unwrap().unwrap().cancelling);
    assert_eq!(store.append(ending(claim, 1)).await.unwrap(), Appended::Kept { has_mail: true });
    let mail = store.mail(claim, ANY_SIZE).await.unwrap().unwrap();
    assert_eq!((mail.cancelling, mail.next_run.unwrap().id), (false, interrupt.run));
}

async fn an_interrupt_leaves_what_is_owed_in_the_queue(store: &dyn Store) {
    let (claim, _) = start(store, join(store).await, "t").await;
    let (sent, owed) = (message("t"), Accept { is_owed: true, ..message("t") });
    for accept in [sent.clone(), owed.clone(), Accept { when_busy: WhenBusy::Interrupt, ..message("t") }] {
        store.accept(accept).await.unwrap();
    }
    assert_eq!(status(store, sent.run).await, Some(RunStatus::Cancelled));
    assert_eq!(store.thread(&key("t")).await.unwrap().unwrap().queued, 2);
    store.append(ending(claim, 1)).await.unwrap();
    assert_eq!(store.mail(claim, ANY_SIZE).await.unwrap().unwrap().next_run.unwrap().id, owed.run);
}

async fn an_assumed_agent_must_be_the_last_one(store: &dyn Store) {
    let assumed = |agent: &str| Accept { agent: agent.into(), agent_is_assumed: true, ..message("t") };
    assert_eq!(store.accept(assumed("billing")).await.unwrap(), Accepted::OtherAgent("default".into()));
    assert_eq!(store.thread(&key("t")).await.unwrap(), None);
    store.accept(Accept { agent: "billing".into(), ..message("t") }).await.unwrap();
    assert_eq!(store.accept(assumed("default")).await.unwrap(), Accepted::OtherAgent("billing".into()));
}

async fn a_message_that_races_a_release_is_never_stranded(store: &dyn Store) {
    let replica = join(store).await;
    for round in 0..50 {
        let thread = round.to_string();
        let (claim, _) = start(store, replica, &thread).await;
        let (appended, _) = both(store.append(ending(claim, 1)), store.accept(message(&thread))).await;
        let claims = claim_all(store, replica).await;
        let claim = if appended.unwrap() == Appended::Released { claims[0] } else { claim };
        assert!(store.mail(claim, ANY_SIZE).await.unwrap().unwrap().next_run.is_some());
    }
}

async fn a_cancelled_run_does_not_start(store: &dyn Store) {
    let accept = message("t");
    store.accept(accept.clone()).await.unwrap();
    let claim = claim_all(store, join(store).await).await[0];
    assert_eq!(store.cancel(accept.run).await.unwrap().len(), 1);
    assert_eq!(store.cancel(accept.run).await.unwrap(), []);

    assert_eq!(store.append(Append { starts: Some(accept.run), ..entry(claim, 0) }).await.unwrap(), Appended::RunGone);
    assert_eq!(store.append(Append::new(claim, 0)).await.unwrap(), Appended::Released);
    assert_eq!(positions(store, claim.thread).await, [0; 0]);
    assert_eq!(store.unstarted_message(accept.run).await.unwrap(), Some(accept.message));
}

async fn lists_are_private_and_paged(store: &dyn Store) {
    let mut messages = ["a", "b", "a", "a"].map(message);
    messages[3].thread.owner.identity = "other".into();
    for accept in &messages {
        store.accept(accept.clone()).await.unwrap();
    }
    let ids = |runs: &[RunRecord]| runs.iter().map(|run| run.id).collect::<Vec<_>>();
    let owner = key("").owner;
    let page = store.runs(RunsOf::Owner(&owner), RunFilter::default(), None, 2).await.unwrap();
    assert_eq!(ids(&page), [messages[2].run, messages[1].run]);
    assert_eq!(
        ids(&store.runs(RunsOf::Owner(&owner), RunFilter::default(), Some(page[1].serial), 2).await.unwrap()),
        [messages[0].run]
    );
    assert_eq!(
        ids(&store.runs(RunsOf::Thread(&key("a")), RunFilter::default(), None, 9).await.unwrap()),
        [messages[2].run, messages[0].run]
    );
    assert_eq!(store.runs(RunsOf::Namespace("shop"), RunFilter::default(), None, 9).await.unwrap().len(), 4);
    let threads = store.threads(&owner, ThreadFilter::default(), 9).await.unwrap();
    assert_eq!(threads.iter().map(|thread| (&*thread.name, thread.queued)).collect::<Vec<_>>(), [("b", 1), ("a", 2)]);
}

async fn pages_of_entries_are_bounded_by_bytes(store: &dyn Store) {
    let (claim, _) = start(store, join(store).await, "t").await;
    for after in 1..4 {
        store.append(Append { entry: Some(vec![0; 5 << 20].into()), ..entry(claim, after) }).await.unwrap();
    }
    assert_eq!(positions(store, claim.thread).await, [1, 2]);
    assert_eq!(store.entries(claim.thread, 3, 4, ANY_SIZE).await.unwrap().len(), 1);
}
