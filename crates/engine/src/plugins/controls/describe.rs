//! Tells a model what is shown, and where a client shows something else.

use std::collections::BTreeSet;

use cogwheel_api::controls::ControlType;
use serde_json::{Value, json};

use super::panel::{Panel, Shown};
use super::read::{control_type, field, plain};
use crate::content::text::excerpt;
use crate::plugin::View;

const MAX_LINE_BYTES: usize = 800;
const MAX_NAME_BYTES: usize = 200;

/// Briefly what is shown, plus any mismatch with the client's `dashboard`. Empty if there is nothing to say.
pub(crate) fn describe(view: &View<'_>, dashboard_json: Option<&str>) -> String {
    let mut panel = Panel::of(view);
    // As JSON, because a client's report of a control need not have all of its fields.
    let shown: Vec<_> = panel.take_shown().iter().map(outline).collect();
    let machines = panel.machines.definitions.iter().map(|machine| {
        let states = machine.state_names().collect::<Vec<_>>().join(", ");
        format!("{} is in the state {} (of {states})", machine.id, panel.machines.current(machine))
    });
    let mut lines = vec![
        line("Variables", panel.variables.iter().map(|(name, value)| format!("{name} = {value}"))),
        line("Machines", machines),
        line("Controls shown", shown.iter().map(name)),
    ];
    // Once the run has changed the controls, the client's report is about older ones.
    if let Some(Ok(Value::Array(dashboard))) = dashboard_json.filter(|_| panel.is_untouched()).map(serde_json::from_str)
    {
        lines.extend(mismatch(&shown, &dashboard));
    }
    lines.retain(|line| !line.is_empty());
    lines.join("\n")
}

/// A table's rows are only counted.
fn outline(shown: &Shown) -> Value {
    match shown {
        Shown::Table(table) => {
            let rows = vec![Value::Null; table.data.len()];
            json!({"type": "table", "columns": table.columns, "data": rows})
        }
        Shown::Other(control) => json!(control),
    }
}

fn line(heading: &str, items: impl Iterator<Item = String>) -> String {
    match items.collect::<Vec<_>>().join("; ") {
        items if items.is_empty() => items,
        items => format!("{heading}: {}", excerpt(&items, MAX_LINE_BYTES)),
    }
}

fn mismatch(shown: &[Value], dashboard: &[Value]) -> Vec<String> {
    let identities = |controls: &[Value]| controls.iter().map(identity).collect::<BTreeSet<_>>();
    let (ours, theirs) = (identities(shown), identities(dashboard));
    if ours == theirs {
        return Vec::new();
    }
    let only_in = |controls: &[Value], others: &BTreeSet<String>| -> Vec<_> {
        controls.iter().filter(|control| !others.contains(&identity(control))).map(name).collect()
    };
    vec![
        "Dashboard mismatch: the user's screen differs from the controls above, which are sent again with your answer."
            .into(),
        line("Missing on the screen", only_in(shown, &theirs).into_iter()),
        line("Only on the screen", only_in(dashboard, &ours).into_iter()),
    ]
}

/// What must agree. Clients leave out the fields that they do not draw, and turn numbers into text.
fn identity(control: &Value) -> String {
    match control_type(control) {
        ControlType::Button => format!("button {}", plain(&control["action"])),
        ControlType::Label => format!("label {} {}", plain(&control["id"]), plain(&control["value"])),
        _ => name(control),
    }
}

/// A control in a few words. Quotes keep its texts, which are untrusted, on their line.
pub(super) fn name(control: &Value) -> String {
    let quoted =
        |names: &[&str]| Value::from(excerpt(&field(control, names).map(plain).unwrap_or_default(), MAX_NAME_BYTES));
    let count = |list: &str| control[list].as_array().map_or(0, Vec::len);
    match control_type(control) {
        ControlType::Button => format!("button {} (action {})", quoted(&["label"]), quoted(&["action"])),
        kind @ (ControlType::Label | ControlType::Display) => {
            format!("{} {}: {}", <&str>::from(kind), quoted(&["text", "label"]), quoted(&["value"]))
        }
        ControlType::Card => format!("card {}", quoted(&["title"])),
        ControlType::List => format!("list {} of {} cards", quoted(&["title"]), count("items")),
        ControlType::Table => {
            let columns = excerpt(&control["columns"].to_string(), MAX_NAME_BYTES).into_owned();
            format!("table of {} rows with the columns {columns}", count("data"))
        }
        ControlType::Other => format!("control of the type {}", quoted(&["type"])),
    }
}
