//! A query's result, kept within the limits while it is read.

use std::ops::ControlFlow;

use serde_json::{Value, json};

use crate::database::Limits;

/// JSON takes up to six bytes for one byte of text.
const WORST_ESCAPE: usize = 6;

pub(crate) struct Rows {
    columns: Vec<String>,
    rows: Vec<Value>,
    limits: Limits,
    bytes: usize,
    truncated: bool,
}

impl Rows {
    pub(crate) fn new(columns: Vec<String>, limits: Limits) -> Self {
        Self { columns, rows: Vec::new(), limits, bytes: 0, truncated: false }
    }

    /// Adds a row, or says that the result is full.
    pub(crate) fn push(&mut self, mut row: Vec<Value>) -> ControlFlow<()> {
        self.bytes += row.iter().map(|value| value.to_string().len() + 1).sum::<usize>() + 2;
        if self.rows.len() < self.limits.rows && self.bytes <= self.limits.bytes {
            self.rows.push(row.into());
            return ControlFlow::Continue(());
        }
        self.truncated = true;
        // An empty result would read as "nothing matches", so a first row that is too large is shown in part.
        if self.rows.is_empty() {
            let share = self.limits.bytes / row.len().max(1);
            row.iter_mut().for_each(|value| shorten(value, share));
            self.rows.push(row.into());
        }
        ControlFlow::Break(())
    }

    pub(crate) fn into_json(self) -> Value {
        let row_count = self.rows.len();
        let mut result =
            json!({"columns": self.columns, "rows": [], "row_count": row_count, "truncated": self.truncated});
        result["rows"] = self.rows.into();
        result
    }

    pub(crate) fn output_schema() -> Value {
        json!({
            "type": "object",
            "properties": {
                "columns": {"type": "array", "items": {"type": "string"}},
                "rows": {"type": "array", "items": {"type": "array", "items": {}}},
                "row_count": {"type": "integer", "description": "The number of rows given here"},
                "truncated": {"type": "boolean", "description": "Whether a limit cut the result short"},
            },
            "required": ["columns", "rows", "row_count", "truncated"],
        })
    }
}

fn shorten(value: &mut Value, bytes: usize) {
    const MARK: &str = "… [cut]";
    // Short values are kept even when their share is less, as the mark would be no shorter.
    let json = value.to_string();
    if json.len() > bytes.max(32) {
        let text = value.as_str().unwrap_or(&json);
        let kept = text.floor_char_boundary(bytes.saturating_sub(MARK.len() + 4) / WORST_ESCAPE);
        *value = format!("{}{MARK}", &text[..kept]).into();
    }
}
