//! Everything that the engine says in its own words, to users and to models.

mod failures;
mod report;
mod table;

use cogwheel_proto::journal::{CallDecided, CallReported, CallStatus};

pub(crate) use failures::{
    compaction_failed, invalid_output, is_compaction_failure, model_error_code, model_failed, peer_timed_out,
    plugin_failed, too_many_crashes, unknown_graph, unusable_reply,
};
pub(crate) use report::{has_nothing_to_report, lists, report};
pub(crate) use table::Table;

use crate::plugin::View;
use crate::state::{Round, Step, Turn};
use crate::text::excerpt;

const QUOTE_BYTES: usize = 400;

pub(crate) fn unknown_outcome(cause: &str) -> String {
    format!("The outcome is unknown: the tool may have run, or may still be running. {cause}").trim_end().into()
}

pub(crate) fn cancelled_call(started: bool) -> String {
    match started {
        true => "The call was cancelled after it had started, so it may have had an effect.".into(),
        false => "The call was cancelled before it started.".into(),
    }
}

pub(crate) const POLICY_CHANGED: &str = "The tool's policy became stricter while the call waited. Ask for it again.";
pub(crate) const AGENT_APPROVED: &str = "Approved. The agent is asked in the next call.";

pub(crate) fn denied(decided: &CallDecided) -> String {
    let by = match decided.by.as_str() {
        "(reviewer)" => " by the reviewer",
        "(deadline)" => "",
        _ => " by a person",
    };
    format!("The call was denied{by}, and did not run. {}", decided.reason).trim_end().into()
}

pub(crate) fn late_result(step: &Step, report: &CallReported) -> String {
    let verb = if report.status() == CallStatus::Ok { "succeeded" } else { "failed" };
    let (args, content) = (excerpt(&step.planned_args, QUOTE_BYTES), excerpt(&report.content, 2000));
    format!(
        "A late result arrived: the earlier call {} {args} {verb} after all. The tool returned this data: {content}",
        step.tool
    )
}

pub(crate) fn no_such_tool(name: &str, view: &View<'_>) -> String {
    let server = name.split_once("__").map(|(server, _)| server);
    if let Some(missing) = view.toolbox.missing.iter().find(|missing| Some(missing.name.as_str()) == server) {
        return format!("The tool server {} cannot be used now: {}", missing.name, missing.reason);
    }
    let name = excerpt(name, 100);
    let known = view.offered_tools().map(|tool| tool.spec.name.as_str());
    let distance = |known: &&str| if known.ends_with(&*name) { 0 } else { strsim::levenshtein(known, &name) };
    match known.min_by_key(distance) {
        Some(nearest) => format!("There is no tool named {name}. The nearest name is {nearest}."),
        None => format!("There is no tool named {name}."),
    }
}

pub(crate) fn unknown_calls(turn: &Turn) -> impl Iterator<Item = String> {
    let is_unknown = |step: &&Step| step.outcome().is_some_and(|outcome| outcome.status == CallStatus::Unknown);
    turn.steps().filter(is_unknown).map(|step| {
        format!(
            "The outcome of {} is unknown: it may have run, or may still be running. Check before you repeat it.",
            step.tool
        )
    })
}

/// The failures that a plan ended with.
pub(crate) fn failed_steps(turn: &Turn) -> impl Iterator<Item = String> {
    let last_plan = turn.rounds.last().filter(|round| round.director_plan().is_some());
    last_plan.into_iter().flat_map(failures_in)
}

fn failures_in(round: &Round) -> impl Iterator<Item = String> {
    round.steps.iter().filter_map(|step| {
        let outcome = step.outcome()?;
        let verb = match outcome.status {
            CallStatus::Ok | CallStatus::Unknown => return None,
            CallStatus::Error => "failed",
            CallStatus::Denied => "was denied",
            CallStatus::Cancelled => "was cancelled",
        };
        Some(format!("{} {verb}: {}", step.tool, excerpt(outcome.content.trim(), QUOTE_BYTES)))
    })
}
