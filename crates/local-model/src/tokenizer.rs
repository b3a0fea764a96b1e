//! Turns text into tokens. Only the chat template can produce a special token: text that spells one stays text.

use std::cmp::Reverse;

use llguidance::toktrie::{SimpleVob, TokTrie, TokenizerEnv};
use toktrie_hf_tokenizers::{ByteTokenizer, ByteTokenizerEnv};

use crate::checkpoint::{EndTokens, TextFile};
use crate::error::Error;

/// In a prompt, makes the next character literal. Unicode sets it aside for such internal use.
const ESCAPE: char = '\u{fdd0}';

pub(crate) struct Tokenizer {
    inner: ByteTokenizerEnv,
    /// The longest comes first, since one may begin with another.
    specials: Vec<(String, u32)>,
    /// The characters that a special token can begin with.
    openers: Vec<char>,
}

impl Tokenizer {
    pub(crate) fn load(file: &TextFile, end_tokens: EndTokens, vocabulary: usize) -> Result<Self, Error> {
        let unreadable = |cause: &dyn std::fmt::Display| Error::unreadable(&file.path, cause);
        let mut tokenizer = ByteTokenizer::from_json_bytes(file.text.as_bytes()).map_err(|error| unreadable(&error))?;
        let known = tokenizer.tokrx_info().vocab_size;
        let hf = &mut tokenizer.hf_tokenizer;
        hf.set_encode_special_tokens(true);
        // Some files keep these from training, and would cut or pad a prompt without a word.
        hf.with_padding(None).with_truncation(None).map_err(|error| unreadable(&error))?;

        let added = hf.get_added_tokens_decoder();
        let mut ends = end_tokens.ids;
        ends.extend(end_tokens.name.and_then(|name| hf.token_to_id(&name)));
        ends.retain(|&id| id < known);
        ends.sort_unstable();
        ends.dedup();
        if ends.is_empty() {
            return Err(Error::Unsupported("it names no end token".into()));
        }
        tokenizer.set_eos_tokens(&ends);

        let inner = ByteTokenizerEnv::new(tokenizer, Some(vocabulary)).map_err(|error| unreadable(&error))?;
        let mut specials: Vec<_> = (added.into_iter())
            .filter(|(id, token)| !token.content.is_empty() && inner.tok_trie.is_special_token(*id))
            .map(|(id, token)| (token.content, id))
            .collect();
        specials.sort_by_key(|(text, _)| Reverse(text.len()));
        let mut openers: Vec<_> = specials.iter().filter_map(|(text, _)| text.chars().next()).collect();
        openers.sort_unstable();
        openers.dedup();
        Ok(Self { inner, specials, openers })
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
        let Ok(encoding) = self.inner.tokenizer.hf_tokenizer.encode_fast(text, false) else {
            return trie.greedy_tokenize(text.as_bytes());
        };
        // Markers such as `<tool_call>` are often not declared special, so the encoder still finds them in text.
        let spell_out = |&id: &u32| match trie.token(id) {
            [TokTrie::SPECIAL_TOKEN_MARKER, name @ ..] => trie.greedy_tokenize(name),
            _ => vec![id],
        };
        encoding.get_ids().iter().flat_map(spell_out).collect()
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
        &self.inner.tok_trie
    }

    fn tokenize_bytes(&self, bytes: &[u8]) -> Vec<u32> {
        self.tok_trie().tokenize_with_greedy_fallback(bytes, |text| self.encode_text(text))
    }
}
