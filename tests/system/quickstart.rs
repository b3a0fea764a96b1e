//! What the README tells a newcomer to do.

use serde_json::json;

use crate::harness::dev::{Dev, allow_model_download, command_in};
use crate::harness::process;
use crate::harness::service::Service;
use crate::harness::sse::Events;

/// The built-in model takes every core, and two at once would starve the other tests.
static BUILT_IN_MODEL: tokio::sync::Mutex<()> = tokio::sync::Mutex::const_new(());

#[tokio::test]
async fn the_built_in_model_counts_the_orders_with_a_real_query() {
    let _alone = BUILT_IN_MODEL.lock().await;
    let shop = rusqlite::Connection::open_in_memory().unwrap();
    shop.execute_batch(include_str!("../../examples/shop/shop.sql")).unwrap();
    let orders = shop.query_row("SELECT count(*) FROM orders", [], |row| row.get::<_, i64>(0)).unwrap().to_string();
    let folder = tempfile::tempdir().unwrap();
    let dev = |args| {
        let mut command = command_in(&folder, args);
        allow_model_download(&mut command);
        command
    };

    let output = process::run_patiently(dev(&["--ask", "How many orders are there?"])).await;

    let answer = output.success();
    assert!(answer.starts_with(&format!("The result is {orders}.\n")) && answer.contains("FROM orders"), "{output:#?}");

    // The same data shows where the number came from.
    let api = &Service::start("dev", dev(&[])).await.api;
    let events = api.events(api.get("/api/runs").await.json()["items"][0]["run_id"].as_str().unwrap()).await;
    let (call, result) = (events.only("tool_call"), events.only("tool_result"));
    assert_eq!(call["tool"], "shop__query_db");
    assert!(call["args"]["query"].as_str().unwrap().to_lowercase().contains("from orders"), "{call}");
    assert!(result["status"] == "ok" && result["content"].as_str().unwrap().contains(&orders), "{result}");
}

#[tokio::test]
async fn the_crash_example_charges_once() {
    let _alone = BUILT_IN_MODEL.lock().await;
    let mut command = process::command(concat!(env!("CARGO_MANIFEST_DIR"), "/examples/crash/run"));
    command.env("COGWHEEL", process::binary());
    allow_model_download(&mut command);

    let output = process::run_patiently(command).await;

    assert!(output.success().contains("Charges in the bank's ledger: 1\n"), "{output:#?}");
}

#[tokio::test]
async fn curl_alone_checks_sends_follows_reconnects_and_fetches_the_result() {
    let Dev { api, model, .. } = &Dev::start().await;
    let curl = |path: &str, args: &[&str]| {
        let mut command = process::command("curl");
        command.args(["-sSfN", &format!("{}{path}", api.url)]).args(args);
        command
    };

    assert_eq!(process::run(curl("/api/send/check", &["-X", "POST"])).await.json()["ready"], true);
    // With -d, curl calls the body a form.
    let sent = process::run(curl("/api/send", &["-d", &json!({"text": "Tell me a story."}).to_string()])).await.json();
    let run = sent["run_id"].as_str().unwrap();
    let events_path = format!("/api/runs/{run}/events");
    let mut request = model.request().await;
    request.say("Once upon ");

    let mut seen = Events::printed_until(curl(&events_path, &[]), "Once upon ").await;
    request.answer("a time.");

    let rest = process::run(curl(&events_path, &["-H", &format!("Last-Event-ID: {}", seen.last_id())])).await;
    seen.0.extend(Events::parse(rest.success()).0);
    assert_eq!(seen.result()["response"], "Once upon a time.");
    let result = process::run(curl(&format!("/api/result?run_id={run}&wait=30"), &[])).await.json();
    assert_eq!(result["response"], "Once upon a time.");
}
