//! A run in progress.

use std::collections::BTreeSet;
use std::sync::Arc;

use cogwheel_api::CallId;
use cogwheel_proto::journal::event::Kind;
use cogwheel_proto::journal::planned::Source;
use cogwheel_proto::journal::{
    Agent, ApprovalRelayed, Cut, DirectorPlan, Errand, Executor, Extras, Figures, Model, ModelFailed, Node, NodeKind,
    Omission, Planned, Role, RunStarted, Tally,
};
use cogwheel_proto::v1::ModelWait;
use serde_json::Value;
use uuid::Uuid;

use super::{
    Call, ClientTools, Guarding, Hold, Keys, Recalling, Round, Stage, Steering, Step, ToolCall, Turn, Workflow,
};
use crate::content::message::OutputSchema;
use crate::graph::plans;
use crate::toolbox::Approver;

/// How often a failed step may send a run back to the director.
pub(crate) const MAX_REPLANS: usize = 3;
const CRASHES_OF_A_SUSPECT: u32 = 2;
/// What a run keeps of its results in memory.
const MAX_RESULT_BYTES: usize = 40 << 20;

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

/// The failed tries of the current model call, with its present model.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Retries {
    pub(crate) failed: u32,
    /// Those of them whose reply broke off, and was paid for.
    pub(crate) broken: u32,
    pub(crate) give_up_at_ms: i64,
    /// Of the latest.
    pub(crate) code: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Run {
    pub turn: Turn,
    pub agent: Arc<Agent>,
    pub started_at_ms: i64,
    pub node: String,
    pub(crate) nodes_entered: u32,
    /// The message's, without what went to `turn` and to the thread.
    pub(crate) extras: Arc<Extras>,
    pub(super) context: Option<Arc<Value>>,
    pub(super) client_tools: ClientTools,
    pub(crate) steering: Steering,
    /// What tool servers gave as instructions, once they have been asked.
    pub(crate) briefing: Option<Arc<str>>,
    pub(crate) recalling: Recalling,
    pub(crate) keys: Keys,
    pub(crate) guarding: Guarding,
    pub(crate) inference: Inference,
    /// Of the latest model request.
    pub(crate) role: Role,
    /// What the compactor was last asked to summarise.
    pub(crate) cut: Cut,
    pub(crate) compacted: bool,
    pub(crate) retries: Option<Retries>,
    pub(crate) fell_back: bool,
    /// While it asks its fallback model: until when the current call may turn to the run's own again.
    pub(crate) may_return_until_ms: i64,
    /// How often in a row the provider has said that the context is too long.
    pub(crate) overflows: u32,
    /// How much of the conversation a request may hold, since the provider said so.
    pub(crate) room: Option<usize>,
    pub(crate) omits_rejected_turns: bool,
    /// Why the model's last reply could not be used.
    pub(crate) rejection: Option<String>,
    pub(crate) calls_opened: u32,
    pub(crate) workflow: Workflow,
    step_cost: usize,
    /// Owners that died since the run last made progress.
    pub(crate) crashes: u32,
    /// The calls of sub-agents whose wait for a person has been announced. One may wait again, with a new deadline.
    relayed: BTreeSet<(CallId, i64)>,
    suspended: bool,
    usage: Tally,
    pub(crate) bill: super::bill::Bill,
    /// The part of its tokens that sub-agents reported.
    pub(super) tokens_below: u64,
    result_bytes: usize,
}

impl Run {
    pub(super) fn new(started: &RunStarted, agent: Arc<Agent>, started_at_ms: i64) -> Self {
        let run_id = Uuid::from_slice(&started.run_id).unwrap_or_default();
        let mut turn = Turn { run_id, text: started.text.clone(), ..Turn::default() };
        let extras = started.extras.as_ref().map(|extras| {
            turn.attachments.clone_from(&extras.attachments);
            Extras {
                output_schema_json: extras.output_schema_json.clone(),
                dashboard_json: extras.dashboard_json.clone(),
                instructions: extras.instructions.clone(),
                errand: extras.errand,
                parent: extras.parent.clone(),
                has_no_user: extras.has_no_user,
                is_reminder: extras.is_reminder,
                is_continuation: extras.is_continuation,
                context_json: extras.context_json.clone(),
                client_tools: extras.client_tools.clone(),
                ..Extras::default()
            }
        });
        let (guarding, mut workflow) = (Guarding::of(&agent), Workflow::default());
        workflow.set_payload(started.extras.as_ref().map_or("", |extras| &extras.input_json));
        Self {
            turn,
            step_cost: super::steps::step_cost(&agent),
            agent,
            guarding,
            workflow,
            started_at_ms,
            context: extras.as_ref().and_then(|extras| extras.context_json.parse().ok()).map(Arc::new),
            extras: extras.unwrap_or_default().into(),
            ..Self::default()
        }
    }

