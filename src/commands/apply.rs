//! `cogwheel apply`

use std::path::PathBuf;

use clap::builder::BoolishValueParser;
use cogwheel_api::{AppliedResource, ApplyReply, ApplyRequest, Change};
use cogwheel_resources::{ModelSpec, Provider, Resource, Source, Spec};
use serde_json::value::RawValue;

use crate::client::ClientArgs;
use crate::exit::Exit;
use crate::terminal;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  cogwheel apply -f agent.yaml\n  cogwheel apply -f agents/ --dry-run")]
pub(crate) struct Apply {
    /// A YAML or JSON file, a folder of them, or `-` for standard input. May be repeated
    #[arg(short, long, env = "COGWHEEL_FILE", value_name = "FILE|DIR", required = true, num_args = 1..)]
    file: Vec<PathBuf>,

    /// Have the server check the resources and say what would change, but change nothing
    #[arg(long, env = "COGWHEEL_DRY_RUN", value_parser = BoolishValueParser::new())]
    dry_run: bool,

    /// Change nothing unless this resource still has the version that `get -o json` gave. May be repeated
    #[arg(long, env = "COGWHEEL_IF_VERSION", value_name = "KIND/NAME=VERSION", value_parser = named_version)]
    if_version: Vec<(String, String)>,

    #[command(flatten)]
    client: ClientArgs,
}

impl Apply {
    pub(crate) async fn run(self) -> anyhow::Result<Exit> {
        let resources = load(&Source::read_all(&self.file)?)?;
        let as_json = resources.iter().map(|resource| RawValue::from_string(resource.to_json()));
        let request = ApplyRequest {
            resources: as_json.collect::<Result<_, _>>()?,
            dry_run: self.dry_run,
            if_versions: self.if_version.into_iter().collect(),
        };
        let reply = self.client.connect()?.post::<ApplyReply>(&["apply"], &request).await?;

        let suffix = if self.dry_run { " (dry run)" } else { "" };
        let print = |applied| terminal::print_line(&format!("{}{suffix}", describe(applied)));
        self.client.output.print(&reply.json, || reply.value.resources.iter().try_for_each(print))?;
        warn(&resources, &reply.value.resources);
        Ok(Exit::Success)
    }
}

fn named_version(text: &str) -> Result<(String, String), &'static str> {
    let (resource, version) = text.split_once('=').ok_or("write it as in agent/support=12")?;
    Ok((resource.to_owned(), version.to_owned()))
}

/// Reads resources, with the secrets that they name from this process's environment.
pub(crate) fn load(sources: &[Source]) -> anyhow::Result<Vec<Resource>> {
    Ok(cogwheel_resources::load(sources, |name| std::env::var(name).ok())?)
}

/// `agent/default`, as kubectl writes it.
pub(super) fn label(kind: &str, name: &str) -> String {
    format!("{}/{name}", kind.to_lowercase())
}

pub(crate) fn describe(applied: &AppliedResource) -> String {
    let change = match applied.change {
        Change::Unchanged => "unchanged",
        Change::Created => "created",
        Change::Updated => "updated",
        Change::Deleted => "deleted",
    };
    format!("{} {change}", label(&applied.kind, &applied.name))
}

/// Points out what was accepted, but will not work as it is.
pub(crate) fn warn(resources: &[Resource], applied: &[AppliedResource]) {
    for AppliedResource { kind, name, warning, .. } in applied {
        if let Some(warning) = warning {
            terminal::warning(&format!("{}: {warning}", label(kind, name)));
        }
    }
    for resource in resources {
        if let Spec::Model(model) = &resource.spec
            && let Some(variable) = missing_key(model)
        {
            let (name, provider) = (resource.name(), model.provider);
            terminal::warning(&format!(
                "model/{name}: {provider} needs a key, and Cogwheel uses none unless told to; \
                 add `apiKey: {{fromEnv: {variable}}}`"
            ));
        }
    }
}

/// If the model is at its provider's own address and has no key, the variable in which people usually keep one.
pub(crate) fn missing_key(model: &ModelSpec) -> Option<&'static str> {
    let variable = match model.provider {
        Provider::OpenAi | Provider::OpenAiResponses => "OPENAI_API_KEY",
        Provider::Anthropic => "ANTHROPIC_API_KEY",
        Provider::Gemini => "GEMINI_API_KEY",
        Provider::Ollama | Provider::Local => return None,
    };
    (model.api_key.is_none() && model.headers.is_empty() && model.base_url.is_none()).then_some(variable)
}
