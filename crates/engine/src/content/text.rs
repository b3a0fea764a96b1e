//! Joining texts, and shortening them without splitting a character.

use std::borrow::Cow;

/// At most about `limit` bytes of `text`. A cut is marked, so that no reader takes the part for the whole.
pub(crate) fn excerpt(text: &str, limit: usize) -> Cow<'_, str> {
    const ROOM_FOR_MARK: usize = 48;
    if text.len() <= limit {
        return Cow::Borrowed(text);
    }
    let kept = prefix(text, limit.saturating_sub(ROOM_FOR_MARK));
    Cow::Owned(format!("{kept}… [cut: {} more bytes]", text.len() - kept.len()))
}

pub(crate) fn prefix(text: &str, limit: usize) -> &str {
    &text[..text.floor_char_boundary(limit)]
}

pub(crate) fn paragraphs<S: AsRef<str>>(parts: impl IntoIterator<Item = S>) -> String {
    let mut text = String::new();
    for part in parts.into_iter().filter(|part| !part.as_ref().trim().is_empty()) {
        text.push_str(if text.is_empty() { "" } else { "\n\n" });
        text.push_str(part.as_ref());
    }
    text
}
