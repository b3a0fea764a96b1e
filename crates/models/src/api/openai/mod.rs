//! OpenAI's `/chat/completions`, as spoken by the many servers that are more or less compatible with it.

mod calls;
mod messages;

use std::sync::Arc;

use cogwheel_chat::{ModelError, ToolSpec, Usage};
use serde_json::{Map, Value, json};

use self::{calls::Calls, messages::Texts};
use super::{Body, Decoder, JsonOutput, Progress, Prompt, cache, count, items, json::object, pick, string, tokens};
use crate::{
    Effort,
    draft::{Draft, Finish},
    features::Feature,
    history::History,
    size::weight,
};

pub(super) fn body(mut history: History<'_>, prompt: &mut Prompt<'_>) -> Body {
    history.move_files_out_of_results();
    history.part_results_from_user_if_needed(prompt.features);
    history.alternate_if_needed(prompt.features);
    let is_claude = prompt.endpoint.model.to_lowercase().contains("claude");
    let mut messages = messages::of(&history, if is_claude { Texts::Apart } else { Texts::Joined }, prompt.features);
    let mut body = object! {"model": &prompt.endpoint.model, "stream": true};
    if is_claude {
        // Gateways pass the marks on.
        let (system, conversation) = messages.split_at_mut(usize::from(history.system.is_some()));
        let system = system.first_mut().map(|system| &mut system["content"]);
        cache::mark_for_claude(system, conversation, history.changing_parts, prompt);
    } else if prompt.endpoint.base_url.as_ref().is_none_or(|url| url.host_str() == Some("api.openai.com")) {
        body.set("prompt_cache_key", cache::key(prompt));
    }
    body.set("reasoning_effort", prompt.effort().map(Effort::name));
    body.set("temperature", prompt.endpoint.temperature);
    if prompt.features.allows(Feature::StreamUsage) {
        body["stream_options"] = object! {"include_usage": true};
    }
    if let Some(limit) = prompt.endpoint.max_output_tokens {
        // The old name goes first: a server that does not know the new one ignores it, while OpenAI says what it wants.
        let name = if prompt.features.allows(Feature::MaxTokens) { "max_tokens" } else { "max_completion_tokens" };
        body[name] = limit.into();
    }
    let format = prompt.json_output().map(|output| match output {
        JsonOutput::Schema(schema) => {
            object! {"type": "json_schema", "json_schema": object! {"name": "reply", "strict": false, "schema": schema}}
        }
        JsonOutput::AnyObject => object! {"type": "json_object"},
    });
    body.set("response_format", format);
    body["messages"] = messages.into();
    Body::new(body, prompt.tools(function_tool))
}

pub(super) fn function_tool(tool: &ToolSpec, parameters: Map<String, Value>) -> Value {
    json!({"type": "function", "function": {"name": tool.name, "description": tool.description, "parameters": parameters}})
}

pub(super) struct Reader<'a> {
    calls: Calls<'a>,
    refusal: String,
    /// DeepSeek and Kimi refuse the next request unless this comes back with the calls.
    reasoning_content: String,
    /// OpenRouter's wrapping of the signed blocks of the provider behind it.
    reasoning_details: Vec<Value>,
}

impl<'a> Reader<'a> {
    pub(super) fn new(tools: &'a [Arc<ToolSpec>]) -> Self {
        let calls = Calls::new(tools);
        Self { calls, refusal: String::new(), reasoning_content: String::new(), reasoning_details: Vec::new() }
    }

    fn read_delta(&mut self, delta: &Value, is_whole: bool, draft: &mut Draft<'_>) -> Result<(), ModelError> {
        let [content, refusal, reasoning_content, reasoning, details, calls, function_call] = pick(
            delta,
            [
                "content",
                "refusal",
                "reasoning_content",
                "reasoning",
                "reasoning_details",
                "tool_calls",
                "function_call",
            ],
        );
        draft.add_text(string(content));
        for part in items(content).iter().filter(|part| part["type"] == "text") {
            draft.add_text(string(&part["text"]));
        }
        add_thinking([reasoning_content, reasoning], details, content, draft);
        draft.hold(string(refusal).len() + string(reasoning_content).len());
        self.refusal.push_str(string(refusal));
        self.reasoning_content.push_str(string(reasoning_content));
        items(details).iter().for_each(|detail| self.add_reasoning_detail(detail, draft));
        for fragment in items(calls) {
            self.calls.add(fragment, is_whole, draft)?;
        }
        if function_call.is_object() && items(calls).is_empty() {
            self.calls.add(&json!({"function": function_call}), is_whole, draft)?;
        }
        Ok(())
    }

