//! Finds files in base64, which fill a model's context and tell it nothing.

use std::borrow::Cow;

/// Anything shorter may be a token or a signature that the model must pass on.
const SHORTEST_FILE: usize = 2048;
/// PEM's and MIME's.
const LINE_WIDTHS: [usize; 2] = [64, 76];
/// As they are, and as JSON writes them.
const LINE_BREAKS: [&str; 4] = ["\n", "\r\n", r"\n", r"\r\n"];

/// `text`, with a note in place of each file.
pub(super) fn left_out(text: &str) -> Cow<'_, str> {
    let (mut kept, mut copied, mut at) = (String::new(), 0, 0);
    while let Some(skipped) = text.as_bytes()[at..].iter().position(is_digit) {
        let start = at + skipped;
        let (length, digits) = measure(&text[start..]);
        at = start + length;
        if digits >= SHORTEST_FILE && looks_random(&text[start..at]) {
            // The `n` of an escaped line break before it is no part of the file.
            let start = start + usize::from(text[..start].ends_with('\\'));
            kept.push_str(&text[copied..start]);
            kept.push_str(&format!("[{} bytes in base64, not shown]", digits * 3 / 4));
            copied = at;
        }
    }
    if copied == 0 { text.into() } else { (kept + &text[copied..]).into() }
}

fn is_digit(byte: &u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/' | b'-' | b'_')
}

/// The length of the base64 that `text` starts with, and how many digits it has.
fn measure(text: &str) -> (usize, usize) {
    let (mut rest, mut digits) = (text, 0);
    loop {
        let line = rest.bytes().take_while(is_digit).count();
        (rest, digits) = (&rest[line..], digits + line);
        let next_line = || LINE_BREAKS.iter().find_map(|line_break| rest.strip_prefix(line_break));
        match LINE_WIDTHS.contains(&line).then(next_line).flatten() {
            Some(next) if next.as_bytes().first().is_some_and(is_digit) => rest = next,
            _ => return (text.len() - rest.trim_start_matches('=').len(), digits),
        }
    }
}

/// Hashes, gene sequences and ruled lines use only a part of the alphabet.
fn looks_random(text: &str) -> bool {
    let kinds = [u8::is_ascii_uppercase, u8::is_ascii_lowercase, u8::is_ascii_digit];
    kinds.iter().all(|kind| text.as_bytes().iter().any(kind))
}
