//! Reads a text file however it was saved.

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("is not UTF-8 or UTF-16 text; save the file as UTF-8")]
pub struct NotText {
    /// Where that shows, from 1.
    pub line: usize,
}

/// UTF-8 or UTF-16, with or without a byte order mark.
pub fn decode_text(bytes: &[u8]) -> Result<String, NotText> {
    let utf16 = |unit: fn([u8; 2]) -> u16| {
        let (pairs, odd_byte) = bytes.as_chunks();
        let text = String::from_utf16(&pairs.iter().copied().map(unit).collect::<Vec<_>>());
        text.ok().filter(|_| odd_byte.is_empty()).ok_or(NotText { line: 1 })
    };
    // Without a byte order mark, the zero half of the first character gives UTF-16 away.
    let text = match bytes {
        [0xFF, 0xFE, ..] | [_, 0, ..] => utf16(u16::from_le_bytes)?,
        [0xFE, 0xFF, ..] | [0, _, ..] => utf16(u16::from_be_bytes)?,
        bytes => str::from_utf8(bytes)
            .map_err(|error| NotText { line: bytes[..error.valid_up_to()].split(|byte| *byte == b'\n').count() })?
            .to_owned(),
    };
    // A parser would take a NUL for the end of the file, and silently drop the rest.
    if let Some((before, _)) = text.split_once('\0') {
        return Err(NotText { line: before.split('\n').count() });
    }
    // Files that were joined together have a mark at the start of each.
    Ok(text.trim_start_matches('\u{FEFF}').replace("\n\u{FEFF}", "\n"))
}
