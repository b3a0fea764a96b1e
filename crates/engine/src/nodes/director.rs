//! Analyses the message, and plans or answers, in one structured reply.

use cogwheel_chat::Reply;
use cogwheel_proto::journal::event::Kind;
use cogwheel_proto::journal::planned::Source;
use cogwheel_proto::journal::{Noted, Planned};
use serde_json::json;

use super::interpreter;
use crate::answers::{Author, needs_admission};
use crate::inference::Asker;
use crate::plan::Directive;
use crate::plugins::memory;
use crate::prompts;
use crate::small::{self, Reading};
use crate::transition::{End, Flow, Transition};

pub(super) fn work(transition: &mut Transition<'_>) -> Result<Flow, End> {
    match transition.compact_if_due()? {
        Flow::Stay => Ok(Flow::Stay),
        Flow::Leave if transition.view().is_small_model() => small::work(transition),
        Flow::Leave => transition.ask_model(Asker::Director, prompts::director),
    }
}

pub(super) fn read_reply(transition: &mut Transition<'_>, reply: &Reply, shown: &str) -> Result<Flow, End> {
    let first = transition.run.turn.rounds.is_empty();
    let directive =
        match transition.view().is_small_model().then(|| small::read(transition, reply, shown)).transpose()? {
            None => Directive::read(&reply.text),
            Some(Reading::Directive(directive)) => Ok(*directive),
            Some(Reading::Unreadable(why)) => Err(why),
            Some(Reading::Settled(flow)) => return Ok(flow),
        };
    let Directive { analysis, plan, steps, response, unable, memory } = match directive {
        Ok(directive) => directive,
        Err(why) => return transition.reject_reply(why, reply, shown),
    };
    // They count even if the rest of the reply is turned down.
    if let Some(notes) = memory {
        transition.commit_command(memory::take_notes(notes));
    }
    // After a round, saying nothing means "report what we have".
    if first && steps.is_empty() && response.is_empty() {
        return transition.reject_reply("it has neither a `response` nor a `tool_sequence`".into(), reply, shown);
    }

    if steps.is_empty() && !response.is_empty() {
        let author = match needs_admission(&transition.view()) && !unable {
            true => Some(transition.overrule(reply, shown, None)?),
            false => transition.take_answer(response, reply, shown)?,
        };
        match author {
            None => return Ok(Flow::Stay),
            Some(Author::Code) => interpreter::note_author(transition, Author::Code),
            Some(Author::Model) => {}
        }
    } else {
        if !shown.is_empty() {
            transition.reset_output("preamble");
        }
        transition.accept_reply(String::new(), "", reply.usage)?;
    }
    if first {
        let fields_json = json!({ "analysis": analysis }).to_string();
        transition.emit(Kind::Noted(Noted { name: "perceived".into(), fields_json, node: Some("input".into()) }));
        transition.note(if steps.is_empty() && analysis.is_small_talk() { "reflex_path" } else { "decided" }, None);
    }
    if !steps.is_empty() {
        transition.emit(Kind::Planned(Planned { steps, source: Some(Source::Director(plan)) }));
    }
    Ok(Flow::Leave)
}
