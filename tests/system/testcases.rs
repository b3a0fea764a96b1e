//! `cogwheel test`, and through it the cases in `tests/testcases`.

mod script;

use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::api::column;
use crate::harness::bank::Bank;
use crate::harness::dev::Dev;
use crate::harness::model::{Model, Request};
use crate::harness::process::{self, Output, cogwheel};
use crate::harness::resources::{self, model_spec, resource};

const CASES: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/testcases");
const KEY: &str = "key-of-the-scripted-model";

fn test_in(folder: &TempDir, args: &[&str]) -> Command {
    let mut command = cogwheel(&["test"]);
    command.args(args).current_dir(folder);
    command
}

fn write(folder: &TempDir, name: &str, text: &str) {
    std::fs::write(folder.path().join(name), text).unwrap();
}

fn read(path: impl AsRef<Path>) -> String {
    std::fs::read_to_string(path).unwrap()
}

fn results(folder: &TempDir) -> Value {
    serde_json::from_str(&read(folder.path().join("results.json"))).unwrap()
}

async fn test_at(dev: &Dev, args: &[&str], respond: impl FnMut(Request)) -> Output {
    let command = test_in(&dev.folder, &[args, &["--url", &dev.api.url]].concat());
    dev.model.responding(respond, process::run(command)).await
}

/// The example shop's database, and an agent for it whose model needs a key.
fn shop(model: &Model) -> TempDir {
    let folder = tempfile::tempdir().unwrap();
    let database = rusqlite::Connection::open(folder.path().join("shop.db")).unwrap();
    database.execute_batch(include_str!("../../examples/shop/shop.sql")).unwrap();
    let mut spec = model_spec(model);
    spec["apiKey"] = json!({"fromEnv": "MODEL_KEY"});
    let resources = [
        resource("Model", "main", spec),
        resource("ToolServer", "shop", json!({"builtin": "sql", "args": ["--database", "sqlite:shop.db"]})),
        resource("Agent", "clerk", json!({"model": "main", "prompt": "You know the shop.", "toolServers": ["shop"]})),
    ];
    write(&folder, "agent.yaml", &resources.concat());
    folder
}

#[tokio::test]
async fn the_cases_pass_and_then_replay_without_the_model_or_its_key() {
    let model = Model::start().await;
    let folder = shop(&model);
    let mut record = test_in(&folder, &[CASES, "-f", ".", "--record", "replies"]);
    record.env("MODEL_KEY", KEY);
    let recorded = model.responding(script::respond, process::run_patiently(record)).await;

    assert!(recorded.status.success(), "{}{}", recorded.stdout, recorded.stderr);
    let summary = results(&folder)["summary"].clone();
    assert_eq!([&summary["cases_passed"], &summary["failed"], &summary["skipped"]], [8, 0, 0]);
    for recording in std::fs::read_dir(folder.path().join("replies")).unwrap() {
        let text = read(recording.unwrap().path());
        assert!(!text.contains(KEY) && !text.contains("127.0.0.1"), "{text}");
    }

    drop(model);
    let replay =
        async |cases: &str| process::run_patiently(test_in(&folder, &[cases, "-f", ".", "--replay", "replies"])).await;
    assert_eq!(replay(CASES).await.success(), recorded.stdout);

    write(&folder, "agent.yaml", &read(folder.path().join("agent.yaml")).replace("You know", "You run"));
    let stale = replay(&format!("{CASES}/table.md")).await;
    stale.failure();
    assert!(stale.stdout.contains("the prompt or the tools have changed. Record the case again"), "{}", stale.stdout);
}

