//! Reads a text file however it was saved.

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("is not UTF-8, or UTF-16 with a byte order mark; save the file as UTF-8")]
pub struct NotText {
    /// Where that shows, from 1.
    pub line: usize,
}

/// UTF-8, unless a byte order mark says UTF-16.
pub fn decode_text(bytes: &[u8]) -> Result<String, NotText> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    // A parser would take a NUL for the end of the file, and silently drop the rest.
    match text.find(|c| c == '\0' || (is_malformed && c == char::REPLACEMENT_CHARACTER)) {
        Some(at) => Err(NotText { line: text[..at].split('\n').count() }),
        // Files that were joined together have a mark at the start of each.
        None => Ok(text.trim_start_matches('\u{FEFF}').replace("\n\u{FEFF}", "\n")),
    }
}
