//! The gates that every call passes.

use cogwheel_proto::journal::CallStatus;

use serde_json::Value;

use crate::plugin::{Approver, CallView, Plugin, Registry, Verdict, View};

/// How many agents may stand below the one that a client asked.
const MAX_DEPTH: u32 = 4;

pub(super) struct Policy;

impl Plugin for Policy {
    fn register(&self, registry: &mut Registry) {
        registry.gate(denied_tool);
        registry.gate(approval);
        registry.gate(too_deep);
        registry.gate(repeat_of_unknown_call);
    }
}

fn denied_tool(view: &View<'_>, call: CallView<'_>) -> Option<Verdict> {
    let denied = view.toolbox.get(call.tool)?.policy.denied;
    denied.then(|| Verdict::Block(format!("The policy of its tool server does not allow {}.", call.tool)))
}

fn approval(view: &View<'_>, call: CallView<'_>) -> Option<Verdict> {
    let tool = view.toolbox.get(call.tool)?;
    let is_given = |value: &Value| !matches!(value.to_string().as_str(), "null" | "false" | "\"\"" | "[]" | "{}");
    let asks_for_more = tool.approval_args.iter().filter_map(|name| call.args.get(name)).any(is_given);
    tool.policy.approver.or(asks_for_more.then_some(Approver::Owner)).map(Verdict::Suspend)
}

fn too_deep(view: &View<'_>, call: CallView<'_>) -> Option<Verdict> {
    let at_limit = view.toolbox.get(call.tool)?.is_agent() && view.run.parent()?.depth >= MAX_DEPTH;
    at_limit.then(|| Verdict::Block(format!("Agents may call agents at most {MAX_DEPTH} deep. Answer without it.")))
}

/// A model that reads "unknown" tends to try again, which could do the same thing twice.
fn repeat_of_unknown_call(view: &View<'_>, call: CallView<'_>) -> Option<Verdict> {
    let tool = view.toolbox.get(call.tool).filter(|tool| !tool.policy.safe_to_repeat)?;
    let mut unknown = view.run.turn.steps().filter(|step| {
        let same_tool = step.call.as_ref().is_some_and(|earlier| earlier.target.as_ref() == Some(&tool.target));
        same_tool && step.outcome().is_some_and(|outcome| outcome.status == CallStatus::Unknown)
    });
    let why = "The same call was made already, and its outcome is unknown. Only the user can decide to repeat it.";
    unknown.any(|step| step.called(&step.tool, call.args)).then(|| Verdict::Block(why.into()))
}
