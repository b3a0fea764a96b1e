//! All of a thread's controls. They are stored under several keys, and a change stores only those that differ.

use std::collections::BTreeMap;
use std::sync::Arc;

use cogwheel_api::controls::{Button, Label};
use cogwheel_api::{Control, EventKind};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::machine::{Machine, Machines};
use super::read::{self, json_bytes};
use super::table::Table;
use super::variables::Binding;
use super::{control, table};
use crate::plugin::{Merge, Registry, Scope, StateCommand, StateKey, View, decode};
use crate::state::Thread;
use crate::tables::MAX_TABLES;

pub(super) const MAX_SHOWN_BYTES: usize = 64 << 10;
/// Of the shown controls other than tables, so that a table always has room.
const MAX_CONTROL_BYTES: usize = 32 << 10;
const MAX_MACHINE_BYTES: usize = 64 << 10;
const MAX_VARIABLE_BYTES: usize = 8 << 10;
pub(super) const MAX_VARIABLES: usize = 64;

/// Keys whose update is the whole new value.
macro_rules! keys {
    ($($key:ident($name:literal, $scope:ident): $value:ty;)*) => {
        $(struct $key;

        impl StateKey for $key {
            const NAME: &'static str = $name;
            const SCOPE: Scope = Scope::$scope;
            const MERGE: Merge = Merge::Exclusive;
            type Value = $value;
            type Update = $value;

            fn apply(value: &mut $value, new: $value) {
                *value = new;
            }
        })*

        pub(super) fn register_keys(registry: &mut Registry) {
            $(registry.key::<$key>();)*
        }
    };
}

keys! {
    // Each is stored under the name of its type.
    Emitted("controls.emitted", Thread): Vec<BTreeMap<String, Control>>;
    Tables("controls.tables", Thread): Vec<Table>;
    Variables("controls.variables", Thread): Map<String, Value>;
    Definitions("controls.machines", Thread): Vec<Machine>;
    Positions("controls.positions", Thread): BTreeMap<String, String>;
    RunProgress("controls.progress", Run): Progress;
    // Present from a run's first change until its output guard has let the changes through. Clients see it meanwhile.
    Passed("controls.passed", Thread): Option<Stored>;
}

/// The values of a thread's keys.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct Stored {
    emitted: Vec<BTreeMap<String, Control>>,
    tables: Vec<Table>,
    variables: Map<String, Value>,
    definitions: Vec<Machine>,
    positions: BTreeMap<String, String>,
}

impl Stored {
    fn of(thread: &Thread) -> Self {
        Self {
            emitted: get::<Emitted>(thread),
            tables: get::<Tables>(thread),
            variables: get::<Variables>(thread),
            definitions: get::<Definitions>(thread),
            positions: get::<Positions>(thread),
        }
    }

    fn store(self) -> StateCommand {
        StateCommand::new()
            .update::<Emitted>(self.emitted)
            .update::<Tables>(self.tables)
            .update::<Variables>(self.variables)
            .update::<Definitions>(self.definitions)
            .update::<Positions>(self.positions)
    }
}

fn get<K: StateKey>(thread: &Thread) -> K::Value {
    decode::<K>(thread.keys.get(K::NAME))
}

/// What the current run has done to the controls.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum Progress {
    #[default]
    Untouched,
    Changed,
    /// It has put away the set of an earlier run, and adds to its own.
    Emitting,
}

/// Has the JSON of a [`Control`].
#[derive(PartialEq, Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub(super) enum Shown {
    Table(Table),
    #[serde(untagged)]
    Other(Control),
}

pub(super) struct Panel {
    emitted: Vec<Control>,
    tables: Vec<Table>,
    pub(super) variables: Map<String, Value>,
    pub(super) machines: Machines,
    progress: Progress,
    /// What clients are to go on seeing, if a change would be the first that waits for an output guard.
    to_keep: Option<Stored>,
}

/// Tells, without reading them, that a thread's controls have not been stored again.
#[derive(Default)]
pub struct Stamp([Option<Arc<str>>; 6]);

