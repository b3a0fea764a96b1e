//! What starts a run.

use cogwheel_api::text::json_in;
use cogwheel_proto::journal::Extras;
use serde_json::Value;

use crate::content::schema::Schema;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct UserMessage {
    pub text: String,
    pub extras: Option<Extras>,
}

impl From<&str> for UserMessage {
    fn from(text: &str) -> Self {
        Self { text: text.into(), extras: None }
    }
}

/// A JSON Schema that an answer must match.
pub struct OutputSchema(Schema);

impl OutputSchema {
    /// The error says why it cannot be used.
    pub fn parse(json: &str) -> Result<Self, String> {
        let schema: Value = serde_json::from_str(json).map_err(|error| format!("it is not JSON: {error}"))?;
        Schema::compile(&schema).map(Self)
    }

    /// Says what is wrong with `answer`, in words that let a model repair it.
    pub(crate) fn check(&self, answer: &str) -> Result<(), String> {
        let value = serde_json::from_str(json_in(answer)).map_err(|error| format!("it is not JSON: {error}"));
        value.and_then(|value| self.0.check(&value)).map_err(|faults| format!("it does not match the schema: {faults}"))
    }
}
