//! A tool call, as a card that opens.

use maud::{Markup, html};
use serde_json::Value;

use super::icons::Icon;
use super::parts::{badge, callout, code, fields};
use super::words::{gist, plain, text};
use crate::reply::Call;

pub(crate) fn anchor(call_id: &str) -> String {
    format!("call-{call_id}")
}

pub(crate) fn card(call: &Call) -> Markup {
    let structured = serde_json::from_str::<Value>(&call.content).ok();
    let values: Vec<_> = call.args.as_object().into_iter().flat_map(|args| args.values().map(plain)).collect();
    let verdict = call.browser_step["verdict"].as_str().filter(|_| call.browser_step["checks"].is_array());
    html! {
        details.call id=(anchor(&call.id)) {
            summary {
                (Icon::Tool) code { (call.tool) } span.gist { (gist(&values.join(", "))) }
                (badge(verdict.unwrap_or(&call.status))) (Icon::Chevron)
            }
            div.body {
                p.caption { "Arguments" }
                (fields(&call.args))
                @if let Some(decision) = &call.decision { p.decision { (Icon::Shield) (decided(decision)) } }
                @if call.status == "unknown" {
                    (callout("warn", html! { "This call may have run, or may still be running. Check before you repeat it." }))
                }
                @if verdict.is_some() { (checks(&call.browser_step)) }
                @if !call.content.is_empty() {
                    p.caption { "Result" }
                    (code(&structured.map_or_else(|| call.content.clone(), |json| format!("{json:#}"))))
                }
            }
        }
    }
}

fn checks(step: &Value) -> Markup {
    html! {
        p.caption { "Checks on " (text(&step["after"]["url"])) }
        @if step["verdict"] == "unverified" { p.muted { "The agent stated no expectation, so nothing was checked." } }
        @if let Some(message) = step["error"]["message"].as_str() { (callout("bad", html! { (message) })) }
        @for check in step["checks"].as_array().into_iter().flatten() {
            p.check {
                (badge(if check["passed"] == true { "passed" } else { "failed" }))
                span {
                    code { (plain(&check["predicate"])) }
                    @if check["required"] == false { span.muted { " optional" } }
                    @if let Some(detail) = check["detail"].as_str() { br; (detail) }
                }
            }
        }
    }
}

/// An `approval_decided` event in words.
pub(crate) fn decided(event: &Value) -> String {
    let mut words = if text(&event["decision"]).starts_with("approve") { "Approved" } else { "Denied" }.to_owned();
    for (joint, part) in [(" by ", &event["by"]), (": ", &event["reason"])] {
        if !text(part).is_empty() {
            words.extend([joint, text(part)]);
        }
    }
    words
}
