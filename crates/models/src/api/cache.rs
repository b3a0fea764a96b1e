//! Helps a provider to reuse its work on the start of a request.

use std::hash::{DefaultHasher, Hash, Hasher};

use cogwheel_chat::Message;

use super::Prompt;
use super::json::{Json, object};
use crate::features::Feature;

/// Claude caches only up to marked blocks. Writing to the cache costs extra, so only what will be repeated is marked.
pub(super) fn mark_for_claude(
    system: Option<&mut Json<'_>>,
    messages: &mut [Json<'_>],
    changing_parts: Option<usize>,
    prompt: &mut Prompt<'_>,
) {
    fn mark(content: &mut Json<'_>, at: usize) -> bool {
        let block = block_of(content, at, "text").filter(|block| !block["type"].text().ends_with("thinking"));
        block.map(|block| block["cache_control"] = object! {"type": "ephemeral"}).is_some()
    }

    if !prompt.features.allows(Feature::PromptCache) {
        return;
    }
    if let Some(system) = system {
        mark(system, 0);
    }
    mark_ends(messages, changing_parts, |message, at| mark(&mut message["content"], at));
}

/// From GPT-5.6 on, OpenAI caches only up to marks, and its own is at the request's end, after what changes.
pub(super) fn mark_for_gpt(items: &mut [Json<'_>], changing_parts: Option<usize>, prompt: &mut Prompt<'_>) {
    let version = prompt.endpoint.model.split_once("gpt-").and_then(|(_, name)| name.split('-').next()?.parse().ok());
    let takes_marks = version.is_some_and(|version: f64| (5.6..30.0).contains(&version));
    if !(takes_marks && changing_parts.is_some() && prompt.features.allows(Feature::CacheBreakpoint)) {
        return;
    }
    mark_ends(items, changing_parts, |item, at| {
        let field = if item["role"].text() == "user" { "content" } else { "output" };
        // An item is one part, though a result's files are blocks after its text.
        let block = item.get_mut(field).and_then(|content| {
            let last = content.as_list().map_or(at, |blocks| blocks.len().saturating_sub(1));
            block_of(content, last, "input_text")
        });
        block.map(|block| block["prompt_cache_breakpoint"] = object! {"mode": "explicit"}).is_some()
    });
}

/// Marks the end of what is stable, and the end of the request before. A hit is sought only so far back from a mark, and
/// a round may add more. `mark` is given a message and a place in its content, and says whether that can be marked.
fn mark_ends(messages: &mut [Json<'_>], changing_parts: Option<usize>, mark: impl Fn(&mut Json<'_>, usize) -> bool) {
    let Some(mut changing) = changing_parts else { return };
    let mut earlier = messages.iter_mut().rev();
    let end = earlier.by_ref().find_map(|message| {
        let blocks = message["content"].as_list().map_or(1, <[_]>::len);
        let stable = blocks.saturating_sub(changing);
        changing = changing.saturating_sub(blocks);
        (0..stable).rev().any(|at| mark(message, at)).then(|| is_models(message))
    });
    let Some(mut has_passed_reply) = end else { return };
    let previous_end = earlier.find(|message| {
        has_passed_reply |= is_models(message);
        has_passed_reply && !is_models(message)
    });
    if let Some(message) = previous_end {
        let blocks = message["content"].as_list().map_or(1, <[_]>::len);
        mark(message, blocks.saturating_sub(1));
    }
}

fn is_models(message: &Json<'_>) -> bool {
    !(matches!(message["role"].text(), "user" | "tool") || message["type"].text() == "function_call_output")
}

/// A text that is marked becomes a list of one block.
fn block_of<'a, 'b>(content: &'a mut Json<'b>, at: usize, text_type: &'static str) -> Option<&'a mut Json<'b>> {
    if matches!(content, Json::Text(_)) {
        let text = std::mem::take(content);
        *content = Json::List(vec![object! {"type": text_type, "text": text}]);
    }
    let Json::List(blocks) = content else { return None };
    blocks.get_mut(at)
}

/// The key leads the requests of one conversation to the machine that has their start.
pub(super) fn key(prompt: &mut Prompt<'_>) -> Option<String> {
    if prompt.request.stable_messages == 0 || !prompt.features.allows(Feature::PromptCache) {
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
