//! Group commit on Postgres. On a test's single thread, writes that are joined reach the queue together.

use futures::future::join_all;

use super::*;
use crate::sql::Sql;

async fn open_one() -> (String, Postgres) {
    let url = new_database().await;
    let store = Postgres::open(&url, 8).await.unwrap();
    (url, store)
}

fn opener(replica: ReplicaId, thread: &str) -> Accept {
    let opening = Some(Opening { thread: None, after: 0, entry: "first".into(), opened: Vec::new() });
    Accept { claimant: Some(Claimant { replica, journal_version: 1, opening }), ..message(thread) }
}

fn continuing(accept: Accept, thread: ThreadId, after: u64) -> Accept {
    let opening = Some(Opening { thread: Some(thread), after, entry: "next".into(), opened: Vec::new() });
    Accept { claimant: accept.claimant.clone().map(|claimant| Claimant { opening, ..claimant }), ..accept }
}

async fn commits_of(url: &str, rows: &str) -> i64 {
    let query = format!("select count(distinct xmin::text) from cogwheel.{rows}");
    connect(url).await.query_one(&query, &[]).await.unwrap().get(0)
}

#[tokio::test]
async fn writes_of_many_threads_share_a_commit() {
    let (url, store) = open_one().await;
    let (runtime, proxy) = (join(&store).await, ReplicaId(Uuid::new_v4()));
    let names: Vec<_> = (0..20).rev().map(|number| format!("thread {number}")).collect();

    let runs = join_all(names.iter().map(|name| start(&store, runtime, name))).await;
    join_all(runs.iter().map(|(claim, _)| store.append(Append { opened: vec![tool_call(1, 1)], ..entry(*claim, 1) })))
        .await;
    let grant = |run| store.grant(CallAttempt { run, number: 1, attempt: 1 }, proxy, LONG);
    assert!(join_all(runs.iter().map(|(_, run)| grant(*run))).await.into_iter().all(Result::unwrap));
    assert_eq!(commits_of(&url, "calls").await, 1);
    let last = |claim| store.append(Append { answered: vec![1], closed: vec![1], ..ending(claim, 2) });
    join_all(runs.iter().map(|(claim, _)| last(*claim))).await;

    assert_eq!(commits_of(&url, "journal").await, 3);
    assert_eq!((commits_of(&url, "calls").await, commits_of(&url, "work").await), (0, 0));
    for (name, (claim, run)) in names.iter().zip(runs) {
        let run = store.run(run).await.unwrap().unwrap();
        assert_eq!((&run.key.name, run.thread, run.status), (name, claim.thread, RunStatus::Done));
        assert_eq!(run.entries.map(|entries| (entries.first, entries.last)), Some((1, 3)));
    }
}

#[tokio::test]
async fn each_write_of_a_batch_gets_the_answer_that_it_would_get_alone() {
    let (_, store) = open_one().await;
    let replica = join(&store).await;
    let threads = ["plain", "stale", "cancelled", "queued", "ends"].map(|name| start(&store, replica, name));
    let [plain, stale, cancelled, queued, ends] = join_all(threads).await.try_into().unwrap();
    store.cancel(cancelled.1).await.unwrap();
    store.accept(message("queued")).await.unwrap();

    let appends = [
        Append { opened: vec![tool_call(1, 1)], ..entry(Claim { epoch: stale.0.epoch - 1, ..stale.0 }, 1) },
        entry(plain.0, 1),
        entry(plain.0, 1),
        entry(cancelled.0, 1),
        ending(queued.0, 1),
        ending(ends.0, 1),
    ];
    let answers: Vec<_> = join_all(appends.map(|append| store.append(append))).await.into_iter().flatten().collect();

    let kept = |has_mail| Appended::Kept { has_mail };
    assert_eq!(answers, [Appended::Fenced, kept(false), kept(true), kept(true), kept(true), Appended::Released]);
    assert_eq!(positions(&store, plain.0.thread).await, [1, 2]);
    assert_eq!(positions(&store, stale.0.thread).await, [1]);
    assert!(!store.grant(CallAttempt { run: stale.1, number: 1, attempt: 1 }, replica, LONG).await.unwrap());
}

