//! Finds the director's `response` while its JSON is still arriving, so that a direct answer streams.
//!
//! It only guesses. The whole reply decides, and the output is reset if the guess was wrong.

use super::{THINKING_ENDS, THINKING_STARTS};

/// Longer than any key or tag that matters.
const MAX_TOKEN_BYTES: usize = 32;

#[derive(Debug, Default)]
pub(crate) struct ResponseScanner {
    depth: usize,
    /// The latest text outside any object, to see thinking tags in.
    outside: String,
    thinking: bool,
    string: Option<Literal>,
    /// The latest key of the outermost object, and whether its value has begun.
    key: String,
    in_value: bool,
    /// A plan came first, so the response is no answer; or the response is over.
    silent: bool,
}

/// A JSON string that is being read.
#[derive(Debug, Default)]
struct Literal {
    /// An unfinished escape sequence, with its backslash.
    escape: String,
}

impl Literal {
    /// Appends what `c` completes, and says whether the string goes on.
    fn read(&mut self, c: char, mut text: impl FnMut(&str)) -> bool {
        if self.escape.is_empty() && c != '\\' {
            if c != '"' {
                text(c.encode_utf8(&mut [0; 4]));
            }
            return c != '"';
        }
        self.escape.push(c);
        if let Ok(decoded) = serde_json::from_str::<String>(&format!("\"{}\"", self.escape)) {
            text(&decoded);
            self.escape.clear();
        } else if self.escape.len() >= r"\ud83d\ude00".len() {
            self.escape.clear();
        }
        true
    }
}

impl ResponseScanner {
    pub(crate) fn push(&mut self, piece: &str, shown: &mut String) {
        for c in piece.chars() {
            if self.string.is_some() {
                self.read_string(c, shown);
            } else if self.depth == 0 {
                self.read_outside(c);
            } else {
                self.read_structure(c);
            }
        }
    }

    fn read_outside(&mut self, c: char) {
        if c == '{' && !self.thinking {
            (self.depth, self.in_value) = (1, false);
            return;
        }
        if c == '<' || self.outside.len() > MAX_TOKEN_BYTES {
            self.outside.clear();
        }
        self.outside.push(c);
        if self.outside == THINKING_STARTS {
            self.thinking = true;
        } else if THINKING_ENDS.contains(&self.outside.as_str()) {
            self.thinking = false;
        }
    }

    fn read_structure(&mut self, c: char) {
        match c {
            '"' => {
                if self.depth == 1 && !self.in_value {
                    self.key.clear();
                }
                self.string = Some(Literal::default());
            }
            '{' | '[' => {
                self.silent |= self.depth == 2 && self.key == "tool_sequence";
                self.depth += 1;
            }
            '}' | ']' => self.depth -= 1,
            ':' | ',' if self.depth == 1 => self.in_value = c == ':',
            _ => {}
        }
    }

    fn read_string(&mut self, c: char, shown: &mut String) {
        let Some(literal) = &mut self.string else { return };
        let is_key = self.depth == 1 && !self.in_value;
        let is_response = self.depth == 1 && self.in_value && self.key == "response";
        let goes_on = literal.read(c, |text| {
            if is_key && self.key.len() < MAX_TOKEN_BYTES {
                self.key.push_str(text);
            } else if is_response && !self.silent {
                shown.push_str(text);
            }
        });
        if !goes_on {
            self.string = None;
            self.silent |= is_response;
        }
    }
}
