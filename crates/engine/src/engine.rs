//! The engine's one entry point, and what goes in and out of it.

use cogwheel_chat::{ModelError, Reply, Request};
use cogwheel_proto::journal::event::Kind;
use cogwheel_proto::journal::{
    Agent, ApprovalRelayed, CallDecided, CallReported, Entry, Event, Failure, Model, RunStarted, Target,
};
use uuid::Uuid;

use crate::plugin::{Effect, Plugin, Registry};
use crate::state::Thread;
use crate::toolbox::Toolbox;
use crate::transition::{End, Transition};
use crate::{CallId, TextFilter, UserMessage, calls, plugins};

/// Something that happened to a thread. One that does not apply to its state, such as a repeat, changes nothing.
#[derive(Debug)]
pub enum Input {
    /// Without an agent, as when it was deleted while the message was queued, the run fails for the reason given.
    Message {
        run_id: Uuid,
        message: Box<UserMessage>,
        agent: Result<Box<Agent>, Failure>,
    },
    /// `shown` is the text that the call's [`TextFilter`] let through to clients.
    ModelFinished {
        reply: Result<Reply, ModelError>,
        shown: String,
    },
    CallReported {
        run_id: Uuid,
        report: Box<CallReported>,
    },
    Decided {
        run_id: Uuid,
        decision: CallDecided,
    },
    /// A call of one of the run's sub-agents waits for a person.
    Relayed {
        run_id: Uuid,
        relay: ApprovalRelayed,
    },
    /// Go on, if there is anything to do: a timer is due, or a `Resume` has been committed.
    Proceed,
    /// Gives up the holds that were due by then. Every decision or answer that was accepted for them must have been
    /// put in before, and `Proceed` must follow.
    Expire {
        due_by_ms: i64,
    },
    /// `started` numbers the calls that a proxy had been granted.
    Cancel {
        run_id: Uuid,
        shown: String,
        started: Vec<u32>,
    },
    /// The owner is about to let go of the thread.
    Suspend,
    /// A new owner has loaded the thread. This only records the takeover, so that it is counted even if going on
    /// with the run kills this owner too.
    Resume {
        has_mail: bool,
    },
}

/// What the runtime does once the entry is committed.
#[derive(Debug)]
pub enum Command {
    CallModel(Box<ModelCall>),
    CallTool(ToolCall),
    /// Nobody waits for this call any more.
    StopTool(CallId),
    SetTimer {
        at_ms: i64,
    },
    Effect(Effect),
}

#[derive(Debug)]
pub struct ModelCall {
    /// For `x-cogwheel-node`.
    pub node: &'static str,
    pub model: Model,
    /// Its files are empty, since a thread's state does not hold their data.
    pub request: Request,
    /// Where the data of each of those files is, in their order.
    pub files: Vec<FileSource>,
    pub filter: TextFilter,
}

/// An attachment in a run's first entry.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct FileSource {
    pub run_id: Uuid,
    pub index: usize,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolCall {
    pub id: CallId,
    pub attempt: u32,
    pub target: Target,
    pub args_json: String,
    pub approved_by: Option<String>,
}

/// The world as the engine may see it.
#[derive(Clone, Copy)]
pub struct Env<'a> {
    pub now_ms: i64,
    /// The agent's tools and their policy as they are now, not as they were when the run started.
    pub toolbox: &'a Toolbox,
}

#[derive(Debug, Default)]
#[must_use]
pub struct Decision {
    /// There is nothing to commit if it has no events.
    pub entry: Entry,
    pub commands: Vec<Command>,
}

impl Decision {
    pub(crate) fn record(&mut self, kind: Kind) {
        self.entry.events.push(Event { kind: Some(kind) });
    }
}

pub struct Engine {
    pub(crate) plugins: Registry,
}

impl Default for Engine {
    fn default() -> Self {
        Self::with_plugins(&[])
    }
}

impl Engine {
    /// The standard plugins, and then `extra`.
    pub fn with_plugins(extra: &[&dyn Plugin]) -> Self {
        let mut registry = Registry::default();
        for plugin in plugins::STANDARD.iter().chain(extra) {
            plugin.register(&mut registry);
        }
        Self { plugins: registry }
    }

    pub fn built_in_tools(&self) -> impl Iterator<Item = &str> {
        self.plugins.tool_names()
    }

    /// Applies `inputs` to `thread` as one commit. If that commit is refused, `thread` must be thrown away.
    ///
    /// A message is taken only as the first input, and only by a thread with no run.
    pub fn step(&self, thread: &mut Thread, inputs: impl IntoIterator<Item = Input>, env: Env<'_>) -> Decision {
        let mut decision = Decision::default();
        decision.entry.at_ms = env.now_ms;
        decision.entry.node = thread.run().map(|run| run.node.clone()).unwrap_or_default();
        for input in inputs {
            self.handle(thread, input, env, &mut decision);
        }
        decision
    }

    fn handle(&self, thread: &mut Thread, input: Input, env: Env<'_>, decision: &mut Decision) {
        let active = thread.run().map(|run| run.turn.run_id);
        match input {
            Input::Message { run_id, message, agent } if active.is_none() && decision.entry.events.is_empty() => {
                let failure = agent.as_ref().err().cloned().map(End::Failed);
                let agent = agent.ok().map(|agent| *agent).filter(|agent| thread.agent() != Some(agent));
                let UserMessage { text, extras } = *message;
                let started = Kind::RunStarted(RunStarted { run_id: run_id.into(), text, agent, extras });
                thread.apply(&started, env.now_ms);
                decision.record(started);
                Transition::drive(self, thread, env, decision, |run| failure.map_or_else(|| run.start(), Err));
            }
            Input::ModelFinished { reply, shown } => {
                Transition::drive(self, thread, env, decision, |run| run.model_finished(reply, shown));
            }
            Input::CallReported { run_id, report } if thread.awaits(CallId { run_id, number: report.number }) => {
                Transition::drive(self, thread, env, decision, |run| run.call_reported(*report));
            }
            Input::CallReported { run_id, report } => {
                if let Some(note) = calls::late_result_note(thread, run_id, &report) {
                    thread.apply(&note, env.now_ms);
                    decision.record(note);
                }
            }
            Input::Cancel { run_id, shown, started } if active == Some(run_id) => {
                Transition::drive(self, thread, env, decision, |run| run.cancel(shown, &started));
            }
            Input::Decided { run_id, decision: decided } if active == Some(run_id) => {
                Transition::drive(self, thread, env, decision, |run| run.person_decided(decided));
            }
            Input::Relayed { run_id, relay } if active == Some(run_id) => {
                Transition::drive(self, thread, env, decision, |run| run.relay(relay));
            }
            Input::Proceed => Transition::drive(self, thread, env, decision, |run| run.advance()),
            Input::Expire { due_by_ms } => {
                Transition::drive(self, thread, env, decision, |run| run.expire_holds(due_by_ms));
            }
            Input::Suspend => Transition::drive(self, thread, env, decision, |run| run.suspend()),
            Input::Resume { has_mail } => Transition::drive(self, thread, env, decision, |run| run.resume(has_mail)),
            Input::Message { .. } | Input::Cancel { .. } | Input::Decided { .. } | Input::Relayed { .. } => {}
        }
    }
}
