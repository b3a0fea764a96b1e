//! The Postgres back end. Statements are unnamed and take one round trip, so a transaction pooler works.

mod batch;
mod connect;
mod transactions;
mod wire;

use std::time::Duration;

use async_trait::async_trait;
use deadpool_postgres::{Manager, Object, Pool, QueueMode};
use tokio::time::timeout;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::Type;

pub use connect::ConnectOptions;

use self::batch::Batches;
use crate::sql::{Row, Sql, Value, mismatch};
use crate::{Error, Migration, Result, check_readable};

pub(crate) const MIGRATIONS: &[Migration] = &[
    Migration {
        version: 1,
        readable_by: 1,
        sql: concat!(
            include_str!("../../migrations/postgres/0001_tables.sql"),
            include_str!("../../migrations/postgres/0001_functions.sql")
        ),
    },
    Migration { version: 2, readable_by: 1, sql: include_str!("../../migrations/postgres/0002_waits.sql") },
    Migration { version: 3, readable_by: 1, sql: include_str!("../../migrations/postgres/0003_batches.sql") },
    Migration { version: 4, readable_by: 1, sql: include_str!("../../migrations/postgres/0004_retention.sql") },
    Migration {
        version: 5,
        readable_by: 4,
        sql: concat!(
            include_str!("../../migrations/postgres/0005_calls.sql"),
            include_str!("../../schema/functions.sql")
        ),
    },
];

/// "cogwheel" in ASCII.
const MIGRATION_LOCK: i64 = 0x636f_6777_6865_656c;
const MIGRATION_TIMEOUT: Duration = Duration::from_secs(600);
const STATEMENT_TIMEOUT: Duration = Duration::from_secs(10);
/// Short, so that a dead connection costs less than a lease.
const RENEWAL_TIMEOUT: Duration = Duration::from_secs(2);

pub struct Postgres {
    pool: Pool,
    /// A connection of its own, so that a busy pool never costs the lease.
    renewals: Pool,
    batches: Batches,
}

impl Postgres {
    pub async fn open(url: &str, connections: usize) -> Result<Self> {
        let ConnectOptions { config, tls } = ConnectOptions::parse(url)?;
        let pool = |size: usize| {
            let pool = Pool::builder(Manager::new(config.clone(), tls.clone())).max_size(size.max(1));
            // The connection that was used last has its plans and pages at hand.
            pool.queue_mode(QueueMode::Lifo).build().map_err(|error| Error::Setup(error.to_string()))
        };
        let (pool, renewals) = (pool(connections)?, pool(1)?);
        let store = Self { batches: Batches::new(pool.clone()), pool, renewals };
        timeout(MIGRATION_TIMEOUT, store.migrate()).await.map_err(|_| timed_out())??;
        Ok(store)
    }

    async fn migrate(&self) -> Result<()> {
        let client = timeout(STATEMENT_TIMEOUT, self.pool.get()).await.map_err(|_| timed_out())?;
        let client = client.map_err(|error| match error {
            deadpool_postgres::PoolError::Backend(error) => classify(&error),
            error => unavailable(error),
        })?;
        for Migration { version, readable_by, sql } in MIGRATIONS {
            // The lock ends with the statement's transaction, not with the connection.
            let statement = format!(
                "do $migration$ begin
                    perform pg_advisory_xact_lock({MIGRATION_LOCK});
                    if not exists (select from pg_namespace where nspname = 'cogwheel') then
                        create schema cogwheel;
                    end if;
                    if not exists (select from pg_tables where schemaname = 'cogwheel' and tablename = 'migrations') then
                        create table cogwheel.migrations (
                            version bigint primary key, readable_by bigint not null, applied_at timestamptz not null default now());
                    end if;
                    if not exists (select from cogwheel.migrations where version = {version}) then
                        {sql}
                        insert into cogwheel.migrations values ({version}, {readable_by});
                    end if;
                end $migration$"
            );
            client.batch_execute(&statement).await.map_err(|error| classify(&error))?;
        }
        drop(client);
        let needed = self.first("select max(readable_by) from cogwheel.migrations", Vec::new()).await?;
        check_readable(MIGRATIONS, needed.unwrap_or(0))
    }
}

