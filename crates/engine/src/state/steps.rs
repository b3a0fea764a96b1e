//! How a workflow's steps stand in its run. Their calls are one round, which each leaves when its step ends.

use cogwheel_proto::journal::planned::Source;
use cogwheel_proto::journal::{Agent, Node, NodeKind, OwnCalls, StepEnded, StepStarted};
use serde_json::Value;

use super::run::model_of;
use super::{Round, Run, Step};
use crate::content::json;
use crate::content::message::OutputSchema;
use crate::content::text::paragraphs;
use crate::graph;

/// Expressions are bounded, but a commit may work out hundreds.
const COST_OF_LOOPS: usize = 1 << 20;

/// What the dearest of the agent's steps may take to work out, as a number of bytes to read.
pub(super) fn step_cost(agent: &Agent) -> usize {
    let cost = |node: &Node| {
        let step = node.step.as_ref()?;
        let calls_functions = [&step.when, &step.text, &step.args_json].iter().any(|it| it.contains('('));
        let loops = if calls_functions || node.kind() == NodeKind::ForEach { COST_OF_LOOPS } else { 0 };
        Some(loops + step.output_schema_json.as_deref().map_or(0, OutputSchema::cost))
    };
    agent.pinned_graph.iter().flat_map(|graph| &graph.nodes).filter_map(cost).max().unwrap_or(0)
}

impl Run {
    /// Whether it has failed or been cancelled, and goes on only to undo its steps.
    pub fn is_halted(&self) -> bool {
        self.workflow.halt.is_some()
    }

    /// What a step adds to the run that it asks: the agent that answers a `prompt`, and the schema of another's answer.
    pub fn errand_of_call(&self, number: u32) -> (Option<Agent>, Option<String>) {
        let Some(node) = self.workflow.lane_calling(number).and_then(|lane| self.node_named(&lane.node)) else {
            return (None, None);
        };
        if node.kind() != NodeKind::Prompt {
            return (None, node.step.as_ref().and_then(|step| step.output_schema_json.clone()));
        }
        let Agent { name, prompt, graph, fallback_model, time_zone, .. } = &*self.agent;
        let agent = Agent {
            name: name.clone(),
            prompt: paragraphs([prompt, &self.extras.instructions]),
            graph: graph.clone(),
            pinned_graph: Some(graph::steps::of_one_prompt(node)),
            model: model_of(&self.agent, &node.id).cloned(),
            fallback_model: fallback_model.clone(),
            time_zone: time_zone.clone(),
            ..Agent::default()
        };
        (Some(agent), None)
    }

    /// A trigger's payload, or else the message if that is JSON.
    pub(crate) fn input(&self) -> &Value {
        let json = if self.workflow.payload.is_empty() { &self.turn.text } else { &*self.workflow.payload };
        self.workflow.input.0.get_or_init(|| json::parse(json).unwrap_or_default().into())
    }

    pub(crate) fn node_named(&self, id: &str) -> Option<&Node> {
        self.nodes().iter().find(|node| node.id == id)
    }

    pub(super) fn start_workflow_step(&mut self, started: &StepStarted) {
        let is_for_each = self.node_named(&started.node).is_some_and(|node| node.kind() == NodeKind::ForEach);
        self.workflow.start_step(started, is_for_each);
        if started.call == 0 {
            return;
        }
        if self.turn.rounds.is_empty() {
            self.turn.rounds.push(Round::new(Source::Own(OwnCalls {}), Vec::new()));
        }
        let (id, tool) = (started.node.clone(), started.tool.clone());
        let step = Step { id, tool, planned_args: String::new(), title: String::new(), call: None };
        if let Some(round) = self.turn.rounds.last_mut() {
            round.steps.push(step);
        }
    }

    pub(super) fn end_workflow_step(&mut self, ended: &StepEnded) {
        let is_its_call = |step: &mut Step| step.call.as_ref().is_some_and(|call| call.number == ended.call);
        let called = self.turn.rounds.last_mut().and_then(|round| round.steps.extract_if(.., is_its_call).next());
        let called = called.as_ref().map(|step| (self.call_id(ended.call).to_string(), step));
        self.workflow.end_step(ended, called);
        self.crashes = 0;
        if self.node_named(&ended.node).is_some_and(|node| node.kind() == NodeKind::Prompt) && ended.item.is_empty() {
            self.stop_asking();
        }
    }
}
