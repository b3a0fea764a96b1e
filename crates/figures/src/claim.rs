//! What a figure says, apart from how it is written.

use std::ops::RangeInclusive;

use crate::decimal::{Decimal, Magnitude};

/// One way to read a figure. All of its claims need a source.
pub(crate) type Reading = Vec<Claim>;

#[derive(Clone, Debug)]
pub(crate) enum Claim {
    Amount(Amount),
    Key(Key),
}

/// Something that is never rounded. A part of a date that was not given is `None`.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Key {
    /// In lower case.
    Identifier(Box<str>),
    Date {
        year: Option<u32>,
        month: Option<u32>,
        day: Option<u32>,
    },
    Quarter(u32),
    Time {
        hour: u32,
        minute: u32,
        second: Option<u32>,
    },
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Amount {
    pub(crate) value: Decimal,
    /// An amount without one matches either: "a loss of 5" reports -5.
    pub(crate) sign: Option<Sign>,
    pub(crate) unit: Unit,
    pub(crate) hedge: Option<Hedge>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sign {
    Plus,
    Minus,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Unit {
    Plain,
    Money,
    /// Per cent, or cents.
    Hundredths,
}

/// A word that announces rounding.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Hedge {
    About,
    Over,
    Under,
}

impl Claim {
    pub(crate) fn identifier(text: &str) -> Self {
        Self::Key(Key::Identifier(text.to_lowercase().into()))
    }

    pub(crate) fn date(year: Option<u32>, month: Option<u32>, day: Option<u32>) -> Self {
        Self::Key(Key::Date { year, month, day })
    }

    pub(crate) fn whole(number: u32) -> Self {
        Self::plain(Decimal::whole(number.into()))
    }

    pub(crate) fn plain(value: Decimal) -> Self {
        Self::Amount(Amount { value, sign: None, unit: Unit::Plain, hedge: None })
    }
}

impl Amount {
    /// The values that may have been rounded to this amount, after shifting it by `places`.
    pub(crate) fn rounded_from(&self, places: i32) -> Option<RangeInclusive<Magnitude>> {
        let written = self.value;
        // "1,200" claims every digit, and "about 1,200" only two.
        let Decimal { digits, exponent } = match self.hedge {
            Some(_) if written.exponent >= 0 => written.without_trailing_zeros(),
            // A bare "5" is nearly always a count, which 4.6 does not support.
            None if written.exponent == 0 && written.digits < 10 && self.unit != Unit::Hundredths => return None,
            _ => written,
        };
        // In hundredths of the last digit. Rounding alone would let "about 1,000" stand for 1,499.
        let tenth_of_value = if exponent > 0 { digits * 10 } else { 50 };
        let (half, step) = (tenth_of_value.min(50), (tenth_of_value * 2).min(100));
        let (below, above) = match self.hedge {
            Some(Hedge::Over) => (0, step),
            Some(Hedge::Under) => (step, 0),
            _ => (half, half),
        };
        let bound = |digits| Decimal { digits, exponent: exponent - 2 + places }.magnitude();
        // The next round figure is out of reach: 13 is not "over 12" in the sense of rounding.
        let inward = u128::from(below == 100 || above == 100);
        Some(
            bound((digits * 100 + inward).saturating_sub(below))..=bound((digits * 100 + above).saturating_sub(inward)),
        )
    }
}
