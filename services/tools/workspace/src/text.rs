//! Text as people save it, read so that it can be written back the same way.

use std::io::{self, ErrorKind};

const BOM: char = '\u{feff}';

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) enum Encoding {
    #[default]
    Utf8,
    Utf8WithBom,
    Utf16Le,
    Utf16Be,
    /// Stands for any other encoding, because it gives every byte back.
    Latin1,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Text {
    pub(crate) content: String,
    pub(crate) encoding: Encoding,
}

impl Text {
    pub(crate) fn decode(bytes: Vec<u8>) -> io::Result<Self> {
        let binary = || io::Error::new(ErrorKind::InvalidData, "it is binary, or UTF-16 with no byte order mark");
        let utf16 = |bytes: &[u8], unit: fn([u8; 2]) -> u16| match bytes.as_chunks() {
            (pairs, []) => char::decode_utf16(pairs.iter().copied().map(unit)).collect::<Result<String, _>>().ok(),
            _ => None,
        };
        let (content, encoding) = match bytes.as_slice() {
            [0xFF, 0xFE, rest @ ..] => (utf16(rest, u16::from_le_bytes).ok_or_else(binary)?, Encoding::Utf16Le),
            [0xFE, 0xFF, rest @ ..] => (utf16(rest, u16::from_be_bytes).ok_or_else(binary)?, Encoding::Utf16Be),
            _ => match String::from_utf8(bytes) {
                Ok(text) => match text.strip_prefix(BOM) {
                    Some(rest) => (rest.to_owned(), Encoding::Utf8WithBom),
                    None => (text, Encoding::Utf8),
                },
                Err(error) => (error.as_bytes().iter().copied().map(char::from).collect(), Encoding::Latin1),
            },
        };
        if content.contains('\0') { Err(binary()) } else { Ok(Self { content, encoding }) }
    }

    pub(crate) fn encode(&self) -> io::Result<Vec<u8>> {
        let marked = || format!("{BOM}{}", self.content);
        match self.encoding {
            Encoding::Utf8 => Ok(self.content.clone().into_bytes()),
            Encoding::Utf8WithBom => Ok(marked().into_bytes()),
            Encoding::Utf16Le => Ok(marked().encode_utf16().flat_map(u16::to_le_bytes).collect()),
            Encoding::Utf16Be => Ok(marked().encode_utf16().flat_map(u16::to_be_bytes).collect()),
            Encoding::Latin1 => {
                let unfit = |c| io::Error::other(format!("it is not UTF-8, and cannot hold {c:?}; convert it first"));
                self.content.chars().map(|c| u8::try_from(c).map_err(|_| unfit(c))).collect()
            }
        }
    }
}

#[derive(Debug, Clone, Copy)]
pub(crate) struct Line<'a> {
    pub(crate) text: &'a str,
    /// Empty on a last line that has none.
    pub(crate) ending: &'a str,
}

/// A carriage return alone ends a line only in text with no line feed.
pub(crate) fn lines(text: &str) -> impl Iterator<Item = Line<'_>> {
    let separator = if text.contains('\n') { '\n' } else { '\r' };
    text.split_inclusive(separator).map(move |line| {
        let text = line.strip_suffix("\r\n").or_else(|| line.strip_suffix(separator)).unwrap_or(line);
        Line { text, ending: &line[text.len()..] }
    })
}

/// At most `bytes` of the start of `text`.
pub(crate) fn start(text: &str, bytes: usize) -> &str {
    &text[..text.floor_char_boundary(bytes)]
}
