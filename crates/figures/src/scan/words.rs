//! Numbers written as words, in English and German.

use super::cursor::Cursor;
use super::homographs;

/// "One" and "two" are more often grammar than data, as in "one of the two".
const SMALLEST_FIGURE: u128 = 3;

#[rustfmt::skip]
const PARTS: &[(&str, u128)] = &[
    ("one", 1), ("two", 2), ("three", 3), ("four", 4), ("five", 5), ("six", 6), ("seven", 7), ("eight", 8), ("nine", 9),
    ("ten", 10), ("eleven", 11), ("twelve", 12), ("thirteen", 13), ("fourteen", 14), ("fifteen", 15), ("sixteen", 16),
    ("seventeen", 17), ("eighteen", 18), ("nineteen", 19), ("twenty", 20), ("thirty", 30), ("forty", 40), ("fifty", 50),
    ("sixty", 60), ("seventy", 70), ("eighty", 80), ("ninety", 90), ("hundred", 100), ("thousand", 1_000),
    ("million", 1_000_000), ("billion", 1_000_000_000),
    ("ein", 1), ("eins", 1), ("eine", 1), ("zwei", 2), ("drei", 3), ("vier", 4), ("fünf", 5), ("sechs", 6), ("sieben", 7),
    ("acht", 8), ("neun", 9), ("zehn", 10), ("elf", 11), ("zwölf", 12), ("dreizehn", 13), ("vierzehn", 14),
    ("fünfzehn", 15), ("sechzehn", 16), ("siebzehn", 17), ("achtzehn", 18), ("neunzehn", 19), ("zwanzig", 20),
    ("dreißig", 30), ("dreissig", 30), ("vierzig", 40), ("fünfzig", 50), ("sechzig", 60), ("siebzig", 70), ("achtzig", 80),
    ("neunzig", 90), ("hundert", 100), ("tausend", 1_000), ("millionen", 1_000_000), ("milliarde", 1_000_000_000),
    ("milliarden", 1_000_000_000),
];

/// By the first two bytes of a name, a bit for the third. Every word of a text is tried, and nearly all fail here.
static STARTS: [[u32; 32]; 32] = {
    let (mut starts, mut place) = ([[0; 32]; 32], 0);
    while place < PARTS.len() {
        let name = PARTS[place].0.as_bytes();
        starts[in_alphabet(name[0])][in_alphabet(name[1])] |= 1 << in_alphabet(name[2]);
        place += 1;
    }
    starts
};

/// The same for both cases of a letter, in ASCII and for an umlaut.
const fn in_alphabet(byte: u8) -> usize {
    byte as usize % 32
}

/// Never false for a text whose first word is a number.
pub(super) fn may_start_number(text: &str) -> bool {
    let &[first, second, third, ..] = text.as_bytes() else { return false };
    STARTS[in_alphabet(first)][in_alphabet(second)] >> in_alphabet(third) & 1 == 1
}

pub(super) fn is_number(word: &str) -> bool {
    may_start_number(word) && Sum::default().add_word(&word.to_lowercase()).is_some()
}

/// A number as far as it has been read.
#[derive(Clone, Copy, Default)]
struct Sum {
    /// The thousands and above.
    closed: u128,
    open: u128,
    last_scale: Option<u128>,
}

impl Sum {
    /// Fails if the part starts another number, as in "three four".
    fn add(self, part: u128, after_und: bool) -> Option<Self> {
        let last = self.open % 100;
        match part {
            100 if self.open < 20 => Some(Self { open: self.open.max(1) * 100, ..self }),
            1_000.. if self.last_scale.is_none_or(|scale| part < scale) => {
                Some(Self { closed: self.closed + self.open.max(1) * part, open: 0, last_scale: Some(part) })
            }
            100.. => None,
            _ => {
                let units_follow = last >= 20 && last.is_multiple_of(10) && part < 10;
                let tens_follow = after_und && last < 10 && part >= 20;
                (last == 0 || units_follow || tens_follow).then_some(Self { open: self.open + part, ..self })
            }
        }
    }

    /// German joins the parts into one word: "dreihundertvierundzwanzig".
    fn add_word(mut self, word: &str) -> Option<Self> {
        let (mut rest, mut after_und) = (word, false);
        loop {
            let (name, part) =
                PARTS.iter().filter(|(name, _)| starts_with(rest, name)).max_by_key(|(name, _)| name.len())?;
            self = self.add(*part, after_und)?;
            rest = &rest[name.len()..];
            if rest.is_empty() {
                return Some(self);
            }
            (rest, after_und) = rest.strip_prefix("und").map_or((rest, false), |rest| (rest, true));
        }
    }
}

pub(super) fn number(cursor: &mut Cursor, follows_foreign: bool) -> Option<u128> {
    let first = cursor.word();
    let (mut sum, end_of_first) = (Sum::default().add_word(&first)?, cursor.at);
    while let Some(longer) = cursor.attempt(|ahead| {
        ahead.one_of(" -")?;
        if sum.open.is_multiple_of(100) && ahead.keyword(&["and"]).is_some() {
            ahead.space()?;
        }
        sum.add_word(&ahead.word())
    }) {
        sum = longer;
    }
    if cursor.at == end_of_first && homographs::is_no_number(&first, follows_foreign, *cursor) {
        return None;
    }
    Some(sum.closed + sum.open).filter(|&value| value >= SMALLEST_FIGURE)
}

/// Whether an unfinished word in lower case would already give a number away, as "thirt" does.
pub(super) fn suggests_number(word: &str) -> bool {
    let mut figures = PARTS.iter().filter(|(_, part)| *part >= SMALLEST_FIGURE);
    figures.any(|(name, _)| starts_with(word, name) || word.len() > 3 && starts_with(name, word))
        || Sum::default().add_word(word).is_some_and(|sum| sum.closed + sum.open >= SMALLEST_FIGURE)
}

/// A word meets every name, and nearly all differ from the first letter on.
fn starts_with(word: &str, start: &str) -> bool {
    word.as_bytes().first() == start.as_bytes().first() && word.starts_with(start)
}
