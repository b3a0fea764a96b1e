//! The controls other than tables. Each struct serialises to what clients see, and is also stored in that shape.

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::read::{self, field};
use super::variables::Binding;

pub(super) const MAX_ITEMS: usize = 50;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Control {
    Button(Button),
    Label(Label),
    Display(Display),
    Card(Card),
    List(List),
}

impl Control {
    /// By its `type`.
    pub(super) fn read(control: &Value) -> Result<Self, String> {
        match control["type"].as_str() {
            Some("button") => Button::read(control).map(Self::Button),
            Some("label") => Label::read(control).map(Self::Label),
            Some("display") => Display::read(control).map(Self::Display),
            Some("card") => Card::read(control).map(Self::Card),
            Some("list") => List::read(control).map(Self::List),
            _ => Err("A control's `type` must be button, label, display, card, list or table.".into()),
        }
    }

    pub(super) fn to_json(&self) -> Value {
        match self {
            Self::Button(button) => json!(button),
            Self::Label(label) => json!(label),
            Self::Display(display) => json!(display),
            Self::Card(card) => json!(card),
            Self::List(list) => json!(list),
        }
    }

    /// Whether it is a newer version of `old`.
    pub(super) fn replaces(&self, old: &Self) -> bool {
        match (self, old) {
            (Self::Button(new), Self::Button(old)) => new.action == old.action,
            (Self::Label(new), Self::Label(old)) => new.id == old.id,
            (Self::Display(new), Self::Display(old)) if !new.label.is_empty() => new.label == old.label,
            (Self::Card(new), Self::Card(old)) if !new.title.is_empty() => {
                (&new.title, &new.subtitle) == (&old.title, &old.subtitle)
            }
            (Self::List(new), Self::List(old)) if !new.title.is_empty() => new.title == old.title,
            _ => self == old,
        }
    }

    pub(super) fn buttons(&self) -> Vec<&Button> {
        match self {
            Self::Button(button) => vec![button],
            Self::Card(card) => card.actions.iter().collect(),
            Self::List(list) => list.items.iter().flat_map(|card| &card.actions).collect(),
            Self::Label(_) | Self::Display(_) => Vec::new(),
        }
    }
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename = "button", default)]
pub(super) struct Button {
    pub(super) label: String,
    pub(super) action: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    payload: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) machine_id: Option<String>,
    /// The state that its machine goes to.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) go: Option<String>,
}

impl Button {
    /// A bare string is both its label and its action.
    pub(super) fn read(button: &Value) -> Result<Self, String> {
        let given = |names: &[&str]| field(button, names).or(Some(button).filter(|bare| bare.is_string()));
        let action = read::name("A button's `action`", given(&["action", "label"]))?;
        let label = Some(read::text(given(&["label", "text"]))).filter(|label| !label.is_empty());
        let payload = field(button, &["payload"]).map(|payload| read::bounded(Some(payload)));
        payload.as_ref().map(Binding::read).transpose()?;
        Ok(Self { label: label.unwrap_or_else(|| action.clone()), action, payload, machine_id: None, go: None })
    }

    pub(super) fn read_in_machine(button: &Value) -> Result<Self, String> {
        let go = field(button, &["go"]).filter(|go| *go != "");
        let go = go.map(|go| read::name("A button's `go`", Some(go))).transpose()?;
        Ok(Self { go, ..Self::read(button)? })
    }

    pub(super) fn binding(&self) -> Option<Binding> {
        Binding::read(self.payload.as_ref()?).ok()?
    }
}

/// One whose `id` is a variable's name shows that variable.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename = "label", default)]
pub(super) struct Label {
    pub(super) id: String,
    pub(super) text: String,
    pub(super) value: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(super) machine_id: Option<String>,
}

impl Label {
    fn read(label: &Value) -> Result<Self, String> {
        Ok(Self {
            id: read::name("A label's `id`", field(label, &["id", "text"]))?,
            text: read::text(field(label, &["text", "id"])),
            value: read::bounded(label.get("value")),
            machine_id: None,
        })
    }
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename = "display", default)]
pub(super) struct Display {
    display_type: String,
    label: String,
    value: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    style: Option<String>,
}

impl Display {
    pub(super) fn read(item: &Value) -> Result<Self, String> {
        let one_of = |names: &[&str], allowed: &[&str]| {
            field(item, names)?.as_str().filter(|given| allowed.contains(given)).map(str::to_owned)
        };
        let label = read::text(field(item, &["label", "key", "title"]));
        let value = read::bounded(if item.is_object() { field(item, &["value", "text"]) } else { Some(item) });
        if label.is_empty() && value.is_null() {
            return Err("A display needs a `label` or a `value`.".into());
        }
        let display_type = one_of(&["display_type", "type"], &["kv", "text", "status", "progress"]);
        Ok(Self {
            display_type: display_type.unwrap_or_else(|| if label.is_empty() { "text" } else { "kv" }.into()),
            label,
            value,
            style: one_of(&["style"], &["success", "warning", "error", "info"]),
        })
    }
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename = "card", default)]
pub(super) struct Card {
    title: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    subtitle: String,
    fields: Vec<Field>,
    actions: Vec<Button>,
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
struct Field {
    label: String,
    value: Value,
}

impl Card {
    /// A bare string is its title.
    pub(super) fn read(card: &Value) -> Result<Self, String> {
        let card = Self {
            title: read::text(if card.is_object() { card.get("title") } else { Some(card) }),
            subtitle: read::text(card.get("subtitle")),
            fields: Field::read_all(card.get("fields"))?,
            actions: read::each("buttons", MAX_ITEMS, field(card, &["actions", "buttons"]), Button::read)?,
        };
        if card == Self::default() { Err("A card needs a `title`, `fields` or `actions`.".into()) } else { Ok(card) }
    }
}

impl Field {
    /// A map from label to value, or a list of `{label, value}`.
    fn read_all(fields: Option<&Value>) -> Result<Vec<Self>, String> {
        let new = |label: Option<&Value>, value: Option<&Value>| Self {
            label: read::text(label),
            value: read::bounded(value),
        };
        let Some(Value::Object(map)) = fields else {
            return read::each("fields", MAX_ITEMS, fields, |item| {
                let value = if item.is_object() { item.get("value") } else { Some(item) };
                Ok(new(field(item, &["label", "name", "key"]), value))
            });
        };
        read::at_most("fields", MAX_ITEMS, map.len())?;
        let label = |name: &String| read::text(Some(&name.as_str().into()));
        Ok(map.iter().map(|(name, value)| Self { label: label(name), value: read::bounded(Some(value)) }).collect())
    }
}

#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(tag = "type", rename = "list", default)]
pub(super) struct List {
    title: String,
    items: Vec<Card>,
}

impl List {
    pub(super) fn read(list: &Value) -> Result<Self, String> {
        let items = field(list, &["items", "cards"]).ok_or("A list needs `items`, each a card.")?;
        Ok(Self {
            title: read::text(list.get("title")),
            items: read::each("cards", MAX_ITEMS, Some(items), Card::read)?,
        })
    }
}
