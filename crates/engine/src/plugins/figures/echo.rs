//! Which of a call's arguments prove nothing when its result hands them back.

use jiff::{Timestamp, civil};
use serde_json::Value;

/// What follows one of these only bounds a result. That a row has the same number is chance.
const BOUNDS: [&str; 5] = ["limit", "offset", "top", "page_size", "max_results"];
const MAX_IDENTIFIER_BYTES: usize = 64;

/// `args` without what the model is right to supply by itself. `said` is what the user wrote.
pub(super) fn of(args: &str, said: &[&String]) -> String {
    let Ok(mut value) = serde_json::from_str(args) else { return args.into() };
    strip(&mut value, said);
    value.to_string()
}

fn strip(value: &mut Value, said: &[&String]) {
    match value {
        Value::String(text) if is_date_or_time(text) || is_users_identifier(text, said) => text.clear(),
        Value::String(text) => {
            let words: Vec<_> = text.split_whitespace().collect();
            let kept = words.iter().enumerate().filter(|&(at, _)| at == 0 || !is_bound(words[at - 1]));
            *text = kept.map(|(_, word)| *word).collect::<Vec<_>>().join(" ");
        }
        Value::Array(items) => items.iter_mut().for_each(|item| strip(item, said)),
        Value::Object(fields) => {
            fields.retain(|name, _| !is_bound(name));
            fields.values_mut().for_each(|field| strip(field, said));
        }
        _ => {}
    }
}

fn is_bound(word: &str) -> bool {
    BOUNDS.iter().any(|bound| word.eq_ignore_ascii_case(bound))
}

/// A model works out "next Tuesday at two" by itself, so no other source could have the date that it booked.
fn is_date_or_time(text: &str) -> bool {
    let is_date = || text.parse::<civil::Date>().is_ok() || text.parse::<Timestamp>().is_ok();
    (text.get(4..5) == Some("-") && is_date()) || (text.get(2..3) == Some(":") && text.parse::<civil::Time>().is_ok())
}

/// Such as `ORD-2041`, for a user who wrote "order 2041".
fn is_users_identifier(text: &str, said: &[&String]) -> bool {
    let digits = text.trim_start_matches(|c: char| c.is_alphabetic() || matches!(c, '-' | '_' | '#'));
    let is_number = (1..text.len()).contains(&digits.len()) && digits.bytes().all(|byte| byte.is_ascii_digit());
    let has_them = |message: &&String| message.split(|c: char| !c.is_ascii_digit()).any(|number| number == digits);
    text.len() <= MAX_IDENTIFIER_BYTES && is_number && said.iter().any(has_them)
}
