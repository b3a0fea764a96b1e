//! The providers' formats. Each module writes a request's body, and reads the frames of the answer.
//!
//! Frames are read as untyped JSON, since compatible servers omit fields, add fields and send `null` at will.

mod anthropic;
mod body;
mod cache;
mod gemini;
mod json;
mod ollama;
mod openai;
mod responses;
mod text_frames;

use std::sync::Arc;

use cogwheel_chat::{ErrorKind, Message, ModelError, Receipt, Request, ToolSpec};
use serde_json::{Map, Value};

pub(crate) use self::body::{Body, ToolLists};
use self::json::Written;
pub(crate) use self::text_frames::TextFrames;
use crate::{
    Api, Effort, Endpoint,
    draft::Draft,
    failure,
    features::{Feature, Negotiation},
    history::{Attachment, History},
    reasoning::Extra,
    schema::{self, Dialect, OutputSchema},
};

/// Ollama's format has a place for images only. A file must not be dropped in silence.
pub(crate) fn check_files(endpoint: &Endpoint, request: &Request) -> Result<(), ModelError> {
    let is_document = |message: &Message| matches!(message, Message::File(file) if !Attachment(file).is_image());
    if endpoint.api == Api::Ollama && request.messages.iter().any(is_document) {
        return Err(ModelError::new(ErrorKind::Rejected, failure::cannot_read_files(endpoint)));
    }
    Ok(())
}

pub(crate) fn body(history: History<'_>, prompt: &mut Prompt<'_>) -> Body {
    match prompt.endpoint.api {
        Api::OpenAi => openai::body(history, prompt),
        Api::OpenAiResponses => responses::body(history, prompt),
        Api::Anthropic => anthropic::body(history, prompt),
        Api::Gemini => gemini::body(history, prompt),
        Api::Ollama => ollama::body(history, prompt),
    }
}

pub(crate) fn decoder<'a>(endpoint: &Endpoint, tools: &'a [Arc<ToolSpec>]) -> Box<dyn Decoder + 'a> {
    match endpoint.api {
        Api::OpenAi => Box::new(openai::Reader::new(tools)),
        Api::OpenAiResponses => Box::new(responses::Reader::new(endpoint.max_output_tokens)),
        Api::Anthropic => Box::new(anthropic::Reader::default()),
        Api::Gemini => Box::new(gemini::Reader),
        Api::Ollama => Box::new(ollama::Reader::default()),
    }
}

