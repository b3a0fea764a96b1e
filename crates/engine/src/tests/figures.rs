//! Checked answers.

use cogwheel_proto::journal::{Errand, Figures};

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
    assert!(
        always.say("How many?").reply(&answer).reply(&answer).response().starts_with("I cannot give you an answer")
    );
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
    assert_eq!(shown, FAILED);
}

#[test]
fn a_value_that_a_click_gave_a_variable_is_a_source() {
    let mut bench = bench("director-drives", Figures::Always);
    let button = json!({"action": "up", "payload": {"var": "count", "op": "inc", "initial": 40, "step": 7}});
    bench.say("A counter").plan(json!([{"tool": "emit_actions", "args": {"actions": [button]}}])).reply("Here.");
    bench.say("ACTION: up").say("And now?").reply(json!({"response": "It is 47."}));
    assert_eq!(bench.fields("figures_checked", "figures"), [json!([{"text": "47", "source": "variables"}])]);
}

/// The figures without a source in `answer`, after these calls and their results. Built-in tools give their own.
fn unsourced(message: &str, calls: &[(&str, Value, &str)], answer: &str) -> Vec<String> {
    let mut bench = bench("tool-loop", Figures::Warn);
    bench.say(message);
    for (tool, args, result) in calls {
        if !bench.use_tool(tool, args.clone()).calls.is_empty() {
            bench.report(CallStatus::Ok, result);
        }
    }
    bench.reply(answer).conclusion().ended.unsourced_figures
}

#[test]
fn a_call_is_no_source_of_its_own_arguments() {
    let query = |sql, rows| [("bank__look", json!({"query": sql}), rows)];
    assert_eq!(unsourced("How many?", &query("SELECT 4242", "[[4242]]"), "It is 4242, yes 4242."), ["4242"]);
    assert_eq!(unsourced("Order 77?", &query("WHERE id = 77", "[[77, 950]]"), "Order 77 costs 950."), [""; 0]);
    assert_eq!(unsourced("Most?", &query("SELECT n FROM t LIMIT 14", "[[14]]"), "There are 14."), [""; 0]);
    assert_eq!(unsourced("Last year?", &query("WHERE year = 2026", "[[2026, 731]]"), "731 in 2026."), [""; 0]);
    let order = [("bank__look", json!({"id": "ORD-2041"}), "ORD-2041 has shipped.")];
    assert_eq!(unsourced("Order 2041?", &order, "ORD-2041 has shipped."), [""; 0]);
    assert_eq!(unsourced("My order?", &order, "ORD-2041 has shipped."), ["ORD-2041"]);

    let booking = [("bank__look", json!({"at": "2027-01-19T14:00"}), "Booked: 2027-01-19T14:00")];
    assert_eq!(unsourced("Tuesday at two", &booking, "On 15 January I booked 19 January, 14:00."), [""; 0]);
    assert_eq!(unsourced("Tuesday at two", &booking, "I booked 20 January."), ["20 January"]);
}

#[test]
fn an_echo_is_not_handed_to_the_user_by_code_either() {
    let mut bench = bench("director-drives", Figures::Enforce);
    bench.say("How many?").use_tool("bank__look", json!({"query": "SELECT 4242"}));
    bench.report(CallStatus::Ok, json!({"columns": ["n"], "rows": [[4242]]})).reply("4242.").reply("4242.");
    assert!(!format!("{:?}", bench.conclusion()).contains("4242"));
}

#[test]
fn a_calculation_is_as_good_as_its_operands() {
    let after = |expressions: &[&str], answer| {
        let calculations = expressions.iter().map(|it| ("calculate", json!({"expression": it}), ""));
        let calls: Vec<_> = [("bank__look", json!({}), r#"{"net": 840}"#)].into_iter().chain(calculations).collect();
        unsourced("With 19% tax?", &calls, answer)
    };
    assert_eq!(after(&["840 * 1.19", "round(999.6 / 12, 2)", "840 / 1000 * 365"], "999.6, 83.3 and 306.6"), [""; 0]);
    assert_eq!(after(&["840 + 517", "1357 * 2"], "1357 and 2714"), ["1357", "2714"]);
    assert_eq!(after(&["7 * 365", "840 * 1.37"], "2555 and 1150.8"), ["2555", "1150.8"]);
}

#[test]
fn a_figure_keeps_its_source_through_compactions_and_gains_none() {
    let mut bench = after_result("tool-loop", Figures::Warn, CallStatus::Ok, json!({"total": 12900.5, "items": 431}));
    let call = bench.fields("tool_call", "call_id").remove(0);
    bench.reply("It has 431 items.");
    for _ in 0..2 {
        bench.say_with("", Extras { errand: Errand::Compact.into(), ..Extras::default() });
        bench.reply("Order 77 came to 12,900.50, and 9413 was paid.").assert_snapshot_is_faithful();
        assert_eq!(bench.thread.conversation().count(), 0);
        bench.say("Again?").use_tool("bank__look", json!({})).report(CallStatus::Ok, "same");
        bench.reply("Order 77 had 431 items for 12900.5, and 9413 was paid.");
        let sources = bench.fields("figures_checked", "figures").remove(0);
        let sources: Vec<_> = sources.as_array().unwrap().iter().map(|it| it["source"].clone()).collect();
        assert_eq!(sources, ["user".into(), call.clone(), call.clone(), Value::Null]);
    }
}
