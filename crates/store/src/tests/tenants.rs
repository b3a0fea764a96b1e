//! What keeps one tenant's load from hurting others: trees of runs, suspects, sized reads, and the server's limits.

use super::*;
use crate::sql::Sql;

on_both!(
    a_tree_is_capped_and_one_cancel_stops_all_of_it,
    tokens_are_summed_below_each_ancestor,
    a_claim_counts_only_deaths_at_one_position,
    reads_leave_out_what_does_not_fit,
    posts_of_a_namespace_can_be_passed_over,
    an_undo_outlives_every_cancel,
);

async fn child(store: &dyn Store, root: Uuid, parent: Uuid, number: u32, by: Option<ReplicaId>) -> (Accepted, Uuid) {
    let opening = Some(Opening { thread: None, after: 0, entry: "first".into(), opened: Vec::new() });
    let claimant = by.map(|replica| Claimant { replica, journal_version: 1, opening });
    let ancestry = Some(Ancestry { parent, root, max_sub_agents: Some(3) });
    let accept = Accept { ancestry, claimant, ..message(&format!("helper/{}-{number}", parent.simple())) };
    (store.accept(accept.clone()).await.unwrap(), accept.run)
}

async fn a_tree_is_capped_and_one_cancel_stops_all_of_it(store: &dyn Store) {
    let replica = join(store).await;
    let ((_, root), (other, _)) = (start(store, replica, "root").await, start(store, replica, "other").await);
    let (_, middle) = child(store, root, root, 1, Some(replica)).await;
    let (Accepted::Started(leaf), _) = child(store, root, middle, 1, Some(replica)).await else { panic!("no leaf") };
    let (_, queued) = child(store, root, middle, 2, None).await;
    assert_eq!(child(store, root, root, 2, None).await.0, Accepted::TreeFull);

    assert_eq!(store.cancel(root).await.unwrap().len(), 4);

    let is_cancelling = async |claim| store.mail(claim, ANY_SIZE).await.unwrap().unwrap().cancelling;
    assert_eq!((is_cancelling(leaf).await, is_cancelling(other).await), (true, false));
    assert_eq!(status(store, queued).await, Some(RunStatus::Cancelled));
    assert_eq!(child(store, root, middle, 3, None).await.0, Accepted::ParentGone);
}

async fn an_undo_outlives_every_cancel(store: &dyn Store) {
    let replica = join(store).await;
    let (claim, run) = start(store, replica, "t").await;
    store.cancel(run).await.unwrap();
    let opened = vec![OpenCall { is_undo: true, ..tool_call(1, 1) }];
    let appended = store.append(Append { opened, takes_cancel: true, ..entry(claim, 1) }).await.unwrap();
    assert_eq!(appended, Appended::Kept { has_mail: false });

    store.cancel(run).await.unwrap();
    assert!(store.grant(CallAttempt { run, number: 1, attempt: 1 }, replica, LONG).await.unwrap());
    assert_eq!(store.cancel(run).await.unwrap()[0].stop, []);
}

async fn tokens_are_summed_below_each_ancestor(store: &dyn Store) {
    let replica = join(store).await;
    let ((claim, root), (_, other)) = (start(store, replica, "root").await, start(store, replica, "other").await);
    let [one, two] = [1, 2].map(Uuid::from_u128);
    let mut sums = Vec::new();
    for (ancestor, run, tokens) in [(root, one, 10), (root, two, 5), (root, one, 30), (root, one, 10), (other, one, 1)]
    {
        sums.push(store.spend(ancestor, run, tokens).await.unwrap());
    }
    assert_eq!(sums, [10, 15, 35, 35, 1]);
    store.erase(&key("root"), claim.thread, Erase::Delete, None).await.unwrap();
    assert_eq!(store.spend(root, one, 99).await.unwrap(), 0);
}

async fn a_claim_counts_only_deaths_at_one_position(store: &dyn Store) {
    let mut owner = join(store).await;
    start(store, owner, "t").await;
    let mut take_over = async || {
        store.evict(std::mem::replace(&mut owner, join(store).await)).await.unwrap();
        let claim = claim_all(store, owner).await[0];
        (claim, store.survey(claim).await.unwrap().unwrap())
    };
    assert_eq!(take_over().await.1, Survey { position: 1, bytes: 5, deaths: 1, was_loaded: true });
    assert_eq!([take_over().await.1.deaths, take_over().await.1.deaths], [2, 2]);
    store.suspect(take_over().await.0.thread, 3, false).await.unwrap();
    let (claim, survey) = take_over().await;
    assert_eq!((survey.deaths, survey.was_loaded), (3, false));

    store.append(Append { release: Release::For(Duration::ZERO), ..entry(claim, 1) }).await.unwrap();
    assert_eq!(take_over().await.1.deaths, 0);
}

