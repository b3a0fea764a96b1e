//! The stored form of a provider's reasoning data.
//!
//! Providers want their blocks and signatures back unchanged and in place. A message's text and calls are stored
//! anyway, so the data is a layout: the opaque blocks, with slots between them. Journals keep it, so it may gain fields
//! but never change the meaning of one.

use cogwheel_chat::{Reasoning, ToolCall};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::history::Part;

/// Fields that the provider put on a text or a call, such as a signature.
pub(crate) type Extra = Map<String, Value>;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Slot {
    Block(Value),
    Text { bytes: usize, extra: Extra },
    Call { extra: Extra },
}

/// Gives nothing for a reply that has only text and calls.
pub(crate) fn store(layout: &[Slot], origin: &str) -> Option<Reasoning> {
    let is_opaque = |slot: &Slot| match slot {
        Slot::Block(_) => true,
        Slot::Text { extra, .. } | Slot::Call { extra } => !extra.is_empty(),
    };
    if !layout.iter().any(is_opaque) {
        return None;
    }
    Some(Reasoning { origin: origin.to_owned(), data: serde_json::to_string(layout).ok()? })
}

/// Lays a message out as it came. Its text or calls may have changed since: what has no slot goes last.
pub(crate) fn restore<'a>(data: Option<&str>, mut text: &'a str, calls: &'a [ToolCall]) -> Vec<Part<'a>> {
    let layout: Vec<Slot> = data.and_then(|data| serde_json::from_str(data).ok()).unwrap_or_default();
    let mut text_slots = layout.iter().filter(|slot| matches!(slot, Slot::Text { .. })).count();
    let mut calls = calls.iter();
    let mut parts = Vec::new();
    for slot in layout {
        match slot {
            Slot::Block(block) => parts.push(Part::Block(block)),
            Slot::Text { bytes, extra } => {
                text_slots -= 1;
                let (piece, rest) = text.split_at_checked(bytes).filter(|_| text_slots > 0).unwrap_or((text, ""));
                parts.push(Part::Text(piece.into(), extra));
                text = rest;
            }
            Slot::Call { extra } => parts.extend(calls.next().map(|call| Part::call(call, extra))),
        }
    }
    if !text.is_empty() {
        let before_calls = parts.iter().position(|part| matches!(part, Part::Call(_))).unwrap_or(parts.len());
        parts.insert(before_calls, Part::text(text));
    }
    parts.extend(calls.map(|call| Part::call(call, Extra::new())));
    parts
}