    pub fn tally(&self) -> Tally {
        let count = |steps: usize| u32::try_from(steps).unwrap_or(u32::MAX);
        if crate::graph::has_steps(&self.agent) {
            let steps_done = self.workflow.steps_done;
            return Tally {
                steps_done,
                steps_total: steps_done.saturating_add(count(self.workflow.steps_left())),
                ..self.usage
            };
        }
        let done = self.turn.steps().filter(|step| step.outcome().is_some()).count();
        // Steps that a later plan replaced will never run.
        let latest = self.turn.rounds.last().map_or(&[][..], |round| &round.steps);
        let left = latest.iter().filter(|step| step.outcome().is_none()).count();
        Tally { steps_done: count(done), steps_total: count(done + left), ..self.usage }
    }

    /// The calls that are open or running in a proxy.
    pub fn outstanding_calls(&self) -> impl Iterator<Item = ToolCall> {
        self.calls_in_proxies().filter_map(|call| self.open_call(call.number))
    }

    /// Whether that attempt is one of the [`Self::outstanding_calls`].
    pub fn is_outstanding(&self, id: CallId, attempt: u32) -> bool {
        self.calls_in_proxies().any(|call| self.call_id(call.number) == id && call.attempt == attempt)
    }

    fn calls_in_proxies(&self) -> impl Iterator<Item = &Call> {
        let calls = self.running_calls().map(|(_, call)| call);
        calls.filter(|call| call.stage() == Stage::Executing(Executor::Proxy) && !call.is_paused())
    }

    pub fn open_call(&self, number: u32) -> Option<ToolCall> {
        self.running_call(number).map(|(step, call)| ToolCall {
            id: self.call_id(number),
            attempt: call.attempt,
            stage: call.stage(),
            hold: call.hold,
            tool: self.tool_of(step, call).into(),
            target: call.target.clone().unwrap_or_default(),
            args_json: call.args_json.clone(),
            approved_by: call.approved_by.clone(),
            // A guard waits for nobody, and no output guard can check a question in the middle of a call.
            may_ask: !self.guarding.is_asking && self.output_guard().is_none(),
            answers: call.answers().map(Box::new),
            consent: call.consent.clone(),
        })
    }

    /// Whether no model, proxy or read is at work for it, so that nothing happens until a timer or mail comes.
    pub fn is_dormant(&self) -> bool {
        self.inference != Inference::Requested && self.calls_in_proxies().next().is_none() && self.lookup().is_none()
    }

    /// The held calls whose deadline has come, and their tools' questions.
    pub fn overdue_holds(&self, now_ms: i64) -> Vec<CallId> {
        let overdue = self.timed_calls().filter(|&(_, deadline_ms)| deadline_ms <= now_ms);
        let numbers = overdue.flat_map(|(call, _)| call.open_questions().chain([call.number]));
        numbers.map(|number| self.call_id(number)).collect()
    }

    /// Roughly how much of it one step may have to read.
    pub fn bytes_to_read(&self) -> usize {
        self.turn.weight()
            + self.workflow.bytes
            + self.step_cost
            + self.callers_bytes()
            + self.extras.output_schema_json.as_deref().map_or(0, OutputSchema::cost)
    }

    /// Present while it waits out a model's failure.
    pub fn model_wait(&self) -> Option<ModelWait> {
        let (Inference::BackingOff { until_ms }, Some(retries)) = (self.inference, &self.retries) else { return None };
        let give_up_at_ms = if self.may_return_until_ms > 0 { self.may_return_until_ms } else { retries.give_up_at_ms };
        Some(ModelWait { code: retries.code.clone(), retry_at_ms: until_ms, give_up_at_ms })
    }

    /// With those that its sub-agents have reported.
    pub(crate) fn tokens(&self) -> u64 {
        self.usage.input_tokens.saturating_add(self.usage.output_tokens)
    }

