//! The rows and posts that carry out the effects of an entry, and are committed with it.

use std::time::Duration;

use bytes::Bytes;
use cogwheel_engine::memories::Changes;
use cogwheel_engine::state::{Run, Stage};
use cogwheel_engine::{Decision, ToolCall, UserMessage, carry, graph, version_needed};
use cogwheel_proto::Person;
use cogwheel_proto::journal::{Agent, ApprovalRelayed, CallHeld, Ending, Executor, Parent, RunStarted};
use cogwheel_proto::outbox::duty::Kind;
use cogwheel_proto::outbox::{
    AnswerPeer, AskPeer, CallWebhook, CancelChild, DeleteThread, Detach, RelayApproval, Remind, ReportDetached,
    StartChild,
};
use cogwheel_resources::{AgentSpec, Memory, WebhookEvent};
use cogwheel_store::{Append, Awaits, OpenCall, RunStatus};
use prost::Message;
use serde_json::Value;
use uuid::Uuid;

use super::Scheduler;
use crate::stored;
use crate::triggers::UNTRUSTED;

/// Who waits for a run that no client sent, and what else follows a run's end.
#[derive(Default)]
pub(crate) struct Ties {
    pub(crate) parent: Option<Parent>,
    /// It stands in for the applied agent, for one step of the parent's.
    pub(crate) own_agent: Option<Agent>,
    pub(crate) answer: Option<AnswerPeer>,
    /// The run whose call this one only waits to make.
    pub(crate) detached_by: Option<Uuid>,
    pub(crate) delete_thread_after_ms: Option<u64>,
}

impl Scheduler {
    /// What is posted when a run that answers a message ends.
    pub(crate) fn epilogue(&self, namespace: &str, agent: &str, ties: &Ties) -> Option<Bytes> {
        let parent_run_id = ties.parent.as_ref().map(|parent| parent.run_id.clone()).unwrap_or_default();
        let is_agents_own = ties.own_agent.is_none() && ties.detached_by.is_none();
        let has_webhook = is_agents_own && self.agent_has(namespace, agent, |spec| spec.webhook.is_some());
        let duties = [
            ties.parent.clone().map(Kind::ReportToParent),
            ties.answer.clone().map(Kind::AnswerPeer),
            ties.detached_by.map(|run| Kind::ReportDetached(ReportDetached { run_id: run.into() })),
            has_webhook.then_some(Kind::CallWebhook(CallWebhook { waiting: None, parent_run_id })),
            ties.delete_thread_after_ms.map(|after_ms| Kind::DeleteThread(DeleteThread { after_ms })),
        ];
        duties.iter().any(Option::is_some).then(|| stored::encode_post(duties.into_iter().flatten()))
    }

    /// Whether the end of any run of the agent is likely to post something. A wrong no only leaves that to the poll.
    pub(super) fn may_have_epilogue(&self, namespace: &str, agent: &Agent) -> bool {
        self.agent_has(namespace, &agent.name, |spec| spec.webhook.is_some() || !spec.inbound.is_empty())
    }

    /// The calls that a run's first entry opens. `None` if it does more than an accept can commit.
    pub(crate) fn calls_of_opening(decision: &Decision, run: &Run) -> Option<Vec<OpenCall>> {
        let Decision { effects, charges, .. } = decision;
        let are_proxys = effects.waiting.iter().all(|call| call.stage == Stage::Executing(Executor::Proxy));
        let only_calls_tools =
            are_proxys && !effects.waiting.is_empty() && charges.is_empty() && effects.memories == Changes::default();
        let open = |call: &ToolCall| OpenCall::for_proxy(call.id.number, call.attempt, run.root());
        (run.turn.rounds.is_empty() || only_calls_tools && !run.is_halted())
            .then(|| effects.waiting.iter().map(open).collect())
    }

    /// `run` is the thread's, with the entry folded in.
    pub(super) fn add_decision(&self, append: &mut Append, decision: &Decision, namespace: &str, run: Option<&Run>) {
        let Decision { entry, effects, .. } = decision;
        if !entry.events.is_empty() {
            (append.entry, append.journal_version) = (Some(entry.encode_to_vec().into()), version_needed(entry));
        }
        (append.starts, append.ends) = (effects.starts, effects.ends.map(status_of));
        append.has_problems = decision.ends_with_problems;
        append.closed.clone_from(&effects.closed);
        append.joins.clone_from(&effects.joins);
        append.takes_cancel = effects.takes_cancel;
        let Some(run) = run else { return };
        let mut duties: Vec<_> =
            effects.relayed.iter().filter_map(|it| self.announce(namespace, run, it.clone())).collect();
        for call in &effects.waiting {
            let (number, held) = (call.id.number, held(call));
            let (awaits, duty, farewell) = match call.stage {
                Stage::Gate(_) | Stage::Consent | Stage::Executing(Executor::Person | Executor::Client) => {
                    let awaits =
                        if held.awaited().person() == Some(Person::Admin) { Awaits::Admin } else { Awaits::Owner };
                    (awaits, self.ask_person(namespace, run, held.clone()), None)
                }
                Stage::Executing(Executor::Proxy) => {
                    append.opened.push(OpenCall {
                        is_undo: run.is_halted(),
                        ..OpenCall::for_proxy(number, call.attempt, run.root())
                    });
                    continue;
                }
                // The thread's own wake-up ends it, or its owner's read.
                Stage::Executing(Executor::Timer | Executor::Memory) => continue,
                Stage::Executing(Executor::Agent) => {
                    let start = self.start_child(namespace, call, run);
                    (Awaits::Agent, Some(start), Some(Kind::CancelChild(CancelChild { number })))
                }
                // It needs no farewell: while the peer has a task, this very post watches the call.
                Stage::Executing(Executor::Peer) => (Awaits::Agent, Some(ask_peer(call, held.deadline_ms)), None),
                Stage::Executing(Executor::Runtime) => (Awaits::Agent, Some(remind(call, run)), None),
                Stage::Executing(Executor::Detacher) => (Awaits::Agent, Some(detach(call, run)), None),
            };
            duties.extend(duty);
            let (timeout, request) = (until(held.deadline_ms, entry.at_ms), held.encode_to_vec().into());
            let farewell = farewell.map(|duty| stored::encode_post([duty]));
            let first_attempt = OpenCall::for_proxy(number, 1, run.root());
            append.opened.push(OpenCall { awaits, timeout, request, farewell, ..first_attempt });
        }
        append.posts = duties.into_iter().map(|duty| stored::encode_post([duty])).collect();
    }

