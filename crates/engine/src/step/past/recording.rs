//! What the world gave a past run: its message, the outcome of each call, what it recalled, and the time.

use std::collections::{BTreeMap, VecDeque};

use cogwheel_api::stream::Conclusion;
use cogwheel_proto::journal::event::Kind;
use cogwheel_proto::journal::{
    Agent, CallClosed, CallDecided, CallOpened, Ending, Entry, Errand, Executor, Recalled, RunStarted, Tally,
};

use crate::content::json;
use crate::graph;

/// Why a run cannot be replayed, as the end of a sentence.
pub type Obstacle = &'static str;

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct MadeCall {
    pub tool: String,
    pub args_json: String,
}

#[derive(Default)]
pub(super) struct RecordedCall {
    pub(super) opened: CallOpened,
    pub(super) opened_at_ms: i64,
    /// If a person changed its arguments.
    pub(super) edit: Option<CallDecided>,
    pub(super) recalled: Option<Recalled>,
    /// Of the sub-agent that answered.
    pub(super) usage: Option<Tally>,
    pub(super) closed: CallClosed,
    pub(super) closed_at_ms: i64,
    /// Whether it is among the calls that are compared. A guard's and an item's prompt are not.
    pub(super) counts: bool,
    pub(super) is_taken: bool,
}

pub(super) struct Recording {
    pub(super) started: RunStarted,
    pub(super) started_at_ms: i64,
    pub(super) ended_at_ms: i64,
    pub(super) conclusion: Conclusion,
    pub(super) opening: Recalled,
    /// In the order in which they were closed.
    pub(super) calls: Vec<RecordedCall>,
    pub(super) reply_times_ms: VecDeque<i64>,
    untaken: BTreeMap<(String, String), VecDeque<usize>>,
}

impl Recording {
    /// `last_agent` is the thread's, before the run.
    pub(super) fn of(entries: Vec<Entry>, last_agent: Option<&Agent>) -> Result<Self, Obstacle> {
        let conclusion = entries.last().and_then(Conclusion::of).ok_or("it has not ended")?;
        let first = entries.first().and_then(|entry| Some((entry.at_ms, entry.events.first()?.kind.clone()?)));
        let Some((started_at_ms, Kind::RunStarted(started))) = first else { return Err("its start has been erased") };
        let agent = started.agent.as_ref().or(last_agent).cloned().unwrap_or_default();
        check(&started, &agent, &conclusion)?;
        let mut recording = Self {
            started: *started,
            started_at_ms,
            ended_at_ms: entries.last().map_or(0, |entry| entry.at_ms),
            conclusion,
            opening: Recalled::default(),
            calls: Vec::new(),
            reply_times_ms: VecDeque::new(),
            untaken: BTreeMap::new(),
        };
        recording.read(entries, &agent);
        Ok(recording)
    }

    fn read(&mut self, entries: Vec<Entry>, agent: &Agent) {
        let (mut open, mut usage) = (BTreeMap::<u32, RecordedCall>::new(), None);
        let events = entries.into_iter().flat_map(|it| it.events.into_iter().map(move |event| (it.at_ms, event.kind)));
        for (at_ms, event) in events {
            match event {
                Some(Kind::ModelReplied(_)) => self.reply_times_ms.push_back(at_ms),
                Some(Kind::CallOpened(mut opened)) if opened.target.is_some() => {
                    opened.args_json = opened.hidden_args_json.take().unwrap_or(opened.args_json);
                    let is_prompt = opened.target.as_ref().is_some_and(|it| is_prompt(&opened.tool, it.executor()));
                    let counts = !is_prompt && graph::guards(agent).all(|guard| guard != opened.tool);
                    open.insert(
                        opened.number,
                        RecordedCall { opened, opened_at_ms: at_ms, counts, ..Default::default() },
                    );
                }
                Some(Kind::CallDecided(decided)) if decided.args_json.is_some() => {
                    open.entry(decided.number).and_modify(|call| call.edit = Some(decided));
                }
                Some(Kind::Recalled(read)) if read.number == 0 => self.opening = read,
                Some(Kind::Recalled(read)) => _ = open.entry(read.number).and_modify(|it| it.recalled = Some(read)),
                Some(Kind::UsageAdded(added)) if added.by_sub_agent => usage = added.usage,
                Some(Kind::CallClosed(mut closed)) => {
                    let Some(call) = open.remove(&closed.number) else { continue };
                    closed.content = closed.hidden_content.take().unwrap_or(closed.content);
                    let key = key(&call.opened.tool, &call.opened.args_json);
                    self.untaken.entry(key).or_default().push_back(self.calls.len());
                    self.calls.push(RecordedCall { usage: usage.take(), closed, closed_at_ms: at_ms, ..call });
                }
                _ => {}
            }
        }
    }

    /// The place of a call like this one. Each is given once, so a call that is made more often than before has none.
    pub(super) fn take(&mut self, tool: &str, args_json: &str) -> Option<usize> {
        let place = self.untaken.get_mut(&key(tool, args_json))?.pop_front()?;
        self.calls[place].is_taken = true;
        Some(place)
    }

    /// Those that are compared, in the order in which they were made.
    pub(super) fn made(&self, is_wanted: impl Fn(&RecordedCall) -> bool) -> Vec<MadeCall> {
        let mut calls: Vec<_> = self.calls.iter().filter(|call| call.counts && is_wanted(call)).collect();
        calls.sort_by_key(|call| call.opened.number);
        let made =
            |it: &RecordedCall| MadeCall { tool: it.opened.tool.clone(), args_json: it.opened.args_json.clone() };
        calls.into_iter().map(made).collect()
    }
}

/// Whether the call only asks a model, for one item of a `forEach`.
pub(super) fn is_prompt(tool: &str, executor: Executor) -> bool {
    executor == Executor::Agent && tool == "prompt"
}

fn check(started: &RunStarted, agent: &Agent, conclusion: &Conclusion) -> Result<(), Obstacle> {
    let extras = started.extras.clone().unwrap_or_default();
    let is_one_prompt = |pinned: &cogwheel_proto::journal::Graph| {
        pinned.nodes.iter().any(|node| node.step.is_some() && graph::steps::of_one_prompt(node) == *pinned)
    };
    match () {
        () if extras.errand() != Errand::Answer => Err("it only compacted or imported its thread"),
        () if extras.is_continuation => Err("it went on from another run's work"),
        () if conclusion.ended.ending() == Ending::Cancelled => Err("it was cancelled"),
        () if !conclusion.ended.steered.is_empty() => Err("a message steered it"),
        () if extras.parent.is_some() && agent.pinned_graph.as_ref().is_some_and(is_one_prompt) => {
            Err("it is one item of a workflow's `forEach`, and is replayed with that")
        }
        () => Ok(()),
    }
}

/// The order of an object's fields means nothing.
fn key(tool: &str, args_json: &str) -> (String, String) {
    let sorted = json::parse(args_json).map(|mut args| {
        args.sort_all_objects();
        args.to_string()
    });
    (tool.into(), sorted.unwrap_or_else(|_| args_json.into()))
}
