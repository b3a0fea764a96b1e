//! The words of a text, by which two forms of one result are compared.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hasher};

/// How often each word occurs, by its hash and in any letter case.
#[derive(Default)]
pub(super) struct Words {
    all: HashMap<u64, u32>,
    /// Without JSON's keys, which a text may have only once, as a table's head.
    values: HashMap<u64, u32>,
}

impl Words {
    /// JSON's strings are decoded wherever they stand, so that escapes do not make two equal texts differ.
    pub(super) fn of(text: &str) -> Self {
        let (mut words, mut rest) = (Self::default(), text);
        while let Some(quote) = rest.find('"') {
            words.add(&rest[..quote], true);
            let mut strings = serde_json::Deserializer::from_str(&rest[quote..]).into_iter::<String>();
            // Going on after a quote that opens no string could read the rest again for each later one.
            let Some(Ok(string)) = strings.next() else {
                rest = &rest[quote..];
                break;
            };
            rest = &rest[quote + strings.byte_offset()..];
            words.add(&string, !rest.trim_start().starts_with(':'));
        }
        words.add(rest, true);
        words
    }

    pub(super) fn has_values_of(&self, other: &Self) -> bool {
        other.values.iter().all(|(word, count)| self.all.get(word).is_some_and(|own| own >= count))
    }

    pub(super) fn has_all_of(&self, other: &Self) -> bool {
        self.has_values_of(other) && other.all.keys().all(|word| self.all.contains_key(word))
    }

    fn add(&mut self, text: &str, is_value: bool) {
        // A hyphen may be a sign.
        let words = text.split(|c: char| !c.is_alphanumeric() && c != '-');
        for word in words.filter(|word| word.contains(char::is_alphanumeric)) {
            let mut hasher = DefaultHasher::new();
            word.bytes().for_each(|byte| hasher.write_u8(byte.to_ascii_lowercase()));
            let hash = hasher.finish();
            *self.all.entry(hash).or_default() += 1;
            if is_value {
                *self.values.entry(hash).or_default() += 1;
            }
        }
    }
}
