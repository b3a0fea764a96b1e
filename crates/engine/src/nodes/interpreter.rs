//! Reports what the tools returned. It is not asked about a plan that failed: only the director can word that.

use cogwheel_api::events::{EventKind, WordedBy};
use cogwheel_chat::Reply;

use super::answers::Author;
use crate::inference::Asker;
use crate::plugin::View;
use crate::problems::needs_admission;
use crate::state::{Inference, Round};
use crate::transition::{End, Flow, Part, Transition};
use crate::{profile, prompts};

pub(super) fn work(transition: &mut Transition<'_>) -> Result<Flow, End> {
    if transition.run.inference != Inference::Idle || !is_for_code(&transition.view()) {
        return transition.ask_model(Asker::Node(Part::Everything), prompts::interpreter);
    }
    transition.answer_by_code();
    note_author(transition, Author::Code);
    Ok(Flow::Leave)
}

pub(super) fn read_reply(transition: &mut Transition<'_>, reply: &Reply, shown: &str) -> Result<Flow, End> {
    if reply.text.trim().is_empty() {
        return transition.reject_reply("it was empty".into(), reply, shown);
    }
    let Some(author) = transition.take_plain_answer(reply, shown)? else { return Ok(Flow::Stay) };
    note_author(transition, author);
    Ok(Flow::Leave)
}

pub(super) fn note_author(transition: &mut Transition<'_>, author: Author) {
    let worded_by = if author == Author::Code { WordedBy::Code } else { WordedBy::Model };
    transition.note(&EventKind::Interpreted { worded_by });
}

fn is_for_code(view: &View<'_>) -> bool {
    // A reply cannot both admit a failure and match a schema.
    let is_structured = view.run.extras.output_schema_json.is_some();
    view.run.turn.rounds.last().is_some_and(Round::failed)
        || (is_structured && needs_admission(view))
        || profile::of(view).is_confined(view)
}
