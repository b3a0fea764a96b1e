//! A reply while it arrives.

use cogwheel_chat::{ErrorKind, ModelError, Receipt, Reply, Request, ToolCall, Usage};
use serde_json::Value;

use crate::{
    Api, Endpoint, TextSink,
    reasoning::{self, Extra, Slot},
    size::weight,
    think::{self, Opening, ThinkFilter, Thinking},
};

/// Text, arguments and reasoning data together.
pub(crate) const MAX_REPLY_BYTES: usize = 2 << 20;
/// What decoders keep until it is whole. Long thoughts are among it, and may never become part of the reply.
const MAX_HELD_BYTES: usize = 8 << 20;
pub(crate) const MAX_CALLS: usize = 256;

/// Why the provider says that it stopped. Each but the first carries the provider's words.
pub(crate) enum Finish {
    Complete,
    Length(String),
    ContextFull(String),
    Refused(String),
    Failed(String),
}

#[derive(Clone, Copy, PartialEq)]
enum Showing {
    AsItComes,
    /// The model is known to start inside a thought, so its text waits for the thought's end.
    AfterThought,
    /// Text that was shown has been withdrawn. What follows would read as its continuation.
    Nothing,
}

pub(crate) struct Draft<'a> {
    on_text: TextSink<'a>,
    /// Whether the request has the tag that ends a thought, which the reply may then only be quoting.
    may_quote_tag: bool,
    showing: Showing,
    /// How much of the text has gone to `on_text`.
    shown: usize,
    think: ThinkFilter,
    /// `None` while the text so far may yet turn out to be a thought.
    opening: Option<Opening>,
    text: String,
    calls: Vec<ToolCall>,
    layout: Vec<Slot>,
    bytes: usize,
    held_bytes: usize,
    pub(crate) thinking: Thinking,
    pub(crate) usage: Usage,
    pub(crate) receipt: Receipt,
    pub(crate) finish: Option<Finish>,
}

impl<'a> Draft<'a> {
    pub(crate) fn new(request: &Request, starts_inside_thought: bool, on_text: TextSink<'a>) -> Self {
        Self {
            on_text,
            may_quote_tag: think::is_mentioned_in(request),
            showing: if starts_inside_thought { Showing::AfterThought } else { Showing::AsItComes },
            shown: 0,
            think: ThinkFilter::default(),
            opening: None,
            text: String::new(),
            calls: Vec::new(),
            layout: Vec::new(),
            bytes: 0,
            held_bytes: 0,
            thinking: Thinking::default(),
            usage: Usage::default(),
            receipt: Receipt::default(),
            finish: None,
        }
    }

    pub(crate) fn add_text(&mut self, piece: &str) {
        if self.think.is_done() {
            return self.append(piece);
        }
        let text = self.think.push(piece, |thought| self.thinking.push(thought));
        self.append(&text);
    }

    pub(crate) fn text_bytes(&self) -> usize {
        self.text.len()
    }

    /// Makes the first `bytes` of the text part of the thinking.
    pub(crate) fn withdraw(&mut self, bytes: usize) {
        self.cut(bytes, bytes);
    }

    /// Counts what a decoder keeps for later.
    pub(crate) fn hold(&mut self, bytes: usize) {
        self.held_bytes += bytes;
    }

    pub(crate) fn opening(&self) -> Opening {
        self.opening.unwrap_or(if self.text.is_empty() { Opening::Unclear } else { Opening::Answer })
    }

    /// Ends the current run of text, and notes the fields that the provider put on it.
    pub(crate) fn mark_text(&mut self, marks: Extra) {
        if marks.is_empty() {
            return;
        }
        self.bytes += marks.values().map(weight).sum::<usize>();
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
        self.bytes += extra.values().map(weight).sum::<usize>();
        self.calls.push(call);
        self.layout.push(Slot::Call { extra });
    }

    pub(crate) fn add_block(&mut self, block: Value) {
        self.bytes += weight(&block);
        self.layout.push(Slot::Block(block));
    }

    pub(crate) fn check_size(&self) -> Result<(), ModelError> {
        let is_too_large =
            self.bytes > MAX_REPLY_BYTES || self.held_bytes > MAX_HELD_BYTES || self.calls.len() > MAX_CALLS;
        if is_too_large { Err(too_large()) } else { Ok(()) }
    }

