use cogwheel_proto::journal::{Answerer, Elicitation, Parent, Steering};

use super::guards::guarded;
use super::*;
use crate::version_needed;

const PARKED: u32 = 1;
const ACCEPTED: &str = r#"{"action":"accept","content":{"sure":true}}"#;

/// In the middle of a call that would be safe to repeat.
fn booking(graph: &str) -> Bench {
    let mut bench = Bench::new(graph);
    bench.add_tool("book", Policy { safe_to_repeat: true, ..Policy::default() }, |_| {});
    bench.say("go").use_tool("bank__book", json!({}));
    bench
}

impl Bench {
    fn hear(&mut self, report: CallReported) -> &mut Self {
        self.step(Input::CallReported { run_id: self.run_id, report: report.into() })
    }

    /// The latest dispatched call asks a question under each key.
    fn elicit(&mut self, turn: u32, keys: &[&str]) -> &mut Self {
        let questions: Value = keys.iter().map(|key| (*key, json!({"question": key, "schema": {}}))).collect();
        let request_state = (turn == 0).then(|| "opaque".into());
        let elicitation = Elicitation { questions_json: questions.to_string(), request_state, turn, wait_seconds: 60 };
        let call = self.calls.last().unwrap();
        let (number, attempt) = (call.id.number, call.attempt);
        self.hear(CallReported { number, attempt, elicitation: Some(elicitation), ..CallReported::default() })
    }

