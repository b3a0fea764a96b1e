//! What the release before left in flight, and its statements beside ours. The system tests run its binary too.

use std::sync::atomic::{AtomicBool, Ordering};

use futures::future::{join as both, join_all};
use tokio_postgres::Client;

use super::*;

const RUN: Uuid = Uuid::from_u128(0x11111111_11111111_11111111_11111111);
const CLAIM: Claim = Claim { thread: ThreadId(1), epoch: 0 };

/// A run whose call 1 was approved and waits for a proxy, 2 waits for an admin, and 3 for an agent.
const IN_FLIGHT: &str = "
    insert into cogwheel.threads (namespace, identity, end_user, name, agent, updated_at, active_run) values ('shop', 'app', '', 't', 'a', 0, RUN);
    insert into cogwheel.runs (id, thread_id, created_at, status, namespace, identity, end_user, agent) values (RUN, 1, 0, 'running', 'shop', 'app', '', 'a');
    insert into cogwheel.calls values (RUN, 1, 1, 1, null, false, 9000000000000);
    insert into cogwheel.waits (run_id, number, root_run, thread_id, created_at, deadline, settled_by, namespace, kind, request, farewell)
    values (RUN, 1, RUN, 1, 5, 9000000000000, RUN, 'shop', 'owner', NOTHING, null),
           (RUN, 2, RUN, 1, 5, 9000000000000, null, 'shop', 'admin', TEXT, null),
           (RUN, 3, RUN, 1, 5, 9000000000000, null, 'shop', 'agent', NOTHING, TEXT)";

fn in_flight(run: &str, nothing: &str, text: &str) -> String {
    IN_FLIGHT.replace("RUN", run).replace("NOTHING", nothing).replace("TEXT", text)
}

async fn previous_postgres() -> String {
    let url = new_database().await;
    let tables: String = postgres::MIGRATIONS[..4].iter().map(|migration| migration.sql).collect();
    let sql = format!(
        "create schema cogwheel; do $all$ begin {tables} end $all$;
         create table cogwheel.migrations as select generate_series(1, 4)::bigint as version, 1::bigint as readable_by; {}",
        in_flight(&format!("'{RUN}'"), "''", "'text'")
    );
    administer(&url, &sql).await;
    url
}

async fn assert_calls_go_on(store: &dyn Store) {
    let append = Append { opened: vec![wait(4, Awaits::Owner, RUN)], ..entry(CLAIM, 0) };
    assert_eq!(store.append(append).await.unwrap(), Appended::Kept { has_mail: false });
    let approvals = store.approvals(ApprovalsOf::Namespace("shop"), 0, 9).await.unwrap();
    let listed: Vec<_> = approvals.iter().map(|it| (it.call.number, it.call.awaits, &it.call.request[..])).collect();
    assert_eq!(listed, [(2, Awaits::Admin, &b"text"[..]), (4, Awaits::Owner, b"request")]);

    assert!(answer(store, RUN, 1, Awaits::Owner, RUN.as_u128()).await, "a repeat");
    assert!(store.grant(CallAttempt { run: RUN, number: 1, attempt: 1 }, ReplicaId(RUN), LONG).await.unwrap());
    assert!(answer(store, RUN, 2, Awaits::Admin, 2).await);
    assert_eq!((signals(store, CLAIM).await, posted(store).await.len()), (1, 0));
    store.append(Append { closed: vec![3], ..entry(CLAIM, 1) }).await.unwrap();
    assert_eq!(posted(store).await, ["text"]);
}

#[tokio::test]
async fn calls_in_flight_survive_the_migration_of_sqlite() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("store.db");
    let tables: String = sqlite::MIGRATIONS[..3].iter().map(|migration| migration.sql).collect();
    let rows = in_flight(&format!("x'{}'", RUN.simple()), "x''", "cast('text' as blob)").replace("cogwheel.", "");
    let versions = "create table migrations (version integer primary key, readable_by); insert into migrations values (1, 1), (2, 1), (3, 1)";
    rusqlite::Connection::open(&path).unwrap().execute_batch(&format!("{tables} {rows}; {versions}")).unwrap();
    assert_calls_go_on(&Sqlite::open(&path).unwrap()).await;
}

