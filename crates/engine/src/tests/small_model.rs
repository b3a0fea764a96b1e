//! What `director-drives` does differently for a small model.

use cogwheel_proto::journal::{Example, Figures};

use super::*;

fn small() -> Bench {
    let mut bench = Bench::new("director-drives");
    bench.agent.model.as_mut().unwrap().small = true;
    let plan_json = json!({"tool_sequence": [look("example")]}).to_string();
    bench.agent.examples.push(Example { user: "Look".into(), plan_json });
    bench
}

fn allows(bench: &Bench, reply: Value) -> bool {
    jsonschema::is_valid(bench.request().output_schema.as_ref().unwrap(), &reply)
}

fn charges(count: usize) -> Value {
    json!({"tool_sequence": vec![charge(json!(5)); count]})
}

#[test]
fn a_plan_is_no_longer_than_the_longest_example() {
    let mut bench = small();
    bench.say("Charge Acme");
    assert!(allows(&bench, charges(1)) && !allows(&bench, charges(2)));
}

#[test]
fn it_may_not_answer_after_an_error() {
    let mut bench = small();
    bench.say("Look at Acme");
    assert!(allows(&bench, json!({"response": "Hello"})));
    bench.plan(json!([look("a")])).report(CallStatus::Error, "no such table");
    assert!(allows(&bench, charges(1)) && !allows(&bench, json!({"response": "There are none."})));
}

#[test]
fn of_earlier_turns_it_sees_only_the_plans() {
    let mut bench = small();
    bench.say("Good day").reply(json!({"response": "Welcome"}));
    bench.say("Look at Acme").plan(json!([look("acme")])).report(CallStatus::Ok, "4711").reply("It owes 4711.");
    let prompt = bench.say("And now?").prompt();
    assert!(prompt.contains("Look at Acme") && prompt.contains("acme"), "{prompt}");
    assert!(!prompt.contains("Welcome") && !prompt.contains("4711"), "{prompt}");
}

#[test]
fn it_words_one_row_and_code_lays_out_several() {
    let mut bench = small();
    bench.say("Who?").plan(json!([look("a")])).report(CallStatus::Ok, json!({"columns": ["name"], "rows": [["A"]]}));
    assert!(bench.prompt().contains("Result: name: A"));
    bench.reply("A.").say("Who else?").plan(json!([look("b")]));
    bench.report(CallStatus::Ok, json!({"columns": ["name"], "rows": [["B"], ["C"]]}));
    assert_eq!(bench.fields("controls", "controls")[0][0]["data"], json!([{"name": "B"}, {"name": "C"}]));
}

#[test]
fn of_many_examples_it_sees_one_for_each_tool_and_then_those_most_like_the_message() {
    let mut bench = small();
    let mut add = |user: String, plan: Value| bench.agent.examples.push(Example { user, plan_json: plan.to_string() });
    add("Good day".into(), json!({"response": "Welcome"}));
    add("Open the invoices of a customer".into(), json!({"tool_sequence": [look("likest")]}));
    add("Find a customer".into(), json!({"tool_sequence": [look("alike")]}));
    (0..20).for_each(|index| add(format!("Topic{index}"), json!({"tool_sequence": [look("unlike")]})));

    let prompt = bench.say("Which invoice has this Customer?").prompt();
    let places = ["example", "Welcome", "alike", "likest"].map(|text| prompt.find(text).unwrap());
    assert!(places.is_sorted() && !prompt.contains("unlike"), "{prompt}");
}

#[test]
fn code_words_a_row_that_its_answer_passes_over() {
    for (cell, answer, expected) in [
        (json!(5), "There are two.", "The result is 5."),
        (json!("Kettle"), "It is the Grinder.", "The result is Kettle."),
        (json!("Kettle"), "It is the kettle.", "It is the kettle."),
        (json!(1450.04), "It is $1,450.", "It is $1,450."),
    ] {
        let mut bench = small();
        bench.agent.figures = Figures::Enforce.into();
        bench.say("What?").plan(json!([look("a")])).report(CallStatus::Ok, json!({"columns": ["a"], "rows": [[cell]]}));
        assert_eq!(bench.reply(answer).response(), expected);
    }
}
