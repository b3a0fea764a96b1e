//! Ollama's own `/api/chat`. Unlike its OpenAI-compatible route, it lets a request set the size of the context.

use cogwheel_chat::{ModelError, ToolCall, Usage};
use serde_json::{Value, json};

use super::json::{Json, object};
use super::{Body, Decoder, JsonOutput, Progress, Prompt, arguments, items, openai, string, tokens};
use crate::{
    Effort,
    draft::{Draft, Finish},
    features::Feature,
    history::{Attachment, History, Part, Role, Turn},
    reasoning::Extra,
};

pub(super) fn body(mut history: History<'_>, prompt: &mut Prompt<'_>) -> Body {
    // Not every model's template shows the images of a tool's message.
    history.move_files_out_of_results();
    let mut messages = Vec::from_iter(history.system.map(|system| object! {"role": "system", "content": system}));
    messages.extend(history.turns.iter().map(message));

    let mut options = object! {"num_ctx": prompt.endpoint.context_tokens};
    options.set("num_predict", prompt.endpoint.max_output_tokens);
    options.set("temperature", prompt.endpoint.temperature);
    let model = &prompt.endpoint.model;
    // Left to itself, Ollama drops the start of a conversation that is too long, and says nothing.
    let mut body = object! {"model": model, "stream": true, "truncate": false, "shift": false, "options": options};
    body.set("messages", Some(messages));
    let think = prompt.endpoint.effort.map(|effort| match effort {
        Effort::None => Value::Bool(false),
        _ if prompt.features.allows(Feature::EffortLevel) => effort.name().into(),
        _ => Value::Bool(true),
    });
    body.set("think", think);
    let format = prompt.json_output().map(|output| match output {
        JsonOutput::Schema(schema) => schema,
        JsonOutput::AnyObject => "json".into(),
    });
    body.set("format", format);
    Body::new(body, prompt.tools(openai::function_tool))
}

fn message<'a>(turn: &'a Turn<'_>) -> Json<'a> {
    let role = if turn.role == Role::User { "user" } else { "assistant" };
    let mut message = object! {"role": role, "content": turn.text()};
    let images: Vec<_> = turn.files().map(Attachment::base64).map(Json::from).collect();
    message.set("images", Some(images).filter(|images| !images.is_empty()));
    let mut calls = Vec::new();
    for part in &turn.parts {
        match part {
            // Turns are not joined for Ollama, so a result is alone in its turn.
            Part::Result(result) => {
                let (id, tool, content) = (&*result.call_id, result.tool, result.labelled());
                return object! {"role": "tool", "tool_call_id": id, "tool_name": tool, "content": content};
            }
            Part::Call(call) => {
                let function = object! {"name": call.name, "arguments": call.arguments()};
                calls.push(object! {"id": &*call.id, "function": function});
            }
            Part::Block(Value::Object(fields)) => message = message.with(fields.clone()),
            _ => {}
        }
    }
    message.set("tool_calls", Some(calls).filter(|calls| !calls.is_empty()));
    message
}

#[derive(Default)]
pub(super) struct Reader {
    /// A model goes on from its thoughts after a tool's result, so those that lead to a call are kept.
    thinking: String,
    has_calls: bool,
}

impl Decoder for Reader {
    fn read(&mut self, frame: &Value, draft: &mut Draft<'_>) -> Result<Progress, ModelError> {
        let message = &frame["message"];
        if !message.is_object() && !frame["done"].is_boolean() {
            return Ok(Progress::Foreign);
        }
        draft.hold(string(&message["thinking"]).len());
        self.thinking.push_str(string(&message["thinking"]));
        draft.thinking.push(string(&message["thinking"]));
        draft.add_text(string(&message["content"]));
        for call in items(&message["tool_calls"]) {
            let function = &call["function"];
            let (id, name) = (string(&call["id"]).to_owned(), string(&function["name"]).to_owned());
            draft.add_call(ToolCall { id, name, arguments: arguments(&function["arguments"]) }, Extra::new());
            self.has_calls = true;
        }
        if frame["done"] != true {
            return Ok(Progress::More);
        }

        if self.has_calls && !self.thinking.is_empty() {
            draft.add_block(json!({"thinking": self.thinking}));
        }
        draft.usage = Usage {
            cached_tokens: tokens(frame, &["prompt_eval_cached_count"]),
            ..Usage::new(tokens(frame, &["prompt_eval_count"]), tokens(frame, &["eval_count"]))
        };
        draft.finish = Some(match string(&frame["done_reason"]) {
            "stop" | "" => Finish::Complete,
            "length" => Finish::Length("done reason length".to_owned()),
            reason => Finish::Failed(format!("done reason {reason}")),
        });
        Ok(Progress::Last)
    }
}
