//! OpenAI's Responses API, used without state on the server.

use cogwheel_chat::{ModelError, ToolCall, Usage};
use serde_json::{Value, json};

use super::json::{Json, object};
use super::{Body, Decoder, JsonOutput, Progress, Prompt, arguments, cache, count, extra, items, string, tokens};
use crate::{
    Effort,
    draft::{Draft, Finish},
    features::Feature,
    history::{Attachment, History, Part, Role, Turn},
    reasoning::Extra,
};

pub(super) fn body(mut history: History<'_>, prompt: &mut Prompt<'_>) -> Body {
    history.turns.iter_mut().for_each(|turn| mark_as_final(turn, prompt));
    let parts = history.turns.into_iter().flat_map(|turn| turn.parts.into_iter().map(move |part| (turn.role, part)));
    let mut body = object! {"model": &prompt.endpoint.model, "stream": true, "store": false};
    body.set("instructions", history.system);
    let mut input: Vec<_> = parts.map(|(role, part)| item(role, part)).collect();
    cache::mark_for_gpt(&mut input, history.changing_parts, prompt);
    body["input"] = input.into();
    // Strict is the default here, and it would make every optional parameter required.
    let tools = prompt.tools(|tool, parameters| {
        json!({"type": "function", "name": tool.name, "description": tool.description, "parameters": parameters, "strict": false})
    });
    body.set("temperature", prompt.endpoint.temperature);
    body.set("max_output_tokens", prompt.endpoint.max_output_tokens);
    body.set("prompt_cache_key", cache::key(prompt));
    if let Some(effort) = prompt.effort() {
        body["reasoning"] = object! {"effort": effort.name()};
        // An organisation that is not verified is refused summaries.
        let summarise = effort != Effort::None && prompt.features.allows(Feature::ThinkingSummary);
        body["reasoning"].set("summary", summarise.then_some("auto"));
    }
    if prompt.features.allows(Feature::EncryptedReasoning) {
        body["include"] = Json::List(vec!["reasoning.encrypted_content".into()]);
    }
    let format = prompt.json_output().map(|output| match output {
        JsonOutput::Schema(schema) => {
            object! {"type": "json_schema", "name": "reply", "strict": false, "schema": schema}
        }
        JsonOutput::AnyObject => object! {"type": "json_object"},
    });
    body.set("text", format.map(|format| object! {"format": format}));
    Body::new(body, tools)
}

/// A model that does not see which of its past messages were answers may take its commentary for one, and stop early.
fn mark_as_final(turn: &mut Turn<'_>, prompt: &mut Prompt<'_>) {
    if let (Role::Assistant, [Part::Text(_, extra)]) = (turn.role, &mut turn.parts[..])
        && prompt.features.allows(Feature::AnswerPhase)
    {
        extra.entry("phase").or_insert("final_answer".into());
    }
}

fn item(role: Role, part: Part<'_>) -> Json<'_> {
    match part {
        Part::Text(text, extra) => {
            let role = if role == Role::User { "user" } else { "assistant" };
            let message = object! {"type": "message", "role": role, "content": text};
            message.with(extra)
        }
        Part::File(file) => object! {"type": "message", "role": "user", "content": vec![file_part(file)]},
        Part::Block(reasoning) => reasoning.into(),
        Part::Call(call) => {
            let arguments = call.arguments_text();
            object! {"type": "function_call", "call_id": call.id, "name": call.name, "arguments": arguments}
        }
        Part::Result(result) => {
            let mut output = Json::Text(result.labelled());
            if !result.files.is_empty() {
                let text = object! {"type": "input_text", "text": output};
                output = [text].into_iter().chain(result.files.iter().copied().map(file_part)).collect();
            }
            object! {"type": "function_call_output", "call_id": result.call_id, "output": output}
        }
    }
}

fn file_part(file: Attachment<'_>) -> Json<'_> {
    if file.is_image() {
        object! {"type": "input_image", "image_url": file.data_url(), "detail": "auto"}
    } else {
        object! {"type": "input_file", "filename": &file.0.name, "file_data": file.data_url()}
    }
}

fn is_commentary(message: &Value) -> bool {
    message["phase"].as_str().is_some_and(|phase| phase != "final_answer")
}

#[derive(Default)]
pub(super) struct Reader {
    max_output_tokens: Option<u32>,
    has_items: bool,
    /// Whether the text of the current item came in deltas.
    has_streamed_text: bool,
    /// How much of the text so far is commentary. It stands unless an answer follows, which often repeats it.
    commentary_bytes: usize,
    has_answer: bool,
    /// The current item is commentary after the answer.
    is_afterword: bool,
    refusal: String,
}

impl Reader {
    pub(super) fn new(max_output_tokens: Option<u32>) -> Self {
        Self { max_output_tokens, ..Self::default() }
    }

    /// Servers tell a message's phase when it starts or only when it is done, so this is called for both.
    fn note_phase(&mut self, message: &Value, draft: &mut Draft<'_>) {
        self.is_afterword = self.has_answer && is_commentary(message);
        if message["phase"] == "final_answer" && self.commentary_bytes > 0 {
            draft.withdraw(std::mem::take(&mut self.commentary_bytes));
        }
    }

    fn add_message(&mut self, message: &Value, draft: &mut Draft<'_>) {
        self.note_phase(message, draft);
        let was_streamed = std::mem::take(&mut self.has_streamed_text);
        if std::mem::take(&mut self.is_afterword) {
            return;
        }
        for part in items(&message["content"]) {
            draft.hold(string(&part["refusal"]).len());
            self.refusal.push_str(string(&part["refusal"]));
            if !was_streamed {
                draft.add_text(string(&part["text"]));
            }
        }
        draft.mark_text(extra(message, "phase"));
        if is_commentary(message) {
            self.commentary_bytes = draft.text_bytes();
        }
        self.has_answer |= message["phase"] == "final_answer" && draft.text_bytes() > 0;
    }

    /// Takes a finished item. Calls are read only from these, as they are of no use before they are whole.
    fn add_item(&mut self, item: &Value, draft: &mut Draft<'_>) {
        match string(&item["type"]) {
            "message" => self.add_message(item, draft),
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
        draft.usage = Usage {
            cached_tokens: count(usage, &["/input_tokens_details/cached_tokens"]),
            cache_write_tokens: count(usage, &["/input_tokens_details/cache_write_tokens"]),
            reasoning_tokens: count(usage, &["/output_tokens_details/reasoning_tokens"]),
            ..Usage::new(tokens(usage, &["input_tokens"]), tokens(usage, &["output_tokens"]))
        };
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
            Some("output_item.added") => self.note_phase(&frame["item"], draft),
            Some("output_text.delta") => self.read_text(string(&frame["delta"]), draft),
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

    fn read_text(&mut self, text: &str, draft: &mut Draft<'_>) {
        if !self.is_afterword {
            self.has_streamed_text = true;
            draft.add_text(text);
        }
    }
}
