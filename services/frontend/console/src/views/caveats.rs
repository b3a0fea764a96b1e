//! What staff should know about an answer, and its text need not say.

use cogwheel_api::CallProblem;
use maud::{Markup, html};

use super::parts::{callout, exact};
use super::words::count;
use crate::delegation::child_behind;
use crate::links;

/// `place_of` gives the address of one of the run's own calls, by its id.
pub(crate) fn problems(problems: &[CallProblem], run_id: &str, place_of: impl Fn(&str) -> Option<String>) -> Markup {
    let line = |CallProblem { call_id, tool, status }: &CallProblem| {
        let child = child_behind(call_id, run_id);
        let address = child.map(links::run).or_else(|| place_of(call_id)).unwrap_or_else(|| links::run(run_id));
        html! { a href=(address) { code { (exact(tool)) } } " " (status.in_words()) @if child.is_some() { ", in a sub-agent's run" } }
    };
    let content = html! {
        strong { (count(problems.len(), "problem")) }
        ul { @for problem in problems { li { (line(problem)) } } }
    };
    html! { @if !problems.is_empty() { div.problems { (callout("warn", content)) } } }
}

pub(crate) fn unsourced(figures: &[String]) -> Markup {
    let content = html! {
        strong { (count(figures.len(), "figure")) " without a source" }
        p.chips { @for figure in figures { span.figure.unsourced { (figure) } " " } }
    };
    html! { @if !figures.is_empty() { div.doubts { (callout("warn", content)) } } }
}
