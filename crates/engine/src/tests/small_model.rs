//! What `director-drives` does differently for a small model.

use cogwheel_proto::journal::Example;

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
