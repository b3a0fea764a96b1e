//! Reads the controls other than tables, from what models and tool servers give.

use cogwheel_api::Control;
use cogwheel_api::controls::{Button, Card, CardField, ControlType, Display, DisplayType, Label, List, Style};
use serde::Deserialize;
use serde_json::Value;

use super::read::{self, field};
use super::variables::Binding;

pub(super) const MAX_ITEMS: usize = 50;

pub(super) fn by_type(control: &Value) -> Result<Control, String> {
    match read::control_type(control) {
        ControlType::Button => button(control).map(Control::Button),
        ControlType::Label => label(control).map(Control::Label),
        ControlType::Display => display(control).map(Control::Display),
        ControlType::Card => card(control).map(Control::Card),
        ControlType::List => list(control).map(Control::List),
        _ => Err("A control's `type` must be button, label, display, card, list or table.".into()),
    }
}

/// Whether `new` is a newer version of `old`.
pub(super) fn replaces(new: &Control, old: &Control) -> bool {
    match (new, old) {
        (Control::Button(new), Control::Button(old)) => new.action == old.action,
        (Control::Label(new), Control::Label(old)) => new.id == old.id,
        (Control::Display(new), Control::Display(old)) if !new.label.is_empty() => new.label == old.label,
        (Control::Card(new), Control::Card(old)) if !new.title.is_empty() => {
            (&new.title, &new.subtitle) == (&old.title, &old.subtitle)
        }
        (Control::List(new), Control::List(old)) if !new.title.is_empty() => new.title == old.title,
        _ => new == old,
    }
}

/// A bare string is both its label and its action.
pub(super) fn button(button: &Value) -> Result<Button, String> {
    let given = |names: &[&str]| field(button, names).or(Some(button).filter(|bare| bare.is_string()));
    let action = read::name("A button's `action`", given(&["action", "label"]))?;
    let label = Some(read::text(given(&["label", "text"]))).filter(|label| !label.is_empty());
    let payload = field(button, &["payload"]).map(|payload| read::bounded(Some(payload)));
    payload.as_ref().map(Binding::read).transpose()?;
    Ok(Button { label: label.unwrap_or_else(|| action.clone()), action, payload, ..Button::default() })
}

pub(super) fn button_in_machine(given: &Value) -> Result<Button, String> {
    let go = field(given, &["go"]).filter(|go| *go != "");
    let go = go.map(|go| read::name("A button's `go`", Some(go))).transpose()?;
    Ok(Button { go, ..button(given)? })
}

fn label(label: &Value) -> Result<Label, String> {
    Ok(Label {
        id: read::name("A label's `id`", field(label, &["id", "text"]))?,
        text: read::text(field(label, &["text", "id"])),
        value: read::bounded(label.get("value")),
        ..Label::default()
    })
}

pub(super) fn display(item: &Value) -> Result<Display, String> {
    let label = read::text(field(item, &["label", "key", "title"]));
    let value = read::bounded(if item.is_object() { field(item, &["value", "text"]) } else { Some(item) });
    if label.is_empty() && value.is_null() {
        return Err("A display needs a `label` or a `value`.".into());
    }
    let display_type = field(item, &["display_type", "type"]).and_then(|name| DisplayType::deserialize(name).ok());
    let display_type = display_type.unwrap_or(if label.is_empty() { DisplayType::Text } else { DisplayType::Kv });
    Ok(Display { display_type, label, value, style: Style::deserialize(&item["style"]).ok(), ..Display::default() })
}

/// A bare string is its title.
pub(super) fn card(card: &Value) -> Result<Card, String> {
    let card = Card {
        title: read::text(if card.is_object() { card.get("title") } else { Some(card) }),
        subtitle: read::text(card.get("subtitle")),
        fields: card_fields(card.get("fields"))?,
        actions: read::each("buttons", MAX_ITEMS, field(card, &["actions", "buttons"]), button)?,
        ..Card::default()
    };
    if card == Card::default() { Err("A card needs a `title`, `fields` or `actions`.".into()) } else { Ok(card) }
}

/// A map from label to value, or a list of `{label, value}`.
fn card_fields(fields: Option<&Value>) -> Result<Vec<CardField>, String> {
    let new = |label: Option<&Value>, value: Option<&Value>| CardField {
        label: read::text(label),
        value: read::bounded(value),
        ..CardField::default()
    };
    let Some(Value::Object(map)) = fields else {
        return read::each("fields", MAX_ITEMS, fields, |item| {
            let value = if item.is_object() { item.get("value") } else { Some(item) };
            Ok(new(field(item, &["label", "name", "key"]), value))
        });
    };
    read::at_most("fields", MAX_ITEMS, map.len())?;
    Ok(map.iter().map(|(name, value)| new(Some(&name.as_str().into()), Some(value))).collect())
}

pub(super) fn list(list: &Value) -> Result<List, String> {
    let items = field(list, &["items", "cards"]).ok_or("A list needs `items`, each a card.")?;
    let (title, items) = (read::text(list.get("title")), read::each("cards", MAX_ITEMS, Some(items), card)?);
    Ok(List { title, items, ..List::default() })
}
