//! The parts of `tokenizer.json` that are used. It has megabytes, so its pieces are borrowed rather than copied.

use std::borrow::Cow;

use serde::Deserialize;
use serde::de::{Deserializer, Error, SeqAccess, Visitor};
use serde_json::Value;

#[derive(Deserialize)]
pub(super) struct File<'a> {
    #[serde(default)]
    pub(super) added_tokens: Vec<AddedToken>,
    #[serde(default)]
    pub(super) normalizer: Value,
    #[serde(default)]
    pub(super) pre_tokenizer: Value,
    #[serde(default)]
    pub(super) decoder: Value,
    #[serde(borrow)]
    pub(super) model: Model<'a>,
}

#[derive(Deserialize)]
pub(super) struct AddedToken {
    pub(super) id: u32,
    pub(super) content: String,
    #[serde(default)]
    special: bool,
}

impl AddedToken {
    /// Markers such as `<tool_call>` are often not declared special.
    pub(super) fn is_marker(&self) -> bool {
        !self.content.is_empty() && (self.special || (self.content.starts_with('<') && self.content.ends_with('>')))
    }
}

#[derive(Deserialize)]
pub(super) struct Model<'a> {
    pub(super) vocab: std::collections::HashMap<String, u32>,
    #[serde(borrow)]
    pub(super) merges: Vec<Merge<'a>>,
    /// Whether a word that is a token is taken whole, without merging up to it.
    #[serde(default)]
    pub(super) ignore_merges: bool,
}

/// Written as `"a b"` or as `["a", "b"]`.
pub(super) struct Merge<'a>(pub(super) Cow<'a, str>, pub(super) Cow<'a, str>);

impl<'de: 'a, 'a> Deserialize<'de> for Merge<'a> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(MergeVisitor)
    }
}

struct MergeVisitor;

impl<'de> Visitor<'de> for MergeVisitor {
    type Value = Merge<'de>;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("two pieces to merge")
    }

    fn visit_str<E: Error>(self, text: &str) -> Result<Self::Value, E> {
        let (left, right) = text.split_once(' ').ok_or_else(|| E::invalid_length(1, &self))?;
        Ok(Merge(left.to_owned().into(), right.to_owned().into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut pieces: A) -> Result<Self::Value, A::Error> {
        #[derive(Deserialize)]
        struct Piece<'a>(#[serde(borrow)] Cow<'a, str>);

        match (pieces.next_element()?, pieces.next_element()?) {
            (Some(Piece(left)), Some(Piece(right))) => Ok(Merge(left, right)),
            _ => Err(A::Error::invalid_length(1, &self)),
        }
    }
}
