//! Hands the message to a remote agent as one call, whose result is the response.

use cogwheel_proto::journal::Executor;
use serde_json::json;

use super::plan_own_calls;
use crate::prompts::{output_instruction, paragraphs, with_attached_text};
use crate::toolbox::{agent_target, name_for_models};
use crate::transition::{End, Flow, Transition};
use crate::wording;

pub(super) fn work(transition: &mut Transition<'_>) -> Result<Flow, End> {
    let run = &transition.run;
    if run.turn.rounds.is_empty() {
        let target = agent_target(Executor::Peer, &run.agent.name);
        let text =
            paragraphs([with_attached_text(&run.turn, usize::MAX, false), output_instruction(run, "Your answer")]);
        let tool = name_for_models(&target);
        plan_own_calls(transition, vec![tool.clone()]);
        let number = transition.open_call(0, &tool, &json!({ "text": text }), Some(target));
        transition.hand_to_executor(number);
    }
    let answer = transition.run.turn.steps().find_map(|step| Some((step.succeeded(), step.outcome()?.content.clone())));
    match answer {
        Some((true, answer)) => transition.write(answer),
        // Any other failure came with a report, which has ended the run.
        Some((false, _)) => return Err(wording::peer_timed_out(transition.run.agent.remote_timeout_seconds).into()),
        None => return transition.await_calls().map(|()| Flow::Stay),
    }
    Ok(Flow::Leave)
}