    /// What the message adds to the agent's prompt.
    pub fn instructions(&self) -> &str {
        &self.extras.instructions
    }

    pub fn is_reminder(&self) -> bool {
        self.extras.is_reminder
    }

    pub(crate) fn errand(&self) -> Errand {
        self.extras.errand()
    }

    pub(crate) fn model_for(&self, node: &str) -> Option<&Model> {
        self.agent.fallback_model.as_ref().filter(|_| self.fell_back).or_else(|| model_of(&self.agent, node))
    }

    /// The model that the current node asks or, if it asks none, the one that plans.
    pub(crate) fn model(&self) -> Option<&Model> {
        let asks = |node: &&Node| plans(node.kind()) || matches!(node.kind(), NodeKind::Interpreter | NodeKind::Prompt);
        self.model_for(&self.current_node().filter(asks).or_else(|| planner_of(&self.agent))?.id)
    }

    pub(crate) fn nodes(&self) -> &[Node] {
        self.agent.pinned_graph.as_ref().map_or(&[], |graph| &graph.nodes)
    }

    pub(crate) fn current_node(&self) -> Option<&Node> {
        self.nodes().iter().find(|node| node.id == self.node)
    }

    /// Whether a figure without a source is now kept out of the answer.
    pub(crate) fn enforces_figures(&self) -> bool {
        match self.agent.figures() {
            Figures::Off | Figures::Warn => false,
            Figures::Enforce => !self.turn.rounds.is_empty(),
            Figures::Always => true,
        }
    }

    pub(crate) fn has_relayed(&self, relay: &ApprovalRelayed) -> bool {
        self.relayed.contains(&relayed_call(relay))
    }

    /// The held calls with their deadlines. A review needs none, as it ends with its model call.
    pub(crate) fn timed_calls(&self) -> impl Iterator<Item = (&Call, i64)> {
        let calls = self.running_calls().filter(|(_, call)| call.stage() != Stage::Gate(Approver::Reviewer));
        calls.filter_map(|(_, call)| Some((call, call.hold?.deadline_ms)))
    }

    /// Whether so many owners have died with it that further deaths must be known to be its doing.
    pub fn is_suspect(&self) -> bool {
        self.crashes >= CRASHES_OF_A_SUSPECT
    }

    /// Whether its last owner let go on purpose.
    pub fn is_suspended(&self) -> bool {
        self.suspended
    }

