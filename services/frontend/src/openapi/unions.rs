//! Describes events, moments and controls as unions that a generated client can narrow, and that may grow.

use cogwheel_api::EventName;
use cogwheel_api::controls::ControlType;
use serde_json::{Value, json};

/// Completes what the types derive. `Event` and `Moment` come with only the fields that all of their kinds share.
pub(super) fn describe(schemas: &mut Value) {
    let mut take = |name| schemas.as_object_mut().and_then(|schemas| schemas.shift_remove(name)).unwrap_or_default();
    let (kinds, outcome) = (take("EventKind"), take("Outcome"));
    let events = |names: Vec<EventName>, last_field: &str| {
        let kind = |name: EventName| match name {
            EventName::Done | EventName::Failed | EventName::Cancelled => {
                let event = json!({"type": "string", "enum": [<&str>::from(name)]});
                let properties = json!({"event": event, last_field: outcome["properties"][last_field]});
                let (title, required) = (<&str>::from(name), ["event", last_field]);
                json!({"title": title, "type": "object", "required": required, "properties": properties})
            }
            _ => variant(&kinds, "event", name.into()),
        };
        open_union("event", names.into_iter().map(kind).collect())
    };
    schemas["Event"]["oneOf"] = events(EventName::in_streams().collect(), "result");
    schemas["Moment"]["oneOf"] = events(EventName::in_timelines().collect(), "response");

    let controls = ControlType::names().into_iter().map(|name| variant(&schemas["Control"], "type", name)).collect();
    schemas["Control"]["oneOf"] = open_union("type", controls);
}

/// The member of a derived union whose `tag` is `name`, with that as its title.
fn variant(union: &Value, tag: &str, name: &str) -> Value {
    let is_named = |part: &Value| part["properties"][tag]["enum"][0] == name;
    let found = list(&union["oneOf"]).iter().find(|it| is_named(it) || list(&it["allOf"]).iter().any(is_named));
    let mut variant = found.cloned().unwrap_or_default();
    variant["title"] = name.into();
    variant
}

/// Adds a member for every other value of `tag`, so that a plugin's event or a later release's is valid too.
///
/// That member declares no properties. With `tag` as any string, TypeScript could no longer narrow by it.
fn open_union(tag: &str, mut variants: Vec<Value>) -> Value {
    let names: Vec<_> = variants.iter().map(|variant| &variant["title"]).collect();
    let other = json!({
        "description": format!("One whose `{tag}` is none of the above. Ignore it if you do not know it."),
        "type": "object",
        "required": [tag],
        "not": {"properties": {tag: {"enum": names}}},
    });
    variants.push(other);
    variants.into()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}
