//! Controls, clicks, machines and memory.

use super::*;
use crate::plugins::controls::shown_json;

impl Bench {
    /// A whole run whose plan has these calls. Gives their results.
    fn use_tools(&mut self, calls: &[(&str, Value)]) -> Vec<Value> {
        self.say("Show it.").plan(calls.iter().map(|(tool, args)| json!({"tool": tool, "args": args})).collect());
        let results = self.fields("tool_result", "content");
        while self.model_call.is_some() {
            let is_director = self.asker() == Some("director");
            self.reply(if is_director { r#"{"response": "No."}"# } else { "Here." });
        }
        results
    }

    /// The reply to a click, given that it needed no model.
    fn click(&mut self, action: &str) -> String {
        assert!(self.say(&format!("ACTION: {action}")).model_call.is_none(), "{action} went to the model");
        self.response()
    }

    fn controls(&self) -> Vec<Value> {
        serde_json::from_str(&shown_json(&self.thread).expect("nothing was ever shown")).unwrap()
    }

    /// One field of each shown control of this type.
    fn shown_field(&self, kind: &str, field: &str) -> Value {
        self.controls().iter().filter(|control| control["type"] == kind).map(|control| control[field].clone()).collect()
    }

    /// A whole run in which the bank's result carries this state command. Gives the last request's text.
    fn command(&mut self, command: Value) -> String {
        self.say("Look.").plan(json!([look("a")]));
        let call = self.calls.remove(0);
        let report = CallReported {
            number: call.id.number,
            attempt: call.attempt,
            status: CallStatus::Ok.into(),
            content: "Seen.".into(),
            state_command_json: Some(command.to_string()),
            ..CallReported::default()
        };
        let prompt = self.step(Input::CallReported { run_id: call.id.run_id, report: report.into() }).prompt();
        assert_eq!(self.reply("Here.").response(), "Here.");
        prompt
    }

    fn remember(&mut self, notes: Value) -> Value {
        self.say("Note this.").reply(json!({"response": "Noted.", "memory": notes}));
        serde_json::from_str(&crate::plugins::memory::json(&self.thread)).unwrap()
    }
}

fn bench() -> Bench {
    Bench::new("director-drives")
}

fn bound(action: &str, payload: Value) -> Value {
    json!({"label": action.to_uppercase(), "action": action, "payload": payload})
}

fn buttons(actions: Value) -> (&'static str, Value) {
    ("emit_actions", json!({ "actions": actions }))
}

fn menu(id: &str) -> (&'static str, Value) {
    let state =
        |content, action, go| json!({"content": content, "buttons": [{"label": "Go", "action": action, "go": go}]});
    let states = json!({"main": state("Welcome", "open", "sub"), "sub": state("Inside", "back", "main")});
    ("create_machine", json!({"id": id, "initial": "main", "states": states}))
}

fn table(rows: usize) -> Value {
    let data: Vec<_> = (0..rows).map(|row| json!({"n": row, "text": "é".repeat(100)})).collect();
    json!({"type": "table", "columns": ["n", "text"], "data": data})
}

#[test]
fn bound_buttons_change_their_variables_without_a_model() {
    let mut bench = bench();
    let all = buttons(json!([
        bound("inc", json!({"var": "n", "op": "inc", "initial": "9.8", "step": 0.1})),
        bound("dec", json!({"var": "n", "op": "dec", "step": 20})),
        bound("big", json!({"var": "n", "op": "set", "value": 9_007_199_254_740_993_u64})),
        bound("flip", json!({"var": "on", "op": "toggle"})),
    ]));
    bench.use_tools(std::slice::from_ref(&all));
    assert_eq!(bench.shown_field("label", "value"), json!(["9.8", false]));

    let replies = ["inc", "INC", "dec", "big", "inc", "flip"].map(|action| bench.click(action));

    let values = ["9.9", "10", "-10", "9007199254740993", "9007199254740993.1"];
    assert_eq!(replies[..5], values.map(|value| format!("n is now {value}.")));
    assert_eq!(replies[5], "on is now true.");
    assert_eq!(bench.fields("controls", "controls"), [Value::from(bench.controls())]);

    bench.use_tools(&[("set_state", json!({"key": "n", "value": 41})), all]);
    assert_eq!(bench.click("inc"), "n is now 41.1.");
    assert!(bench.say("And now?").prompt().contains("n = 41.1"));
}

#[test]
fn other_clicks_go_to_the_director() {
    let mut bench = bench();
    let dangling = json!({"id": "m", "states": {"a": {"buttons": [{"action": "next", "go": "unwritten"}]}}});
    bench.use_tools(&[
        buttons(json!(["help", bound("inc", json!({"var": "n", "op": "inc"}))])),
        ("set_state", json!({"key": "n", "value": "1e-999999999"})),
        ("create_machine", dangling),
    ]);
    let before = bench.controls();
    for action in ["help", "inc", "next", "unknown"] {
        assert!(bench.say(&format!("ACTION: {action}")).prompt().contains(&format!("ACTION: {action}")));
        bench.reply(json!({"response": "Well."}));
        assert_eq!(bench.controls(), before);
    }
}

#[test]
fn a_set_stays_until_another_run_shows_one_and_machines_outlast_it() {
    let mut bench = bench();
    bench.say("Hello.").reply(json!({"response": "Hi."}));
    assert_eq!(shown_json(&bench.thread), None);

    let card = |value| ("emit_card", json!({"title": "Acme", "fields": {"Due": value}, "actions": ["pay"]}));
    bench.use_tools(&[menu("nav"), card(1), ("emit_display", json!({"items": [{"label": "A", "value": 1}]})), card(2)]);
    bench.say("Thanks.").reply(json!({"response": "Welcome."}));
    let pay = json!({"type": "button", "label": "pay", "action": "pay"});
    let expected = json!([
        {"type": "card", "title": "Acme", "fields": [{"label": "Due", "value": 2}], "actions": [pay]},
        {"type": "display", "display_type": "kv", "label": "A", "value": 1},
        {"type": "label", "id": "nav", "text": "Welcome", "value": "main", "machine_id": "nav"},
        {"type": "button", "label": "Go", "action": "open", "machine_id": "nav", "go": "sub"},
    ]);
    assert_eq!(bench.fields("controls", "controls"), [expected]);

    bench.use_tools(&[("emit_list", json!({"list": {"title": "All", "items": [{"title": "One"}, "Two"]}}))]);
    assert_eq!(
        bench.controls().iter().map(|control| &control["type"]).collect::<Vec<_>>(),
        ["list", "label", "button"]
    );
    bench.use_tools(&[buttons(json!([])), ("destroy_machine", json!({"id": "nav"}))]);
    assert_eq!(bench.fields("controls", "controls"), [json!([])]);
}

#[test]
fn a_machine_is_built_and_moved_within_one_plan() {
    let mut bench = bench();
    bench.use_tools(&[
        menu("nav"),
        ("add_state", json!({"id": "nav", "state": "end", "content": ["Good", "bye"], "buttons": []})),
        ("transition_machine", json!({"id": "nav", "state": "end"})),
        ("update_machine", json!({"id": "nav", "data": {"size": "L"}})),
    ]);
    assert_eq!(bench.fields("tool_result", "status"), ["ok"; 4]);
    for event in ["machine_created", "machine_state_added", "machine_transition"] {
        assert_eq!(bench.fields(event, "id"), ["nav"]);
    }
    assert_eq!(bench.shown_field("label", "text"), json!(["Good\nbye", "size"]));

    bench.use_tools(&[("reset_machine", json!({"id": "nav"}))]);
    assert_eq!((bench.fields("machine_reset", "id").len(), bench.shown_field("label", "value")), (1, json!(["main"])));
    assert_eq!(bench.click("open"), "nav is now in the state sub.");
    assert_eq!(bench.fields("machine_transition", "from"), ["main"]);

    bench.use_tools(&[("destroy_machine", json!({"id": "nav"}))]);
    assert_eq!((bench.fields("machine_destroyed", "id").len(), bench.controls().len()), (1, 0));
}

#[test]
fn states_may_be_a_map_a_list_or_names() {
    for states in [json!({"a": {}, "b": "B"}), json!([{"name": "a"}, {"name": "b"}]), json!(["a", "b"])] {
        let mut bench = bench();
        bench.use_tools(&[("create_machine", json!({"id": "m", "states": states}))]);
        assert!(bench.say("Where?").prompt().contains("m is in the state a (of a, b)"), "{states}");
    }
}

#[test]
fn two_machines_with_the_same_action_can_both_be_clicked() {
    let mut bench = bench();
    bench.use_tools(&[menu("left"), menu("right")]);
    assert_eq!(bench.shown_field("button", "action"), json!(["open", "right.sub"]));
    assert_eq!(bench.click("right.sub"), "right is now in the state sub.");
    assert_eq!(bench.shown_field("label", "value"), json!(["main", "sub"]));
}

#[test]
fn a_mistake_is_explained_and_changes_nothing() {
    let mut bench = bench();
    bench.use_tools(&[menu("nav"), buttons(json!(["stay"]))]);
    let before = bench.controls();
    let long: Vec<_> = (0..20).map(|n| json!({"label": n, "value": "x".repeat(1900)})).collect();
    for (call, explanation) in [
        (("transition_machine", json!({"id": "nav", "state": "nowhere"})), "It has: main, sub."),
        (("reset_machine", json!({"id": "other"})), "There are: nav."),
        (("create_machine", json!({"id": "nav", "states": []})), "needs `states`"),
        (buttons(json!([bound("a", json!({"var": "n", "op": "double"}))])), "inc, dec, set or toggle"),
        (buttons(json!([{"action": "two\nlines"}])), "one line"),
        (buttons(vec!["a"; 51].into()), "at most 50"),
        (("emit_display", json!({ "items": long })), "32 KiB"),
        (("emit_card", json!({})), "needs a `title`"),
    ] {
        let results = bench.use_tools(&[call]);
        assert!(results[0].as_str().unwrap().contains(explanation), "{results:?}");
        assert_eq!(bench.controls(), before);
    }
}

#[test]
fn tables_share_the_room_and_a_click_does_not_store_them_again() {
    let mut bench = bench();
    let mut counter = bound("inc", json!({"var": "n", "op": "inc"}));
    counter["type"] = "button".into();
    // Two that are the same once they are cut would be shown as one.
    let mut reversed = table(800);
    reversed["data"].as_array_mut().unwrap().reverse();
    bench.command(json!({"controls": [table(900), table(2), reversed, counter]}));

    bench.click("inc");

    assert!((63 << 10..=64 << 10).contains(&shown_json(&bench.thread).unwrap().len()));
    assert_eq!(bench.shown_field("table", "truncated"), json!([true, null, true]));
    assert_eq!(bench.controls()[1]["data"], table(2)["data"]);
    let events = bench.entries.iter().flat_map(|entry| &entry.events);
    let state =
        events.filter(|event| matches!(event.kind, Some(cogwheel_proto::journal::event::Kind::StateChanged(_))));
    assert!(state.map(Message::encoded_len).sum::<usize>() < 200);
}

#[test]
fn a_state_command_is_applied_unless_it_is_malformed() {
    let mut bench = bench();
    let label = json!({"type": "label", "id": "items", "text": "In the basket"});
    let note = json!({"key": "k", "text": "It expires soon.", "persistent": true});
    let prompt = bench.command(json!({"variables": {"items": 3}, "controls": [label], "context": [note]}));
    assert!(prompt.contains("From the tool server bank: It expires soon."));
    assert_eq!(bench.shown_field("label", "value"), json!([3]));

    for malformed in [
        json!({"variables": {"items": 4}, "controls": [{"type": "script"}]}),
        json!({"variables": ["items"]}),
        json!({"controls": [{"type": "table", "columns": ["a"], "data": [1]}]}),
        json!({"context": [{"key": "k", "target": "elsewhere"}]}),
    ] {
        bench.other_commands.clear();
        assert!(bench.command(malformed).contains("It expires soon."));
        assert_eq!(bench.shown_field("label", "value"), json!([3]));
        assert!(format!("{:?}", bench.other_commands).contains("tool server bank was ignored"));
    }
    assert!(!bench.command(json!({"context": [{"key": "k", "text": ""}]})).contains("It expires soon."));
}

#[test]
fn memory_has_every_field_and_can_be_corrected() {
    let mut bench = bench();
    let all = json!({
        "user_name": "Ada", "user_mood": "calm", "topic": "tea", "situation": "at work", "language": "de",
        "style_hint": "brief", "user_expectation": "observing", "topic_history": ["rain"], "facts": ["Lives in Ulm"],
    });
    assert_eq!(bench.remember(all.clone()), all);

    let memory = bench.remember(json!({
        "user_name": "", "topic": "moving", "user_expectation": "anything", "unknown": "x",
        "facts": ["Lives in Bonn"], "forget": ["lives in  ulm.", "user_mood", "At work"],
    }));

    let expected = json!({
        "user_name": "Ada", "topic": "moving", "language": "de", "style_hint": "brief",
        "user_expectation": "observing", "topic_history": ["rain", "tea"], "facts": ["Lives in Bonn"],
    });
    assert_eq!(memory, expected);
}

#[test]
fn memory_is_bounded_and_drops_the_oldest() {
    for (padding, kept) in [(0, 50), (1000, 13)] {
        let (mut bench, mut memory) = (bench(), Value::Null);
        for n in 0..60 {
            memory = bench.remember(json!({"topic": n.to_string(), "facts": [format!("{n} {}", "é".repeat(padding))]}));
        }
        let facts = memory["facts"].as_array().unwrap();
        assert_eq!((facts.len(), memory["topic_history"].as_array().unwrap().len()), (kept, 10));
        assert!(facts[kept - 1].as_str().unwrap().starts_with("59"));
    }
}
