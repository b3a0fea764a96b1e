//! What came of running cases. It is the shape of `results.json`.

use serde::Serialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    Pass,
    Fail,
    /// Something before it failed, so it was not judged.
    Skip,
}

impl Status {
    fn of(has_passed: bool) -> Self {
        if has_passed { Self::Pass } else { Self::Fail }
    }
}

/// A check's verdict, or something to do that could not be done.
#[derive(Clone, Debug, Serialize)]
pub struct Outcome {
    pub line: usize,
    pub check: String,
    pub status: Status,
    /// Why it failed.
    pub detail: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_id: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct StepReport {
    pub step: String,
    pub status: Status,
    pub checks: Vec<Outcome>,
}

impl StepReport {
    pub fn new(step: String, checks: Vec<Outcome>) -> Self {
        Self { step, status: Status::of(checks.iter().all(|check| check.status == Status::Pass)), checks }
    }
}

/// One pass through a case.
#[derive(Clone, Debug, Serialize)]
pub struct Attempt {
    pub thread: String,
    pub status: Status,
    pub seconds: f64,
    pub steps: Vec<StepReport>,
}

impl Attempt {
    pub fn new(thread: String, seconds: f64, steps: Vec<StepReport>) -> Self {
        Self { thread, status: Status::of(steps.iter().all(|step| step.status == Status::Pass)), seconds, steps }
    }

    pub fn outcomes(&self, status: Status) -> impl Iterator<Item = &Outcome> {
        self.steps.iter().flat_map(|step| &step.checks).filter(move |outcome| outcome.status == status)
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct CaseReport {
    pub name: String,
    pub file: String,
    pub status: Status,
    /// The share of attempts that passed, from 0 to 1.
    pub pass_rate: f64,
    pub attempts: Vec<Attempt>,
}

impl CaseReport {
    /// It passes if at least `required_percent` of its attempts did.
    pub fn new(name: String, file: String, attempts: Vec<Attempt>, required_percent: u8) -> Self {
        let passes = attempts.iter().filter(|attempt| attempt.status == Status::Pass).count();
        let status = Status::of(passes > 0 && passes * 100 >= attempts.len() * usize::from(required_percent));
        Self { name, file, status, pass_rate: passes as f64 / attempts.len().max(1) as f64, attempts }
    }

    /// Such as `2 of 3 attempts passed (67%)`.
    pub fn rate_in_words(&self) -> String {
        let passes = self.attempts.iter().filter(|attempt| attempt.status == Status::Pass).count();
        format!("{passes} of {} attempts passed ({:.0}%)", self.attempts.len(), self.pass_rate * 100.0)
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Report {
    /// When it began, in RFC 3339.
    pub timestamp: String,
    pub testcases: Vec<CaseReport>,
    pub summary: Summary,
}

/// The first three count checks, over all attempts.
#[derive(Clone, Copy, Debug, Serialize)]
pub struct Summary {
    pub passed: usize,
    pub failed: usize,
    pub skipped: usize,
    pub cases_passed: usize,
    pub cases_failed: usize,
}

impl Report {
    pub fn new(timestamp: String, testcases: Vec<CaseReport>) -> Self {
        let checks = |status| {
            testcases.iter().flat_map(|case| &case.attempts).flat_map(|attempt| attempt.outcomes(status)).count()
        };
        let cases = |status| testcases.iter().filter(|case| case.status == status).count();
        let summary = Summary {
            passed: checks(Status::Pass),
            failed: checks(Status::Fail),
            skipped: checks(Status::Skip),
            cases_passed: cases(Status::Pass),
            cases_failed: cases(Status::Fail),
        };
        Self { timestamp, testcases, summary }
    }
}
