//! Patterns for a run's events.

use serde_json::Value;

use super::value::text;
use crate::words::{Words, folded, refuse_misspelling, shown};

const ABOUT_TOOLS: [&str; 3] = ["tool_call", "tool_result", "approval_requested"];
#[rustfmt::skip]
const EVENTS_AND_NODES: [&str; 32] = [
    "run_started", "perceived", "reflex_path", "decided", "director_plan", "tool_call", "tool_result", "interpreted",
    "approval_requested", "approval_decided", "context_optimized", "figures_checked", "thinking", "plan_updated",
    "output_reset", "controls", "machine_created", "machine_state_added", "machine_transition", "machine_reset",
    "machine_destroyed", "done", "failed", "cancelled",
    "input", "director", "thinker", "interpreter", "output", "memorizer", "agent", "tools",
];

/// `NAME [TOOL] [FIELD="VALUE"]...`
#[derive(Clone, Debug)]
pub(super) struct Pattern {
    /// An event's, or a node's.
    name: String,
    tool: Option<String>,
    fields: Vec<(String, String)>,
}

impl Pattern {
    pub(super) fn starts_with_field(words: &mut Words) -> bool {
        let mut has_field = false;
        words.attempt(|ahead| {
            has_field = ahead.name().is_some() && field_name(ahead).is_some();
            None::<()>
        });
        has_field
    }

    pub(super) fn read_alternatives(words: &mut Words, is_wanted: bool) -> Result<Vec<Self>, String> {
        let mut previous: Option<Self> = None;
        words.alternatives(|words| {
            words.take(if is_wanted { "has" } else { "no" });
            let pattern = Self::read(words, previous.as_ref())?;
            Ok(previous.insert(pattern).clone())
        })
    }

    fn read(words: &mut Words, previous: Option<&Self>) -> Result<Self, String> {
        let first = words.text()?;
        let name = first.to_lowercase();
        let (name, tool) = match previous {
            // In `has tool_call a or b`, `b` is another tool.
            Some(Self { name: event, tool: Some(_), .. }) if !EVENTS_AND_NODES.contains(&name.as_str()) => {
                (event.clone(), Some(first))
            }
            _ if ABOUT_TOOLS.contains(&name.as_str()) => (name, words.attempt(tool_name)),
            _ => (name, None),
        };
        refuse_misspelling(&name, &EVENTS_AND_NODES)?;
        let mut fields = Vec::new();
        while let Some(field) = words.attempt(field_name) {
            fields.push((field, folded(&words.text()?)));
        }
        Ok(Self { name, tool, fields })
    }

    pub(super) fn matches(&self, event: &Value) -> bool {
        let called = event["tool"].as_str().unwrap_or_default();
        let without_server = called.split_once("__").map_or(called, |(_, tool)| tool);
        (event["event"] == self.name || event["node"] == self.name)
            && self
                .tool
                .as_ref()
                .is_none_or(|tool| tool.eq_ignore_ascii_case(called) || tool.eq_ignore_ascii_case(without_server))
            && self.fields.iter().all(|(field, value)| folded(&text(&event[field])) == *value)
    }
}

fn tool_name(words: &mut Words) -> Option<String> {
    words.text().ok().filter(|name| !name.eq_ignore_ascii_case("or") && !words.take_sign("="))
}

fn field_name(words: &mut Words) -> Option<String> {
    words.name().filter(|_| words.take_sign("=")).map(str::to_lowercase)
}

pub(super) fn describe(events: &[Value]) -> String {
    let describe = |event: &Value| match event["tool"].as_str().or(event["id"].as_str()) {
        Some(subject) => format!("{} {subject}", text(&event["event"])),
        None => text(&event["event"]),
    };
    format!("the events are {}", shown(&events.iter().map(describe).collect::<Vec<_>>().join(", ")))
}
