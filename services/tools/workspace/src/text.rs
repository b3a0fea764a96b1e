//! Text as people save it, read so that it can be written back the same way.

use std::io::{self, ErrorKind};

use encoding_rs::{UTF_8, UTF_16BE, UTF_16LE, mem};

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub(crate) enum Encoding {
    #[default]
    Utf8,
    /// By its byte order mark.
    Marked(&'static encoding_rs::Encoding),
    /// Each character stands for one byte, so all of them are given back.
    Unknown,
}

#[derive(Debug, Clone, Default)]
pub(crate) struct Text {
    pub(crate) content: String,
    pub(crate) encoding: Encoding,
}

impl Text {
    pub(crate) fn decode(bytes: &[u8]) -> io::Result<Self> {
        let (content, encoding) = match (UTF_8.decode(bytes), encoding_rs::Encoding::for_bom(bytes)) {
            ((_, _, true), _) => (mem::decode_latin1(bytes), Encoding::Unknown),
            ((text, ..), mark) => (text, mark.map_or(Encoding::Utf8, |(encoding, _)| Encoding::Marked(encoding))),
        };
        if content.contains('\0') {
            return Err(io::Error::new(ErrorKind::InvalidData, "it is binary, or UTF-16 with no byte order mark"));
        }
        Ok(Self { content: content.into_owned(), encoding })
    }

    /// Of an unknown encoding, only ASCII is sure to mean the same as in the rest of the file.
    pub(crate) fn can_take(&self, text: &str) -> bool {
        self.encoding != Encoding::Unknown || text.is_ascii()
    }

    pub(crate) fn encode(&self) -> Vec<u8> {
        let marked = || format!("\u{feff}{}", self.content);
        match self.encoding {
            Encoding::Utf8 => self.content.clone().into_bytes(),
            Encoding::Marked(it) if it == UTF_16LE => marked().encode_utf16().flat_map(u16::to_le_bytes).collect(),
            Encoding::Marked(it) if it == UTF_16BE => marked().encode_utf16().flat_map(u16::to_be_bytes).collect(),
            Encoding::Marked(_) => marked().into_bytes(),
            Encoding::Unknown => mem::encode_latin1_lossy(&self.content).into_owned(),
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
