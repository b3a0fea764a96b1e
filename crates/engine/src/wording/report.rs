//! An answer made from a run's results by code alone.

use serde_json::Value;

use super::{Table, failures_in};
use crate::state::{Outcome, Run, Step};
use crate::text::excerpt;

const MAX_QUOTED_BYTES: usize = 4000;
const NO_SOURCE: &str = "I cannot answer that: I have no source for the figures that it would take.";

/// Whether a plan ended in a failure, or no call gave anything.
pub(crate) fn has_nothing_to_report(run: &Run) -> bool {
    let Some(round) = run.turn.rounds.last() else { return false };
    let mut results = run.turn.steps().rev().filter(|step| step.succeeded()).filter_map(Step::outcome);
    // Only a model can put "nothing was found" into the shape that a schema asks for.
    let is_structured = run.extras.output_schema_json.is_some();
    (round.failed() && round.director_plan().is_some()) || results.all(|result| !is_structured && is_empty(result))
}

/// The results of the latest round that have several rows.
pub(crate) fn lists(run: &Run) -> Vec<Table> {
    run.turn.rounds.last().into_iter().flat_map(Table::all_in).filter(Table::is_list).collect()
}

/// The text, and the tables that go with it.
pub(crate) fn report(run: &Run) -> (String, Vec<Table>) {
    let Some(round) = run.turn.rounds.last() else { return (NO_SOURCE.into(), Vec::new()) };
    if round.failed() {
        let text = match tool_names(run.turn.steps().filter(|step| step.succeeded())).as_str() {
            "" => "I could not complete that.".into(),
            done => format!("I could not complete that. These steps did succeed: {done}."),
        };
        // Those of a plan are named by the output node, whoever wrote the text before them.
        let failures = failures_in(round).filter(|_| round.director_plan().is_none());
        return ([text].into_iter().chain(failures).collect::<Vec<_>>().join("\n\n"), Vec::new());
    }

    let wants_table = round.director_plan().is_some_and(|plan| plan.present_as == "table");
    let (mut texts, mut tables) = (Vec::new(), Vec::new());
    for (step, outcome) in round.steps.iter().filter_map(|step| Some((step, step.outcome()?))) {
        match outcome.json().as_ref().and_then(Table::read) {
            _ if is_empty(outcome) => {}
            Some(table) if wants_table || table.is_list() => {
                texts.push(table.caption());
                tables.push(table);
            }
            Some(row) => texts.push(format!("The result is {}.", row.first_row())),
            None => {
                texts.push(format!("{} returned: {}", step.tool, excerpt(outcome.content.trim(), MAX_QUOTED_BYTES)))
            }
        }
    }
    if texts.is_empty() {
        texts.push(format!("There are no results: {} ran, and returned nothing.", tool_names(round.steps.iter())));
    }
    (texts.join("\n\n"), tables)
}

fn is_empty(outcome: &Outcome) -> bool {
    match outcome.json() {
        Some(Value::Null) => true,
        Some(Value::Array(items)) => items.is_empty(),
        Some(Value::Object(fields)) if fields.is_empty() => true,
        Some(json) => Table::read(&json).is_some_and(|table| table.is_empty()),
        None => outcome.content.trim().is_empty(),
    }
}

fn tool_names<'a>(steps: impl Iterator<Item = &'a Step>) -> String {
    let mut names = Vec::new();
    for step in steps {
        if !names.contains(&step.tool.as_str()) {
            names.push(&step.tool);
        }
    }
    names.join(", ")
}