async fn reads_leave_out_what_does_not_fit(store: &dyn Store) {
    let (claim, run) = start(store, join(store).await, "t").await;
    store.append(entry(claim, 1)).await.unwrap();
    for (room, expected) in [(4, 0), (11, 1), (12, 2)] {
        assert_eq!(store.entries(claim.thread, 1, 2, room).await.unwrap().len(), expected);
    }
    assert_eq!(store.entries_at(claim.thread, &[1, 2], 6).await.unwrap().len(), 1);

    for signal in ["one", "another", "x"] {
        store.tell(run, signal.into()).await.unwrap();
    }
    let read = async |room| store.mail(claim, room).await.unwrap().map(|it| (it.signals.len(), it.unread_bytes));
    assert_eq!([read(2).await, read(9).await, read(11).await], [(0, 3), (1, 7), (3, 0)].map(Some));
}

async fn posts_of_a_namespace_can_be_passed_over(store: &dyn Store) {
    let (claim, _) = start(store, join(store).await, "t").await;
    store.append(Append { posts: vec!["post".into()], ..entry(claim, 1) }).await.unwrap();
    let claimed = async |except: &str| store.claim_posts(9, LONG, &["zoo".into(), except.into()]).await.unwrap().len();
    assert_eq!([claimed("shop").await, claimed("other").await], [0, 1]);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_refused_connection_costs_none_of_the_others() {
    let (url, role) = (new_database().await, format!("role_{}", Uuid::new_v4().simple()));
    let database = url.rsplit('/').next().unwrap();
    administer(
        &url,
        &format!("create role {role} login connection limit 3; grant all on database {database} to {role}"),
    )
    .await;
    let store = Postgres::open(&url.replace("postgres@", &format!("{role}@")), 8).await.unwrap();

    let backend = || store.first::<i64>("select pg_backend_pid()::bigint from pg_sleep(0.01)", Vec::new());
    let backends = futures::future::join_all((0..60).map(|_| backend())).await;

    let backends: std::collections::BTreeSet<_> = backends.into_iter().map(Result::unwrap).collect();
    assert!(backends.len() <= 3, "{backends:?}");
}

#[tokio::test]
async fn a_role_that_may_write_the_tables_can_start_a_run() {
    let (url, role) = (new_database().await, format!("role_{}", Uuid::new_v4().simple()));
    let database = url.rsplit('/').next().unwrap();
    Postgres::open(&url, 1).await.unwrap();
    let grants = format!(
        "create role {role} login; grant all on database {database} to {role};
         grant all on schema cogwheel to {role}; grant all on all tables in schema cogwheel to {role}"
    );
    administer(&url, &grants).await;

    let store = Postgres::open(&url.replace("postgres@", &format!("{role}@")), 1).await.unwrap();
    let (_, run) = start(&store, join(&store).await, "t").await;
    assert_eq!(store.run(run).await.unwrap().unwrap().status, RunStatus::Running);
}

#[tokio::test]
async fn the_server_ends_a_long_statement_unless_the_url_says_otherwise() {
    let url = new_database().await;
    for (options, expected) in [("", "30s"), ("?options=-c%20statement_timeout%3D7s", "7s")] {
        let store = Postgres::open(&format!("{url}{options}"), 1).await.unwrap();
        assert_eq!(store.first::<String>("show statement_timeout", Vec::new()).await.unwrap().unwrap(), expected);
    }
}

#[tokio::test]
async fn a_large_table_gets_its_indexes_in_the_background_and_they_serve_every_filter() {
    let url = new_database().await;
    open(&url, 1).await.unwrap();
    let fill = "
        drop index cogwheel.runs_by_agent, cogwheel.runs_by_status;
        insert into cogwheel.threads (namespace, identity, end_user, name, agent, updated_at) values ('shop', 'app', '', 't', 'a', 1);
        insert into cogwheel.runs (id, thread_id, created_at, ended_at, status, namespace, identity, end_user, agent)
        select gen_random_uuid(), 1, 1, 2, 'done', 'shop', 'app', '', 'a' from generate_series(1, 20000);
        analyze";
    administer(&url, fill).await;
    let store = Postgres::open(&url, 1).await.unwrap();
    let count = async |sql: &str| store.first::<i64>(sql, Vec::new()).await.unwrap().unwrap();
    let built =
        "select count(*) from pg_index where indisvalid and indexrelid::regclass::text ~ 'runs_by_(agent|status)'";
    eventually(async || (count(built).await == 2).then_some(())).await;

    // This counts what the transaction itself has read.
    store.execute("begin", Vec::new()).await.unwrap();
    let statuses = [RunStatus::Queued, RunStatus::Running, RunStatus::Failed, RunStatus::Cancelled];
    let filters = statuses.map(|status| RunFilter { status: Some(status), ..RunFilter::default() });
    let others = [
        RunFilter { agent: Some("b"), ..RunFilter::default() },
        RunFilter { end_user: Some("b"), ..RunFilter::default() },
    ];
    let read = "select seq_tup_read + idx_tup_fetch from pg_stat_xact_user_tables where relname = 'runs'";
    let before = count(read).await;
    for filter in filters.into_iter().chain(others) {
        for of in [RunsOf::Namespace("shop"), RunsOf::Owner(&key("t").owner)] {
            assert_eq!(store.runs(of, filter, None, 50).await.unwrap(), []);
        }
    }
    assert!(count(read).await - before < 100);
}