    pub(crate) fn awaits(&self, id: CallId) -> bool {
        self.turn.run_id == id.run_id && (self.running_call(id.number).is_some() || self.asker_of(id.number).is_some())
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
        // A round that was carried into the run is a model's, even while the run stands at its guard.
        let is_own_round = matches!(event, Kind::Planned(Planned { source: Some(Source::Own(_)), .. }));
        self.guarding.is_asking |= is_own_round && self.is_at_guard();
        self.keep_bill(event);
        match event {
            Kind::Carried(carried) => self.carry(carried),
            Kind::Recalled(recalled) => self.recalling.record(recalled),
            Kind::Steered(steered) => self.steer(steered),
            Kind::SteeringRead(read) => self.read_steering(&read.text),
            Kind::GuardAnswered(answered) => self.guard_answered(answered),
            Kind::MessagePassed(_) => self.guarding.holds_message = false,
            Kind::DraftWritten(draft) => self.turn.response.push_str(&draft.text),
            Kind::DraftDropped(_) => (self.turn.response, self.guarding.holds_answer) = (String::new(), false),
            Kind::NodeEntered(entered) => {
                (self.node, self.nodes_entered) = (entered.node.clone(), self.nodes_entered + 1);
                self.workflow.enter_node();
            }
            Kind::StepStarted(started) => self.start_workflow_step(started),
            Kind::StepEnded(ended) => self.end_workflow_step(ended),
            Kind::ItemEnded(ended) => self.workflow.end_item(ended),
            Kind::UndoOwed(undo) => self.workflow.owe(undo),
            Kind::Halted(halted) => {
                (self.workflow.halt, self.crashes) = (Some(halted.clone()), 0);
                self.stop_asking();
            }
            Kind::ModelRequested(requested) => {
                (self.inference, self.role) = (Inference::Requested, requested.role());
                self.cut = requested.cut.unwrap_or_default();
            }
            Kind::ModelReplied(replied) => {
                (self.inference, self.retries, self.crashes) = (Inference::Idle, None, 0);
                self.may_return_until_ms = 0;
                self.rejection.clone_from(&replied.rejection);
                if self.role == Role::Node {
                    self.overflows = 0;
                }
                self.count(Tally {
                    model_calls: 1,
                    input_tokens: replied.input_tokens,
                    output_tokens: replied.output_tokens,
                    cached_tokens: replied.cached_tokens,
                    reasoning_tokens: replied.reasoning_tokens,
                    cost: replied.cost,
                    estimated_calls: replied.is_estimate.into(),
                    ..Tally::default()
                });
            }
            Kind::ModelFailed(failure) => self.prepare_next_try(failure),
            Kind::OutputWritten(written) => self.turn.response.push_str(&written.text),
            Kind::AnswerReplay(replay) => self.turn.replay = Some(replay.clone()),
            Kind::OutputReset(_) => {
                self.turn.response.clear();
                self.close_output();
            }
            Kind::Planned(planned) => self.turn.rounds.push(Round::new(
                planned.source.clone().unwrap_or(Source::Director(DirectorPlan::default())),
                (planned.steps.iter().cloned())
                    .map(|step| Step {
                        id: step.id,
                        tool: step.tool,
                        planned_args: step.args,
                        title: step.title,
                        call: None,
                    })
                    .collect(),
            )),
            Kind::CallOpened(opened) => {
                self.calls_opened = self.calls_opened.max(opened.number);
                let args_json = opened.hidden_args_json.as_ref().unwrap_or(&opened.args_json).clone();
                let (number, target) = (opened.number, opened.target.clone());
                let held_question = opened.held_question.clone().map(Box::new);
                self.start_step(
                    opened.step,
                    Call { number, attempt: 1, args_json, target, held_question, ..Call::default() },
                );
            }
            Kind::CallHeld(held) => {
                if let Some(call) = self.running_call_mut(held.number) {
                    call.hold = Some(Hold { awaited: held.awaited(), deadline_ms: held.deadline_ms });
                    call.consent = held.consent.clone().map(Box::new);
                }
            }
            Kind::ConsentGiven(given) => self.running_call_mut(given.number).into_iter().for_each(Call::take_consent),
            Kind::ToolAsked(asked) => self.tool_asked(asked),
            Kind::ToolAnswered(answered) => self.tool_answered(answered),
            Kind::CallDecided(decided) => {
                if let Some(call) = self.running_call_mut(decided.number) {
                    (call.hold, call.approved_by) = (None, decided.approved.then(|| decided.by.clone()));
                    if let Some(ruled) = &decided.ruled_args_json {
                        (call.args_json, call.edited_args_json) = (ruled.clone(), decided.args_json.clone());
                    }
                }
            }
            Kind::ApprovalRelayed(relay) => _ = self.relayed.insert(relayed_call(relay)),
            Kind::UsageAdded(added) => {
                let before = self.tokens();
                self.count(added.usage.unwrap_or_default());
                self.tokens_below += if added.by_sub_agent { self.tokens() - before } else { 0 };
            }
            Kind::Compacted(compacted) => {
                self.compacted = true;
                self.turn.compacted_rounds = compacted.cut.unwrap_or_default().rounds_before as usize;
            }
            Kind::Briefed(_) => {
                self.briefing = Some(self.turn.rounds.pop().map(briefing_in).unwrap_or_default().into())
            }
            Kind::CallReopened(reopened) => {
                if let Some(call) = self.running_call_mut(reopened.number) {
                    call.attempt = reopened.attempt;
                }
            }
            Kind::CallClosed(closed) => {
                self.crashes = 0;
                if let Some(call) = self.running_call_mut(closed.number) {
                    call.close(closed);
                    let executor = call.target.as_ref().map(|target| target.executor());
                    self.turn.rounds.last_mut().into_iter().for_each(|round| round.after_call_by(executor));
                }
                self.result_bytes += closed.content.len() + closed.structured_json.as_ref().map_or(0, String::len);
                if self.result_bytes > MAX_RESULT_BYTES {
                    self.result_bytes = self.turn.cut_results(MAX_RESULT_BYTES);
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
                self.recalling.drop_texts();
                self.close_output();
            }
            Kind::Resumed(resumed) => {
                self.crashes += u32::from(resumed.suspect);
                self.suspended = false;
            }
            Kind::RunStarted(_)
            | Kind::RunEnded(_)
            | Kind::StateChanged(_)
            | Kind::Noted(_)
            | Kind::Exchanged(_)
            | Kind::ControlsShown(_) => {}
        }
    }

    fn count(
        &mut self,
        Tally {
            model_calls, input_tokens, output_tokens, cached_tokens, reasoning_tokens, cost, estimated_calls, ..
        }: Tally,
    ) {
        self.usage.cost = self.usage.cost.into_iter().chain(cost).reduce(u64::saturating_add);
        self.usage.estimated_calls = self.usage.estimated_calls.saturating_add(estimated_calls);
        self.usage.model_calls = self.usage.model_calls.saturating_add(model_calls);
        self.usage.input_tokens = self.usage.input_tokens.saturating_add(input_tokens);
        self.usage.output_tokens = self.usage.output_tokens.saturating_add(output_tokens);
        self.usage.cached_tokens = self.usage.cached_tokens.saturating_add(cached_tokens);
        self.usage.reasoning_tokens = self.usage.reasoning_tokens.saturating_add(reasoning_tokens);
    }

    fn prepare_next_try(&mut self, failure: &ModelFailed) {
        self.inference = Inference::BackingOff { until_ms: failure.retry_at_ms };
        match failure.omission() {
            Omission::History => {
                self.overflows += 1;
                self.room = failure.room_bytes.and_then(|bytes| bytes.try_into().ok());
            }
            Omission::RejectedTurns => self.omits_rejected_turns = true,
            Omission::None => {
                if failure.falls_back || failure.returns {
                    (self.fell_back, self.retries, self.overflows, self.room) = (failure.falls_back, None, 0, None);
                    self.may_return_until_ms = if failure.falls_back { failure.give_up_at_ms } else { 0 };
                }
                if !failure.falls_back {
                    let retries = self.retries.get_or_insert_default();
                    retries.failed += 1;
                    retries.broken += u32::from(failure.code == "model_interrupted");
                    (retries.give_up_at_ms, retries.code) = (failure.give_up_at_ms, failure.code.clone());
                }
            }
        }
    }

    pub(super) fn stop_asking(&mut self) {
        (self.inference, self.retries, self.rejection, self.may_return_until_ms) = (Inference::Idle, None, None, 0);
    }

    fn close_output(&mut self) {
        if self.inference == Inference::Requested {
            self.inference = Inference::Idle;
        }
    }

    fn start_step(&mut self, index: u32, call: Call) {
        if let Some(step) = self.turn.rounds.last_mut().and_then(|round| round.steps.get_mut(index as usize)) {
            if let Some(earlier) = &step.call {
                self.workflow.replace_call(earlier.number, call.number);
            }
            step.call = Some(call);
        }
    }

    pub(super) fn running_call_mut(&mut self, number: u32) -> Option<&mut Call> {
        let mut calls = self.turn.rounds.last_mut()?.steps.iter_mut().filter_map(|step| step.call.as_mut());
        calls.find(|call| call.number == number && call.outcome.is_none())
    }
}

/// The model that reads the user's messages. A remote agent has none.
pub fn planning_model(agent: &Agent) -> Option<&Model> {
    model_of(agent, &planner_of(agent)?.id)
}

fn planner_of(agent: &Agent) -> Option<&Node> {
    agent.pinned_graph.as_ref()?.nodes.iter().find(|node| plans(node.kind()) || node.kind() == NodeKind::Prompt)
}

pub(super) fn model_of<'a>(agent: &'a Agent, node: &str) -> Option<&'a Model> {
    let own = agent.node_models.iter().find(|own| own.node == node);
    own.and_then(|own| own.model.as_ref()).or(agent.model.as_ref())
}

fn relayed_call(relay: &ApprovalRelayed) -> (CallId, i64) {
    let run_id = Uuid::from_slice(&relay.run_id).unwrap_or_default();
    let (number, deadline_ms) = relay.held.as_ref().map_or((0, 0), |held| (held.number, held.deadline_ms));
    (CallId { run_id, number }, deadline_ms)
}

fn briefing_in(round: Round) -> String {
    let texts = round.steps.iter().map(|step| match step.outcome().filter(|_| step.succeeded()) {
        Some(outcome) => outcome.content.clone(),
        None => format!("[The instructions of {} could not be read.]", step.tool),
    });
    texts.collect::<Vec<_>>().join("\n\n")
}
