//! Anthropic's Messages API.

use cogwheel_chat::{ModelError, ToolCall};
use serde_json::{Value, json};

use super::json::{Json, object};
use super::{Body, Decoder, Progress, Prompt, arguments, cache, count, items, string, tokens};
use crate::{
    Effort,
    draft::{self, Draft, Finish, MAX_CALLS},
    features::Feature,
    history::{CallResult, History, Part, Role},
    reasoning::Extra,
    schema,
    size::weight,
};

/// The API needs a limit, and thinking counts towards it.
const DEFAULT_MAX_TOKENS: u32 = 16_384;
/// What every model allows.
const LOWEST_MAX_TOKENS: u32 = 4096;
const VERTEX_VERSION: &str = "vertex-2023-10-16";
const BINDING_BETA: &str = "thinking-binding-controls-2026-08-01";

pub(super) fn body(mut history: History<'_>, prompt: &mut Prompt<'_>) -> Body {
    history.alternate();
    let mut messages = Vec::with_capacity(history.turns.len());
    for turn in history.turns {
        let role = if turn.role == Role::User { "user" } else { "assistant" };
        messages.push(object! {"role": role, "content": Json::from_iter(turn.parts.into_iter().map(block))});
    }
    let mut system = history.system.map(|system| Json::List(vec![object! {"type": "text", "text": system}]));
    cache::mark_for_claude(system.as_mut(), &mut messages, history.changing_parts, prompt);

    let max_tokens = max_tokens(prompt);
    let mut body = match prompt.endpoint.is_vertex() {
        true => object! {"anthropic_version": VERTEX_VERSION, "stream": true, "max_tokens": max_tokens},
        false => object! {"model": &prompt.endpoint.model, "stream": true, "max_tokens": max_tokens},
    };
    let wants_none = prompt.endpoint.effort == Some(Effort::None);
    match prompt.effort() {
        None => {}
        Some(Effort::None) => body["thinking"] = object! {"type": "disabled"},
        Some(_) if wants_none && prompt.features.allows(Feature::ThinkingBetweenTools) => {
            body["thinking"] = object! {"type": "between_tools"};
        }
        Some(effort) if prompt.features.allows(Feature::EffortLevel) => {
            body["thinking"] = object! {"type": "adaptive"};
            body["thinking"].set("display", prompt.features.allows(Feature::ThinkingSummary).then_some("summarized"));
            body["output_config"]["effort"] =
                (if effort == Effort::Minimal { Effort::Low } else { effort }).name().into();
        }
        Some(effort) if may_think_on_a_budget(&messages) => {
            let budget = effort.budget().min(max_tokens / 2).max(Effort::Low.budget());
            body["thinking"] = object! {"type": "enabled", "budget_tokens": budget};
        }
        Some(_) => {}
    }
    let beta = let_stale_thinking_go(&mut body, &messages, prompt);
    body.set("system", system);
    body.set("messages", Some(messages));
    let tools = prompt.tools(|tool, mut parameters| {
        schema::describe_unfit_properties(&mut parameters, is_property_name);
        json!({"name": tool.name, "description": tool.description, "input_schema": parameters})
    });
    body.set("temperature", prompt.endpoint.temperature);
    // The API takes only closed objects, and closing an open one would change what the model can say.
    if let Some(schema) =
        prompt.output_schema().filter(|it| it.is_closed && prompt.features.allows(Feature::JsonSchema))
    {
        body["output_config"]["format"] = object! {"type": "json_schema", "schema": schema.for_claude()};
    }
    Body { beta, ..Body::new(body, tools) }
}

