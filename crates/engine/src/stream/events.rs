//! The name and fields under which a stored event is shown.

use cogwheel_proto::journal::event::Kind;
use cogwheel_proto::journal::planned::Source;
use cogwheel_proto::journal::{Awaited, CallHeld, CallStatus, Role};
use serde_json::{Value, json};
use uuid::Uuid;

use super::{status_name, step_json};
use crate::content::call_id::CallId;
use crate::content::text::excerpt;

/// Escaping can make text six times as long, and an event that no transport takes would end its stream for good.
const MAX_CONTENT_BYTES: usize = 8 << 20;

pub(super) fn public(run_id: Uuid, event: &Kind) -> Option<(&str, Value)> {
    let call_id = |number| CallId { run_id, number }.to_string();
    Some(match event {
        Kind::RunStarted(_) => ("run_started", json!({"node": "input"})),
        Kind::OutputReset(reset) => ("output_reset", json!({"reason": reset.reason})),
        Kind::Planned(planned) => {
            let Some(Source::Director(plan)) = &planned.source else { return None };
            let steps: Vec<_> = planned.steps.iter().map(|step| step_json(&step.id, &step.tool, &step.args)).collect();
            let plan = json!({"goal": plan.goal, "present_as": plan.present_as, "continue": plan.continues, "tool_sequence": steps});
            ("director_plan", json!({ "plan": plan }))
        }
        Kind::CallOpened(call) => {
            ("tool_call", json!({"call_id": call_id(call.number), "tool": call.tool, "args": parse(&call.args_json)}))
        }
        Kind::ResultReused(reused) => ("tool_reused", json!({"call_id": call_id(reused.number), "tool": reused.tool})),
        Kind::CallHeld(held) => approval_requested(run_id, held)?,
        Kind::ApprovalRelayed(relay) => {
            approval_requested(Uuid::from_slice(&relay.run_id).ok()?, relay.held.as_ref()?)?
        }
        Kind::CallDecided(decided) => {
            let decision = if decided.approved { "approve" } else { "deny" };
            let mut fields = json!({"call_id": call_id(decided.number), "decision": decision, "by": decided.by, "reason": decided.reason});
            if let Some(review) = &decided.review_json {
                fields["review"] = parse(review);
            }
            ("approval_decided", fields)
        }
        Kind::CallClosed(call) => {
            let (status, content) = (status_name(call.status()), excerpt(&call.content, MAX_CONTENT_BYTES));
            let mut fields =
                json!({"call_id": call_id(call.number), "tool": call.tool, "status": status, "content": content});
            if call.status() == CallStatus::Cancelled {
                fields["started"] = call.started.into();
            }
            if let Some(structured) = call.structured_json.as_ref().filter(|json| json.len() <= MAX_CONTENT_BYTES / 8) {
                fields["structured"] = parse(structured);
            }
            ("tool_result", fields)
        }
        Kind::Compacted(_) => ("context_optimized", Value::Null),
        Kind::ControlsShown(shown) => ("controls", json!({"controls": parse(&shown.json)})),
        Kind::Noted(noted) => {
            let mut fields = Some(parse(&noted.fields_json)).filter(Value::is_object).unwrap_or(json!({}));
            if let Some(node) = &noted.node {
                fields["node"] = node.as_str().into();
            }
            (&noted.name, fields)
        }
        _ => return None,
    })
}

/// What only a timeline shows.
pub(super) fn inner(run_id: Uuid, event: &Kind) -> Option<(&'static str, Value)> {
    Some(match event {
        Kind::NodeEntered(_) => ("node_entered", Value::Null),
        Kind::ModelRequested(requested) => {
            let mut fields = json!({"model": Some(&requested.model).filter(|model| !model.is_empty())});
            match requested.role() {
                Role::Node => {}
                Role::Compactor => fields["role"] = "compactor".into(),
                Role::Reviewer => fields["role"] = "reviewer".into(),
            }
            ("model_requested", fields)
        }
        Kind::ModelReplied(replied) => {
            // The reason may quote a figure that no client is to see.
            let rejection = replied.rejection.as_ref().map(|_| "The reply could not be used.");
            let (input, output) = (replied.input_tokens, replied.output_tokens);
            ("model_replied", json!({"input_tokens": input, "output_tokens": output, "rejection": rejection}))
        }
        Kind::ModelFailed(failed) => {
            let fields = json!({"code": failed.code, "message": failed.message, "retry_at_ms": failed.retry_at_ms, "falls_back": failed.falls_back});
            ("model_failed", fields)
        }
        Kind::CallReopened(call) => (
            "call_retried",
            json!({"call_id": CallId { run_id, number: call.number }.to_string(), "attempt": call.attempt}),
        ),
        Kind::Suspended(_) => ("suspended", Value::Null),
        Kind::Resumed(resumed) => ("resumed", json!({"after_crash": resumed.after_crash})),
        _ => return None,
    })
}

fn approval_requested(run_id: Uuid, held: &CallHeld) -> Option<(&'static str, Value)> {
    let admin_only = match held.awaited() {
        Awaited::Owner => false,
        Awaited::Admin => true,
        Awaited::Reviewer | Awaited::Executor => return None,
    };
    let (call_id, args) = (CallId { run_id, number: held.number }.to_string(), parse(&held.args_json));
    let expires_at = timestamp(held.deadline_ms);
    let fields = json!({"call_id": call_id, "tool": held.tool, "args": args, "admin_only": admin_only, "expires_at": expires_at});
    Some(("approval_requested", fields))
}

pub(super) fn timestamp(at_ms: i64) -> String {
    format!("{:.3}", jiff::Timestamp::from_millisecond(at_ms).unwrap_or_default())
}

fn parse(json: &str) -> Value {
    serde_json::from_str(json).unwrap_or_default()
}