#[tokio::test]
async fn rivals_in_one_batch_have_one_winner() {
    let (_, store) = open_one().await;
    let replica = join(&store).await;
    let idempotency = Some(Idempotency { key: "once".into(), digest: "same".into() });
    let keyed = |thread| Accept { idempotency: idempotency.clone(), ..opener(replica, thread) };
    let (first, repeated) = (keyed("a"), opener(replica, "c"));
    let (keyed_run, repeated_run) = (first.run, repeated.run);

    let accepts = [first, keyed("b"), repeated.clone(), repeated, opener(replica, "c")];
    let answers: Vec<_> = join_all(accepts.map(|accept| store.accept(accept))).await.into_iter().flatten().collect();

    let [Accepted::Started(claim), by_key, Accepted::Started(_), by_id, Accepted::Queued(_)] = &answers[..] else {
        panic!("{answers:?}")
    };
    assert_eq!((by_key, by_id), (&Accepted::Repeat(keyed_run), &Accepted::Repeat(repeated_run)));
    assert!(store.thread(&key("b")).await.unwrap().is_none());

    store.append(Append { opened: vec![tool_call(1, 1)], ..entry(*claim, 1) }).await.unwrap();
    let call = CallAttempt { run: keyed_run, number: 1, attempt: 1 };
    let grants = join_all([(); 2].map(|()| store.grant(call, ReplicaId(Uuid::new_v4()), LONG))).await;
    assert_eq!(grants.into_iter().flatten().collect::<Vec<_>>(), [true, false]);
}

#[tokio::test]
async fn a_locked_thread_or_a_bad_write_holds_up_no_other() {
    let (url, store) = open_one().await;
    let replica = join(&store).await;
    let ((locked, _), (free, _)) = (start(&store, replica, "locked").await, start(&store, replica, "free").await);
    let other = connect(&url).await;
    other.batch_execute("begin; select from cogwheel.threads where name = 'locked' for update").await.unwrap();

    let then_unlock = async {
        let appended = store.append(entry(free, 1)).await;
        other.batch_execute("commit").await.unwrap();
        appended
    };
    let (waited, passed) = tokio::join!(store.append(entry(locked, 1)), then_unlock);
    assert_eq!([waited.unwrap(), passed.unwrap()], [Appended::Kept { has_mail: false }; 2]);

    let (bad, good) = tokio::join!(store.accept(opener(replica, "\0")), store.append(entry(free, 2)));
    assert!(bad.is_err());
    assert_eq!(good.unwrap(), Appended::Kept { has_mail: false });
}

#[tokio::test]
async fn a_repeat_or_a_thread_that_is_being_changed_does_not_break_up_a_batch() {
    let (url, store) = open_one().await;
    let replica = join(&store).await;
    let (ended, run) = start(&store, replica, "ended").await;
    store.append(ending(ended, 1)).await.unwrap();
    start(&store, replica, "changing").await;
    let other = connect(&url).await;
    other.batch_execute("begin; update cogwheel.threads set updated_at = 0 where name = 'changing'").await.unwrap();

    let repeat = Accept { run, ..continuing(opener(replica, "ended"), ended.thread, 2) };
    let then_commit = async {
        join_all(["one", "two"].map(|name| start(&store, replica, name))).await;
        other.batch_execute("commit").await.unwrap();
    };
    let (repeated, behind, ()) =
        tokio::join!(store.accept(repeat), store.accept(opener(replica, "changing")), then_commit);

    assert_eq!(repeated.unwrap(), Accepted::Repeat(run));
    assert!(matches!(behind, Ok(Accepted::Queued(_))));
    assert_eq!(commits_of(&url, "threads where name in ('one', 'two')").await, 1);
}

#[tokio::test]
async fn a_cached_id_never_leads_into_the_thread_of_another_owner() {
    let (_, store) = open_one().await;
    let replica = join(&store).await;
    let (theirs, _) = start(&store, replica, "default").await;
    store.append(ending(theirs, 1)).await.unwrap();

    let mut ours = continuing(opener(replica, "default"), theirs.thread, 2);
    ours.thread.owner.namespace = "other".into();

    assert!(matches!(store.accept(ours).await, Ok(Accepted::Claimed(claim)) if claim.thread != theirs.thread));
    assert_eq!(positions(&store, theirs.thread).await, [1, 2]);
}

