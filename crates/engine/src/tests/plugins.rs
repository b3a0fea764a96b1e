//! The plugin mechanism, with plugins of the tests' own.

use cogwheel_proto::journal::StateChanged;
use cogwheel_proto::journal::event::Kind;
use serde::{Deserialize, Serialize};

use super::*;
use crate::plugin::*;
use crate::plugins::context::{self, ContextMessage};

struct Counter;

impl StateKey for Counter {
    const NAME: &'static str = "counter";
    const SCOPE: Scope = Scope::Thread;
    const MERGE: Merge = Merge::Commutative;
    type Value = i64;
    type Update = i64;

    fn apply(count: &mut i64, step: i64) {
        *count += step;
    }
}

struct Word;

impl StateKey for Word {
    const NAME: &'static str = "word";
    const SCOPE: Scope = Scope::Run;
    const MERGE: Merge = Merge::Exclusive;
    type Value = String;
    type Update = String;

    fn apply(word: &mut String, new: String) {
        *word = new;
    }
}

#[derive(Serialize, Deserialize)]
struct Countdown(u64);

impl Action for Countdown {
    const NAME: &'static str = "countdown";
    const PHASE: Phase = Phase::StepEnd;

    fn run(self, _: &View<'_>) -> StateCommand {
        if self.0 > 1 {
            StateCommand::new().schedule(&Self(self.0 - 1))
        } else {
            StateCommand::new().effect(Effect::Log("zero".into()))
        }
    }
}

struct Toys;

impl Plugin for Toys {
    fn register(&self, registry: &mut Registry) {
        fn output(result: impl Into<Value>, command: StateCommand) -> Result<ToolOutput, String> {
            Ok(ToolOutput { result: result.into(), command })
        }
        registry.key::<Counter>();
        registry.key::<Word>();
        registry.action::<Countdown>();
        registry.tool("add", "", json!({}), |view, _| {
            output(view.get::<Counter>(), StateCommand::new().update::<Counter>(3))
        });
        registry.tool("grow", "", json!({}), |view, _| {
            let word = view.get::<Word>() + "o";
            output(word.clone(), StateCommand::new().update::<Word>(word))
        });
        registry.tool("count", "", json!({}), |_, args| {
            output(0, StateCommand::new().schedule(&Countdown(args["from"].as_u64().unwrap())))
        });
        registry.tool("remind", "", json!({}), |_, args| {
            output(0, StateCommand::new().schedule(&ContextMessage::deserialize(args).unwrap()))
        });
        registry.gate(|_, call| call.args.get("cached").map(|_| Verdict::Supply("from the cache".into())));
    }
}

fn with(plugin: &dyn Plugin) -> Bench {
    let mut bench = Bench { engine: Engine::with_plugins(&[plugin]), ..Bench::new("tool-loop") };
    bench.say("Go");
    bench
}

#[test]
fn parallel_updates_of_a_commutative_key_add_up_and_outlive_the_run() {
    let mut bench = with(&Toys);
    bench.call(&[("add", ""), ("add", "")]);
    assert_eq!(bench.reply("ok").say("Again").call(&[("add", "")]).fields("tool_result", "content"), ["6"]);
}

#[test]
fn a_clash_on_an_exclusive_key_loses_no_write_and_run_keys_end_with_the_run() {
    let mut bench = with(&Toys);
    assert_eq!(bench.call(&[("grow", ""), ("grow", "")]).fields("tool_result", "content"), ["o", "oo"]);
    assert_eq!(bench.reply("ok").say("Again").call(&[("grow", "")]).fields("tool_result", "content"), ["o"]);

    struct Growers;
    impl Plugin for Growers {
        fn register(&self, registry: &mut Registry) {
            Toys.register(registry);
            for _ in 0..2 {
                registry.hook(Phase::RunStart, |view| StateCommand::new().update::<Word>(view.get::<Word>() + "h"));
            }
        }
    }
    assert_eq!(with(&Growers).call(&[("grow", "")]).fields("tool_result", "content"), ["hho"]);
}

