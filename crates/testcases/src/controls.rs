//! Finds things in the controls that a thread shows.

use cogwheel_api::Control;
use cogwheel_api::controls::Card;
use serde_json::{Value, json};

use crate::words::{folded, shown};

/// The action of the first button whose action or label contains a pattern. Earlier patterns are tried first, and
/// all are in lower case. The error lists the buttons.
pub fn find_button<'a>(controls: &'a [Control], patterns: &[String]) -> Result<&'a str, String> {
    let buttons: Vec<_> = controls.iter().flat_map(Control::buttons).map(|it| (&*it.action, &*it.label)).collect();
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

/// Whether a control shows one of `parts`, which are in lower case.
pub(crate) fn shows(control: &Control, parts: &[String]) -> bool {
    // A button's payload holds numbers that nobody sees.
    let without_buttons = |card: &Card| json!([card.title, card.subtitle, card.fields]);
    let face = match control {
        Control::Button(_) => Value::Null,
        Control::Card(card) => without_buttons(card),
        Control::List(list) => json!([list.title, list.items.iter().map(without_buttons).collect::<Value>()]),
        Control::Label(_) | Control::Display(_) | Control::Table(_) | Control::Other(_) => json!(control),
    };
    holds(&face, parts) || control.buttons().iter().any(|button| holds(&json!(button.label), parts))
}

fn holds(value: &Value, parts: &[String]) -> bool {
    let has_part = |text: &str| parts.iter().any(|part| folded(text).contains(part));
    match value {
        Value::Null => false,
        Value::String(text) => has_part(text),
        Value::Bool(_) | Value::Number(_) => has_part(&value.to_string()),
        Value::Array(items) => items.iter().any(|item| holds(item, parts)),
        Value::Object(fields) => fields.values().any(|value| holds(value, parts)),
    }
}
