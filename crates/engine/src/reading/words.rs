//! The words of a text, by which two forms of one result are compared.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hasher};

/// How often each word occurs, by its hash and in any letter case.
#[derive(Default)]
pub(super) struct Words {
    all: HashMap<u64, u32>,
    /// Without JSON's keys and nulls, which a text may well leave out.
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

    fn add(&mut self, text: &str, is_value: bool) {
        for word in text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()) {
            let mut hasher = DefaultHasher::new();
            word.bytes().for_each(|byte| hasher.write_u8(byte.to_ascii_lowercase()));
            let hash = hasher.finish();
            *self.all.entry(hash).or_default() += 1;
            if is_value && word != "null" {
                *self.values.entry(hash).or_default() += 1;
            }
        }
    }
}
