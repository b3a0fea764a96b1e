use std::cell::Cell;
use std::time::Duration;

use k8s_openapi::jiff::Timestamp;

use super::*;
use crate::catalogue::{Inventory, MANAGER};
use crate::reconcile::{Backoff, Outcomes, Synced, judge};
use crate::status::Status;
use crate::workload::Rollout;

/// Judges an Agent that needs `need`, given what the pass made of that and what the runtime has of it.
fn agent(need: &Key, outcome: Option<Result<Synced, Verdict>>, stored: Option<InventoryItem>) -> Verdict {
    let agent = key(Kind::Agent, "helper");
    let mut outcomes = Outcomes::from([(agent.clone(), Ok(Synced { needs: vec![need.clone()], ..Synced::default() }))]);
    outcomes.extend(outcome.map(|outcome| (need.clone(), outcome)));
    judge(&agent, &outcomes, &Ok(Inventory::new(stored.into_iter().chain([item(&agent, MANAGER)]).collect())))
}

#[test]
fn an_agent_is_ready_when_the_runtime_can_use_its_model() {
    let model = key(Kind::Model, "main");
    let bad = || Some(Err(Reason::SecretNotFound.because("no Secret")));
    assert_says(&agent(&model, None, None), Reason::ModelNotFound, r#"no Model "main""#);
    assert_says(&agent(&model, bad(), None), Reason::ModelNotReady, "no Secret");
    assert_eq!(agent(&model, bad(), Some(item(&model, MANAGER))).reason, Reason::Applied);
    assert_eq!(agent(&model, None, Some(item(&model, "api"))).reason, Reason::Applied);
}

#[test]
fn an_agent_minds_a_tool_server_that_is_down_but_not_one_that_rolls() {
    let server = key(Kind::ToolServer, "bank");
    let stored = || Some(item(&server, MANAGER));
    let pods = |is_serving| {
        let rollout = Some(Rollout { is_serving, unfinished: Some(Reason::PodsFailing.because("it exits")) });
        Some(Ok(Synced { rollout, ..Synced::default() }))
    };
    let refusing = InventoryItem { not_ready_reason: Some("connection refused".into()), ..item(&server, MANAGER) };
    assert_says(&agent(&server, None, None), Reason::ToolServerNotFound, "bank");
    assert_says(&agent(&server, None, Some(refusing)), Reason::ToolServerNotReady, "connection refused");
    assert_says(&agent(&server, pods(false), stored()), Reason::ToolServerNotReady, "it exits");
    assert_eq!(agent(&server, pods(true), stored()).reason, Reason::Applied);
}

#[test]
fn a_bad_resource_says_whether_an_earlier_version_runs() {
    let model = key(Kind::Model, "main");
    let outcomes = Outcomes::from([(model.clone(), Err(Reason::Invalid.because("spec.x: is wrong")))]);
    let message = |items| judge(&model, &outcomes, &Ok(Inventory::new(items))).message;
    assert_eq!(message(vec![]), "spec.x: is wrong");
    assert_eq!(message(vec![item(&model, MANAGER)]), "spec.x: is wrong. Its last good version stays in use.");
}

#[test]
fn a_setting_that_cannot_work_is_reported() {
    let verdict = custom(Kind::ToolServer, "web", json!({"builtin": "browser", "storage": {}})).read().unwrap_err();
    assert_says(&verdict, Reason::Invalid, "needs `builtin: workspace`");
}

#[test]
fn the_transition_time_moves_only_with_the_status() {
    let at = |second| Timestamp::from_second(second).unwrap();
    let since = |status: &Status| status.conditions[0].last_transition_time.0;
    let failing = Status::default().next(Some(1), &Reason::RollingOut.because("wait"), at(1));
    let stored: Status = parse(&json!(failing));
    assert_eq!(stored.next(Some(1), &Reason::RollingOut.because("wait"), at(2)), stored);

    let worse = stored.next(Some(2), &Reason::PodsFailing.because("exits"), at(3));
    assert_eq!((since(&worse), worse.conditions[0].observed_generation), (at(1), Some(2)));
    assert_eq!(worse.conditions[0].reason, "PodsFailing");
    let ready = worse.next(Some(2), &Reason::Applied.because("fine"), at(4));
    assert_eq!((since(&ready), ready.conditions[0].status.as_str()), (at(4), "True"));
}

#[test]
fn a_tool_servers_words_are_cut_and_cannot_drive_a_terminal() {
    let words = format!("a\x1b[2J\n{}", "é".repeat(40_000));
    let status = Status::default().next(None, &Reason::ServerUnavailable.because(&words), Timestamp::UNIX_EPOCH);
    let status = status.with_tools(1, &vec![words; 100]);
    let warnings = status.warnings.unwrap();
    assert_eq!(warnings.len(), 16);
    for text in [&status.conditions[0].message, &warnings[0]] {
        assert!(text.starts_with("a [2J é") && text.chars().count() == 1024);
    }
}

#[tokio::test(start_paused = true)]
async fn a_failing_write_is_tried_ever_more_rarely_until_its_input_changes() {
    let (backoff, key, tries) = (Backoff::default(), key(Kind::Model, "main"), Cell::new(0));
    let fail = async || {
        tries.set(tries.get() + 1);
        Err::<(), _>(Reason::Refused.because("no"))
    };
    for _second in 0..=61 {
        assert_eq!(backoff.attempt(&key, b"old", fail()).await, Err(Reason::Refused.because("no")));
        tokio::time::advance(Duration::from_secs(1)).await;
    }
    assert_eq!(tries.get(), [0, 1, 3, 7, 15, 31, 61].len());
    assert_eq!(backoff.attempt(&key, b"new", async { Ok(()) }).await, Ok(()));
}
