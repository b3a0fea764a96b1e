//! Rows in a tool's result.

use cogwheel_api::{Problem, csv};
use serde_json::{Map, Value, json};

use super::abridged::{Abridged, all_rows};
use crate::content::json;
use crate::content::text::excerpt;

pub(super) const MAX_ROWS: usize = 1000;
const MAX_COLUMNS: usize = 50;
const MAX_CELL_BYTES: usize = 300;
const COLUMNS_IN_TITLE: usize = 4;
/// Frameworks put a list under one of these, because MCP wants an object.
const WRAPPERS: [&str; 7] = ["rows", "result", "results", "items", "data", "records", "value"];
/// An object with such a field is one thing, and its list is a part of it.
const IDENTITIES: [&str; 5] = ["id", "name", "title", "email", "number"];

pub(crate) struct Table {
    pub(super) title: String,
    /// Such as a customer's notes, which were not looked up for their own sake.
    pub(super) is_part_of_a_record: bool,
    /// No two are the same.
    columns: Vec<String>,
    /// The first rows only. Each has all the columns, in order.
    rows: Vec<Map<String, Value>>,
    row_count: usize,
    /// The tool had more than it returned.
    truncated: bool,
    call_id: String,
}

impl Table {
    /// Reads `{columns, rows}`, or a list of records, alone or as the one such list of an object.
    pub(super) fn read(abridged: &Abridged) -> Option<Self> {
        let result = abridged.value()?;
        let (name, rows) = find_rows(&result)?;
        let columns = match result.get("columns") {
            Some(columns) => columns.as_array()?.iter().map(column_name).collect::<Option<_>>()?,
            None => fields_of(rows)?,
        };
        if columns.len() > MAX_COLUMNS {
            return None;
        }
        let mut unique = Vec::new();
        for name in &columns {
            // A join can give two columns one name.
            let mut name = (*name).to_owned();
            while unique.contains(&name) {
                name.push('\'');
            }
            unique.push(name);
        }
        let head = Self {
            title: title(name, &columns),
            is_part_of_a_record: !name.is_empty() && !WRAPPERS.contains(&name) && names_a_thing(&result),
            rows: Vec::new(),
            columns: unique,
            row_count: abridged.length_of(name),
            truncated: result.get("truncated").is_some_and(|truncated| *truncated == true),
            call_id: String::new(),
        };
        let (name, given): (String, Vec<String>) = (name.into(), columns.into_iter().map(str::to_owned).collect());
        let record = |row: Value| match row {
            Value::Object(fields) if fields.keys().eq(&given) => fields,
            row => head.columns.iter().cloned().zip(cells(&row, &given).cloned()).collect(),
        };
        let rows = take_rows(result, &name)?.into_iter().map(record).collect();
        Some(Self { rows, ..head })
    }

    pub(crate) fn of_record(record: &Value) -> Option<Self> {
        Self::read(&Abridged::of(&format!("[{record}]"))?)
    }

    pub(super) fn of_call(self, call_id: String) -> Self {
        Self { call_id, ..self }
    }

    /// A sum over no rows gives one row of nulls.
    pub(crate) fn is_empty(&self) -> bool {
        self.row_count <= 1 && self.rows.iter().flat_map(Map::values).all(Value::is_null)
    }

    pub(crate) fn is_list(&self) -> bool {
        self.row_count > 1
    }

    pub(crate) fn is_one_value(&self) -> bool {
        self.row_count == 1 && self.columns.len() == 1
    }

    pub(crate) fn has_no_words(&self) -> bool {
        !self.first_cells().any(|cell| cell.contains(char::is_alphabetic))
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
        self.rows
            .first()
            .into_iter()
            .flat_map(Map::values)
            .map(move |value| excerpt(&text(value), MAX_CELL_BYTES).into_owned())
    }

