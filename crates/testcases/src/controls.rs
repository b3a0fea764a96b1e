//! Finds things in the controls that a thread shows.

use serde_json::Value;

use crate::words::{folded, shown};

/// The action of the first button whose action or label contains a pattern. Earlier patterns are tried first, and
/// all are in lower case. The error lists the buttons.
pub fn find_button<'a>(controls: &'a [Value], patterns: &[String]) -> Result<&'a str, String> {
    let mut buttons = Vec::new();
    controls.iter().for_each(|control| collect_buttons(control, &mut buttons));
    let matching = |pattern: &String| {
        buttons.iter().find(|(action, label)| [action, label].iter().any(|text| folded(text).contains(pattern)))
    };
    patterns.iter().find_map(matching).map(|(action, _)| *action).ok_or_else(|| {
        let names: Vec<_> = buttons.iter().map(|(action, label)| format!("{label} ({action})")).collect();
        if names.is_empty() {
            "no button is shown".to_owned()
        } else {
            format!("the buttons are {}", shown(&names.join(", ")))
        }
    })
}

/// Cards have buttons too, and lists have cards.
fn collect_buttons<'a>(control: &'a Value, buttons: &mut Vec<(&'a str, &'a str)>) {
    if let Some(action) = control["action"].as_str() {
        buttons.push((action, control["label"].as_str().or(control["title"].as_str()).unwrap_or_default()));
    }
    for inner in ["actions", "items", "cards"].iter().filter_map(|field| control[field].as_array()).flatten() {
        collect_buttons(inner, buttons);
    }
}

/// Whether a control shows one of `parts`, which are in lower case.
pub(crate) fn shows(control: &Value, parts: &[String]) -> bool {
    let has_part = |text: &str| parts.iter().any(|part| folded(text).contains(part));
    match control {
        Value::Null => false,
        Value::String(text) => has_part(text),
        Value::Bool(_) | Value::Number(_) => has_part(&control.to_string()),
        Value::Array(items) => items.iter().any(|item| shows(item, parts)),
        // A button's payload holds numbers that nobody sees.
        Value::Object(_) if control["type"] == "button" => shows(&control["label"], parts),
        Value::Object(fields) => fields.values().any(|value| shows(value, parts)),
    }
}
