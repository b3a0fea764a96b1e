//! Reads a SQLite file's tables.

use cogwheel_small_sql::Dialect;
use rusqlite::Connection;

use crate::schema::{Column, Kind, MAX_COLUMNS, Schema, Table};

const TABLES: &str = r"
    SELECT name, type = 'view' FROM pragma_table_list
    WHERE schema = 'main' AND type != 'shadow' AND name NOT LIKE 'sqlite\_%' ESCAPE '\' ORDER BY name";

/// A foreign key that names no column refers to the other table's primary key.
const COLUMNS: &str = r#"
    SELECT c.name, c.type, NOT c."notnull" AND c.pk = 0, c.pk > 0, f."table",
           coalesce(f."to", (SELECT p.name FROM pragma_table_info(f."table") p WHERE p.pk = f.seq + 1))
    FROM pragma_table_xinfo(?1) c LEFT JOIN pragma_foreign_key_list(?1) f ON f."from" = c.name
    WHERE c.hidden != 1 GROUP BY c.cid ORDER BY c.cid"#;

/// The keywords that SQLite does not take as a bare name.
const RESERVED: &str = "add all alter and as autoincrement between case check collate commit constraint create default \
    deferrable delete distinct drop else escape except exists foreign from group having in index insert intersect into \
    is isnull join limit not nothing notnull null on or order primary references returning select set table then to \
    transaction union unique update using values when where";

pub(super) fn read(connection: &Connection) -> rusqlite::Result<Schema> {
    let mut schema = Schema { dialect: Dialect::Sqlite, tables: Vec::new(), truncated: false };
    let mut column_count = 0;
    let mut tables = connection.prepare(TABLES)?;
    for table in tables.query_map([], |row| Ok((row.get::<_, String>(0)?, row.get(1)?)))? {
        let (name, is_view) = table?;
        // A view of a dropped table, or a virtual table of an unknown module, cannot be queried either.
        let Ok(columns) = columns(connection, &name) else { continue };
        column_count += columns.len();
        if column_count > MAX_COLUMNS {
            schema.truncated = true;
            break;
        }
        let kind = if is_view { Kind::View } else { Kind::Table };
        schema.tables.push(Table { name: quoted(&name), kind, comment: None, columns });
    }
    Ok(schema)
}

fn columns(connection: &Connection, table: &str) -> rusqlite::Result<Vec<Column>> {
    let mut statement = connection.prepare_cached(COLUMNS)?;
    let columns = statement.query_map([table], |row| {
        let target = row.get::<_, Option<String>>(4)?.zip(row.get::<_, Option<String>>(5)?);
        Ok(Column {
            name: quoted(&row.get::<_, String>(0)?),
            type_name: row.get(1)?,
            nullable: row.get(2)?,
            primary_key: row.get(3)?,
            references: target.map(|(table, column)| format!("{}.{}", quoted(&table), quoted(&column))),
            comment: None,
        })
    })?;
    columns.collect()
}

fn quoted(name: &str) -> String {
    let is_plain = name.starts_with(|c: char| !c.is_ascii_digit())
        && name.chars().all(|c| c.is_alphanumeric() || c == '_')
        && !RESERVED.split_whitespace().any(|keyword| keyword.eq_ignore_ascii_case(name));
    if is_plain { name.to_owned() } else { format!("\"{}\"", name.replace('"', "\"\"")) }
}
