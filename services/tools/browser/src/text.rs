//! Text from a page, on its way to a model or a file.

use std::{collections::VecDeque, sync::LazyLock};

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use regex::Regex;
use serde_json::Value;

const HIDDEN: &str = "[hidden]";
/// Blanking anything shorter would blank ordinary words and numbers.
const VALUE_BYTES: std::ops::RangeInclusive<usize> = 4..=1024;
const MAX_VALUES: usize = 200;

/// E-mail addresses, and telephone numbers in international or North American form. JavaScript reads it too.
pub(crate) const PERSONAL_PATTERN: &str = concat!(
    r"[A-Za-z0-9_.+-]{1,64}(@|%40)[A-Za-z0-9-]+(\.[A-Za-z0-9-]+)+",
    r"|\+[0-9][0-9 ()-]{7,18}[0-9]",
    r"|\(?[0-9]{3}\)?[ .-][0-9]{3}[.-][0-9]{4}",
);
static PERSONAL: LazyLock<Regex> = LazyLock::new(|| Regex::new(PERSONAL_PATTERN).expect("the pattern is valid"));

/// The latest values that were in sensitive fields. Pages repeat them: in a greeting, a URL or a revealed password.
#[derive(Debug, Clone, Default)]
pub(crate) struct Secrets(VecDeque<String>);

impl Secrets {
    pub(crate) fn add(&mut self, value: &str) {
        if !VALUE_BYTES.contains(&value.len()) || self.0.iter().any(|known| known == value) {
            return;
        }
        let in_form = url::form_urlencoded::byte_serialize(value.as_bytes()).collect();
        let in_path = utf8_percent_encode(value, NON_ALPHANUMERIC).to_string();
        let mut forms = vec![value.to_owned(), in_form, in_path];
        forms.dedup();
        self.0.extend(forms);
        self.0.drain(..self.0.len().saturating_sub(MAX_VALUES));
    }

    pub(crate) fn values(&self) -> impl Iterator<Item = &str> {
        self.0.iter().map(String::as_str)
    }

    pub(crate) fn and(mut self, others: &Self) -> Self {
        self.0.extend(others.0.iter().cloned());
        self
    }

    pub(crate) fn blank(&self, text: &str) -> String {
        let mut found: Vec<_> = self.values().filter(|value| text.contains(value)).collect();
        // One value may be a part of another.
        found.sort_by_key(|value| std::cmp::Reverse(value.len()));
        found.into_iter().fold(text.to_owned(), |text, value| text.replace(value, HIDDEN))
    }

    /// Also blanks whatever looks like an e-mail address or a telephone number.
    pub(crate) fn blank_personal(&self, json: &mut Value) {
        match json {
            Value::String(text) => *text = PERSONAL.replace_all(&self.blank(text), HIDDEN).into_owned(),
            Value::Array(items) => items.iter_mut().for_each(|item| self.blank_personal(item)),
            Value::Object(fields) => fields.values_mut().for_each(|field| self.blank_personal(field)),
            _ => {}
        }
    }
}

/// At most `limit` characters, and a mark if there were more.
pub(crate) fn cut(text: &str, limit: usize) -> String {
    match text.char_indices().nth(limit) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}

/// In quotes and on one line, so that a page cannot forge a line of a result.
pub(crate) fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}

/// Advice for a word that is not among `known`.
pub(crate) fn suggest<'a>(word: &str, known: impl Iterator<Item = &'a str> + Clone) -> String {
    let word = cut(word, 40).to_lowercase();
    let distances = known.clone().map(|name| (strsim::damerau_levenshtein(&word, &name.to_lowercase()), name));
    match distances.min() {
        Some((0..=2, name)) => format!("Did you mean {name}?"),
        _ => format!("Use one of: {}.", known.collect::<Vec<_>>().join(", ")),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_secret_is_blanked_in_text_and_in_urls() {
        let mut secrets = Secrets::default();
        for value in ["open", "open sesame!", "a"] {
            secrets.add(value);
        }
        assert_eq!(secrets.blank("Say open sesame! at a door"), "Say [hidden] at a door");
        assert_eq!(secrets.blank("/in?p=open+sesame%21&q=open%20sesame%21"), "/in?p=[hidden]&q=[hidden]");
    }

    #[test]
    fn addresses_and_telephone_numbers_are_blanked_but_other_figures_are_not() {
        let kept = "Order 1234567890 of 2026-01-31 for 1,290.50 at http://127.0.0.1:8080/";
        let mut json = json!({"a": ["ada@example.com", "?to=ada%40example.com"], "b": "+46 70 123 45 67, (555) 010-0199", "c": kept});
        Secrets::default().blank_personal(&mut json);
        assert_eq!(json, json!({"a": ["[hidden]", "?to=[hidden]"], "b": "[hidden], [hidden]", "c": kept}));
    }
}
