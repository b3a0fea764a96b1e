//! Spells out the characters that a reader cannot see, or that reorder what they do see.
//!
//! A call's arguments pass through here wherever a person reads them, so that they read as what the tool will get.

use std::fmt::{self, Display};
use std::sync::LazyLock;

use regex::Regex;

/// What has no shape of its own, and the spaces that pass for no space or for an ordinary one.
const INVISIBLE: &str = r"[
    \p{Default_Ignorable_Code_Point} \p{Control} \p{Format} \p{Separator}
    -- \p{Prepended_Concatenation_Mark} \t \n \x20 \xA0 \u202F \u3000
]";
/// The letters of scripts whose ordinary spelling has joiners, as Persian's does.
const JOINING: &str = r"[
    \p{scx=Arabic} \p{Syriac} \p{Devanagari} \p{Bengali} \p{Gurmukhi} \p{Gujarati} \p{Oriya} \p{Tamil} \p{Telugu}
    \p{Kannada} \p{Malayalam} \p{Sinhala}
    && \p{Letter} \p{Mark}
]";
const EMOJI: &str = r"\p{Extended_Pictographic} [\uFE0E \uFE0F \p{Emoji_Modifier}]?";
/// England, Scotland and Wales. Any other run of tag characters may be hidden text.
const FLAG: &str = r"\x{1F3F4} \x{E0067}\x{E0062}
    (?: \x{E0065}\x{E006E}\x{E0067} | \x{E0073}\x{E0063}\x{E0074} | \x{E0077}\x{E006C}\x{E0073} ) \x{E007F}";

/// The ordinary uses of invisible characters come first, so that the one group captures only the others.
static PATTERN: LazyLock<Regex> = LazyLock::new(|| {
    let pattern = format!(
        r"(?x) \r\n | {FLAG} | {EMOJI} (?: \u200D {EMOJI} )* | [0-9\#*] \uFE0F \u20E3
        | {JOINING} (?: \p{{Join_Control}} {JOINING} )+ | ({INVISIBLE})"
    );
    Regex::new(&pattern).expect("the pattern is a constant")
});

/// A part of a text. An invisible one is displayed as JSON's escapes, so JSON keeps its meaning.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Piece<'a> {
    Legible(&'a str),
    Invisible(&'a str),
}

impl Display for Piece<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Legible(text) => f.write_str(text),
            Self::Invisible(text) => text.encode_utf16().try_for_each(|unit| write!(f, "\\u{unit:04x}")),
        }
    }
}

/// All of `text`, in order, for a reader that can mark the escapes.
pub fn pieces(text: &str) -> Vec<Piece<'_>> {
    let (mut pieces, mut start) = (Vec::new(), 0);
    for found in PATTERN.captures_iter(text).filter_map(|captures| captures.get(1)) {
        match pieces.last_mut() {
            Some(Piece::Invisible(run)) if found.start() == start => *run = &text[start - run.len()..found.end()],
            _ => pieces.extend([Piece::Legible(&text[start..found.start()]), Piece::Invisible(found.as_str())]),
        }
        start = found.end();
    }
    pieces.push(Piece::Legible(&text[start..]));
    pieces
}

pub fn spelt_out(text: &str) -> String {
    pieces(text).iter().map(Piece::to_string).collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    #[test]
    fn what_hides_or_reorders_is_spelt_out() {
        for (text, shown) in [
            ("invoice\u{202e}fdp.exe", r"invoice\u202efdp.exe"),
            ("\u{2067}1\u{2069}\u{200f}\u{61c}", r"\u20671\u2069\u200f\u061c"),
            ("ad\u{200b}m\u{200d}i\u{ad}n\u{feff}", r"ad\u200bm\u200di\u00adn\ufeff"),
            ("a\u{3164}\u{200a}\u{2028}\r\u{1b}\u{85}", r"a\u3164\u200a\u2028\u000d\u001b\u0085"),
            ("1\u{fe0f}0\u{200d}0", r"1\ufe0f0\u200d0"),
            ("😀\u{fe0f}\u{fe0f}\u{200d}", "😀\u{fe0f}\\ufe0f\\u200d"),
            ("🏴\u{e0068}\u{e007f}", r"🏴\udb40\udc68\udb40\udc7f"),
            ("م\u{200c}\u{200c}م", r"م\u200c\u200cم"),
        ] {
            assert_eq!(spelt_out(text), shown);
        }
    }

    #[test]
    fn ordinary_writing_stays_as_it_is() {
        for text in [
            "مرحبًا بالعالم \u{600}١٢، שָׁלוֹם, 你好\u{3000}世界, 한국어, cafe\u{301}",
            "می\u{200c}خواهم, ශ්\u{200d}රී",
            "👩🏽\u{200d}💻 ❤\u{fe0f}\u{200d}🔥 1\u{fe0f}\u{20e3} 🇩🇪 🏴\u{e0067}\u{e0062}\u{e0073}\u{e0063}\u{e0074}\u{e007f}",
            "1\u{202f}000\u{a0}€\tone\r\ntwo\n",
        ] {
            assert_eq!(spelt_out(text), text);
        }
    }

    #[test]
    fn json_keeps_its_meaning() {
        let value = json!({"k\u{200b}": "\\\u{202e}\u{e0041}"});
        let shown = spelt_out(&format!("{value:#}"));
        assert!(shown.is_ascii(), "{shown}");
        assert_eq!(serde_json::from_str::<Value>(&shown).unwrap(), value);
    }
}
