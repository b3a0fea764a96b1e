//! Joining texts, and shortening them without splitting a character.

pub(crate) use cogwheel_api::text::excerpt;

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