#[tokio::test]
async fn writes_of_every_kind_share_a_commit() {
    let (url, store) = open_one().await;
    let replica = join(&store).await;
    let ((gated, run), (parked, _)) = (start(&store, replica, "gated").await, start(&store, replica, "parked").await);
    let queued = message("queued");
    store.accept(queued.clone()).await.unwrap();
    let claimed = claim_all(&store, replica).await[0];

    let gate = Append { opened: vec![wait(1, Awaits::Owner, run)], posts: vec!["ask".into()], ..entry(gated, 1) };
    let park = Append { release: Release::For(LONG), ..entry(parked, 1) };
    let begin = Append { starts: Some(queued.run), ..entry(claimed, 0) };
    let appends = join_all([gate, park, begin].map(|append| store.append(append)));
    let (appended, accepted) = tokio::join!(appends, store.accept(message("unclaimed")));

    let kept = Appended::Kept { has_mail: false };
    assert_eq!(appended.into_iter().flatten().collect::<Vec<_>>(), [kept, Appended::Released, kept]);
    assert!(matches!(accepted, Ok(Accepted::Queued(_))));
    assert_eq!(commits_of(&url, "threads").await, 1);
}

/// The plans are made while the tables are empty, and are kept while they grow.
#[tokio::test]
async fn a_turn_reads_no_more_rows_as_the_tables_grow() {
    for statistics in ["select", "vacuum analyze"] {
        let url = new_database().await;
        let store = Postgres::open(&url, 1).await.unwrap();
        administer(&url, statistics).await;
        let replica = join(&store).await;
        let turn = async |number: u32| {
            let idempotency = Some(Idempotency { key: number.to_string(), digest: Bytes::new() });
            let accept = Accept { idempotency, ..opener(replica, &number.to_string()) };
            let run = accept.run;
            let Ok(Accepted::Started(claim)) = store.accept(accept).await else { panic!("it did not start") };
            let opened = vec![tool_call(1, 1), wait(2, Awaits::Owner, run), wait(3, Awaits::Agent, run)];
            store.append(Append { opened, ..entry(claim, 1) }).await.unwrap();
            assert!(store.grant(CallAttempt { run, number: 1, attempt: 1 }, replica, LONG).await.unwrap());
            assert!(answer(&store, run, 2, Awaits::Owner, 1).await);
            assert!(store.run(run).await.unwrap().is_some() && store.survey(claim).await.unwrap().is_some());
            assert_eq!(store.mail(claim, 1000).await.unwrap().unwrap().granted, [1]);
            store.append(Append { answered: vec![1], closed: vec![1, 2], ..ending(claim, 2) }).await.unwrap();
        };
        let rows_read = async || {
            store.execute("select from pg_stat_force_next_flush()", Vec::new()).await.unwrap();
            let sql = "select sum(pg_stat_get_tuples_returned(oid))::bigint from pg_class where relnamespace = 'cogwheel'::regnamespace";
            store.first::<i64>(sql, Vec::new()).await.unwrap().unwrap()
        };
        for number in 0..200 {
            turn(number).await;
        }
        let before = rows_read().await;
        turn(200).await;
        let read = rows_read().await - before;
        assert!((1..100).contains(&read), "{read} rows after `{statistics}`");
    }
}

#[tokio::test]
async fn a_large_part_is_stored_whole_and_only_with_its_write() {
    let (_, store) = open_one().await;
    let large = |byte: u8| Bytes::from(vec![byte; 1 << 20]);
    let queued = Accept { message: large(1), ..message("queued") };
    for accept in [queued.clone(), Accept { message: large(2), ..queued.clone() }] {
        store.accept(accept).await.unwrap();
        assert!(store.unstarted_message(queued.run).await.unwrap() == Some(large(1)));
    }

    let (claim, _) = start(&store, join(&store).await, "t").await;
    for (claim, byte) in [(claim, 3), (Claim { epoch: claim.epoch - 1, ..claim }, 4)] {
        store.append(Append { entry: Some(large(byte)), ..entry(claim, 1) }).await.unwrap();
        assert!(store.entries_at(claim.thread, &[2], ANY_SIZE).await.unwrap()[0].bytes == large(3));
    }
}
