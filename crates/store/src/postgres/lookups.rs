//! Each [`Lookup`] is a function, because a function keeps its plan even behind a pooler, and a prepared statement does
//! not. Its name follows from its text, so releases that run side by side each find their own.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::LazyLock;

use bytes::Bytes;

use super::wire::read_array;
use super::{MIGRATION_LOCK, Postgres};
use crate::Result;
use crate::queries::Lookup;
use crate::sql::{Column, Row, Sql, Value, mismatch};

struct Function {
    creation: String,
    call: String,
}

static FUNCTIONS: LazyLock<HashMap<Lookup, Function>> =
    LazyLock::new(|| Lookup::ALL.into_iter().map(|lookup| (lookup, Function::of(lookup))).collect());

impl Function {
    fn of(lookup: Lookup) -> Self {
        let (sql, types) = (lookup.sql(), lookup.parameters());
        let definition = format!(
            "({}) returns bytea language plpgsql stable
             set enable_seqscan = off set enable_bitmapscan = off set jit = off set plan_cache_mode = force_generic_plan
             as $$ begin return array_send(array(select answer from ({sql}) answer)); end $$",
            types.join(", ")
        );
        let mut hasher = DefaultHasher::new();
        definition.hash(&mut hasher);
        let name = format!("cogwheel.lookup_{:016x}", hasher.finish());
        let creation = format!(
            "do $creation$ begin
                if to_regproc('{name}') is null then
                    perform pg_advisory_xact_lock({MIGRATION_LOCK});
                    create or replace function {name}{definition};
                end if;
            end $creation$"
        );
        let arguments: Vec<_> = (1..=types.len()).map(|number| format!("${number}")).collect();
        Self { creation, call: format!("select {name}({})", arguments.join(", ")) }
    }
}

pub(super) fn creations() -> impl Iterator<Item = &'static str> {
    FUNCTIONS.values().map(|function| function.creation.as_str())
}

pub(super) async fn call(store: &Postgres, lookup: Lookup, params: Vec<Value>) -> Result<Vec<Row>> {
    let function = FUNCTIONS.get(&lookup).ok_or_else(mismatch)?;
    let rows: Bytes = store.first(&function.call, params).await?.ok_or_else(mismatch)?;
    read_array(&rows).map_err(|_| mismatch())?.into_iter().map(|row| Row::of(row).ok_or_else(mismatch)).collect()
}
