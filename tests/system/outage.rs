//! No runtime is up. Frontends and proxies hold what they are given, for a while.

use serde_json::json;

use crate::harness::cluster::{Cluster, Setup, token};
use crate::harness::mcp::McpClient;
use crate::harness::wait;

#[tokio::test]
async fn requests_and_streams_are_held_until_a_runtime_is_back() {
    let mut cluster = Cluster::start().await;
    let mcp = McpClient::connect(&cluster.proxies[0], Some(token::ADMIN)).await;
    let run = cluster.api.send("Tell me a story.").await;
    let mut stream = cluster.api.follow(&run).await;
    let mut lost = cluster.model.request().await;
    lost.say("Once upon ");
    stream.until_text("Once upon ").await;

    cluster.runtimes[0].kill();
    let over_http = cluster.api.ask(json!({"text": "Hello.", "thread": "http"}));
    let over_mcp = mcp.call("send", json!({"text": "Hello.", "thread": "mcp", "wait": 50}));
    let comeback = async {
        stream.until_heartbeat().await;
        cluster.runtimes[0].start_again().await;
        stream.until_end().await
    };
    let all = async { tokio::join!(over_http, over_mcp, comeback) };
    let (over_http, over_mcp, events) = cluster.model.answering("Back again.", all).await;

    assert_eq!(over_http, "Back again.");
    assert_eq!(over_mcp["response"], "Back again.");
    assert_eq!(events.result()["response"], "Back again.");
}

#[tokio::test]
async fn after_the_wait_a_request_is_refused_with_a_time_to_retry() {
    let brief = &["--hold", "2"];
    let mut cluster = Cluster::with(Setup { frontend_flags: brief, proxy_flags: brief, ..Setup::default() }).await;
    let mcp = McpClient::connect(&cluster.proxies[0], Some(token::ADMIN)).await;

    cluster.runtimes[0].kill();

    let refusal = cluster.api.post("/api/send", json!({"text": "Anyone there?"})).await;
    let code = refusal.problem(503);
    assert!(refusal.headers["retry-after"].to_str().unwrap().parse::<u32>().unwrap() > 0);
    assert!(mcp.error("send", json!({"text": "Anyone there?"})).await.contains(&code));
    assert!(mcp.tool_names().await.contains(&"send".to_owned()));
    let check = cluster.api.post("/api/send/check", json!({})).await.json();
    assert_eq!(check["ready"], false);
    assert!(check["reason"].as_str().unwrap().contains("runtime"), "{check}");

    cluster.runtimes[0].start_again().await;
    wait::until("the frontend to find the runtime", async || {
        cluster.api.post("/api/send/check", json!({})).await.json()["ready"] == true
    })
    .await;
    assert!(cluster.api.history("default").await.is_empty());
}
