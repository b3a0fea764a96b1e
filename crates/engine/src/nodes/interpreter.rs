//! Reports what the tools returned. Errors, empty results and tables are worded by code, because a model that is
//! shown an error may report it as a fact.

use cogwheel_chat::Reply;
use serde_json::json;

use crate::state::{Inference, Run, Step};
use crate::transition::{End, Flow, Transition};
use crate::wording::{self, Table};
use crate::{TextFilter, prompts};

pub(super) fn work(transition: &mut Transition<'_>) -> Result<Flow, End> {
    let by_code = if transition.run.inference == Inference::Idle { worded_by_code(&transition.run) } else { None };
    match by_code {
        Some(text) => {
            transition.write(text);
            Ok(finish(transition, "code"))
        }
        None => transition.ask_model("interpreter", TextFilter::everything(), prompts::interpreter),
    }
}

pub(super) fn read_reply(transition: &mut Transition<'_>, reply: Reply, shown: &str) -> Result<Flow, End> {
    if reply.text.trim().is_empty() {
        return transition.reject_reply("it was empty".into(), &reply, shown);
    }
    transition.accept_reply(reply.text, shown, reply.usage)?;
    Ok(finish(transition, "model"))
}

fn finish(transition: &mut Transition<'_>, worded_by: &str) -> Flow {
    transition.note("interpreted", Some(json!({ "worded_by": worded_by })));
    Flow::Leave
}

/// The failure itself is named by the output node, whoever wrote the text before it.
fn worded_by_code(run: &Run) -> Option<String> {
    let turn = &run.turn;
    let round = turn.rounds.last()?;
    if round.failed() {
        return Some(wording::unfinished(turn));
    }
    let mut results = turn.steps().filter(|step| step.succeeded()).filter_map(Step::outcome);
    if results.all(wording::is_empty_result) {
        return Some(wording::nothing_returned(round));
    }
    let tables: Vec<_> = round.steps.iter().filter_map(|step| Table::read(&step.outcome()?.json()?)).collect();
    // A small model cannot ask for a table, and is too slow and too careless to recite one.
    let is_small = run.agent.model.as_ref().is_some_and(|model| model.small);
    let wants_table = round.director_plan()?.present_as == "table" || (is_small && tables.iter().any(Table::is_list));
    (wants_table && !tables.is_empty()).then(|| tables.iter().map(Table::to_markdown).collect::<Vec<_>>().join("\n\n"))
}
