//! Rows from a tool, as a Markdown table.

use serde_json::Value;

use crate::text::excerpt;

const MAX_ROWS: usize = 100;
const MAX_COLUMNS: usize = 50;
const MAX_CELL_BYTES: usize = 300;

pub(crate) struct Table {
    columns: Vec<String>,
    /// The first rows only.
    rows: Vec<Vec<String>>,
    row_count: usize,
    /// The tool had more than it returned.
    truncated: bool,
}

impl Table {
    /// Reads `{columns, rows}`, or a list of objects, alone or as `rows`.
    pub(crate) fn read(result: &Value) -> Option<Self> {
        let rows = result.get("rows").unwrap_or(result).as_array()?;
        let columns: Vec<&str> = match (result.get("columns"), rows.first()) {
            (Some(columns), _) => columns.as_array()?.iter().map(Value::as_str).collect::<Option<_>>()?,
            (None, Some(first)) => first.as_object()?.keys().map(String::as_str).collect(),
            (None, None) => Vec::new(),
        };
        if columns.len() > MAX_COLUMNS {
            return None;
        }
        let cells = |row: &Value| {
            let value = |(index, name): (usize, &&str)| cell(row.get(index).or_else(|| row.get(*name)));
            columns.iter().enumerate().map(value).collect()
        };
        Some(Self {
            rows: rows.iter().take(MAX_ROWS).map(cells).collect(),
            columns: columns.iter().map(|name| escape(name)).collect(),
            row_count: rows.len(),
            truncated: result.get("truncated").is_some_and(|truncated| *truncated == true),
        })
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.row_count == 0
    }

    pub(crate) fn is_list(&self) -> bool {
        self.row_count > 1
    }

    pub(crate) fn to_markdown(&self) -> String {
        let rule = vec!["---".to_owned(); self.columns.len()];
        let lines = [&self.columns, &rule].into_iter().chain(&self.rows);
        let table = lines.map(|cells| format!("| {} |", cells.join(" | "))).collect::<Vec<_>>().join("\n");
        if self.truncated || self.row_count > self.rows.len() {
            format!("{table}\n\nThere are more rows than these.")
        } else {
            table
        }
    }
}

fn cell(value: Option<&Value>) -> String {
    match value {
        None | Some(Value::Null) => String::new(),
        Some(Value::String(text)) => escape(text),
        Some(other) => escape(&other.to_string()),
    }
}

/// A value must not end its cell, or become a link, an image or HTML.
fn escape(text: &str) -> String {
    let mut escaped = String::new();
    for c in excerpt(text, MAX_CELL_BYTES).chars() {
        if matches!(c, '\\' | '|' | '[' | '<' | '`' | '*') {
            escaped.push('\\');
        }
        escaped.push(if c.is_control() { ' ' } else { c });
    }
    escaped
}
