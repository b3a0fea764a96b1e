//! Reads the director's JSON object, wherever in the reply it stands.

use cogwheel_api::events::Analysis;
use cogwheel_proto::journal::{DirectorPlan, PlannedStep};
use serde_json::{Map, Value};

use super::{MAX_STEPS, THINKING_ENDS, THINKING_STARTS};
use crate::content::text::prefix;

const FIELDS: [&str; 8] =
    ["analysis", "goal", "present_as", "continue", "tool_sequence", "response", "unable", "memory"];
const MAX_LABEL_BYTES: usize = 500;
/// Each try may read to the end of the text, so without a limit a reply of braces would take quadratic time.
const MAX_FALSE_STARTS: usize = 64;

type Object = Map<String, Value>;

#[derive(Debug)]
pub(crate) struct Directive {
    pub(crate) analysis: Analysis,
    pub(crate) plan: DirectorPlan,
    pub(crate) steps: Vec<PlannedStep>,
    /// Empty if there is none.
    pub(crate) response: String,
    /// Whether `response` tells the user that the request was not met.
    pub(crate) unable: bool,
    pub(crate) memory: Option<Object>,
}

fn read_analysis(analysis: Option<&Value>) -> Analysis {
    let field = |name, default| label(analysis.and_then(|analysis| analysis.get(name)), default);
    Analysis {
        who: field("who", ""),
        language: field("language", "en"),
        intent: field("intent", "request"),
        topic: field("topic", ""),
        tone: field("tone", "casual"),
        complexity: field("complexity", "simple"),
        context: field("context", ""),
    }
}

impl Directive {
    pub(crate) fn of_plan(plan: DirectorPlan, steps: Vec<PlannedStep>) -> Self {
        Self { analysis: read_analysis(None), plan, steps, response: String::new(), unable: false, memory: None }
    }

    /// The error says what is wrong, in words for the model. Only what would change the run's actions is an error.
    pub(crate) fn read(reply: &str) -> Result<Self, String> {
        let mut object = find_object(without_thinking(reply))?;
        let steps = match object.remove("tool_sequence") {
            None | Some(Value::Null) => Vec::new(),
            Some(Value::Array(steps)) if steps.len() > MAX_STEPS => {
                return Err(format!("it has more than {MAX_STEPS} steps"));
            }
            Some(Value::Array(steps)) => steps.iter().map(read_step).collect::<Result<_, _>>()?,
            Some(_) => return Err("`tool_sequence` must be a list".into()),
        };
        let response = match object.remove("response") {
            Some(Value::String(text)) if !text.trim().is_empty() => text,
            // Asked for structured output, models write it in place.
            Some(value @ (Value::Number(_) | Value::Object(_) | Value::Array(_))) => value.to_string(),
            _ => String::new(),
        };
        let is_set = |name| object.get(name).is_some_and(|value| *value == true || *value == "true");
        let plan = DirectorPlan {
            goal: label(object.get("goal"), ""),
            present_as: label(object.get("present_as"), "summary").to_lowercase(),
            continues: is_set("continue"),
        };
        let memory = object.get("memory").and_then(Value::as_object).cloned();
        Ok(Self {
            analysis: read_analysis(object.get("analysis")),
            plan,
            steps,
            response,
            unable: is_set("unable"),
            memory,
        })
    }
}

fn read_step(step: &Value) -> Result<PlannedStep, String> {
    let tool = label(step.get("tool"), "");
    if tool.is_empty() {
        return Err("each step of `tool_sequence` needs a `tool`".into());
    }
    let args = match step.get("args").or_else(|| step.get("arguments")) {
        None | Some(Value::Null) => "{}".into(),
        // Models that are used to native tool calls write their arguments as a string.
        Some(Value::String(json)) => json.clone(),
        Some(args) => args.to_string(),
    };
    Ok(PlannedStep { id: label(step.get("id"), ""), tool, args, title: label(step.get("title"), "") })
}

fn label(value: Option<&Value>, default: &str) -> String {
    match value {
        Some(Value::String(text)) if !text.trim().is_empty() => prefix(text.trim(), MAX_LABEL_BYTES).into(),
        Some(Value::Number(number)) => prefix(number.as_str(), MAX_LABEL_BYTES).into(),
        _ => default.into(),
    }
}

/// A draft inside the model's thinking is not its plan.
fn without_thinking(reply: &str) -> &str {
    let reply = reply.trim_start();
    if reply.starts_with(['{', '`']) {
        return reply;
    }
    let after = THINKING_ENDS.iter().find_map(|end| Some(reply.split_once(end)?.1));
    after.unwrap_or(if reply.starts_with(THINKING_STARTS) { "" } else { reply })
}

/// The last object that has one of the director's fields.
fn find_object(text: &str) -> Result<Object, String> {
    let mut found = Err("it holds no JSON object with a `response` or a `tool_sequence`".to_owned());
    let (mut from, mut false_starts, mut broken) = (0, 0, false);
    while let Some(start) =
        text[from..].find('{').map(|offset| from + offset).filter(|_| false_starts < MAX_FALSE_STARTS)
    {
        from = start + 1;
        // What follows a broken directive is its inside, unless it starts afresh. No part of it may run.
        if broken && !text[..start].ends_with('\n') {
            continue;
        }
        let mut values = serde_json::Deserializer::from_str(&text[start..]).into_iter::<Object>();
        match values.next() {
            Some(Ok(object)) => {
                from = start + values.byte_offset();
                if FIELDS.iter().any(|field| object.contains_key(*field))
                    || (object.is_empty() && found.is_err() && !broken)
                {
                    (found, broken) = (Ok(object), false);
                }
            }
            Some(Err(error)) => {
                false_starts += 1;
                let first_key = text[from..].trim_start().strip_prefix('"').unwrap_or_default();
                if FIELDS.iter().any(|field| first_key.starts_with(field)) {
                    (found, broken) = (Err(format!("its JSON is broken: {error}")), true);
                }
            }
            None => break,
        }
    }
    found
}
