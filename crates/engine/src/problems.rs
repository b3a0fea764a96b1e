//! What went wrong in a run, and stayed wrong.

use cogwheel_proto::journal::{CallStatus, Problem};

use crate::plugin::View;
use crate::state::{Round, Step};

/// The run's own problems, and then those of its sub-agents.
pub(crate) fn all(view: &View<'_>) -> Vec<Problem> {
    let own = open_failures(view).into_iter().filter_map(|step| {
        let call_id = view.run.call_id(step.call.as_ref()?.number).to_string();
        let status = step.status().filter(|&status| status != CallStatus::Cancelled)?;
        Some(Problem { call_id, tool: step.tool.clone(), status: status.into() })
    });
    let calls = view.run.turn.steps().filter(|step| !step.is_reused());
    own.chain(calls.filter_map(Step::outcome).flat_map(|outcome| outcome.problems.iter().cloned())).collect()
}

pub(crate) fn has_unknown_outcome(view: &View<'_>) -> bool {
    all(view).iter().any(|problem| problem.status() == CallStatus::Unknown)
}

/// Whether the request is known not to have been met: the latest calls failed, or a change was never made.
pub(crate) fn has_fallen_short(view: &View<'_>) -> bool {
    let (unknown, known): (Vec<_>, Vec<_>) =
        open_failures(view).into_iter().partition(|step| step.status() == Some(CallStatus::Unknown));
    let latest = view.run.turn.rounds.last().map_or(&[][..], |round| &round.steps);
    let matters = |step: &Step| {
        let is_latest = latest.iter().any(|it| std::ptr::eq(it, step));
        is_latest || step.status() == Some(CallStatus::Denied) || changes_things(view, step)
    };
    // That a repeat was refused says nothing about what the first call did.
    known.into_iter().any(|step| matters(step) && !unknown.iter().any(|first| first.is_same_call_as(step)))
}

/// A tool that does not say that it only reads is taken to write.
pub(crate) fn changes_things(view: &View<'_>, step: &Step) -> bool {
    view.toolbox.get(&step.tool).is_some_and(|tool| !tool.policy.read_only)
}

pub(crate) fn only_reads(view: &View<'_>, step: &Step) -> bool {
    view.toolbox.get(&step.tool).is_some_and(|tool| tool.policy.read_only)
}

/// The steps that did not succeed, and that no later round made good.
pub(crate) fn open_failures<'a>(view: &View<'a>) -> Vec<&'a Step> {
    let mut open: Vec<(usize, &Step)> = Vec::new();
    let rounds = &view.run.turn.rounds;
    for (index, round) in rounds.iter().enumerate() {
        if !open.is_empty() {
            for success in round.steps.iter().filter(|step| step.succeeded() && !step.is_reused()) {
                make_good(view, &mut open, success, rounds);
            }
        }
        open.extend(round.steps.iter().filter(|step| step.failed()).map(|step| (index, step)));
    }
    open.into_iter().map(|(_, step)| step).collect()
}

/// A success ends the failures of the very same call. Failing that, it ends one in each round that it corrects, as a
/// model may take several tries, but two calls of one round were two things to do.
fn make_good(view: &View<'_>, open: &mut Vec<(usize, &Step)>, success: &Step, rounds: &[Round]) {
    let mut ended_in = Vec::new();
    let is_same = |failure: &Step| {
        // A write that may have run before has now perhaps run twice.
        let is_settled = failure.status() != Some(CallStatus::Unknown) || !changes_things(view, failure);
        is_settled && success.is_same_call_as(failure)
    };
    open.retain(|&(round, failure)| {
        let ends = !ended_in.contains(&round) && is_same(failure);
        ended_in.extend(ends.then_some(round));
        !ends
    });
    open.retain(|&(round, failure)| {
        // What was planned beside a step is no correction of it.
        let is_new = || !rounds[round].steps.iter().any(|planned| success.is_same_call_as(planned));
        let ends = !ended_in.contains(&round) && may_correct(view, success, failure) && is_new();
        ended_in.extend(ends.then_some(round));
        !ends
    });
}

fn may_correct(view: &View<'_>, success: &Step, failure: &Step) -> bool {
    let is_misnamed =
        view.signature(&failure.tool).is_none() && view.toolbox.missing_server_of(&failure.tool).is_none();
    match failure.status() {
        Some(CallStatus::Error) if is_misnamed || success.tool == failure.tool => true,
        // One look-up can stand in for another.
        Some(CallStatus::Error | CallStatus::Unknown) => only_reads(view, failure) && only_reads(view, success),
        _ => false,
    }
}
