//! What plugins have registered.

use std::any::TypeId;
use std::collections::BTreeMap;

use cogwheel_chat::ToolSpec;
use serde_json::Value;

use super::{Action, CallView, Phase, StateCommand, StateKey, Stop, ToolOutput, Verdict, View};
use crate::toolbox::Signature;

type Hook = fn(&View<'_>) -> StateCommand;
type Gate = fn(&View<'_>, CallView<'_>) -> Option<Verdict>;
type StopCondition = fn(&View<'_>) -> Option<Stop>;
type ActionHandler = fn(&View<'_>, &Value) -> StateCommand;
/// The error is the tool's result, in words for the model.
type ToolHandler = fn(&View<'_>, &Value) -> Result<ToolOutput, String>;

pub(super) struct BuiltInTool {
    pub(super) signature: Signature,
    pub(super) handler: ToolHandler,
}

/// Handlers are plain functions, so a plugin cannot keep state that a crash would lose.
///
/// Registering runs once, at start, and panics on a mistake in a plugin's code, such as a name that is taken.
#[derive(Default)]
pub struct Registry {
    keys: BTreeMap<&'static str, TypeId>,
    pub(super) hooks: Vec<(Phase, Hook)>,
    pub(super) actions: BTreeMap<&'static str, (Phase, ActionHandler)>,
    pub(super) tools: Vec<BuiltInTool>,
    pub(super) gates: Vec<Gate>,
    pub(super) stop_conditions: Vec<StopCondition>,
}

impl Registry {
    /// Claims the key's name.
    pub fn key<K: StateKey>(&mut self) {
        let owner = *self.keys.entry(K::NAME).or_insert(TypeId::of::<K>());
        assert!(owner == TypeId::of::<K>(), "two state keys are named {}", K::NAME);
    }

    pub fn hook(&mut self, phase: Phase, hook: Hook) {
        self.hooks.push((phase, hook));
    }

    pub fn action<A: Action>(&mut self) {
        let handler: ActionHandler =
            |view, payload| A::deserialize(payload).map(|action| action.run(view)).unwrap_or_default();
        assert!(self.actions.insert(A::NAME, (A::PHASE, handler)).is_none(), "two actions are named {}", A::NAME);
    }

    /// A tool that only computes or changes thread state. Its arguments have passed `input_schema`.
    pub fn tool(&mut self, name: &str, description: &str, input_schema: Value, handler: ToolHandler) {
        assert!(self.signature(name).is_none() && !name.contains("__"), "the tool name {name} is taken");
        let signature = Signature::new(ToolSpec { name: name.into(), description: description.into(), input_schema });
        self.tools.push(BuiltInTool { signature: signature.expect("a built-in tool's schema is valid"), handler });
    }

    pub fn gate(&mut self, gate: Gate) {
        self.gates.push(gate);
    }

    pub fn stop_condition(&mut self, condition: StopCondition) {
        self.stop_conditions.push(condition);
    }

    pub(crate) fn signature(&self, name: &str) -> Option<&Signature> {
        self.built_in(name).map(|tool| &tool.signature)
    }

    pub(super) fn built_in(&self, name: &str) -> Option<&BuiltInTool> {
        self.tools.iter().find(|tool| tool.signature.spec.name == name)
    }
}
