//! What multiplies a number: "1.2 million", "1,2 млн" and "1億2000万".

use super::cldr::compact::SCALES;
use super::context::Lead;
use super::cursor::{Cursor, is_digit, is_hangul, is_ideograph};
use super::numeral::Numeral;
use crate::decimal::Decimal;

pub(super) struct Scale {
    /// The powers of ten that it may stand for. Never empty.
    pub(super) places: Vec<i32>,
    /// It may be no scale at all: "5m" may be metres as well as millions.
    pub(super) doubtful: bool,
    /// Smaller parts of the same number may follow.
    east_asian: bool,
}

pub(super) fn read(cursor: &mut Cursor, lead: Lead) -> Option<Scale> {
    cursor.direction_mark();
    let spaced = cursor.space().is_some();
    let (start, first) = (cursor.at, cursor.peek()?);
    let word = SCALES.read(cursor)?;
    // A lone letter is more often something else: "5 m of cable", "12 B items", "3t".
    let is_unit = match first {
        _ if cursor.at - start > 1 || lead.money => false,
        'b' | 'B' | 'm' => spaced,
        other => matches!(other, 't' | 'T'),
    };
    // Korean joins a scale to its number, and many words start like one.
    let starts_word = spaced && is_hangul(first) && cursor.sees(is_hangul);
    let meanings = word.meanings.iter().filter(|meaning| !meaning.needs_stop || cursor.sees(|next| next == '.'));
    let places: Vec<_> = meanings.map(|meaning| meaning.places).collect();
    let doubtful =
        (word.homograph || starts_word) && !lead.money && !(spaced && first == 'M' && cursor.at - start == 1);
    (!is_unit && !places.is_empty()).then(|| Scale {
        places,
        doubtful,
        east_asian: is_ideograph(first) || is_hangul(first),
    })
}

impl Scale {
    /// Takes the rest of a number such as "1億2000万" or "3만 5000", and gives the whole.
    pub(super) fn with_smaller_parts(&self, cursor: &mut Cursor, values: &[Decimal]) -> Option<Decimal> {
        let first = values.iter().find(|value| value.exponent == 0).filter(|_| self.east_asian)?;
        let mut sum = first.shifted(*self.places.first()?);
        let mut whole = None;
        while let Some(longer) = cursor.attempt(|ahead| add_part(ahead, sum)) {
            (sum, whole) = (longer, Some(longer));
        }
        whole
    }
}

fn add_part(cursor: &mut Cursor, sum: Decimal) -> Option<Decimal> {
    (sum.exponent > 0).then_some(())?;
    let spaced = cursor.space().is_some();
    cursor.sees(is_digit).then_some(())?;
    let part = Numeral::read(cursor, false).values().into_iter().next()?;
    let scale = cursor.attempt(|ahead| read(ahead, Lead::default()).filter(|scale| scale.east_asian));
    // In "120만 3개" and "120万 2026年", another figure follows.
    let counts_on = cursor.sees(|next| is_hangul(next) && next != '년') && part.digits >= 100;
    (!spaced || scale.is_some() || counts_on).then_some(())?;
    sum.followed_by(part.shifted(scale.and_then(|scale| scale.places.first().copied()).unwrap_or(0)))
}
