//! What a thread shows besides text: buttons, labels, displays, cards, lists, tables and state machines.
//! `docs/controls.md` has their JSON.

mod control;
mod describe;
mod loading;
mod machine;
mod panel;
mod read;
mod table;
mod tool_server;
mod tools;
mod variables;

use serde_json::Value;

use crate::plugin::{Notice, Phase, Place, Plugin, Registry, StateCommand, View};
use crate::state::Thread;
use panel::Panel;
pub use panel::Stamp;
use variables::Binding;

const CLICK: &str = "ACTION:";

pub(crate) struct Controls;

impl Plugin for Controls {
    fn register(&self, registry: &mut Registry) {
        panel::register_keys(registry);
        loading::register(registry);
        tools::register(registry);
        registry.section(Place::Display, |view| describe::describe(view, view.run.extras.dashboard_json.as_deref()));
        registry.shortcut(click);
        registry.listener(|view, notice| match notice {
            Notice::Tables(tables) => Some(show_tables(view, tables)),
            Notice::Expired => Some(panel::drop_expired_tables(view)),
            Notice::ToolState { server, command } => Some(tool_server::from_tool_server(view, server, command)),
            Notice::GuardPassed => Some(panel::release()),
            _ => None,
        });
        registry.exhibit(panel::unchecked);
        registry.hook(Phase::RunEnd, panel::take_back);
        registry.reporter(|view, report| report.controls_json = shown_json(view.thread));
    }
}

/// All that are shown now, as a JSON array. `None` if the thread never had any.
pub fn shown_json(thread: &Thread) -> Option<String> {
    panel::was_used(thread).then(|| serde_json::to_string(&Panel::for_clients(thread).take_shown()).unwrap_or_default())
}

pub(crate) fn variables_json(thread: &Thread) -> String {
    panel::variables(thread).unwrap_or_default().into()
}

/// For a message `ACTION: name` that needs no model: the reply, which names the new value or state, and the change.
fn click(view: &View<'_>) -> Option<(String, StateCommand)> {
    let action = view.run.turn.text.trim().strip_prefix(CLICK)?.trim();
    let mut panel = Panel::of(view);
    let button = panel.button(action)?;
    let mut sentences = Vec::new();
    if let Some(binding) = Binding::of(&button) {
        let value = binding.next(panel.variables.get(&binding.variable))?;
        sentences.push(format!("{} is now {}.", binding.variable, read::plain(&value)));
        panel.variables.insert(binding.variable, value);
    }
    let mut transition = None;
    if let (Some(id), Some(state)) = (&button.machine_id, &button.go) {
        // A state that does not exist yet is the director's to add.
        let (state, event) = panel.machines.transition(id, state).ok()?;
        sentences.push(format!("{id} is now in the state {state}."));
        transition = Some(event);
    }
    if sentences.is_empty() {
        return None;
    }
    Some((sentences.join(" "), panel.save(transition).ok()?))
}

/// Rows that do not fit are cut.
fn show_tables(view: &View<'_>, tables: &[Value]) -> StateCommand {
    let mut panel = Panel::of(view);
    for given in tables {
        let Ok(mut table) = table::read(given, view) else { continue };
        // With its call, a download has all the rows, and a guard sees only those that are shown.
        if !view.run.guarding.holds_answer {
            table.call_id = read::plain(&given["call_id"]);
        }
        panel.show_table(table);
    }
    panel.save(None).unwrap_or_default()
}
