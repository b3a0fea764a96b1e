//! A result for clients that can show only text.

use serde_json::Value;

use crate::RunResult;

const MAX_ROWS: usize = 100;
const MAX_COLUMNS: usize = 50;
const MAX_CELL_BYTES: usize = 300;

impl RunResult {
    /// The response, followed by the tables that this run showed.
    pub fn to_text(&self) -> String {
        format!("{}{}", self.response, self.tables_as_text())
    }

    /// What [`RunResult::to_text`] adds to the response. An answer that has to be JSON gets nothing added.
    pub fn tables_as_text(&self) -> String {
        // A table stays among the controls until it is replaced, and later answers must not repeat it.
        let is_new = |control: &&Value| control["run_id"].as_str().is_none_or(|id| id == self.run_id);
        let tables: Vec<String> = self.controls.iter().filter(is_new).filter_map(table_as_markdown).collect();
        if tables.is_empty() || self.output.is_some() {
            return String::new();
        }
        let gap = if self.response.is_empty() { "" } else { "\n\n" };
        format!("{gap}{}", tables.join("\n\n"))
    }
}

/// `None` unless the control is a table with columns.
pub fn table_as_markdown(control: &Value) -> Option<String> {
    let names = control["columns"].as_array().filter(|names| control["type"] == "table" && !names.is_empty())?;
    let rows = control["data"].as_array()?;
    let columns: Vec<&str> = names.iter().take(MAX_COLUMNS).map(Value::as_str).collect::<Option<_>>()?;

    let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
    let cells = |row: &Value| {
        columns.iter().enumerate().map(|(index, name)| cell(row.get(*name).or_else(|| row.get(index)))).collect()
    };
    let head = [columns.iter().map(|name| escape(name)).collect(), vec!["---".to_owned(); columns.len()]];
    let lines: Vec<String> = head.into_iter().chain(rows.iter().take(MAX_ROWS).map(cells)).map(line).collect();

    let title = control["title"].as_str().filter(|title| !title.is_empty());
    let mut table = title.map(|title| format!("**{}**\n\n", escape(title))).unwrap_or_default() + &lines.join("\n");
    if control["truncated"] == true || rows.len() > MAX_ROWS {
        table.push_str("\n\nThere are more rows than these.");
    }
    if names.len() > MAX_COLUMNS {
        table.push_str("\n\nThere are more columns than these.");
    }
    Some(table)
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
    let kept = &text[..text.floor_char_boundary(MAX_CELL_BYTES)];
    let mut escaped = String::new();
    for character in kept.chars() {
        if matches!(character, '\\' | '|' | '[' | '<' | '`' | '*') {
            escaped.push('\\');
        }
        escaped.push(if character.is_control() { ' ' } else { character });
    }
    if kept.len() < text.len() {
        escaped.push('…');
    }
    escaped
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn cells_stay_text_and_in_their_columns() {
        let data = json!([{"n": 1, "a|b": "x\n![i](u) <b>"}, {"n": null}, ["`c`", [2]]]);
        let table = table_as_markdown(&json!({"type": "table", "columns": ["a|b", "n"], "data": data})).unwrap();
        let expected = [r"| a\|b | n |", "| --- | --- |", r"| x !\[i](u) \<b> | 1 |", "|  |  |", r"| \`c\` | \[2] |"];
        assert_eq!(table, expected.join("\n"));
        assert_eq!(table_as_markdown(&json!({"type": "card", "columns": ["a"], "data": []})), None);
    }

    #[test]
    fn what_is_left_out_is_said() {
        let table = |rows: usize, truncated: bool| {
            let data = vec![json!({"a": "é".repeat(200)}); rows];
            table_as_markdown(&json!({"type": "table", "columns": ["a"], "data": data, "truncated": truncated}))
                .unwrap()
        };
        assert!(table(MAX_ROWS, false).ends_with("é… |"));
        assert!(table(MAX_ROWS + 1, false).ends_with("more rows than these."));
        assert!(table(1, true).ends_with("more rows than these."));
    }
}
