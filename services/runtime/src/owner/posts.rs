//! Which posts go into the commits of a run.

use bytes::Bytes;
use cogwheel_engine::state::Run;
use cogwheel_proto::journal::{ApprovalRelayed, Awaited, CallHeld, Entry, Parent, event};
use cogwheel_proto::outbox::duty::Kind;
use cogwheel_proto::outbox::{AnswerPeer, AskPeer, CallWebhook, CancelChild, Duty, Post, RelayApproval, StartChild};
use cogwheel_resources::{AgentSpec, WebhookEvent};
use cogwheel_store::Append;
use prost::Message;
use serde_json::Value;

use super::Scheduler;

/// Who waits for a run that no client sent.
#[derive(Default)]
pub(crate) struct Ties {
    pub(crate) parent: Option<Parent>,
    pub(crate) answer: Option<AnswerPeer>,
}

impl Scheduler {
    /// What is posted when a run that answers a message ends.
    pub(crate) fn epilogue(&self, namespace: &str, agent: &str, ties: &Ties) -> Option<Bytes> {
        let parent_run_id = ties.parent.as_ref().map(|parent| parent.run_id.clone()).unwrap_or_default();
        let has_webhook = self.agent_has(namespace, agent, |spec| spec.webhook.is_some());
        let duties = [
            ties.parent.clone().map(Kind::ReportToParent),
            ties.answer.clone().map(Kind::AnswerPeer),
            has_webhook.then_some(Kind::CallWebhook(CallWebhook { waiting: None, parent_run_id })),
        ];
        duties.iter().any(Option::is_some).then(|| encode_post(duties.into_iter().flatten()))
    }

    /// Whether the run's end is likely to post something. A wrong no only leaves that to the poll.
    pub(super) fn may_have_epilogue(&self, namespace: &str, run: &Run) -> bool {
        run.parent().is_some()
            || self.agent_has(namespace, &run.agent.name, |spec| spec.webhook.is_some() || !spec.inbound.is_empty())
    }

    /// `append` already has the entry's waits, and `run` has the entry folded in.
    pub(super) fn add_posts(&self, append: &mut Append, entry: &Entry, namespace: &str, run: &Run) {
        let announce = |waiting: ApprovalRelayed| {
            let wants = |spec: &AgentSpec| spec.webhook.as_ref().is_some_and(|hook| hook.wants(WebhookEvent::Waiting));
            let call = CallWebhook { waiting: Some(waiting), parent_run_id: Vec::new() };
            self.agent_has(namespace, &run.agent.name, wants).then_some(Kind::CallWebhook(call))
        };
        for event in entry.events.iter().filter_map(|event| event.kind.as_ref()) {
            let duty = match event {
                event::Kind::ApprovalRelayed(relayed) => announce(relayed.clone()),
                event::Kind::CallHeld(held) => match (held.awaited(), run.parent()) {
                    (Awaited::Owner | Awaited::Admin, None) => {
                        announce(ApprovalRelayed { run_id: run.turn.run_id.into(), held: Some(held.clone()) })
                    }
                    (Awaited::Owner | Awaited::Admin, Some(parent)) => {
                        let root_run_id = parent.root_run_id.clone();
                        Some(Kind::RelayApproval(RelayApproval { root_run_id, held: Some(held.clone()) }))
                    }
                    (Awaited::Agent, _) => {
                        for wait in append.waits.iter_mut().filter(|wait| wait.number == held.number) {
                            wait.farewell = Some(encode_post([Kind::CancelChild(CancelChild { number: held.number })]));
                        }
                        start_child(held, run)
                    }
                    // It needs no farewell: while the peer has a task, this very post watches the wait.
                    (Awaited::Peer, _) => ask_peer(held, run),
                    (Awaited::Reviewer, _) => None,
                },
                _ => None,
            };
            append.posts.extend(duty.map(|duty| encode_post([duty])));
        }
    }

    fn agent_has(&self, namespace: &str, agent: &str, test: impl Fn(&AgentSpec) -> bool) -> bool {
        self.catalogue.current().agent_spec(namespace, agent).is_ok_and(test)
    }
}

pub(crate) fn encode_post(kinds: impl IntoIterator<Item = Kind>) -> Bytes {
    let duties = kinds.into_iter().map(|kind| Duty { kind: Some(kind), ..Duty::default() });
    Post { duties: duties.collect() }.encode_to_vec().into()
}

fn start_child(held: &CallHeld, run: &Run) -> Option<Kind> {
    let (agent, text) = addressee_and_text(held, run)?;
    let run_id: Vec<u8> = run.turn.run_id.into();
    let (root_run_id, depth) = run.parent().map_or((run_id.clone(), 0), |own| (own.root_run_id.clone(), own.depth));
    let parent = Parent { run_id, number: held.number, root_run_id, depth: depth + 1 };
    Some(Kind::StartChild(StartChild { parent: Some(parent), agent, text }))
}

fn ask_peer(held: &CallHeld, run: &Run) -> Option<Kind> {
    let (agent, text) = addressee_and_text(held, run)?;
    Some(Kind::AskPeer(AskPeer {
        number: held.number,
        agent,
        text,
        deadline_ms: held.deadline_ms,
        ..AskPeer::default()
    }))
}

fn addressee_and_text(held: &CallHeld, run: &Run) -> Option<(String, String)> {
    let call = run.turn.steps().rev().filter_map(|step| step.call.as_ref()).find(|call| call.number == held.number)?;
    let args: Value = serde_json::from_str(&call.args_json).unwrap_or_default();
    Some((call.target.as_ref()?.tool.clone(), args["text"].as_str().unwrap_or_default().to_owned()))
}
