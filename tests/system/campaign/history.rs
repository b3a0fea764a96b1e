//! What clients, the model and the tool server saw, and which faults struck when. Nothing here is read from inside.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde_json::Value;

use super::schedule::{Harm, Target};
use crate::harness::sse;

pub(super) type Recorder = Arc<parking_lot::Mutex<History>>;

/// Milliseconds since 1970. All processes share one clock.
pub(super) type Time = i64;

pub(super) fn now() -> Time {
    jiff::Timestamp::now().as_millisecond()
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Span(pub(super) Time, pub(super) Time);

impl Span {
    pub(super) fn meets(self, other: Self) -> bool {
        self.0 <= other.1 && other.0 <= self.1
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct History {
    /// Those of one thread are in the order in which they were accepted.
    pub(super) runs: Vec<Run>,
    /// Runs that the API lists, and that no client was given. Only sub-agents may have such.
    pub(super) other_runs: Vec<Run>,
    /// What each thread held when its client had finished with it.
    pub(super) transcripts: BTreeMap<String, Vec<Line>>,
    /// What a client gave up on.
    pub(super) abandoned: Vec<String>,
    pub(super) errors: Vec<ClientError>,
    pub(super) direct_calls: Vec<DirectCall>,
    pub(super) answers: Vec<Answer>,
    pub(super) executions: Vec<Execution>,
    pub(super) blows: Vec<Blow>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct Run {
    pub(super) id: String,
    pub(super) thread: String,
    pub(super) text: String,
    pub(super) was_told_to_cancel: bool,
    /// The calls that its client approved.
    pub(super) approved: Vec<String>,
    /// Its stream as it came, over however many connections.
    pub(super) live: Vec<Event>,
    /// Its stream, read again after the end.
    pub(super) replay: Vec<Event>,
    /// What asking for its result gave.
    pub(super) result: Option<Ending>,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Event {
    pub(super) id: String,
    pub(super) at: Time,
    pub(super) kind: Kind,
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Kind {
    Started,
    Delta(String),
    Reset,
    Call { call: String, tool: String },
    Question { call: String },
    Outcome { call: String, status: String, started: bool, content: String },
    End(Ending),
    Other(String),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct Ending {
    pub(super) status: String,
    pub(super) response: String,
    pub(super) error: String,
}

#[derive(Clone, Debug)]
pub(super) struct Line {
    pub(super) run: String,
    pub(super) role: String,
    pub(super) text: String,
}

/// A request that was refused or broke, or a stream that ended early.
#[derive(Clone, Debug)]
pub(super) struct ClientError {
    pub(super) edge: Target,
    pub(super) span: Span,
    pub(super) what: String,
}

/// An MCP client's own call to an exposed tool.
#[derive(Clone, Debug)]
pub(super) struct DirectCall {
    pub(super) account: String,
    pub(super) receipt: Option<String>,
}

/// What the model set out to say. No two are alike.
#[derive(Clone, Debug)]
pub(super) struct Answer {
    pub(super) run: String,
    pub(super) text: String,
    /// The receipts that it had been shown.
    pub(super) receipts: Vec<String>,
}

#[derive(Clone, Debug)]
pub(super) struct Execution {
    pub(super) call: String,
    pub(super) tool: String,
    /// No two calls that were meant have the same.
    pub(super) account: String,
    pub(super) receipt: String,
}

/// A fault, from its start until its target was back.
#[derive(Clone, Debug)]
pub(super) struct Blow {
    pub(super) target: Target,
    pub(super) harm: Harm,
    pub(super) span: Span,
}

pub(super) fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

impl Ending {
    /// `None` while the run goes on.
    pub(super) fn of(result: &Value) -> Option<Self> {
        let (status, response) = (text(&result["status"]), text(&result["response"]));
        let has_ended = ["done", "failed", "cancelled"].contains(&status.as_str());
        has_ended.then(|| Self { status, response, error: text(&result["error"]["code"]) })
    }
}

impl From<sse::Event> for Event {
    fn from(sse::Event { id, name, data }: sse::Event) -> Self {
        let call = text(&data["call_id"]);
        let kind = match name.as_str() {
            "run_started" => Kind::Started,
            "delta" => Kind::Delta(text(&data["text"])),
            "output_reset" => Kind::Reset,
            "tool_call" => Kind::Call { call, tool: text(&data["tool"]) },
            "approval_requested" => Kind::Question { call },
            "tool_result" => {
                let (status, content) = (text(&data["status"]), text(&data["content"]));
                Kind::Outcome { call, status, started: data["started"] == true, content }
            }
            _ => Ending::of(&data["result"]).map_or(Kind::Other(name), Kind::End),
        };
        Self { id, at: text(&data["ts"]).parse::<jiff::Timestamp>().unwrap().as_millisecond(), kind }
    }
}

impl History {
    pub(super) fn all_runs(&self) -> impl Iterator<Item = &Run> {
        self.runs.iter().chain(&self.other_runs)
    }
}

impl Run {
    /// From its first event to its last.
    pub(super) fn span(&self) -> Span {
        self.live.first().zip(self.live.last()).map_or_else(Span::default, |(first, last)| Span(first.at, last.at))
    }

    pub(super) fn count(&self, is_it: impl Fn(&Kind) -> bool) -> usize {
        self.live.iter().filter(|event| is_it(&event.kind)).count()
    }

    /// The id of the call that a sub-agent's run answers.
    pub(super) fn parent_call(&self) -> Option<&str> {
        Some(self.thread.split_once('/')?.1)
    }
}
