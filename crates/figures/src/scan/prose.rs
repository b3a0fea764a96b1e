//! Tells that the rest of a text has no figure, at a small part of the cost of scanning it.

use super::cursor::{MAX_FIGURE_BYTES, stands_for_itself};
use super::words;

/// The end of a text that can hold a figure only as a word: it has no digit, however written, and no e-mail address.
pub(super) struct Prose<'a> {
    text: &'a str,
    start: usize,
}

impl<'a> Prose<'a> {
    pub(super) fn ending(text: &'a str) -> Self {
        let last = text.bytes().rposition(|byte| !stands_for_itself(byte) || byte.is_ascii_digit() || byte == b'@');
        Self { text, start: last.map_or(0, |last| last + 1) }
    }

    /// `at` is where a step of the scanner starts.
    pub(super) fn is_all_from(&mut self, at: usize) -> bool {
        if at < self.start {
            return false;
        }
        let (mut word, mut stretch) = (at, at);
        for (end, byte) in (at..).zip(self.text[at..].bytes().chain([b' '])) {
            if byte.is_ascii_alphabetic() {
                continue;
            }
            // The scanner takes a long stretch in pieces, and one of those may start within a word.
            if end - stretch >= MAX_FIGURE_BYTES || words::is_number(&self.text[word..end]) {
                self.start = end;
                return false;
            }
            word = end + 1;
            if byte.is_ascii_whitespace() {
                stretch = word;
            }
        }
        true
    }
}
