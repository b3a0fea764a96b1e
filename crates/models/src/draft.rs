//! A reply while it arrives.

use cogwheel_chat::{ErrorKind, ModelError, Reply, ToolCall, Usage};
use serde_json::Value;

use crate::{
    TextSink,
    reasoning::{self, Extra, Slot},
    think::{ThinkFilter, Thinking},
};

/// Text, arguments and reasoning data together.
pub(crate) const MAX_REPLY_BYTES: usize = 2 << 20;
pub(crate) const MAX_CALLS: usize = 256;

/// Why the provider says that it stopped. Each but the first carries the provider's words.
pub(crate) enum Finish {
    Complete,
    Length(String),
    ContextFull(String),
    Refused(String),
    Failed(String),
}

pub(crate) struct Draft<'a> {
    on_text: TextSink<'a>,
    think: ThinkFilter,
    text: String,
    calls: Vec<ToolCall>,
    layout: Vec<Slot>,
    bytes: usize,
    pub(crate) thinking: Thinking,
    pub(crate) usage: Usage,
    pub(crate) finish: Option<Finish>,
}

impl<'a> Draft<'a> {
    pub(crate) fn new(on_text: TextSink<'a>) -> Self {
        Self {
            on_text,
            think: ThinkFilter::default(),
            text: String::new(),
            calls: Vec::new(),
            layout: Vec::new(),
            bytes: 0,
            thinking: Thinking::default(),
            usage: Usage::default(),
            finish: None,
        }
    }

    pub(crate) fn add_text(&mut self, piece: &str) {
        let text = self.think.push(piece, |thought| self.thinking.push(thought));
        self.show(&text);
    }

    /// Ends the current run of text, and notes the fields that the provider put on it.
    pub(crate) fn mark_text(&mut self, marks: Extra) {
        if marks.is_empty() {
            return;
        }
        self.bytes += marks.values().map(|value| value.to_string().len()).sum::<usize>();
        match self.layout.last_mut() {
            Some(Slot::Text { extra, .. }) if extra.is_empty() => *extra = marks,
            _ => self.layout.push(Slot::Text { bytes: 0, extra: marks }),
        }
    }

    pub(crate) fn add_call(&mut self, mut call: ToolCall, extra: Extra) {
        // That is how most servers stream a call of a tool without parameters.
        if call.arguments.trim().is_empty() {
            call.arguments = "{}".to_owned();
        }
        self.bytes += call.id.len() + call.name.len() + call.arguments.len();
        self.bytes += extra.values().map(|value| value.to_string().len()).sum::<usize>();
        self.calls.push(call);
        self.layout.push(Slot::Call { extra });
    }

    pub(crate) fn add_block(&mut self, block: Value) {
        self.bytes += block.to_string().len();
        self.layout.push(Slot::Block(block));
    }

    pub(crate) fn check_size(&self) -> Result<(), ModelError> {
        if self.bytes > MAX_REPLY_BYTES || self.calls.len() > MAX_CALLS { Err(too_large()) } else { Ok(()) }
    }

    /// Only a reply that the provider called complete is one: a tool must never run from half of its arguments.
    pub(crate) fn into_reply(mut self, origin: &str) -> Result<Reply, ModelError> {
        let (kind, message, detail) = match self.finish.take() {
            Some(Finish::Complete) => {
                let held = self.think.finish();
                self.show(&held);
                self.check_size()?;
                let reasoning = reasoning::store(&self.layout, origin);
                let thinking = self.thinking.into_text();
                return Ok(Reply { text: self.text, calls: self.calls, reasoning, thinking, usage: self.usage });
            }
            Some(Finish::Length(detail)) => (
                ErrorKind::Truncated,
                "The model's reply reached its length limit. Raise maxOutputTokens, or ask for less.",
                detail,
            ),
            Some(Finish::ContextFull(detail)) => {
                (ErrorKind::ContextTooLong, "The model's context filled up during its reply.", detail)
            }
            Some(Finish::Refused(detail)) => (ErrorKind::Refused, "The model declined to answer.", detail),
            Some(Finish::Failed(detail)) => (ErrorKind::Interrupted, "The model could not finish its reply.", detail),
            None => (ErrorKind::Interrupted, "The model's stream ended with no finish reason.", String::new()),
        };
        Err(ModelError::new(kind, message).with_detail(detail))
    }

    fn show(&mut self, text: &str) {
        self.bytes += text.len();
        if text.is_empty() || self.bytes > MAX_REPLY_BYTES {
            return;
        }
        match self.layout.last_mut() {
            Some(Slot::Text { bytes, extra }) if extra.is_empty() => *bytes += text.len(),
            _ => self.layout.push(Slot::Text { bytes: text.len(), extra: Extra::new() }),
        }
        self.text.push_str(text);
        (self.on_text)(text);
    }
}

pub(crate) fn too_large() -> ModelError {
    let message = format!(
        "The model's reply is too large: the limits are {} MiB and {MAX_CALLS} tool calls. Set maxOutputTokens.",
        MAX_REPLY_BYTES >> 20
    );
    ModelError::new(ErrorKind::Truncated, message)
}
