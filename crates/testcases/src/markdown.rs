//! The headings and bullets of a file as people save it.
//!
//! A bullet's text is taken as written, since a Markdown parser would read a pattern's `*` and `\` as markup.

use cogwheel_resources::decode_text;

pub const MAX_FILE_BYTES: usize = 1 << 20;

/// What is wrong with a file, and where.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{line}: {reason}")]
pub struct Mistake {
    pub line: usize,
    pub reason: String,
}

impl Mistake {
    pub(crate) fn new(line: usize, reason: impl Into<String>) -> Self {
        Self { line, reason: reason.into() }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    Heading(usize),
    Bullet,
    /// A line of prose, or an item of a numbered list.
    Prose {
        is_numbered: bool,
    },
}

pub(crate) struct Block {
    pub(crate) line: usize,
    pub(crate) kind: Kind,
    pub(crate) text: String,
}

/// Leaves out fenced code and comments.
pub(crate) fn blocks(bytes: &[u8]) -> Result<Vec<Block>, Mistake> {
    let text = decode(bytes)?.replace("\r\n", "\n").replace('\r', "\n");
    let mut lines = (1..).zip(text.lines().map(str::trim));
    let mut blocks: Vec<Block> = Vec::new();
    let mut is_in_item = false;
    while let Some((line, text)) = lines.next() {
        let continues_item = std::mem::take(&mut is_in_item);
        if let Some(fence) = ["```", "~~~"].into_iter().find(|fence| text.starts_with(fence)) {
            if !text.trim_start_matches(['`', '~']).contains(fence) {
                lines
                    .find(|(_, text)| text.starts_with(fence))
                    .ok_or(Mistake::new(line, "this code block is never closed"))?;
            }
        } else if text.starts_with("<!--") {
            if !text.contains("-->") {
                lines
                    .find(|(_, text)| text.contains("-->"))
                    .ok_or(Mistake::new(line, "this comment is never closed"))?;
            }
        } else if !text.chars().all(|character| character.is_whitespace() || "-*_=".contains(character)) {
            let (kind, text) = classify(text);
            match blocks.last_mut() {
                Some(item) if continues_item && kind == (Kind::Prose { is_numbered: false }) => {
                    item.text.extend(["\n", text]);
                    is_in_item = true;
                }
                _ => {
                    is_in_item = matches!(kind, Kind::Bullet | Kind::Prose { is_numbered: true });
                    blocks.push(Block { line, kind, text: text.to_owned() });
                }
            }
        }
    }
    Ok(blocks)
}

fn classify(line: &str) -> (Kind, &str) {
    let (marker, rest) = line.split_once(char::is_whitespace).unwrap_or((line, ""));
    let title = line.trim_start_matches('#');
    if title.len() < line.len() && !title.starts_with(|first: char| first.is_ascii_digit()) {
        (Kind::Heading(line.len() - title.len()), title.trim())
    } else if matches!(marker, "-" | "*" | "+" | "•" | "–") {
        (Kind::Bullet, rest.trim())
    } else if is_number(marker) {
        (Kind::Prose { is_numbered: true }, rest.trim())
    } else {
        (Kind::Prose { is_numbered: false }, line)
    }
}

/// Such as `1.` or `12)`.
pub(crate) fn is_number(marker: &str) -> bool {
    marker.strip_suffix(['.', ')']).is_some_and(|digits| digits.parse::<u32>().is_ok())
}

fn decode(bytes: &[u8]) -> Result<String, Mistake> {
    if bytes.len() > MAX_FILE_BYTES {
        return Err(Mistake::new(1, format!("the file is larger than {} MiB; split it", MAX_FILE_BYTES >> 20)));
    }
    decode_text(bytes).map_err(|error| Mistake::new(error.line, format!("this {error}")))
}