    /// Only a reply that the provider called complete is one: a tool must never run from half of its arguments.
    pub(crate) fn into_reply(mut self, endpoint: &Endpoint, origin: &str) -> Result<Reply, ModelError> {
        let (kind, message, detail) = match self.finish.take() {
            Some(Finish::Complete) => {
                let held = self.think.finish();
                self.append(&held);
                self.check_size()?;
                self.settle(Opening::Answer);
                self.show();
                let reasoning = reasoning::store(&self.layout, origin);
                let Self { text, calls, thinking, usage, receipt, .. } = self;
                return Ok(Reply { text, calls, reasoning, thinking: thinking.into_text(), usage, receipt });
            }
            Some(Finish::Length(detail)) if !is_context_full(endpoint, self.usage) => (
                ErrorKind::Truncated,
                "The model's reply reached its length limit. Raise maxOutputTokens, or ask for less.",
                detail,
            ),
            Some(Finish::Length(detail) | Finish::ContextFull(detail)) => {
                let message = match endpoint.api {
                    Api::Ollama => {
                        "The model's context filled up during its reply. Raise contextTokens, or lower reasoningEffort."
                    }
                    _ => "The model's context filled up during its reply. Check contextTokens.",
                };
                (ErrorKind::ContextTooLong, message, detail)
            }
            Some(Finish::Refused(detail)) => (ErrorKind::Refused, "The model declined to answer.", detail),
            Some(Finish::Failed(detail)) => (ErrorKind::Interrupted, "The model could not finish its reply.", detail),
            None => (ErrorKind::Interrupted, "The model's stream ended with no finish reason.", String::new()),
        };
        Err(ModelError::new(kind, message).with_detail(detail))
    }

    fn append(&mut self, piece: &str) {
        let follows_thought = self.text.is_empty() && self.opening == Some(Opening::Thought);
        let piece = if follows_thought { piece.trim_start() } else { piece };
        self.bytes += piece.len();
        if piece.is_empty() || self.bytes > MAX_REPLY_BYTES {
            return;
        }
        match self.layout.last_mut() {
            Some(Slot::Text { bytes, extra }) if extra.is_empty() => *bytes += piece.len(),
            _ => self.layout.push(Slot::Text { bytes: piece.len(), extra: Extra::new() }),
        }
        let searched = self.text.len();
        self.text.push_str(piece);
        if self.opening.is_none() {
            self.look_for_end_of_thought(searched);
        }
        self.show();
    }

    fn look_for_end_of_thought(&mut self, searched: usize) {
        if self.think.has_opened || !self.thinking.is_empty() {
            return self.settle(Opening::Answer);
        }
        if self.text[..self.text.floor_char_boundary(16)].trim_start().starts_with('{') {
            return self.settle(Opening::Unclear);
        }
        let Some((start, end)) = think::closing_tag(&self.text, searched) else { return };
        let is_expected = self.showing == Showing::AfterThought;
        if !think::is_thought(&self.text[..start]) || (!is_expected && self.may_quote_tag) {
            return self.settle(Opening::Unclear);
        }
        self.cut(start, self.text.len() - self.text[end..].trim_start().len());
        self.settle(Opening::Thought);
    }

    fn settle(&mut self, opening: Opening) {
        self.opening.get_or_insert(opening);
        if self.showing == Showing::AfterThought {
            self.showing = Showing::AsItComes;
        }
    }

    /// Takes away the text up to `end`, of which that up to `thought_end` was thinking.
    fn cut(&mut self, thought_end: usize, end: usize) {
        let (Some(thought), Some(rest)) = (self.text.get(..thought_end), self.text.get(end..)) else { return };
        self.thinking.push(thought);
        self.thinking.end_paragraph();
        self.text = rest.to_owned();
        self.layout.retain(|slot| !matches!(slot, Slot::Text { .. }));
        self.layout.extend((!self.text.is_empty()).then(|| Slot::Text { bytes: self.text.len(), extra: Extra::new() }));
        if self.shown > 0 {
            self.showing = Showing::Nothing;
        }
    }

    fn show(&mut self) {
        if self.showing == Showing::AsItComes && self.shown < self.text.len() {
            (self.on_text)(&self.text[self.shown..]);
            self.shown = self.text.len();
        }
    }
}

/// Servers have one word for the limit on output and for the end of the context. Ollama has no limit unless it is given one.
fn is_context_full(endpoint: &Endpoint, usage: Usage) -> bool {
    let is_below_limit =
        endpoint.max_output_tokens.is_none_or(|limit| (1..limit.into()).contains(&usage.output_tokens));
    let used = usage.input_tokens.saturating_add(usage.output_tokens);
    is_below_limit && (endpoint.api == Api::Ollama || used >= endpoint.context_tokens.into())
}

pub(crate) fn too_large() -> ModelError {
    let message = format!(
        "The model's reply is too large: the limits are {} MiB and {MAX_CALLS} tool calls. Set maxOutputTokens.",
        MAX_REPLY_BYTES >> 20
    );
    ModelError::new(ErrorKind::Truncated, message)
}
