//! The little that shared statements need from a back end: typed parameters in, rows out.

use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use uuid::Uuid;

use crate::{Error, ReplicaId, Result, RunStatus, ThreadId, WaitKind};

#[async_trait]
pub trait Sql: Send + Sync {
    /// `sql` is written for Postgres, in the subset that SQLite shares.
    async fn query(&self, sql: &str, params: Vec<Value>) -> Result<Vec<Row>>;
}

/// Postgres needs a parameter's type even when it is null.
#[derive(Clone, Debug)]
pub enum Value {
    Int(Option<i64>),
    Bool(Option<bool>),
    Text(Option<String>),
    Bytes(Option<Bytes>),
    Id(Option<Uuid>),
}

macro_rules! values {
    ($($value:expr),* $(,)?) => { vec![$($crate::sql::Value::from($value)),*] };
}
pub(crate) use values;

macro_rules! into_value {
    ($($type:ty => $variant:ident($convert:expr)),* $(,)?) => {$(
        impl From<Option<$type>> for Value {
            fn from(value: Option<$type>) -> Self {
                Self::$variant(value.map($convert))
            }
        }

        impl From<$type> for Value {
            fn from(value: $type) -> Self {
                Some(value).into()
            }
        }
    )*};
}

into_value! {
    i64 => Int(|number| number),
    u32 => Int(i64::from),
    u64 => Int(|number| i64::try_from(number).unwrap_or(i64::MAX)),
    Duration => Int(milliseconds),
    ThreadId => Int(|id| id.0),
    bool => Bool(|flag| flag),
    &str => Text(str::to_owned),
    &String => Text(String::clone),
    RunStatus => Text(|status| status.as_str().to_owned()),
    Bytes => Bytes(|bytes| bytes),
    Uuid => Id(|id| id),
    ReplicaId => Id(|id| id.0),
}

/// Capped, so that adding it to the time cannot overflow.
pub(crate) fn milliseconds(duration: Duration) -> i64 {
    i64::try_from(duration.as_millis()).unwrap_or(i64::MAX).min(i64::MAX / 2)
}

/// Its columns are taken in order. `None` is null.
pub struct Row(pub(crate) std::vec::IntoIter<Option<Value>>);

impl Row {
    pub(crate) fn take<T: Column>(&mut self) -> Result<T> {
        self.optional()?.ok_or_else(mismatch)
    }

    pub(crate) fn optional<T: Column>(&mut self) -> Result<Option<T>> {
        self.0.next().ok_or_else(mismatch)?.map(|value| T::read(value).ok_or_else(mismatch)).transpose()
    }
}

pub(crate) fn mismatch() -> Error {
    Error::Setup("the database's tables are not as this release's migrations left them".into())
}

pub(crate) trait Column: Sized {
    fn read(value: Value) -> Option<Self>;
}

macro_rules! columns {
    ($($type:ty { $($pattern:pat => $value:expr),* }),* $(,)?) => {$(
        impl Column for $type {
            fn read(value: Value) -> Option<Self> {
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
    i64 { Value::Int(number) => number },
    u64 { Value::Int(number) => number?.try_into().ok() },
    u32 { Value::Int(number) => number?.try_into().ok() },
    ThreadId { Value::Int(number) => number.map(ThreadId) },
    bool { Value::Bool(flag) => flag, Value::Int(number) => Some(number? != 0) },
    String { Value::Text(text) => text },
    RunStatus { Value::Text(Some(text)) => RunStatus::ALL.into_iter().find(|status| status.as_str() == text) },
    WaitKind { Value::Text(Some(text)) => WaitKind::ALL.into_iter().find(|kind| kind.as_str() == text) },
    Bytes { Value::Bytes(bytes) => bytes },
    Uuid { Value::Id(id) => id, Value::Bytes(bytes) => Uuid::from_slice(&bytes?).ok() },
}

impl Column for ReplicaId {
    fn read(value: Value) -> Option<Self> {
        Uuid::read(value).map(Self)
    }
}
