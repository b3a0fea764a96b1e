//! Turns text into tokens. Only the chat template can produce a special token: text that spells one stays text.

mod bpe;
mod file;
mod spelling;
mod splitter;

use std::cmp::Reverse;

use llguidance::toktrie::{SimpleVob, TokRxInfo, TokTrie, TokenizerEnv};

use self::bpe::Bpe;
use self::file::File;
use self::spelling::Spelling;
use self::splitter::Splitter;
use crate::checkpoint::{EndTokens, TextFile};
use crate::error::Error;

/// In a prompt, makes the next character literal. Unicode sets it aside for such internal use.
const ESCAPE: char = '\u{fdd0}';

pub(crate) struct Tokenizer {
    splitter: Splitter,
    bpe: Bpe,
    trie: TokTrie,
    /// The longest comes first, since one may begin with another.
    specials: Vec<(String, u32)>,
    /// The characters that a special token can begin with.
    openers: Vec<char>,
}

impl Tokenizer {
    pub(crate) fn load(file: &TextFile, end_tokens: EndTokens, vocabulary: usize) -> Result<Self, Error> {
        let unreadable = |cause: &dyn std::fmt::Display| Error::unreadable(&file.path, cause);
        let File { added_tokens, normalizer, pre_tokenizer, decoder, model } = serde_json::from_str(&file.text)
            .map_err(|error| unreadable(&format_args!("it is no byte-pair tokenizer: {error}")))?;
        let spelling = Spelling::of(&decoder).ok_or_else(|| unreadable(&"its tokens do not stand for bytes"))?;
        let splitter = Splitter::new(&normalizer, &pre_tokenizer).map_err(|error| unreadable(&error))?;
        let bpe = Bpe::new(model);

        let marked = |name: &str| [&[TokTrie::SPECIAL_TOKEN_MARKER], name.as_bytes()].concat();
        let ordinary = bpe.ids.iter().map(|(piece, &id)| (id, spelling.bytes(piece)));
        let added = added_tokens.iter().map(|token| {
            (token.id, if token.is_marker() { marked(&token.content) } else { token.content.clone().into_bytes() })
        });
        // Many models have more rows than their tokenizer has tokens. Those stay empty.
        let mut tokens = vec![Vec::new(); vocabulary];
        for (id, bytes) in ordinary.chain(added) {
            *tokens.get_mut(id as usize).ok_or_else(|| unreadable(&"it has more tokens than the model"))? = bytes;
        }

        let mut ends = end_tokens.ids;
        let added_id = |name: &str| added_tokens.iter().find(|token| token.content == name).map(|token| token.id);
        ends.extend(end_tokens.name.and_then(|name| added_id(&name).or(bpe.ids.get(&name).copied())));
        ends.retain(|&id| tokens.get(id as usize).is_some_and(|bytes| !bytes.is_empty()));
        ends.sort_unstable();
        ends.dedup();
        let &first_end = ends.first().ok_or_else(|| Error::Unsupported("it names no end token".into()))?;
        let trie = TokTrie::from(&TokRxInfo::new(vocabulary as u32, first_end), &tokens).with_eos_tokens(&ends);

        let markers = added_tokens.into_iter().filter(|token| token.is_marker());
        let mut specials: Vec<_> = markers.map(|token| (token.content, token.id)).collect();
        specials.sort_by_key(|(text, _)| Reverse(text.len()));
        let mut openers: Vec<_> = specials.iter().filter_map(|(text, _)| text.chars().next()).collect();
        openers.sort_unstable();
        openers.dedup();
        Ok(Self { splitter, bpe, trie, specials, openers })
    }

    /// Marks text so that [`Self::encode_prompt`] finds no special token that begins in it.
    pub(crate) fn escape(&self, text: &str) -> String {
        let mut escaped = String::with_capacity(text.len());
        for c in text.chars() {
            if c == ESCAPE || self.openers.contains(&c) {
                escaped.push(ESCAPE);
            }
            escaped.push(c);
        }
        escaped
    }

    /// Encodes what a chat template made of escaped text.
    pub(crate) fn encode_prompt(&self, prompt: &str) -> Vec<u32> {
        let (mut tokens, mut text) = (Vec::new(), String::new());
        let mut rest = prompt.chars();
        loop {
            if let Some((after, id)) = self.strip_special(rest.as_str()) {
                tokens.extend(self.encode_text(&std::mem::take(&mut text)));
                tokens.push(id);
                rest = after.chars();
                continue;
            }
            match rest.next() {
                Some(ESCAPE) => text.extend(rest.next()),
                Some(c) => text.push(c),
                None => break,
            }
        }
        tokens.extend(self.encode_text(&text));
        tokens
    }

    fn strip_special<'a>(&self, text: &'a str) -> Option<(&'a str, u32)> {
        text.strip_prefix(self.openers.as_slice())?;
        self.specials.iter().find_map(|(special, id)| Some((text.strip_prefix(special)?, *id)))
    }

    fn encode_text(&self, text: &str) -> Vec<u32> {
        let trie = self.tok_trie();
        let Ok(words) = self.splitter.words(text) else { return trie.greedy_tokenize(text.as_bytes()) };
        // A marker may be among the ordinary pieces too, so that text can merge up to it.
        let spell_out = |id: u32| match trie.token(id) {
            [TokTrie::SPECIAL_TOKEN_MARKER, name @ ..] => trie.greedy_tokenize(name),
            _ => vec![id],
        };
        words.iter().flat_map(|word| self.bpe.encode(word)).flat_map(spell_out).collect()
    }

    pub(crate) fn is_end(&self, token: u32) -> bool {
        self.tok_trie().eos_tokens().contains(&token)
    }

    /// The tokens that a free reply may use: those that spell text, and those that end it.
    pub(crate) fn text_tokens(&self) -> SimpleVob {
        let trie = self.tok_trie();
        let mut allowed = trie.eos_token_set();
        (0..trie.vocab_size() as u32)
            .filter(|&id| !trie.token(id).is_empty() && !trie.is_special_token(id))
            .for_each(|id| allowed.allow_token(id));
        allowed
    }
}

impl TokenizerEnv for Tokenizer {
    fn tok_trie(&self) -> &TokTrie {
        &self.trie
    }

    fn tokenize_bytes(&self, bytes: &[u8]) -> Vec<u32> {
        self.tok_trie().tokenize_with_greedy_fallback(bytes, |text| self.encode_text(text))
    }
}
