//! What a thread shows besides text. `docs/controls.md` describes each control.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;
use strum::{EnumDiscriminants, EnumString, IntoStaticStr, VariantArray};
use utoipa::ToSchema;

use crate::{JsonObject, safe_file_name};

/// Something that a thread shows. Its texts come from a model or a tool, so draw them as plain text.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, ToSchema, EnumDiscriminants)]
// With `remote`, the derives give plain functions. The traits below add `Other` to them.
#[serde(remote = "Self", tag = "type", rename_all = "snake_case")]
#[strum_discriminants(name(ControlType), derive(EnumString, IntoStaticStr, VariantArray))]
#[strum_discriminants(strum(serialize_all = "snake_case"))]
pub enum Control {
    Button(Button),
    Label(Label),
    Display(Display),
    Card(Card),
    List(List),
    Table(Table),
    /// One that this release cannot read, exactly as it came.
    #[serde(skip)]
    Other(Value),
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Button {
    pub label: String,
    /// To click it, send `ACTION: ` and this.
    pub action: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub payload: Option<Value>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub machine_id: Option<String>,
    /// The state that its machine goes to.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub go: Option<String>,
    #[serde(flatten)]
    #[schema(ignore)]
    pub later: LaterFields,
}

/// One whose `id` is a variable's name shows that variable.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Label {
    pub id: String,
    pub text: String,
    pub value: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub machine_id: Option<String>,
    #[serde(flatten)]
    #[schema(ignore)]
    pub later: LaterFields,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Display {
    pub display_type: DisplayType,
    pub label: String,
    pub value: Value,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub style: Option<Style>,
    #[serde(flatten)]
    #[schema(ignore)]
    pub later: LaterFields,
}

/// The value of a `progress` goes from 0 to 100.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum DisplayType {
    #[default]
    Kv,
    Text,
    Status,
    Progress,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema, IntoStaticStr)]
#[serde(rename_all = "snake_case")]
#[strum(serialize_all = "snake_case")]
pub enum Style {
    Success,
    Warning,
    Error,
    Info,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Card {
    pub title: String,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub subtitle: String,
    pub fields: Vec<CardField>,
    #[serde(serialize_with = "as_buttons")]
    pub actions: Vec<Button>,
    #[serde(flatten)]
    #[schema(ignore)]
    pub later: LaterFields,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct CardField {
    pub label: String,
    pub value: Value,
    #[serde(flatten)]
    #[schema(ignore)]
    pub later: JsonObject,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct List {
    pub title: String,
    #[serde(serialize_with = "as_cards")]
    pub items: Vec<Card>,
    #[serde(flatten)]
    #[schema(ignore)]
    pub later: LaterFields,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Table {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub title: String,
    pub columns: Vec<String>,
    /// An object for each row.
    #[schema(value_type = Vec<std::collections::HashMap<String, Value>>)]
    pub data: Vec<JsonObject>,
    /// Whether rows or columns were left out.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub truncated: bool,
    /// The run that showed it. A table outlasts its answer, and a client that prints text must not add it to the next.
    pub run_id: String,
    /// The call whose result has all of its rows.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub call_id: String,
    #[serde(flatten)]
    #[schema(ignore)]
    pub later: LaterFields,
}

/// The fields that a later release adds to a control. A service of this release passes them on.
#[derive(Debug, Clone, Default, PartialEq, Serialize)]
pub struct LaterFields(JsonObject);

impl<'de> Deserialize<'de> for LaterFields {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let mut fields = JsonObject::deserialize(deserializer)?;
        // A control inside another has its tag too, which no enum has taken.
        fields.shift_remove("type");
        Ok(Self(fields))
    }
}

fn as_buttons<S: Serializer>(buttons: &[Button], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(buttons.iter().cloned().map(Control::Button))
}

fn as_cards<S: Serializer>(cards: &[Card], serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_seq(cards.iter().cloned().map(Control::Card))
}

impl Serialize for Control {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Other(json) => json.serialize(serializer),
            known => Self::serialize(known, serializer),
        }
    }
}

impl<'de> Deserialize<'de> for Control {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Value::deserialize(deserializer).map(Self::from)
    }
}

impl From<Value> for Control {
    fn from(mut json: Value) -> Self {
        let rows = take_rows(&mut json);
        // By way of text, because from a `Value` a tagged enum refuses integers of 20 to 39 digits.
        match (Self::deserialize(&mut serde_json::Deserializer::from_str(&json.to_string())), rows) {
            (Ok(Self::Table(table)), Some(data)) => Self::Table(Table { data, ..table }),
            (Ok(known), _) => known,
            (Err(_), None) => Self::Other(json),
            (Err(_), Some(rows)) => {
                json["data"] = rows.into();
                Self::Other(json)
            }
        }
    }
}

