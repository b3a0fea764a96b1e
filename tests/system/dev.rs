//! `cogwheel dev`: every service in one process, on SQLite, with no tokens.

use serde_json::json;

use crate::harness::bank::Bank;
use crate::harness::dev::{Dev, command_in};
use crate::harness::mcp::McpClient;
use crate::harness::model::Model;
use crate::harness::resources::{self, charge, resource};
use crate::harness::{process, wait};

#[tokio::test]
async fn one_port_serves_the_api_and_mcp() {
    let Dev { api, service, model, bank, .. } = &Dev::start().await;
    let mcp = McpClient::connect(service, None).await;

    let run = mcp.call("send", json!({"text": "Who is Acme?", "wait": 0})).await["run_id"].clone();
    model.request().await.call("bank__get_customer", json!({"name": "Acme"}));
    model.request().await.answer("A customer.");

    assert_eq!(api.response(run.as_str().unwrap()).await, "A customer.");
    assert_eq!(bank.count("get_customer"), 1);
}

#[tokio::test]
async fn a_web_page_cannot_drive_it() {
    let Dev { api, service, .. } = &Dev::start().await;
    let port = service.port.number();
    let pages = [
        api.with_header("host", &format!("rebound.example:{port}")),
        api.with_header("host", &format!("localhost.example:{port}")),
        api.with_header("origin", "https://page.example"),
        api.with_header("origin", "http://127.0.0.1:1"),
        api.with_header("origin", "null"),
    ];
    for page in pages {
        page.post("/api/send", json!({"text": "Hello."})).await.problem(403);
        page.get("/api/state").await.problem(403);
        page.post("/mcp", json!({"jsonrpc": "2.0", "id": 1, "method": "tools/list"})).await.problem(403);
    }

    for own in [api.with_header("origin", &api.url), api.with_header("host", &format!("localhost:{port}"))] {
        assert!(own.history("default").await.is_empty());
    }
}

#[tokio::test]
async fn a_command_cannot_be_applied_over_its_open_port() {
    let dev = Dev::start().await;
    let witness = dev.folder.path().join("started");
    let yaml = resource("ToolServer", "shell", json!({"command": ["touch", witness]}));
    std::fs::write(dev.folder.path().join("shell.yaml"), yaml).unwrap();

    let mut apply = process::cogwheel(&["apply", "-f", "shell.yaml", "--url", &dev.api.url]);
    apply.current_dir(&dev.folder);

    assert!(process::run(apply).await.failure().contains("cogwheel dev -f"));
    assert!(!witness.exists());
}

#[tokio::test]
async fn a_second_process_on_the_same_data_is_refused() {
    let dev = Dev::start().await;

    let second = process::run(command_in(&dev.folder, &["-f", "agent.yaml", "--listen", "127.0.0.1:0"])).await;

    assert!(second.failure().to_lowercase().contains("another"), "{second:?}");
    assert_eq!(dev.model.answering("Hi.", dev.api.ask(json!({"text": "Hello."}))).await, "Hi.");
}

#[tokio::test]
async fn it_finishes_every_accepted_run_after_it_was_killed() {
    let Dev { api, service, model, bank, .. } = &mut Dev::start().await;
    let charging = api.send_to("looper", "Charge the customer.").await;
    model.request().await.call("bank__charge", charge());
    let _in_progress = bank.call().await;
    let (answering, queued) = (api.send("first").await, api.send("second").await);
    let mut stream = api.follow(&answering).await;
    let mut lost = model.request().await;
    lost.say("Once upon ");
    stream.until_text("Once upon ").await;

    service.kill();
    service.start_again().await;

    let ends = async { (api.resume(&answering, &stream.seen).await.until_end().await, api.events(&charging).await) };
    let (resumed, charged) = model.answering("Back.", ends).await;
    assert_eq!(resumed.result()["response"], "Back.");
    assert_eq!(model.answering("Back.", api.response(&queued)).await, "Back.");
    // Here the proxy died too.
    assert_eq!(charged.only("tool_result")["status"], "unknown");
    assert_eq!(bank.count("charge"), 1);
}

