//! Shows how the cases go: on the terminal, and in the server's console.

use cogwheel_testcases::{Attempt, Report, Status, StepReport, Summary};
use serde_json::{Value, json};
use uuid::Uuid;

use super::files::CaseFile;
use crate::client::Client;
use crate::terminal::{self, Format, one_line};

pub(super) struct Progress<'a> {
    format: Format,
    /// Dropped at its first failure, since the cases can do without.
    console: Option<&'a Client>,
    session: Uuid,
    /// The fields that every status of the present attempt has.
    subject: Value,
}

impl<'a> Progress<'a> {
    pub(super) fn new(format: Format, console: Option<&'a Client>) -> Self {
        Self { format, console, session: Uuid::now_v7(), subject: Value::Null }
    }

    pub(super) async fn begin(&mut self, file: &CaseFile, attempt: usize, thread: &str) -> anyhow::Result<()> {
        let title = one_line(&file.case.title, 200);
        let again = if attempt > 1 { format!(", attempt {attempt}") } else { String::new() };
        self.print(&format!("{title} ({}{again})", file.name()))?;
        self.subject = json!({"suite": title, "session": self.session, "file": file.name(), "attempt": attempt});
        self.post("suite_start", json!({"thread": thread, "steps": file.case.steps.len()})).await;
        Ok(())
    }

    pub(super) async fn step(&mut self, step: &StepReport) -> anyhow::Result<()> {
        if !step.checks.is_empty() {
            self.print(&format!("  {}", one_line(&step.step, 200)))?;
        }
        for outcome in &step.checks {
            self.print(&match outcome.status {
                Status::Pass => format!("    PASS  {}", outcome.check),
                Status::Skip => format!("    SKIP  {}", outcome.check),
                Status::Fail => {
                    format!("    FAIL  {}\n          line {}: {}", outcome.check, outcome.line, outcome.detail)
                }
            })?;
        }
        self.post("step_result", json!(step)).await;
        Ok(())
    }

    pub(super) async fn end(&mut self, attempt: &Attempt) {
        let [passed, failed] = [Status::Pass, Status::Fail].map(|status| attempt.outcomes(status).count());
        let fields = json!({"status": attempt.status, "passed": passed, "failed": failed, "seconds": attempt.seconds});
        self.post("suite_end", fields).await;
    }

    fn print(&self, line: &str) -> anyhow::Result<()> {
        if self.format == Format::Text { terminal::print_line(line) } else { Ok(()) }
    }

    async fn post(&mut self, event: &str, fields: Value) {
        let Some(client) = self.console else { return };
        let parts = [&json!({"event": event}), &self.subject, &fields].map(|part| part.as_object().cloned());
        let status = Value::Object(parts.into_iter().flatten().flatten().collect());
        if let Err(error) = client.post_once(&["test", "status"], &status).await {
            terminal::warning(&format!("the console will show no more of these tests: {error}"));
            self.console = None;
        }
    }
}

pub(super) fn print_summary(report: &Report) -> anyhow::Result<()> {
    terminal::print_line("")?;
    for case in report.testcases.iter().filter(|case| case.status != Status::Pass || case.attempts.len() > 1) {
        let verdict = if case.status == Status::Pass { "PASS" } else { "FAIL" };
        let rate = if case.attempts.len() > 1 { format!(": {}", case.rate_in_words()) } else { String::new() };
        terminal::print_line(&format!("{verdict}  {}{rate}", case.file))?;
    }
    let Summary { passed, failed, skipped, cases_passed, cases_failed } = report.summary;
    terminal::print_line(&format!(
        "Cases: {cases_passed} passed, {cases_failed} failed. Checks: {passed} passed, {failed} failed, {skipped} skipped."
    ))
}
