//! Reads characters in one spelling, and notices when a decision depended on where the text ends.

use std::cell::Cell;

/// No step of the scanner looks further, which keeps its cost linear. A longer identifier is checked in pieces.
const MAX_FIGURE_BYTES: usize = 256;

/// Stands for every space that does not break, as between groups of digits.
pub(super) const FIXED_SPACE: char = '\u{a0}';

/// The zero of each script's digits, from Arabic to the full-width forms.
const ZEROS: [u32; 20] = [
    0x660, 0x6f0, 0x7c0, 0x966, 0x9e6, 0xa66, 0xae6, 0xb66, 0xbe6, 0xc66, 0xce6, 0xd66, 0xde6, 0xe50, 0xed0, 0xf20,
    0x1040, 0x17e0, 0x1810, 0xff10,
];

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

    pub(super) fn take(&mut self) -> Option<char> {
        if self.at >= self.limit {
            return None;
        }
        let next = self.raw()?;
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

    pub(super) fn one_of(&mut self, wanted: &str) -> Option<char> {
        self.take_if(|next| wanted.contains(next))
    }

    pub(super) fn take_while(&mut self, wanted: impl Fn(char) -> bool) -> String {
        std::iter::from_fn(|| self.take_if(&wanted)).collect()
    }

    pub(super) fn space(&mut self) -> Option<char> {
        self.take_if(|next| next == ' ' || next == FIXED_SPACE)
    }

    pub(super) fn digits(&mut self) -> String {
        self.take_while(is_digit)
    }

    /// A whole run of digits, if it has one of these lengths.
    pub(super) fn integer(&mut self, lengths: std::ops::RangeInclusive<usize>) -> Option<u32> {
        self.attempt(|ahead| Some(ahead.digits()).filter(|digits| lengths.contains(&digits.len()))?.parse().ok())
    }

    /// A run of letters, in lower case.
    pub(super) fn word(&mut self) -> String {
        self.take_while(is_letter).to_lowercase()
    }

    /// Takes the next word, and a space before it, if it is one of these.
    pub(super) fn keyword(&mut self, wanted: &[&str]) -> Option<()> {
        self.attempt(|ahead| {
            ahead.space();
            wanted.contains(&ahead.word().as_str()).then_some(())
        })
    }

    /// Letters and digits, with the punctuation that joins them in an identifier or an e-mail address.
    pub(super) fn token(&mut self) -> String {
        let mut token = self.take_while(is_alphanumeric);
        while let Some(joiner) = self.attempt(|ahead| ahead.one_of("-_.@+").filter(|_| ahead.sees(is_alphanumeric))) {
            token.push(joiner);
            token += &self.take_while(is_alphanumeric);
        }
        token
    }
}

pub(super) fn is_digit(next: char) -> bool {
    next.is_ascii_digit()
}

/// Scripts that put no space around a number, such as Thai and Chinese, do not join it into an identifier.
pub(super) fn is_letter(next: char) -> bool {
    next.is_alphabetic() && matches!(next, ..'\u{600}' | '\u{1e00}'..'\u{2000}') && !matches!(next, 'º' | 'ª')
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
        _ => {
            let code = u32::from(next);
            let mathematical = (0x1d7ce..=0x1d7ff).contains(&code).then(|| (code - 0x1d7ce) % 10);
            let digit = ZEROS.iter().find_map(|&zero| code.checked_sub(zero).filter(|&digit| digit < 10));
            digit.or(mathematical).and_then(|digit| char::from_digit(digit, 10)).unwrap_or(next)
        }
    }
}