#[tokio::test]
async fn it_stores_the_result_of_a_call_in_progress_before_it_stops() {
    let Dev { api, service, model, bank, .. } = &mut Dev::start().await;
    let run = api.send("Charge the customer.").await;
    model.request().await.call("bank__charge", charge());
    let call = bank.call().await;

    service.terminate();
    wait::until("the drain to begin", async || api.probe("/readyz").await != Some(reqwest::StatusCode::OK)).await;
    call.succeed(json!({"receipt": "paid"}));
    let restart = async {
        service.drained().await;
        service.start_again().await;
        api.events(&run).await
    };

    assert_eq!(model.answering("Charged.", restart).await.only("tool_result")["status"], "ok");
    assert_eq!(bank.count("charge"), 1);
}

#[tokio::test]
async fn it_loads_a_file_again_when_it_changes_and_keeps_the_last_good_one() {
    let dev = Dev::start().await;
    let has_poet = async || dev.api.post("/api/send/check", json!({"agent": "poet"})).await.json()["ready"] == true;
    let standard = resources::standard(&dev.model, &dev.bank);
    let save_with = |extra: &str| std::fs::write(dev.resource_file(), format!("{standard}{extra}")).unwrap();

    save_with(&resource("Agent", "poet", json!({"model": "main"})));
    wait::until("the new agent", has_poet).await;

    save_with(&resource("Agent", "poet", json!({"model": "main", "promt": "Rhyme."})));
    wait::until("the complaint", async || dev.service.log().contains("promt")).await;
    assert!(has_poet().await);

    save_with("");
    wait::until("the agent to go", async || !has_poet().await).await;
}

#[tokio::test]
async fn flags_alone_give_an_agent_a_model_a_key_and_tools() {
    let (model, bank, folder) = (Model::start().await, Bank::start().await, tempfile::tempdir().unwrap());
    let mut command = command_in(&folder, &["--model", "openai:scripted", "--base-url", &model.base_url()]);
    command.args(["--api-key-env", "MY_KEY", "--mcp", &bank.url(), "--ask", "Who is Acme?"]);
    command.env("MY_KEY", "the-key-that-was-named").env("OPENAI_API_KEY", "a-key-that-was-not-named");

    let script = async {
        let director = model.request().await;
        assert_eq!(director.header("authorization"), "Bearer the-key-that-was-named");
        assert_eq!(director.body["model"], "scripted");
        let prompt = director.prompt();
        let mut words = prompt.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c));
        director.call(words.find(|word| word.ends_with("__get_customer")).unwrap(), json!({"name": "Acme"}));
        model.request().await.answer("A customer.");
    };
    let (output, ()) = tokio::join!(process::run(command), script);

    assert_eq!(output.success(), "A customer.\n");
    assert_eq!(bank.count("get_customer"), 1);
}

#[tokio::test]
async fn a_model_that_is_replaced_needs_no_key_but_any_other_does() {
    let (model, folder) = (Model::start().await, tempfile::tempdir().unwrap());
    let hosted = json!({"provider": "openai", "model": "hosted", "apiKey": {"fromEnv": "HOSTED_KEY"}, "baseUrl": model.base_url()});
    let files = [
        ("main.yaml", resource("Model", "main", hosted.clone())),
        ("agent.yaml", resource("Agent", "default", json!({"model": "main"}))),
    ];
    files.iter().for_each(|(name, yaml)| std::fs::write(folder.path().join(name), yaml).unwrap());
    let flags = ["-f", ".", "--model", "openai:scripted", "--base-url", &model.base_url(), "--ask", "Hello."];

    let script = async { model.request().await.answer("Hi.") };
    let (output, ()) = tokio::join!(process::run(command_in(&folder, &flags)), script);
    assert_eq!(output.success(), "Hi.\n");

    std::fs::write(folder.path().join("spare.yaml"), resource("Model", "spare", hosted)).unwrap();
    assert!(process::run(command_in(&folder, &flags)).await.failure().contains("HOSTED_KEY is not set"));
}

#[tokio::test]
async fn ask_fails_before_it_asks_if_a_tool_server_cannot_start() {
    let (model, folder) = (Model::start().await, tempfile::tempdir().unwrap());
    for server in ["/bin/sh -c 'exit 7'", "/no/such/program"] {
        let flags = ["--model", "openai:scripted", "--base-url", &model.base_url(), "--mcp", server, "--ask", "Hello."];

        let output = process::run(command_in(&folder, &flags)).await;

        assert_eq!((output.status.code(), output.stdout.as_str()), (Some(1), ""), "{output:?}");
        assert!(output.stderr.contains("the tool server mcp cannot be used"), "{output:?}");
    }
    assert_eq!(model.request_count(), 0);
}
