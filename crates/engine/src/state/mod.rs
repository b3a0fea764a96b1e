//! A thread's state: what its journal folds to.

mod bill;
mod budget;
mod call;
mod caller;
mod carrying;
mod elicitation;
mod guarding;
mod hearsay;
mod recalling;
mod retelling;
mod run;
mod snapshot;
mod steering;
mod steps;
mod tree;
mod turn;
mod workflow;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use cogwheel_proto::journal::event::Kind;
use cogwheel_proto::journal::{
    Agent, Bookmark, Compacted, Ending, Entry, Errand, History, PastMessage, RunEnded, RunStarted, StateChanged,
};
use uuid::Uuid;

pub(crate) use budget::{BYTES_PER_TOKEN, Budget, SMALLEST_SHARE};
pub use call::{Call, Hold, Outcome, Stage, ToolCall};
use caller::ClientTools;
use guarding::{Guarding, HeldPast};
pub(crate) use hearsay::Voices;
use recalling::Recalling;
pub(crate) use run::{Inference, MAX_REPLANS};
pub use run::{Run, planning_model};
use steering::Steering;
pub use turn::{Round, Step, Turn};
pub(crate) use turn::{attachment_weight, file_weight};
pub(crate) use workflow::{Lane, Progress, Workflow};

/// However large a context a Model claims to have.
const MAX_HISTORY_BYTES: usize = 16 << 20;

/// The values of plugins' keys, by name. Each stays JSON text until it is read, as parsed it takes many times the room.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Keys(BTreeMap<String, Arc<str>>);

impl Keys {
    pub(crate) fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(|json| &**json)
    }

    pub(crate) fn shared(&self, key: &str) -> Option<Arc<str>> {
        self.0.get(key).cloned()
    }

    fn set(&mut self, change: &StateChanged) {
        self.0.insert(change.key.clone(), change.value_json.as_str().into());
    }

    fn weight(&self) -> usize {
        self.0.values().map(|json| json.len()).sum()
    }
}

