//! The agents and, for an admin, the models and tool servers behind them.

use cogwheel_api::{AgentSummary, ResourceFilter, ResourceView};
use maud::{Markup, html};

use super::{Shown, all_agents};
use crate::failures::{self, Failure};
use crate::links;
use crate::views::icons::Icon;
use crate::views::layout::{Page, Section};
use crate::views::parts::{badge, callout, empty, time};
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
    let (agents, failures) = tokio::try_join!(all_agents(&visit), failures::latest(&visit))?;
    let failure_of = |view: &ResourceView| {
        let uses_it = |name: &String| agents.iter().any(|agent| agent.name == *name && agent.model == view.name);
        failures.iter().find(|failure| view.kind == "Model" && failure.is_of_model() && uses_it(&failure.run.agent))
    };
    let resources = if visit.is_admin() {
        visit.gateway.resources(&visit.caller, ResourceFilter::default()).await?.items
    } else {
        Vec::new()
    };
    let advice =
        html! { code { "cogwheel init" } " writes one, and " code { "cogwheel apply -f agent.yaml" } " adds it." };
    let content = html! {
        @if agents.is_empty() { (empty(Icon::Agent, "There is no agent yet", advice)) }
        div.cards { @for one in &agents { (agent(one, &failures)) } }
        @for (kind, heading) in [("Model", "Models"), ("ToolServer", "Tool servers")] {
            @if resources.iter().any(|one| one.kind == kind) {
                h2.caption { (heading) }
                div.cards { @for one in resources.iter().filter(|one| one.kind == kind) { (resource(one, failure_of(one))) } }
            }
        }
        @if !visit.is_admin() { p.muted { "Admins also see the models and tool servers here." } }
    };
    Ok(Page { refresh_seconds: Some(5), ..Page::new(Section::Agents, "Agents", content) }.show(&visit).await)
}

fn health(is_ready: bool, failure: Option<&Failure>) -> Markup {
    badge(match failure {
        _ if !is_ready => "not ready",
        Some(failure) if !failure.is_over => "last run failed",
        _ => "ready",
    })
}

fn last_error(failure: Option<&Failure>) -> Markup {
    html! {
        @if let Some(Failure { run, error, is_over }) = failure {
            (callout(if *is_over { "quiet" } else { "warn" }, html! {
                strong { (error.title) }
                p { (error.message) }
                p.detail { a href=(links::run(&run.run_id)) { "Last error" } ", " (time(run.ended_at.unwrap_or(run.created_at))) }
            }))
        }
    }
}

pub(super) fn agent(agent: &AgentSummary, failures: &[Failure]) -> Markup {
    let failure = failures.iter().find(|failure| failure.run.agent == agent.name);
    html! {
        div.card.resource id={ "Agent-" (agent.name) } {
            h2 { a href=(links::agent(&agent.name)) { (agent.name) } (health(agent.ready, failure)) }
            @if !agent.description.is_empty() { p { (agent.description) } }
            @if let Some(detail) = &agent.detail { (callout("bad", html! { (detail) })) }
            dl.facts {
                @for (name, value) in [("Model", &agent.model), ("Graph", &agent.graph), ("Tools", &agent.tool_servers.join(", "))] {
                    @if !value.is_empty() { dt { (name) } dd { (value) } }
                }
            }
            (last_error(failure))
            div.row {
                a.button href=(links::new_chat(Some(&agent.name))) { (Icon::Chat) "Chat" }
                a.button href=(links::with_query("/console/runs", &[("agent", Some(&agent.name))])) { (Icon::Runs) "Runs" }
            }
        }
    }
}

fn resource(view: &ResourceView, failure: Option<&Failure>) -> Markup {
    html! {
        div.card.resource id={ (view.kind) "-" (view.name) } {
            h3 { (view.name) (health(view.ready, failure)) }
            @if let Some(detail) = &view.detail { (callout("bad", html! { (detail) })) }
            @for warning in &view.warnings { (callout("warn", html! { (warning) })) }
            dl.facts {
                @for (field, name) in TELLING_FIELDS {
                    @if let Some(value) = view.resource["spec"].get(field) { dt { (label(name)) } dd { (plain(value)) } }
                }
                dt { "Managed by" } dd { (view.manager) }
            }
            (last_error(failure))
            @if !view.tools.is_empty() {
                details open[view.tools.len() <= 12] {
                    summary.muted { (count(view.tools.len(), "tool")) }
                    p.chips { @for tool in &view.tools { code.chip { (tool) } } }
                }
            }
        }
    }
}
