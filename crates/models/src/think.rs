//! A model's thinking, kept apart from its text.

use cogwheel_chat::{Message, Request};

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";
/// How much white space may come before the tag.
const MAX_LEAD_BYTES: usize = 256;

/// Takes out a leading `<think>` block, which open models write when their server does not parse it.
#[derive(Default)]
pub(crate) struct ThinkFilter {
    state: State,
    /// What may yet turn out to be part of a tag.
    held: String,
    pub(crate) has_opened: bool,
}

#[derive(Default, PartialEq)]
enum State {
    #[default]
    Start,
    Thinking,
    AfterThought,
    Answering,
}

impl ThinkFilter {
    /// Takes the next piece, and gives what is now known to be text. What is known to be thought goes to `on_thought`.
    pub(crate) fn push(&mut self, piece: &str, on_thought: impl FnOnce(&str)) -> String {
        self.held.push_str(piece);
        if self.state == State::Start {
            let start = self.held.trim_start();
            if let Some(thought) = start.strip_prefix(OPEN) {
                self.held = thought.to_owned();
                (self.state, self.has_opened) = (State::Thinking, true);
            } else if !OPEN.starts_with(start) || self.held.len() > MAX_LEAD_BYTES {
                self.state = State::Answering;
            }
        }
        if self.state == State::Thinking {
            let (thought_end, tag) = match self.held.find(CLOSE) {
                Some(at) => {
                    self.state = State::AfterThought;
                    (at, CLOSE.len())
                }
                None => (self.held.floor_char_boundary(self.held.len().saturating_sub(CLOSE.len())), 0),
            };
            on_thought(&self.held[..thought_end]);
            self.held.drain(..thought_end + tag);
        }
        if self.state == State::AfterThought {
            self.held = self.held.trim_start().to_owned();
            if !self.held.is_empty() {
                self.state = State::Answering;
            }
        }
        if self.state == State::Answering { std::mem::take(&mut self.held) } else { String::new() }
    }

    /// Whether every piece from now on is text as it stands.
    pub(crate) fn is_done(&self) -> bool {
        self.state == State::Answering
    }

    /// Gives what was held back because it looked like the start of a tag.
    pub(crate) fn finish(&mut self) -> String {
        if self.state == State::Start { std::mem::take(&mut self.held) } else { String::new() }
    }
}

/// What a reply that opened no `<think>` block began with.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Opening {
    /// The model's chat template holds the opening tag, so the reply has only the closing one.
    Thought,
    Answer,
    /// It says nothing about the model's habit: it was JSON, or had no text.
    Unclear,
}

/// Where the first closing tag of `text` starts and ends. The first `searched` bytes are known to hold none.
pub(crate) fn closing_tag(text: &str, searched: usize) -> Option<(usize, usize)> {
    let from = text.floor_char_boundary(searched.saturating_sub(CLOSE.len()));
    let mut starts = memchr::memchr_iter(b'<', &text.as_bytes()[from..]).map(|at| from + at);
    starts.find(|at| text[*at..].starts_with(CLOSE)).map(|at| (at, at + CLOSE.len()))
}

/// Whether a closing tag after this text ends a thought, rather than being spoken of.
pub(crate) fn is_thought(before: &str) -> bool {
    let is_quoted = before.ends_with(['`', '"', '\'', '(']) || before.matches("```").count() % 2 == 1;
    let is_mid_sentence = before.ends_with(' ') && !before.trim_end_matches(' ').ends_with(['.', '!', '?', '\n']);
    !(is_quoted || is_mid_sentence || before.contains(OPEN))
}

/// Whether a model could be quoting the closing tag from what it was given.
pub(crate) fn is_mentioned_in(request: &Request) -> bool {
    request.messages.iter().any(|message| match message {
        Message::User(text) | Message::ToolResult { content: text, .. } => text.contains(CLOSE),
        Message::Assistant { .. } | Message::File(_) => false,
    })
}

/// The most thinking that is kept for people to read.
pub(crate) const MAX_THINKING_BYTES: usize = 32 << 10;

/// The start of a model's readable thinking. Thinking for long is no fault, so the rest is dropped.
#[derive(Default)]
pub(crate) struct Thinking {
    text: String,
    is_cut: bool,
}

impl Thinking {
    pub(crate) fn push(&mut self, piece: &str) {
        if !self.is_cut {
            let room = MAX_THINKING_BYTES - self.text.len();
            self.is_cut = piece.len() > room;
            self.text.push_str(&piece[..piece.floor_char_boundary(room)]);
        }
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.text.trim_start().is_empty()
    }

    pub(crate) fn end_paragraph(&mut self) {
        if !self.text.ends_with("\n\n") {
            self.push("\n\n");
        }
    }

    pub(crate) fn into_text(self) -> String {
        format!("{}{}", self.text.trim(), if self.is_cut { "…" } else { "" })
    }
}
