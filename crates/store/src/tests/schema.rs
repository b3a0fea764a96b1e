//! `schema/` says what the migrations lead to.

use std::collections::BTreeSet;

use super::*;
use crate::sql::Sql;

const TABLES: &str = include_str!("../../schema/tables.sql");
const FUNCTIONS: &str = include_str!("../../schema/functions.sql");

/// What the migrations keep only for the release before. Each has the name that its lines start with.
const FOR_THE_RELEASE_BEFORE: [&str; 10] = [
    "function accept_2",
    "function append",
    "function append_many",
    "function append_with_ties",
    "function change_wait",
    "function deliver",
    "function erase",
    "function grant_many",
    "function settle",
    "function start_many",
];

const EVERYTHING: &str = "
    with tables as (select * from pg_class where relnamespace = 'cogwheel'::regnamespace and relkind in ('r', 'c') and relname <> 'migrations')
    select format('table %s: %s', relname, reloptions) from tables
    union all
    select format('column %s: %s', relname, (
        row_number() over (partition by relname order by attnum), attname, atttypid::regtype, attnotnull, attidentity,
        attcollation::regcollation, pg_get_expr(adbin, adrelid)))
    from tables t join pg_attribute on attrelid = t.oid left join pg_attrdef on (adrelid, adnum) = (attrelid, attnum)
    where attnum > 0 and not attisdropped
    union all
    select format('constraint %s: %s', relname, pg_get_constraintdef(c.oid)) from tables t join pg_constraint c on conrelid = t.oid
    union all
    select format('index %s: %s', relname, pg_get_indexdef(indexrelid)) from tables t join pg_index on indrelid = t.oid
    union all
    select format('trigger %s: %s', relname, pg_get_triggerdef(g.oid)) from tables t join pg_trigger g on tgrelid = t.oid where not tgisinternal
    union all
    select format('function %s: %s', proname, pg_get_functiondef(oid)) from pg_proc
    where pronamespace = 'cogwheel'::regnamespace and proname not like 'lookup\\_%'";

/// What SQLite can have in common with Postgres. It keys some tables by their serial instead, as that is how it counts.
const SHARED_ON_POSTGRES: &str = "
    select format('%s.%s %s', table_name, column_name, is_nullable = 'YES') from information_schema.columns where table_schema = 'cogwheel'
    union all
    select format('%s on %s(%s)', indexname, tablename, case when indexdef !~ 'substr' then substring(indexdef from '\\((.*?)\\)') end) from pg_indexes
    where schemaname = 'cogwheel' and indexname not like '%\\_pkey' and indexname not like '%\\_name\\_key'
    union all select 'inbox_by_thread on inbox(thread_id, id)'";
const SHARED_ON_SQLITE: &str = "
    select t.name || '.' || c.name || iif(c.\"notnull\" or c.pk, ' f', ' t') from sqlite_schema t, pragma_table_info(t.name) c
    where t.type = 'table' and t.name not in ('migrations', 'sqlite_sequence')
    union all
    select name || ' on ' || tbl_name || '(' || (select coalesce(group_concat(name, ', '), '') from pragma_index_info(i.name)) || ')'
    from sqlite_schema i where type = 'index' and sql is not null";

async fn as_written() -> String {
    let url = new_database().await;
    administer(&url, &format!("create schema cogwheel; {TABLES} do $all$ begin {FUNCTIONS} end $all$")).await;
    url
}

async fn describe(url: &str, query: &str) -> BTreeSet<String> {
    connect(url).await.query(query, &[]).await.unwrap().iter().map(|row| row.get(0)).collect()
}

#[tokio::test]
async fn the_migrations_of_postgres_lead_to_the_schema() {
    let url = new_database().await;
    open(&url, 1).await.unwrap();
    let (migrated, written) = (describe(&url, EVERYTHING).await, describe(&as_written().await, EVERYTHING).await);

    assert_eq!(written.difference(&migrated).collect::<Vec<_>>(), [""; 0]);
    let mut surplus: Vec<_> = migrated.difference(&written).filter_map(|line| line.split(':').next()).collect();
    surplus.sort_unstable();
    assert_eq!(surplus, FOR_THE_RELEASE_BEFORE);
}

#[tokio::test]
async fn the_migrations_of_sqlite_lead_to_the_same_columns_and_indexes() {
    let migrated = Sqlite::in_memory(|| 0).unwrap().all::<String>(SHARED_ON_SQLITE, Vec::new()).await.unwrap();
    let (migrated, written) = (BTreeSet::from_iter(migrated), describe(&as_written().await, SHARED_ON_POSTGRES).await);
    assert_eq!(migrated.symmetric_difference(&written).collect::<Vec<_>>(), [""; 0]);
}
