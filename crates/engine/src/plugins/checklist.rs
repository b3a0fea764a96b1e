//! `update_plan`: the checklist that a model keeps during long work. Clients are shown it, and it outlasts compaction.

use cogwheel_api::events::{ChecklistItem, EventKind};
use cogwheel_proto::journal::NodeKind;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::plugin::{Merge, Place, Plugin, Registry, Scope, StateCommand, StateKey, ToolOutput, View};

struct Items;

impl StateKey for Items {
    const NAME: &'static str = "checklist";
    const SCOPE: Scope = Scope::Run;
    const MERGE: Merge = Merge::Exclusive;
    type Value = Vec<ChecklistItem>;
    type Update = Vec<ChecklistItem>;

    fn apply(items: &mut Vec<ChecklistItem>, update: Vec<ChecklistItem>) {
        *items = update;
    }
}

pub(super) struct Checklist;

impl Plugin for Checklist {
    fn register(&self, registry: &mut Registry) {
        let (step, status) =
            (json!({"type": "string", "maxLength": 300}), json!({"enum": ["pending", "in_progress", "completed"]}));
        let item =
            json!({"type": "object", "properties": {"step": step, "status": status}, "required": ["step", "status"]});
        let properties = json!({"plan": {"type": "array", "items": item, "maxItems": 50}, "explanation": {"type": "string", "maxLength": 1000}});
        let schema = json!({"type": "object", "properties": properties, "required": ["plan"]});
        registry.key::<Items>();
        registry.section(Place::Summary, describe);
        registry
            .configurable_tool(
                "update_plan",
                "Replaces your checklist for a long task. The user sees it.",
                schema,
                update,
            )
            .offer_when(|view| {
                view.run.nodes().iter().any(|node| node.kind() == NodeKind::Agent) && !view.is_small_model()
            });
    }
}

fn update(_: &View<'_>, args: &Value) -> Result<ToolOutput, String> {
    let items =
        Vec::<ChecklistItem>::deserialize(&args["plan"]).map_err(|error| format!("`plan` cannot be read: {error}."))?;
    let explanation = args["explanation"].as_str().unwrap_or_default().into();
    let command = StateCommand::new()
        .update::<Items>(items.clone())
        .announce(EventKind::PlanUpdated { steps: items, explanation });
    Ok(ToolOutput { result: "The plan is updated.".into(), command })
}

/// Empty if the run has none.
fn describe(view: &View<'_>) -> String {
    let lines: String = view.get::<Items>().iter().map(|item| format!("\n- [{}] {}", item.status, item.step)).collect();
    if lines.is_empty() { lines } else { format!("The plan at that point:{lines}") }
}
