//! The one way in which hooks and tools change anything.

use cogwheel_api::EventKind;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::{Action, Merge, Scope, StateKey, decode};

/// Something to do after the commit. It happens at most once: a crash in between loses it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Effect {
    /// A line in the runtime's log, with the run's id.
    Log(String),
}

/// An empty one changes nothing, and stores nothing.
#[derive(Default)]
#[must_use]
pub struct StateCommand {
    pub(crate) updates: Vec<Update>,
    pub(crate) events: Vec<EventKind>,
    pub(crate) effects: Vec<Effect>,
}

/// Gives a key's new value as JSON, or nothing if it stays the same.
type Change = Box<dyn FnOnce(Option<&str>) -> Option<String>>;

pub(crate) struct Update {
    pub(crate) key: &'static str,
    pub(crate) scope: Scope,
    pub(crate) merge: Merge,
    pub(crate) change: Change,
}

impl StateCommand {
    pub fn new() -> Self {
        Self::default()
    }

    pub fn update<K: StateKey>(mut self, update: K::Update) -> Self {
        let change = Box::new(move |stored: Option<&str>| {
            let mut value = decode::<K>(stored);
            let before = serde_json::to_string(&value).unwrap_or_default();
            K::apply(&mut value, update);
            serde_json::to_string(&value).ok().filter(|after| !is_same_value(&before, after))
        });
        self.updates.push(Update { key: K::NAME, scope: K::SCOPE, merge: K::MERGE, change });
        self
    }

    pub fn schedule<A: Action>(self, action: &A) -> Self {
        let payload = serde_json::to_value(action).unwrap_or_default();
        self.update::<Agenda>(AgendaUpdate::Add(Scheduled { name: A::NAME.into(), payload }))
    }

    /// Adds an event of the plugin's own to the run's stream and trace. `fields` is a JSON object.
    pub fn emit(self, event: &'static str, fields: Value) -> Self {
        let fields = if let Value::Object(fields) = fields { fields } else { Map::new() };
        self.announce(EventKind::Other { name: event.into(), fields })
    }

    /// Likewise, for one of the kinds that every client knows.
    pub fn announce(mut self, event: EventKind) -> Self {
        self.events.push(event);
        self
    }

    pub fn effect(mut self, effect: Effect) -> Self {
        self.effects.push(effect);
        self
    }

    pub(crate) fn exclusive_keys(&self) -> impl Iterator<Item = &'static str> {
        self.updates.iter().filter(|update| update.merge == Merge::Exclusive).map(|update| update.key)
    }
}

/// The order of an object's fields does not count.
fn is_same_value(one: &str, other: &str) -> bool {
    let parse = |json: &str| json.parse::<Value>().ok();
    one == other || (one.len() == other.len() && parse(one).is_some_and(|one| Some(one) == parse(other)))
}

#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Scheduled {
    pub(crate) name: String,
    pub(crate) payload: Value,
}

/// The actions that wait for their phase.
pub(crate) struct Agenda;

pub(crate) enum AgendaUpdate {
    Add(Scheduled),
    Keep(Vec<Scheduled>),
}

impl StateKey for Agenda {
    const NAME: &'static str = "agenda";
    const SCOPE: Scope = Scope::Run;
    const MERGE: Merge = Merge::Commutative;
    type Value = Vec<Scheduled>;
    type Update = AgendaUpdate;

    fn apply(agenda: &mut Vec<Scheduled>, update: AgendaUpdate) {
        match update {
            AgendaUpdate::Add(action) => agenda.push(action),
            AgendaUpdate::Keep(actions) => *agenda = actions,
        }
    }
}