/// Newer models refuse thinking whose preceding messages have changed, as they do in a compaction. Once a model has said
/// so, it is told to drop only that thinking. Older models would refuse the setting.
fn let_stale_thinking_go(body: &mut Json<'_>, messages: &[Json<'_>], prompt: &mut Prompt<'_>) -> Option<&'static str> {
    let mut blocks = messages.iter().flat_map(|message| message["content"].as_list().unwrap_or_default());
    let has_thinking = blocks.any(|block| block["type"].text().ends_with("thinking"));
    let takes_setting = matches!(body["thinking"]["type"].text(), "" | "adaptive" | "enabled");
    if !(has_thinking && takes_setting)
        || prompt.features.allows(Feature::BoundThinking)
        || !prompt.features.allows(Feature::DroppingStaleThinking)
    {
        return None;
    }
    if matches!(body["thinking"], Json::Null) {
        body["thinking"] = object! {"type": "adaptive"};
    }
    body["thinking"]["block_binding"] = object! {"prefix_mismatch_behavior": "drop_block"};
    Some(BINDING_BETA)
}

/// With a budget, the API refuses to go on with tool calls that began without thinking, as another model's did.
fn may_think_on_a_budget(messages: &[Json<'_>]) -> bool {
    let opens_with = |message: &Json<'_>, kinds: &[&str]| {
        let first = message["content"].as_list().and_then(<[_]>::first);
        first.is_some_and(|block| kinds.contains(&block["type"].text()))
    };
    let asked =
        messages.iter().rposition(|message| message["role"].text() == "user" && !opens_with(message, &["tool_result"]));
    let first_reply = asked.and_then(|at| messages.get(at + 1));
    first_reply.is_none_or(|reply| opens_with(reply, &["thinking", "redacted_thinking"]))
}

fn max_tokens(prompt: &mut Prompt<'_>) -> u32 {
    prompt.endpoint.max_output_tokens.unwrap_or_else(|| {
        let most = if prompt.features.allows(Feature::MaxTokens) { DEFAULT_MAX_TOKENS } else { LOWEST_MAX_TOKENS };
        (prompt.endpoint.context_tokens / 4).clamp(1, most)
    })
}

fn is_property_name(name: &str) -> bool {
    (1..=64).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
}