/// Cloning one that has no run copies only pointers.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Thread {
    agent: Option<Arc<Agent>>,
    /// Stands for all that came before `history`. Empty until the thread is compacted.
    pub(crate) summary: Arc<str>,
    /// The earliest run behind the summary or an imported history. It is nil if that is not known.
    pub(crate) since: Option<Uuid>,
    /// The latest ended runs, as many as the model's context can use. The rest stay in the journal only.
    pub(crate) history: VecDeque<Arc<Turn>>,
    pub(crate) history_bytes: usize,
    history_file_bytes: u64,
    pub(crate) keys: Keys,
    bookmarks: BTreeMap<String, Bookmark>,
    held_past: Option<Arc<HeldPast>>,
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

    /// The same, for telling by its address whether it is a known one.
    pub fn shared_agent(&self) -> Option<&Arc<Agent>> {
        self.agent.as_ref()
    }

    /// Where its conversation stands with the peer that is called as `tool`.
    pub fn bookmark(&self, tool: &str) -> Option<&Bookmark> {
        self.bookmarks.get(tool)
    }

    /// The latest ended runs, oldest first. Very long texts in them are cut.
    pub fn conversation(&self) -> impl Iterator<Item = &Turn> {
        self.history.iter().map(AsRef::as_ref)
    }

    pub fn has_summary(&self) -> bool {
        !self.summary.is_empty()
    }

    /// The runs whose words it holds, oldest first.
    pub fn sources(&self) -> impl Iterator<Item = Uuid> {
        self.since.into_iter().chain(self.history.iter().map(|turn| turn.run_id))
    }

    /// Leaves out the first of its [`Self::sources`].
    pub(crate) fn drop_sources(&mut self, mut count: usize) {
        if count > 0 && self.since.take().is_some() {
            (self.summary, count) = (Arc::default(), count - 1);
        }
        (0..count).for_each(|_| self.forget_oldest());
    }

    /// Roughly the memory that it holds.
    pub fn weight(&self) -> usize {
        let run = self
            .run()
            .map_or(0, |run| run.turn.weight() + run.keys.weight() + run.workflow.bytes + run.callers_bytes());
        self.summary.len()
            + self.history_bytes
            + self.held_texts().map(str::len).sum::<usize>()
            + self.keys.weight()
            + run
            + self.agent().map_or(0, |agent| agent.prompt.len())
            + size_of::<Self>()
    }

    /// The size of the images and PDFs that its next model request may have to load.
    pub fn file_bytes(&self) -> u64 {
        self.history_file_bytes + self.run().map_or(0, |run| run.turn.file_bytes())
    }

    pub(crate) fn apply(&mut self, event: &Kind, at_ms: i64) {
        match event {
            Kind::RunStarted(started) => self.start(started, at_ms),
            Kind::RunEnded(ended) => self.archive(ended),
            Kind::StateChanged(change) if change.thread_scoped => self.keys.set(change),
            Kind::Compacted(compacted) => self.compact(compacted),
            Kind::GuardAnswered(answered) => self.rewrite_past(&answered.rewrites),
            Kind::MessagePassed(_) => self.release_past(),
            Kind::Carried(carried) => self.forget_replaced(carried),
            Kind::CallClosed(closed) => {
                self.bookmarks.extend(closed.bookmark.clone().map(|it| (closed.tool.clone(), it)))
            }
            _ => {}
        }
        if let Some(run) = &mut self.run {
            run.apply(event);
        }
    }

    /// Applies `started`, and names `agent` in it unless the last run had the same. The state shares `agent`.
    pub(crate) fn start_with(&mut self, agent: Option<&Arc<Agent>>, started: &mut RunStarted, at_ms: i64) {
        let is_last =
            |agent: &Arc<Agent>| self.agent.as_ref().is_some_and(|last| Arc::ptr_eq(last, agent) || last == agent);
        let named = agent.filter(|agent| !is_last(agent)).map(|agent| Agent::clone(agent));
        self.agent = agent.cloned().or(self.agent.take());
        self.start(started, at_ms);
        started.agent = named;
    }

    fn start(&mut self, started: &RunStarted, at_ms: i64) {
        if let Some(agent) = &started.agent {
            self.agent = Some(Arc::new(agent.clone()));
        }
        let run = Run::new(started, self.agent.clone().unwrap_or_default(), at_ms);
        if run.guarding.holds_message {
            self.hold_past(started)
        } else {
            self.take_past(started)
        }
        self.run = Some(run);
    }

    fn take_past(&mut self, started: &RunStarted) {
        if let Some(history) = started.extras.as_ref().and_then(|extras| extras.history.as_ref()) {
            self.import(history);
            self.since = Uuid::from_slice(&started.run_id).ok();
        }
        if let Some(turn) = started.extras.as_ref().and_then(|extras| extras.retold_turn.as_ref()) {
            self.retell(turn);
        }
    }

    fn import(&mut self, history: &History) {
        (self.summary, self.history, self.history_bytes, self.history_file_bytes) = Default::default();
        for turn in history.messages.chunk_by(|earlier, later| earlier.from_user || !later.from_user) {
            self.remember(Self::past_turn(turn));
        }
    }

    fn past_turn(messages: &[PastMessage]) -> Turn {
        let said = |by_user: bool| {
            let texts = messages.iter().filter(|message| message.from_user == by_user).map(|message| &*message.text);
            texts.collect::<Vec<_>>().join("\n\n")
        };
        let (run_id, ending) = (Uuid::nil(), Some(Ending::Done));
        Turn { run_id, text: said(true), response: said(false), ending, ..Turn::default() }
    }

    fn compact(&mut self, Compacted { summary, cut, since_run_id }: &Compacted) {
        self.summary = summary.as_str().into();
        self.since = Some(Uuid::from_slice(since_run_id).unwrap_or_default());
        while self.history.len() > cut.unwrap_or_default().turns_after as usize {
            self.forget_oldest();
        }
    }

    fn archive(&mut self, ended: &RunEnded) {
        self.held_past = None;
        if let Some(mut run) =
            self.run.take().filter(|run| run.errand() == Errand::Answer && !run.guarding.holds_message)
        {
            let pageable = planning_model(&run.agent).is_some_and(|model| !model.small);
            run.turn.keep_first_pages(Budget::of(&run.agent), ended.result_bytes, pageable);
            self.remember(Turn { ending: Some(ended.ending()), failure: ended.failure.clone(), ..run.turn });
        }
    }

    fn remember(&mut self, mut turn: Turn) {
        let agent = self.agent.clone().unwrap_or_default();
        let budget = Budget::of(&agent);
        // What no longer fits a request must stay until the next run has summarised it.
        let room = if agent.compact_at_tokens > 0 { 2 * budget.bytes() } else { budget.bytes() };
        let room = room.min(MAX_HISTORY_BYTES);
        turn.shrink_to(budget, room / 2);
        self.history_bytes += turn.weight();
        self.history_file_bytes += turn.file_bytes();
        self.history.push_back(Arc::new(turn));
        while self.history_bytes > room && self.history.len() > 1 {
            self.forget_oldest();
        }
    }

    fn forget_oldest(&mut self) {
        if let Some(oldest) = self.history.pop_front() {
            self.deduct(&oldest);
        }
    }

    fn take_latest(&mut self) -> Option<Arc<Turn>> {
        self.history.pop_back().inspect(|latest| self.deduct(latest))
    }

    fn deduct(&mut self, turn: &Turn) {
        self.history_bytes -= turn.weight();
        self.history_file_bytes -= turn.file_bytes();
    }
}
