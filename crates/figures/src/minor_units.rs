//! Whether a source gives a reason to think that it counts money in cents.

/// The stronger reason is the greater.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum MinorUnits {
    Unmentioned,
    /// An amount stands beside a currency, as in payment APIs, most of which count in cents.
    Likely,
    Stated,
}

const NAMES: [&str; 9] =
    ["cent", "cents", "centimes", "centavos", "céntimos", "centesimi", "pence", "pennies", "paise"];

impl MinorUnits {
    pub(crate) fn in_text(text: &str) -> Self {
        let (mut amount, mut currency, mut previous) = (false, false, "");
        for word in text.split(|next: char| !next.is_alphabetic()).flat_map(camel_case_parts) {
            let is = |names: &[&str]| names.iter().any(|name| word.eq_ignore_ascii_case(name));
            let follows = |names: &[&str]| names.iter().any(|name| previous.eq_ignore_ascii_case(name));
            if is(&NAMES) && !follows(&["per", "pour"])
                || is(&["unit", "units"]) && follows(&["minor", "currency"])
                || is(&["minor"]) && follows(&["amount", "price", "total"])
            {
                return Self::Stated;
            }
            amount |= is(&["amount"]);
            currency |= is(&["currency"]);
            previous = word;
        }
        if amount && currency { Self::Likely } else { Self::Unmentioned }
    }
}

fn camel_case_parts(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let hump =
            rest.as_bytes().windows(2).position(|pair| pair[0].is_ascii_lowercase() && pair[1].is_ascii_uppercase());
        let part;
        (part, rest) = rest.split_at(hump.map_or(rest.len(), |at| at + 1));
        (!part.is_empty()).then_some(part)
    })
}
