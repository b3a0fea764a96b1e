//! What `dev` says once it is up: what is running, and what to try next.

use cogwheel_resources::{Kind, Provider, Resource, Spec};

use super::data::DataFolder;
use super::project::Project;
use crate::client::DEFAULT_URL;
use crate::terminal;

const SMALL_MODEL: &str = "\
This uses the built-in model, which is small and takes a moment to load. For real work, add
`--model ollama:MODEL` or `--model openai:MODEL --api-key-env OPENAI_API_KEY`.";

pub(super) fn show(url: &str, needs_token: bool, project: &Project, data: &DataFolder) {
    let resources = project.resources();
    let agents: Vec<_> = resources.iter().filter(|one| one.kind() == Kind::Agent).map(Resource::name).collect();
    let origin = match (project.is_example(), project.is_watched()) {
        (true, _) => " (the example shop; `cogwheel init` starts one of your own)",
        (_, true) => " (reloaded when you save)",
        _ => "",
    };
    let mut lines = vec![
        format!("Cogwheel {} is listening on {url}", env!("CARGO_PKG_VERSION")),
        String::new(),
        format!("  Console {url}"),
        format!("  Agents  {}{origin}", if agents.is_empty() { "none".to_owned() } else { agents.join(", ") }),
        format!("  API     {url}/api/openapi.json"),
        format!("  MCP     {url}/mcp"),
        format!("  Data    {}", data.path().display()),
    ];

    if uses_built_in_model(project) {
        lines.push(format!("\n{SMALL_MODEL}"));
    }

    let agent = project.main_agent().ok().or(agents.first().copied());
    let flags = [
        (url != DEFAULT_URL).then(|| format!(" --url {}", terminal::quoted(url))),
        needs_token.then(|| " --token SECRET".to_owned()),
        agent.filter(|agent| *agent != "default").map(|agent| format!(" --agent {agent}")),
    ];
    let flags: String = flags.into_iter().flatten().collect();
    lines.push("\nIn another terminal, try:".to_owned());
    lines.push(format!("  cogwheel ask{flags} \"What can you help with?\""));
    lines.push(format!("  cogwheel chat{flags}\n"));
    terminal::note(&lines.join("\n"));
}

/// With `--ask`, stdout is for the answer alone, and this is all that needs saying.
pub(super) fn show_briefly(project: &Project) {
    if uses_built_in_model(project) {
        terminal::aside(SMALL_MODEL);
    }
}

fn uses_built_in_model(project: &Project) -> bool {
    project.resources().iter().any(|one| matches!(&one.spec, Spec::Model(model) if model.provider == Provider::Local))
}
