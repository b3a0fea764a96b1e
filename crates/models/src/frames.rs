//! Cuts a response body into JSON values, be it server-sent events, a value on each line, or one document.
//!
//! Servers mislabel their bodies, leave out blank lines, and break into a stream with a bare error document. So this
//! goes by the bytes alone, and is more lenient than the parser that a browser has.

use std::{borrow::Cow, collections::VecDeque};

use serde_json::Value;

use crate::{Api, api::TextFrames, size::Scan};

pub(crate) const MAX_FRAME_BYTES: usize = 16 << 20;
/// Responses echoes the schemas of all tools, so there may be many.
const MAX_FRAME_VALUES: usize = 200_000;
/// The room that one long line, such as that echo, leaves behind for the rest of the stream.
const KEPT_LINE_BYTES: usize = 2 << 10;
/// They name the reply and its model, and so are read whole. Azure's first frame names nothing.
pub(crate) const FRAMES_WITH_RECEIPT: usize = 2;

#[derive(Debug, PartialEq)]
pub(crate) enum Frame {
    Json(Value),
    /// The text of consecutive frames that hold nothing else.
    Text(String),
    /// OpenAI's `[DONE]`.
    Done,
    /// Text that is not JSON.
    Garbage(String),
    TooLarge,
}

#[derive(Default)]
pub(crate) struct Framer {
    text_frames: Option<TextFrames>,
    values: usize,
    /// Whether a frame has named the reply and its model already.
    is_named: bool,
    /// Bytes, as a chunk may end inside a character.
    line: Vec<u8>,
    after_cr: bool,
    /// The lines so far of a value that spans several.
    value: String,
    in_event: bool,
    in_error_event: bool,
    /// The first half of a surrogate pair that ended a string in an earlier frame.
    high_surrogate: Option<u16>,
    frames: VecDeque<Frame>,
}

impl Framer {
    pub(crate) fn new(api: Api) -> Self {
        Self { text_frames: Some(TextFrames::new(api)), ..Self::default() }
    }

    pub(crate) fn push(&mut self, mut chunk: &[u8]) {
        while let Some(end) = memchr::memchr2(b'\n', b'\r', chunk) {
            let rest_of_crlf = self.after_cr && end == 0 && chunk[end] == b'\n';
            self.after_cr = chunk[end] == b'\r';
            if !rest_of_crlf {
                self.end_line(&chunk[..end]);
            }
            chunk = &chunk[end + 1..];
        }
        self.after_cr &= chunk.is_empty();
        self.line.extend_from_slice(chunk);
        if self.line.len() + self.value.len() > MAX_FRAME_BYTES {
            self.frames.push_back(Frame::TooLarge);
        }
    }

    /// Takes what is left when the body has ended.
    pub(crate) fn finish(&mut self) {
        self.end_line(&[]);
        self.end_value();
    }

    pub(crate) fn pop(&mut self) -> Option<Frame> {
        self.frames.pop_front()
    }

    fn end_line(&mut self, rest: &[u8]) {
        if self.line.is_empty() {
            return self.read_line(rest);
        }
        let mut bytes = std::mem::take(&mut self.line);
        bytes.extend_from_slice(rest);
        self.read_line(&bytes);
        bytes.clear();
        bytes.shrink_to(KEPT_LINE_BYTES);
        self.line = bytes;
    }

    fn read_line(&mut self, bytes: &[u8]) {
        let line: &str = &encoding_rs::UTF_8.decode_with_bom_removal(bytes).0;
        match line.split_once(':') {
            Some((field @ ("data" | "error"), data)) => {
                self.in_event = true;
                self.in_error_event |= field == "error";
                self.add(data.trim());
            }
            Some(("event", name)) => self.in_error_event = name.trim() == "error",
            // A comment, or a field that says nothing about the reply.
            Some((field, _)) if field.bytes().all(|byte| byte.is_ascii_lowercase() || byte == b'-') => {}
            _ if line.trim().is_empty() => {
                if std::mem::take(&mut self.in_event) {
                    self.end_value();
                    self.in_error_event = false;
                }
            }
            _ => self.add(line),
        }
    }

