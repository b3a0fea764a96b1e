//! Reads what models and tool servers give, in the several forms that they give it. An error is in words for them.

use cogwheel_api::controls::ControlType;
use serde_json::Value;

use crate::content::text::excerpt;

const MAX_NAME_BYTES: usize = 128;
const MAX_TEXT_BYTES: usize = 2000;

/// The first of these fields that is there and not null.
pub(super) fn field<'a>(object: &'a Value, names: &[&str]) -> Option<&'a Value> {
    names.iter().find_map(|name| object.get(name).filter(|value| !value.is_null()))
}

pub(super) fn control_type(control: &Value) -> ControlType {
    control["type"].as_str().and_then(|name| name.parse().ok()).unwrap_or(ControlType::Other)
}

/// A value as a person reads it: a string has no quotes.
pub(super) fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// A list of lines counts as one text.
pub(super) fn text(value: Option<&Value>) -> String {
    let lines: Vec<_> = list(value).iter().map(plain).collect();
    excerpt(lines.join("\n").trim(), MAX_TEXT_BYTES).into_owned()
}

/// The value itself, or the start of its text if it is long.
pub(super) fn bounded(value: Option<&Value>) -> Value {
    let value = value.unwrap_or(&Value::Null);
    match plain(value) {
        long if long.len() > MAX_TEXT_BYTES => excerpt(&long, MAX_TEXT_BYTES).into(),
        // Nesting would add to that of the events that carry it, which clients' parsers limit.
        nested if is_nested(value) => nested.into(),
        _ => value.clone(),
    }
}

/// [`bounded`] leaves such a value as it is.
pub(super) fn is_short_scalar(value: &Value) -> bool {
    match value {
        Value::Null | Value::Bool(_) => true,
        Value::Number(number) => number.as_str().len() <= MAX_TEXT_BYTES,
        Value::String(text) => text.len() <= MAX_TEXT_BYTES,
        Value::Array(_) | Value::Object(_) => false,
    }
}

fn is_nested(value: &Value) -> bool {
    const MAX_DEPTH: usize = 8;
    fn deeper_than(value: &Value, depth: usize) -> bool {
        let inner = |item| depth == 0 || deeper_than(item, depth - 1);
        match value {
            Value::Array(items) => items.iter().any(inner),
            Value::Object(fields) => fields.values().any(inner),
            _ => false,
        }
    }
    deeper_than(value, MAX_DEPTH)
}

/// Things are looked up by their names, so one that is too long is refused instead of cut.
pub(super) fn name(what: &str, value: Option<&Value>) -> Result<String, String> {
    let name = value.filter(|value| value.is_string() || value.is_number()).map(plain).unwrap_or_default();
    let name = name.trim();
    if name.is_empty() || name.len() > MAX_NAME_BYTES || name.contains(char::is_control) {
        return Err(format!("{what} must be one line of 1 to {MAX_NAME_BYTES} bytes."));
    }
    Ok(name.into())
}

/// One item counts as a list of one.
pub(super) fn list(value: Option<&Value>) -> &[Value] {
    match value {
        None | Some(Value::Null) => &[],
        Some(Value::Array(items)) => items,
        Some(one) => std::slice::from_ref(one),
    }
}

pub(super) fn each<T>(
    what: &str,
    limit: usize,
    value: Option<&Value>,
    read: impl Fn(&Value) -> Result<T, String>,
) -> Result<Vec<T>, String> {
    let items = list(value);
    at_most(what, limit, items.len())?;
    items.iter().map(read).collect()
}

pub(super) fn at_most(what: &str, limit: usize, count: usize) -> Result<(), String> {
    if count > limit { Err(format!("There may be at most {limit} {what}, not {count}.")) } else { Ok(()) }
}

/// The one with exactly this name, or else one that differs only in letter case.
pub(super) fn position<'a>(names: impl Iterator<Item = &'a str> + Clone, wanted: &str) -> Option<usize> {
    let lower = wanted.to_lowercase();
    names.clone().position(|name| name == wanted).or_else(|| { names }.position(|name| name.to_lowercase() == lower))
}

pub(super) fn json_bytes(value: &impl serde::Serialize) -> usize {
    serde_json::to_vec(value).map_or(usize::MAX, |json| json.len())
}
