//! Asks a model that calls tools natively.

use cogwheel_chat::Reply;
use cogwheel_proto::journal::event::Kind;
use cogwheel_proto::journal::planned::Source;
use cogwheel_proto::journal::{NativeCalls, Planned, PlannedStep};

use super::MAX_STEPS;
use crate::transition::{End, Flow, Transition};
use crate::{TextFilter, prompts};

pub(super) fn work(transition: &mut Transition<'_>) -> Result<Flow, End> {
    transition.ask_model("agent", TextFilter::everything(), prompts::agent)
}

pub(super) fn read_reply(transition: &mut Transition<'_>, reply: Reply, shown: &str) -> Result<Flow, End> {
    if reply.calls.is_empty() && reply.text.trim().is_empty() {
        return transition.reject_reply("it was empty".into(), &reply, shown);
    }
    if reply.calls.len() > MAX_STEPS {
        return transition.reject_reply(format!("it has more than {MAX_STEPS} tool calls"), &reply, shown);
    }
    let Reply { text, calls, reasoning, usage, .. } = reply;
    transition.accept_reply(text, shown, usage)?;
    if calls.is_empty() {
        return Ok(Flow::Leave);
    }

    let preamble = transition.run.turn.response.clone();
    if !preamble.is_empty() {
        transition.reset_output("preamble");
    }
    let (reasoning_origin, reasoning) =
        reasoning.map(|reasoning| (reasoning.origin, reasoning.data)).unwrap_or_default();
    let steps =
        calls.into_iter().map(|call| PlannedStep { id: call.id, tool: call.name, args: call.arguments }).collect();
    let source = Source::Native(NativeCalls { preamble, reasoning, reasoning_origin });
    transition.emit(Kind::Planned(Planned { steps, source: Some(source) }));
    Ok(Flow::Leave)
}
