//! Checks JSON against a schema, for tools' arguments and for structured answers.

use serde_json::Value;

use crate::content::text::excerpt;

const MAX_REPORTED_FAULTS: usize = 5;

#[derive(Debug)]
pub(crate) struct Schema(jsonschema::Validator);

impl Schema {
    pub(crate) fn compile(schema: &Value) -> Result<Self, String> {
        if !schema.is_object() || !numbers_fit(schema) {
            return Err("it must be an object, with numbers of ordinary size".into());
        }
        jsonschema::validator_for(schema).map(Self).map_err(|error| excerpt(&error.to_string(), 300).into_owned())
    }

    /// The error names the first few faults.
    pub(crate) fn check(&self, value: &Value) -> Result<(), String> {
        if !numbers_fit(value) {
            return Err("a number is out of range".into());
        }
        let faults: Vec<_> = (self.0.iter_errors(value).take(MAX_REPORTED_FAULTS))
            .map(|error| match (error.instance_path().to_string(), error.to_string()) {
                (path, fault) if path.is_empty() => excerpt(&fault, 300).into_owned(),
                (path, fault) => format!("{}: {}", excerpt(&path, 100), excerpt(&fault, 300)),
            })
            .collect();
        if faults.is_empty() { Ok(()) } else { Err(faults.join("; ")) }
    }
}

/// The validator compares numbers as floats, and cannot take one that overflows.
fn numbers_fit(value: &Value) -> bool {
    match value {
        Value::Number(number) => number.as_f64().is_some(),
        Value::Array(items) => items.iter().all(numbers_fit),
        Value::Object(fields) => fields.values().all(numbers_fit),
        _ => true,
    }
}
