//! Resolves an agent to what a run keeps of it.

use cogwheel_proto::journal;
use cogwheel_proto::v1::Problem;
use cogwheel_resources::{AgentSpec, Kind, ModelSpec, Provider, Spec};

use super::model_pool::address_digest;
use super::{Revision, key};

impl Revision {
    /// `None` if there is no such resource.
    fn spec(&self, namespace: &str, kind: Kind, name: &str) -> Option<Result<&Spec, &String>> {
        Some(self.entries.get(&key(namespace, kind, name))?.resource.as_ref().map(|resource| &resource.spec))
    }

    pub(crate) fn agent_spec(&self, namespace: &str, name: &str) -> Result<&AgentSpec, Problem> {
        match self.spec(namespace, Kind::Agent, name) {
            Some(Ok(Spec::Agent(spec))) => Ok(spec),
            Some(Err(reason)) => Err(not_ready(name, reason)),
            _ => {
                let agents = self.in_namespace(namespace).filter(|(key, _)| key.kind == Kind::Agent.as_str());
                let remedy = match agents.map(|(key, _)| key.name.as_str()).take(10).collect::<Vec<_>>().as_slice() {
                    [] => "Create one with `cogwheel apply -f FILE`.".to_owned(),
                    names => format!("Name one in `agent`, such as: {}.", names.join(", ")),
                };
                Err(Problem::new(404, "agent_not_found", format!("There is no agent named {name:?}. {remedy}")))
            }
        }
    }

    pub(crate) fn agent(&self, namespace: &str, name: &str) -> Result<journal::Agent, Problem> {
        let spec = self.agent_spec(namespace, name)?;
        let model = match self.spec(namespace, Kind::Model, &spec.model) {
            Some(Ok(Spec::Model(model))) => pin_model(&spec.model, model),
            Some(Err(reason)) => {
                return Err(not_ready(name, &format!("its Model {:?} is unusable, as {reason}", spec.model)));
            }
            _ => return Err(not_ready(name, &format!("its Model {:?} does not exist: apply it", spec.model))),
        };
        let limits = &spec.limits;
        let examples = spec.examples.iter().map(|example| journal::Example {
            user: example.user.clone(),
            plan_json: serde_json::to_string(&example.plan).unwrap_or_default(),
        });
        Ok(journal::Agent {
            name: name.into(),
            prompt: spec.prompt.clone(),
            graph: spec.graph.as_str().into(),
            tool_servers: spec.tool_servers.clone(),
            examples: examples.collect(),
            limits: Some(journal::Limits {
                rounds: limits.rounds,
                seconds: limits.seconds.map(u64::from),
                tokens: limits.tokens,
                consecutive_errors: limits.consecutive_errors,
                identical_calls: limits.identical_calls,
                stop_after_tool: limits.stop_after_tool.clone(),
            }),
            model: Some(model),
            ..Default::default()
        })
    }
}

fn pin_model(resource: &str, spec: &ModelSpec) -> journal::Model {
    journal::Model {
        resource: resource.into(),
        id: spec.model.clone().unwrap_or_default(),
        address_digest: address_digest(spec),
        context_tokens: spec.context_tokens(),
        max_output_tokens: spec.max_output_tokens,
        max_attempts: spec.max_attempts(),
        small: spec.provider == Provider::Local,
        ..Default::default()
    }
}

fn not_ready(agent: &str, reason: &str) -> Problem {
    Problem::new(409, "agent_not_ready", format!("The agent {agent:?} cannot take messages, because {reason}."))
}
