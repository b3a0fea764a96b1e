//! Checked answers.

use cogwheel_proto::journal::Figures;

use super::*;

fn bench(graph: &str, figures: Figures) -> Bench {
    let mut bench = Bench::new(graph);
    (bench.agent.figures, bench.agent.prompt) = (figures.into(), "The fee is 35 euros.".into());
    bench
}

fn after_result(graph: &str, figures: Figures, status: CallStatus, result: impl ToString) -> Bench {
    let mut bench = bench(graph, figures);
    bench.say("What about order 77?");
    match graph {
        "tool-loop" => bench.call(&[("bank__look", "{}")]),
        _ => bench.plan(json!([look("a")])),
    };
    bench.report(status, result);
    bench
}

#[test]
fn each_figure_is_traced_to_its_source() {
    let mut bench = after_result("director-drives", Figures::Enforce, CallStatus::Ok, json!({"total": 12900.5}));
    assert_eq!(bench.reply("Order 77 came to 12,900.50 and 35 more.").fields("figures_checked", "unsourced"), [0]);
    let sources: Vec<_> = bench.fields("figures_checked", "figures")[0]
        .as_array()
        .unwrap()
        .iter()
        .map(|it| it["source"].clone())
        .collect();
    assert_eq!(sources, ["user".into(), bench.fields("tool_call", "call_id").remove(0), "prompt".into()]);
}

#[test]
fn text_streams_up_to_a_figure_that_may_still_grow() {
    let mut bench = after_result("tool-loop", Figures::Enforce, CallStatus::Ok, "12");
    let (filter, mut shown) = (&mut bench.model_call.as_mut().unwrap().filter, String::new());
    filter.push("There are 12", &mut shown);
    assert_eq!(shown, "There are ");
    filter.push(",900 of them, all told.", &mut shown);
    assert_eq!(shown, "There are ");
}

#[test]
fn a_miss_is_named_once_and_then_code_answers() {
    for graph in ["director-drives", "tool-loop"] {
        let mut bench =
            after_result(graph, Figures::Enforce, CallStatus::Ok, json!({"columns": ["n"], "rows": [[12]]}));
        assert!(bench.reply("There are 9413 orders.").prompt().contains("no message has 9413"));
        assert_eq!(bench.reply("There are 9414 orders.").response(), "The result is 12.");
        assert!(!format!("{:?}", bench.events_after(Cursor::default())).contains("941"));

        let mut bench = after_result(graph, Figures::Enforce, CallStatus::Ok, "12");
        assert_eq!(bench.reply("There are 13.").reply("There are 12.").response(), "There are 12.");
    }
}

#[test]
fn a_figure_without_a_source_escapes_by_no_other_way() {
    let mut bench = after_result("tool-loop", Figures::Enforce, CallStatus::Ok, "12");
    let calls = vec![chat::ToolCall { id: "a".into(), name: "bank__look".into(), arguments: "{}".into() }];
    let text = "I expect 9413 of them.";
    bench.finish_model_call(text, Ok(Reply { text: text.into(), thinking: text.into(), calls, ..Reply::default() }));
    bench.report(CallStatus::Ok, "12");
    bench.finish_model_call(text, Err(ModelError::new(chat::ErrorKind::Truncated, "Cut.")));
    assert_eq!(bench.failure_code(), "model_truncated");
    assert!(!format!("{:?}", bench.events_after(Cursor::default())).contains("9413"));
}

#[test]
fn no_model_words_an_error_or_an_empty_result() {
    let mut bench = after_result("director-drives", Figures::Warn, CallStatus::Error, "no such table");
    bench.reply(json!({"response": "No refunds were issued."}));
    assert_eq!(bench.shown(), "I could not complete that.\n\nbank__look failed: no such table");

    let mut bench = after_result("tool-loop", Figures::Enforce, CallStatus::Error, "no such table");
    assert_eq!(
        bench.reply("No refunds were issued.").shown(),
        "I could not complete that.\n\nbank__look failed: no such table"
    );

    let nothing = json!({"columns": ["SUM(cents)"], "rows": [[null]]});
    assert!(
        after_result("director-drives", Figures::Enforce, CallStatus::Ok, nothing)
            .response()
            .starts_with("There are no results")
    );
}

#[test]
fn the_setting_relaxes_the_check_or_extends_it() {
    let mut warned = after_result("tool-loop", Figures::Warn, CallStatus::Ok, "12");
    assert_eq!(
        (warned.reply("It is 13.").response(), warned.fields("figures_checked", "unsourced")),
        ("It is 13.".into(), vec![1.into()])
    );
    assert!(
        after_result("tool-loop", Figures::Off, CallStatus::Ok, "12")
            .reply("It is 13.")
            .fields("figures_checked", "event")
            .is_empty()
    );

    let answer = json!({"response": "We have 500 orders."});
    assert_eq!(
        bench("director-drives", Figures::Enforce).say("How many?").reply(&answer).response(),
        "We have 500 orders."
    );
    let mut always = bench("director-drives", Figures::Always);
    assert!(always.say("How many?").reply(&answer).reply(&answer).response().starts_with("I cannot answer that"));
    assert!(!always.shown().contains("500"));
}

#[test]
fn earlier_results_are_sources_and_earlier_answers_are_not() {
    let mut bench = after_result("tool-loop", Figures::Warn, CallStatus::Ok, "12");
    bench.reply("It is 13.").say("Again?").call(&[("bank__look", "{}")]).report(CallStatus::Ok, "same");
    assert_eq!(bench.reply("It was 12, not 13.").fields("figures_checked", "unsourced"), [1]);
}

#[test]
fn an_earlier_success_does_not_let_a_model_word_the_error_that_follows_it() {
    let mut bench = after_result("tool-loop", Figures::Enforce, CallStatus::Ok, "The tables are orders and refunds.");
    bench.call(&[("bank__look", r#"{"name": "refund"}"#)]).report(CallStatus::Error, "no such table");
    let shown = bench.reply("No refunds were issued.").shown();
    assert!(shown.starts_with("I could not complete that.") && shown.ends_with("no such table"), "{shown}");
}

#[test]
fn a_value_that_a_click_gave_a_variable_is_a_source() {
    let mut bench = bench("director-drives", Figures::Always);
    let button = json!({"action": "up", "payload": {"var": "count", "op": "inc", "initial": 40, "step": 7}});
    bench.say("A counter").plan(json!([{"tool": "emit_actions", "args": {"actions": [button]}}])).reply("Here.");
    bench.say("ACTION: up").say("And now?").reply(json!({"response": "It is 47."}));
    assert_eq!(bench.fields("figures_checked", "figures"), [json!([{"text": "47", "source": "variables"}])]);
}
