//! Reads characters in one spelling, and notices when a decision depended on where the text ends.

use std::borrow::Cow;
use std::cell::Cell;

use super::cldr::digits;

/// No step of the scanner looks further, which keeps its cost linear. A longer identifier is checked in pieces.
pub(super) const MAX_FIGURE_BYTES: usize = 256;

/// Stands for every space that does not break, as between groups of digits.
pub(super) const FIXED_SPACE: char = '\u{a0}';

/// A copy is a bookmark: parsers look ahead on one, and keep it if they succeed.
#[derive(Clone, Copy)]
pub(super) struct Cursor<'a> {
    text: &'a str,
    pub(super) at: usize,
    limit: usize,
    in_json_string: bool,
    saw_end: &'a Cell<bool>,
}

impl<'a> Cursor<'a> {
    pub(super) fn new(text: &'a str, at: usize, in_json_string: bool, saw_end: &'a Cell<bool>) -> Self {
        Self { text, at, limit: at + MAX_FIGURE_BYTES, in_json_string, saw_end }
    }

    fn raw(&mut self) -> Option<char> {
        let Some(next) = self.text.get(self.at..)?.chars().next() else {
            self.saw_end.set(true);
            return None;
        };
        self.at += next.len_utf8();
        Some(next)
    }

    /// What a backslash stands for, in JSON or in Markdown.
    fn escaped(&mut self) -> Option<char> {
        match (self.raw()?, self.in_json_string) {
            ('n', true) => Some('\n'),
            ('t' | 'r' | 'b' | 'f', true) => Some('\t'),
            ('u', true) => {
                let code = (0..4).try_fold(0, |code, _| Some(code * 16 + self.raw()?.to_digit(16)?))?;
                Some(char::from_u32(code).unwrap_or(char::REPLACEMENT_CHARACTER))
            }
            (next, _) => next.is_ascii_punctuation().then_some(next),
        }
    }

    #[inline]
    pub(super) fn take(&mut self) -> Option<char> {
        match self.text.as_bytes().get(self.at) {
            _ if self.at >= self.limit => None,
            Some(&byte) if stands_for_itself(byte) => {
                self.at += 1;
                Some(byte.into())
            }
            _ => self.take_respelled(),
        }
    }

    fn take_respelled(&mut self) -> Option<char> {
        let before = self.text.get(..self.at)?;
        let next = self.raw()?;
        // After any other digit, the wide comma is Chinese punctuation.
        if next == '，' && before.ends_with(|last| matches!(last, '０'..='９')) {
            return Some(',');
        }
        Some(normalised(if next == '\\' { self.attempt(Self::escaped).unwrap_or(next) } else { next }))
    }

    pub(super) fn peek(mut self) -> Option<char> {
        self.take()
    }

    pub(super) fn sees(self, wanted: impl Fn(char) -> bool) -> bool {
        self.peek().is_some_and(wanted)
    }

    /// Moves only if `parse` succeeds.
    pub(super) fn attempt<T>(&mut self, parse: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut ahead = *self;
        let parsed = parse(&mut ahead)?;
        *self = ahead;
        Some(parsed)
    }

    pub(super) fn take_if(&mut self, wanted: impl Fn(char) -> bool) -> Option<char> {
        self.attempt(|ahead| ahead.take().filter(|&next| wanted(next)))
    }

    #[inline]
    pub(super) fn one_of(&mut self, wanted: &str) -> Option<char> {
        // `str::contains` is made for long texts.
        self.take_if(|next| wanted.chars().any(|one| one == next))
    }