    fn start_child(&self, namespace: &str, call: &ToolCall, run: &Run) -> Kind {
        let (parent, agent) = (Some(run.as_parent(call.id.number)), call.target.tool.clone());
        let (own_agent, output_schema_json) = run.errand_of_call(call.id.number);
        let is_newer = |spec: &AgentSpec| {
            !spec.steps.is_empty()
                || spec.memory == Memory::User
                || spec.guards.input.is_some()
                || spec.guards.output.is_some()
                || spec.canary.is_some()
        };
        // A step's own agent has the warning in its prompt.
        let is_untrusted = own_agent.is_none() && run.instructions() == UNTRUSTED;
        let needs_this_release = is_untrusted
            || run.context().is_some()
            || parent.as_ref().is_some_and(|parent| !parent.output_guard.is_empty())
            || graph::has_steps(&run.agent)
            || self.agent_has(namespace, &agent, is_newer);
        let (text, context_json) = (text_of(call), run.context_json().into());
        let start = StartChild { parent, agent, text, output_schema_json, own_agent, is_untrusted, context_json };
        if needs_this_release { Kind::StartNewerChild(start) } else { Kind::StartChild(start) }
    }

    /// Clients follow only the root, so a sub-agent's request goes by way of that.
    fn ask_person(&self, namespace: &str, run: &Run, held: CallHeld) -> Option<Kind> {
        match run.parent() {
            Some(_) => Some(Kind::RelayApproval(RelayApproval { root_run_id: run.root().into(), held: Some(held) })),
            None => self.announce(namespace, run, ApprovalRelayed { run_id: run.root().into(), held: Some(held) }),
        }
    }

    fn announce(&self, namespace: &str, run: &Run, waiting: ApprovalRelayed) -> Option<Kind> {
        let wants = |spec: &AgentSpec| spec.webhook.as_ref().is_some_and(|hook| hook.wants(WebhookEvent::Waiting));
        // The post may be retried for a day, and so keeps nothing that an erasure would have to remove.
        let held = waiting.held.map(|held| CallHeld { number: held.number, ..CallHeld::default() });
        let call = CallWebhook { waiting: Some(ApprovalRelayed { held, ..waiting }), parent_run_id: Vec::new() };
        // A canary's run is told to the webhook of the agent that it stands in for. The outbox sees which that is.
        let is_wanted = self.agent_has(namespace, &run.agent.name, wants)
            || self.catalogue.current().mains_of(namespace, &run.agent.name).any(wants);
        is_wanted.then_some(Kind::CallWebhook(call))
    }

    fn agent_has(&self, namespace: &str, agent: &str, test: impl Fn(&AgentSpec) -> bool) -> bool {
        self.catalogue.current().agent_spec(namespace, agent).is_ok_and(test)
    }
}

/// What whoever is awaited is shown.
fn held(call: &ToolCall) -> CallHeld {
    let Some(hold) = call.hold else { return CallHeld::default() };
    let (tool, args_json, consent) = (call.tool.clone(), call.args_json.clone(), call.consent.as_deref().cloned());
    let (number, awaited) = (call.id.number, hold.awaited.into());
    CallHeld { number, awaited, deadline_ms: hold.deadline_ms, tool, args_json, consent }
}

fn ask_peer(call: &ToolCall, deadline_ms: i64) -> Kind {
    let (number, agent) = (call.id.number, call.target.tool.clone());
    Kind::CallPeer(AskPeer { number, agent, text: text_of(call), deadline_ms, ..AskPeer::default() })
}

fn remind(call: &ToolCall, run: &Run) -> Kind {
    let (number, time_zone) = (call.id.number, run.agent.time_zone.clone());
    Kind::Remind(Remind { number, time_zone, has_no_user: run.has_no_user(), follows_reminder: run.is_reminder() })
}

fn detach(call: &ToolCall, run: &Run) -> Kind {
    let UserMessage { text, extras } = carry::detached(run, call);
    Kind::Detach(Detach { number: call.id.number, message: Some(RunStarted { text, extras, ..RunStarted::default() }) })
}

fn text_of(call: &ToolCall) -> String {
    call.args_json.parse::<Value>().unwrap_or_default()["text"].as_str().unwrap_or_default().into()
}

pub(super) fn until(at_ms: i64, now_ms: i64) -> Duration {
    Duration::from_millis(at_ms.saturating_sub(now_ms).try_into().unwrap_or(0))
}

pub(super) fn status_of(ending: Ending) -> RunStatus {
    match ending {
        Ending::Done => RunStatus::Done,
        Ending::Failed => RunStatus::Failed,
        Ending::Cancelled => RunStatus::Cancelled,
    }
}