#[tokio::test(flavor = "multi_thread")]
async fn the_migration_of_postgres_neither_deadlocks_with_the_release_before_nor_stalls_it_behind_a_reader() {
    let (url, is_migrated) = (previous_postgres().await, AtomicBool::new(false));
    // They take the tables in opposite orders.
    let statements = [
        "select cogwheel.append_with_ties(1, 0, 0, null, 1, null, null, null, 0, '{}', '{}', '{9}', '{9}', '{1}',
                                          '{8}', '{8}', '{1}', array[gen_random_uuid()], '{agent}', '{a}', '{null}', '{}')"
            .to_owned(),
        format!("select cogwheel.settle('{RUN}', 1, '{RUN}', '')"),
        "select from cogwheel.waits v join cogwheel.threads t on t.id = v.thread_id, cogwheel.runs, cogwheel.calls".into(),
    ];
    let busy = statements.iter().map(async |sql| {
        let client = connect(&url).await;
        while !is_migrated.load(Ordering::SeqCst) {
            client.batch_execute(sql).await.unwrap();
        }
    });
    let backup = connect(&url).await;
    backup.batch_execute("begin; select from cogwheel.waits").await.unwrap();
    let then_end_backup = async {
        let client = connect(&url).await;
        let is_queued = "select count(*) from pg_locks where relation = 'cogwheel.waits'::regclass and mode = 'AccessExclusiveLock'";
        eventually(async || (number(&client, is_queued).await > 0).then_some(())).await;
        client.batch_execute(&statements[0]).await.unwrap();
        backup.batch_execute("commit").await.unwrap();
    };
    let migrate = async {
        let (store, ()) = both(open(&url, 2), then_end_backup).await;
        is_migrated.store(true, Ordering::SeqCst);
        store.unwrap()
    };
    let (store, _) = tokio::time::timeout(Duration::from_secs(60), both(migrate, join_all(busy))).await.unwrap();
    assert_calls_go_on(&*store).await;
}

async fn number(client: &Client, sql: &str) -> i64 {
    client.query_one(sql, &[]).await.unwrap().get(0)
}

#[tokio::test]
async fn the_release_before_serves_our_calls_and_we_serve_its() {
    let url = new_database().await;
    let (store, old) = (open(&url, 2).await.unwrap(), connect(&url).await);
    let (store, replica) = (&*store, join(&*store).await);
    let (claim, run) = start(store, replica, "t").await;
    let count = async |rows: &str| number(&old, &format!("select count(*) from cogwheel.{rows}")).await;
    let settle = async |call: u32, id| count(&format!("settle('{run}', {call}, '{}', '')", Uuid::from_u128(id))).await;
    let opened = vec![wait(1, Awaits::Owner, run), wait(2, Awaits::Agent, run), tool_call(3, 1)];
    store.append(Append { opened, ..entry(claim, 1) }).await.unwrap();

    assert_eq!(count("waits where settled_by is null and kind <> 'agent' and request = 'request'").await, 1);
    assert_eq!([settle(1, 1).await, settle(1, 2).await, settle(3, 3).await], [1, 0, 0]);
    store.append(Append { opened: vec![wait(1, Awaits::Admin, run)], ..entry(claim, 2) }).await.unwrap();
    assert_eq!(settle(1, 1).await, 1, "a repeat");
    assert!(answer(store, run, 1, Awaits::Admin, 4).await);
    old.batch_execute("update cogwheel.waits set deadline = 0 where number = 2 and settled_by is null").await.unwrap();
    assert!(!answer(store, run, 2, Awaits::Agent, 5).await);
    assert_eq!(count("calls where not closed").await, 1, "only the proxy's call can be granted or overdue");

    // It hands call 1 to a proxy, gives up call 2, and has call 4 wait for the owner.
    let append = format!(
        "append_with_ties({}, {}, 3, '', 1, null, null, null, 9000, '{{}}', '{{}}', '{{}}', '{{1}}', '{{1}}',
                          '{{1, 2}}', '{{4}}', '{{600000}}', '{{{run}}}', '{{owner}}', '{{a}}', '{{null}}', '{{}}')",
        claim.thread.0, claim.epoch
    );
    count(&append).await;
    assert_eq!(posted(store).await, ["farewell 2"]);
    assert!(store.grant(CallAttempt { run, number: 1, attempt: 1 }, replica, LONG).await.unwrap());
    assert_eq!(count(&format!("deliver('{run}', 1, 1, '{}', false, '')", replica.0)).await, 1);
    assert_eq!((count("waits where number = 1 and request = ''").await, settle(1, 4).await), (2, 1));
    assert!(store.run(run).await.unwrap().unwrap().awaits_person);
    assert!(answer(store, run, 4, Awaits::Owner, 6).await);
    assert_eq!(signals(store, claim).await, 4);

    // Otherwise it would read every receipt whenever it reads a run.
    let explain = format!(
        "explain select from cogwheel.waits where root_run = '{run}' and settled_by is null and kind <> 'agent'"
    );
    let plan: String = old.query(&explain, &[]).await.unwrap().iter().map(|row| row.get::<_, &str>(0)).collect();
    assert!(!plan.contains("receipts"), "{plan}");
}
