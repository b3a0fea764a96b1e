//! Words of questions and of names, in a form in which they can be compared.

use std::collections::BTreeSet;

const STEM_LETTERS: usize = 6;
const SHORTEST: usize = 3;

/// `OrderItems`, `order_item` and "items ordered" all give `item` and `order`.
pub(crate) fn stems(text: &str) -> BTreeSet<String> {
    let mut spaced = String::new();
    for c in text.chars() {
        if c.is_uppercase() && spaced.ends_with(char::is_lowercase) {
            spaced.push(' ');
        }
        spaced.push(c);
    }
    let lower = spaced.to_lowercase();
    lower.split(|c: char| !c.is_alphabetic()).filter(|word| word.chars().count() >= SHORTEST).map(stem).collect()
}

fn stem(word: &str) -> String {
    let without = |ending| word.strip_suffix(ending).filter(|rest: &&str| rest.len() >= SHORTEST);
    let root = ["ies", "ing", "ed", "es", "s", "e", "y"].into_iter().find_map(without);
    root.unwrap_or(word).chars().take(STEM_LETTERS).collect()
}

/// Names are often run together, as in `paperkeyphrase`. Short stems would be found in too many.
pub(crate) fn mentions(question: &BTreeSet<String>, name: &str) -> bool {
    let lower = name.to_lowercase();
    !question.is_disjoint(&stems(name)) || question.iter().any(|stem| stem.len() > 4 && lower.contains(stem))
}
