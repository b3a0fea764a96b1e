//! Resolves an agent to what a run keeps of it.

use std::sync::Arc;

use cogwheel_engine::toolbox::Tool;
use cogwheel_proto::journal;
use cogwheel_proto::v1::Problem;
use cogwheel_resources::{
    AgentSpec, AttachmentKind, Figures, Kind, Memory, Messages, ModelSpec, Provider, Remote, Spec,
};

use super::model_pool::address_digest;
use super::{Revision, graph_name, graph_of, key};

impl Revision {
    /// `None` if there is no such resource.
    fn spec(&self, namespace: &str, kind: Kind, name: &str) -> Option<Result<&Spec, &String>> {
        Some(self.entries.get(&key(namespace, kind, name))?.resource.as_ref().map(|resource| &resource.spec))
    }

    pub(crate) fn agent_names<'a>(&'a self, namespace: &'a str) -> impl Iterator<Item = &'a String> {
        self.in_namespace(namespace).filter(|(key, _)| key.kind == Kind::Agent.as_str()).map(|(key, _)| &key.name)
    }

    pub(crate) fn agent_spec(&self, namespace: &str, name: &str) -> Result<&AgentSpec, Problem> {
        match self.spec(namespace, Kind::Agent, name) {
            Some(Ok(Spec::Agent(spec))) => Ok(spec),
            Some(Err(reason)) => Err(not_ready(name, reason)),
            _ => {
                let remedy =
                    match self.agent_names(namespace).map(String::as_str).take(10).collect::<Vec<_>>().as_slice() {
                        [] => "Create one with `cogwheel apply -f FILE`.".to_owned(),
                        names => format!("Name one in `agent`, such as: {}.", names.join(", ")),
                    };
                Err(Problem::new(404, "agent_not_found", format!("There is no agent named {name:?}. {remedy}")))
            }
        }
    }

