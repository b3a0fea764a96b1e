//! The tables that go with an answer.

mod table;

use serde_json::Value;

pub(crate) use table::Table;

use crate::plugins::controls::MAX_TABLES;
use crate::state::{Run, Step};

/// Every result with several rows, and those with one if their plan asked for a table.
pub(crate) fn for_answer(run: &Run) -> Vec<Table> {
    matching(run, |_| false)
}

/// Also the single rows that are `wanted`. They come from all rounds, in order, and of a repeated call only the last.
pub(crate) fn matching(run: &Run, wanted: impl Fn(&Table) -> bool) -> Vec<Table> {
    let mut found: Vec<(&Step, Table)> = Vec::new();
    for round in run.turn.rounds.iter().rev().filter(|_| !run.agent.hides_tables) {
        let is_asked_for = round.director_plan().is_some_and(|plan| plan.present_as == "table");
        for step in round.steps.iter().rev() {
            let is_new = found.len() < MAX_TABLES && !found.iter().any(|(later, _)| later.is_same_call_as(step));
            let table = is_new.then(|| of_step(step)).flatten().filter(|table| !table.is_empty());
            found.extend(table.filter(|it| it.is_list() || is_asked_for || wanted(it)).map(|table| (step, table)));
        }
    }
    let mut tables: Vec<_> = found.into_iter().rev().map(|(_, table)| table).collect();
    number_namesakes(&mut tables);
    tables
}

/// Of a step that succeeded.
pub(crate) fn of_step(step: &Step) -> Option<Table> {
    let outcome = step.outcome().filter(|_| step.succeeded())?;
    let mut table = Table::read(&outcome.json().or_else(|| one_record_each(&outcome.content))?)?;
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