impl Stamp {
    pub fn of(thread: &Thread) -> Self {
        let keys = [Emitted::NAME, Tables::NAME, Variables::NAME, Definitions::NAME, Positions::NAME, Passed::NAME];
        Self(keys.map(|key| thread.keys.shared(key)))
    }

    pub fn is_same_as(&self, other: &Self) -> bool {
        let mut pairs = self.0.iter().zip(&other.0);
        pairs.all(|(ours, theirs)| ours.as_deref().map(str::as_ptr) == theirs.as_deref().map(str::as_ptr))
    }
}

pub(super) fn was_used(thread: &Thread) -> bool {
    [Emitted::NAME, Tables::NAME, Definitions::NAME].iter().any(|key| thread.keys.get(key).is_some())
}

/// A table holds a run's results, so it goes with that run.
pub(super) fn drop_expired_tables(view: &View<'_>) -> StateCommand {
    let mut tables = view.get::<Tables>();
    tables.retain(|table| view.thread.sources().any(|run| run.to_string() == table.run_id));
    StateCommand::new().update::<Tables>(tables)
}

pub(super) fn variables(thread: &Thread) -> Option<&str> {
    thread.keys.get(Variables::NAME)
}

/// The controls as JSON, if the run has changed them to something that its output guard has yet to see.
pub(super) fn unchecked(view: &View<'_>) -> Option<String> {
    let (before, now) =
        (Panel::of_stored(view.get::<Passed>()?).take_shown(), Panel::of_stored(Stored::of(view.thread)).take_shown());
    (!now.is_empty() && now != before).then(|| serde_json::to_string(&now).unwrap_or_default())
}

pub(super) fn release() -> StateCommand {
    StateCommand::new().update::<Passed>(None)
}

/// Takes back the changes that no guard has let through, so that neither a model nor a click counts on them.
pub(super) fn take_back(view: &View<'_>) -> StateCommand {
    let Some(passed) = view.get::<Passed>() else { return StateCommand::new() };
    passed.store().update::<Passed>(None).update::<RunProgress>(Progress::Untouched)
}

impl Panel {
    pub(super) fn of(view: &View<'_>) -> Self {
        let is_first_held = view.run.guarding.holds_answer && view.get::<Passed>().is_none();
        let to_keep = is_first_held.then(|| Stored::of(view.thread));
        Self { progress: view.get::<RunProgress>(), to_keep, ..Self::of_stored(Stored::of(view.thread)) }
    }

    pub(super) fn for_clients(thread: &Thread) -> Self {
        Self::of_stored(get::<Passed>(thread).unwrap_or_else(|| Stored::of(thread)))
    }

    fn of_stored(Stored { emitted, tables, variables, definitions, positions }: Stored) -> Self {
        Self {
            emitted: emitted.into_iter().flat_map(BTreeMap::into_values).collect(),
            tables,
            variables,
            machines: Machines { definitions, positions },
            progress: Progress::Untouched,
            to_keep: None,
        }
    }

    /// Refuses what is past a limit, so that the thread keeps what it had.
    pub(super) fn save(mut self, event: Option<EventKind>) -> Result<StateCommand, String> {
        let within = |what: &str, limit: usize, bytes| match bytes > limit {
            true => Err(format!("The {what} would take more than {} KiB. Use fewer or shorter ones.", limit >> 10)),
            false => Ok(()),
        };
        // Before the labels are made, which takes longer.
        within("controls", 2 * MAX_CONTROL_BYTES, json_bytes(&self.emitted))?;
        within("machines", MAX_MACHINE_BYTES, json_bytes(&self.machines.definitions))?;
        let controls = self.controls();
        within("controls", MAX_CONTROL_BYTES, json_bytes(&controls))?;
        // So that a variable keeps its value when its buttons are shown again with another `initial`.
        for binding in controls.iter().flat_map(Control::buttons).filter_map(Binding::of) {
            if !binding.initial.is_null() {
                self.variables.entry(binding.variable).or_insert(binding.initial);
            }
        }
        read::at_most("variables (set one to null to remove it)", MAX_VARIABLES, self.variables.len())?;
        within("variables", MAX_VARIABLE_BYTES, json_bytes(&self.variables))?;

        let emitted = self.emitted.into_iter().map(|control| [(control.type_name().to_owned(), control)].into());
        let stored = Stored {
            emitted: emitted.collect(),
            tables: table::fit(self.tables, MAX_SHOWN_BYTES),
            variables: self.variables,
            definitions: self.machines.definitions,
            positions: self.machines.positions,
        };
        let mut command = stored.store().update::<RunProgress>(self.progress.max(Progress::Changed));
        if self.to_keep.is_some() {
            command = command.update::<Passed>(self.to_keep);
        }
        Ok(event.into_iter().fold(command, StateCommand::announce))
    }

