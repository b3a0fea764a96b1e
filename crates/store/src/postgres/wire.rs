//! Values in Postgres's binary format. The driver would look up each of our composite types with a prepared statement,
//! which a transaction pooler does not allow.

use std::error::Error;

use bytes::{Buf, BufMut, Bytes, BytesMut};
use tokio_postgres::types::{FromSql, IsNull, Kind, ToSql, Type, to_sql_checked};

use crate::sql::Value;

type Coded<T> = Result<T, Box<dyn Error + Send + Sync>>;

/// Inside an array or a composite, Postgres takes any id but a built-in type's for that of the type which it expects.
const EXPECTED_TYPE: u32 = u32::MAX;

impl Value {
    /// `None` leaves it to Postgres.
    pub(super) fn postgres_type(&self) -> Option<Type> {
        match self {
            Self::Int(_) => Some(Type::INT8),
            Self::Bool(_) => Some(Type::BOOL),
            Self::Text(_) => Some(Type::TEXT),
            Self::Bytes(_) => Some(Type::BYTEA),
            Self::Id(_) => Some(Type::UUID),
            Self::Null | Self::Array(_) | Self::Composite(_) => None,
        }
    }

    /// As an item of an array, these bytes stand for it, and cost nothing to clone.
    pub(super) fn encoded(&self, capacity: usize) -> Coded<Self> {
        let mut out = BytesMut::with_capacity(capacity);
        self.to_sql(&Type::UNKNOWN, &mut out)?;
        Ok(Self::Bytes(out.freeze()))
    }

    fn put_with_length(&self, out: &mut BytesMut) -> Coded<()> {
        let start = out.len();
        out.put_i32(-1);
        if let IsNull::No = self.to_sql(&Type::UNKNOWN, out)? {
            let length = i32::try_from(out.len() - start - 4)?;
            out[start..start + 4].copy_from_slice(&length.to_be_bytes());
        }
        Ok(())
    }
}

impl ToSql for Value {
    fn to_sql(&self, _: &Type, out: &mut BytesMut) -> Coded<IsNull> {
        match self {
            Self::Null => return Ok(IsNull::Yes),
            Self::Int(number) => out.put_i64(*number),
            Self::Bool(flag) => out.put_u8((*flag).into()),
            Self::Text(text) => out.put_slice(text.as_bytes()),
            Self::Bytes(bytes) => out.put_slice(bytes),
            Self::Id(id) => out.put_slice(id.as_bytes()),
            Self::Array(items) => {
                // Dimensions, flags, the items' type, their count, and the index of the first.
                [1, 0, EXPECTED_TYPE, items.len().try_into()?, 1].into_iter().for_each(|word| out.put_u32(word));
                items.iter().try_for_each(|item| item.put_with_length(out))?;
            }
            Self::Composite(fields) => {
                out.put_u32(fields.len().try_into()?);
                for field in fields {
                    out.put_u32(field.postgres_type().map_or(EXPECTED_TYPE, |kind| kind.oid()));
                    field.put_with_length(out)?;
                }
            }
        }
        Ok(IsNull::No)
    }

    fn accepts(_: &Type) -> bool {
        true
    }

    to_sql_checked!();
}

impl FromSql<'_> for Value {
    fn from_sql(kind: &Type, mut raw: &[u8]) -> Coded<Self> {
        Ok(match *kind {
            Type::INT8 => Self::Int(FromSql::from_sql(kind, raw)?),
            Type::BOOL => Self::Bool(FromSql::from_sql(kind, raw)?),
            Type::UUID => Self::Id(FromSql::from_sql(kind, raw)?),
            Type::BYTEA => Self::Bytes(Bytes::copy_from_slice(raw)),
            Type::RECORD => {
                let fields = (0..raw.try_get_u32()?).map(|_| take_with_length(raw.try_get_u32()?, &mut raw));
                Self::Composite(fields.collect::<Coded<_>>()?)
            }
            _ if matches!(kind.kind(), Kind::Array(_)) => Self::Array(read_array(raw)?),
            _ => Self::Text(FromSql::from_sql(kind, raw)?),
        })
    }

    fn from_sql_null(_: &Type) -> Coded<Self> {
        Ok(Self::Null)
    }

    fn accepts(_: &Type) -> bool {
        true
    }
}

pub(super) fn read_array(mut raw: &[u8]) -> Coded<Vec<Value>> {
    let (dimensions, _flags, kind) = (raw.try_get_u32()?, raw.try_get_u32()?, raw.try_get_u32()?);
    let (count, _first) = if dimensions == 0 { (0, 0) } else { (raw.try_get_u32()?, raw.try_get_u32()?) };
    (0..count).map(|_| take_with_length(kind, &mut raw)).collect()
}

fn take_with_length(kind: u32, raw: &mut &[u8]) -> Coded<Value> {
    let Ok(length) = usize::try_from(raw.try_get_i32()?) else { return Ok(Value::Null) };
    Value::from_sql(
        &Type::from_oid(kind).unwrap_or(Type::RECORD),
        raw.split_off(..length).ok_or("a value is cut short")?,
    )
}
