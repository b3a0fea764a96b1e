//! A report as JUnit XML, which CI systems show. It has one test for each case, so that it agrees with the exit status.

use std::time::Duration;

use quick_junit::{NonSuccessKind, SerializeError, TestCase, TestCaseStatus, TestSuite};

use crate::{CaseReport, Report, Status};

impl Report {
    pub fn to_junit(&self) -> Result<String, SerializeError> {
        let mut suite = TestSuite::new("cogwheel test");
        suite.add_test_cases(self.testcases.iter().map(test));
        let mut report = quick_junit::Report::new("cogwheel test");
        report.add_test_suite(suite);
        report.to_string()
    }
}

fn test(case: &CaseReport) -> TestCase {
    let failures = case.attempts.iter().flat_map(|attempt| attempt.outcomes(Status::Fail));
    let failures: Vec<_> = failures
        .map(|failure| format!("{}:{}: {}: {}", case.file, failure.line, failure.check, failure.detail))
        .collect();
    let mut status = TestCaseStatus::success();
    if case.status != Status::Pass {
        status = TestCaseStatus::non_success(NonSuccessKind::Failure);
        status.set_message(failures.first().cloned().unwrap_or_default()).set_description(failures.join("\n"));
    }
    let seconds = case.attempts.iter().map(|attempt| attempt.seconds).sum();
    let mut test = TestCase::new(case.name.as_str(), status);
    test.set_classname(case.file.as_str()).set_time(Duration::try_from_secs_f64(seconds).unwrap_or_default());
    if case.attempts.len() > 1 {
        test.set_system_out(case.rate_in_words());
    }
    test
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{Attempt, Outcome, StepReport};

    fn case(required_percent: u8) -> CaseReport {
        let attempt = |status| {
            let outcome = Outcome { line: 7, check: "check".into(), status, detail: "got <b>\0".into(), run_id: None };
            Attempt::new("thread".into(), 0.5, vec![StepReport::new("Ask".into(), vec![outcome])])
        };
        let attempts = [Status::Pass, Status::Fail, Status::Pass].map(attempt).into();
        CaseReport::new("Tea & cake".into(), "tea.md".into(), attempts, required_percent)
    }

    #[test]
    fn a_case_fails_below_its_pass_rate_and_its_text_stays_text() {
        let report = Report::new(String::new(), vec![case(66), case(67)]);
        let summary = report.summary;
        assert_eq!((summary.passed, summary.failed, summary.cases_passed, summary.cases_failed), (4, 2, 1, 1));

        let xml = report.to_junit().unwrap();
        for part in [
            r#"tests="2""#,
            r#"failures="1""#,
            "Tea &amp; cake",
            "tea.md:7: check: got &lt;b&gt;",
            "2 of 3 attempts passed (67%)",
        ] {
            assert!(xml.contains(part), "{part}: {xml}");
        }
        assert!(!xml.contains('\0'));
    }
}
