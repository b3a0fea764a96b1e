//! The state command in a tool result's `_meta`. It is untrusted, so a part that is not valid is left out and logged.

use cogwheel_api::controls::ControlType;
use serde::Deserialize;
use serde_json::Value;

use super::control::{self, MAX_ITEMS};
use super::panel::{MAX_VARIABLES, Panel};
use super::{read, table};
use crate::content::text::excerpt;
use crate::plugin::{Effect, StateCommand, View};
use crate::plugins::context::{self, ContextMessage};

const MAX_CONTEXT_MESSAGES: usize = 8;
const MAX_CONTEXT_BYTES: usize = 4096;
const MAX_PRIORITY: i32 = 1000;

/// `command` is `{"variables": {name: value}, "controls": [control...], "context": [message...]}`.
pub(crate) fn from_tool_server(view: &View<'_>, server: &str, command: &Value) -> StateCommand {
    let ignored = |why: String| {
        Effect::Log(format!("A state command of the tool server {server} was ignored: {}", excerpt(&why, 300)))
    };
    let changes = change_panel(view, command).unwrap_or_else(|why| StateCommand::new().effect(ignored(why)));
    let read_message = |message: &Value| context_message(server, message);
    match read::each("context messages", MAX_CONTEXT_MESSAGES, command.get("context"), read_message) {
        Ok(messages) => messages.into_iter().fold(changes, context::post),
        Err(why) => changes.effect(ignored(why)),
    }
}

/// All of it or none, since a control may count on its variable.
fn change_panel(view: &View<'_>, command: &Value) -> Result<StateCommand, String> {
    let (variables, controls) = (read::field(command, &["variables"]), read::field(command, &["controls"]));
    if variables.is_none() && controls.is_none() {
        return Ok(StateCommand::new());
    }
    let mut panel = Panel::of(view);
    if let Some(variables) = variables {
        let variables = variables.as_object().ok_or("`variables` must be an object.")?;
        read::at_most("variables", MAX_VARIABLES, variables.len())?;
        variables.iter().try_for_each(|(name, value)| panel.set_variable(&name.as_str().into(), value))?;
    }
    let controls = read::list(controls);
    read::at_most("controls", MAX_ITEMS, controls.len())?;
    for control in controls {
        match read::control_type(control) {
            ControlType::Table => panel.show_table(table::read(control, view)?),
            _ => panel.show(control::by_type(control)?),
        }
    }
    panel.save(None)
}

fn context_message(server: &str, message: &Value) -> Result<ContextMessage, String> {
    let mut message = ContextMessage::deserialize(message).map_err(|error| format!("`context`: {error}."))?;
    // No server's name has a slash, so none can replace another's messages, or the engine's.
    message.key = format!("{server}/{}", read::name("A context message's `key`", Some(&message.key.into()))?);
    if !message.text.is_empty() {
        message.text = format!("From the tool server {server}: {}", excerpt(&message.text, MAX_CONTEXT_BYTES));
    }
    // Below zero, so that it cannot crowd out the engine's own messages.
    message.priority = message.priority.clamp(-MAX_PRIORITY, MAX_PRIORITY) - MAX_PRIORITY - 1;
    Ok(message)
}
