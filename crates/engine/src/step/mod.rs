//! The engine's one entry point, and what goes into it.

mod exchange;
mod interruptions;
pub mod past;
mod report;

use std::sync::Arc;

use cogwheel_api::CallId;
use cogwheel_chat::{ModelError, Reply, Usage};
use cogwheel_proto::journal::event::Kind;
use cogwheel_proto::journal::{
    Agent, ApprovalRelayed, CallClosed, CallDecided, CallReported, Carried, Entry, Failure, RunStarted, Steering,
};
use uuid::Uuid;

use crate::content::message::UserMessage;
use crate::memories::{Lookup, Recollection};
use crate::plugin::{Notice, Plugin, Registry};
use crate::plugins;
use crate::profile::Small;
use crate::state::{Run, Thread};
use crate::transition::{Decision, End, Env, Transition};
use crate::wording;

/// Something that happened to a thread. One that does not apply to its state, such as a repeat, changes nothing.
#[derive(Debug)]
pub enum Input {
    /// Without an agent, as when it was deleted while the message was queued, the run fails for the reason given.
    Message {
        run_id: Uuid,
        message: Box<UserMessage>,
        agent: Result<Arc<Agent>, Failure>,
    },
    /// `shown` is the text that the call's filter let through to clients.
    ModelFinished {
        reply: Result<Reply, ModelError>,
        shown: String,
    },
    /// The model was not asked, because the run's tree has reached a `TokenCeiling`.
    OutOfTokens,
    /// The model was not asked, because a Budget does not allow it. The text says which, for staff.
    OverBudget(String),
    /// What the model call in progress has used so far. It counts only if a later input of this step gives the call up.
    ModelUnfinished(Usage),
    CallReported {
        run_id: Uuid,
        report: Box<CallReported>,
    },
    /// Only in a replay: the call ends as it did in the recording, wherever it stands.
    Recorded {
        closed: Box<CallClosed>,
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
    /// A message would join the run. `run_id` is its own, which must still be queued.
    Steer {
        run_id: Uuid,
        message: Steering,
    },
    /// The runtime has made the read that the run's `lookup` asked for.
    Recalled {
        run_id: Uuid,
        lookup: Lookup,
        read: Recollection,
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

impl Input {
    /// Roughly what it adds to a thread's state.
    pub fn bytes(&self) -> usize {
        match self {
            Self::Message { message, .. } => message.bytes(),
            Self::ModelFinished { reply: Ok(reply), .. } => {
                reply.text.len() + reply.calls.iter().map(|call| call.arguments.len()).sum::<usize>()
            }
            Self::CallReported { report, .. } => {
                let files = report.files.iter().map(|file| file.size as usize).sum::<usize>();
                report.content.len() + report.structured_json.as_ref().map_or(0, String::len) + files
            }
            Self::Steer { message, .. } => {
                let tools = message.replacements.iter().flat_map(|given| &given.client_tools);
                message.text.len()
                    + tools.map(|tool| tool.description.len() + tool.parameters_json.len()).sum::<usize>()
            }
            _ => 0,
        }
    }
}

pub struct Engine {
    plugins: Registry,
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
        for plugin in plugins::STANDARD.iter().chain(&[&Small as &dyn Plugin]).chain(extra) {
            plugin.register(&mut registry);
        }
        Self { plugins: registry }
    }

    pub fn built_in_tools(&self) -> impl Iterator<Item = &str> {
        self.plugins.tool_names().chain([crate::reminders::REMIND, crate::callers::ASK_USER])
    }

    /// Applies `inputs` to `thread` as one commit. If that commit is refused, `thread` must be thrown away.
    ///
    /// A message is taken only as the first input, and only by a thread with no run.
    pub fn step(&self, thread: &mut Thread, inputs: impl IntoIterator<Item = Input>, env: Env<'_>) -> Decision {
        let mut decision = Decision::default();
        decision.entry.at_ms = env.now_ms;
        decision.entry.node = thread.run().map(|run| run.node.clone()).unwrap_or_default();
        for input in inputs {
            // It may change the run's tools, so the run goes on only once those have been looked up again.
            let then = matches!(input, Input::Steer { .. }).then_some(Input::Proceed);
            [input].into_iter().chain(then).for_each(|input| self.handle(thread, input, env, &mut decision));
        }
        decision
    }

    /// A snapshot of an idle thread without the first `count` of its sources, and what plugins kept of those.
    pub fn snapshot_without(&self, mut thread: Thread, count: usize, env: Env<'_>) -> Option<Entry> {
        thread.drop_sources(count);
        let (run, decision) = (Run::default(), &mut Decision::default());
        Transition { plugins: &self.plugins, env, thread: &mut thread, run, decision }.notify(Notice::Expired);
        thread.snapshot()
    }

    fn handle(&self, thread: &mut Thread, mut input: Input, env: Env<'_>, decision: &mut Decision) {
        let active = thread.run().map(|run| run.turn.run_id);
        let mut carried = None;
        let applies = match &mut input {
            Input::Message { run_id, message, agent } if active.is_none() && decision.entry.events.is_empty() => {
                if let Some(own) = message.extras.as_mut().and_then(|extras| extras.own_agent.take()) {
                    *agent = Ok(own.into());
                }
                carried = message.extras.as_mut().and_then(|extras| extras.carried.take());
                // A retry gets the agent as it is now, which may have been mended, but stays in its graph.
                if let (Ok(agent), Some(last)) = (agent.as_mut(), thread.agent())
                    && carried.as_ref().is_some_and(|carried| !carried.node.is_empty())
                {
                    let agent = Arc::make_mut(agent);
                    (agent.graph, agent.pinned_graph) = (last.graph.clone(), last.pinned_graph.clone());
                }
                if let Some(extras) =
                    message.extras.as_mut().filter(|_| !agent.as_deref().is_ok_and(crate::graph::has_steps))
                {
                    extras.input_json.clear();
                }
                let UserMessage { text, mut extras } = std::mem::take(&mut **message);
                extras.iter_mut().for_each(|extras| thread.spare_known_history(extras));
                let mut started = Box::new(RunStarted { run_id: (*run_id).into(), text, agent: None, extras });
                thread.start_with(agent.as_ref().ok(), &mut started, env.now_ms);
                if let (Some(run), Some(extras)) = (thread.run(), &started.extras) {
                    decision
                        .effects
                        .memories
                        .import(run, extras.history.as_ref().filter(|_| !run.guarding.holds_message));
                }
                decision.record(Kind::RunStarted(started));
                decision.effects.starts = Some(*run_id);
                true
            }
            Input::Message { .. } => false,
            Input::CallReported { .. } => true,
            Input::Cancel { run_id, .. }
            | Input::Decided { run_id, .. }
            | Input::Relayed { run_id, .. }
            | Input::Recalled { run_id, .. } => active == Some(*run_id),
            _ => active.is_some(),
        };
        if !applies {
            return;
        }
        let has_run = thread.run.is_some();
        let run = thread.run.take().unwrap_or_default();
        let toolbox = run.toolbox(env.toolbox);
        let env = Env { toolbox: toolbox.as_ref().unwrap_or(env.toolbox), ..env };
        let mut transition = Transition { plugins: &self.plugins, env, thread, run, decision };
        let ended = take(&mut transition, input, carried)
            .or_else(|end| transition.undo_before(end))
            .err()
            .map(|end| transition.wind_up(end));
        thread.run = has_run.then_some(transition.run);
        if let Some(ended) = ended {
            decision.effects.ends = Some(ended.ending());
            (decision.final_tally, decision.ends_with_problems) = (ended.tally, !ended.problems.is_empty());
            let ended = Kind::RunEnded(ended);
            thread.apply(&ended, env.now_ms);
            decision.record(ended);
        }
    }
}

fn take(transition: &mut Transition<'_>, input: Input, carried: Option<Carried>) -> Result<(), End> {
    match input {
        Input::Message { agent, .. } => agent.map_err(End::Failed).and_then(|_| transition.start(carried))?,
        Input::ModelFinished { reply, shown } => transition.take_reply(reply, shown)?,
        Input::Recorded { closed } => transition.close_as_recorded(*closed)?,
        Input::CallReported { run_id, report } if transition.run.awaits(CallId { run_id, number: report.number }) => {
            transition.call_reported(*report)?;
        }
        Input::Decided { decision, .. } => transition.person_decided(decision)?,
        Input::Recalled { lookup, read, .. } => transition.recalled(lookup, read)?,
        Input::OutOfTokens => return Err(wording::tree_out_of_tokens().into()),
        Input::OverBudget(detail) => return Err(wording::over_budget(detail).into()),
        Input::Proceed => {}
        // After the rest, the run does not go on by itself.
        Input::CallReported { run_id, report } => {
            transition.reported_late(run_id, &report);
            return Ok(());
        }
        Input::Steer { run_id, message } => {
            transition.steer(run_id, message);
            return Ok(());
        }
        Input::Relayed { relay, .. } => {
            transition.relay(relay);
            return Ok(());
        }
        Input::ModelUnfinished(usage) => {
            transition.decision.unfinished_call = transition.run.open_request().map(|_| usage);
            return Ok(());
        }
        Input::Expire { due_by_ms } => return transition.expire_calls(due_by_ms),
        Input::Cancel { shown, started, .. } => return transition.cancel(shown, &started),
        Input::Suspend => return transition.suspend(),
        Input::Resume { has_mail } => return transition.resume(has_mail),
    }
    transition.advance()
}
