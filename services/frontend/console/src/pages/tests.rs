//! The results that `cogwheel test` posts, by session and case.

use cogwheel_api::limits::MAX_PAGE_SIZE;
use cogwheel_api::{ListRequest, TestEvent, TestReport};
use maud::{Markup, html};
use serde_json::Value;

use super::Shown;
use crate::links;
use crate::views::icons::Icon;
use crate::views::layout::{Page, Section};
use crate::views::parts::{badge, empty, time};
use crate::views::words::{plain, text};
use crate::visit::{Query, Visit};

/// A case's reports, newest first.
type Case<'a> = Vec<&'a TestReport>;

pub(crate) async fn page(visit: Visit, Query(request): Query<ListRequest>) -> Shown {
    let request = ListRequest { limit: Some(MAX_PAGE_SIZE), ..request };
    let reports = visit.gateway.test_reports(&visit.caller, request).await?;
    let sessions = group(&reports.items, |report| (&report.identity, field(report, "session")));
    let advice =
        html! { "Run " code { "cogwheel test --url URL PATH" } " against this server, and watch its results arrive." };
    let older = links::with_query("/console/tests", &[("cursor", reports.next_cursor.as_deref())]);
    let content = html! {
        @if sessions.is_empty() { (empty(Icon::Flask, "No test results yet", advice)) }
        @for reports in sessions { (session(reports)) }
        @if reports.next_cursor.is_some() { a.button.earlier href=(older) { "Older results" } }
    };
    Ok(Page::new(Section::Tests, "Tests", content).show(&visit).await)
}

fn field<'a>(report: &'a TestReport, name: &str) -> &'a Value {
    report.report.fields.get(name).unwrap_or(&Value::Null)
}

/// In the order in which each key first comes.
fn group<'a, K: PartialEq>(
    reports: impl IntoIterator<Item = &'a TestReport>,
    key: impl Fn(&'a TestReport) -> K,
) -> Vec<Vec<&'a TestReport>> {
    let mut groups: Vec<(K, Vec<_>)> = Vec::new();
    for report in reports {
        match groups.iter_mut().find(|(known, _)| *known == key(report)) {
            Some((_, members)) => members.push(report),
            None => groups.push((key(report), vec![report])),
        }
    }
    groups.into_iter().map(|(_, members)| members).collect()
}

fn status<'a>(case: &[&'a TestReport]) -> &'a str {
    match case.first() {
        Some(last) if last.report.event == TestEvent::SuiteEnd => field(last, "status").as_str().unwrap_or("ended"),
        _ => "unfinished",
    }
}

fn session(reports: Vec<&TestReport>) -> Markup {
    let Some(&latest) = reports.first() else { return html! {} };
    let cases = group(reports, |report| (&report.report.suite, field(report, "file"), field(report, "attempt")));
    let passed = cases.iter().filter(|case| status(case) == "pass").count();
    html! {
        section id={ "session-" (latest.identity) "-" (plain(field(latest, "session"))) } {
            h2.caption { (passed) " of " (cases.len()) " passed" span.muted { (latest.identity) ", " (time(latest.ts)) } }
            div.card.timeline { @for reports in cases.iter().rev() { (case(reports)) } }
        }
    }
}

fn case(reports: &Case) -> Markup {
    let Some(&last) = reports.first() else { return html! {} };
    let steps = reports.iter().rev().filter(|report| report.report.event == TestEvent::StepResult);
    html! {
        details.case open[status(reports) == "fail"] {
            summary {
                (badge(status(reports))) strong { (last.report.suite) } span.gist { (text(field(last, "file"))) }
                @if let Some(attempt @ 2..) = field(last, "attempt").as_u64() { span.took { "attempt " (attempt) } }
                @if let Some(seconds) = field(last, "seconds").as_f64() { span.took { (format!("{seconds:.1} s")) } }
            }
            div.body {
                @for step in steps {
                    p { strong { (plain(field(step, "step"))) } }
                    @for check in field(step, "checks").as_array().into_iter().flatten() {
                        p.check {
                            (badge(text(&check["status"])))
                            span {
                                code { (text(&check["check"])) }
                                @if let Some(line) = check["line"].as_u64() { span.muted { " line " (line) } }
                                @if check["status"] != "pass" { br; (text(&check["detail"])) }
                            }
                            @if let Some(run) = check["run_id"].as_str() { a href=(links::run(run)) { "Run" } }
                        }
                    }
                }
            }
        }
    }
}
