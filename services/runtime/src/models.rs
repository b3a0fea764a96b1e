//! From a Model resource to a client for it.

use std::sync::Arc;

use cogwheel_chat::{ErrorKind, ModelError};
use cogwheel_models::{Api, Effort, Endpoint, Model};
use cogwheel_resources::{ModelSpec, Provider, ReasoningEffort, SecretValue};
use cogwheel_server::Reach;

pub trait Models: Send + Sync {
    /// Does no I/O. The client is kept for as long as the resource stays the same.
    fn connect(&self, spec: &ModelSpec) -> Result<Arc<dyn Model>, ModelError>;
}

/// The real ones.
#[derive(Default)]
pub struct Providers(pub Reach);

impl Models for Providers {
    fn connect(&self, spec: &ModelSpec) -> Result<Arc<dyn Model>, ModelError> {
        let api = match spec.provider {
            Provider::OpenAi => Api::OpenAi,
            Provider::OpenAiResponses => Api::OpenAiResponses,
            Provider::Anthropic => Api::Anthropic,
            Provider::Gemini => Api::Gemini,
            Provider::Ollama => Api::Ollama,
            Provider::Local => return local(spec),
        };
        let unusable = |cause: &dyn std::fmt::Display| {
            ModelError::new(ErrorKind::WrongAddress, format!("The Model's baseUrl or caBundle cannot be used: {cause}"))
        };
        let expose = |secret: &SecretValue| secret.expose().unwrap_or_default().to_owned();
        let address =
            spec.base_url.as_deref().unwrap_or(api.default_base_url()).parse().map_err(|error| unusable(&error))?;
        let http = self.0.builder(&address, spec.ca_bundle.as_deref()).map_err(|error| unusable(&error))?;
        let http = http.build().map_err(|error| unusable(&cogwheel_server::outbound::causes(&error)))?;
        let endpoint = Endpoint {
            api,
            model: spec.model.clone().unwrap_or_default(),
            base_url: spec.base_url.is_some().then_some(address),
            api_key: spec.api_key.as_ref().map(expose),
            headers: spec.headers.iter().map(|(name, value)| (name.clone(), expose(value))).collect(),
            context_tokens: spec.context_tokens(),
            max_output_tokens: spec.max_output_tokens,
            temperature: spec.temperature,
            effort: spec.reasoning_effort.map(|effort| match effort {
                ReasoningEffort::None => Effort::None,
                ReasoningEffort::Low => Effort::Low,
                ReasoningEffort::Medium => Effort::Medium,
                ReasoningEffort::High => Effort::High,
            }),
            stall_timeout: spec.timeout(),
        };
        Ok(cogwheel_models::connect(endpoint, http))
    }
}

#[cfg(feature = "local-model")]
fn local(spec: &ModelSpec) -> Result<Arc<dyn Model>, ModelError> {
    use cogwheel_local_model::{DEFAULT_MODEL, LocalModel, Options, Source};

    let source = Source::parse(spec.model.as_deref().unwrap_or(DEFAULT_MODEL))?;
    let ModelSpec { context_tokens, max_output_tokens, temperature, .. } = *spec;
    Ok(Arc::new(LocalModel::new(source, Options { context_tokens, max_output_tokens, temperature })))
}

#[cfg(not(feature = "local-model"))]
fn local(_: &ModelSpec) -> Result<Arc<dyn Model>, ModelError> {
    let message =
        "This build has no built-in model. Choose another provider, or use a build with the feature `local-model`.";
    Err(ModelError::new(ErrorKind::Rejected, message))
}
