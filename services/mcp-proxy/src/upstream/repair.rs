//! Mends the flaws in text that would make a whole reply unreadable, and so leave its call without an outcome.

use std::borrow::Cow;

const ESCAPE_LEN: usize = r"\u0000".len();

/// Replaces what is no character: bytes that are not UTF-8, and the half emoji that JavaScript's `slice` can leave.
pub(super) fn repair(json: &[u8]) -> Cow<'_, str> {
    let (mut json, _) = encoding_rs::UTF_8.decode_with_bom_removal(json);
    let mut at = 0;
    while let Some(offset) = json.get(at..).and_then(|rest| rest.find('\\')) {
        at += offset;
        match (code_unit(&json, at), code_unit(&json, at + ESCAPE_LEN)) {
            (Some(0xD800..0xDC00), Some(0xDC00..0xE000)) => at += 2 * ESCAPE_LEN,
            (Some(0xD800..0xE000), _) => json.to_mut().replace_range(at..at + ESCAPE_LEN, r"\ufffd"),
            // Past the escaped character, which may be a backslash itself.
            _ => at += 2,
        }
    }
    json
}

fn code_unit(json: &str, at: usize) -> Option<u16> {
    u16::from_str_radix(json.get(at..at + ESCAPE_LEN)?.strip_prefix(r"\u")?, 16).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_what_is_no_character_is_replaced() {
        let cases: [(&[u8], &str); 6] = [
            (br#""\ud83d\ude00 \u00e9 \\ud83d""#, r"😀 é \ud83d"),
            (br#""cut \ud83d""#, "cut \u{fffd}"),
            (br#""\uDE00\ud83d\ud83d\ude00""#, "\u{fffd}\u{fffd}😀"),
            (br#""\\\ud83d\n""#, "\\\u{fffd}\n"),
            (b"\"caf\xe9\"", "caf\u{fffd}"),
            (b"\xef\xbb\xbf\"marked\"", "marked"),
        ];
        for (json, expected) in cases {
            assert_eq!(serde_json::from_str::<String>(&repair(json)).unwrap(), expected);
        }
        assert_eq!(repair("\\é\\u12é\\".as_bytes()), "\\é\\u12é\\");
    }
}
