//! Rows in a tool's result.

use serde_json::{Map, Value, json};

use crate::state::Round;
use crate::text::excerpt;

const MAX_ROWS: usize = 1000;
const MAX_COLUMNS: usize = 50;
const MAX_CELL_BYTES: usize = 300;

pub(crate) struct Table {
    /// No two are the same.
    columns: Vec<String>,
    /// The first rows only.
    rows: Vec<Vec<Value>>,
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
            let value = |(index, name): (usize, &&str)| row.get(index).or_else(|| row.get(*name)).cloned();
            columns.iter().enumerate().map(value).map(Option::unwrap_or_default).collect()
        };
        let mut unique = Vec::new();
        for name in &columns {
            // A join can give two columns one name.
            let mut name = (*name).to_owned();
            while unique.contains(&name) {
                name.push('\'');
            }
            unique.push(name);
        }
        Some(Self {
            rows: rows.iter().take(MAX_ROWS).map(cells).collect(),
            columns: unique,
            row_count: rows.len(),
            truncated: result.get("truncated").is_some_and(|truncated| *truncated == true),
        })
    }

    pub(crate) fn all_in(round: &Round) -> Vec<Self> {
        let results = round.steps.iter().filter(|step| step.succeeded()).filter_map(|step| step.outcome()?.json());
        results.filter_map(|result| Self::read(&result)).collect()
    }

    /// A sum over no rows gives one row of nulls.
    pub(crate) fn is_empty(&self) -> bool {
        self.row_count <= 1 && self.rows.iter().flatten().all(Value::is_null)
    }

    pub(crate) fn is_list(&self) -> bool {
        self.row_count > 1
    }

    pub(crate) fn caption(&self) -> String {
        match (self.row_count, self.truncated) {
            (1, false) => "The result is in the table.".into(),
            (rows, false) => format!("The result has {rows} rows, in the table."),
            (rows, true) => format!("The result has more than the {rows} rows that were returned, in the table."),
        }
    }

    /// Such as `37`, or `name: Kettle, price: 65`.
    pub(crate) fn first_row(&self) -> String {
        let cell = |(name, text)| if self.columns.len() == 1 { text } else { format!("{name}: {text}") };
        self.columns.iter().zip(self.first_cells()).map(cell).collect::<Vec<_>>().join(", ")
    }

    pub(crate) fn first_cells(&self) -> impl Iterator<Item = String> {
        let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
        self.rows.first().into_iter().flatten().map(move |value| excerpt(&text(value), MAX_CELL_BYTES).into_owned())
    }

    pub(crate) fn to_control(&self) -> Value {
        let row = |cells: &Vec<Value>| self.columns.iter().cloned().zip(cells.iter().cloned()).collect::<Map<_, _>>();
        let mut control =
            json!({"type": "table", "columns": self.columns, "data": self.rows.iter().map(row).collect::<Vec<_>>()});
        if self.truncated || self.row_count > self.rows.len() {
            control["truncated"] = true.into();
        }
        control
    }
}
