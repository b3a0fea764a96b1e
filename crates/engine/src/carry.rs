//! Messages that carry one run's work into another: a retry, and the two runs around a detached approval.

use std::collections::{BTreeMap, BTreeSet};

use cogwheel_proto::journal::event::Kind;
use cogwheel_proto::journal::planned::Source;
use cogwheel_proto::journal::{
    Agent, CallStatus, Carried, Compacted, DirectorPlan, DraftWritten, Errand, Event, Extras, Graph, MessagePassed,
    NativeCalls, Node, NodeKind, Planned, PlannedStep, RunStarted, StepStatus,
};

use crate::content::message::UserMessage;
use crate::content::text::excerpt;
use crate::graph::has_node;
use crate::state::{Run, ToolCall};

/// Why a run cannot be retried, as the end of a sentence.
pub type Obstacle = &'static str;

/// `events` are all those of a failed run of `agent`.
pub fn retry(agent: &Agent, events: Vec<Kind>) -> Result<UserMessage, Obstacle> {
    let Some(Kind::RunStarted(started)) = events.first().cloned() else { return Err("its start cannot be read") };
    let RunStarted { run_id, text, extras, .. } = *started;
    // Its text alone would have every call made again.
    if extras.as_ref().is_some_and(|it| it.is_continuation) && !events.iter().any(|it| matches!(it, Kind::Carried(_))) {
        return Err("it ended before it had taken up the earlier run's work");
    }
    let mut extras = Extras { is_continuation: true, retold_turn: None, ..extras.unwrap_or_default() };
    if extras.parent.is_some() || extras.errand() != Errand::Answer {
        return Err("it answered no client's message");
    }
    let mut carried = Carried { replaces_run_id: run_id, ..Carried::default() };
    match last_stop(agent, &events) {
        Some((_, NodeKind::Peer)) => return Err("its remote agent may have taken the message already"),
        // Its message has yet to be taken, so only what it was itself given is carried.
        None | Some((_, NodeKind::Input | NodeKind::InputGuard)) => {
            let given = events.into_iter().filter(|event| matches!(event, Kind::Carried(_)));
            carried.events = wrapped(flat(given));
        }
        Some((node, kind)) => {
            let draft = (kind == NodeKind::OutputGuard).then(|| draft_in(&events));
            let mut events = without_failure(agent, flat(events))?;
            let entered_last = events.iter().rposition(|it| matches!(it, Kind::NodeEntered(it) if it.node == node));
            let later = events.split_off(entered_last.map_or(0, |place| place + 1));
            events.extend(later.into_iter().filter(|event| !matches!(event, Kind::NodeEntered(_))).chain(draft));
            (carried.node, carried.events, extras.history) = (node, wrapped(events), None);
        }
    }
    Ok(UserMessage { text, extras: Some(Extras { carried: Some(carried), ..extras }) })
}

/// Starts a run that does nothing but `call`, which `run` has detached.
pub fn detached(run: &Run, call: &ToolCall) -> UserMessage {
    let node = Node { id: "approval".into(), kind: NodeKind::Tools.into(), ..Node::default() };
    let Agent { name, tool_servers, approval_timeout_seconds, .. } = &*run.agent;
    let agent = Agent {
        name: name.clone(),
        graph: node.id.clone(),
        pinned_graph: Some(Graph { nodes: vec![node], max_steps: 1, ..Graph::default() }),
        tool_servers: tool_servers.clone(),
        approval_timeout_seconds: *approval_timeout_seconds,
        // Its tool must not ask the user what it could not have asked in `run`.
        inherited_guard: run.output_guard().unwrap_or_default().into(),
        ..Agent::default()
    };
    // The round is later shown to the model as its own.
    let source = match has_node(&run.agent, NodeKind::Director) {
        true => Source::Director(DirectorPlan::default()),
        false => Source::Native(NativeCalls::default()),
    };
    let step = PlannedStep { tool: call.tool.clone(), args: call.args_json.clone(), ..PlannedStep::default() };
    let events = wrapped([Kind::Planned(Planned { steps: vec![step], source: Some(source) })]);
    let extras = Extras {
        own_agent: Some(agent),
        instructions: run.instructions().into(),
        context_json: run.context_json().into(),
        has_no_user: run.has_no_user(),
        is_continuation: true,
        carried: Some(Carried { events, ..Carried::default() }),
        ..Extras::default()
    };
    UserMessage { text: excerpt(&run.turn.request(), 2000).into(), extras: Some(extras) }
}

/// Brings the outcome of such a run, whose `events` these are, back to the conversation.
pub fn outcome(events: Vec<Kind>) -> Option<UserMessage> {
    let Kind::RunStarted(started) = events.first()?.clone() else { return None };
    let RunStarted { text, extras, .. } = *started;
    let of_call = flat(events).into_iter().filter(|it| !matches!(it, Kind::NodeEntered(_) | Kind::StateChanged(_)));
    // The words that it quotes have passed the input guard. A refusal or a cancel there would lose the outcome.
    let events = wrapped(of_call.chain([Kind::MessagePassed(MessagePassed {})]));
    let carried = Some(Carried { events, ..Carried::default() });
    let text = format!(
        "[This is no new message. A call that awaited approval has been decided, and its result follows. Tell the user \
         the outcome, and do not ask for that call again. They had asked: {text}]"
    );
    Some(UserMessage { text, extras: Some(Extras { carried, ..extras? }) })
}

