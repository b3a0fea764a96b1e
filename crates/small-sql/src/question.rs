//! What a question's words ask for. The cues are English; without them, a query shows more rows rather than fewer.

use std::collections::BTreeSet;

use crate::words::{mentions, stems};

const COMPARED_BYTES: usize = 4000;
const NUMBERS: [&str; 13] =
    ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten", "eleven", "twelve"];
const LARGER_NUMBERS: [&str; 9] =
    ["teen", "twenty", "thirty", "forty", "fifty", "hundred", "thousand", "illion", "dozen"];
const EXTREMES: [&str; 10] = ["most", "least", "top", "first", "last", "worst", "max", "maximum", "min", "minimum"];
const FOR_EACH: [&str; 4] = ["each", "every", "per", "by"];
const WHOLE_LIST: [&str; 6] = ["each", "every", "sorted", "ranked", "ascending", "descending"];
/// `t` is what is left of "haven't".
const CONTRASTS: [&str; 17] = [
    "not",
    "t",
    "never",
    "no",
    "without",
    "than",
    "above",
    "below",
    "same",
    "both",
    "only",
    "average",
    "ratio",
    "share",
    "proportion",
    "percentage",
    "difference",
];
const RELATIVE_TIMES: [&str; 8] = ["today", "yesterday", "now", "hour", "day", "week", "month", "year"];
const OPENERS: [&str; 4] = ["and", "now", "only", "same"];
const POINTERS: [&str; 4] = ["those", "these", "them", "instead"];
const LONGEST_FOLLOW_UP: usize = 10;
/// So many first letters make two words alike, as `Germany` and "German".
const ALIKE_LETTERS: usize = 4;

pub(crate) struct Question {
    /// As written.
    words: Vec<String>,
    /// Words of the instructions, in lower case.
    background: BTreeSet<String>,
    pub(crate) stems: BTreeSet<String>,
}

fn words_of(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}

fn start_of(word: &str, letters: usize) -> String {
    word.to_lowercase().chars().take(letters).collect()
}

/// Whether a message only makes sense after the one before, as "And in France?" does.
pub fn follows_up(message: &str) -> bool {
    let words: Vec<_> = words_of(message).take(LONGEST_FOLLOW_UP + 1).map(str::to_lowercase).collect();
    let is_among = |word: &String, list: &[&str]| list.contains(&word.as_str());
    words.len() <= LONGEST_FOLLOW_UP
        && (words.first().is_some_and(|first| is_among(first, &OPENERS))
            || words.get(1).is_some_and(|second| second == "about")
            || words.iter().any(|word| is_among(word, &POINTERS)))
}

impl Question {
    pub(crate) fn new(text: &str) -> Self {
        let text = &text[..text.floor_char_boundary(COMPARED_BYTES)];
        Self { words: words_of(text).map(str::to_owned).collect(), background: BTreeSet::new(), stems: stems(text) }
    }

    pub(crate) fn add_background(&mut self, text: &str) {
        self.background.extend(words_of(text).map(str::to_lowercase));
    }

    pub(crate) fn is_in_background(&self, value: &str) -> bool {
        words_of(value).all(|word| self.background.contains(&word.to_lowercase()))
    }

    fn has_any(&self, wanted: &[&str]) -> bool {
        self.words.iter().any(|word| wanted.iter().any(|wanted| word.eq_ignore_ascii_case(wanted)))
    }

    pub(crate) fn mentions(&self, name: &str) -> bool {
        mentions(&self.stems, name)
    }

    pub(crate) fn has_number(&self, number: &str) -> bool {
        let digits = words_of(number).next().unwrap_or_default();
        self.has_any(&[digits])
            || digits.parse().ok().and_then(|n: usize| NUMBERS.get(n)).is_some_and(|n| self.has_any(&[n]))
    }

    /// Whether a text value could come from the question: by a word, or as a date by its year.
    pub(crate) fn has_text(&self, text: &str) -> bool {
        let Some(first) = words_of(text).next() else { return true };
        if let (4, Ok(year)) = (first.len(), first.parse::<u32>()) {
            // A range ends in the next year.
            return self.has_any(&[first, &year.saturating_sub(1).to_string()]) || self.has_relative_time();
        }
        // Scripts without spaces make one word of a whole question.
        let is_within = |own: &str, word: &str| !word.is_ascii() && own.contains(word);
        words_of(text).any(|word| {
            let start = start_of(word, ALIKE_LETTERS);
            self.words.iter().any(|own| own.to_lowercase().starts_with(&start) || is_within(own, word))
        })
    }

    /// Whether it has a word of `text` with the same capital.
    pub(crate) fn has_proper_name(&self, text: &str) -> bool {
        words_of(text).any(|word| word.starts_with(char::is_uppercase) && self.words.iter().any(|own| own == word))
    }

    /// Whether it has a name that `query` lacks. A value may then be that name in another form: `France` for "French".
    pub(crate) fn has_name_missing_from(&self, query: &str) -> bool {
        let query = query.to_lowercase();
        let mut names = self.words.iter().skip(1).filter(|word| word.starts_with(char::is_uppercase) && word.len() > 1);
        names.any(|name| !query.contains(&start_of(name, ALIKE_LETTERS)))
    }

    /// Likewise for a number: `100000` for "a hundred thousand", "100,000" or "100k".
    pub(crate) fn has_number_missing_from(&self, query: &str) -> bool {
        let is_missing = |word: &String| word.starts_with(char::is_numeric) && !words_of(query).any(|own| own == word);
        self.words.iter().any(|word| is_missing(word) || LARGER_NUMBERS.iter().any(|number| word.ends_with(number)))
    }

    pub(crate) fn has_relative_time(&self) -> bool {
        RELATIVE_TIMES.iter().any(|time| self.has_any(&[time, &format!("{time}s")]))
    }

    pub(crate) fn asks_for_groups(&self) -> bool {
        self.has_any(&FOR_EACH)
    }

    pub(crate) fn asks_for_an_extreme(&self) -> bool {
        self.words.iter().any(|word| is_extreme(word))
    }

    /// Whether it sets some rows against others.
    pub(crate) fn may_need_a_subquery(&self) -> bool {
        self.has_any(&CONTRASTS) || self.asks_for_an_extreme()
    }

    /// "The longest" does, but "from longest to shortest" does not.
    pub(crate) fn asks_for_one(&self) -> bool {
        let is_range = self.words.windows(2).any(|pair| pair[0] == "to" && is_extreme(&pair[1]));
        self.asks_for_an_extreme() && !is_range && !self.has_any(&WHOLE_LIST)
    }
}

fn is_extreme(word: &str) -> bool {
    let word = word.to_lowercase();
    word.ends_with("est") || EXTREMES.contains(&&*word)
}
