//! A thread's state: what its journal folds to.

mod run;
mod snapshot;
mod turn;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use cogwheel_proto::journal::event::Kind;
use cogwheel_proto::journal::{Agent, Entry, RunEnded, StateChanged};
use serde_json::Value;
use uuid::Uuid;

pub(crate) use run::Inference;
pub use run::Run;
pub use turn::{Call, Outcome, Round, Step, Turn};

use crate::CallId;
use crate::plugin::StateKey;
use crate::plugins::memory::MemoryKey;
use crate::prompts::Budget;

/// The values of plugins' keys, by name.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Keys(BTreeMap<String, Arc<Value>>);

impl Keys {
    pub(crate) fn get(&self, key: &str) -> Option<&Value> {
        self.0.get(key).map(Arc::as_ref)
    }

    fn set(&mut self, change: &StateChanged) {
        self.0.insert(change.key.clone(), Arc::new(serde_json::from_str(&change.value_json).unwrap_or_default()));
    }
}

/// Cloning one that has no run copies only pointers.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Thread {
    agent: Option<Arc<Agent>>,
    /// The latest ended runs, as many as the model's context can use. The rest stay in the journal only.
    pub(crate) history: VecDeque<Arc<Turn>>,
    pub(crate) history_bytes: usize,
    pub(crate) keys: Keys,
    pub(crate) run: Option<Run>,
}

impl Thread {
    pub fn fold(&mut self, entry: &Entry) {
        for event in entry.events.iter().filter_map(|event| event.kind.as_ref()) {
            self.apply(event, entry.at_ms);
        }
    }

    pub fn run(&self) -> Option<&Run> {
        self.run.as_ref()
    }

    /// The agent of the latest run.
    pub fn agent(&self) -> Option<&Agent> {
        self.agent.as_deref()
    }

    /// The memorizer's fields as a JSON object, or empty if nothing is remembered.
    pub fn memory_json(&self) -> String {
        self.keys.get(MemoryKey::NAME).map(Value::to_string).unwrap_or_default()
    }

    /// Whether the run is waiting for this call's result.
    pub fn awaits(&self, id: CallId) -> bool {
        self.run.as_ref().is_some_and(|run| run.turn.run_id == id.run_id && run.running_call(id.number).is_some())
    }

    /// Roughly the memory that it holds.
    pub fn weight(&self) -> usize {
        let run = self.run().map_or(0, |run| run.turn.weight());
        self.history_bytes + run + self.agent().map_or(0, |agent| agent.prompt.len()) + size_of::<Self>()
    }

    pub(crate) fn apply(&mut self, event: &Kind, at_ms: i64) {
        match event {
            Kind::RunStarted(started) => {
                if let Some(agent) = &started.agent {
                    self.agent = Some(Arc::new(agent.clone()));
                }
                let run_id = Uuid::from_slice(&started.run_id).unwrap_or_default();
                self.run = Some(Run::new(run_id, started.text.clone(), self.agent.clone().unwrap_or_default(), at_ms));
            }
            Kind::RunEnded(ended) => self.archive(ended),
            Kind::StateChanged(change) if change.thread_scoped => self.keys.set(change),
            event => {
                if let Some(run) = &mut self.run {
                    run.apply(event);
                }
            }
        }
    }

    fn archive(&mut self, ended: &RunEnded) {
        let Some(run) = self.run.take() else { return };
        let budget = Budget::of(&run.agent);
        let mut turn = run.turn;
        turn.ending = Some(ended.ending());
        turn.failure.clone_from(&ended.failure);
        turn.shrink_to(budget);
        self.history_bytes += turn.weight();
        self.history.push_back(Arc::new(turn));
        while self.history_bytes > budget.bytes() && self.history.len() > 1 {
            self.history_bytes -= self.history.pop_front().map_or(0, |oldest| oldest.weight());
        }
    }
}
