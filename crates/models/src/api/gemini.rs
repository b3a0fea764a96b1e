//! Gemini's `streamGenerateContent`.

use cogwheel_chat::{ModelError, ToolCall, ToolSpec, Usage};
use serde_json::{Map, Value, json};

use super::json::{Json, object};
use super::{Body, Decoder, JsonOutput, Progress, Prompt, arguments, extra, items, string, tokens};
use crate::{
    Effort,
    draft::{Draft, Finish},
    features::Feature,
    history::{Attachment, History, Part, Role, Turn},
};

const SIGNATURE: &str = "thoughtSignature";
/// Gemini refuses a step whose first call is unsigned. This is Google's stand-in for calls that another model made.
const NO_SIGNATURE: &str = "skip_thought_signature_validator";

pub(super) fn body(mut history: History<'_>, prompt: &mut Prompt<'_>) -> Body {
    if history.has_files_in_results() && !prompt.features.allows(Feature::FilesInResults) {
        history.move_files_out_of_results();
    }
    history.alternate_but_keep_results_apart();
    let mut body = object! {};
    body.set("systemInstruction", history.system.map(|system| object! {"parts": vec![object! {"text": system}]}));
    let has_calls = history.turns.iter().flat_map(|turn| &turn.parts).any(|part| matches!(part, Part::Call(_)));
    let with_ids = has_calls && prompt.features.allows(Feature::CallIds);
    body["contents"] = history.turns.into_iter().map(|turn| content(turn, with_ids)).collect();
    let declare = |tool: &ToolSpec, parameters: Map<String, Value>| json!({"name": wire_name(&tool.name), "description": tool.description, "parametersJsonSchema": parameters});
    let tools = prompt.tools_within(declare, |declarations| json!([{"functionDeclarations": declarations}]));

    let mut config = object! {};
    config.set("temperature", prompt.endpoint.temperature);
    config.set("maxOutputTokens", prompt.endpoint.max_output_tokens);
    let thinking = prompt.effort().map(|effort| match effort {
        Effort::None => json!({"thinkingBudget": 0}),
        _ if prompt.features.allows(Feature::EffortLevel) => {
            let level = if effort == Effort::Max { Effort::XHigh } else { effort };
            json!({"thinkingLevel": level.name().to_uppercase(), "includeThoughts": true})
        }
        _ => json!({"thinkingBudget": effort.budget(), "includeThoughts": true}),
    });
    config.set("thinkingConfig", thinking);
    if let Some(output) = prompt.json_output() {
        config["responseMimeType"] = "application/json".into();
        if let JsonOutput::Schema(schema) = output {
            config["responseJsonSchema"] = schema.into();
        }
    }
    body["generationConfig"] = config;
    Body::new(body, tools)
}

fn content(turn: Turn<'_>, with_ids: bool) -> Json<'_> {
    let mut is_first_call = true;
    let parts = turn.parts.into_iter().map(|part| match part {
        Part::Text(text, extra) => {
            let part = object! {"text": text};
            part.with(extra)
        }
        Part::File(file) => inline_data(file),
        Part::Block(thought) => Json::from(thought),
        Part::Call(mut call) => {
            if std::mem::take(&mut is_first_call) {
                call.extra.entry(SIGNATURE).or_insert(NO_SIGNATURE.into());
            }
            let mut function = object! {"name": wire_name(call.name), "args": call.arguments()};
            function.set("id", with_ids.then_some(call.id));
            let part = object! {"functionCall": function};
            part.with(call.extra)
        }
        Part::Result(result) => {
            let mut function = object! {"name": wire_name(result.tool)};
            function["response"][if result.is_error { "error" } else { "output" }] = result.content.into();
            function.set("id", with_ids.then_some(result.call_id));
            let files: Vec<_> = result.files.into_iter().map(inline_data).collect();
            function.set("parts", Some(files).filter(|files| !files.is_empty()));
            object! {"functionResponse": function}
        }
    });
    let role = if turn.role == Role::User { "user" } else { "model" };
    object! {"role": role, "parts": Json::from_iter(parts)}
}

fn inline_data(file: Attachment<'_>) -> Json<'_> {
    object! {"inlineData": object! {"mimeType": &file.0.media_type, "data": file.base64()}}
}

/// A name must start with a letter or an underscore. Names that start with an underscore get one too, so that taking
/// one off always gives the original.
fn wire_name(name: &str) -> String {
    if name.starts_with(|c: char| c.is_ascii_alphabetic()) { name.to_owned() } else { format!("_{name}") }
}

pub(super) struct Reader;

impl Decoder for Reader {
    fn read(&mut self, frame: &Value, draft: &mut Draft<'_>) -> Result<Progress, ModelError> {
        if ["candidates", "usageMetadata", "promptFeedback"].iter().all(|field| frame[field].is_null()) {
            return Ok(Progress::Foreign);
        }
        let usage = &frame["usageMetadata"];
        if usage["promptTokenCount"].is_u64() {
            let output_tokens = tokens(usage, &["candidatesTokenCount", "thoughtsTokenCount"]);
            draft.usage = Usage {
                cached_tokens: tokens(usage, &["cachedContentTokenCount"]),
                reasoning_tokens: tokens(usage, &["thoughtsTokenCount"]),
                ..Usage::new(tokens(usage, &["promptTokenCount"]), output_tokens)
            };
        }
        let candidate = &frame["candidates"][0];
        items(&candidate["content"]["parts"]).iter().for_each(|part| add_part(part, draft));

        if let Some(reason) = frame["promptFeedback"]["blockReason"].as_str() {
            draft.finish = Some(Finish::Refused(format!("block reason {reason}")));
        }
        let reason = candidate["finishReason"].as_str().filter(|reason| *reason != "FINISH_REASON_UNSPECIFIED");
        if let Some(reason) = reason {
            let detail = format!("finish reason {reason} {}", string(&candidate["finishMessage"]));
            draft.finish = Some(match reason {
                "STOP" => Finish::Complete,
                "MAX_TOKENS" => Finish::Length(detail),
                "SAFETY" | "RECITATION" | "LANGUAGE" | "BLOCKLIST" | "PROHIBITED_CONTENT" | "SPII" | "MODEL_ARMOR" => {
                    Finish::Refused(detail)
                }
                // Such as a malformed call, which another try often mends.
                _ => Finish::Failed(detail),
            });
        }
        Ok(Progress::More)
    }
}

fn add_part(part: &Value, draft: &mut Draft<'_>) {
    let signature = extra(part, SIGNATURE);
    if let Some(call) = part.get("functionCall").filter(|call| call.is_object()) {
        let name = string(&call["name"]);
        let (id, name) = (string(&call["id"]).to_owned(), name.strip_prefix('_').unwrap_or(name).to_owned());
        draft.add_call(ToolCall { id, name, arguments: arguments(&call["args"]) }, signature);
    } else if part["thought"] != true {
        draft.add_text(string(&part["text"]));
        draft.mark_text(signature);
    } else {
        draft.thinking.push(string(&part["text"]));
        if !signature.is_empty() {
            draft.add_block(part.clone());
        }
    }
}
