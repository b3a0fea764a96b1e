//! Keeps what an agent has promised a customer, and reminds it in every later run until that is done.

use cogwheel_engine::plugin::{
    Action, Merge, Phase, Plugin, Registry, Scope, StateCommand, StateKey, ToolOutput, View,
};
use cogwheel_engine::plugins::context::{ContextMessage, Target};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

const MAX_OPEN: usize = 10;

pub(crate) struct Promises;

impl Plugin for Promises {
    fn register(&self, registry: &mut Registry) {
        let what = json!({"type": "string", "minLength": 1, "maxLength": 200});
        let schema = json!({"type": "object", "properties": {"what": what}, "required": ["what"]});
        registry.key::<Open>();
        registry.action::<Announce>();
        registry.tool("promise", "Notes something that you promise to do later.", schema.clone(), promise);
        registry.tool("keep_promise", "Notes that you have done what you promised.", schema, keep_promise);
        registry.hook(Phase::RunStart, remind);
    }
}

/// The state key: the promises that are not yet kept.
struct Open;

enum Change {
    Made(String),
    Kept(String),
}

impl StateKey for Open {
    const NAME: &'static str = "promises.open";
    const SCOPE: Scope = Scope::Thread;
    const MERGE: Merge = Merge::Exclusive;
    type Value = Vec<String>;
    type Update = Change;

    fn apply(open: &mut Vec<String>, change: Change) {
        match change {
            Change::Made(what) => open.push(what),
            Change::Kept(what) => open.retain(|promise| *promise != what),
        }
    }
}

/// A tool changes state by its command, which is committed with its result.
fn promise(view: &View<'_>, args: &Value) -> Result<ToolOutput, String> {
    if view.get::<Open>().len() >= MAX_OPEN {
        return Err(format!("{MAX_OPEN} promises are open. Keep one first."));
    }
    let what = args["what"].as_str().unwrap_or_default().to_owned();
    let command = StateCommand::new().update::<Open>(Change::Made(what.clone())).schedule(&Announce { what });
    Ok(ToolOutput { result: "Noted.".into(), command })
}

fn keep_promise(view: &View<'_>, args: &Value) -> Result<ToolOutput, String> {
    let open = view.get::<Open>();
    let what = open.iter().find(|promise| args["what"] == **promise);
    let what = what.ok_or_else(|| format!("The open promises are {open:?}."))?;
    Ok(ToolOutput { result: "Noted.".into(), command: StateCommand::new().update::<Open>(Change::Kept(what.clone())) })
}

/// The scheduled action: tells clients of a promise that is still open when its run ends.
#[derive(Serialize, Deserialize)]
struct Announce {
    what: String,
}

impl Action for Announce {
    const NAME: &'static str = "promises.announce";
    const PHASE: Phase = Phase::RunEnd;

    fn run(self, view: &View<'_>) -> StateCommand {
        match view.get::<Open>().contains(&self.what) {
            true => StateCommand::new().emit("promise_made", json!({"what": self.what})),
            false => StateCommand::new(),
        }
    }
}

/// The hook: puts the open promises into the run's first request.
fn remind(view: &View<'_>) -> StateCommand {
    let open = view.get::<Open>();
    if open.is_empty() {
        return StateCommand::new();
    }
    let (key, text) = ("promises".into(), format!("You have promised, and not yet done: {open:?}"));
    StateCommand::new().schedule(&ContextMessage { key, text, target: Target::Conversation, ..Default::default() })
}
