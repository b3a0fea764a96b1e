//! The English and German words around figures. All are given in lower case.

use crate::claim::Hedge;

pub(super) fn hedge(word: &str) -> Option<Hedge> {
    match word {
        "about" | "around" | "roughly" | "approximately" | "approx" | "some" | "close" | "circa" | "ca" | "etwa"
        | "rund" | "ungefähr" | "gerundet" | "rounded" => Some(Hedge::About),
        "over" | "above" | "more" | "topped" | "tops" | "exceeded" | "exceeds" | "surpassed" | "über" | "mehr"
        | "gut" => Some(Hedge::Over),
        "under" | "below" | "less" | "fewer" | "nearly" | "almost" | "unter" | "weniger" | "fast" | "beinahe"
        | "knapp" => Some(Hedge::Under),
        _ => None,
    }
}

pub(super) fn is_currency_symbol(symbol: char) -> bool {
    matches!(symbol, '$' | '£' | '¥' | '\u{20a0}'..='\u{20c0}')
}

pub(super) fn is_currency(word: &str) -> bool {
    const NAMES: [&str; 24] = [
        "usd", "eur", "gbp", "chf", "jpy", "cny", "inr", "cad", "aud", "sek", "nok", "dkk", "pln", "brl", "dollar",
        "dollars", "euro", "euros", "pound", "pounds", "pfund", "francs", "franken", "kr",
    ];
    NAMES.contains(&word)
}

pub(super) const HUNDREDTHS: [&str; 8] = ["percent", "pct", "prozent", "percentage", "cent", "cents", "ct", "pence"];

/// The power of ten that a word after a number stands for.
pub(super) fn scale(word: &str) -> Option<i32> {
    match word {
        "hundred" => Some(2),
        "k" | "thousand" | "tausend" | "tsd" => Some(3),
        "lakh" => Some(5),
        "m" | "mn" | "mio" | "million" | "millions" | "millionen" => Some(6),
        "crore" => Some(7),
        "b" | "bn" | "mrd" | "billion" | "billions" | "milliarde" | "milliarden" => Some(9),
        "tn" | "trillion" | "bio" | "billionen" => Some(12),
        _ => None,
    }
}

pub(super) const ORDINAL_ENDINGS: [&str; 4] = ["st", "nd", "rd", "th"];

/// Whether these letters, written right after a number, leave it a number: `12kg` is one, and `12f` is a seat.
pub(super) fn is_unit(word: &str) -> bool {
    const UNITS: [&str; 46] = [
        "x", "s", "ms", "ns", "µs", "sec", "min", "mins", "h", "hr", "hrs", "d", "mm", "cm", "m", "km", "mi", "ft",
        "in", "mg", "g", "kg", "t", "lb", "lbs", "oz", "ml", "l", "kb", "mb", "gb", "tb", "kib", "mib", "gib", "px",
        "w", "kw", "kwh", "v", "hz", "ghz", "pcs", "stk", "er", "mal",
    ];
    UNITS.contains(&word) || ORDINAL_ENDINGS.contains(&word) || HUNDREDTHS.contains(&word) || is_currency(word)
}

pub(super) fn month(word: &str) -> Option<u32> {
    Some(match word {
        "january" | "januar" | "jänner" | "jan" => 1,
        "february" | "februar" | "feb" => 2,
        "march" | "märz" | "maerz" | "mar" | "mär" | "mrz" => 3,
        "april" | "apr" => 4,
        "may" | "mai" => 5,
        "june" | "juni" | "jun" => 6,
        "july" | "juli" | "jul" => 7,
        "august" | "aug" => 8,
        "september" | "sept" | "sep" => 9,
        "october" | "oktober" | "oct" | "okt" => 10,
        "november" | "nov" => 11,
        "december" | "dezember" | "dec" | "dez" => 12,
        _ => return None,
    })
}
