//! Byte-pair encoding of one word.
//!
//! The `tokenizers` crate has this too, but takes seconds to read a large vocabulary unless it is built with
//! optimisation, which takes a minute.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, HashMap};

use super::file::{Merge, Model};

pub(super) struct Bpe {
    pub(super) ids: HashMap<String, u32>,
    /// For two neighbours, the rank of their merge and the token that it gives.
    merges: HashMap<(u32, u32), (usize, u32)>,
    takes_whole_words: bool,
}

struct Symbol {
    /// `None` once it is merged into the one before.
    id: Option<u32>,
    previous: Option<usize>,
    next: usize,
}

impl Bpe {
    pub(super) fn new(Model { vocab: ids, merges, ignore_merges }: Model<'_>) -> Self {
        let merge = |(rank, Merge(left, right)): (usize, &Merge<'_>)| {
            let merged = *ids.get(&[&**left, &**right].concat())?;
            Some(((*ids.get(&**left)?, *ids.get(&**right)?), (rank, merged)))
        };
        Self { merges: merges.iter().enumerate().filter_map(merge).collect(), ids, takes_whole_words: ignore_merges }
    }

    pub(super) fn encode(&self, word: &str) -> Vec<u32> {
        if let Some(&id) = self.ids.get(word).filter(|_| self.takes_whole_words) {
            return vec![id];
        }
        let symbol = |(at, id): (usize, u32)| Symbol { id: Some(id), previous: at.checked_sub(1), next: at + 1 };
        let mut symbols: Vec<_> = word.chars().flat_map(|c| self.spell(c)).enumerate().map(symbol).collect();
        let merge_at = |symbols: &[Symbol], at: usize| {
            let (rank, merged) = *self.merges.get(&(symbols[at].id?, symbols.get(symbols[at].next)?.id?))?;
            Some(Reverse((rank, at, merged)))
        };
        // A heap, since for some vocabularies a whole prompt is one word.
        let mut queue: BinaryHeap<_> = (0..symbols.len()).filter_map(|at| merge_at(&symbols, at)).collect();
        while let Some(candidate @ Reverse((_, at, merged))) = queue.pop() {
            if merge_at(&symbols, at) != Some(candidate) {
                continue;
            }
            let absorbed = symbols[at].next;
            let next = symbols[absorbed].next;
            (symbols[at].id, symbols[at].next, symbols[absorbed].id) = (Some(merged), next, None);
            if let Some(next) = symbols.get_mut(next) {
                next.previous = Some(at);
            }
            queue.extend([symbols[at].previous, Some(at)].into_iter().filter_map(|at| merge_at(&symbols, at?)));
        }
        symbols.into_iter().filter_map(|symbol| symbol.id).collect()
    }

    /// A character that is no token is spelt as its bytes.
    fn spell(&self, c: char) -> Vec<u32> {
        let text = c.to_string();
        match self.ids.get(&text) {
            Some(&id) => vec![id],
            None => text.bytes().filter_map(|byte| self.ids.get(&format!("<0x{byte:02X}>")).copied()).collect(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn encode(merges: &str, ignore_merges: bool, word: &str) -> Vec<u32> {
        let vocab = r#"{"a": 0, "b": 1, "c": 2, "ab": 3, "bc": 4, "abc": 5, "aa": 6, "<0xC3>": 7, "<0xA9>": 8}"#;
        let model = format!(r#"{{"vocab": {vocab}, "merges": {merges}, "ignore_merges": {ignore_merges}}}"#);
        Bpe::new(serde_json::from_str(&model).unwrap()).encode(word)
    }

    #[test]
    fn merges_by_rank_and_then_from_the_left() {
        assert_eq!(encode(r#"["b c", "a b", "ab c"]"#, false, "abcab"), [0, 4, 3]);
        assert_eq!(encode(r#"[["a", "b"], ["b", "c"], ["ab", "c"]]"#, false, "abcab"), [5, 3]);
        assert_eq!(encode(r#"["a a"]"#, false, "aaaéa"), [6, 0, 7, 8, 0]);
        assert_eq!(encode("[]", true, "abc"), [5]);
    }
}
