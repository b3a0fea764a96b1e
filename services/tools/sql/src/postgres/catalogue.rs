//! Reads the tables and columns that the connection's role may select.

use cogwheel_small_sql::Dialect;
use tokio_postgres::{Client, Error, types::Type};

use crate::schema::{Column, Kind, MAX_COLUMNS, Schema, Table};

pub(super) async fn read(client: &Client) -> Result<Schema, Error> {
    let limit = MAX_COLUMNS as i64 + 1;
    let rows = client.query_typed(include_str!("catalogue.sql"), &[(&limit, Type::INT8)]).await?;
    let mut tables: Vec<Table> = Vec::new();
    for row in rows.iter().take(MAX_COLUMNS) {
        let name: String = row.try_get("table")?;
        let column = Column {
            name: row.try_get("column")?,
            type_name: row.try_get("type")?,
            nullable: row.try_get("nullable")?,
            primary_key: row.try_get("primary_key")?,
            references: row.try_get("references")?,
            comment: row.try_get("column_comment")?,
        };
        match tables.last_mut() {
            Some(table) if table.name == name => table.columns.push(column),
            _ => {
                let kind = if row.try_get("is_view")? { Kind::View } else { Kind::Table };
                tables.push(Table { name, kind, comment: row.try_get("table_comment")?, columns: vec![column] });
            }
        }
    }
    Ok(Schema { dialect: Dialect::Postgres, tables, truncated: rows.len() > MAX_COLUMNS })
}