#[async_trait]
impl Sql for Postgres {
    const SKIP_LOCKED: &str = "for update skip locked";
    const LOCK_THREAD: &str = "for share of t";

    async fn query(&self, sql: &str, params: Vec<Value>) -> Result<Vec<Row>> {
        request(&self.pool, STATEMENT_TIMEOUT, sql, &params).await
    }
}

/// A connection whose statement did not finish may be dead, so it is not used again.
struct Lent(Option<Object>);

impl Drop for Lent {
    fn drop(&mut self) {
        drop(self.0.take().map(Object::take));
    }
}

async fn request(pool: &Pool, limit: Duration, sql: &str, params: &[Value]) -> Result<Vec<Row>> {
    let params: Vec<_> =
        params.iter().map(|value| (value as _, value.postgres_type().unwrap_or(Type::UNKNOWN))).collect();
    let statement = async {
        let mut lent = Lent(None);
        let client = lent.0.insert(pool.get().await.map_err(unavailable)?);
        let rows = client.query_typed(sql, &params).await.map_err(|error| failed(&error));
        // Any other error costs the connection: a server that a failover made read-only is left by reconnecting.
        if matches!(rows, Ok(_) | Err(Error::Rejected(_))) {
            drop(lent.0.take());
        }
        rows
    };
    let rows = timeout(limit, statement).await.map_err(|_| timed_out()).flatten();
    if matches!(rows, Err(Error::Unavailable(_))) {
        // The idle connections went the same way, and each would cost another time-out to find out.
        pool.retain(|_, _| false);
    }
    rows?.iter().map(convert).collect()
}

fn convert(row: &tokio_postgres::Row) -> Result<Row> {
    let cells = (0..row.len()).map(|index| row.try_get(index).map_err(|_| mismatch()));
    Ok(Row(cells.collect::<Result<Vec<_>>>()?.into_iter()))
}

/// At start, tells a mistake in the settings from a database that is not up yet.
fn classify(error: &tokio_postgres::Error) -> Error {
    let cause = causes(error);
    let remedy = match error.code() {
        Some(&SqlState::INVALID_PASSWORD | &SqlState::INVALID_AUTHORIZATION_SPECIFICATION) => {
            "check the user and password in its URL"
        }
        Some(&SqlState::INVALID_CATALOG_NAME) => "create it, or correct its name in the URL",
        Some(&SqlState::INSUFFICIENT_PRIVILEGE) => "let the user create the schema `cogwheel`, or own it",
        Some(code) if code.code().starts_with("42") => {
            "Cogwheel needs Postgres 14 or later, and the schema `cogwheel` to itself"
        }
        None if cause.contains("certificate") || cause.contains("does not support TLS") => {
            "check sslmode and sslrootcert in its URL"
        }
        _ => return Error::Unavailable(cause),
    };
    Error::Setup(format!("the database cannot be used ({cause}): {remedy}"))
}

/// Class 22 is bad data. Class 23 is tried again: the loser of a race for a unique key is then seen to be a repeat. So
/// is class 54, a limit of Postgres, which includes its stop before transaction ids wrap around.
fn failed(error: &tokio_postgres::Error) -> Error {
    match error.code().and_then(|code| code.code().get(..2)) {
        Some("22") => Error::Rejected(causes(error)),
        _ => Error::Unavailable(causes(error)),
    }
}

fn unavailable(error: impl std::error::Error + 'static) -> Error {
    Error::Unavailable(causes(&error))
}

fn timed_out() -> Error {
    Error::Unavailable("it did not answer in time".into())
}

/// The innermost cause says the most. A server's error is given without its detail, which may quote a row.
fn causes(error: &(dyn std::error::Error + 'static)) -> String {
    let innermost = std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error);
    match innermost.downcast_ref::<tokio_postgres::error::DbError>() {
        Some(error) => error.message().to_owned(),
        None => innermost.to_string(),
    }
}
