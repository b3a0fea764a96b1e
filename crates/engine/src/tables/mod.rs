//! The tables that go with an answer.

mod table;

use serde_json::Value;

pub(crate) use table::Table;

use crate::plugin::View;
use crate::problems;
use crate::state::Step;

pub(crate) const MAX_TABLES: usize = 8;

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
    let mut tables: Vec<_> = found.into_iter().rev().map(|(_, table)| table).collect();
    number_namesakes(&mut tables);
    tables
}

/// Of a step that succeeded.
pub(crate) fn of_step(step: &Step) -> Option<Table> {
    let outcome = step.outcome().filter(|_| step.succeeded())?;
    let mut forms = outcome.structured_json.iter().chain([&outcome.content]);
    let mut table = forms.find_map(|text| Table::read(&text.parse().ok().or_else(|| one_record_each(text))?))?;
    if !step.title.is_empty() {
        table.title.clone_from(&step.title);
    }
    Some(table)
}

/// Some servers send each record of a list as a text of its own.
fn one_record_each(text: &str) -> Option<Value> {
    let records = serde_json::Deserializer::from_str(text).into_iter::<serde_json::Map<_, _>>();
    records.map(|record| record.ok().map(Value::Object)).collect()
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
