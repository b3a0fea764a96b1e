//! The replies that a small model may choose from.

use cogwheel_chat::ToolSpec;
use cogwheel_proto::journal::planned::Source;
use serde_json::{Value, json};

use super::database::Database;
use super::examples;
use crate::plugin::View;
use crate::plugins::calculator;
use crate::state::Round;

pub(super) const GREETING: &str = "Hello! How can I help?";
pub(super) const WELCOME: &str = "You're welcome!";
/// Code says this at more length.
const CANNOT: &str = "I cannot answer that.";
const DEFAULT_STEPS: usize = 4;

/// Whether the model may say only set sentences. Where there are tools, its own would pass for what they returned.
pub(super) fn is_confined(view: &View<'_>) -> bool {
    let has_tools = view.toolbox.offered().next().is_some() || !view.toolbox.missing.is_empty();
    view.run.extras.output_schema_json.is_none() && (has_tools || !view.run.turn.rounds.is_empty())
}

/// The standard ones, and the responses of the examples that have a word of the message.
fn sayings(view: &View<'_>) -> Vec<String> {
    let mut sayings = examples::responses_for(&view.run.agent.examples, &view.run.turn.text);
    sayings.extend([GREETING, WELCOME, CANNOT].map(String::from));
    sayings.sort();
    sayings.dedup();
    sayings
}

pub(super) fn may_say(view: &View<'_>, text: &str) -> bool {
    let has_called = view.run.turn.rounds.iter().any(|round| !matches!(round.source, Source::Own(_)));
    let is_a_saying = || text != CANNOT && sayings(view).iter().any(|saying| saying == text);
    !is_confined(view) || (!has_called && is_a_saying())
}

/// The tools that it is told of. Those beside a database's query would only distract it.
pub(super) fn is_worth_offering(view: &View<'_>, tool: &str) -> bool {
    let server = view.toolbox.get(tool).map(|tool| &tool.target.server);
    let is_beside_a_query = Database::all(view).any(|database| Some(&database.tool.target.server) == server);
    !is_beside_a_query || Database::named(view, tool).is_some() || examples::use_tool(&view.run.agent.examples, tool)
}

/// A short plan whose arguments fit their tools, or an answer, and nothing else.
pub(super) fn directive_schema(view: &View<'_>) -> Value {
    // Without a number to start from, it would calculate with numbers of its own.
    let has_number = view.run.turn.text.contains(char::is_numeric);
    let tools = view.offered_tools().map(|tool| &tool.spec);
    let tools =
        tools.filter(|tool| is_worth_offering(view, &tool.name) && (has_number || tool.name != calculator::NAME));
    let steps: Vec<_> = tools.map(|tool| step(view, tool)).collect();
    if steps.is_empty() {
        return answer(view);
    }
    let steps = json!({"type": "array", "items": {"anyOf": steps}, "minItems": 1, "maxItems": most_steps(view)});
    let plan = only(json!({ "tool_sequence": steps }));
    let wants_data = view.run.extras.output_schema_json.is_some() && view.toolbox.offered().next().is_some();
    if wants_data || view.run.turn.rounds.last().is_some_and(Round::failed) {
        plan
    } else {
        json!({"anyOf": [plan, answer(view)]})
    }
}

/// What it may reply in place of a call.
pub(super) fn answer(view: &View<'_>) -> Value {
    let text =
        if is_confined(view) { json!({"enum": sayings(view)}) } else { json!({"type": "string", "minLength": 1}) };
    only(json!({ "response": text }))
}

fn step(view: &View<'_>, tool: &ToolSpec) -> Value {
    // A `$ref` would point to the wrong place once the schema is embedded.
    let mut args = Some(tool.input_schema.clone()).filter(|schema| !schema.to_string().contains("\"$ref\""));
    if let Some(Value::Object(schema)) = &mut args {
        schema.remove("$schema");
        if schema.contains_key("properties") {
            schema.entry("additionalProperties").or_insert(false.into());
        }
    }
    let args = Database::named(view, &tool.name).map(|_| only(json!({}))).or(args);
    only(json!({"tool": {"const": tool.name}, "args": args.unwrap_or(json!({"type": "object"}))}))
}

fn only(properties: Value) -> Value {
    let required: Vec<_> = properties.as_object().into_iter().flat_map(|fields| fields.keys()).collect();
    json!({"type": "object", "properties": properties, "required": required, "additionalProperties": false})
}

/// It pads a good plan with useless steps, so it gets as many as the longest example has. A query stands alone.
fn most_steps(view: &View<'_>) -> usize {
    let steps = |plan: &str| Some(serde_json::from_str::<Value>(plan).ok()?["tool_sequence"].as_array()?.len());
    let examples = view.run.agent.examples.iter().filter_map(|example| steps(&example.plan_json));
    let default = if Database::all(view).next().is_some() { 1 } else { DEFAULT_STEPS };
    examples.filter(|&steps| steps > 0).max().unwrap_or(default)
}
