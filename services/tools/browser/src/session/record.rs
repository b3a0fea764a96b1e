//! The record of a step: its public shape, and its text for a model.

use std::fmt::{self, Display};

use serde::Serialize;
use serde_json::Value;

use super::Check;
use crate::{
    failure::{Code, Failure},
    page::{Page, predicate::Evidence},
};

#[derive(Debug, Clone, Serialize)]
pub(crate) struct Record {
    pub number: u64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub goal: Option<String>,
    pub action: String,
    /// The action reached the page, so it may have had its effect even if the step failed.
    pub acted: bool,
    pub checks: Vec<CheckRecord>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub before: Option<Place>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub after: Option<Place>,
    pub verdict: Verdict,
    /// Only `finish` says.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub done: Option<bool>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub error: Option<Failure>,
    /// What a script gave, as JSON.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub value: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub notes: Vec<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub artifacts: Option<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Verdict {
    Passed,
    Failed,
    /// The action was carried out, and nothing was checked.
    Unverified,
}

#[derive(Debug, Clone, Serialize)]
pub(crate) struct Place {
    url: String,
    digest: String,
    #[serde(skip)]
    heading: String,
}

#[derive(Debug, Clone, Serialize)]
pub(crate) struct CheckRecord {
    #[serde(skip_serializing_if = "Option::is_none")]
    label: Option<String>,
    predicate: Value,
    required: bool,
    pub passed: bool,
    reason_code: Code,
    /// It was true before the action too, so it does not show that the action worked.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    held_before: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    detail: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    nearest: Vec<String>,
}

impl Place {
    pub(super) fn of(page: &Page) -> Self {
        Self { url: page.shown_url(), digest: page.digest(), heading: page.heading() }
    }
}

impl CheckRecord {
    pub(super) fn of(check: &Check, before: Option<Evidence<'_>>, after: Evidence<'_>) -> Self {
        let failure = check.predicate.judge(after).err();
        Self {
            label: check.label.as_ref().map(|label| after.page.show(label, 200)),
            predicate: check.predicate.source.clone(),
            required: check.required,
            passed: failure.is_none(),
            reason_code: failure.as_ref().map_or(Code::Ok, |failure| failure.code),
            held_before: failure.is_none() && before.is_some_and(|before| check.predicate.holds(before)),
            detail: failure.as_ref().map(|failure| after.page.show(&failure.message, 1000)),
            nearest: failure.map(|failure| failure.nearest).unwrap_or_default(),
        }
    }
}

impl Record {
    /// Whether the tool call fails, so that a plan stops.
    pub(crate) fn is_error(&self) -> bool {
        self.error.is_some() || self.checks.iter().any(|check| check.required && !check.passed)
    }

    pub(crate) fn reason_code(&self) -> Code {
        let of_checks = self.checks.iter().find(|check| !check.passed).map(|check| check.reason_code);
        self.error.as_ref().map(|error| error.code).or(of_checks).unwrap_or(Code::Ok)
    }
}

impl Display for Record {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.verdict.serialize(&mut *f)?;
        write!(f, ": {}", self.action)?;
        if let Some(error) = &self.error {
            write!(f, "\n{error}")?;
        }
        for check in &self.checks {
            if let Some(detail) = &check.detail {
                let label = check.label.as_ref().map(|label| format!("{label}: ")).unwrap_or_default();
                write!(f, "\n{}", check.reason_code.because(label + detail).near(check.nearest.clone()))?;
            }
        }
        if let Some(value) = &self.value {
            write!(f, "\nValue: {value}")?;
        }

        let is_unchanged = self.before.as_ref().zip(self.after.as_ref()).is_some_and(|(a, b)| a.digest == b.digest);
        let remarks = [
            (self.done == Some(true), "The task is done."),
            (self.done == Some(false), "The task is not done."),
            (self.acted && self.verdict == Verdict::Failed, "The action was made. Look before you repeat it."),
            (self.acted && is_unchanged, "The page's content did not change."),
            (self.checks.iter().any(|check| check.held_before), "The check was already true before the action."),
        ];
        let remarks = remarks.into_iter().filter_map(|(applies, remark)| applies.then_some(remark));
        remarks.chain(self.notes.iter().map(String::as_str)).try_for_each(|line| write!(f, "\n{line}"))?;
        self.after.iter().try_for_each(|after| write!(f, "\nPage: {}", after.heading))
    }
}
