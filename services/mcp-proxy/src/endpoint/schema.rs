//! JSON Schemas in the plain style that MCP clients, and the models behind them, all accept.

use rmcp::model::JsonObject;
use schemars::generate::SchemaSettings;
use schemars::transform::RecursiveTransform;
use schemars::{JsonSchema, Schema};
use serde_json::Value;

/// Without references, unions or `null`, which some providers refuse in a tool's parameters.
pub(super) fn input<T: JsonSchema>() -> JsonObject {
    let settings = SchemaSettings::draft2020_12().with_transform(RecursiveTransform(drop_null));
    generate::<T>(settings.with_transform(RecursiveTransform(constants_to_enum)))
}

pub(super) fn output<T: JsonSchema>() -> JsonObject {
    generate::<T>(SchemaSettings::draft2020_12().for_serialize())
}

fn generate<T: JsonSchema>(mut settings: SchemaSettings) -> JsonObject {
    (settings.inline_subschemas, settings.meta_schema) = (true, None);
    // Validators warn of formats such as `uint32`.
    let settings = settings.with_transform(RecursiveTransform(|schema: &mut Schema| _ = schema.remove("format")));
    let mut schema = settings.into_generator().into_root_schema_for::<T>();
    schema.remove("title");
    schema.remove("description");
    std::mem::take(schema.ensure_object())
}

/// An optional field can simply be left out.
fn drop_null(schema: &mut Schema) {
    let Some(schema) = schema.as_object_mut() else { return };
    if schema.get("default") == Some(&Value::Null) {
        schema.shift_remove("default");
    }
    if let Some([only, null]) = schema.get("type").and_then(Value::as_array).map(Vec::as_slice)
        && null == "null"
    {
        schema.insert("type".to_owned(), only.clone());
    }
    if let Some([Value::Object(only), null]) = schema.get("anyOf").and_then(Value::as_array).map(Vec::as_slice)
        && null["type"] == "null"
    {
        for (keyword, value) in only.clone() {
            schema.entry(keyword).or_insert(value);
        }
        schema.shift_remove("anyOf");
    }
}

fn constants_to_enum(schema: &mut Schema) {
    let Some(choices) = schema.get("oneOf").and_then(Value::as_array) else { return };
    let Some(names) = choices.iter().map(|choice| choice["const"].as_str()).collect::<Option<Vec<_>>>() else { return };
    let mut description = schema.get("description").and_then(Value::as_str).unwrap_or_default().to_owned();
    for (name, choice) in names.iter().zip(choices) {
        description += &format!("\n`{name}`: {}", choice["description"].as_str().unwrap_or_default());
    }
    let keywords = [("type", Value::from("string")), ("enum", names.into()), ("description", description.into())];
    schema.remove("oneOf");
    schema.ensure_object().extend(keywords.map(|(keyword, value)| (keyword.to_owned(), value)));
}