    fn add(&mut self, text: &str) {
        if self.value.is_empty() {
            match text {
                "" => return,
                "[DONE]" => return self.frames.push_back(Frame::Done),
                _ => {}
            }
            if let Some(piece) = self.text_in(text) {
                return self.emit_text(&piece);
            }
            // Nearly every value is on one line, and need not wait for a blank one.
            if let Some(value) = self.parse(text) {
                return self.emit(value);
            }
            if !self.in_event && text.starts_with('{') && text.ends_with('}') {
                return self.frames.push_back(Frame::Garbage(text.to_owned()));
            }
        }
        self.value.push_str(text);
        self.value.push('\n');
    }

    fn end_value(&mut self) {
        if self.value.is_empty() {
            return;
        }
        let text = std::mem::take(&mut self.value);
        match self.parse(&text) {
            Some(value) => self.emit(value),
            None if self.in_error_event => self.emit(Value::String(text)),
            None => self.frames.push_back(Frame::Garbage(text)),
        }
    }

    fn text_in<'a>(&mut self, frame: &'a str) -> Option<Cow<'a, str>> {
        let may_be_skimmed = (self.is_named || self.values >= FRAMES_WITH_RECEIPT) && !self.in_error_event;
        self.text_frames.as_mut().filter(|_| may_be_skimmed)?.read(frame)
    }

    fn emit_text(&mut self, piece: &str) {
        match self.frames.back_mut() {
            Some(Frame::Text(text)) => text.push_str(piece),
            _ => self.frames.push_back(Frame::Text(piece.into())),
        }
    }

    fn emit(&mut self, value: Value) {
        self.values += 1;
        if self.values < FRAMES_WITH_RECEIPT {
            self.is_named = ["id", "model"].iter().all(|field| value[field].as_str().is_some_and(|it| !it.is_empty()));
        }
        match value {
            // Gemini without server-sent events, and its errors.
            Value::Array(values) => self.frames.extend(values.into_iter().map(Frame::Json)),
            value if self.in_error_event && value.get("error").is_none() => {
                self.frames.push_back(Frame::Json(serde_json::json!({"error": value})));
            }
            value => self.frames.push_back(Frame::Json(value)),
        }
    }

    fn parse(&mut self, text: &str) -> Option<Value> {
        if text.len() > MAX_FRAME_VALUES && Scan::of(text).values > MAX_FRAME_VALUES {
            self.frames.push_back(Frame::TooLarge);
            return None;
        }
        serde_json::from_str(text).or_else(|_| serde_json::from_str(&self.mend_surrogates(text))).ok()
    }

    /// A server that slices UTF-16 may send an emoji's halves in two frames. This joins them in the second frame, and
    /// replaces any other lone half, which no Rust string can hold.
    fn mend_surrogates(&mut self, text: &str) -> String {
        let mut mended = String::with_capacity(text.len());
        let mut rest = text;
        while let Some((before, escape)) = rest.find('\\').map(|at| rest.split_at(at)) {
            mended.push_str(before);
            let Some(unit) = code_unit(escape) else {
                let (kept, after) = escape.split_at(escape.ceil_char_boundary(2));
                mended.push_str(kept);
                rest = after;
                continue;
            };
            rest = &escape[6..];
            match (unit, code_unit(rest)) {
                (0xD800..0xDC00, Some(0xDC00..0xE000)) => {
                    mended.push_str(&escape[..12]);
                    rest = &escape[12..];
                }
                (0xD800..0xDC00, _) if rest.starts_with('"') => self.high_surrogate = Some(unit),
                (0xDC00..0xE000, _) if let Some(high) = self.high_surrogate.take() => {
                    mended.push_str(&String::from_utf16_lossy(&[high, unit]));
                }
                (0xD800..0xE000, _) => mended.push(char::REPLACEMENT_CHARACTER),
                _ => mended.push_str(&escape[..6]),
            }
        }
        mended + rest
    }
}

/// The value of the `\uXXXX` escape that starts `text`.
fn code_unit(text: &str) -> Option<u16> {
    u16::from_str_radix(text.strip_prefix("\\u")?.get(..4)?, 16).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_long_line_leaves_no_large_buffer_behind() {
        let (mut framer, text) = (Framer::default(), "x".repeat(100_000));
        framer.push(format!("data: \"{text}\"\n\n").as_bytes());
        assert_eq!(framer.pop(), Some(Frame::Json(text.into())));
        assert!(framer.line.capacity() <= KEPT_LINE_BYTES);
    }
}
