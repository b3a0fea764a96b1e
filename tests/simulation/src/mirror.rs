//! A real Postgres that is asked all that the simulation's store is asked, at the same simulated time.

use std::fmt::Debug;
use std::sync::Arc;

use cogwheel_store::{ConnectOptions, Postgres, Result, Store};
use futures::future::BoxFuture;
use tokio::runtime::{Builder, Runtime};
use tokio_postgres::Client;
use uuid::Uuid;

const SIMULATED_CLOCK: &str = "
    create sequence public.clock;
    create or replace function cogwheel.now_ms() returns bigint language sql stable return pg_sequence_last_value('public.clock')";
const EMPTY_THE_TABLES: &str = "
    do $$ begin execute (
        select format('truncate %s restart identity', string_agg('cogwheel.' || tablename, ', ')) from pg_tables
        where schemaname = 'cogwheel' and tablename <> 'migrations');
    end $$;
    insert into cogwheel.catalogue values (0)";

/// These list rows in whatever order the database finds them.
const UNORDERED: [&str; 3] = ["renew", "overdue_calls", "claim_posts"];

pub(crate) struct Mirror {
    /// On the real clock. The simulated one stands still while this runs.
    tokio: Runtime,
    store: Postgres,
    admin: Client,
}

impl Mirror {
    /// A new database on the server that `TEST_POSTGRES_URL` names.
    pub(crate) fn new() -> Arc<Self> {
        let server =
            std::env::var("TEST_POSTGRES_URL").expect("TEST_POSTGRES_URL names a Postgres; tests/run starts one");
        let name = format!("simulation_{}", Uuid::new_v4().simple());
        let url = format!("{}/{name}?sslmode=disable", server.rsplit_once('/').unwrap().0);
        let tokio = Builder::new_current_thread().enable_all().build().unwrap();
        let (store, admin) = tokio.block_on(async {
            connect(&server).await.batch_execute(&format!("create database {name}")).await.unwrap();
            (Postgres::open(&url, 1).await.unwrap(), connect(&url).await)
        });
        let mirror = Self { tokio, store, admin };
        mirror.administer(SIMULATED_CLOCK);
        Arc::new(mirror)
    }

    pub(crate) fn administer(&self, sql: &str) {
        self.tokio.block_on(self.admin.batch_execute(sql)).unwrap();
    }

    pub(crate) fn empty(&self) {
        self.administer(EMPTY_THE_TABLES);
    }

    /// Says how Postgres's answer differs, if it does.
    pub(crate) fn compare<'a, T: Debug + Send>(
        &'a self,
        what: &str,
        now_ms: i64,
        request: &(impl Fn(&'a dyn Store) -> BoxFuture<'a, Result<T>> + Sync),
        expected: &Result<T>,
    ) -> Option<String> {
        let ask = async {
            self.admin.batch_execute(&format!("select setval('public.clock', {now_ms})")).await.unwrap();
            request(&self.store).await
        };
        // One Tokio runtime cannot be entered from another.
        let answer = std::thread::scope(|scope| scope.spawn(|| self.tokio.block_on(ask)).join().unwrap());
        let lines = |answer: &Result<T>| {
            let mut lines: Vec<_> = format!("{answer:#?}").lines().map(str::to_owned).collect();
            if UNORDERED.contains(&what) {
                lines.sort();
            }
            lines
        };
        (lines(&answer) != lines(expected))
            .then(|| format!("the stores disagree on {what}: SQLite gave {expected:?}, and Postgres {answer:?}"))
    }
}

async fn connect(url: &str) -> Client {
    let ConnectOptions { config, tls } = ConnectOptions::parse(url).unwrap();
    let (client, connection) = config.connect(tls).await.unwrap();
    tokio::spawn(connection);
    client
}
