//! Names with their meanings, matched in any letter case and one character at a time.

use super::cursor::{Cursor, FIXED_SPACE, is_digit, is_word_part};

/// A trie, so that matching looks no further ahead than a name could reach, and a stream is held no longer.
pub(super) struct Lexicon<T> {
    meaning: Option<T>,
    /// Sorted.
    longer: Vec<(char, Self)>,
    /// A bit for each of those characters, by its remainder. Most words are no name, and leave without a search.
    sieve: u64,
}

impl<T> Default for Lexicon<T> {
    fn default() -> Self {
        Self { meaning: None, longer: Vec::new(), sieve: 0 }
    }
}

impl<T> Lexicon<T> {
    pub(super) fn entry(&mut self, name: &str) -> &mut Option<T> {
        let end = name.chars().map(folded).fold(self, |node, next| {
            let place = node.place_of(next).unwrap_or_else(|place| {
                node.longer.insert(place, (next, Self::default()));
                place
            });
            node.sieve |= bit_of(next);
            &mut node.longer[place].1
        });
        &mut end.meaning
    }

    /// Replaces what these names meant before.
    pub(super) fn set(&mut self, names: &[&str], meaning: T)
    where
        T: Clone,
    {
        names.iter().for_each(|name| *self.entry(name) = Some(meaning.clone()));
    }

    /// Takes the longest name that does not end within a word.
    pub(super) fn read(&self, cursor: &mut Cursor) -> Option<&T> {
        let (mut node, mut ahead, mut longest) = (self, *cursor, None);
        while !node.longer.is_empty()
            && let Some(last) = ahead.take()
            && let next = folded(last)
            && node.sieve & bit_of(next) != 0
            && let Ok(place) = node.place_of(next)
        {
            node = &node.longer[place].1;
            let goes_on = || is_word_part(last) && ahead.sees(is_word_part) || is_digit(last) && ahead.sees(is_digit);
            if node.meaning.is_some() && !goes_on() {
                (*cursor, longest) = (ahead, node.meaning.as_ref());
            }
        }
        longest
    }

    /// Like `read`, and takes a space before the name too.
    pub(super) fn read_spaced(&self, cursor: &mut Cursor) -> Option<&T> {
        cursor.attempt(|ahead| {
            ahead.space();
            self.read(ahead)
        })
    }

    fn place_of(&self, next: char) -> Result<usize, usize> {
        self.longer.binary_search_by_key(&next, |(key, _)| *key)
    }
}

fn bit_of(next: char) -> u64 {
    1 << (u32::from(next) % u64::BITS)
}

#[inline]
fn folded(next: char) -> char {
    match next {
        ..'\u{80}' => next.to_ascii_lowercase(),
        FIXED_SPACE | '\u{202f}' => ' ',
        '’' => '\'',
        // These have no capital of their own.
        'ı' => 'i',
        'ς' => 'σ',
        // Arabic is often typed without the hamza.
        'أ' | 'إ' => 'ا',
        _ => next.to_lowercase().next().unwrap_or(next),
    }
}