/// Empties a table, whose rows are many and need no reading.
fn take_rows(control: &mut Value) -> Option<Vec<JsonObject>> {
    if control["type"] != "table" {
        return None;
    }
    let rows = control.get_mut("data")?.as_array_mut().filter(|rows| rows.iter().all(Value::is_object))?;
    Some(rows.drain(..).filter_map(|mut row| row.as_object_mut().map(std::mem::take)).collect())
}

impl Control {
    /// Its `type`.
    pub fn type_name(&self) -> &str {
        match self {
            Self::Other(json) => json["type"].as_str().unwrap_or_default(),
            known => ControlType::from(known).into(),
        }
    }

    /// Itself if it is a button, and else those on its cards.
    pub fn buttons(&self) -> Vec<&Button> {
        match self {
            Self::Button(button) => vec![button],
            Self::Card(card) => card.actions.iter().collect(),
            Self::List(list) => list.items.iter().flat_map(|card| &card.actions).collect(),
            Self::Label(_) | Self::Display(_) | Self::Table(_) | Self::Other(_) => Vec::new(),
        }
    }

    pub fn machine_id(&self) -> Option<&str> {
        match self {
            Self::Button(Button { machine_id, .. }) | Self::Label(Label { machine_id, .. }) => machine_id.as_deref(),
            _ => None,
        }
    }

    /// A table stays among the controls until it is replaced, but belongs with the answer of the run that showed it.
    pub fn table_of(&self, run_id: &str) -> Option<&Table> {
        match self {
            Self::Table(table) if table.run_id == run_id => Some(table),
            _ => None,
        }
    }
}

impl ControlType {
    /// The `type` of each control that this release knows.
    pub fn names() -> Vec<&'static str> {
        Self::VARIANTS.iter().filter(|kind| **kind != Self::Other).map(Into::into).collect()
    }
}

impl Label {
    /// Whether it stands for a machine: `text` is then its state's content, and `value` that state's name.
    pub fn is_machine(&self) -> bool {
        self.machine_id.as_ref() == Some(&self.id)
    }
}

impl Table {
    /// Null where the row has no such column.
    pub fn cell<'a>(row: &'a JsonObject, column: &str) -> &'a Value {
        row.get(column).unwrap_or(&Value::Null)
    }

    /// What it is called as CSV.
    pub fn file_name(&self) -> String {
        let title = safe_file_name(&self.title.replace(['/', '\\'], "_"));
        safe_file_name(&format!("{}.csv", if title.is_empty() { "table" } else { &title }))
    }

    pub fn is_numeric(&self, column: &str) -> bool {
        self.data.iter().all(|row| matches!(Self::cell(row, column), Value::Number(_) | Value::Null))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Reads it both from text and from a `Value`, and requires that the very same text is written.
    fn carried(json: &str) -> Control {
        let control: Control = serde_json::from_str(json).unwrap();
        assert_eq!(serde_json::to_string(&control).unwrap(), json);
        assert_eq!(serde_json::from_value::<Control>(json.parse().unwrap()).unwrap(), control);
        control
    }

    #[test]
    fn numbers_keep_every_digit() {
        for n in
            ["1.10", "18446744073709551616", "-9223372036854775809", &"9".repeat(60), "0.1e+400", "0.30000000000000004"]
        {
            let table = format!(r#"{{"type":"table","columns":["n"],"data":[{{"n":{n}}}],"run_id":"r","sum":{n}}}"#);
            assert!(matches!(carried(&table), Control::Table(_)), "{n}");
            assert!(matches!(carried(&format!(r#"{{"type":"gauge","value":{n}}}"#)), Control::Other(_)), "{n}");
        }
    }

    #[test]
    fn what_a_later_release_adds_is_passed_on() {
        let button = r#"{"type":"button","label":"Pay","action":"pay","icon":"coin"}"#;
        let field = r#"{"label":"Sum","value":5,"type":"money"}"#;
        let card = format!(r#"{{"type":"card","title":"A","fields":[{field}],"actions":[{button}],"image":"a.png"}}"#);
        let list = carried(&format!(r#"{{"type":"list","title":"","items":[{card}],"page":2}}"#));
        assert_eq!(list.buttons()[0].action, "pay");

        let display = carried(r#"{"type":"display","display_type":"dial","label":"","value":1}"#);
        assert!(matches!(display, Control::Other(_)) && display.type_name() == "display");
        for (rows, run_id) in [(r#"[{"n":1}]"#, "7"), (r#"[{"n":1},2]"#, r#""r""#)] {
            let table = format!(r#"{{"type":"table","columns":["n"],"data":{rows},"run_id":{run_id}}}"#);
            assert!(matches!(carried(&table), Control::Other(_)), "{table}");
        }
        assert_eq!(carried("7").type_name(), "");
    }
}
