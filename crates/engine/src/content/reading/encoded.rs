//! Finds files in base64, which fill a model's context and tell it nothing.

use std::borrow::Cow;

/// Anything shorter may be a token or a signature that the model must pass on.
const SHORTEST_FILE: usize = 2048;
/// Unless there are enough of them to make two files, as with thumbnails.
const SHORTEST_OF_MANY: usize = 512;
/// Ruby's, PEM's and MIME's.
const LINE_WIDTHS: [usize; 3] = [60, 64, 76];
/// As they are, and as JSON writes them.
const LINE_BREAKS: [&str; 4] = ["\n", "\r\n", r"\n", r"\r\n"];

/// `text`, with a note in place of each file.
pub(super) fn left_out(text: &str) -> Cow<'_, str> {
    let (mut files, mut at) = (Vec::new(), 0);
    while let Some(skipped) = text.as_bytes()[at..].iter().position(is_digit) {
        // The `n` of an escaped line break is no part of what follows.
        let start = at + skipped + usize::from(text[..at + skipped].ends_with('\\'));
        let (length, digits) = measure(&text[start..]);
        at = start + length;
        files.extend((digits >= SHORTEST_OF_MANY && looks_random(&text[start..at])).then_some((start..at, digits)));
    }
    if files.iter().map(|(_, digits)| digits).sum::<usize>() < 2 * SHORTEST_FILE {
        files.retain(|(_, digits)| *digits >= SHORTEST_FILE);
    }
    let (mut kept, mut copied) = (String::new(), 0);
    for (range, digits) in files {
        kept.push_str(&text[copied..range.start]);
        kept.push_str(&format!("[{} bytes in base64, not shown]", digits * 3 / 4));
        copied = range.end;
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
        let mut line = 0;
        loop {
            let plain = rest.bytes().take_while(is_digit).count();
            (rest, line) = (&rest[plain..], line + plain);
            // PHP escapes each slash.
            let Some(slash) = rest.strip_prefix('\\').filter(|next| next.starts_with('/')) else { break };
            rest = slash;
        }
        digits += line;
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
