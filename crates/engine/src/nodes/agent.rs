//! Asks a model that calls tools natively.

use cogwheel_api::events::ResetReason;
use cogwheel_chat::Reply;
use cogwheel_proto::journal::event::Kind;
use cogwheel_proto::journal::planned::Source;
use cogwheel_proto::journal::{NativeCalls, Planned, PlannedStep};

use crate::content::plan::MAX_STEPS;
use crate::inference::Asker;
use crate::profile;
use crate::transition::{End, Flow, Part, Transition};

pub(super) fn work(transition: &mut Transition<'_>) -> Result<Flow, End> {
    match transition.compact_if_due()? {
        Flow::Stay => Ok(Flow::Stay),
        Flow::Leave => transition.ask_model(Asker::Node(Part::Everything), |view| profile::of(view).agent(view)),
    }
}

pub(super) fn read_reply(transition: &mut Transition<'_>, reply: Reply, shown: &str) -> Result<Flow, End> {
    if reply.calls.is_empty() && reply.text.trim().is_empty() {
        return transition.reject_reply("it was empty".into(), &reply, shown);
    }
    if reply.calls.len() > MAX_STEPS {
        return transition.reject_reply(format!("it has more than {MAX_STEPS} tool calls"), &reply, shown);
    }
    if reply.calls.is_empty() {
        return Ok(transition.take_plain_answer(&reply, shown)?.map_or(Flow::Stay, |_| Flow::Leave));
    }

    let Reply { text: preamble, calls, reasoning, usage, .. } = reply;
    // No check sees a preamble, so what a screen has held back of it stays unseen.
    let public = if transition.screens().is_empty() { preamble.clone() } else { shown.to_owned() };
    transition.accept_reply(public, shown, usage)?;
    if !transition.run.turn.response.is_empty() {
        transition.reset_output(ResetReason::Preamble);
    }
    let (reasoning_origin, reasoning) =
        reasoning.map(|reasoning| (reasoning.origin, reasoning.data)).unwrap_or_default();
    let steps = calls
        .into_iter()
        .map(|call| PlannedStep { id: call.id, tool: call.name, args: call.arguments, ..PlannedStep::default() })
        .collect();
    let source = Source::Native(NativeCalls { preamble, reasoning, reasoning_origin });
    transition.emit(Kind::Planned(Planned { steps, source: Some(source) }));
    Ok(Flow::Leave)
}
