//! What a thread remembers. The director takes notes, and they are merged when the run ends, however it does.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::content::text::prefix;
use crate::plugin::{Merge, Notice, Phase, Place, Plugin, Registry, Scope, StateCommand, StateKey, View};
use crate::state::{Thread, Voices};

const FIELDS: [&str; 7] =
    ["user_name", "user_mood", "topic", "situation", "language", "style_hint", "user_expectation"];
const EXPECTATIONS: [&str; 4] = ["conversational", "delegated", "waiting_input", "observing"];
const MAX_FACTS: usize = 50;
/// Of all facts together. They are in every request, also when the context is small.
const MAX_FACT_BYTES: usize = 4096;
const MAX_TOPICS: usize = 10;
const MAX_ITEM_BYTES: usize = 300;

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Memory {
    #[serde(flatten)]
    fields: BTreeMap<String, String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    topic_history: Vec<String>,
    facts: Vec<String>,
}

/// One reply's `memory`, without whatever the memorizer has no place for.
#[derive(Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Notes {
    pub(super) fields: BTreeMap<String, String>,
    pub(super) facts: Vec<String>,
    pub(super) forget: Vec<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub(super) topic_history: Vec<String>,
}

impl Notes {
    /// For an agent that remembers its users, without what the user did not say. A copy of what was recalled would
    /// outlive its erasure.
    pub(super) fn heard(view: &View<'_>, notes: &Map<String, Value>) -> Self {
        let mut notes = Self::read(notes);
        if view.run.has_memory() && (!notes.facts.is_empty() || notes.fields.contains_key("user_name")) {
            let voices = Voices::of(view.thread, view.run);
            notes.facts.retain(|fact| !voices.is_hearsay(fact));
            notes.fields.retain(|name, value| name != "user_name" || !voices.is_hearsay(value));
        }
        notes
    }

    fn read(notes: &Map<String, Value>) -> Self {
        let item = |value: &Value| {
            Some(prefix(value.as_str()?.trim(), MAX_ITEM_BYTES).to_owned()).filter(|text| !text.is_empty())
        };
        let list = |name| match notes.get(name) {
            Some(Value::Array(items)) => items.iter().filter_map(item).take(MAX_FACTS).collect(),
            one => one.and_then(item).into_iter().collect(),
        };
        let field = |&name: &&str| {
            let value = item(notes.get(name)?)?;
            let value = match name {
                "user_expectation" => EXPECTATIONS.into_iter().find(|known| same(known, &value))?.to_owned(),
                _ => value,
            };
            Some((name.to_owned(), value))
        };
        let fields = FIELDS.iter().filter_map(field).collect();
        Self { fields, facts: list("facts"), forget: list("forget"), topic_history: list("topic_history") }
    }
}

struct MemoryKey;

impl StateKey for MemoryKey {
    const NAME: &'static str = "memory";
    const SCOPE: Scope = Scope::Thread;
    const MERGE: Merge = Merge::Exclusive;
    type Value = Memory;
    type Update = Notes;

    fn apply(memory: &mut Memory, notes: Notes) {
        let kept = |text: &String| !notes.forget.iter().any(|old| same(old, text));
        memory.facts.retain(kept);
        memory.topic_history.retain(kept);
        // A field is forgotten by its name or by its value.
        memory.fields.retain(|name, value| kept(name) && kept(value));

        let left_topic =
            memory.fields.get("topic").filter(|old| notes.fields.get("topic").is_some_and(|new| !same(old, new)));
        for topic in notes.topic_history.into_iter().chain(left_topic.cloned()) {
            remember(&mut memory.topic_history, topic, MAX_TOPICS);
        }
        memory.fields.extend(notes.fields);
        for fact in notes.facts {
            remember(&mut memory.facts, fact, MAX_FACTS);
            while memory.facts.iter().map(String::len).sum::<usize>() > MAX_FACT_BYTES {
                memory.facts.remove(0);
            }
        }
    }
}

/// A model that quotes a fact rarely keeps its letter case, its spacing and its full stop.
pub(super) fn same(a: &str, b: &str) -> bool {
    let words = |text: &str| -> Vec<_> {
        text.trim_end_matches(['.', '!']).split_whitespace().map(str::to_lowercase).collect()
    };
    words(a) == words(b)
}

fn remember(items: &mut Vec<String>, item: String, limit: usize) {
    if !items.iter().any(|old| same(old, &item)) {
        items.push(item);
        items.drain(..items.len().saturating_sub(limit));
    }
}

struct PendingNotes;

impl StateKey for PendingNotes {
    const NAME: &'static str = "memory.notes";
    const SCOPE: Scope = Scope::Run;
    const MERGE: Merge = Merge::Exclusive;
    type Value = Vec<Notes>;
    type Update = Notes;

    fn apply(pending: &mut Vec<Notes>, notes: Notes) {
        if notes != Notes::default() && !pending.contains(&notes) {
            pending.push(notes);
        }
    }
}

pub(super) struct Memorizer;

impl Plugin for Memorizer {
    fn register(&self, registry: &mut Registry) {
        registry.key::<MemoryKey>();
        registry.key::<PendingNotes>();
        registry.hook(Phase::RunEnd, merge_notes);
        registry.section(Place::User, describe);
        registry.listener(|view, notice| match notice {
            Notice::Notes(notes) => Some(StateCommand::new().update::<PendingNotes>(Notes::heard(view, notes))),
            _ => None,
        });
        registry.reporter(|view, report| report.ended.memory_json = json(view.thread));
    }
}

/// The memorizer's fields as a JSON object, or empty if nothing is remembered.
pub fn json(thread: &Thread) -> String {
    thread.keys.get(MemoryKey::NAME).unwrap_or_default().into()
}

fn merge_notes(view: &View<'_>) -> StateCommand {
    view.get::<PendingNotes>().into_iter().fold(StateCommand::new(), StateCommand::update::<MemoryKey>)
}

/// For a model: what is remembered, with this run's notes so far. Empty if that is nothing.
fn describe(view: &View<'_>) -> String {
    let mut memory = view.get::<MemoryKey>();
    // These are in the user's memory too, where they may have been corrected or erased since.
    if view.run.may_change_memory() {
        memory.facts.clear();
        memory.fields.remove("user_name");
    }
    view.get::<PendingNotes>().into_iter().for_each(|notes| MemoryKey::apply(&mut memory, notes));
    if memory.fields.is_empty() && memory.facts.is_empty() && memory.topic_history.is_empty() {
        return String::new();
    }
    format!("Memory: {}", serde_json::to_string(&memory).unwrap_or_default())
}
