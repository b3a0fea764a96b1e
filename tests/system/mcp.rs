//! The agent tools that `/mcp` offers.

use serde_json::json;

use crate::harness::api::column;
use crate::harness::cluster::{Cluster, token};
use crate::harness::mcp::McpClient;
use crate::harness::resources::AGENTS;

#[tokio::test]
async fn an_mcp_client_can_do_what_an_http_client_can() {
    let Cluster { proxies, model, api, .. } = &Cluster::start().await;
    let mcp = McpClient::connect(&proxies[0], Some(token::ADMIN)).await;
    let mut tools = mcp.tool_names().await;
    tools.sort();
    assert_eq!(tools, ["agents", "cancel", "check", "clear", "result", "send", "state", "trace"]);
    assert_eq!(column(&mcp.call("agents", json!({})).await["items"], "name"), AGENTS);
    assert_eq!(mcp.call("check", json!({})).await["ready"], true);

    let message = json!({"text": "Hello.", "idempotency_key": "greeting", "wait": 0});
    let run = mcp.call("send", message.clone()).await["run_id"].clone();
    assert_eq!(mcp.call("send", message).await["run_id"], run);
    let result = model.answering("Hi.", mcp.call("result", json!({"run_id": run, "wait": 50}))).await;
    assert_eq!(result["response"], "Hi.");
    assert_eq!(mcp.call("state", json!({})).await, api.state("default").await);
    assert_eq!(column(&mcp.call("trace", json!({"last": 1})).await["lines"], "event"), ["done"]);

    let run = mcp.call("send", json!({"text": "Tell me a story.", "wait": 0})).await["run_id"].clone();
    let request = model.request().await;
    mcp.call("cancel", json!({"run_id": run})).await;
    request.closed().await;
    assert_eq!(api.ended(run.as_str().unwrap()).await["status"], "cancelled");

    assert_eq!(mcp.call("clear", json!({})).await["messages"], json!([]));
    assert!(api.history("default").await.is_empty());
}

#[tokio::test]
async fn an_mcp_client_is_held_to_the_same_rules() {
    let Cluster { proxies, api, .. } = &Cluster::start().await;
    let run = api.send("private").await;
    let bob = McpClient::connect(&proxies[0], Some(token::BOB)).await;

    let not_found = api.with_token(token::BOB).get(&format!("/api/result?run_id={run}")).await.problem(404);
    for tool in ["result", "trace", "cancel"] {
        assert!(bob.error(tool, json!({"run_id": run})).await.contains(&not_found));
    }
    assert_eq!(bob.call("state", json!({})).await["messages"], json!([]));
    bob.error("send", json!({"text": ""})).await;
    assert!(bob.error("send", json!({"text": "Hello.", "agent": "nobody"})).await.contains("nobody"));

    let other = McpClient::connect(&proxies[0], Some(token::OTHER_ADMIN)).await;
    assert_eq!(other.call("agents", json!({})).await["items"], json!([]));
}
