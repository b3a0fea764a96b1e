//! Joining texts, and shortening them without splitting a character.

pub(crate) use cogwheel_api::text::excerpt;

pub(crate) fn prefix(text: &str, limit: usize) -> &str {
    &text[..text.floor_char_boundary(limit)]
}

pub(crate) fn paragraphs<S: AsRef<str>>(parts: impl IntoIterator<Item = S>) -> String {
    let mut text = String::new();
    parts.into_iter().for_each(|part| add_paragraph(&mut text, part.as_ref()));
    text
}

pub(crate) fn add_paragraph(text: &mut String, part: &str) {
    if !part.trim_start().is_empty() {
        let gap = if text.is_empty() { "" } else { "\n\n" };
        text.reserve(gap.len() + part.len());
        text.extend([gap, part]);
    }
}
