//! A run in progress.

use std::sync::Arc;

use cogwheel_proto::journal::event::Kind;
use cogwheel_proto::journal::planned::Source;
use cogwheel_proto::journal::{Agent, DirectorPlan, Omission, Tally};
use uuid::Uuid;

use super::{Call, Keys, Outcome, Round, Step, Turn};
use crate::{CallId, ToolCall};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum Inference {
    #[default]
    Idle,
    /// An output is open, and clients may have seen some of its text.
    Requested,
    BackingOff {
        until_ms: i64,
    },
}

/// The failed tries of the current model call.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Retries {
    pub(crate) failed: u32,
    pub(crate) give_up_at_ms: i64,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Run {
    pub turn: Turn,
    pub agent: Arc<Agent>,
    pub started_at_ms: i64,
    pub node: String,
    pub(crate) keys: Keys,
    pub(crate) inference: Inference,
    pub(crate) retries: Option<Retries>,
    /// How often the provider has said that the context is too long.
    pub(crate) overflows: u32,
    pub(crate) omits_rejected_turns: bool,
    /// Why the model's last reply could not be used.
    pub(crate) rejection: Option<String>,
    pub(crate) calls_opened: u32,
    /// Owners that died since the run last made progress.
    pub(crate) crashes: u32,
    suspended: bool,
    usage: Tally,
}

impl Run {
    pub(super) fn new(run_id: Uuid, text: String, agent: Arc<Agent>, started_at_ms: i64) -> Self {
        Self { turn: Turn { run_id, text, ..Turn::default() }, agent, started_at_ms, ..Self::default() }
    }

    pub fn tally(&self) -> Tally {
        let count = |steps: usize| u32::try_from(steps).unwrap_or(u32::MAX);
        let done = self.turn.steps().filter(|step| step.outcome().is_some()).count();
        // Steps that a later plan replaced will never run.
        let latest = self.turn.rounds.last().map_or(&[][..], |round| &round.steps);
        let left = latest.iter().filter(|step| step.outcome().is_none()).count();
        Tally { steps_done: count(done), steps_total: count(done + left), ..self.usage }
    }

    /// The calls that are open or running in a proxy.
    pub fn outstanding_calls(&self) -> impl Iterator<Item = ToolCall> {
        self.running_calls().filter_map(|(_, call)| {
            Some(ToolCall {
                id: self.call_id(call.number),
                attempt: call.attempt,
                target: call.target.clone()?,
                args_json: call.args_json.clone(),
            })
        })
    }

    /// Whether its last owner let go on purpose.
    pub fn is_suspended(&self) -> bool {
        self.suspended
    }

    pub(crate) fn call_id(&self, number: u32) -> CallId {
        CallId { run_id: self.turn.run_id, number }
    }

    pub(crate) fn running_calls(&self) -> impl Iterator<Item = (&Step, &Call)> {
        let steps = self.turn.rounds.last().into_iter().flat_map(|round| &round.steps);
        steps.filter_map(|step| Some((step, step.call.as_ref().filter(|call| call.outcome.is_none())?)))
    }

    pub(crate) fn running_call(&self, number: u32) -> Option<(&Step, &Call)> {
        self.running_calls().find(|(_, call)| call.number == number)
    }

    pub(crate) fn apply(&mut self, event: &Kind) {
        match event {
            Kind::NodeEntered(entered) => self.node.clone_from(&entered.node),
            Kind::ModelRequested(_) => self.inference = Inference::Requested,
            Kind::ModelReplied(replied) => {
                (self.inference, self.retries, self.crashes) = (Inference::Idle, None, 0);
                self.rejection.clone_from(&replied.rejection);
                self.usage.model_calls += 1;
                self.usage.input_tokens = self.usage.input_tokens.saturating_add(replied.input_tokens);
                self.usage.output_tokens = self.usage.output_tokens.saturating_add(replied.output_tokens);
            }
            Kind::ModelFailed(failure) => {
                self.inference = Inference::BackingOff { until_ms: failure.retry_at_ms };
                match failure.omission() {
                    Omission::History => self.overflows += 1,
                    Omission::RejectedTurns => self.omits_rejected_turns = true,
                    Omission::None => {
                        let failed = self.retries.map_or(0, |retries| retries.failed) + 1;
                        self.retries = Some(Retries { failed, give_up_at_ms: failure.give_up_at_ms });
                    }
                }
            }
            Kind::OutputWritten(written) => self.turn.response.push_str(&written.text),
            Kind::OutputReset(_) => {
                self.turn.response.clear();
                self.close_output();
            }
            Kind::Planned(planned) => self.turn.rounds.push(Round {
                source: planned.source.clone().unwrap_or(Source::Director(DirectorPlan::default())),
                steps: (planned.steps.iter().cloned())
                    .map(|step| Step { id: step.id, tool: step.tool, planned_args: step.args, call: None })
                    .collect(),
            }),
            Kind::CallOpened(opened) => {
                self.calls_opened = self.calls_opened.max(opened.number);
                let (number, args_json, target) = (opened.number, opened.args_json.clone(), opened.target.clone());
                self.start_step(
                    opened.step,
                    Call { number, attempt: 1, args_json, target, outcome: None, reused: false },
                );
            }
            Kind::CallReopened(reopened) => {
                if let Some(call) = self.running_call_mut(reopened.number) {
                    call.attempt = reopened.attempt;
                }
            }
            Kind::CallClosed(closed) => {
                self.crashes = 0;
                if let Some(call) = self.running_call_mut(closed.number) {
                    let (content, structured_json) = (closed.content.clone(), closed.structured_json.clone());
                    call.outcome = Some(Arc::new(Outcome { status: closed.status(), content, structured_json }));
                }
            }
            Kind::ResultReused(reused) => {
                if let Some(call) = self.turn.step_of_call(reused.number).and_then(|step| step.call.clone()) {
                    self.start_step(reused.step, Call { reused: true, ..call });
                }
            }
            Kind::StateChanged(change) if !change.thread_scoped => self.keys.set(change),
            Kind::Suspended(_) => {
                self.suspended = true;
                self.close_output();
            }
            Kind::Resumed(resumed) => {
                self.crashes += u32::from(resumed.suspect);
                self.suspended = false;
            }
            _ => {}
        }
    }

    fn close_output(&mut self) {
        if self.inference == Inference::Requested {
            self.inference = Inference::Idle;
        }
    }

    fn start_step(&mut self, index: u32, call: Call) {
        if let Some(step) = self.turn.rounds.last_mut().and_then(|round| round.steps.get_mut(index as usize)) {
            step.call = Some(call);
        }
    }

    fn running_call_mut(&mut self, number: u32) -> Option<&mut Call> {
        let mut calls = self.turn.rounds.last_mut()?.steps.iter_mut().filter_map(|step| step.call.as_mut());
        calls.find(|call| call.number == number && call.outcome.is_none())
    }
}