/// The node at which to go on. An answer that failed its last checks is asked for again.
fn last_stop(agent: &Agent, events: &[Kind]) -> Option<(String, NodeKind)> {
    let failed_at_guard = events.iter().any(|event| match event {
        Kind::RunEnded(ended) => ended.failure.as_ref().is_some_and(|failure| failure.code == "guard_failed"),
        _ => false,
    });
    let entered = flat(events.iter().filter(|it| matches!(it, Kind::NodeEntered(_) | Kind::Carried(_))).cloned());
    entered.into_iter().rev().find_map(|event| {
        let Kind::NodeEntered(entered) = event else { return None };
        match kind_of(agent, &entered.node)? {
            NodeKind::Output | NodeKind::Memorizer | NodeKind::Undo => None,
            NodeKind::OutputGuard if !failed_at_guard => None,
            kind => Some((entered.node, kind)),
        }
    })
}

fn kind_of(agent: &Agent, node: &str) -> Option<NodeKind> {
    agent.pinned_graph.as_ref()?.nodes.iter().find(|it| it.id == node).map(Node::kind)
}

fn draft_in(events: &[Kind]) -> Kind {
    let mut text = String::new();
    let unwrapped = events.iter().flat_map(|event| match event {
        Kind::Carried(carried) => carried.events.iter().filter_map(|event| event.kind.as_ref()).collect(),
        event => vec![event],
    });
    for event in unwrapped {
        match event {
            Kind::DraftWritten(draft) => text.push_str(&draft.text),
            Kind::OutputReset(_) => text.clear(),
            _ => {}
        }
    }
    Kind::DraftWritten(DraftWritten { text })
}

/// Those of a run's events that say what it has done, and not how it asked its models or what it answered.
fn flat(events: impl IntoIterator<Item = Kind>) -> Vec<Kind> {
    let keep = |event| match event {
        Kind::Carried(carried) => flat(Vec::from_iter(carried.events.into_iter().filter_map(|event| event.kind))),
        Kind::Compacted(Compacted { cut, .. }) => vec![Kind::Compacted(Compacted { cut, ..Compacted::default() })],
        Kind::StateChanged(ref change) if !change.thread_scoped => vec![event],
        Kind::NodeEntered(_)
        | Kind::Planned(_)
        | Kind::Briefed(_)
        | Kind::Recalled(_)
        | Kind::CallOpened(_)
        | Kind::CallDecided(_)
        | Kind::CallClosed(_)
        | Kind::ResultReused(_)
        | Kind::GuardAnswered(_)
        | Kind::MessagePassed(_)
        | Kind::Steered(_)
        | Kind::SteeringRead(_)
        | Kind::StepStarted(_)
        | Kind::StepEnded(_)
        | Kind::ItemEnded(_)
        | Kind::UndoOwed(_) => vec![event],
        _ => Vec::new(),
    };
    events.into_iter().flat_map(keep).collect()
}

fn wrapped(events: impl IntoIterator<Item = Kind>) -> Vec<Event> {
    events.into_iter().map(|kind| Event { kind: Some(kind) }).collect()
}

/// How one lane of a workflow has come to a stop, if it goes no further.
#[derive(Default)]
struct Stopped {
    /// The places of the events that gave up its `forEach`, and the items of that.
    given_up: Vec<usize>,
    /// A step that failed may have done its work.
    is_in_doubt: bool,
}

/// A workflow's failure gives up each `forEach` around it. Without those events, the items stand where they stopped.
fn without_failure(agent: &Agent, events: Vec<Kind>) -> Result<Vec<Kind>, Obstacle> {
    let mut lanes: BTreeMap<&[u32], Stopped> = BTreeMap::new();
    let (mut succeeded, mut in_for_each) = (BTreeSet::new(), BTreeSet::new());
    for (place, event) in events.iter().enumerate() {
        match event {
            Kind::CallClosed(closed) if closed.status() == CallStatus::Ok => _ = succeeded.insert(closed.number),
            Kind::StepEnded(ended) if ended.is_undo => return Err("its finished steps have been undone"),
            Kind::StepStarted(started) => {
                lanes.remove(&*started.item);
                in_for_each.extend((kind_of(agent, &started.node) == Some(NodeKind::ForEach)).then_some(&started.item));
            }
            Kind::StepEnded(ended) => match (in_for_each.remove(&ended.item), ended.status()) {
                (_, StepStatus::Ok | StepStatus::Skipped) => _ = lanes.remove(&*ended.item),
                (true, _) => lanes.entry(&ended.item).or_default().given_up.push(place),
                (false, status) => {
                    let is_in_doubt = match kind_of(agent, &ended.node) {
                        Some(NodeKind::SubAgent) => ended.call > 0 && status != StepStatus::Cancelled,
                        Some(NodeKind::Tool) => status == StepStatus::Unknown || succeeded.contains(&ended.call),
                        _ => false,
                    };
                    lanes.insert(&ended.item, Stopped { is_in_doubt, ..Stopped::default() });
                }
            },
            Kind::ItemEnded(ended) => {
                let item = lanes.remove(&*ended.item).unwrap_or_default();
                if let Some((_, outer)) = ended.item.split_last().filter(|_| ended.is_unfinished) {
                    let outer = lanes.entry(outer).or_default();
                    outer.given_up.extend(item.given_up.into_iter().chain([place]));
                    outer.is_in_doubt |= item.is_in_doubt;
                }
            }
            _ => {}
        }
    }
    if lanes.values().any(|lane| lane.is_in_doubt) {
        return Err("the step that failed may have done its work, or part of it");
    }
    let given_up: BTreeSet<_> = lanes.into_values().flat_map(|lane| lane.given_up).collect();
    Ok(events.into_iter().enumerate().filter(|(place, _)| !given_up.contains(place)).map(|(_, event)| event).collect())
}
