//! Damaged plans, expressions and event ids, and how the work grows with their size.

use cogwheel_fuzz::assert_linear;

use super::*;
use crate::content::plan::{Directive, ResponseScanner};

const PLANS: [&str; 5] = [
    r#"{"analysis": {"who": "Åsa", "intent": "social"}, "response": "Hej \ud83d\ude00\n", "memory": {"facts": ["a"], "forget": ["b"]}}"#,
    r#"{"goal": "g", "present_as": "table", "continue": true, "tool_sequence": [{"id": "a", "tool": "bank__look", "args": {}},
        {"tool": "bank__charge", "args": {"cents": {"$from": "a", "path": "/rows/0/0"}}}]}"#,
    "<think>{\"response\": 1}</think>\n```json\n{\"tool_sequence\": [{\"tool\": \"calculate\", \"arguments\": \"{\\\"expression\\\": \\\"1/3\\\"}\"}]}\n```",
    r#"{"tool_sequence": [{"tool": "emit_actions", "args": {"actions": [{"label": "+", "action": "up", "payload": {"var": "n", "op": "inc", "initial": 1, "step": 0.5}}]}}]}"#,
    r#"{"tool_sequence": [{"tool": "create_machine", "args": {"id": "m", "initial": "a", "states": {"a": {"content": ["x"], "buttons": [{"label": "Go", "action": "up", "go": "a"}]}}}}]}"#,
];

impl Bench {
    /// Plays the tools and the models until the run has ended.
    fn finish(&mut self) -> &mut Self {
        while self.thread.run().is_some() {
            match self.asker() {
                Some("director") => self.reply(json!({"response": "Done."})),
                Some(_) => self.reply("Done."),
                None => self.report(CallStatus::Ok, r#"{"columns": ["cents"], "rows": [[5]]}"#),
            };
        }
        self
    }
}

#[test]
fn fuzz_reading_a_plan() {
    cogwheel_fuzz::text(3000, &PLANS, |reply| {
        let (mut whole, mut pieces, mut scanner) = (String::new(), String::new(), ResponseScanner::default());
        ResponseScanner::default().push(reply, &mut whole);
        reply.split_inclusive(['\\', '"', 'e']).for_each(|piece| scanner.push(piece, &mut pieces));
        assert_eq!(whole, pieces);
        Directive::read(reply).is_ok()
    });
}

#[test]
fn fuzz_running_a_plan_ends_the_run_and_leaves_the_thread_usable() {
    let mut bench = Bench::new("director-drives");
    cogwheel_fuzz::text(500, &PLANS, move |reply| {
        (bench.thread, bench.folded) = Default::default();
        let response = bench.say("Go").reply(reply).finish().conclusion().response;
        let events = bench.events_after(Cursor::default());
        let standing = events.rsplit(|event| event.name == "output_reset").next().unwrap();
        let deltas = standing.iter().filter(|event| event.name == "delta");
        assert_eq!(deltas.filter_map(|event| event.data["text"].as_str()).collect::<String>(), response);

        bench.say("ACTION: up").finish().response();
        bench.assert_snapshot_is_faithful();
        Directive::read(reply).is_ok()
    });
}

#[test]
fn fuzz_calculating() {
    let mut bench = Bench::new("tool-loop");
    let samples = ["round(2.675 * (1 + 2), 2) - 7 % 4", "max(sqrt(144), 2^-2, 1.5e3) / 3", "floor(-.5) × 9 ** 9"];
    cogwheel_fuzz::text(500, &samples, move |expression| {
        (bench.thread, bench.folded) = Default::default();
        bench.say("Go").call(&[("calculate", &json!({"expression": expression}).to_string())]);
        bench.fields("tool_result", "status") == ["ok"]
    });
}

#[test]
fn fuzz_resuming_a_stream() {
    let mut bench = Bench::new("director-drives");
    bench.say("Go").reply(json!({"response": "Warté", "tool_sequence": [look("a")]}));
    bench.report(CallStatus::Ok, "x").reply("Voilà 😀!");
    let mut ids: Vec<_> = bench.events_after(Cursor::default()).iter().map(|event| event.id.to_string()).collect();
    ids.push("end.0.0".into());
    cogwheel_fuzz::text(10_000, &ids, move |id| {
        let Ok(after) = id.parse::<Cursor>() else { return false };
        assert_eq!(after.to_string().parse(), Ok(after));
        let mut projector = Projector::new(bench.run_id, after);
        let unread = (1..).zip(&bench.entries).filter(|(position, _)| *position >= after.entry);
        let events: Result<Vec<_>, _> = unread.map(|(position, entry)| projector.entry(position, entry)).collect();
        events.is_ok_and(|events| {
            assert!(events.iter().flatten().all(|event| event.id > after));
            true
        })
    });
}

#[test]
#[ignore = "it measures processor time"]
fn growth_of_reading_a_plan() {
    for unit in ["word ", "\\u00e9", "{", "\"}\n{\"response\": \"", "\", \"x\": {}, \"goal\": \"", "\" {\"goal\" "] {
        let reply = |size: usize| format!(r#"{{"response": "{}"}}"#, unit.repeat(size / unit.len()));
        assert_linear(&format!("a plan of {unit:?}"), 50_000, reply, |reply| {
            ResponseScanner::default().push(reply, &mut String::new());
            _ = Directive::read(reply);
        });
    }
}

#[test]
#[ignore = "it measures processor time"]
fn growth_of_a_run() {
    for graph in ["director-drives", "tool-loop"] {
        let mut bench = Bench::new(graph);
        let rows =
            |count| json!({"columns": ["n", "name"], "rows": Vec::from_iter((0..count).map(|n| json!([n, "x"])))});
        assert_linear(
            &format!("a result in {graph}"),
            2000,
            |count| rows(count).to_string(),
            |result| {
                (bench.thread, bench.folded) = Default::default();
                match graph {
                    "tool-loop" => bench.say("Go").call(&[("bank__look", "")]),
                    _ => bench.say("Go").plan(json!([look("a")])),
                };
                bench.report(CallStatus::Ok, result).reply("The first is 0.").response();
            },
        );
        let turn = |bench: &mut Bench| _ = bench.say("How are you?").finish().response();
        assert_linear(
            &format!("a thread in {graph}"),
            300,
            |turns| turns,
            |turns| {
                (bench.thread, bench.folded) = Default::default();
                (0..*turns).for_each(|_| turn(&mut bench));
            },
        );
    }
}
