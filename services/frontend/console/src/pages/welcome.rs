//! What an empty thread shows.

use cogwheel_api::AgentSummary;
use maud::{Markup, html};

use super::agent;
use crate::views::icons::Icon;
use crate::views::layout;
use crate::visit::Visit;

const MAX_SUGGESTIONS: usize = 4;

pub(super) async fn show(visit: &Visit, agent: Option<&AgentSummary>) -> Markup {
    let suggestions = match agent {
        // Like the prompt, the examples are only for an admin to read.
        Some(agent) if visit.is_admin() => examples(visit, &agent.name).await.unwrap_or_default(),
        _ => Vec::new(),
    };
    html! {
        div.empty.welcome id="welcome" {
            (layout::logo())
            @if let Some(agent) = agent {
                h2 { "What would you like to know?" }
                @if !agent.description.is_empty() { p { (agent.description) } }
                p { "You will see each step that the agent takes. Reload at any time: the answer carries on." }
                p.chips { @for server in &agent.tool_servers { span.chip { (Icon::Tool) (server) } } }
                div.suggestions { @for text in suggestions { button.button type="button" data-suggestion { (text) } } }
            } @else {
                h2 { "There is no agent yet" }
                p { code { "cogwheel init" } " writes one, and " code { "cogwheel apply -f agent.yaml" } " adds it." }
            }
        }
    }
}

/// The messages of the agent's last examples that use a tool.
async fn examples(visit: &Visit, name: &str) -> Option<Vec<String>> {
    let agent = agent::find(visit, name).await.ok()?;
    let examples = agent.resource["spec"]["examples"].as_array()?.iter().rev();
    let with_tools = examples.filter(|example| example["plan"]["tool_sequence"][0].is_object());
    Some(with_tools.filter_map(|example| example["user"].as_str()).take(MAX_SUGGESTIONS).map(str::to_owned).collect())
}
