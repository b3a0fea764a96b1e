//! `director-drives`, from the message to the answer.

use super::*;

fn asked() -> Bench {
    let mut bench = Bench::new("director-drives");
    bench.say("Charge Acme");
    bench
}

#[test]
fn small_talk_takes_one_model_call_and_two_entries() {
    let mut bench = asked();
    bench.reply(json!({"analysis": {"intent": "social", "complexity": "trivial"}, "response": "Hi!", "memory": {"facts": ["likes tea"]}}));
    assert_eq!(bench.names(), ["run_started", "delta", "perceived", "reflex_path", "done"]);
    assert_eq!((bench.response().as_str(), bench.entries.len()), ("Hi!", 2));
    assert_eq!(bench.fields("perceived", "node"), ["input"]);
    assert_eq!(bench.fields("perceived", "analysis")[0]["language"], "en");

    assert!(bench.say("And?").prompt().contains("likes tea"));
    bench.reply(json!({"response": "Noted.", "memory": {"facts": ["likes coffee"], "forget": ["Likes tea."]}}));
    assert_eq!(bench.conclusion().ended.memory_json, r#"{"facts":["likes coffee"]}"#);
}

#[test]
fn independent_reads_run_together_and_a_write_waits_for_its_reference() {
    let mut bench = asked();
    let after_a = json!({"id": "c", "tool": "bank__look", "args": {"at": {"$from": "a"}}});
    bench.plan(json!([look("a"), look("b"), after_a, charge(json!({"$from": "b", "path": "/due"}))]));
    assert_eq!(bench.calls.len(), 2);
    bench.report(CallStatus::Ok, "plain text");
    assert_eq!(bench.calls[1].args_json, r#"{"at":"plain text"}"#);
    bench.report(CallStatus::Ok, r#"{"due": 123456789012345678901234567890}"#);
    assert_eq!(bench.calls.len(), 1, "the charge waits for every earlier step");
    bench.report(CallStatus::Ok, "c");
    assert_eq!(bench.calls[0].args_json, r#"{"cents":123456789012345678901234567890}"#);

    assert!(bench.report(CallStatus::Ok, "receipt 77").prompt().contains("receipt 77"));
    assert_eq!(bench.reply("Charged.").response(), "Charged.");
    assert_eq!(bench.conclusion().ended.tally.map(|tally| (tally.model_calls, tally.steps_done)), Some((2, 4)));
}

#[test]
fn a_bad_step_is_never_dispatched_and_the_director_is_told_why() {
    for (step, told) in [
        (charge(json!("five")), "/cents"),
        (charge(serde_json::from_str("1e999").unwrap()), "out of range"),
        (charge(json!({"$from": "later"})), "no earlier step"),
        (json!({"tool": "charge"}), "nearest name is bank__charge"),
        (json!({"tool": "bank__close"}), "does not allow"),
        (json!({"tool": "bank__look", "args": [1]}), "JSON object"),
    ] {
        let mut bench = asked();
        bench.plan(json!([step, look("later")]));
        assert_eq!(bench.calls, []);
        assert!(bench.prompt().contains(told), "{}", bench.prompt());
    }
}

#[test]
fn a_new_plan_reuses_what_succeeded_once_for_each_time_that_it_did() {
    let mut bench = asked();
    bench
        .plan(json!([charge(json!(5)), charge(json!(5))]))
        .report(CallStatus::Ok, "first")
        .report(CallStatus::Error, "busy");
    bench.plan(json!([charge(json!(5.0)), charge(json!(5))])).report(CallStatus::Ok, "second");
    assert_eq!(bench.fields("tool_result", "content"), ["first", "busy", "second"]);
    assert_eq!(bench.model_call.as_ref().unwrap().node, "interpreter");
}

#[test]
fn after_three_new_plans_code_words_the_failure() {
    let mut bench = asked();
    for _ in 0..4 {
        bench.plan(json!([look("a")])).report(CallStatus::Error, "no such table");
    }
    assert_eq!((bench.response(), bench.problems().len()), (FAILED.into(), 4));
}

#[test]
fn an_unknown_call_is_repeated_only_if_it_is_safe() {
    let mut bench = asked();
    bench.plan(json!([look("a"), charge(json!(5))])).report(CallStatus::Unknown, "");
    assert_eq!((bench.calls[0].id.number, bench.calls[0].attempt), (1, 2));
    bench.report(CallStatus::Ok, "a").report(CallStatus::Unknown, "The proxy is gone.");
    assert!(bench.prompt().contains("may have run"));

    bench.plan(json!([charge(json!(5))])).reply(json!({"response": "Sorry."}));
    assert_eq!(bench.fields("tool_result", "status"), ["ok", "unknown", "denied"]);
    assert_eq!(bench.response(), UNKNOWN);
}

#[test]
fn a_plan_that_continues_returns_to_the_director() {
    let mut bench = asked();
    bench.reply(json!({"continue": true, "tool_sequence": [look("a")]})).report(CallStatus::Ok, r#"{"due": 7}"#);
    bench.plan(json!([charge(json!({"$from": "a", "path": "/due"}))]));
    assert_eq!(bench.calls[0].args_json, r#"{"cents":7}"#);
    assert_eq!(bench.names().iter().filter(|name| *name == "perceived").count(), 1);
}

#[test]
fn an_unusable_reply_is_asked_for_again_once() {
    let mut bench = asked();
    assert!(bench.reply(r#"{"response": "cut of"#).prompt().contains("JSON is broken"));
    assert_eq!(bench.reply(json!({"response": "Whole."})).response(), "Whole.");
    assert_eq!(bench.fields("output_reset", "reason"), ["rejected"]);

    assert_eq!(bench.say("Again").reply("Sure!").reply("{}").failure_code(), "unusable_reply");
    assert!(bench.say("Well?").prompt().contains("This response failed"));
}
