//! Runs the latest round: the thinker of `director-drives`, and the tools node of `tool-loop`.

use cogwheel_proto::journal::event::Kind;
use cogwheel_proto::journal::{Awaited, CallStatus, ResultReused};
use serde_json::{Value, json};

use super::reuse;
use crate::plan::references;
use crate::plugin::{CallView, Phase, Verdict};
use crate::state::{Outcome, Round, Step};
use crate::toolbox::Tool;
use crate::transition::{End, Flow, Transition};
use crate::wording;

const MAX_PARALLEL_CALLS: usize = 16;

pub(super) fn work(transition: &mut Transition<'_>) -> Result<Flow, End> {
    // A step that the engine settles itself may make the next ones ready at once.
    loop {
        let ready = ready_steps(transition);
        if ready.is_empty() {
            transition.await_holds()?;
            let running = transition.run.running_calls().next().is_some();
            return Ok(if running { Flow::Stay } else { Flow::Leave });
        }
        let mut built_in = Vec::new();
        for (index, step) in ready {
            if !transition.run.turn.rounds.last().is_some_and(is_halted) {
                built_in.extend(start(transition, index, &step)?);
            }
        }
        transition.run_built_in_tools(&built_in)?;
    }
}

/// Later steps of a plan may count on earlier ones, so a failure stops it. Native calls each need their own result.
fn is_halted(round: &Round) -> bool {
    round.director_plan().is_some() && round.failed()
}

fn ready_steps(transition: &Transition<'_>) -> Vec<(u32, Step)> {
    let Some(round) = transition.run.turn.rounds.last().filter(|round| !is_halted(round)) else { return Vec::new() };
    // Each sub-agent works in a thread of its own.
    let is_parallel = |tool: &Tool| tool.policy.read_only || tool.is_agent();
    let parallel = |step: &Step| transition.env.toolbox.get(&step.tool).is_none_or(is_parallel);
    let is_ready = |earlier: &[Step], step: &Step| {
        let mut unsettled = earlier.iter().filter(|earlier| earlier.outcome().is_none());
        round.director_plan().is_none()
            || unsettled.all(|earlier| parallel(earlier) && parallel(step) && !references::refers_to(step, earlier))
    };
    let room = MAX_PARALLEL_CALLS.saturating_sub(round.steps.iter().filter(|step| step.is_running()).count());
    (0..)
        .zip(&round.steps)
        .filter(|(index, step)| step.call.is_none() && is_ready(&round.steps[..*index as usize], step))
        .map(|(index, step)| (index, step.clone()))
        .take(room)
        .collect()
}

/// Gives the number of a built-in tool's call, which the caller then runs.
fn start(transition: &mut Transition<'_>, index: u32, step: &Step) -> Result<Option<u32>, End> {
    let tool = step.tool.as_str();
    let settle = |transition: &mut Transition<'_>, args: &Value, outcome| {
        let number = transition.open_call(index, tool, args, None);
        transition.close_call(number, outcome).map(|()| None)
    };
    let args = match arguments(transition, index, step) {
        Ok(args) => args,
        Err(why) => return settle(transition, &json!({}), Outcome::new(CallStatus::Error, why)),
    };
    if let Some(number) = reuse::earlier_call(&transition.view(), index as usize, &args) {
        transition.emit(Kind::ResultReused(ResultReused { step: index, number, tool: tool.into() }));
        return Ok(None);
    }

    let remote = transition.env.toolbox.get(tool);
    let checked = match transition.view().signature(tool) {
        Some(signature) => signature.check(&args),
        None => Err(wording::no_such_tool(tool, &transition.view())),
    };
    let target = remote.map(|tool| tool.target.clone());
    let call = CallView { tool, args: &args, outcome: None };
    match (transition.ask_gates(call)?, checked) {
        (Some(Verdict::Block(why)), _) => settle(transition, &args, Outcome::new(CallStatus::Denied, why)),
        (_, Err(why)) => settle(transition, &args, Outcome::new(CallStatus::Error, why)),
        (Some(Verdict::Supply(content)), Ok(())) => settle(transition, &args, Outcome::new(CallStatus::Ok, content)),
        (Some(Verdict::Suspend(approver)), Ok(())) => {
            let number = transition.open_call(index, tool, &args, target);
            transition.hold_call(number, approver.into());
            Ok(None)
        }
        (None, Ok(())) => {
            transition.run_phase(Phase::BeforeTool, Some(call))?;
            let number = transition.open_call(index, tool, &args, target);
            match remote.is_some_and(Tool::is_agent) {
                true => transition.hold_call(number, Awaited::Agent),
                false => transition.dispatch(number),
            }
            Ok(remote.is_none().then_some(number))
        }
    }
}

fn arguments(transition: &Transition<'_>, index: u32, step: &Step) -> Result<Value, String> {
    let mut args = match step.planned_args.trim() {
        "" => json!({}),
        text => serde_json::from_str(text).map_err(|error| format!("The arguments are not valid JSON: {error}."))?,
    };
    if let Some((round, past)) = transition.run.turn.rounds.split_last()
        && round.director_plan().is_some()
    {
        let earlier: Vec<_> =
            past.iter().flat_map(|round| &round.steps).chain(&round.steps[..index as usize]).collect();
        references::fill_in(&mut args, &earlier)?;
    }
    if args.is_object() { Ok(args) } else { Err("The arguments must be a JSON object.".into()) }
}
