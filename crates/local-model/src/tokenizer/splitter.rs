//! Normalises text and splits it into words, which are then encoded apart.

use serde_json::Value;
use tokenizers::{
    Normalizer, NormalizerWrapper, OffsetReferential, OffsetType, PreTokenizedString, PreTokenizer, PreTokenizerWrapper,
};

pub(super) struct Splitter {
    normalizers: Vec<NormalizerWrapper>,
    pre_tokenizers: Vec<PreTokenizerWrapper>,
}

impl Splitter {
    /// Steps that put a space before the text are left out: a grammar encodes parts of a reply, and needs their bytes.
    pub(super) fn new(normalizer: &Value, pre_tokenizer: &Value) -> serde_json::Result<Self> {
        let normalizers = steps(normalizer, "normalizers").into_iter().filter(|step| step["type"] != "Prepend");
        let pre_tokenizers = steps(pre_tokenizer, "pretokenizers").into_iter().cloned().map(|mut step| {
            if step["type"] == "Metaspace" {
                step["prepend_scheme"] = "never".into();
            }
            serde_json::from_str(&step.to_string())
        });
        Ok(Self {
            normalizers: normalizers.map(|step| serde_json::from_str(&step.to_string())).collect::<Result<_, _>>()?,
            pre_tokenizers: pre_tokenizers.collect::<Result<_, _>>()?,
        })
    }

    pub(super) fn words(&self, text: &str) -> tokenizers::Result<Vec<String>> {
        let mut text = PreTokenizedString::from(text);
        for normalizer in &self.normalizers {
            text.normalize(|text| normalizer.normalize(text))?;
        }
        for pre_tokenizer in &self.pre_tokenizers {
            pre_tokenizer.pre_tokenize(&mut text)?;
        }
        let words = text.get_splits(OffsetReferential::Normalized, OffsetType::None);
        Ok(words.into_iter().map(|(word, ..)| word.to_owned()).collect())
    }
}

/// A stage of `tokenizer.json` is absent, one step, or a sequence of them under `field`.
pub(super) fn steps<'a>(stage: &'a Value, field: &str) -> Vec<&'a Value> {
    match stage[field].as_array() {
        Some(sequence) => sequence.iter().flat_map(|step| steps(step, field)).collect(),
        None => Some(stage).filter(|stage| stage.is_object()).into_iter().collect(),
    }
}
