//! Texts as events and results carry them.

use std::borrow::Cow;

/// At most about `limit` bytes of `text`. A cut is marked, so that no reader takes the part for the whole.
pub fn excerpt(text: &str, limit: usize) -> Cow<'_, str> {
    const ROOM_FOR_MARK: usize = 48;
    if text.len() <= limit {
        return Cow::Borrowed(text);
    }
    let kept = &text[..text.floor_char_boundary(limit.saturating_sub(ROOM_FOR_MARK))];
    Cow::Owned(format!("{kept}… [cut: {} more bytes]", text.len() - kept.len()))
}

/// The JSON in an answer, without the code fence that models like to put around it.
pub fn json_in(answer: &str) -> &str {
    let fenced = answer.trim().strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
    fenced.map_or(answer, |inside| inside.strip_prefix("json").unwrap_or(inside)).trim()
}
