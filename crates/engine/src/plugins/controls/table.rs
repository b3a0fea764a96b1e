//! Tables, which take whatever room the other controls leave.

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::read::{self, json_bytes};
use crate::plugin::View;

const MAX_COLUMNS: usize = 100;
const MAX_ROWS: usize = 1000;

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename = "table", default)]
pub(super) struct Table {
    #[serde(skip_serializing_if = "String::is_empty")]
    title: String,
    columns: Vec<String>,
    data: Vec<Map<String, Value>>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    truncated: bool,
    /// The run that showed it. A table outlasts its answer, and a client that prints text must not add it to the next.
    run_id: String,
}

impl Table {
    pub(super) fn read(table: &Value, view: &View<'_>) -> Result<Self, String> {
        let malformed = || "A table needs `columns`, which are names, and `data`, which are objects.".to_owned();
        let (columns, rows) = table["columns"].as_array().zip(table["data"].as_array()).ok_or_else(malformed)?;
        let mut truncated = table["truncated"] == true || rows.len() > MAX_ROWS || columns.len() > MAX_COLUMNS;
        let names = columns.iter().take(MAX_COLUMNS).map(|name| name.as_str().map(str::to_owned));
        let columns: Vec<_> = names.collect::<Option<_>>().ok_or_else(malformed)?;
        let (mut data, mut bytes) = (Vec::new(), 0);
        for row in rows.iter().take(MAX_ROWS) {
            if bytes > super::panel::MAX_SHOWN_BYTES {
                truncated = true;
                break;
            }
            let row = row.as_object().ok_or_else(malformed)?;
            let row: Map<_, _> = columns.iter().map(|name| (name.clone(), read::bounded(row.get(name)))).collect();
            bytes += json_bytes(&row);
            data.push(row);
        }
        let (title, run_id) = (read::text(table.get("title")), view.run.turn.run_id.to_string());
        Ok(Self { title, columns, data, truncated, run_id })
    }

    pub(super) fn has_rows_of(&self, other: &Self) -> bool {
        (&self.columns, &self.data) == (&other.columns, &other.data)
    }

    /// With as many rows as fit, unless not even its head does.
    fn cut_to(mut self, room: usize) -> Option<Self> {
        if json_bytes(&self) > room {
            let rows = std::mem::take(&mut self.data);
            self.truncated = true;
            let mut left = room.checked_sub(json_bytes(&self))?;
            let fits = |row: &Map<_, _>| left.checked_sub(json_bytes(row) + 1).map(|rest| left = rest).is_some();
            self.data = rows.into_iter().take_while(fits).collect();
        }
        Some(self)
    }
}

/// Shares `room` evenly, counting a comma for each. What a small table does not need goes to the larger ones.
pub(super) fn fit(tables: Vec<Table>, mut room: usize) -> Vec<Table> {
    let mut by_size: Vec<_> = tables.into_iter().enumerate().collect();
    by_size.sort_by_cached_key(|(_, table)| json_bytes(table));
    let mut fitted = Vec::new();
    for (sharers, (index, table)) in (1..=by_size.len()).rev().zip(by_size) {
        if let Some(table) = table.cut_to((room / sharers).saturating_sub(1)) {
            room -= json_bytes(&table) + 1;
            fitted.push((index, table));
        }
    }
    fitted.sort_by_key(|(index, _)| *index);
    fitted.into_iter().map(|(_, table)| table).collect()
}
