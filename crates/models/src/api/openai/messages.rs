//! A conversation as `messages`.

use serde_json::Value;

use crate::api::json::{Json, object};
use crate::features::{Feature, Negotiation};
use crate::history::{Attachment, History, Part, Role, Turn};
use crate::reasoning::Extra;

/// How the texts of one message from the user are sent.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Texts {
    /// As one string, which every server takes.
    Joined,
    /// As a part each, so that a cache mark can go between them.
    Apart,
}

pub(super) fn of<'a>(history: &'a History<'_>, texts: Texts, features: &mut Negotiation) -> Vec<Json<'a>> {
    let mut messages = Vec::with_capacity(history.turns.len() + 1);
    messages.extend(history.system.map(|system| object! {"role": "system", "content": system}));
    for turn in &history.turns {
        match turn.role {
            Role::User => add_user_turn(turn, texts, &mut messages, features),
            Role::Assistant => messages.push(assistant_message(turn, features)),
        }
    }
    messages
}

fn add_user_turn<'a>(turn: &'a Turn<'_>, texts: Texts, messages: &mut Vec<Json<'a>>, features: &mut Negotiation) {
    for part in &turn.parts {
        if let Part::Result(result) = part {
            messages.push(object! {"role": "tool", "tool_call_id": &*result.call_id, "content": result.labelled()});
        }
    }
    if texts == Texts::Apart {
        let parts = turn.parts.iter().filter_map(|part| match part {
            Part::Text(text, _) => Some(object! {"type": "text", "text": &**text}),
            Part::File(file) => Some(file_part(*file, features)),
            _ => None,
        });
        let parts: Vec<_> = parts.collect();
        return messages.extend((!parts.is_empty()).then(|| object! {"role": "user", "content": parts}));
    }
    let text = turn.text();
    let mut parts: Vec<_> = turn.files().map(|file| file_part(file, features)).collect();
    if !parts.is_empty() {
        parts.extend((!text.is_empty()).then(|| object! {"type": "text", "text": text}));
        messages.push(object! {"role": "user", "content": parts});
    } else if !text.is_empty() {
        messages.push(object! {"role": "user", "content": text});
    }
}

fn file_part<'a>(file: Attachment<'a>, features: &mut Negotiation) -> Json<'a> {
    if file.is_image() {
        object! {"type": "image_url", "image_url": object! {"url": file.data_url()}}
    } else if features.allows(Feature::FileParts) {
        object! {"type": "file", "file": object! {"filename": &file.0.name, "file_data": file.data_url()}}
    } else {
        object! {"type": "document_url", "document_url": file.data_url(), "document_name": &file.0.name}
    }
}

fn assistant_message<'a>(turn: &'a Turn<'_>, features: &mut Negotiation) -> Json<'a> {
    let (mut extra, mut calls) = (Extra::new(), Vec::new());
    for part in &turn.parts {
        match part {
            Part::Call(call) => {
                let function = object! {"name": call.name, "arguments": call.arguments_text()};
                let written = object! {"id": &*call.id, "type": "function", "function": function};
                calls.push(written.with(call.extra.clone()));
            }
            Part::Block(Value::Object(fields)) => extra.extend(fields.clone()),
            _ => {}
        }
    }
    // DeepSeek wants the field on every message. We keep only the thoughts that led to calls, and a blank will do.
    if !extra.contains_key("reasoning_content") && !features.allows(Feature::AnswersWithoutReasoning) {
        extra.insert("reasoning_content".into(), " ".into());
    }
    let content = Some(turn.text()).filter(|text| !text.is_empty()).map_or(Json::Null, Json::Text);
    let mut message = object! {"role": "assistant", "content": content}.with(extra);
    message.set("tool_calls", Some(calls).filter(|calls| !calls.is_empty()));
    message
}
