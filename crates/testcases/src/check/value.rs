//! Tests of one text, or of a list of texts.

use std::cmp::Ordering::{self, Equal, Greater, Less};

use regex::Regex;
use serde_json::Value;

use crate::words::{Words, folded, shown};

#[derive(Clone, Debug)]
pub(super) enum Test {
    Is { any_of: Vec<String>, is_wanted: bool },
    Contains { any_of: Vec<String>, is_wanted: bool },
    Matches(Regex),
    Length(Bound),
}

impl Test {
    pub(super) fn read(words: &mut Words) -> Result<Self, String> {
        if words.take("contains") {
            Ok(Self::Contains { any_of: words.parts()?, is_wanted: true })
        } else if words.take("not contains") {
            Ok(Self::Contains { any_of: words.parts()?, is_wanted: false })
        } else if words.take("is") {
            let is_wanted = !words.take("not");
            Ok(Self::Is { any_of: words.texts()?, is_wanted })
        } else if words.take("matches") {
            pattern(words.rest()).map(Self::Matches)
        } else if words.take("length") {
            Bound::read(words).map(Self::Length)
        } else {
            Err(words.expected("`contains`, `not contains`, `is`, `is not`, `matches` or `length`"))
        }
    }

    /// A list has a text if any of its items does. What is missing counts as empty.
    pub(super) fn judge(&self, subject: &str, value: &Value) -> Result<(), String> {
        let texts: Vec<String> =
            value.as_array().map_or_else(|| vec![text(value)], |items| items.iter().map(text).collect());
        let mut lowered = texts.iter().map(|text| folded(text));
        let whole = text(value);
        let length = value.as_array().map_or_else(|| whole.chars().count(), Vec::len);
        let holds = match self {
            Self::Is { any_of, is_wanted } => {
                lowered.any(|text| any_of.iter().any(|one| text.trim() == one)) == *is_wanted
            }
            Self::Contains { any_of, is_wanted } => {
                lowered.any(|text| any_of.iter().any(|one| text.contains(one))) == *is_wanted
            }
            Self::Matches(pattern) => texts.iter().any(|text| pattern.is_match(text)),
            Self::Length(bound) => bound.admits(length),
        };
        match self {
            _ if holds => Ok(()),
            _ if length == 0 => Err(format!("{subject} is empty")),
            Self::Length(_) => Err(format!("{subject} has the length {length}: {}", shown(&whole))),
            _ => Err(format!("{subject} is {}", shown(&whole))),
        }
    }
}

pub(super) fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        other => other.to_string(),
    }
}

/// Quotes or backticks around the whole are not part of it.
fn pattern(written: &str) -> Result<Regex, String> {
    let between = |(opening, closing): (char, char)| written.strip_prefix(opening)?.strip_suffix(closing);
    match [('`', '`'), ('"', '"'), ('“', '”')].into_iter().find_map(between).unwrap_or(written) {
        "" => Err("`matches` needs a regular expression".to_owned()),
        pattern => Regex::new(pattern).map_err(|error| {
            let error = error.to_string();
            let cause = error.lines().last().unwrap_or_default().trim_start_matches("error: ");
            format!("the pattern {} cannot be used: {cause}", shown(pattern))
        }),
    }
}

/// Such as `>= 2`.
#[derive(Clone, Debug)]
pub(super) struct Bound(&'static [Ordering], usize);

impl Bound {
    pub(super) fn read(words: &mut Words) -> Result<Self, String> {
        const SIGNS: [(&str, &[Ordering]); 6] = [
            (">=", &[Greater, Equal]),
            ("<=", &[Less, Equal]),
            ("==", &[Equal]),
            ("=", &[Equal]),
            (">", &[Greater]),
            ("<", &[Less]),
        ];
        let sign = SIGNS.into_iter().find(|(sign, _)| words.take_sign(sign));
        let (_, orderings) = sign.ok_or_else(|| words.expected("`>`, `>=`, `=`, `<=` or `<`"))?;
        let number = words.attempt(|words| words.name()?.parse().ok());
        Ok(Self(orderings, number.ok_or_else(|| words.expected("a whole number"))?))
    }

    pub(super) fn admits(&self, length: usize) -> bool {
        self.0.contains(&length.cmp(&self.1))
    }
}