fn block(part: Part<'_>) -> Json<'_> {
    match part {
        Part::Text(text, _) => object! {"type": "text", "text": text},
        Part::File(file) => {
            let source = object! {"type": "base64", "media_type": &file.0.media_type, "data": file.base64()};
            if file.is_image() {
                object! {"type": "image", "source": source}
            } else {
                object! {"type": "document", "source": source, "title": &file.0.name}
            }
        }
        Part::Block(thinking) => thinking.into(),
        Part::Call(call) => {
            let input = call.arguments();
            object! {"type": "tool_use", "id": call.id, "name": call.name, "input": input}
        }
        Part::Result(CallResult { call_id, content, is_error, files, .. }) => {
            let content = match files.is_empty() {
                true => Json::Text(content),
                false => {
                    [Part::text(content)].into_iter().chain(files.into_iter().map(Part::File)).map(block).collect()
                }
            };
            object! {"type": "tool_result", "tool_use_id": call_id, "content": content, "is_error": is_error}
        }
    }
}

#[derive(Default)]
pub(super) struct Reader {
    /// Anthropic sends one block at a time, but compatible servers keep several open.
    open: Vec<OpenBlock>,
    /// The latest of each count.
    usage: Value,
}

struct OpenBlock {
    index: Option<u64>,
    block: Value,
    input: String,
}

impl OpenBlock {
    fn append(&mut self, field: &str, delta: &Value) {
        let Value::Object(fields) = &mut self.block else { return };
        match fields.get_mut(field) {
            Some(Value::String(text)) => text.push_str(string(&delta[field])),
            _ => _ = fields.insert(field.to_owned(), string(&delta[field]).into()),
        }
    }

    fn close(self, draft: &mut Draft<'_>) {
        let Self { block, input, .. } = self;
        match string(&block["type"]) {
            "tool_use" => {
                let (id, name) = (string(&block["id"]).to_owned(), string(&block["name"]).to_owned());
                let arguments = if input.is_empty() { arguments(&block["input"]) } else { input };
                draft.add_call(ToolCall { id, name, arguments }, Extra::new());
            }
            "thinking" | "redacted_thinking" => {
                draft.thinking.push(string(&block["thinking"]));
                draft.thinking.end_paragraph();
                draft.add_block(block);
            }
            _ => {}
        }
    }
}

impl Reader {
    fn open(&mut self, index: Option<u64>, block: &Value, draft: &mut Draft<'_>) -> Result<(), ModelError> {
        if self.open.len() == MAX_CALLS {
            return Err(draft::too_large());
        }
        if block["type"] == "text" {
            draft.add_text(string(&block["text"]));
        }
        draft.hold(weight(block));
        self.open.push(OpenBlock { index, block: block.clone(), input: String::new() });
        Ok(())
    }

    fn close(&mut self, which: impl Fn(&OpenBlock) -> bool, draft: &mut Draft<'_>) {
        self.open.extract_if(.., |open| which(open)).for_each(|open| open.close(draft));
    }

    fn add_delta(&mut self, index: Option<u64>, delta: &Value, draft: &mut Draft<'_>) {
        draft.hold(["partial_json", "thinking", "signature"].iter().map(|field| string(&delta[field]).len()).sum());
        match (string(&delta["type"]), self.open.iter_mut().rfind(|open| open.index == index)) {
            ("text_delta", _) => draft.add_text(string(&delta["text"])),
            ("input_json_delta", Some(open)) => open.input.push_str(string(&delta["partial_json"])),
            ("thinking_delta", Some(open)) => open.append("thinking", delta),
            ("signature_delta", Some(open)) => open.append("signature", delta),
            _ => {}
        }
    }

    fn count(&mut self, usage: &Value, draft: &mut Draft<'_>) {
        const INPUT: [&str; 3] = ["input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens"];
        for field in INPUT.into_iter().chain(["output_tokens"]).filter(|field| usage[field].is_u64()) {
            self.usage[field] = usage[field].clone();
        }
        draft.usage.input_tokens = tokens(&self.usage, &INPUT);
        draft.usage.output_tokens = tokens(&self.usage, &["output_tokens"]);
        draft.usage.cached_tokens = tokens(&self.usage, &["cache_read_input_tokens"]);
        draft.usage.cache_write_tokens = tokens(&self.usage, &["cache_creation_input_tokens"]);
        let thinking = count(usage, &["/output_tokens_details/thinking_tokens"]);
        draft.usage.reasoning_tokens = draft.usage.reasoning_tokens.max(thinking);
    }
}

impl Decoder for Reader {
    fn read(&mut self, frame: &Value, draft: &mut Draft<'_>) -> Result<Progress, ModelError> {
        let index = frame["index"].as_u64();
        match string(&frame["type"]) {
            "message_start" => self.count(&frame["message"]["usage"], draft),
            "content_block_start" => self.open(index, &frame["content_block"], draft)?,
            "content_block_delta" => self.add_delta(index, &frame["delta"], draft),
            "content_block_stop" => self.close(|open| open.index == index, draft),
            "message_delta" => {
                self.count(&frame["usage"], draft);
                draft.finish = finish(&frame["delta"]).or(draft.finish.take());
            }
            "message_stop" => return Ok(Progress::Last),
            "ping" => {}
            // The server did not stream.
            "message" => {
                for block in items(&frame["content"]) {
                    self.open(None, block, draft)?;
                    self.close(|_| true, draft);
                }
                self.count(&frame["usage"], draft);
                draft.finish = finish(frame);
            }
            _ => return Ok(Progress::Foreign),
        }
        Ok(Progress::More)
    }

    fn finish(&mut self, draft: &mut Draft<'_>) {
        self.close(|_| true, draft);
    }
}

fn finish(message: &Value) -> Option<Finish> {
    let reason = message["stop_reason"].as_str()?;
    let detail = format!("stop reason {reason} {}", string(&message["stop_details"]["explanation"]));
    Some(match reason {
        "end_turn" | "tool_use" | "stop_sequence" => Finish::Complete,
        "max_tokens" => Finish::Length(detail),
        "model_context_window_exceeded" => Finish::ContextFull(detail),
        "refusal" => Finish::Refused(detail),
        _ => Finish::Failed(detail),
    })
}