    /// A detail's text comes in pieces, and its signature last.
    fn add_reasoning_detail(&mut self, piece: &Value, draft: &mut Draft<'_>) {
        let continues = |detail: &&mut Value| {
            detail["type"] == piece["type"] && detail["index"] == piece["index"] && piece["data"].is_null()
        };
        let (Some(Value::Object(detail)), Value::Object(fields)) =
            (self.reasoning_details.last_mut().filter(continues), piece)
        else {
            draft.hold(weight(piece));
            return self.reasoning_details.push(piece.clone());
        };
        for (name, value) in fields {
            match (name.as_str(), detail.get_mut(name)) {
                ("text" | "summary", Some(Value::String(text))) => {
                    draft.hold(string(value).len());
                    text.push_str(string(value));
                }
                (_, known) if value.is_null() || value == "" || known.as_deref() == Some(value) => {}
                _ => {
                    draft.hold(name.len() + weight(value));
                    detail.insert(name.clone(), value.clone());
                }
            }
        }
    }
}

fn read_usage(usage: &Value) -> Usage {
    let (input, written) = (tokens(usage, &["prompt_tokens"]), tokens(usage, &["completion_tokens"]));
    let reasoning_tokens = count(usage, &["/completion_tokens_details/reasoning_tokens", "/reasoning_tokens"]);
    // xAI counts thoughts beside the completion, not in it, which only its total shows.
    let with_reasoning = written.saturating_add(reasoning_tokens);
    let is_apart = usage["total_tokens"].as_u64() == Some(input.saturating_add(with_reasoning));
    let cached = ["/prompt_tokens_details/cached_tokens", "/prompt_cache_hit_tokens", "/cached_tokens"];
    Usage {
        cached_tokens: count(usage, &cached),
        cache_write_tokens: count(
            usage,
            &["/prompt_tokens_details/cache_write_tokens", "/cache_creation_input_tokens"],
        ),
        reasoning_tokens,
        ..Usage::new(input, if is_apart { with_reasoning } else { written })
    }
}

/// Some servers send the same thought under several names.
fn add_thinking(plain: [&Value; 2], details: &Value, content: &Value, draft: &mut Draft<'_>) {
    if let Some(thought) = plain.map(string).into_iter().find(|it| !it.is_empty()) {
        return draft.thinking.push(thought);
    }
    let details = items(details).iter().flat_map(|detail| [&detail["text"], &detail["summary"]]);
    // Mistral's are parts of the content.
    let parts = items(content).iter().flat_map(|part| items(&part["thinking"])).map(|part| &part["text"]);
    details.chain(parts).for_each(|thought| draft.thinking.push(string(thought)));
}

impl Decoder for Reader<'_> {
    fn read(&mut self, frame: &Value, draft: &mut Draft<'_>) -> Result<Progress, ModelError> {
        let [usage, groq, choices] = pick(frame, ["usage", "x_groq", "choices"]);
        if let Some(usage) = [usage, &groq["usage"]].into_iter().find(|it| it["prompt_tokens"].is_u64()) {
            draft.usage = read_usage(usage);
        }
        if !choices.is_array() {
            return Ok(Progress::Foreign);
        }

        let choice = &choices[0];
        // A server that does not stream answers with one whole message.
        let delta = &choice["delta"];
        let is_whole = !delta.is_object() && choice["message"].is_object();
        self.read_delta(if is_whole { &choice["message"] } else { delta }, is_whole, draft)?;

        let reason = string(&choice["finish_reason"]);
        // A later `stop` must not hide that the reply was cut.
        if (is_whole || !reason.is_empty()) && matches!(draft.finish, None | Some(Finish::Complete)) {
            let detail = format!("finish reason {reason}");
            draft.finish = Some(match reason.to_lowercase().as_str() {
                _ if !self.refusal.is_empty() => Finish::Refused(self.refusal.clone()),
                "length" | "max_tokens" => Finish::Length(detail),
                "model_length" | "model_context_window_exceeded" => Finish::ContextFull(detail),
                "content_filter" | "refusal" | "safety" | "sensitive" => Finish::Refused(detail),
                "error" | "abort" | "cancelled" | "insufficient_system_resource" | "network_error" => {
                    Finish::Failed(detail)
                }
                // Servers have many words for a normal end, such as `eos`.
                _ => Finish::Complete,
            });
        }
        Ok(Progress::More)
    }

    fn finish(&mut self, draft: &mut Draft<'_>) {
        let calls = self.calls.take();
        let mut fields = Map::new();
        if !calls.is_empty() && !self.reasoning_content.is_empty() {
            fields.insert("reasoning_content".into(), std::mem::take(&mut self.reasoning_content).into());
        }
        if !calls.is_empty() && !self.reasoning_details.is_empty() {
            fields.insert("reasoning_details".into(), std::mem::take(&mut self.reasoning_details).into());
        }
        if !fields.is_empty() {
            draft.add_block(fields.into());
        }
        calls.into_iter().for_each(|(call, extra)| draft.add_call(call, extra));
    }
}
