//! OpenAI's Responses API, used without state on the server.

use cogwheel_chat::{ModelError, ToolCall, Usage};
use serde_json::{Value, json};

use super::{
    Body, Decoder, JsonOutput, Progress, Prompt, arguments, cache, extra, items, set, string, tokens, with_extra,
};
use crate::{
    Effort,
    draft::{Draft, Finish},
    features::Feature,
    history::{Attachment, History, Part, Role},
    reasoning::Extra,
};

pub(super) fn body(history: History<'_>, prompt: &mut Prompt<'_>) -> Body {
    let parts = history.turns.into_iter().flat_map(|turn| turn.parts.into_iter().map(move |part| (turn.role, part)));
    let mut body = json!({"model": prompt.endpoint.model, "stream": true, "store": false});
    set(&mut body, "instructions", history.system);
    body["input"] = parts.map(|(role, part)| item(role, part)).collect();
    // Strict is the default here, and it would make every optional parameter required.
    let tools = prompt.tools(|tool, parameters| {
        json!({"type": "function", "name": tool.name, "description": tool.description, "parameters": parameters, "strict": false})
    });
    set(&mut body, "temperature", prompt.endpoint.temperature);
    set(&mut body, "max_output_tokens", prompt.endpoint.max_output_tokens);
    set(&mut body, "prompt_cache_key", cache::key(prompt));
    if let Some(effort) = prompt.endpoint.effort {
        body["reasoning"] = json!({"effort": effort.name()});
        // An organisation that is not verified is refused summaries.
        let summarise = effort != Effort::None && prompt.features.allows(Feature::ThinkingSummary);
        set(&mut body["reasoning"], "summary", summarise.then_some("auto"));
    }
    if prompt.features.allows(Feature::EncryptedReasoning) {
        body["include"] = json!(["reasoning.encrypted_content"]);
    }
    let format = prompt.json_output().map(|output| match output {
        JsonOutput::Schema(schema) => {
            json!({"type": "json_schema", "name": "reply", "strict": false, "schema": schema})
        }
        JsonOutput::AnyObject => json!({"type": "json_object"}),
    });
    set(&mut body, "text", format.map(|format| json!({"format": format})));
    Body::new(body).with("tools", tools)
}

fn item(role: Role, part: Part<'_>) -> Value {
    match part {
        Part::Text(text, extra) => {
            let role = if role == Role::User { "user" } else { "assistant" };
            with_extra(json!({"type": "message", "role": role, "content": text}), &extra)
        }
        Part::File(file) => json!({"type": "message", "role": "user", "content": [file_part(file)]}),
        Part::Block(reasoning) => reasoning,
        Part::Call(call) => {
            json!({"type": "function_call", "call_id": call.id, "name": call.name, "arguments": call.arguments_text()})
        }
        Part::Result(result) => {
            let mut output = Value::from(result.labelled());
            if !result.files.is_empty() {
                let text = json!({"type": "input_text", "text": output});
                output = [text].into_iter().chain(result.files.iter().copied().map(file_part)).collect();
            }
            json!({"type": "function_call_output", "call_id": result.call_id, "output": output})
        }
    }
}

fn file_part(file: Attachment<'_>) -> Value {
    if file.is_image() {
        json!({"type": "input_image", "image_url": file.data_url(), "detail": "auto"})
    } else {
        json!({"type": "input_file", "filename": file.0.name, "file_data": file.data_url()})
    }
}

pub(super) struct Reader {
    max_output_tokens: Option<u32>,
    has_items: bool,
    /// Whether the text of the current item came in deltas.
    has_streamed_text: bool,
    refusal: String,
}

impl Reader {
    pub(super) fn new(max_output_tokens: Option<u32>) -> Self {
        Self { max_output_tokens, has_items: false, has_streamed_text: false, refusal: String::new() }
    }

    /// Takes a finished item. Calls are read only from these, as they are of no use before they are whole.
    fn add_item(&mut self, item: &Value, draft: &mut Draft<'_>) {
        match string(&item["type"]) {
            "message" => {
                for part in items(&item["content"]) {
                    self.refusal.push_str(string(&part["refusal"]));
                    if !self.has_streamed_text {
                        draft.add_text(string(&part["text"]));
                    }
                }
                self.has_streamed_text = false;
                draft.mark_text(extra(item, "phase"));
            }
            "function_call" => {
                let (id, name) = (string(&item["call_id"]).to_owned(), string(&item["name"]).to_owned());
                draft.add_call(ToolCall { id, name, arguments: arguments(&item["arguments"]) }, Extra::new());
            }
            "reasoning" => {
                let summary = items(&item["summary"]);
                for part in if summary.is_empty() { items(&item["content"]) } else { summary } {
                    draft.thinking.push(string(&part["text"]));
                    draft.thinking.end_paragraph();
                }
                // Without its content, an item would refer to state that the server does not keep.
                if !string(&item["encrypted_content"]).is_empty() {
                    draft.add_block(item.clone());
                }
            }
            _ => {}
        }
    }

    fn end(&mut self, response: &Value, status: &str, draft: &mut Draft<'_>) {
        if !self.has_items {
            items(&response["output"]).iter().for_each(|item| self.add_item(item, draft));
        }
        let usage = &response["usage"];
        let input_tokens = tokens(usage, &["input_tokens"]);
        draft.usage = Usage { input_tokens, output_tokens: tokens(usage, &["output_tokens"]) };
        let reason = string(&response["incomplete_details"]["reason"]);
        let detail = format!("{status} {reason}");
        draft.finish = Some(match (status, reason) {
            _ if !self.refusal.is_empty() => Finish::Refused(std::mem::take(&mut self.refusal)),
            // llama.cpp calls a reply completed even when the limit cut it.
            ("completed", _) if self.max_output_tokens.map(u64::from) == Some(draft.usage.output_tokens) => {
                Finish::Length("every output token was used".to_owned())
            }
            ("completed", _) => Finish::Complete,
            (_, "max_output_tokens") => Finish::Length(detail),
            (_, "content_filter") => Finish::Refused(detail),
            _ => Finish::Failed(detail),
        });
    }
}

impl Decoder for Reader {
    fn read(&mut self, frame: &Value, draft: &mut Draft<'_>) -> Result<Progress, ModelError> {
        match string(&frame["type"]).strip_prefix("response.") {
            Some("output_text.delta") => {
                self.has_streamed_text = true;
                draft.add_text(string(&frame["delta"]));
            }
            Some("output_item.done") => {
                self.has_items = true;
                self.add_item(&frame["item"], draft);
            }
            Some(event @ ("completed" | "incomplete" | "failed")) => {
                let response = &frame["response"];
                self.end(response, response["status"].as_str().unwrap_or(event), draft);
            }
            Some(_) => {}
            None if frame["output"].is_array() => self.end(frame, string(&frame["status"]), draft),
            None => return Ok(Progress::Foreign),
        }
        Ok(if draft.finish.is_some() { Progress::Last } else { Progress::More })
    }
}
