//! The tools whose results come from the other side of the conversation: a question to the user, and a client's own.

use std::collections::BTreeSet;
use std::sync::{Arc, LazyLock};

use cogwheel_proto::journal::{Agent, ClientTool, Executor, NodeKind, Parent};
use serde_json::{Value, json};

use crate::graph::has_node;
use crate::toolbox::{MAX_NAME_BYTES, Policy, Tool, is_allowed_in_name};

pub const ASK_USER: &str = "ask_user";

/// `ask_user`, if the agent names it.
pub fn question_tool(agent: &Agent) -> Option<Arc<Tool>> {
    agent.built_in_tools.as_ref()?.names.iter().any(|name| name == ASK_USER).then(|| QUESTION.clone())
}

/// A sub-agent's answer goes to its parent, but its questions go straight to the user. So they pass the guard above it.
pub fn below(parent: Option<&Parent>, agent: Arc<Agent>) -> Arc<Agent> {
    let Some(parent) = parent else { return agent };
    let may_ask = question_tool(&agent).is_some() || has_node(&agent, NodeKind::Ask) || !agent.tool_servers.is_empty();
    if !may_ask || has_node(&agent, NodeKind::OutputGuard) || agent.inherited_guard == parent.output_guard {
        return agent;
    }
    Arc::new(Agent { inherited_guard: parent.output_guard.clone(), ..Arc::unwrap_or_clone(agent) })
}

static QUESTION: LazyLock<Arc<Tool>> = LazyLock::new(|| {
    let description = "Asks the user a question, and gives their answer. Use it if you cannot go on without one.";
    let schema = json!({"type": "object", "required": ["question"], "properties": {
        "question": {"type": "string", "minLength": 1, "maxLength": 4000, "description": "In the user's language."},
        "schema": {
            "type": "object",
            "additionalProperties": true,
            "description": r#"A JSON Schema for the answer, such as {"enum": ["Red", "Blue"]}. Leave it out for free text."#,
        },
    }});
    let policy = Policy { read_only: true, ..Policy::default() };
    Tool::plainly_named(Executor::Person, ASK_USER, description, schema, policy).expect("the schema is valid").into()
});

/// The error says which of them cannot be used, and why.
pub fn client_tools(given: &[ClientTool]) -> Result<Vec<Arc<Tool>>, String> {
    let mut names = BTreeSet::new();
    let read = |ClientTool { name, description, parameters_json }: &ClientTool| {
        if !(1..=MAX_NAME_BYTES).contains(&name.len()) || !name.chars().all(is_allowed_in_name) {
            return Err(format!("its name must be 1 to {MAX_NAME_BYTES} letters, digits, `_` and `-`"));
        }
        if !names.insert(name.clone()) {
            return Err("an earlier one has the same name".into());
        }
        let schema = parameters_json.parse().ok().filter(Value::is_object);
        let schema = schema.ok_or("its `parameters` must be a JSON Schema of an object")?;
        let tool = Tool::plainly_named(Executor::Client, name, description, schema, Policy::default());
        tool.map(Arc::new).map_err(|error| error.to_string())
    };
    let tools = given.iter().map(read).enumerate();
    tools.map(|(place, tool)| tool.map_err(|why| format!("`tools[{place}]` cannot be used: {why}."))).collect()
}
