//! An Agent: a model, a prompt and tools, run by a graph.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use crate::invalid::{Field, Invalid, excerpt, suggest};
use crate::{SecretValue, check};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct AgentSpec {
    /// The name of a Model in the same namespace.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub model: String,
    /// What the agent is for, as shown to clients.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(length(max = 4096))]
    pub description: String,
    /// The agent's standing instructions.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub prompt: String,
    /// How a message is worked on. Default `director-drives`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub graph: Graph,
    /// The names of ToolServers in the same namespace.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 128))]
    pub tool_servers: Vec<String>,
    /// Plans for the director to imitate. Small models need them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    #[schemars(length(max = 64))]
    pub examples: Vec<Example>,
    /// When to stop a run that has not ended by itself.
    #[serde(default, skip_serializing_if = "is_default")]
    pub limits: Limits,
    /// When to summarise a long history.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub compaction: Option<Compaction>,
    /// Whether the figures in an answer are checked against their sources.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub figures: Option<Figures>,
    /// How long a call waits for an approval.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approval_timeout_seconds: Option<u32>,
    /// A peer that runs this agent instead of a graph.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub remote: Option<Remote>,
    /// The names of other agents, offered to this one as tools.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub agents: Vec<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Graph {
    #[default]
    DirectorDrives,
    ToolLoop,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Example {
    /// A user's message.
    pub user: String,
    /// The director's answer to it.
    #[schemars(extend("x-kubernetes-preserve-unknown-fields" = true))]
    pub plan: Map<String, Value>,
}

/// Stop conditions, each counted within one run.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Limits {
    /// Rounds of a model call and the tool calls that it asks for. Default 100.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 100_000))]
    pub rounds: Option<u32>,
    /// Time since the run started.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 31_536_000))]
    pub seconds: Option<u32>,
    /// Input and output tokens together.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 1_000_000_000_000_u64))]
    pub tokens: Option<u64>,
    /// Tool calls in a row that fail.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 100_000))]
    pub consecutive_errors: Option<u32>,
    /// Calls in a row of one tool with the same arguments.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(range(min = 1, max = 100_000))]
    pub identical_calls: Option<u32>,
    /// A tool that ends the run, by the name that models see, such as `bank__charge`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub stop_after_tool: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Compaction {
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub at_tokens: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Figures {
    Enforce,
    Warn,
    Off,
    Always,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Remote {
    pub protocol: RemoteProtocol,
    pub url: String,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub model: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub secret: Option<SecretValue>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub callback_url: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub timeout_seconds: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RemoteProtocol {
    A2a,
    Callback,
    Chat,
}

fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Graph {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::DirectorDrives => "director-drives",
            Self::ToolLoop => "tool-loop",
        }
    }
}

impl Limits {
    pub fn rounds(&self) -> u32 {
        self.rounds.unwrap_or(100)
    }
}

impl AgentSpec {
    pub(crate) fn validate(&self) -> Result<(), Invalid> {
        self.refuse_unsupported()?;
        Field::spec("model").require(!self.model.is_empty(), "is missing; give the name of a Model")?;
        check::name(&Field::spec("model"), &self.model).map_err(|_| {
            Field::spec("model").invalid("must be the `metadata.name` of a Model, not a provider's name for a model")
        })?;
        for (index, server) in self.tool_servers.iter().enumerate() {
            let field = Field::spec("toolServers").index(index);
            check::name(&field, server)?;
            field.require(!self.tool_servers.iter().take(index).any(|earlier| earlier == server), "is listed twice")?;
        }
        Field::spec("examples").require(
            self.examples.is_empty() || self.graph == Graph::DirectorDrives,
            "are for the director, and `tool-loop` has none; put them in `prompt`",
        )?;
        for (index, example) in self.examples.iter().enumerate() {
            example.validate(&Field::spec("examples").index(index))?;
        }
        match &self.limits.stop_after_tool {
            Some(tool) => check::line(&Field::spec("limits").key("stopAfterTool"), tool, 256),
            None => Ok(()),
        }
    }

    fn refuse_unsupported(&self) -> Result<(), Invalid> {
        let settings = [
            ("remote", self.remote.is_some(), "a remote agent"),
            ("agents", !self.agents.is_empty(), "calling other agents"),
            ("compaction", self.compaction.is_some(), "compaction"),
            ("figures", self.figures.is_some_and(|figures| figures != Figures::Off), "checking figures"),
            ("approvalTimeoutSeconds", self.approval_timeout_seconds.is_some(), "waiting for an approval"),
        ];
        match settings.into_iter().find(|(_, is_set, _)| *is_set) {
            Some((key, _, what)) => Err(Field::spec(key).unsupported(what, "remove the field")),
            None => Ok(()),
        }
    }
}

impl Example {
    /// A model copies what it is shown, so a misspelt field here would spoil every plan.
    fn validate(&self, field: &Field) -> Result<(), Invalid> {
        const PLAN: &[&str] = &["analysis", "goal", "present_as", "continue", "tool_sequence", "response", "memory"];
        const STEP: &[&str] = &["id", "tool", "args"];
        let only = |known: &[&str], object: &Map<String, Value>, field: &Field| {
            object.keys().find(|key| !known.contains(&key.as_str())).map_or(Ok(()), |key| {
                Err(field.key(key).invalid(format!("unknown field `{}`; {}", excerpt(key), suggest(key, known))))
            })
        };

        field.key("user").require(!self.user.trim().is_empty(), "is empty; give a user's message")?;
        only(PLAN, &self.plan, &field.key("plan"))?;
        let Some(steps) = self.plan.get("tool_sequence") else { return Ok(()) };
        let field = field.key("plan").key("tool_sequence");
        let steps = steps.as_array().ok_or_else(|| field.invalid("must be a list of steps"))?;
        for (index, step) in steps.iter().enumerate() {
            let field = field.index(index);
            let step = step.as_object().ok_or_else(|| field.invalid("must be a mapping with `tool` and `args`"))?;
            only(STEP, step, &field)?;
            field.key("tool").require(step.get("tool").is_some_and(Value::is_string), "must name a tool")?;
            field.key("args").require(step.get("args").is_none_or(Value::is_object), "must be a mapping")?;
        }
        Ok(())
    }
}
