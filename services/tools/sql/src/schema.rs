//! A database's tables, and the forms in which a model sees them.

use std::fmt::{self, Write};

use cogwheel_small_sql::{self as small_sql, Dialect};
use serde::Serialize;
use serde_json::{Value, json};

/// No more of a catalogue is read.
pub(crate) const MAX_COLUMNS: usize = 50_000;
const MAX_LINE_BYTES: usize = 1500;

pub(crate) struct Schema {
    pub(crate) dialect: Dialect,
    pub(crate) tables: Vec<Table>,
    pub(crate) truncated: bool,
}

/// Names here are as a query must write them: quoted and qualified where that is needed.
#[derive(Serialize)]
pub(crate) struct Table {
    pub(crate) name: String,
    pub(crate) kind: Kind,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) comment: Option<String>,
    pub(crate) columns: Vec<Column>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Kind {
    Table,
    View,
}

#[derive(Serialize)]
pub(crate) struct Column {
    pub(crate) name: String,
    #[serde(rename = "type")]
    pub(crate) type_name: String,
    pub(crate) nullable: bool,
    pub(crate) primary_key: bool,
    /// `table.column`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) references: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) comment: Option<String>,
}

impl Schema {
    /// One line a table, as many as fit in `bytes`, and then the names of the others.
    pub(crate) fn outline(&self, bytes: usize) -> String {
        if self.tables.is_empty() { "(no tables)".to_owned() } else { outline(self.tables.iter().collect(), bytes) }
    }

    /// What helps to mend a query that has a wrong name in it: the tables that it names, or else all.
    pub(crate) fn outline_for(&self, query: &str, bytes: usize) -> String {
        let query = query.to_lowercase();
        let named: Vec<_> = self.tables.iter().filter(|table| query.contains(&table.bare_name())).collect();
        if named.is_empty() { self.outline(bytes) } else { outline(named, bytes) }
    }

    /// What the built-in model writes its queries from: names, types and keys, and nothing of any row.
    pub(crate) fn declaration(&self) -> small_sql::Schema {
        let column = |Column { name, type_name, references, .. }: &Column| small_sql::Column {
            name: name.clone(),
            type_name: type_name.clone(),
            references: references.clone(),
        };
        let table = |table: &Table| small_sql::Table {
            name: table.name.clone(),
            columns: table.columns.iter().map(column).collect(),
        };
        small_sql::Schema::new(self.dialect, self.tables.iter().map(table))
    }

    /// The tables whose names contain `filter`, as many as fit in `bytes`.
    pub(crate) fn describe(&self, filter: &str, bytes: usize) -> Value {
        let filter = filter.trim().to_lowercase();
        let (mut tables, mut used, mut truncated) = (Vec::new(), 0, self.truncated);
        for table in self.tables.iter().filter(|table| table.name.to_lowercase().contains(&filter)) {
            let table = json!(table);
            used += table.to_string().len() + 1;
            if used > bytes {
                truncated = true;
                break;
            }
            tables.push(table);
        }
        json!({"dialect": self.dialect, "tables": tables, "truncated": truncated})
    }
}

fn outline(tables: Vec<&Table>, bytes: usize) -> String {
    let mut lines: Vec<String> = tables.iter().map(|table| cut(&table.to_string(), MAX_LINE_BYTES)).collect();
    if lines.iter().map(|line| line.len() + 1).sum::<usize>() <= bytes {
        return lines.join("\n");
    }
    // A quarter of the room is for the names of the rest.
    let mut used = 0;
    let shown = lines.iter().take_while(|line| {
        used += line.len() + 1;
        used <= bytes * 3 / 4
    });
    lines.truncate(shown.count());
    let rest: Vec<_> = tables[lines.len()..].iter().map(|table| table.name.as_str()).collect();
    let names = format!("{} more, see describe_db: {}", rest.len(), rest.join(", "));
    lines.push(cut(&names, bytes / 4));
    lines.join("\n")
}

/// Names may hold line breaks, and must not pass for lines of the description.
fn cut(text: &str, bytes: usize) -> String {
    let kept = if text.len() <= bytes { text } else { &text[..text.floor_char_boundary(bytes.saturating_sub(3))] };
    kept.replace(char::is_control, " ") + if kept.len() < text.len() { "…" } else { "" }
}

impl Table {
    fn bare_name(&self) -> String {
        self.name.rsplit('.').next().unwrap_or_default().trim_matches('"').to_lowercase()
    }
}

impl fmt::Display for Table {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}(", self.name)?;
        for (position, column) in self.columns.iter().enumerate() {
            write!(f, "{}{}", if position == 0 { "" } else { ", " }, column.name)?;
            if !column.type_name.is_empty() {
                write!(f, " {}", column.type_name)?;
            }
            if let Some(target) = &column.references {
                write!(f, " -> {target}")?;
            }
        }
        f.write_char(')')
    }
}
