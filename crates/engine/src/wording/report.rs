//! A run's results as code words them, for a model that is too small to.

use serde_json::Value;

use crate::prompts::paragraphs;
use crate::state::{Run, Step};
use crate::tables;
use crate::text::excerpt;

const MAX_QUOTED_BYTES: usize = 4000;

pub(crate) fn plain_results(run: &Run) -> String {
    let results = run.turn.steps().filter(|step| step.succeeded() && !step.is_reused());
    Some(paragraphs(results.filter_map(plain)))
        .filter(|text| !text.is_empty())
        .unwrap_or("There are no results.".into())
}

fn plain(step: &Step) -> Option<String> {
    let outcome = step.outcome()?;
    match (tables::of_step(step), outcome.json()) {
        (Some(table), _) if table.is_empty() => None,
        (Some(table), _) if table.is_list() => Some(table.caption()),
        (Some(row), _) => Some(format!("The result is {}.", row.first_row())),
        (None, Some(Value::Null)) => None,
        (None, Some(record @ Value::Object(_))) => {
            let row = tables::Table::read(&Value::Array(vec![record])).filter(|row| !row.is_empty())?;
            Some(format!("The result is {}.", row.first_row()))
        }
        (None, _) => Some(excerpt(outcome.reading().trim(), MAX_QUOTED_BYTES).into_owned()),
    }
}
