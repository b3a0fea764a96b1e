//! Builds one `select` of several function calls, whose parameters are arrays.

use std::fmt::Write;

use tokio_postgres::types::{ToSql, Type};
use uuid::Uuid;

use crate::postgres::Param;

pub(super) struct Argument<'a>(Box<dyn ToSql + Send + Sync + 'a>, Type);

pub(super) trait Cell: ToSql + Send + Sync {
    const ARRAY: Type;
}

impl Cell for i64 {
    const ARRAY: Type = Type::INT8_ARRAY;
}

impl Cell for bool {
    const ARRAY: Type = Type::BOOL_ARRAY;
}

impl Cell for Uuid {
    const ARRAY: Type = Type::UUID_ARRAY;
}

impl Cell for &str {
    const ARRAY: Type = Type::TEXT_ARRAY;
}

impl Cell for &[u8] {
    const ARRAY: Type = Type::BYTEA_ARRAY;
}

impl<T: Cell> Cell for Option<T> {
    const ARRAY: Type = T::ARRAY;
}

pub(super) fn column<'a, R: Copy, C: Cell + 'a>(rows: &[R], cell: impl Fn(R) -> C) -> Argument<'a> {
    Argument(Box::new(rows.iter().copied().map(cell).collect::<Vec<_>>()), C::ARRAY)
}

pub(super) fn number(value: i64) -> Argument<'static> {
    Argument(Box::new(value), Type::INT8)
}

#[derive(Default)]
pub(super) struct Statement<'a> {
    sql: String,
    arguments: Vec<Argument<'a>>,
}

impl<'a> Statement<'a> {
    pub(super) fn call(&mut self, function: &str, arguments: impl IntoIterator<Item = Argument<'a>>) {
        self.select(function);
        for (index, argument) in arguments.into_iter().enumerate() {
            self.arguments.push(argument);
            _ = write!(self.sql, "{}${}", if index == 0 { '(' } else { ',' }, self.arguments.len());
        }
        self.sql.push(')');
    }

    /// Keeps the column of a function that has nothing to do.
    pub(super) fn skip(&mut self) {
        self.select("null");
    }

    fn select(&mut self, expression: &str) {
        self.sql += if self.sql.is_empty() { "select " } else { ", " };
        self.sql += expression;
    }

    pub(super) fn sql(&self) -> &str {
        &self.sql
    }

    pub(super) fn params(&self) -> Vec<Param<'_>> {
        self.arguments.iter().map(|Argument(value, kind)| (&**value as _, kind.clone())).collect()
    }
}
