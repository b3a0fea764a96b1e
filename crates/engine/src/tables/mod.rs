//! The tables that go with an answer.

mod abridged;
mod table;

use cogwheel_api::Problem;
use cogwheel_proto::journal::CallClosed;

use abridged::Abridged;
pub(crate) use table::Table;

use crate::plugin::View;
use crate::problems;
use crate::state::Step;

pub(crate) const MAX_TABLES: usize = 8;
/// Such a result is quickly read again, so its run keeps no second copy of the rows.
const SHORT_RESULT_BYTES: usize = 64 << 10;

/// The rows that a plan asked to have shown and, unless the run has fallen short, every result that is a plain list.
pub(crate) fn for_answer(view: &View<'_>) -> Vec<Table> {
    matching(view, |_| false)
}

/// Also the single rows that are `wanted`. They come from all rounds, in order, and of a repeated call only the last.
pub(crate) fn matching(view: &View<'_>, wanted: impl Fn(&Table) -> bool) -> Vec<Table> {
    let (run, mut found) = (view.run, Vec::<(&Step, Table)>::new());
    // What was looked up on the way to a refusal is no part of the answer.
    let is_answered = !problems::has_fallen_short(view);
    let mut wants_tables = false;
    for round in run.turn.rounds.iter().rev().filter(|_| !run.agent.hides_tables) {
        wants_tables |= round.director_plan().is_some_and(|plan| plan.present_as == "table");
        for step in round.steps.iter().rev() {
            let is_shown = |table: &Table| {
                let is_asked_for = wants_tables || (table.is_list() && !step.title.is_empty());
                is_asked_for || (is_answered && !table.is_part_of_a_record && (table.is_list() || wanted(table)))
            };
            let is_new = found.len() < MAX_TABLES && !found.iter().any(|(later, _)| later.is_same_call_as(step));
            let table = is_new.then(|| of_step(step)).flatten().filter(|table| !table.is_empty());
            found.extend(table.filter(is_shown).map(|table| (step, table)));
        }
    }
    let call_id = |step: &Step| step.call.as_ref().map(|call| run.call_id(call.number).to_string()).unwrap_or_default();
    let mut tables: Vec<_> = found.into_iter().rev().map(|(step, table)| table.of_call(call_id(step))).collect();
    number_namesakes(&mut tables);
    tables
}

/// Of a step that succeeded.
pub(crate) fn of_step(step: &Step) -> Option<Table> {
    let outcome = step.outcome().filter(|_| step.succeeded())?;
    let forms = outcome.structured_json.iter().chain([&outcome.content]);
    let mut forms = forms.filter_map(|text| Abridged::of(text));
    let mut table = if outcome.bytes() <= SHORT_RESULT_BYTES {
        forms.find_map(|form| Table::read(&form))?
    } else {
        outcome.derived(|| Vec::from_iter(forms)).iter().find_map(Table::read)?
    };
    if !step.title.is_empty() {
        table.title.clone_from(&step.title);
    }
    Some(table)
}

/// All the rows of a result, of which a table shows the first. `None` if it has no rows.
pub fn rows_as_csv(closed: &CallClosed) -> Option<Result<String, Problem>> {
    closed.structured_json.iter().chain([&closed.content]).find_map(|text| table::as_csv(text))
}

fn number_namesakes(tables: &mut [Table]) {
    let titles: Vec<_> = tables.iter().map(|table| table.title.clone()).collect();
    for (index, table) in tables.iter_mut().enumerate() {
        let count = |titles: &[String]| titles.iter().filter(|title| **title == table.title).count();
        if count(&titles) > 1 {
            table.title = format!("{} ({})", table.title, count(&titles[..=index]));
        }
    }
}
