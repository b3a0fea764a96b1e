//! The span of one try at a model call, in OpenTelemetry's GenAI conventions.

use cogwheel_chat::{Message, ModelError, Reply, Request, ToolCall};
use cogwheel_resources::Provider;
use cogwheel_server::trace::names::{self, content, operation};
use cogwheel_server::trace::{Span, SpanKind};
use serde_json::{Value, json};

/// With content, the span has only the end of the conversation. The rest is in the spans of earlier calls.
const LAST_MESSAGES: usize = 8;
/// For one part of a message, so that the whole usually fits in an attribute, and so stays JSON.
const PART_BYTES: usize = 1536;

pub(super) fn start(node: &Span, model: &str, provider: impl FnOnce() -> Option<Provider>, request: &Request) -> Span {
    let span = node.child(SpanKind::Client, format_args!("{} {model}", operation::CHAT));
    if let Some(provider) = span.is_recording().then(provider).flatten() {
        span.set(names::PROVIDER, provider_name(provider));
    }
    let latest = &request.messages[request.messages.len().saturating_sub(LAST_MESSAGES)..];
    span.set(names::OPERATION, operation::CHAT)
        .set(names::MODEL, model)
        .set_content(content::INSTRUCTIONS, || json!([text_part(&request.system, LAST_MESSAGES)]).to_string())
        .set_content(content::INPUT, || latest.iter().map(message).collect::<Value>().to_string());
    span
}

pub(super) fn end(span: &Span, outcome: &Result<Reply, ModelError>) {
    match outcome {
        Ok(Reply { text, calls, usage, .. }) => {
            let finish_reason = if calls.is_empty() { "stop" } else { "tool_call" };
            let parts = || assistant_parts(text, calls, LAST_MESSAGES);
            let output = || json!([{"role": "assistant", "parts": parts(), "finish_reason": finish_reason}]);
            span.set_number(names::INPUT_TOKENS, usage.input_tokens)
                .set_number(names::OUTPUT_TOKENS, usage.output_tokens)
                .set_content(content::OUTPUT, || output().to_string());
        }
        Err(error) => span.fail(format_args!("{:?}", error.kind)),
    }
    span.end();
}

fn provider_name(provider: Provider) -> &'static str {
    match provider {
        Provider::OpenAi | Provider::OpenAiResponses => "openai",
        Provider::Gemini => "gcp.gemini",
        other => other.as_str(),
    }
}

fn message(message: &Message) -> Value {
    match message {
        Message::File(file) => json!({"role": "user", "parts": [{"type": "file", "mime_type": file.media_type}]}),
        Message::User(text) => json!({"role": "user", "parts": [text_part(text, 1)]}),
        Message::Assistant { text, calls, .. } => {
            json!({"role": "assistant", "parts": assistant_parts(text, calls, 1)})
        }
        Message::ToolResult { call_id, content, .. } => {
            let part = json!({"type": "tool_call_response", "id": call_id, "response": start_of(content, 1)});
            json!({"role": "tool", "parts": [part]})
        }
    }
}

/// `room` is in units of [`PART_BYTES`].
fn assistant_parts(text: &str, calls: &[ToolCall], room: usize) -> Value {
    let calls = calls.iter().map(|ToolCall { id, name, arguments }| {
        json!({"type": "tool_call", "id": id, "name": name, "arguments": start_of(arguments, 1)})
    });
    (!text.is_empty()).then(|| text_part(text, room)).into_iter().chain(calls).collect()
}

fn text_part(text: &str, room: usize) -> Value {
    json!({"type": "text", "content": start_of(text, room)})
}

fn start_of(text: &str, room: usize) -> &str {
    &text[..text.floor_char_boundary(room * PART_BYTES)]
}
