//! Takes apart a CLDR pattern such as `d 'de' MMMM 'de' y`.

use icu_datetime::pattern::DateTimePattern;

pub(super) struct Field {
    pub(super) symbol: char,
    /// What is written between this field and the next.
    pub(super) literal: String,
}

impl Field {
    /// The literal without the spaces and punctuation around it, if that leaves anything.
    pub(super) fn word(&self) -> Option<&str> {
        Some(self.literal.trim_matches(|next: char| !next.is_alphabetic())).filter(|word| !word.is_empty())
    }
}

pub(super) fn fields(pattern: &DateTimePattern) -> Vec<Field> {
    let (mut fields, mut quoted) = (Vec::<Field>::new(), false);
    for next in pattern.to_string().chars() {
        let is_symbol = next.is_ascii_alphabetic() && !quoted;
        // `L` is the month's stand-alone form.
        let symbol = if next == 'L' { 'M' } else { next };
        match fields.last_mut() {
            _ if next == '\'' => quoted = !quoted,
            Some(last) if !is_symbol => last.literal.push(next),
            Some(last) if last.symbol == symbol && last.literal.is_empty() => {}
            _ if is_symbol => fields.push(Field { symbol, literal: String::new() }),
            _ => {}
        }
    }
    fields
}
