//! The Postgres back end. Statements are unnamed and take one round trip, so a transaction pooler works.

mod batch;
mod connect;
mod connector;
mod indexes;
mod lookups;
pub(crate) mod migrate;
mod pool;
mod servers;
mod transactions;
mod wire;

use std::time::Duration;

use async_trait::async_trait;
use tokio::time::timeout;
use tokio_postgres::error::SqlState;

pub use connect::ConnectOptions;

use self::batch::Batches;
use self::connector::Connector;
use self::pool::Pool;
use crate::queries::Lookup;
use crate::sql::{Row, Sql, Value};
use crate::{Error, Migration, Result, Source, check_readable};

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
        Self::open_from(&Source::Url(url.into()), connections).await
    }

    pub(crate) async fn open_from(source: &Source, connections: usize) -> Result<Self> {
        let connector = Connector::new(source).await?;
        let pool =
            timeout(STATEMENT_TIMEOUT, Pool::connect(&connector, connections)).await.map_err(|_| timed_out())??;
        let store = Self { batches: Batches::new(pool.clone()), renewals: pool.another(1)?, pool };
        timeout(MIGRATION_TIMEOUT, store.migrate()).await.map_err(|_| timed_out())??;
        indexes::add_missing(&store, connector.without_statement_timeout()).await?;
        Ok(store)
    }

    async fn migrate(&self) -> Result<()> {
        let connection = self.pool.for_setup().await?;
        for migration in MIGRATIONS {
            migrate::apply(&connection.client, migration, migrate::MAX_TRIES).await?;
        }
        drop(connection);
        let needed = self.first("select max(readable_by) from cogwheel.migrations", Vec::new()).await?;
        check_readable(MIGRATIONS, needed.unwrap_or(0))?;
        let connection = self.pool.for_setup().await?;
        for creation in lookups::creations() {
            connection.client.batch_execute(creation).await.map_err(|error| classify(&error))?;
        }
        Ok(())
    }
}

#[async_trait]
impl Sql for Postgres {
    const SKIP_LOCKED: &str = "for update skip locked";
    const LOCK_THREAD: &str = "for share of t";
    const JOINED_PARTS: &str = "string_agg(part, '')";
    const RANDOM_BELOW_ZERO: &str = "-1 - cast(random() * 1e18 as bigint)";

    async fn query(&self, sql: &str, params: Vec<Value>) -> Result<Vec<Row>> {
        self.pool.request(STATEMENT_TIMEOUT, sql, &params).await
    }

    async fn look_up(&self, lookup: Lookup, params: Vec<Value>) -> Result<Vec<Row>> {
        lookups::call(self, lookup, params).await
    }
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