    pub(super) fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> Cow<'a, str> {
        let rest = self.text.get(self.at..).unwrap_or_default();
        let within_reach = rest.bytes().take(self.limit.saturating_sub(self.at));
        let length = within_reach.take_while(|&byte| stands_for_itself(byte) && wanted(byte.into())).count();
        self.at += length;
        let mut run = Cow::Borrowed(&rest[..length]);
        while let Some(next) = self.take_if(&wanted) {
            run.to_mut().push(next);
        }
        run
    }

    pub(super) fn space(&mut self) -> Option<char> {
        self.take_if(|next| next == ' ' || next == FIXED_SPACE)
    }

    /// Takes the invisible mark that right-to-left text puts after a number.
    pub(super) fn direction_mark(&mut self) {
        self.one_of("\u{200e}\u{200f}\u{61c}");
    }

    pub(super) fn digits(&mut self) -> Cow<'a, str> {
        self.take_while(is_digit)
    }

    /// A whole run of digits, if it has one of these lengths.
    pub(super) fn integer(&mut self, lengths: std::ops::RangeInclusive<usize>) -> Option<u32> {
        self.attempt(|ahead| Some(ahead.digits()).filter(|digits| lengths.contains(&digits.len()))?.parse().ok())
    }

    /// A run of letters, in lower case.
    pub(super) fn word(&mut self) -> Cow<'a, str> {
        in_lower_case(self.take_while(is_letter))
    }

    /// Takes the next word, and a space before it, if it is one of these.
    pub(super) fn keyword(&mut self, wanted: &[&str]) -> Option<()> {
        self.attempt(|ahead| {
            ahead.space();
            wanted.contains(&&*ahead.word()).then_some(())
        })
    }

    /// Letters and digits, with the punctuation that joins them in an identifier or an e-mail address.
    pub(super) fn token(&mut self) -> Cow<'a, str> {
        let start = self.at;
        let mut token = self.take_while(is_alphanumeric);
        while let Some(joiner) = self.attempt(|ahead| ahead.one_of("-_.@+").filter(|_| ahead.sees(is_alphanumeric))) {
            let part = self.take_while(is_alphanumeric);
            let written = &self.text[start..self.at];
            match (&token, &part) {
                (Cow::Borrowed(_), Cow::Borrowed(_)) if written.len() == token.len() + 1 + part.len() => {
                    token = written.into();
                }
                _ => token.to_mut().extend([joiner].into_iter().chain(part.chars())),
            }
        }
        token
    }
}

pub(super) fn stands_for_itself(byte: u8) -> bool {
    byte.is_ascii() && byte != b'\\'
}

pub(super) fn in_lower_case(text: Cow<'_, str>) -> Cow<'_, str> {
    if text.bytes().all(|byte| byte.is_ascii() && !byte.is_ascii_uppercase()) {
        text
    } else {
        text.to_lowercase().into()
    }
}

pub(super) fn is_digit(next: char) -> bool {
    next.is_ascii_digit()
}

/// A letter that joins a digit into an identifier. Scripts such as Hebrew, Thai and Chinese set words right beside a
/// number, and so have none.
#[inline]
pub(super) fn is_letter(next: char) -> bool {
    match next {
        ..'\u{80}' => next.is_ascii_alphabetic(),
        'º' | 'ª' => false,
        '\u{80}'..'\u{590}' | '\u{1e00}'..'\u{2000}' => next.is_alphabetic(),
        _ => false,
    }
}

/// A letter or a vowel sign of a script that ends each word with a space.
pub(super) fn is_word_part(next: char) -> bool {
    match next {
        '\u{590}'..'\u{900}' => next.is_alphabetic(),
        '\u{900}'..'\u{e00}' => !matches!(next, '।' | '॥' | '॰'),
        _ => is_letter(next),
    }
}

pub(super) fn is_ideograph(next: char) -> bool {
    matches!(next, '\u{4e00}'..='\u{9fff}')
}

pub(super) fn is_hangul(next: char) -> bool {
    matches!(next, '가'..='힣')
}

pub(super) fn is_alphanumeric(next: char) -> bool {
    is_digit(next) || is_letter(next)
}

fn normalised(next: char) -> char {
    match next {
        ..'\u{80}' => next,
        '\u{2007}' | '\u{2009}' | '\u{200a}' | '\u{202f}' => FIXED_SPACE,
        '\u{2010}' | '\u{2011}' | '−' | '－' => '-',
        '’' | 'ʼ' | '٬' => '\'',
        '٫' | '．' => '.',
        '٪' | '％' => '%',
        '：' => ':',
        '／' => '/',
        '＋' => '+',
        '＄' => '$',
        '￥' => '¥',
        _ => digits::in_ascii(next).unwrap_or(next),
    }
}
