//! The little that shared statements need from a back end: typed parameters in, records out.

use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use uuid::Uuid;

use crate::queries::Lookup;
use crate::*;

#[async_trait]
pub trait Sql: Send + Sync {
    /// The clause that keeps two claimants of rows from waiting for each other.
    const SKIP_LOCKED: &str;
    /// Makes a select wait for whoever is changing the thread `t`, and keeps them out until it is over.
    const LOCK_THREAD: &str;

    /// Selects the bytes of the column `part` in as few rows as it can.
    const JOINED_PARTS: &str;
    /// A whole number.
    const RANDOM_BELOW_ZERO: &str;

    /// `sql` is written for Postgres, in the subset that SQLite shares.
    async fn query(&self, sql: &str, params: Vec<Value>) -> Result<Vec<Row>>;

    async fn look_up(&self, lookup: Lookup, params: Vec<Value>) -> Result<Vec<Row>> {
        self.query(&lookup.sql(), params).await
    }

    /// Removes what has been deleted from the files too, where that is ours to do.
    async fn scrub(&self) -> Result<()> {
        Ok(())
    }

    async fn execute(&self, sql: &str, params: Vec<Value>) -> Result<()> {
        self.query(sql, params).await.map(drop)
    }

    async fn all<T: Record>(&self, sql: &str, params: Vec<Value>) -> Result<Vec<T>> {
        read_all(self.query(sql, params).await?)
    }

    async fn first<T: Record>(&self, sql: &str, params: Vec<Value>) -> Result<Option<T>> {
        Ok(self.all(sql, params).await?.into_iter().next())
    }
}

#[derive(Clone, Debug)]
pub enum Value {
    Null,
    Int(i64),
    Bool(bool),
    Text(String),
    Bytes(Bytes),
    Id(Uuid),
    /// Only Postgres has these two.
    Array(Vec<Value>),
    Composite(Vec<Value>),
}

macro_rules! values {
    ($($value:expr),* $(,)?) => { vec![$($crate::sql::Value::from($value)),*] };
}
pub(crate) use values;

pub(crate) fn owned_by(owner: &Owner, then: Vec<Value>) -> Vec<Value> {
    joined([values![&owner.namespace, &owner.identity, &owner.end_user], then])
}

/// Unlike `concat`, it copies no text.
pub(crate) fn joined<const N: usize>(parts: [Vec<Value>; N]) -> Vec<Value> {
    let mut all = Vec::with_capacity(parts.iter().map(Vec::len).sum());
    parts.into_iter().for_each(|mut part| all.append(&mut part));
    all
}

macro_rules! parameters {
    ($($type:ty: $from:pat => $value:expr),* $(,)?) => {$(
        impl From<$type> for Value {
            fn from($from: $type) -> Self {
                $value
            }
        }
    )*};
}

parameters! {
    i64: number => Self::Int(number),
    u32: number => Self::Int(number.into()),
    u64: number => Self::Int(number.try_into().unwrap_or(i64::MAX)),
    Duration: duration => Self::Int(milliseconds(duration)),
    ThreadId: ThreadId(id) => Self::Int(id),
    bool: flag => Self::Bool(flag),
    &str: text => Self::Text(text.into()),
    &String: text => Self::Text(text.into()),
    RunStatus: status => status.as_str().into(),
    Awaits: awaits => awaits.as_str().into(),
    Bytes: bytes => Self::Bytes(bytes),
    Uuid: id => Self::Id(id),
    ReplicaId: ReplicaId(id) => Self::Id(id),
}

impl<T: Into<Value>> From<Option<T>> for Value {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, T::into)
    }
}

impl<T: Into<Value>> From<Vec<T>> for Value {
    fn from(items: Vec<T>) -> Self {
        Self::Array(items.into_iter().map(T::into).collect())
    }
}

/// Capped, so that adding it to the time cannot overflow.
pub(crate) fn milliseconds(duration: Duration) -> i64 {
    i64::try_from(duration.as_millis()).unwrap_or(i64::MAX).min(i64::MAX / 2)
}

/// Its columns are taken in order.
pub struct Row(pub(crate) std::vec::IntoIter<Value>);

impl Row {
    pub(crate) fn take<T: Record>(&mut self) -> Result<T> {
        T::read(self)
    }
}

pub(crate) fn read_all<T: Record>(rows: Vec<Row>) -> Result<Vec<T>> {
    rows.into_iter().map(|mut row| row.take()).collect()
}

pub(crate) fn mismatch() -> Error {
    Error::Setup("the database's tables are not as this release's migrations left them".into())
}

/// What is read from one column.
pub trait Column: Sized {
    fn of(value: Value) -> Option<Self>;
}

macro_rules! columns {
    ($($type:ty { $($pattern:pat => $value:expr),* }),* $(,)?) => {$(
        impl Column for $type {
            fn of(value: Value) -> Option<Self> {
                match value {
                    $($pattern => $value,)*
                    _ => None,
                }
            }
        }
    )*};
}

// SQLite has no types for flags and ids.
columns! {
    i64 { Value::Int(number) => Some(number) },
    u64 { Value::Int(number) => number.try_into().ok() },
    u32 { Value::Int(number) => number.try_into().ok() },
    ThreadId { Value::Int(number) => Some(Self(number)) },
    bool { Value::Bool(flag) => Some(flag), Value::Int(number) => Some(number != 0) },
    String { Value::Text(text) => Some(text) },
    RunStatus { Value::Text(text) => Self::ALL.into_iter().find(|status| status.as_str() == text) },
    Awaits { Value::Text(text) => Self::ALL.into_iter().find(|awaits| awaits.as_str() == text) },
    Bytes { Value::Bytes(bytes) => Some(bytes) },
    Uuid { Value::Id(id) => Some(id), Value::Bytes(bytes) => Self::from_slice(&bytes).ok() },
    ReplicaId { id @ (Value::Id(_) | Value::Bytes(_)) => Uuid::of(id).map(Self) },
    Vec<u32> { Value::Array(items) => items.into_iter().map(u32::of).collect() },
    Row { Value::Composite(fields) => Some(Self(fields.into_iter())) },
}

impl<T: Column> Column for Option<T> {
    fn of(value: Value) -> Option<Self> {
        if matches!(value, Value::Null) { Some(None) } else { T::of(value).map(Some) }
    }
}

/// What is read from a row's next columns.
pub trait Record: Sized {
    fn read(row: &mut Row) -> Result<Self>;
}

impl<T: Column> Record for T {
    fn read(row: &mut Row) -> Result<Self> {
        row.0.next().and_then(T::of).ok_or_else(mismatch)
    }
}

impl<A: Record, B: Record> Record for (A, B) {
    fn read(row: &mut Row) -> Result<Self> {
        Ok((row.take()?, row.take()?))
    }
}

/// Names the fields of each struct in the order in which statements select them.
macro_rules! records {
    ($($type:ty { $($field:ident),* })*) => {$(
        impl $crate::sql::Record for $type {
            fn read(row: &mut $crate::sql::Row) -> $crate::Result<Self> {
                Ok(Self { $($field: row.take()?),* })
            }
        }
    )*};
}
pub(crate) use records;
