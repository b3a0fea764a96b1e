//! Takes a step: reads the page, acts, and reads it again until the checks pass or time is up.

use std::time::Duration;

use serde_json::Value;
use tokio::time::{Instant, sleep};

use super::{
    Action, POLL_INTERVAL, Record, Session,
    record::{CheckRecord, Place, Verdict},
};
use crate::{
    context::{Context, DialogAnswer, Progress},
    failure::{Code, Failure, Result},
    page::{
        Page,
        predicate::{Evidence, Predicate},
    },
};

const DESCRIPTION_CHARACTERS: usize = 300;

pub(crate) struct Step {
    pub goal: Option<String>,
    /// A step without one only checks.
    pub action: Option<Action>,
    pub checks: Vec<Check>,
    /// How long to wait for the action's target, and then for the checks.
    pub patience: Duration,
    pub dialog_answer: DialogAnswer,
    /// Its checks are the task's "done" check.
    pub finishes: bool,
}

pub(crate) struct Check {
    pub label: Option<String>,
    pub predicate: Predicate,
    pub required: bool,
}

/// How far a step has come.
#[derive(Default)]
pub(super) struct Attempt {
    pub before: Option<Page>,
    pub acted: bool,
    pub value: Option<String>,
    after: Option<Page>,
    checks: Vec<CheckRecord>,
}

/// Ends a step's answer to dialogs, even if the step is cancelled.
struct Answering<'a>(&'a Context);

impl Drop for Answering<'_> {
    fn drop(&mut self) {
        self.0.change(|state| state.dialog_answer = DialogAnswer::Dismiss);
    }
}

impl Session {
    pub(crate) async fn take(&self, step: &Step) -> Record {
        self.memory.lock().retried = false;
        let context = self.context();
        context.change(|state| state.dialog_answer = step.dialog_answer.clone());
        let _answering = Answering(&context);

        let mut attempt = Attempt::default();
        let error = self.filming(self.attempt(step, &mut attempt)).await.err();
        let is_readable = |error: &Failure| !matches!(error.code, Code::PageUnresponsive | Code::BrowserCrashed);
        if error.as_ref().is_some_and(is_readable) {
            attempt.after = self.read().await.ok();
        }
        error.iter().for_each(|error| self.context().told(error));
        let after = attempt.after.take();
        let mut record = self.record(step, attempt, after.as_ref(), error);
        self.keep_artifacts(&mut record, after.as_ref()).await;
        self.memory.lock().last_page = after;
        record
    }

    /// Reading a long page only to leave it would double the time of a step.
    async fn page_to_leave(&self) -> Option<Page> {
        let last_page = self.memory.lock().last_page.take();
        let address: String = self.context().current_tab().ok()?.script("address", Value::Null).await.ok()?;
        match last_page {
            Some(page) if page.url == address => Some(page),
            _ => self.read().await.ok(),
        }
    }

    async fn attempt(&self, step: &Step, attempt: &mut Attempt) -> Result<()> {
        let Some(action) = &step.action else { return self.check(step, 0, attempt).await };
        attempt.before = if action.is_within_page() { Some(self.observe().await?) } else { self.page_to_leave().await };
        // A file that an earlier step fetched says nothing about this one.
        let earlier_downloads = self.context().look(|state| state.downloads.len());
        self.act(action, step.patience, attempt).await?;
        match self.check(step, earlier_downloads, attempt).await {
            // The last tab was closed, or the one that was switched to cannot be read. Neither undoes the action.
            Err(Failure { code: Code::NoPage | Code::PageTooLarge, .. }) if step.checks.is_empty() => Ok(()),
            checked => checked,
        }
    }

    async fn check(&self, step: &Step, earlier_downloads: usize, attempt: &mut Attempt) -> Result<()> {
        let deadline = Instant::now() + step.patience;
        loop {
            let page = self.observe().await?;
            let downloads: Vec<_> = self.context().look(|state| {
                let recent = state.downloads.iter().skip(earlier_downloads);
                recent.filter(|each| each.state == Progress::Completed).map(|each| each.name.clone()).collect()
            });
            let evidence = Evidence { page: &page, downloads: &downloads };
            // What is absent from half a document may be in the other half.
            let is_settled = !page.loading && step.checks.iter().all(|check| check.predicate.holds(evidence));
            if is_settled || Instant::now() >= deadline {
                let before = attempt.before.as_ref().filter(|_| step.action.is_some());
                let before = before.map(|page| Evidence { page, downloads: &[] });
                attempt.checks = step.checks.iter().map(|check| CheckRecord::of(check, before, evidence)).collect();
                attempt.after = Some(page);
                return Ok(());
            }
            if step.action.is_none() {
                attempt.before.get_or_insert(page);
            }
            sleep(POLL_INTERVAL).await;
        }
    }

    fn record(&self, step: &Step, attempt: Attempt, after: Option<&Page>, error: Option<Failure>) -> Record {
        let Attempt { before, acted, value, checks, .. } = attempt;
        let verdict = match () {
            () if error.is_some() || checks.iter().any(|check| !check.passed) => Verdict::Failed,
            () if checks.is_empty() => Verdict::Unverified,
            () => Verdict::Passed,
        };
        let action = match &step.action {
            Some(action) => action.to_string(),
            None => (if step.finishes { "finish" } else { "verify" }).to_owned(),
        };
        let number = {
            let mut memory = self.memory.lock();
            memory.steps_taken += 1;
            memory.steps_taken
        };
        let after = after.map(Place::of);
        Record {
            number,
            goal: step.goal.as_ref().map(|goal| self.show(goal, DESCRIPTION_CHARACTERS)),
            action: self.show(&action, DESCRIPTION_CHARACTERS),
            acted,
            checks,
            before: before.as_ref().map(Place::of).or_else(|| after.clone().filter(|_| step.action.is_none())),
            after,
            verdict,
            done: step.finishes.then_some(verdict == Verdict::Passed),
            error: error.map(|error| Failure { message: self.show(&error.message, 3000), ..error }),
            value,
            notes: self.take_notes(),
            artifacts: None,
        }
    }
}
