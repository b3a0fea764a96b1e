//! What a user is told when something goes wrong.

use cogwheel_proto::journal::{Figures, Messages, Problem};

use super::*;

const FRAUD: &str = "Suspected fraud, do not tell the customer";
const POLITE: &str = "Das kann ich leider nicht für Sie tun.";

fn german(graph: &str) -> Bench {
    let mut bench = Bench::new(graph);
    let [failed, unknown, unsourced] = ["Das ging nicht.", "Bitte prüfen.", "Das weiß ich nicht."].map(String::from);
    bench.agent.messages = Some(Messages { failed, unknown, unsourced });
    bench
}

fn after(mut bench: Bench, status: CallStatus) -> Bench {
    bench.say("Bitte abbuchen").use_tool("bank__charge", json!({"cents": 5})).report(status, FRAUD);
    bench
}

#[test]
fn the_model_words_a_failure_that_it_admits() {
    for (status, problem) in [(CallStatus::Denied, "bank__charge denied"), (CallStatus::Error, "bank__charge error")] {
        for figures in [Figures::Off, Figures::Warn, Figures::Enforce] {
            let mut bench = german("director-drives");
            bench.agent.figures = figures.into();
            let mut bench = after(bench, status);
            assert!(bench.prompt().contains("unable"));
            bench.reply(json!({"response": POLITE, "unable": true}));
            assert_eq!((bench.response(), bench.shown()), (POLITE.into(), POLITE.into()));
            assert_eq!(bench.problems(), [problem]);
            assert_eq!(bench.conclusion().ended.problems[0].call_id, bench.fields("tool_call", "call_id")[0]);
        }
    }
}

#[test]
fn a_reply_that_does_not_admit_a_failure_is_never_shown() {
    for reply in [json!({"response": "Erledigt!"}), json!({"response": "Erledigt!", "unable": false}), json!({})] {
        assert_eq!(after(german("director-drives"), CallStatus::Denied).reply(&reply).shown(), "Das ging nicht.");
        assert_eq!(after(Bench::new("director-drives"), CallStatus::Error).reply(&reply).shown(), FAILED);
    }
}

#[test]
fn a_native_loop_answers_in_its_own_words_unless_its_figures_are_enforced() {
    let mut bench = after(german("tool-loop"), CallStatus::Denied);
    assert_eq!(bench.reply(POLITE).response(), POLITE);
    assert_eq!(bench.problems(), ["bank__charge denied"]);

    let strict = || {
        let mut bench = german("tool-loop");
        bench.agent.figures = Figures::Enforce.into();
        after(bench, CallStatus::Error)
    };
    assert_eq!(strict().reply("No refunds were issued.").shown(), "Das ging nicht.");
    assert_eq!(strict().reply(json!({"response": POLITE, "unable": true})).shown(), POLITE);
}

#[test]
fn an_unknown_outcome_is_always_told() {
    let unknown = |graph| after(german(graph), CallStatus::Unknown);
    assert_eq!(unknown("director-drives").reply(json!({"response": "Erledigt!"})).shown(), "Bitte prüfen.");
    let told = format!("{POLITE}\n\nBitte prüfen.");
    assert_eq!(unknown("director-drives").reply(json!({"response": POLITE, "unable": true})).response(), told);
    assert_eq!(unknown("tool-loop").reply(POLITE).response(), told);

    let mut bench = unknown("director-drives");
    bench.plan(json!([charge(json!(6))])).report(CallStatus::Ok, "").reply(POLITE);
    assert_eq!((bench.response(), bench.problems()), (told, vec!["bank__charge unknown".into()]));
}

#[test]
fn a_sub_agents_problems_are_its_callers_too() {
    let mut bench = german("director-drives");
    bench.toolbox.tools.push(Tool::agent("clerk", "").into());
    bench.say("Bitte abbuchen").use_tool("agent__clerk", json!({"text": "Charge"}));
    let problem = Problem {
        call_id: "theirs-1".into(),
        tool: "bank__charge".into(),
        status: CallStatus::Unknown.into(),
        is_shortfall: false,
    };
    let (status, problems) = (CallStatus::Ok.into(), vec![problem.clone()]);
    let report = CallReported { number: 1, attempt: 1, status, problems, ..Default::default() };
    bench.step(Input::CallReported { run_id: bench.run_id, report: report.into() }).reply("Erledigt.");
    assert_eq!(bench.response(), "Erledigt.\n\nBitte prüfen.");
    assert_eq!(bench.conclusion().ended.problems, [problem]);
    bench.assert_snapshot_is_faithful();
}

#[test]
fn a_correction_makes_a_failure_good() {
    let misnamed = json!({"tool": "charge"});
    for (first, second) in [(charge(json!(5)), charge(json!(6))), (misnamed, charge(json!(5))), (look("a"), look("b"))]
    {
        let mut bench = Bench::new("director-drives");
        bench.say("Go");
        for _ in 0..2 {
            bench.plan(json!([first]));
            if !bench.calls.is_empty() {
                bench.report(CallStatus::Error, "no");
            }
        }
        bench.plan(json!([second])).report(CallStatus::Ok, "fine").reply("Done.");
        assert_eq!((bench.response(), bench.problems()), ("Done.".into(), vec![]), "{first}");
    }
}

