//! Keeps a leading `<think>` block, which open models write when their server does not parse it, out of the text.

const OPEN: &str = "<think>";
const CLOSE: &str = "</think>";
/// How much white space may come before the tag.
const MAX_LEAD_BYTES: usize = 256;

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
    /// Takes the next piece, and gives what is now known to be text.
    pub(crate) fn push(&mut self, piece: &str) -> String {
        self.held.push_str(piece);
        if self.state == State::Start {
            let start = self.held.trim_start();
            if start.starts_with(OPEN) {
                self.state = State::Thinking;
            } else if !OPEN.starts_with(start) || self.held.len() > MAX_LEAD_BYTES {
                self.state = State::Answering;
            }
        }
        if self.state == State::Thinking {
            let thought_end = match self.held.find(CLOSE) {
                Some(at) => {
                    self.state = State::AfterThought;
                    at + CLOSE.len()
                }
                None => self.held.floor_char_boundary(self.held.len().saturating_sub(CLOSE.len())),
            };
            self.held.drain(..thought_end);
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
