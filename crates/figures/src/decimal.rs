//! Exact decimal numbers. Floats would confuse long order numbers that differ in their last digit.

/// Leaves room in a `u128` for the arithmetic of rounding.
pub(crate) const MAX_DIGITS: usize = 34;

/// `digits × 10^exponent`, as it was written: `1.50` is more precise than `1.5`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Decimal {
    pub(crate) digits: u128,
    pub(crate) exponent: i32,
}

/// A number's size in a form that sorts, and is equal however the number was written.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Magnitude {
    order: i32,
    /// Two halves, because a `u128` would be padded by a third.
    leading_digits: (u64, u64),
}

impl Decimal {
    pub(crate) fn whole(digits: u128) -> Self {
        Self { digits, exponent: 0 }
    }

    /// Reads ASCII digits. A fraction that is too long is cut; a whole part that is too long is no amount.
    pub(crate) fn parse(whole: &str, fraction: &str) -> Option<Self> {
        let whole = whole.trim_start_matches('0');
        let kept = fraction.len().min(MAX_DIGITS.checked_sub(whole.len())?);
        let mut digits = whole.chars().chain(fraction.chars().take(kept));
        let digits = digits.try_fold(0, |sum, digit| Some(sum * 10 + u128::from(digit.to_digit(10)?)))?;
        Some(Self { digits, exponent: -(kept as i32) })
    }

    /// Multiplies by a power of ten.
    pub(crate) fn shifted(self, places: i32) -> Self {
        Self { exponent: self.exponent + places, ..self }
    }

    /// The sum, if `part` fits into the places after this number's last digit.
    pub(crate) fn followed_by(self, part: Self) -> Option<Self> {
        let room = 10u128.checked_pow(u32::try_from(self.exponent - part.exponent).ok()?)?;
        let digits = self.digits.checked_mul(room)?.checked_add(part.digits)?;
        (part.digits < room && digits < 10u128.pow(MAX_DIGITS as u32)).then_some(Self { digits, ..part })
    }

    pub(crate) fn without_trailing_zeros(mut self) -> Self {
        while self.digits != 0 && self.digits.is_multiple_of(10) {
            self = Self { digits: self.digits / 10, exponent: self.exponent + 1 };
        }
        self
    }

    pub(crate) fn magnitude(self) -> Magnitude {
        let Some(places) = self.digits.checked_ilog10() else {
            return Magnitude { order: i32::MIN, leading_digits: (0, 0) };
        };
        let aligned = self.digits * 10u128.pow(37u32.saturating_sub(places));
        Magnitude { order: self.exponent + places as i32, leading_digits: ((aligned >> 64) as u64, aligned as u64) }
    }
}
