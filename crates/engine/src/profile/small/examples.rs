//! Which of an agent's examples a small model is shown. It reads slowly, and copies the last ones most of all.

use std::collections::BTreeSet;

use cogwheel_proto::journal::Example;
use serde_json::Value;

use crate::content::text::prefix;

/// Up to this many are all shown, so that every request starts alike and is read only once.
const FEW: usize = 12;
const MOST_ALIKE: usize = 5;
const COMPARED_BYTES: usize = 2000;
const STEM_LETTERS: usize = 5;

/// The first example for each tool and the first for none, and then those most like the message, the likest last.
pub(super) fn fitting<'a>(examples: &'a [Example], message: &str) -> Vec<&'a Example> {
    if examples.len() <= FEW {
        return examples.iter().collect();
    }
    let likeness = likeness(examples, message);
    let mut alike: Vec<_> = (0..examples.len()).filter(|&index| likeness[index] > 0.0).collect();
    alike.sort_by(|&a, &b| likeness[a].total_cmp(&likeness[b]));
    alike.drain(..alike.len().saturating_sub(MOST_ALIKE));

    let mut tools = BTreeSet::new();
    let firsts = examples.iter().filter(|example| tools.insert(first_tool(example)));
    firsts.chain(alike.into_iter().map(|index| &examples[index])).collect()
}

/// The responses of the examples that share a word with the message.
pub(super) fn responses_for(examples: &[Example], message: &str) -> Vec<String> {
    let wanted = stems(message);
    let alike = fitting(examples, message).into_iter().filter(|example| !stems(&example.user).is_disjoint(&wanted));
    let response = |plan: &str| Some(serde_json::from_str::<Value>(plan).ok()?["response"].as_str()?.to_owned());
    alike.filter_map(|example| response(&example.plan_json)).collect()
}

pub(super) fn use_tool(examples: &[Example], tool: &str) -> bool {
    examples.iter().any(|example| first_tool(example).is_some_and(|first| first == tool))
}

fn first_tool(example: &Example) -> Option<String> {
    let plan: Value = serde_json::from_str(&example.plan_json).ok()?;
    Some(plan["tool_sequence"][0]["tool"].as_str()?.to_owned())
}

/// For each example, the weight of the words that it shares with the message, over the weight of its own.
/// A word weighs more the fewer examples have it.
fn likeness(examples: &[Example], message: &str) -> Vec<f64> {
    let wanted = stems(message);
    let all: Vec<_> = examples.iter().map(|example| stems(&example.user)).collect();
    let weight = |stem: &String| {
        let having = all.iter().filter(|stems| stems.contains(stem)).count();
        (1.0 + all.len() as f64 / having as f64).ln()
    };
    let score = |own: &BTreeSet<String>| {
        own.intersection(&wanted).map(weight).sum::<f64>() / (1.0 + own.iter().map(weight).sum::<f64>()).sqrt()
    };
    all.iter().map(score).collect()
}

/// "Orders" is like "ordered", and any number like any other.
fn stems(text: &str) -> BTreeSet<String> {
    let stem = |word: &str| match word.starts_with(char::is_numeric) {
        true => "0".to_owned(),
        false => word.strip_suffix('s').unwrap_or(word).chars().take(STEM_LETTERS).collect(),
    };
    let text = prefix(text, COMPARED_BYTES).to_lowercase();
    text.split(|next: char| !next.is_alphanumeric()).map(stem).filter(|stem| !stem.is_empty()).collect()
}