    pub(super) fn is_untouched(&self) -> bool {
        self.progress == Progress::Untouched
    }

    pub(super) fn show(&mut self, control: Control) {
        self.begin_set();
        match self.emitted.iter_mut().find(|old| control::replaces(&control, old)) {
            Some(old) => *old = control,
            None => self.emitted.push(control),
        }
    }

    pub(super) fn show_table(&mut self, table: Table) {
        self.begin_set();
        if !self.tables.iter().any(|shown| (&shown.columns, &shown.data) == (&table.columns, &table.data)) {
            self.tables.push(table);
            self.tables.drain(..self.tables.len().saturating_sub(MAX_TABLES));
        }
    }

    /// All but the machines.
    pub(super) fn show_nothing(&mut self) {
        (self.emitted, self.tables, self.progress) = (Vec::new(), Vec::new(), Progress::Emitting);
    }

    fn begin_set(&mut self) {
        if self.progress != Progress::Emitting {
            self.show_nothing();
        }
    }

    /// Null removes it.
    pub(super) fn set_variable(&mut self, name: &Value, value: &Value) -> Result<(), String> {
        let name = read::name("A variable's name", Some(name))?;
        match value {
            Value::Null => self.variables.shift_remove(&name),
            value => self.variables.insert(name, read::bounded(Some(value))),
        };
        Ok(())
    }

    /// The shown button that a click names.
    pub(super) fn button(&self, action: &str) -> Option<Button> {
        let controls = self.controls();
        let buttons: Vec<_> = controls.iter().flat_map(Control::buttons).collect();
        let index = read::position(buttons.iter().map(|button| button.action.as_str()), action)?;
        Some(buttons[index].clone())
    }

    /// What is shown, except tables.
    pub(super) fn controls(&self) -> Vec<Control> {
        let mut shown = self.emitted.clone();
        self.machines.show(&mut shown);
        let mut labels: Vec<Control> = Vec::new();
        for binding in shown.iter().flat_map(Control::buttons).filter_map(Binding::of) {
            let is_its_label = |control: &Control| match control {
                Control::Label(label) => label.id == binding.variable && label.machine_id.is_none(),
                _ => false,
            };
            if !labels.iter().chain(&shown).any(is_its_label) {
                let (id, text) = (binding.variable.clone(), binding.variable);
                labels.push(Control::Label(Label { id, text, value: binding.initial, ..Label::default() }));
            }
        }
        labels.append(&mut shown);
        for control in &mut labels {
            if let Control::Label(Label { id, value, machine_id: None, .. }) = control
                && let Some(current) = self.variables.get(id)
            {
                value.clone_from(current);
            }
        }
        labels
    }

    /// All that is shown, as clients get it. The tables are moved out, since they may be large.
    pub(super) fn take_shown(&mut self) -> Vec<Shown> {
        let controls = self.controls();
        let tables =
            table::fit(std::mem::take(&mut self.tables), MAX_SHOWN_BYTES.saturating_sub(json_bytes(&controls)));
        tables.into_iter().map(Shown::Table).chain(controls.into_iter().map(Shown::Other)).collect()
    }
}