    fn respond(&mut self, number: u32, status: CallStatus) -> &mut Self {
        let (content, answerer) = (r#"{"sure":true}"#.into(), Some(Answerer::default()));
        self.hear(CallReported { number, attempt: 1, status: status.into(), content, answerer, ..Default::default() })
    }

    fn end_call(&mut self, status: CallStatus, is_reply: bool) -> &mut Self {
        let attempt = self.calls.pop().unwrap().attempt;
        self.calls.clear();
        self.hear(CallReported { number: 1, attempt, status: status.into(), is_reply, ..CallReported::default() })
    }

    fn newly_waiting(&self) -> Vec<u32> {
        self.effects.waiting.iter().map(|call| call.id.number).collect()
    }

    fn was_stopped(&self) -> bool {
        self.other_commands.iter().any(|command| matches!(command, Command::StopTool(call) if call.number == 1))
    }
}

#[test]
fn the_next_attempt_brings_all_the_answers_and_the_state() {
    for graph in GRAPHS {
        let mut bench = booking(graph);
        bench.elicit(0, &["a", "b"]);
        assert_eq!((bench.newly_waiting(), version_needed(bench.entries.last().unwrap())), (vec![2, 3], 3));
        bench.elicit(0, &["a", "b"]).respond(3, CallStatus::Denied).respond(3, CallStatus::Ok);
        assert_eq!(bench.fields("question_asked", "question"), ["a", "b"]);
        bench.step(Input::Resume { has_mail: false }).step(Input::Proceed);
        assert!(bench.calls.len() == 1 && bench.thread.run().unwrap().is_dormant());

        bench.respond(2, CallStatus::Ok);
        let ToolCall { id, attempt, answers, .. } = bench.calls[1].clone();
        assert_eq!((id, attempt, bench.newly_waiting()), (bench.calls[0].id, 2, vec![1]));
        let answers = answers.unwrap();
        assert_eq!(answers.responses_json, format!(r#"{{"a":{ACCEPTED},"b":{{"action":"decline"}}}}"#));
        assert_eq!(answers.request_state.as_deref(), Some("opaque"));

        // An answer that comes again is not taken for the next question's.
        bench.elicit(0, &["a"]).respond(2, CallStatus::Ok);
        assert_eq!(bench.calls.len(), 2);
        bench.respond(4, CallStatus::Ok).end_call(CallStatus::Ok, true).answer("Booked.");
        assert_eq!((bench.response(), bench.fields("question_answered", "by").len()), ("Booked.".into(), 3));
        bench.assert_snapshot_is_faithful();
    }
}

#[test]
fn a_parked_call_keeps_its_attempt_and_is_offered_its_answer_until_it_has_it() {
    let mut bench = booking("tool-loop");
    bench.elicit(PARKED, &["a"]).elicit(PARKED, &["a"]).respond(2, CallStatus::Ok);
    let offered = |bench: &Bench| bench.thread.run().unwrap().outstanding_calls().next().unwrap().answers;
    assert_eq!((bench.calls[1].attempt, bench.newly_waiting()), (1, vec![]));
    assert_eq!((&offered(&bench), offered(&bench).unwrap().turn), (&bench.calls[1].answers, PARKED));
    assert_eq!(offered(bench.elicit(2, &[])), None);

    // The server withdraws a question, and then goes on without an answer to the next.
    assert_eq!(bench.elicit(3, &["b"]).elicit(4, &[]).effects.closed, [3]);
    assert_eq!(bench.elicit(5, &["c"]).end_call(CallStatus::Ok, true).effects.closed, [4, 1]);
    assert_eq!(bench.fields("question_asked", "question"), ["a", "b", "c"]);
}

#[test]
fn a_call_that_has_asked_is_not_repeated_and_only_its_server_can_say_that_it_failed() {
    for (turn, status, is_reply, shown) in [
        (0, CallStatus::Unknown, false, "unknown"),
        (0, CallStatus::Error, false, "unknown"),
        (0, CallStatus::Denied, false, "unknown"),
        (0, CallStatus::Error, true, "error"),
        (PARKED, CallStatus::Unknown, false, "unknown"),
        (PARKED, CallStatus::Error, true, "error"),
    ] {
        let mut bench = booking("tool-loop");
        bench.elicit(turn, &["a"]).respond(2, CallStatus::Ok).end_call(status, is_reply);
        assert_eq!((bench.fields("tool_result", "status"), bench.calls.len()), (vec![json!(shown)], 0));
    }
}

#[test]
fn a_call_that_asks_has_started() {
    for (turn, patience_ms) in [(0, 86_400_000), (PARKED, 60_000)] {
        let mut bench = booking("tool-loop");
        let message = Steering { text: "Stop.".into(), agent: bench.agent.name.clone(), replacements: None };
        bench.elicit(turn, &["a"]).step(Input::Steer { run_id: Uuid::max(), message });
        assert_eq!((&bench.effects.joins, &bench.effects.closed), (&vec![Uuid::max()], &vec![]));
        bench.step(Input::Cancel { run_id: bench.run_id, shown: String::new(), started: Vec::new() });
        assert_eq!((bench.fields("tool_result", "started"), &bench.effects.closed), (vec![json!(true)], &vec![2, 1]));
        assert!(bench.was_stopped());

        let mut bench = booking("tool-loop");
        let due_by_ms = bench.elicit(turn, &["a"]).now_ms + patience_ms;
        assert_eq!(bench.thread.run().unwrap().overdue_holds(due_by_ms)[0].number, 2);
        assert!(bench.step(Input::Expire { due_by_ms: due_by_ms - 1 }).effects.closed.is_empty());
        bench.step(Input::Expire { due_by_ms });
        assert_eq!(
            (bench.fields("tool_result", "status"), &bench.effects.closed),
            (vec![json!("unknown")], &vec![2, 1])
        );
        assert!(bench.was_stopped());
    }
}

#[test]
fn a_tool_cannot_ask_for_ever() {
    let mut bench = booking("tool-loop");
    for question in 2..10 {
        bench.elicit(0, &["a"]).respond(question, CallStatus::Ok).elicit(0, &[]);
    }
    assert_eq!((bench.calls.len(), bench.was_stopped()), (17, false));
    bench.elicit(0, &[]);
    assert_eq!((bench.calls.len(), bench.fields("tool_result", "status")), (17, vec![json!("unknown")]));
}

#[test]
fn a_guard_waits_for_nobody() {
    let mut bench = guarded("tool-loop", true, false);
    assert!(!bench.say("go").calls[0].may_ask && booking("tool-loop").calls[0].may_ask);
    assert_eq!(bench.elicit(0, &["a"]).failure_code(), "guard_failed");
    assert!(bench.fields("question_asked", "question").is_empty());
}

#[test]
fn no_tool_asks_past_an_output_guard_of_its_own_agent_or_of_one_above() {
    let parent = Parent { output_guard: "bank__check".into(), ..Parent::default() };
    let mut below = Bench::new("tool-loop");
    below.agent = Agent::clone(&crate::callers::below(
        Some(&parent),
        Agent { tool_servers: vec!["bank".into()], ..below.agent.clone() }.into(),
    ));
    for mut bench in [guarded("tool-loop", false, true), below] {
        assert!(!bench.say("go").use_tool("bank__look", json!({})).calls[0].may_ask);
        assert!(bench.elicit(0, &["a"]).fields("question_asked", "question").is_empty());
    }
}

#[test]
fn a_detached_call_stays_under_its_runs_output_guard() {
    let mut bench = guarded("tool-loop", false, true);
    bench.say("go").use_tool("bank__look", json!({}));
    let message = crate::carry::detached(bench.thread.run().unwrap(), &bench.calls[0]);
    assert!(!Bench::new("tool-loop").send(message).calls[0].may_ask);
}
