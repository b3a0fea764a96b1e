//! Holds a call to its tool's rules, as they are at the moment that it is to run.

use std::time::Duration;

use cogwheel_proto::v1::CallStatus;
use cogwheel_resources::{Approval, Principal, ToolPolicy, ToolRules};
use rmcp::model::JsonObject;
use serde_json::Value;

use crate::executor::Outcome;

/// The arguments for the tool, and the call's time-out.
type Admission = Result<(JsonObject, Duration), Box<Outcome>>;

pub(crate) fn permits(policy: ToolPolicy, is_approved: bool) -> bool {
    match policy.approval {
        Approval::Allow => true,
        Approval::Ask | Approval::Admin | Approval::Review => is_approved,
        Approval::Deny => false,
    }
}

pub(crate) fn admit(
    rules: &ToolRules,
    arguments: JsonObject,
    principal: Principal<'_>,
    is_approved: bool,
) -> Admission {
    let mut arguments = Value::Object(arguments);
    let policy = if rules.are_plain() {
        rules.default_policy()
    } else {
        rules.apply(&mut arguments, principal).map_err(denied)?
    };
    match arguments {
        Value::Object(arguments) if permits(policy, is_approved) => Ok((arguments, policy.timeout)),
        _ if policy.approval == Approval::Deny => Err(denied("The tool's policy denies this call.")),
        _ => Err(denied("The tool did not run: this call needs an approval, and has none.")),
    }
}

/// The runtime has applied the rules already, but they may be newer than its decision.
pub(crate) fn admit_dispatch(rules: &ToolRules, json: &str, principal: Principal<'_>, is_approved: bool) -> Admission {
    let arguments: JsonObject = serde_json::from_str(json)
        .map_err(|_| Outcome::new(CallStatus::Error, "The tool did not run: its arguments are not a JSON object."))?;
    let sent = (!rules.are_plain()).then(|| arguments.clone());
    let (arguments, timeout) = admit(rules, arguments, principal, is_approved)?;
    if sent.is_some_and(|sent| sent != arguments) {
        return Err(denied("The tool did not run: the arguments that its rules set have changed meanwhile."));
    }
    Ok((arguments, timeout))
}

fn denied(why: impl Into<String>) -> Box<Outcome> {
    Outcome::new(CallStatus::Denied, why).into()
}
