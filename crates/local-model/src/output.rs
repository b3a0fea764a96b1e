//! Collects a reply's bytes, and releases them as whole characters: a token may end in the middle of one.

#[derive(Default)]
pub(crate) struct Output {
    text: String,
    /// The start of a character whose other bytes are still to come.
    partial: Vec<u8>,
    released: usize,
}

impl Output {
    pub(crate) fn push(&mut self, bytes: &[u8]) {
        let mut pending = std::mem::take(&mut self.partial);
        pending.extend(bytes);
        let mut chunks = pending.utf8_chunks().peekable();
        while let Some(chunk) = chunks.next() {
            // Many vocabularies attach a space to the first word.
            self.text.push_str(if self.text.is_empty() { chunk.valid().trim_start() } else { chunk.valid() });
            match str::from_utf8(chunk.invalid()) {
                Ok(_) => {}
                Err(error) if error.error_len().is_none() && chunks.peek().is_none() => {
                    self.partial = chunk.invalid().to_vec();
                }
                Err(_) => self.text.push(char::REPLACEMENT_CHARACTER),
            }
        }
    }

    pub(crate) fn text(&self) -> &str {
        &self.text
    }

    /// Gives the text that has not been given before.
    pub(crate) fn release(&mut self) -> Option<String> {
        let start = std::mem::replace(&mut self.released, self.text.len());
        (start < self.text.len()).then(|| self.text[start..].to_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pieces(tokens: &[&[u8]]) -> Vec<String> {
        let mut output = Output::default();
        let push = |bytes: &&[u8]| {
            output.push(bytes);
            output.release()
        };
        tokens.iter().filter_map(push).collect()
    }

    #[test]
    fn holds_a_character_until_it_is_whole() {
        assert_eq!(pieces(&[b" ", b" 5 \xe2", b"\x82", b"\xac each"]), ["5 ", "€ each"]);
    }

    #[test]
    fn replaces_bytes_that_can_be_no_character() {
        assert_eq!(pieces(&[b"a\xe2", b"b\x80", b"\xe2c"]), ["a", "\u{fffd}b\u{fffd}", "\u{fffd}c"]);
    }
}