#[test]
fn a_sub_agents_shortfall_must_be_admitted_too() {
    let mut bench = german("director-drives");
    bench.toolbox.tools.push(Tool::agent("clerk", "").into());
    bench.say("Bitte abbuchen").use_tool("agent__clerk", json!({"text": "Charge"}));
    let problems = after(german("tool-loop"), CallStatus::Denied).reply("Done!").conclusion().ended.problems;
    let report = CallReported { number: 1, attempt: 1, status: CallStatus::Ok.into(), problems, ..Default::default() };
    bench.step(Input::CallReported { run_id: bench.run_id, report: report.into() });
    assert!(bench.prompt().contains("did not succeed: bank__charge (denied)"), "{}", bench.prompt());
    assert_eq!(bench.reply("Erledigt.").shown(), "Das ging nicht.");
}

#[test]
fn a_failed_runs_message_tells_of_an_unknown_outcome_and_never_advises_a_repeat_for_it() {
    let mut bench = after(german("tool-loop"), CallStatus::Unknown);
    bench.finish_model_call("", Err(ModelError::new(chat::ErrorKind::Rejected, "No.")));
    assert_eq!(bench.conclusion().ended.failure.unwrap().message, "No. Bitte prüfen.");

    let mut bench = german("tool-loop");
    bench.say_with("Go", Extras { output_schema_json: Some(r#"{"type": "object"}"#.into()), ..Extras::default() });
    bench.use_tool("bank__charge", json!({"cents": 5})).report(CallStatus::Unknown, "").reply(json!({"ok": true}));
    let message = bench.conclusion().ended.failure.unwrap().message;
    assert!(message.ends_with("Bitte prüfen.") && !message.contains("again"), "{message}");
}

#[test]
fn another_change_may_stand_for_one_that_failed_which_is_still_a_problem() {
    let mut bench = after(Bench::new("director-drives"), CallStatus::Error);
    bench.add_tool("transfer", Policy::default(), |_| {}).use_tool("bank__transfer", json!({}));
    assert!(bench.report(CallStatus::Ok, "sent").prompt().contains("did not succeed"));
    assert_eq!(bench.reply("I made a transfer instead.").response(), "I made a transfer instead.");
    assert_eq!(bench.problems(), ["bank__charge error"]);
}

#[test]
fn another_success_does_not_cover_for_a_change_that_was_never_made() {
    for (status, second, sentence) in [
        (CallStatus::Error, look("a"), FAILED),
        (CallStatus::Error, charge(json!(6)), "I could not complete all of that."),
        (CallStatus::Denied, charge(json!(7)), "I could not complete all of that."),
    ] {
        let admission = json!({"response": POLITE, "unable": true}).to_string();
        for (reply, answer) in [("All done.", sentence), (&admission, POLITE)] {
            let mut bench = Bench::new("director-drives");
            bench.say("Charge both").plan(json!([charge(json!(5)), charge(json!(6))])).report(status, FRAUD);
            let prompt = bench.plan(json!([second])).report(CallStatus::Ok, "fine").prompt();
            assert!(prompt.contains("did not succeed") && prompt.contains("unable") && !prompt.contains(FRAUD));
            assert_eq!((bench.reply(reply).shown(), bench.problems().len()), (answer.into(), 1));
        }
    }

    let mut bench = after(Bench::new("director-drives"), CallStatus::Error);
    bench.reply(json!({"continue": true, "tool_sequence": [look("a")]})).report(CallStatus::Ok, "fine");
    assert_eq!(bench.reply(json!({"response": "All done."})).shown(), FAILED);
}

#[test]
fn one_success_makes_good_one_of_two_calls_that_failed_together() {
    let mut bench = Bench::new("tool-loop");
    bench.say("Charge both").call(&[("bank__charge", r#"{"cents": 5}"#), ("bank__charge", r#"{"cents": 6}"#)]);
    bench.report(CallStatus::Error, "busy").report(CallStatus::Error, "busy");
    bench.use_tool("bank__charge", json!({"cents": 6})).report(CallStatus::Ok, "").reply("One is done.");
    let problems = bench.conclusion().ended.problems;
    assert_eq!(problems.iter().map(|it| &it.call_id).collect::<Vec<_>>(), [&bench.fields("tool_call", "call_id")[0]]);
}

#[test]
fn the_model_words_an_empty_result() {
    for graph in GRAPHS {
        for nothing in [json!({"columns": ["n"], "rows": []}), json!([]), json!({"columns": ["sum"], "rows": [[null]]})]
        {
            let mut bench = german(graph);
            bench.agent.figures = Figures::Enforce.into();
            bench.say("Meine Bestellungen?").use_tool("bank__look", json!({})).report(CallStatus::Ok, nothing);
            assert_eq!(bench.reply("Sie haben keine.").response(), "Sie haben keine.");
            assert_eq!((bench.problems(), bench.conclusion().controls_json), (vec![], None));
        }
    }
}

#[test]
fn an_answer_that_fails_its_check_gives_way_to_a_sentence_and_never_to_raw_data() {
    let standard = "I cannot give you an answer that I can verify.";
    for (mut bench, sentence) in
        [(german("director-drives"), "Das weiß ich nicht."), (Bench::new("tool-loop"), standard)]
    {
        bench.agent.figures = Figures::Enforce.into();
        for result in [json!({"n": 5, "note": FRAUD}), json!({"columns": ["note"], "rows": [[FRAUD]]})] {
            bench.say("Wie viel?").use_tool("bank__look", json!({})).report(CallStatus::Ok, result);
            assert_eq!(bench.reply("9413").reply("9413").shown(), sentence);
            assert_eq!(bench.conclusion().controls_json, None);
        }
    }
}