    pub(crate) fn into_control(self) -> Value {
        let Self { title, columns, rows, row_count, truncated, call_id, .. } = self;
        let truncated = truncated || row_count > rows.len();
        let mut control = json!({"title": title, "columns": columns, "truncated": truncated, "call_id": call_id});
        // The macro would copy them.
        control["data"] = rows.into();
        control
    }
}

/// It parses one row at a time.
pub(super) fn as_csv(text: &str) -> Option<Result<String, Problem>> {
    let abridged = Abridged::of(text)?;
    let (mut columns, result) = (Table::read(&abridged)?.columns, abridged.value()?);
    let rows = all_rows(text, find_rows(&result)?.0)?;
    for row in rows.iter().skip(1).filter(|_| result.get("columns").is_none()) {
        json::members(row, |name, _| {
            columns.extend(name.filter(|it| columns.len() < MAX_COLUMNS && !columns.contains(it)))
        });
    }
    let cells_of =
        |row: &&str| Vec::from_iter(cells(&json::parse(row).unwrap_or_default(), &columns).cloned()).into_iter();
    Some(csv::write(&columns, rows.iter().map(cells_of)))
}

fn cells<'a>(row: &'a Value, columns: &[impl AsRef<str>]) -> impl Iterator<Item = &'a Value> {
    columns.iter().enumerate().map(|(index, name)| row.get(index).unwrap_or(&row[name.as_ref()]))
}

/// The rows, and the name of the field that holds them.
fn find_rows(result: &Value) -> Option<(&str, &[Value])> {
    if let Some(rows) = result.get("rows").unwrap_or(result).as_array() {
        return Some(("", rows));
    }
    let mut lists = result.as_object()?.iter().filter(|(name, value)| *name != "columns" && is_records(value));
    let (name, list) = lists.next().filter(|_| lists.next().is_none())?;
    // Records that hold more records are a document, which no table shows well.
    let is_flat = |record: &Value| record.as_object().is_some_and(|fields| !fields.values().any(is_records));
    Some((name, list.as_array().filter(|records| records.iter().all(is_flat))?))
}

/// Those that [`find_rows`] found under `name`.
fn take_rows(mut result: Value, name: &str) -> Option<Vec<Value>> {
    let name = if result["rows"].is_array() { "rows" } else { name };
    let list = if result.is_array() { &mut result } else { result.get_mut(name)? };
    list.as_array_mut().map(std::mem::take)
}

/// Beside a plain list stand only counts, cursors and the like.
fn names_a_thing(result: &Value) -> bool {
    let is_identity = |field: &str| {
        let field = field.to_ascii_lowercase();
        IDENTITIES.iter().any(|it| field == *it || field.strip_suffix(it).is_some_and(|start| start.ends_with('_')))
    };
    result.as_object().is_some_and(|fields| fields.keys().any(|field| is_identity(field)))
}

fn column_name(column: &Value) -> Option<&str> {
    column.get("name").unwrap_or(column).as_str()
}

fn is_records(value: &Value) -> bool {
    value.get(0).is_some_and(Value::is_object)
}

/// Records often leave out what is empty, so the first may not have them all.
fn fields_of(records: &[Value]) -> Option<Vec<&str>> {
    let mut names = Vec::new();
    for record in records {
        for name in record.as_object()?.keys() {
            if names.len() <= MAX_COLUMNS && !names.contains(&name.as_str()) {
                names.push(name.as_str());
            }
        }
    }
    Some(names)
}

/// From the data's own names, since a tool's name is not for users.
fn title(list: &str, columns: &[&str]) -> String {
    let words = match list.is_empty() || WRAPPERS.contains(&list) {
        true => columns.iter().take(COLUMNS_IN_TITLE).copied().collect::<Vec<_>>().join(", "),
        false => list.to_owned(),
    };
    let mut letters = words.chars().map(|letter| if letter == '_' { ' ' } else { letter });
    letters.next().into_iter().flat_map(char::to_uppercase).chain(letters).collect()
}
