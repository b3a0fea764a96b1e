//! Graphs are data. The engine walks the same value that the API serves.

use serde::Serialize;

use crate::state::{Round, Run};

/// How often a failed step may send a run back to the director.
pub(crate) const MAX_REPLANS: usize = 3;

#[derive(Debug, Serialize)]
pub struct Graph {
    pub name: &'static str,
    pub entry: &'static str,
    pub nodes: &'static [Node],
    /// The first edge whose condition holds is taken. A run is done at a node with none.
    pub edges: &'static [Edge],
}

#[derive(Debug, Serialize)]
pub struct Node {
    pub id: &'static str,
    pub kind: NodeKind,
    pub description: &'static str,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum NodeKind {
    Input,
    Director,
    Agent,
    Tools,
    Interpreter,
    Peer,
    Output,
    Memorizer,
}

impl NodeKind {
    /// Whether it asks a model what to do, which starts a step.
    pub(crate) fn plans(self) -> bool {
        matches!(self, Self::Director | Self::Agent)
    }
}

#[derive(Debug, Serialize)]
pub struct Edge {
    pub from: &'static str,
    pub to: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub condition: Option<Condition>,
}

#[derive(Clone, Copy, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Condition {
    Answered,
    HasSteps,
    /// A step failed, and the run has replans left.
    StepFailed,
    PlanContinues,
}

impl Condition {
    fn holds(self, run: &Run) -> bool {
        let rounds = &run.turn.rounds;
        let latest = rounds.last();
        match self {
            Self::Answered => !run.turn.response.is_empty(),
            Self::HasSteps => latest.is_some_and(Round::is_untouched),
            Self::StepFailed => {
                latest.is_some_and(Round::failed) && rounds.iter().filter(|round| round.failed()).count() <= MAX_REPLANS
            }
            Self::PlanContinues => {
                latest.is_some_and(|round| !round.failed() && round.director_plan().is_some_and(|plan| plan.continues))
            }
        }
    }
}

impl Graph {
    pub fn named(name: &str) -> Option<&'static Self> {
        [&DIRECTOR_DRIVES, &TOOL_LOOP, &REMOTE].into_iter().find(|graph| graph.name == name)
    }

    pub(crate) fn node(&self, id: &str) -> Option<&'static Node> {
        self.nodes.iter().find(|node| node.id == id)
    }

    pub(crate) fn next(&self, from: &str, run: &Run) -> Option<&'static Node> {
        let open = |edge: &&Edge| edge.from == from && edge.condition.is_none_or(|condition| condition.holds(run));
        self.node(self.edges.iter().find(open)?.to)
    }
}

const fn node(id: &'static str, kind: NodeKind, description: &'static str) -> Node {
    Node { id, kind, description }
}

const fn edge(from: &'static str, to: &'static str, condition: Option<Condition>) -> Edge {
    Edge { from, to, condition }
}

const INPUT: Node = node("input", NodeKind::Input, "Takes the message, and answers a click itself");
pub(crate) const OUTPUT: Node = node("output", NodeKind::Output, "Completes the reply");

pub static DIRECTOR_DRIVES: Graph = Graph {
    name: "director-drives",
    entry: "input",
    nodes: &[
        INPUT,
        node("director", NodeKind::Director, "Plans tool calls, or answers directly"),
        node("thinker", NodeKind::Tools, "Checks and runs the plan"),
        node("interpreter", NodeKind::Interpreter, "Reports what the tools returned"),
        OUTPUT,
        node("memorizer", NodeKind::Memorizer, "Merges the director's memory notes"),
    ],
    edges: &[
        edge("input", "output", Some(Condition::Answered)),
        edge("input", "director", None),
        edge("director", "output", Some(Condition::Answered)),
        edge("director", "thinker", Some(Condition::HasSteps)),
        edge("director", "interpreter", None),
        edge("thinker", "director", Some(Condition::StepFailed)),
        edge("thinker", "director", Some(Condition::PlanContinues)),
        edge("thinker", "interpreter", None),
        edge("interpreter", "output", None),
        edge("output", "memorizer", None),
    ],
};

pub static TOOL_LOOP: Graph = Graph {
    name: "tool-loop",
    entry: "input",
    nodes: &[
        INPUT,
        node("agent", NodeKind::Agent, "Calls tools, or answers"),
        node("tools", NodeKind::Tools, "Checks and runs the calls"),
        OUTPUT,
    ],
    edges: &[
        edge("input", "output", Some(Condition::Answered)),
        edge("input", "agent", None),
        edge("agent", "tools", Some(Condition::HasSteps)),
        edge("agent", "output", None),
        edge("tools", "agent", None),
    ],
};

/// The graph of an agent with `spec.remote`.
pub static REMOTE: Graph = Graph {
    name: "remote",
    entry: "input",
    nodes: &[INPUT, node("peer", NodeKind::Peer, "Hands the message to a remote agent, and waits"), OUTPUT],
    edges: &[
        edge("input", "output", Some(Condition::Answered)),
        edge("input", "peer", None),
        edge("peer", "output", None),
    ],
};