pub(crate) trait Decoder: Send {
    fn read(&mut self, frame: &Value, draft: &mut Draft<'_>) -> Result<Progress, ModelError>;

    /// Takes the text of frames that held nothing else.
    fn read_text(&mut self, text: &str, draft: &mut Draft<'_>) {
        draft.add_text(text);
    }

    /// Hands over whatever was held until the stream's end.
    fn finish(&mut self, _draft: &mut Draft<'_>) {}
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Progress {
    More,
    Last,
    /// The frame is not of this format. If none is, the address is wrong.
    Foreign,
}

/// What a body is written from, besides the history.
pub(crate) struct Prompt<'a> {
    pub(crate) endpoint: &'a Endpoint,
    pub(crate) request: &'a Request,
    pub(crate) features: &'a mut Negotiation,
    pub(crate) tool_lists: &'a ToolLists,
}

enum JsonOutput {
    Schema(Value),
    AnyObject,
}

impl Prompt<'_> {
    /// Each tool in the form that `write` gives it from its adapted parameters. `None` if there are no tools, as an empty
    /// list is refused.
    fn tools(&mut self, write: impl Fn(&ToolSpec, Map<String, Value>) -> Value) -> Option<Written> {
        self.tools_within(write, |list| list)
    }

    /// For a format that has something around the list.
    fn tools_within(
        &mut self,
        write: impl Fn(&ToolSpec, Map<String, Value>) -> Value,
        wrap: impl FnOnce(Value) -> Value,
    ) -> Option<Written> {
        if self.request.tools.is_empty() {
            return None;
        }
        let dialect = if self.features.allows(Feature::RichToolSchemas) { Dialect::Common } else { Dialect::Basic };
        let tools = &self.request.tools;
        let adapt = |tool: &ToolSpec| write(tool, schema::tool_parameters(&tool.input_schema, dialect));
        Some(
            self.tool_lists.get_or_write(tools, dialect, || wrap(tools.iter().map(AsRef::as_ref).map(adapt).collect())),
        )
    }

    /// A model that cannot stop thinking is asked to think little.
    fn effort(&mut self) -> Option<Effort> {
        let effort = self.endpoint.effort?;
        Some(if effort == Effort::None && !self.features.allows(Feature::ThinkingOff) { Effort::Low } else { effort })
    }

    /// The schema to ask for. A grammar for the reply would keep the model from calling tools, so there is none with them.
    fn output_schema(&self) -> Option<OutputSchema> {
        self.request.output_schema.as_ref().filter(|_| self.request.tools.is_empty()).map(OutputSchema::new)
    }

    /// The strongest structured output that is safe, and that the server has not refused.
    fn json_output(&mut self) -> Option<JsonOutput> {
        let schema = self.output_schema()?;
        // These models force a free-form object to be empty, behind a gateway too.
        let model = self.endpoint.model.to_lowercase();
        let closes_objects = self.endpoint.api == Api::Gemini || model.contains("gemini") || model.contains("claude");
        if !(schema.has_free_form_objects && closes_objects) && self.features.allows(Feature::JsonSchema) {
            Some(JsonOutput::Schema(if model.contains("claude") { schema.for_claude() } else { schema.value }))
        } else if model.contains("claude") {
            // Claude has no JSON mode, and gateways imitate one with a schema that has no properties.
            None
        } else {
            self.features.allows(Feature::JsonMode).then_some(JsonOutput::AnyObject)
        }
    }
}

/// Picks a field that the provider wants back.
fn extra(object: &Value, field: &str) -> Extra {
    let value = object.get(field).filter(|value| !value.is_null());
    value.map(|value| (field.to_owned(), value.clone())).into_iter().collect()
}

/// These fields of an object, with null for any that it lacks. A frame has few, so one pass beats hashing each name.
pub(crate) fn pick<'a, const N: usize>(object: &'a Value, names: [&str; N]) -> [&'a Value; N] {
    static NULL: Value = Value::Null;

    let mut picked = [&NULL; N];
    for (name, value) in object.as_object().into_iter().flatten() {
        if let Some(at) = names.iter().position(|wanted| *wanted == name.as_str()) {
            picked[at] = value;
        }
    }
    picked
}

fn string(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn items(value: &Value) -> &[Value] {
    value.as_array().map(Vec::as_slice).unwrap_or_default()
}

/// The sum of the named counts.
fn tokens(usage: &Value, fields: &[&str]) -> u64 {
    fields.iter().filter_map(|field| usage[field].as_u64()).fold(0, u64::saturating_add)
}

/// The first of the counts at these paths that is not 0. Servers have several names for each.
fn count(usage: &Value, paths: &[&str]) -> u64 {
    let at = |path: &str| path.split('/').skip(1).fold(usage, |value, field| &value[field]).as_u64();
    paths.iter().copied().filter_map(at).find(|count| *count > 0).unwrap_or(0)
}

/// Notes how the provider names its reply and its model. Every format says so in its first frames.
pub(crate) fn read_receipt(frame: &Value, receipt: &mut Receipt) {
    const MAX_NAME_BYTES: usize = 256;

    let [response, message] = pick(frame, ["response", "message"]);
    for (name, fields) in [(&mut receipt.id, ["id", "responseId"]), (&mut receipt.model, ["model", "modelVersion"])] {
        let mut candidates = [response, message, frame].into_iter().flat_map(|whole| pick(whole, fields)).map(string);
        if let Some(found) = candidates.find(|found| (1..=MAX_NAME_BYTES).contains(&found.len())) {
            found.clone_into(name);
        }
    }
}

/// A call's arguments, which servers send as text or as an object, whichever their format says.
fn arguments(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}
