//! The `step` that a browser tool reports: what it did, and what it checked afterwards.

use maud::{Markup, html};
use serde_json::Value;

use super::parts::{badge, callout, exact};
use super::words::{label, plain, text};

/// `None` if this is no browser step.
pub(crate) fn verdict(step: &Value) -> Option<&str> {
    step["verdict"].as_str().filter(|_| step["checks"].is_array())
}

pub(crate) fn summary(step: &Value) -> &str {
    step["goal"].as_str().unwrap_or(text(&step["action"]))
}

pub(crate) fn checks(step: &Value) -> Markup {
    let digest = |place: &str| step[place]["digest"].as_str();
    let is_unchanged = step["acted"] == true && digest("after").is_some() && digest("before") == digest("after");
    html! {
        p.caption { "Checks" }
        @if step["verdict"] == "unverified" { p.muted { "The agent stated no expectation, so nothing was checked." } }
        @if let Some(message) = step["error"]["message"].as_str() { (callout("bad", html! { (message) })) }
        @for one in step["checks"].as_array().into_iter().flatten() { (check(one)) }
        dl.facts {
            @if let Some(url) = step["after"]["url"].as_str() { dt { "Page" } dd { (url) } }
            @if let Some(after) = digest("after") {
                dt { "Digest" }
                dd {
                    @if let Some(before) = digest("before").filter(|before| *before != after) { code { (before) } " to " }
                    code { (after) }
                    @if is_unchanged { ": the page did not change" }
                }
            }
            @if let Some(folder) = step["artifacts"].as_str() { dt { "Artifacts" } dd { code { (folder) } } }
        }
    }
}

fn check(check: &Value) -> Markup {
    let nearest: Vec<_> = check["nearest"].as_array().into_iter().flatten().map(text).collect();
    html! {
        p.check {
            (badge(if check["passed"] == true { "passed" } else { "failed" }))
            span {
                @if let Some(name) = check["label"].as_str() { strong { (name) } " " }
                @for (name, operand) in check["predicate"].as_object().into_iter().flatten() {
                    (label(name)) " " code { (exact(&plain(operand))) }
                }
                @if check["required"] == false { span.muted { " (optional)" } }
                @if check["held_before"] == true { br; span.muted { "It was true before the action too." } }
                @if let Some(detail) = check["detail"].as_str() { br; (detail) }
                @if !nearest.is_empty() { br; span.muted { "Nearest: " (nearest.join("; ")) } }
            }
        }
    }
}
