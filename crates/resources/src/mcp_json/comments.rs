//! Editors allow comments in their lists of servers, and the YAML parser knows no such kind.

use std::borrow::Cow;

/// Blanks the `//` and `/* */` comments of a JSON list of servers, and keeps its lines. Other text is left alone.
pub(crate) fn without_comments(text: &str) -> Cow<'_, str> {
    let lists_servers = text.contains(r#""mcpServers""#) || text.contains(r#""servers""#);
    if !lists_servers || !text.trim_start().starts_with(['{', '/']) || text.contains("apiVersion") {
        return text.into();
    }
    let (mut kept, mut rest) = (String::new(), text);
    while let Some(at) = rest.find(['"', '/']) {
        let (before, from) = rest.split_at(at);
        let (length, is_comment) = match from.as_bytes() {
            [b'"', ..] => (string_length(from), false),
            [_, b'/', ..] => (from.find(['\r', '\n']).unwrap_or(from.len()), true),
            // One that is never closed stays, for the parser to stumble on.
            [_, b'*', ..] => from[2..].find("*/").map_or((1, false), |inside| (inside + 4, true)),
            _ => (1, false),
        };
        kept.push_str(before);
        kept.extend(from[..length].chars().map(|c| if is_comment && !matches!(c, '\r' | '\n') { ' ' } else { c }));
        rest = &from[length..];
    }
    (kept + rest).into()
}

/// The length of the string that `text` starts with, quotes included.
fn string_length(text: &str) -> usize {
    let mut is_escaped = false;
    let end = text.bytes().skip(1).position(|byte| {
        let is_end = byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        is_end
    });
    end.map_or(text.len(), |inside| inside + 2)
}
