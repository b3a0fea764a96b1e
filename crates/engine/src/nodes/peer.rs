//! Hands the message to a remote agent as one held call, whose result is the response.

use cogwheel_proto::journal::{Awaited, Target};
use serde_json::json;

use super::plan_own_calls;
use crate::plugins::output;
use crate::prompts;
use crate::toolbox::{AGENTS, name_for_models};
use crate::transition::{End, Flow, Transition};

pub(super) fn work(transition: &mut Transition<'_>) -> Result<Flow, End> {
    if transition.run.turn.rounds.is_empty() {
        let target = Target { server: AGENTS.into(), tool: transition.run.agent.name.clone() };
        let (tool, mut text) =
            (name_for_models(&target), prompts::with_attached_text(&transition.run.turn, usize::MAX, false));
        let form = output::instruction(&transition.run, "Your answer");
        if !form.is_empty() {
            text = format!("{text}\n\n{form}");
        }
        plan_own_calls(transition, vec![tool.clone()]);
        let number = transition.open_call(0, &tool, &json!({ "text": text }), Some(target));
        transition.hold_call(number, Awaited::Peer);
    }
    let answer = transition.run.turn.steps().find_map(|step| Some(step.outcome()?.content.clone()));
    match answer {
        Some(answer) => transition.write(answer),
        None => return transition.await_holds().map(|()| Flow::Stay),
    }
    Ok(Flow::Leave)
}
