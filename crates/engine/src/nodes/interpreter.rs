//! Reports what the tools returned. Errors, empty results and tables are worded by code, because a model that is
//! shown an error may report it as a fact.

use cogwheel_chat::Reply;
use serde_json::json;

use crate::answers::Author;
use crate::inference::Asker;
use crate::plugin::View;
use crate::prompts;
use crate::state::Inference;
use crate::transition::{End, Flow, Transition};
use crate::wording::{self, Table};

pub(super) fn work(transition: &mut Transition<'_>) -> Result<Flow, End> {
    if transition.run.inference != Inference::Idle || !is_for_code(&transition.view()) {
        return transition.ask_model(Asker::Interpreter, prompts::interpreter);
    }
    transition.answer_by_code();
    note_author(transition, Author::Code);
    Ok(Flow::Leave)
}

pub(super) fn read_reply(transition: &mut Transition<'_>, reply: &Reply, shown: &str) -> Result<Flow, End> {
    if reply.text.trim().is_empty() {
        return transition.reject_reply("it was empty".into(), reply, shown);
    }
    let Some(author) = transition.take_answer(reply.text.clone(), reply, shown)? else { return Ok(Flow::Stay) };
    if author == Author::Model {
        transition.show_tables(&wording::lists(&transition.run));
    }
    note_author(transition, author);
    Ok(Flow::Leave)
}

pub(super) fn note_author(transition: &mut Transition<'_>, author: Author) {
    let worded_by = if author == Author::Code { "code" } else { "model" };
    transition.note("interpreted", Some(json!({ "worded_by": worded_by })));
}

fn is_for_code(view: &View<'_>) -> bool {
    let run = view.run;
    if wording::has_nothing_to_report(run) {
        return true;
    }
    let Some(round) = run.turn.rounds.last().filter(|_| run.extras.output_schema_json.is_none()) else { return false };
    let tables = Table::all_in(round);
    let wants_table = round.director_plan().is_some_and(|plan| plan.present_as == "table");
    // A small model cannot ask for a table, and is too slow and too careless to recite one.
    (wants_table && !tables.is_empty()) || (view.is_small_model() && tables.iter().any(Table::is_list))
}
