//! Tables, which take whatever room the other controls leave.

use cogwheel_api::controls::LaterFields;
use serde::{Deserialize, Serialize};
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Map, Value};

use super::read::{self, json_bytes};
use crate::plugin::View;

const MAX_COLUMNS: usize = 100;
const MAX_ROWS: usize = 1000;

/// Has the JSON of [`cogwheel_api::controls::Table`].
#[derive(Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Table {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    title: String,
    pub(super) columns: Vec<String>,
    pub(super) data: Vec<Row>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    truncated: bool,
    pub(super) run_id: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub(super) call_id: String,
    #[serde(flatten)]
    later: LaterFields,
}

/// A JSON object. It is written once, and from then on only measured and copied.
#[derive(Serialize, Deserialize)]
#[serde(transparent)]
pub(super) struct Row(Box<RawValue>);

impl Row {
    fn of(given: &Value, columns: &[String]) -> Option<Self> {
        let given = given.as_object()?;
        if given.keys().eq(columns) && given.values().all(read::is_short_scalar) {
            return to_raw_value(given).ok().map(Self);
        }
        let cells: Map<_, _> = columns.iter().map(|name| (name.clone(), read::bounded(given.get(name)))).collect();
        to_raw_value(&cells).ok().map(Self)
    }

    fn bytes(&self) -> usize {
        self.0.get().len()
    }
}

impl PartialEq for Row {
    fn eq(&self, other: &Self) -> bool {
        self.0.get() == other.0.get()
    }
}

pub(super) fn read(table: &Value, view: &View<'_>) -> Result<Table, String> {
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
        let row = Row::of(row, &columns).ok_or_else(malformed)?;
        bytes += row.bytes();
        data.push(row);
    }
    let (title, run_id) = (read::text(table.get("title")), view.run.turn.run_id.to_string());
    Ok(Table { title, columns, data, truncated, run_id, ..Table::default() })
}

/// As a control, which has its type too.
fn size(table: &Table) -> usize {
    json_bytes(table) + r#""type":"table","#.len()
}

/// For one that is too large: as many rows as fit, with its new size, unless not even its head does.
fn cut_to(mut table: Table, room: usize) -> Option<(usize, Table)> {
    let rows = std::mem::take(&mut table.data);
    table.truncated = true;
    let mut left = room.checked_sub(size(&table))?;
    let fits = |row: &Row| left.checked_sub(row.bytes() + 1).map(|rest| left = rest).is_some();
    table.data = rows.into_iter().take_while(fits).collect();
    Some((size(&table), table))
}

/// Shares `room` evenly, counting a comma for each. What a small table does not need goes to the larger ones.
pub(super) fn fit(tables: Vec<Table>, mut room: usize) -> Vec<Table> {
    let mut by_size: Vec<_> = tables.into_iter().map(|table| (size(&table), table)).enumerate().collect();
    by_size.sort_by_key(|(_, (bytes, _))| *bytes);
    let mut fitted = Vec::new();
    for (sharers, (index, (bytes, table))) in (1..=by_size.len()).rev().zip(by_size) {
        let share = (room / sharers).saturating_sub(1);
        let kept = if bytes > share { cut_to(table, share) } else { Some((bytes, table)) };
        if let Some((bytes, table)) = kept {
            room -= bytes + 1;
            fitted.push((index, table));
        }
    }
    fitted.sort_by_key(|(index, _)| *index);
    fitted.into_iter().map(|(_, table)| table).collect()
}