    /// The agents whose canary it is.
    pub(crate) fn mains_of<'a>(&'a self, namespace: &'a str, name: &'a str) -> impl Iterator<Item = &'a AgentSpec> {
        self.in_namespace(namespace).filter_map(move |(_, entry)| match entry.spec()? {
            Spec::Agent(spec) if spec.canary.as_ref().is_some_and(|canary| canary.agent == name) => Some(spec),
            _ => None,
        })
    }

    /// Resolves it only once, so that all its runs hold the same copy.
    pub(super) fn shared_agent(&self, namespace: &str, name: &str) -> Result<Arc<journal::Agent>, Problem> {
        let key = key(namespace, Kind::Agent, name);
        if let Some(agent) = self.resolved.read().get(&key) {
            return Ok(agent.clone());
        }
        let agent = Arc::new(self.agent(namespace, name)?);
        Ok(self.resolved.write().entry(key).or_insert(agent).clone())
    }

    pub(crate) fn agent(&self, namespace: &str, name: &str) -> Result<journal::Agent, Problem> {
        let spec = self.agent_spec(namespace, name)?;
        let pin = |model: &String| match self.spec(namespace, Kind::Model, model) {
            Some(Ok(Spec::Model(spec))) => Ok(pin_model(model, spec)),
            Some(Err(reason)) => Err(not_ready(name, &format!("its Model {model:?} is unusable, as {reason}"))),
            _ => Err(not_ready(name, &format!("its Model {model:?} does not exist: apply it"))),
        };
        let model = Some(&spec.model).filter(|model| !model.is_empty()).map(pin).transpose()?;
        if let Some(embedding) = &spec.models.embedding
            && let Some(Ok(Spec::Model(model))) = self.spec(namespace, Kind::Model, embedding)
            && !matches!(model.provider, Provider::OpenAi | Provider::OpenAiResponses | Provider::Ollama)
        {
            return Err(not_ready(
                name,
                &format!("its Model {embedding:?} gives no embeddings: use the provider `openai` or `ollama`"),
            ));
        }
        let node_models = spec
            .node_models()
            .map(|(node, model)| Ok(journal::NodeModel { node: node.into(), model: Some(pin(model)?) }));
        // A small model's summaries would be slow and wrong, so its oldest turns are left out instead.
        let by_context = if !spec.steps.is_empty()
            || model.as_ref().is_none_or(|model| model.small) && spec.models.compactor.is_none()
        {
            0
        } else {
            u32::MAX
        };
        let figures = match spec.figures() {
            Figures::Off => journal::Figures::Off,
            Figures::Warn => journal::Figures::Warn,
            Figures::Enforce => journal::Figures::Enforce,
            Figures::Always => journal::Figures::Always,
        };
        let limits = &spec.limits;
        let sentence = |text: &Option<String>| text.as_deref().unwrap_or_default().trim().to_owned();
        let examples = spec.examples.iter().map(|example| journal::Example {
            user: example.user.clone(),
            plan_json: serde_json::to_string(&example.plan).unwrap_or_default(),
        });
        Ok(journal::Agent {
            name: name.into(),
            prompt: spec.prompt.clone(),
            graph: graph_name(spec).into(),
            pinned_graph: graph_of(spec),
            tool_servers: spec.tool_servers.clone(),
            examples: examples.collect(),
            limits: Some(journal::Limits {
                rounds: limits.rounds,
                seconds: limits.seconds.map(u64::from),
                tokens: limits.tokens,
                sub_agents: limits.sub_agents,
                consecutive_errors: limits.consecutive_errors,
                identical_calls: limits.identical_calls,
                stop_after_tool: limits.stop_after_tool.clone(),
            }),
            model,
            figures: figures.into(),
            compact_at_tokens: spec.compaction.as_ref().and_then(|it| it.at_tokens).unwrap_or(by_context),
            approval_timeout_seconds: spec.approval_timeout_seconds(),
            node_models: node_models.collect::<Result<_, Problem>>()?,
            fallback_model: spec.fallback_model.as_ref().map(pin).transpose()?,
            agents: spec.agent_names().into_iter().cloned().collect(),
            built_in_tools: spec.builtin_tools.clone().map(|names| journal::BuiltInTools { names }),
            remote_timeout_seconds: spec.remote.as_ref().map_or(0, Remote::timeout_seconds),
            time_zone: spec.time_zone.clone().unwrap_or_default(),
            messages: (spec.messages != Messages::default()).then(|| journal::Messages {
                failed: sentence(&spec.messages.failed),
                unknown: sentence(&spec.messages.unknown),
                unsourced: sentence(&spec.messages.unsourced),
            }),
            hides_tables: !spec.shows_tables(),
            remembers_users: spec.memory == Memory::User,
            inherited_guard: String::new(),
        })
    }

    pub(crate) fn model(&self, namespace: &str, name: &str) -> Result<journal::Model, Problem> {
        match self.spec(namespace, Kind::Model, name) {
            Some(Ok(Spec::Model(spec))) => Ok(pin_model(name, spec)),
            _ => {
                Err(Problem::new(404, "model_not_found", format!("There is no usable Model {name:?}. Apply it first.")))
            }
        }
    }

    /// Another agent as a tool.
    pub(super) fn agent_tool(&self, namespace: &str, name: &str) -> Option<Arc<Tool>> {
        let entry = self.entries.get(&key(namespace, Kind::Agent, name))?;
        let Spec::Agent(spec) = entry.spec()? else { return None };
        Some(entry.as_tool.get_or_init(|| Tool::agent(name, &spec.description).into()).clone())
    }
}

/// With those of its guards.
pub(crate) fn servers_of(agent: &journal::Agent) -> Vec<String> {
    agent.tool_servers.iter().cloned().chain(cogwheel_engine::graph::guards(agent).map(server_of)).collect()
}

pub(super) fn server_of(tool: &str) -> String {
    tool.split("__").next().unwrap_or_default().into()
}

fn pin_model(resource: &str, spec: &ModelSpec) -> journal::Model {
    journal::Model {
        resource: resource.into(),
        id: spec.model.clone().unwrap_or_default(),
        address_digest: address_digest(spec),
        context_tokens: spec.context_tokens(),
        max_output_tokens: spec.max_output_tokens,
        max_attempts: spec.max_attempts.unwrap_or(u32::MAX),
        retry_seconds: spec.retry_seconds,
        small: spec.provider == Provider::Local,
        reads_images: spec.reads(AttachmentKind::Image),
        reads_pdfs: spec.reads(AttachmentKind::Pdf),
    }
}

fn not_ready(agent: &str, reason: &str) -> Problem {
    Problem::new(409, "agent_not_ready", format!("The agent {agent:?} cannot take messages, because {reason}."))
}
