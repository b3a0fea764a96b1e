//! The agents and, for an admin, the models and tool servers behind them.

use cogwheel_api::{AgentSummary, ResourceFilter, ResourceView};
use maud::{Markup, html};

use super::{Shown, all_agents};
use crate::links;
use crate::views::icons::Icon;
use crate::views::layout::{Page, Section};
use crate::views::parts::{badge, callout, empty};
use crate::views::words::{count, label, plain};
use crate::visit::Visit;

/// The fields of a spec that say what a model or a tool server is.
const TELLING_FIELDS: [(&str, &str); 7] = [
    ("provider", "provider"),
    ("model", "model"),
    ("baseUrl", "address"),
    ("url", "address"),
    ("command", "command"),
    ("image", "image"),
    ("builtin", "built in"),
];

pub(crate) async fn page(visit: Visit) -> Shown {
    let agents = all_agents(&visit).await?;
    let resources = if visit.is_admin() {
        visit.gateway.resources(&visit.caller, ResourceFilter::default()).await?.items
    } else {
        Vec::new()
    };
    let advice =
        html! { code { "cogwheel init" } " writes one, and " code { "cogwheel apply -f agent.yaml" } " adds it." };
    let content = html! {
        @if agents.is_empty() { (empty(Icon::Agent, "There is no agent yet", advice)) }
        div.cards { @for one in &agents { (agent(one)) } }
        @for (kind, heading) in [("Model", "Models"), ("ToolServer", "Tool servers")] {
            @if resources.iter().any(|one| one.kind == kind) {
                h2.caption { (heading) }
                div.cards { @for one in resources.iter().filter(|one| one.kind == kind) { (resource(one)) } }
            }
        }
        @if !visit.is_admin() { p.muted { "Admins also see the models and tool servers here." } }
    };
    Ok(Page::new(Section::Agents, "Agents", content).show(&visit).await)
}

fn health(is_ready: bool) -> Markup {
    badge(if is_ready { "ready" } else { "not ready" })
}

pub(super) fn agent(agent: &AgentSummary) -> Markup {
    html! {
        div.card.resource id={ "Agent-" (agent.name) } {
            h2 { a href=(links::agent(&agent.name)) { (agent.name) } (health(agent.ready)) }
            @if !agent.description.is_empty() { p { (agent.description) } }
            @if let Some(detail) = &agent.detail { (callout("bad", html! { (detail) })) }
            dl.facts {
                @for (name, value) in [("Model", &agent.model), ("Graph", &agent.graph), ("Tools", &agent.tool_servers.join(", "))] {
                    @if !value.is_empty() { dt { (name) } dd { (value) } }
                }
            }
            div.row {
                a.button href=(links::new_chat(Some(&agent.name))) { (Icon::Chat) "Chat" }
                a.button href=(links::with_query("/console/runs", &[("agent", Some(&agent.name))])) { (Icon::Runs) "Runs" }
            }
        }
    }
}

fn resource(view: &ResourceView) -> Markup {
    html! {
        div.card.resource id={ (view.kind) "-" (view.name) } {
            h3 { (view.name) (health(view.ready)) }
            @if let Some(detail) = &view.detail { (callout("bad", html! { (detail) })) }
            @for warning in &view.warnings { (callout("warn", html! { (warning) })) }
            dl.facts {
                @for (field, name) in TELLING_FIELDS {
                    @if let Some(value) = view.resource["spec"].get(field) { dt { (label(name)) } dd { (plain(value)) } }
                }
                dt { "Managed by" } dd { (view.manager) }
            }
            @if !view.tools.is_empty() {
                details open[view.tools.len() <= 12] {
                    summary.muted { (count(view.tools.len(), "tool")) }
                    p.chips { @for tool in &view.tools { code.chip { (tool) } } }
                }
            }
        }
    }
}
