//! A model's thinking, kept apart from its text.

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
                self.state = State::Thinking;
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

    /// Gives what was held back because it looked like the start of a tag.
    pub(crate) fn finish(&mut self) -> String {
        if self.state == State::Start { std::mem::take(&mut self.held) } else { String::new() }
    }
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

    pub(crate) fn end_paragraph(&mut self) {
        if !self.text.ends_with("\n\n") {
            self.push("\n\n");
        }
    }

    pub(crate) fn into_text(self) -> String {
        format!("{}{}", self.text.trim(), if self.is_cut { "…" } else { "" })
    }
}
