//! A table as a file that is safe to open in a spreadsheet.

use axum::extract::Path;
use axum::http::header::{CONTENT_DISPOSITION, CONTENT_TYPE};
use axum::response::IntoResponse;
use cogwheel_api::Problem;
use cogwheel_api::controls::Table;

use crate::reply::Reply;
use crate::views::words::plain;
use crate::visit::Visit;

pub(crate) async fn download(
    visit: Visit,
    Path((run, index)): Path<(String, usize)>,
) -> Result<impl IntoResponse, Problem> {
    let reply = Reply::read(&visit, &run).await?;
    let missing = || Problem::new(404, "table_not_found", "This run has no such table. Was its thread cleared?");
    let file = write(reply.tables.value.get(index).ok_or_else(missing)?);
    Ok(([(CONTENT_TYPE, "text/csv; charset=utf-8"), (CONTENT_DISPOSITION, "attachment; filename=table.csv")], file))
}

/// Excel takes a file without a byte order mark for a legacy encoding.
fn write(table: &Table) -> String {
    let line = |cells: Vec<String>| cells.join(",") + "\r\n";
    let head = line(table.columns.iter().map(|name| cell(name)).collect());
    let rows = table
        .data
        .iter()
        .map(|row| line(table.columns.iter().map(|name| cell(&plain(Table::cell(row, name)))).collect()));
    ["\u{feff}".to_owned(), head].into_iter().chain(rows).collect()
}

/// An apostrophe keeps a spreadsheet from running text as a formula.
fn cell(text: &str) -> String {
    if text.parse::<f64>().is_ok_and(f64::is_finite) && !text.starts_with('+') {
        return text.to_owned();
    }
    let is_formula = text.starts_with(['\t', '\r', '\n'])
        || text.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    format!("\"{}{}\"", if is_formula { "'" } else { "" }, text.replace('"', "\"\""))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn formulas_become_text_and_numbers_stay_numbers() {
        let rows = json!([{"=a": "=1+1", "b": -2.5}, {"=a": " @x", "b": "-1+2"}, {"=a": "say \"hi\",\nthen go"}]);
        let table = serde_json::from_value(json!({"columns": ["=a", "b"], "data": rows, "run_id": "r"})).unwrap();
        let lines =
            ["\u{feff}\"'=a\",\"b\"", "\"'=1+1\",-2.5", "\"' @x\",\"'-1+2\"", "\"say \"\"hi\"\",\nthen go\",\"\"", ""];
        assert_eq!(write(&table), lines.join("\r\n"));
    }
}
