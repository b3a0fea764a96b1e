//! State machines: named states, each with a text and buttons, of which one is shown.

use std::collections::BTreeMap;

use cogwheel_api::controls::{Button, Label};
use cogwheel_api::{Control, EventKind};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::control::{self, MAX_ITEMS};
use super::read::{self, field};

const MAX_MACHINES: usize = 16;

/// Apart from the positions, so that a click does not store the definitions again.
#[derive(Default)]
pub(super) struct Machines {
    pub(super) definitions: Vec<Machine>,
    /// The current state by machine. A machine that has none is in its initial state.
    pub(super) positions: BTreeMap<String, String>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(super) struct Machine {
    pub(super) id: String,
    initial: String,
    states: Vec<State>,
    /// What it has gathered, such as the answers to a form.
    #[serde(skip_serializing_if = "Map::is_empty")]
    data: Map<String, Value>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
struct State {
    name: String,
    content: String,
    buttons: Vec<Button>,
}

impl State {
    fn read(name: Option<&Value>, body: &Value) -> Result<Self, String> {
        let mut state = Self { name: read::name("A state's name", name)?, ..Self::default() };
        state.update(body)?;
        Ok(state)
    }

    /// Changes the parts that `body` has. A body that is not an object is the content.
    fn update(&mut self, body: &Value) -> Result<(), String> {
        if let Some(content) = if body.is_object() { field(body, &["content"]) } else { Some(body) } {
            self.content = read::text(Some(content));
        }
        if let Some(buttons) = field(body, &["buttons", "actions"]) {
            self.buttons = read::each("buttons", MAX_ITEMS, Some(buttons), control::button_in_machine)?;
        }
        Ok(())
    }

    /// A map from name to state, or a list of states or of bare names.
    fn read_all(states: Option<&Value>) -> Result<Vec<Self>, String> {
        if let Some(Value::Object(map)) = states {
            read::at_most("states", MAX_ITEMS, map.len())?;
            return map.iter().map(|(name, body)| Self::read(Some(&name.as_str().into()), body)).collect();
        }
        read::each("states", MAX_ITEMS, states, |state| match state {
            Value::Object(_) => Self::read(field(state, &["name", "state", "id"]), state),
            name => Self::read(Some(name), &Value::Null),
        })
    }
}

impl Machine {
    pub(super) fn state_names(&self) -> impl Iterator<Item = &str> + Clone {
        self.states.iter().map(|state| state.name.as_str())
    }

    fn find(&self, name: &str) -> Result<usize, String> {
        read::position(self.state_names(), name).ok_or_else(|| {
            let names = self.state_names().collect::<Vec<_>>().join(", ");
            format!("The machine {} has no state {name}. It has: {names}.", self.id)
        })
    }

    fn put(&mut self, state: State) -> Result<(), String> {
        match self.states.iter_mut().find(|old| old.name == state.name) {
            Some(old) => *old = state,
            None => self.states.push(state),
        }
        read::at_most("states", MAX_ITEMS, self.states.len())
    }
}

impl Machines {
    /// It replaces a machine of the same id.
    pub(super) fn create(&mut self, id: &str, args: &Value) -> Result<EventKind, String> {
        let mut machine = Machine { id: id.into(), ..Machine::default() };
        State::read_all(args.get("states"))?.into_iter().try_for_each(|state| machine.put(state))?;
        let initial = field(args, &["initial"]).filter(|initial| *initial != "");
        let index = match initial.map(|name| read::name("`initial`", Some(name))).transpose()? {
            // Its states may follow, by `add_state`.
            Some(name) if machine.states.is_empty() => machine.put(State { name, ..State::default() }).map(|()| 0)?,
            Some(name) => machine.find(&name)?,
            None => 0,
        };
        machine.initial.clone_from(&machine.states.get(index).ok_or("A machine needs `states`.")?.name);
        let event = EventKind::MachineCreated { id: id.into(), state: machine.initial.clone() };
        self.positions.remove(id);
        match self.definitions.iter_mut().find(|old| old.id == id) {
            Some(old) => *old = machine,
            None => self.definitions.push(machine),
        }
        read::at_most("machines", MAX_MACHINES, self.definitions.len()).map(|()| event)
    }

    pub(super) fn add_state(&mut self, id: &str, args: &Value) -> Result<EventKind, String> {
        let (index, state) = (self.find(id)?, State::read(field(args, &["state"]), args)?);
        let event = EventKind::MachineStateAdded { id: id.into(), state: state.name.clone() };
        self.definitions[index].put(state).map(|()| event)
    }

    /// Changes a state (by default the current one), and merges `data`, in which null removes a key.
    pub(super) fn update(&mut self, id: &str, args: &Value) -> Result<(), String> {
        if field(args, &["content", "buttons", "data"]).is_none() {
            return Err("Give `content`, `buttons` or `data`. To change the state, use transition_machine.".into());
        }
        let index = self.find(id)?;
        let current = Value::from(self.current(&self.definitions[index]));
        let machine = &mut self.definitions[index];
        let state = machine.find(&read::name("`state`", field(args, &["state"]).or(Some(&current)))?)?;
        machine.states[state].update(args)?;
        for (key, value) in args["data"].as_object().into_iter().flatten() {
            let key = read::name("A key of `data`", Some(&key.as_str().into()))?;
            match value {
                Value::Null => machine.data.shift_remove(&key),
                value => machine.data.insert(key, read::bounded(Some(value))),
            };
            read::at_most("keys in `data`", MAX_ITEMS, machine.data.len())?;
        }
        Ok(())
    }

    /// Also gives the state's name, as the machine spells it.
    pub(super) fn transition(&mut self, id: &str, to: &str) -> Result<(String, EventKind), String> {
        let machine = &self.definitions[self.find(id)?];
        let to = machine.states[machine.find(to)?].name.clone();
        let event =
            EventKind::MachineTransition { id: id.into(), from: self.current(machine).into(), state: to.clone() };
        self.positions.insert(id.into(), to.clone());
        Ok((to, event))
    }

    pub(super) fn reset(&mut self, id: &str) -> Result<EventKind, String> {
        let index = self.find(id)?;
        self.positions.remove(id);
        self.definitions[index].data.clear();
        Ok(EventKind::MachineReset { id: id.into(), state: self.definitions[index].initial.clone() })
    }

    pub(super) fn destroy(&mut self, id: &str) -> Result<EventKind, String> {
        self.definitions.remove(self.find(id)?);
        self.positions.remove(id);
        Ok(EventKind::MachineDestroyed { id: id.into() })
    }

    pub(super) fn current<'a>(&'a self, machine: &'a Machine) -> &'a str {
        self.positions.get(&machine.id).unwrap_or(&machine.initial)
    }

    /// Adds each machine's current state to the controls.
    pub(super) fn show(&self, shown: &mut Vec<Control>) {
        for machine in &self.definitions {
            let Some(state) = machine.states.iter().find(|state| state.name == self.current(machine)) else { continue };
            let id = &machine.id;
            let label = |label_id, text: &String, value| {
                Control::Label(Label {
                    id: label_id,
                    text: text.clone(),
                    value,
                    machine_id: Some(id.clone()),
                    ..Label::default()
                })
            };
            let content = if state.content.is_empty() { id } else { &state.content };
            shown.push(label(id.clone(), content, state.name.as_str().into()));
            shown.extend(machine.data.iter().map(|(key, value)| label(format!("{id}.{key}"), key, value.clone())));
            for mut button in state.buttons.iter().cloned() {
                // A click names only its action, and two machines may each have a "back".
                if shown.iter().flat_map(Control::buttons).any(|other| other.action == button.action) {
                    button.action = format!("{id}.{}", button.go.as_ref().unwrap_or(&button.action));
                }
                button.machine_id = Some(id.clone());
                shown.push(Control::Button(button));
            }
        }
    }

    fn find(&self, id: &str) -> Result<usize, String> {
        let ids = || self.definitions.iter().map(|machine| machine.id.as_str());
        ids().position(|known| known == id).ok_or_else(|| match ids().collect::<Vec<_>>().join(", ") {
            known if known.is_empty() => format!("There is no machine {id}. Use create_machine first."),
            known => format!("There is no machine {id}. There are: {known}."),
        })
    }
}
