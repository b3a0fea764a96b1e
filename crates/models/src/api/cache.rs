//! Helps a provider to reuse its work on the start of a request.

use std::hash::{DefaultHasher, Hash, Hasher};

use cogwheel_chat::Message;
use serde_json::{Value, json};

use super::{Prompt, set};
use crate::features::Feature;

/// Claude caches only up to marked blocks. A text that is marked becomes a list of one block.
pub(super) fn mark_breakpoints(system: Option<&mut Value>, messages: &mut [Value], prompt: &mut Prompt<'_>) {
    if !prompt.features.allows(Feature::PromptCache) {
        return;
    }
    system.into_iter().for_each(mark);
    // Writing to the cache costs extra, so the conversation is marked only in a tool loop, which is sure to repeat it.
    if prompt.request.tools.is_empty() {
        return;
    }
    // A hit is sought only 20 blocks back from a mark, and a round may add more. So the last request's end is marked too.
    let previous_end =
        messages.iter().rposition(|message| message["role"] == "assistant").and_then(|at| at.checked_sub(1));
    for at in previous_end.into_iter().chain(messages.len().checked_sub(1)) {
        if messages[at]["role"] != "assistant" {
            mark(&mut messages[at]["content"]);
        }
    }
}

fn mark(content: &mut Value) {
    if content.is_string() {
        *content = json!([{"type": "text", "text": content.take()}]);
    }
    if let Some(block) = content.as_array_mut().and_then(|blocks| blocks.last_mut()) {
        set(block, "cache_control", Some(json!({"type": "ephemeral"})));
    }
}

/// OpenAI caches by itself. The key leads the requests of one tool loop to the machine that has their start.
pub(super) fn key(prompt: &mut Prompt<'_>) -> Option<String> {
    if prompt.request.tools.is_empty() || !prompt.features.allows(Feature::PromptCache) {
        return None;
    }
    let opening = prompt.request.messages.iter().find_map(|message| match message {
        Message::User(text) => Some(text),
        _ => None,
    });
    let mut hasher = DefaultHasher::new();
    (&prompt.request.system, opening).hash(&mut hasher);
    Some(format!("cogwheel-{:016x}", hasher.finish()))
}
