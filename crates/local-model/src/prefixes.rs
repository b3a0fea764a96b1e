//! Keeps what the model remembers of recent prompts, so that a prompt that starts alike is not read again.

use std::collections::VecDeque;

use crate::error::Error;
use crate::llama::Memory;

/// A run alternates between the prompts of its nodes, and a few agents may share the model.
const MAX_ENTRIES: usize = 4;
const MAX_BYTES: usize = 1 << 30;

/// The most recently used comes first.
#[derive(Default)]
pub(crate) struct Prefixes(VecDeque<Memory>);

impl Prefixes {
    /// Gives the memory of as much of `prompt` as is known. The last token is always left, to be read for its scores.
    pub(crate) fn take(&mut self, prompt: &[u32]) -> Result<Memory, Error> {
        let reusable = &prompt[..prompt.len().saturating_sub(1)];
        let shared = |memory: &Memory| memory.tokens().iter().zip(reusable).take_while(|(a, b)| a == b).count();
        let Some((index, length)) = self.0.iter().map(shared).enumerate().max_by_key(|&(_, length)| length) else {
            return Ok(Memory::default());
        };
        // A prompt that shares most of an entry is its successor. One that shares only the template's opening words
        // belongs to another node, and must not destroy it.
        if length * 2 < self.0[index].tokens().len() {
            return Ok(self.0[index].copy_prefix(length)?);
        }
        let mut memory = self.0.remove(index).unwrap_or_default();
        memory.truncate(length);
        Ok(memory)
    }

    pub(crate) fn keep(&mut self, memory: Memory) {
        if memory.tokens().is_empty() {
            return;
        }
        self.0.push_front(memory);
        self.0.truncate(MAX_ENTRIES);
        while self.0.len() > 1 && self.0.iter().map(Memory::bytes).sum::<usize>() > MAX_BYTES {
            self.0.pop_back();
        }
    }
}