#[tokio::test]
async fn failures_reach_the_terminal_both_files_and_the_console() {
    let dev = Dev::start().await;
    write(&dev.folder, "a.md", "# Good\n- send: Hello\n- expect_response: contains \"hi\"");
    let bad = "# Bad\n### 1. Ask\n- send: Hello\n- expect_response: contains \"bye\"\n- action: first matching \"ok\"\n- expect_trace: has done";
    write(&dev.folder, "b.md", bad);
    write(&dev.folder, "c.md", "# Empty\n- send: Hello");
    let output = test_at(&dev, &["."], |request| request.answer("Hi.")).await;

    assert_eq!(output.status.code(), Some(1), "{output:#?}");
    for line in [
        "PASS  expect_response: contains \"hi\"",
        "line 4: the response is `Hi.`",
        "line 5: no button is shown",
        "SKIP  expect_trace",
    ] {
        assert!(output.stdout.contains(line), "{line}: {}", output.stdout);
    }
    let results = results(&dev.folder);
    assert_eq!(column(&results["testcases"], "status"), ["pass", "fail", "fail"]);
    assert_eq!(
        results["summary"],
        json!({"passed": 1, "failed": 3, "skipped": 1, "cases_passed": 1, "cases_failed": 2})
    );
    assert!(read(dev.folder.path().join("junit.xml")).contains(r#"failures="2""#));
    for case in &results["testcases"].as_array().unwrap()[..2] {
        assert_eq!(dev.api.history(case["attempts"][0]["thread"].as_str().unwrap()).await, ["Hello", "Hi."]);
    }

    let posted = dev.api.get("/api/test/status").await.json();
    let reports: Value = posted["items"].as_array().unwrap().iter().rev().map(|item| item["report"].clone()).collect();
    assert_eq!(column(&reports, "event"), ["suite_start", "step_result", "suite_end"].repeat(3));
    assert_eq!([&reports[4]["suite"], &reports[4]["step"], &reports[4]["status"]], ["Bad", "Ask", "fail"]);
}

#[tokio::test]
async fn a_mistake_in_any_file_stops_everything_before_a_message_is_sent() {
    let dev = Dev::start().await;
    write(&dev.folder, "a.md", "- send: Hello\n- expect_trace: has done");
    write(&dev.folder, "b.md", "- send: Hello\n\n- expect_magic: yes");
    let refusal = async |args| test_at(&dev, args, |_| panic!("the model was asked")).await.failure().to_owned();

    assert!(refusal(&["a.md", "b.md"]).await.contains("b.md:3: unknown bullet `expect_magic: yes`"));
    assert!(refusal(&["a.md", "--agent", "nobody"]).await.contains("nobody"));
}

#[tokio::test]
async fn repeats_give_a_pass_rate() {
    let dev = Dev::start().await;
    write(&dev.folder, "coin.md", "- send: Toss a coin\n- expect_response: is \"heads\"");
    for (required, status) in [("75", 0), ("76", 1)] {
        let mut tosses = ["Heads", "Tails", "Heads", "Heads"].into_iter();
        let args = ["coin.md", "--repeat", "4", "--pass-rate", required];
        let output = test_at(&dev, &args, |request| request.answer(tosses.next().unwrap())).await;
        assert_eq!(output.status.code(), Some(status), "{output:#?}");
        assert!(output.stdout.contains("coin.md: 3 of 4 attempts passed (75%)"), "{}", output.stdout);
        assert_eq!(results(&dev.folder)["testcases"][0]["pass_rate"], 0.75);
    }
}

#[tokio::test]
async fn a_case_decides_approvals_and_leaves_none_waiting() {
    let dev = Dev::start().await;
    let bank = json!({"url": dev.bank.url(), "tools": [{"name": "echo", "approval": "ask"}]});
    let agent = json!({"model": "main", "prompt": resources::PROMPT, "graph": "tool-loop", "toolServers": ["bank"]});
    let resources = [
        resource("Model", "main", model_spec(&dev.model)),
        resource("ToolServer", "bank", bank),
        resource("Agent", "default", agent),
    ];
    write(&dev.folder, "asking.yaml", &resources.concat());
    let steps = [
        "- send: Echo\n- expect_trace: has approval_requested echo\n- approve\n- expect_trace: has tool_result status=ok",
        "- send: Echo\n- deny\n- expect_trace: has tool_result status=denied",
        "- send: Echo\n- expect_trace: no tool_result",
    ];
    write(&dev.folder, "ask.md", &steps.join("\n"));
    let respond = |request: Request| match request.body["messages"].as_array().unwrap().last().unwrap()["role"].as_str()
    {
        Some("tool") => request.answer("Done."),
        _ => request.call("bank__echo", json!({"value": "a"})),
    };
    let mut apply = cogwheel(&["apply", "-f", "asking.yaml", "--url", &dev.api.url]);
    apply.current_dir(&dev.folder);
    process::run(apply).await.success();
    test_at(&dev, &["ask.md"], respond).await.success();

    assert_eq!(dev.bank.count("echo"), 1);
    assert_eq!(dev.api.get("/api/approvals").await.json()["items"], json!([]));
}

#[tokio::test]
async fn a_turn_that_takes_too_long_fails_and_is_cancelled() {
    let dev = Dev::start().await;
    write(&dev.folder, "slow.md", "- send: Hello\n- expect_trace: has done");
    let mut unanswered = Vec::new();
    let output = test_at(&dev, &["slow.md", "--turn-timeout", "0.2"], |request| unanswered.push(request)).await;

    assert!(output.stdout.contains("raise --turn-timeout") && !output.status.success(), "{output:#?}");
    let run = results(&dev.folder)["testcases"][0]["attempts"][0]["steps"][0]["checks"][0]["run_id"].clone();
    assert_eq!(dev.api.ended(run.as_str().unwrap()).await["status"], "cancelled");
}

#[tokio::test]
async fn the_case_that_init_writes_passes_on_its_agent() {
    let (model, folder) = (Model::start().await, tempfile::tempdir().unwrap());
    process::run(cogwheel(&["init", folder.path().to_str().unwrap()])).await.success();
    let command = test_in(
        &folder,
        &["tests", "-f", "agent.yaml", "--model", "openai:m", "--base-url", &model.base_url(), "-o", "json"],
    );
    let respond = |request: Request| match (request.node(), request.prompt().contains("19 * 23")) {
        ("director", true) => request.call("calculate", json!({"expression": "19 * 23"})),
        ("director", false) => request.answer("Hello!"),
        _ => request.answer("It is 437."),
    };
    assert_eq!(model.responding(respond, process::run(command)).await.json()["summary"]["passed"], 4);
}

#[tokio::test]
async fn a_private_dev_acts_for_the_user_that_is_named() {
    let (model, bank, folder) = (Model::start().await, Bank::start().await, tempfile::tempdir().unwrap());
    write(&folder, "agent.yaml", &resources::standard(&model, &bank));
    write(&folder, "case.md", "# Who\n\n### 1. Ask\n- send: Who is Acme?\n- expect_response: contains \"customer\"\n");
    let respond = |request: Request| match request.node() {
        "director" => request.call("bank__get_customer", json!({"name": "Acme"})),
        _ => request.answer("A customer."),
    };

    let command = test_in(&folder, &["case.md", "-f", "agent.yaml", "--user", "customer-7"]);
    model.responding(respond, process::run(command)).await.success();

    assert_eq!(bank.executions("get_customer")[0].meta["cogwheel.dev/user"], "customer-7");
}