#[test]
fn actions_settle_within_sixteen_rounds() {
    let mut bench = with(&Toys);
    bench.call(&[("count", r#"{"from": 16}"#)]);
    assert!(matches!(&bench.other_commands[..], [Command::Effect(Effect::Log(line))] if line == "zero"));
    assert_eq!(bench.call(&[("count", r#"{"from": 17}"#)]).failure_code(), "plugin_failed");
    assert_eq!(bench.say("Again").reply("ok").response(), "ok");
}

#[test]
fn a_block_outranks_a_supplied_result() {
    let mut bench = with(&Toys);
    bench.call(&[("bank__look", r#"{"cached": 1}"#), ("bank__close", r#"{"cached": 1}"#)]);
    assert_eq!((bench.fields("tool_result", "status"), bench.calls), (vec![json!("ok"), json!("denied")], vec![]));
}

#[test]
fn context_messages_follow_their_lifetime_priority_and_cooldown() {
    let mut bench = with(&Toys);
    let remind = |bench: &mut Bench, messages: &[ContextMessage]| {
        let args: Vec<_> = messages.iter().map(|message| serde_json::to_string(message).unwrap()).collect();
        bench.call(&args.iter().map(|args| ("remind", args.as_str())).collect::<Vec<_>>());
    };
    let shown = |bench: &Bench| {
        let paragraphs = bench.request().system.split("\n\n");
        paragraphs.filter(|text| !text.contains(char::is_lowercase)).collect::<Vec<_>>().join(" ")
    };
    let message = |key: &str, text: &str| ContextMessage {
        key: key.into(),
        text: text.into(),
        target: context::Target::System,
        ..ContextMessage::default()
    };
    let rule = |text| ContextMessage { persistent: true, cooldown: 2, priority: 1, ..message("rule", text) };

    remind(&mut bench, &[message("once", "ONCE"), rule("RULE")]);
    assert_eq!(shown(&bench), "RULE ONCE");
    remind(&mut bench, &[rule("RULE")]);
    assert_eq!(shown(&bench), "");
    assert_eq!(shown(bench.call(&[("add", "")])), "");
    assert_eq!(shown(bench.reply("ok").say("Next run")), "RULE");
    remind(
        &mut bench,
        &[rule("CHANGED"), ContextMessage { target: context::Target::Suffix, ..message("last", "LAST") }],
    );
    assert_eq!(shown(&bench), "CHANGED");
    assert_eq!(bench.request().messages.last(), Some(&chat::Message::User("LAST".into())));
}

#[test]
fn phases_come_in_order_and_an_empty_command_stores_nothing() {
    struct Phases;
    impl Plugin for Phases {
        fn register(&self, registry: &mut Registry) {
            macro_rules! announce {
                ($($phase:ident),*) => {$(
                    registry.hook(Phase::$phase, |_| StateCommand::new().emit("phase", json!({"is": stringify!($phase)})));
                    registry.hook(Phase::$phase, |_| StateCommand::new().update::<Counter>(0));
                )*};
            }
            announce!(
                RunStart,
                StepStart,
                BeforeInference,
                AfterInference,
                ToolGate,
                BeforeTool,
                AfterTool,
                StepEnd,
                RunEnd
            );
        }
    }
    let mut bench = with(&Phases);
    bench.call(&[("bank__look", "")]).report(CallStatus::Ok, "x").reply("ok");
    let step = ["StepStart", "BeforeInference", "AfterInference"];
    let expected =
        [&["RunStart"][..], &step, &["ToolGate", "BeforeTool", "AfterTool", "StepEnd"], &step, &["StepEnd", "RunEnd"]];
    assert_eq!(bench.fields("phase", "is"), expected.concat());
    assert_eq!(bench.thread.keys, Default::default());
}

#[test]
fn a_thread_weighs_the_latest_value_of_each_key() {
    let mut thread = Thread::default();
    let empty = thread.weight();
    for bytes in [5000, 100] {
        let value_json = json!("x".repeat(bytes - 2)).to_string();
        thread.apply(&Kind::StateChanged(StateChanged { key: "k".into(), value_json, thread_scoped: true }), 0);
        assert_eq!(thread.weight(), empty + bytes);
    }
}

#[test]
fn a_key_keeps_its_fractions_and_is_not_stored_again_for_another_order() {
    #[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
    #[serde(tag = "kind")]
    enum Discount {
        #[default]
        Nothing,
        Share {
            share: f64,
            terms: Value,
        },
    }
    impl StateKey for Discount {
        const NAME: &'static str = "discount";
        const SCOPE: Scope = Scope::Thread;
        const MERGE: Merge = Merge::Exclusive;
        type Value = Self;
        type Update = Self;

        fn apply(discount: &mut Self, new: Self) {
            *discount = new;
        }
    }
    let stored = Some(r#"{"kind":"Share","share":0.25,"terms":{"a":1,"b":2}}"#);
    let discount = |terms| Discount::Share { share: 0.25, terms };
    let change = |terms| (StateCommand::new().update::<Discount>(discount(terms)).updates.remove(0).change)(stored);

    assert_eq!(decode::<Discount>(stored), discount(json!({"a": 1, "b": 2})));
    assert_eq!(change(json!({"b": 2, "a": 1})), None);
    assert_eq!(change(json!({"a": 1, "b": 3})).unwrap(), r#"{"kind":"Share","share":0.25,"terms":{"a":1,"b":3}}"#);
}
