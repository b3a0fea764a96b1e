use std::time::Duration;

use axum::Router;
use cogwheel_server::{Access, AccessArgs, Drain, Secret, Tokens};
use http::StatusCode;
use rmcp::model::{CallToolRequestParams, ProtocolVersion};
use rmcp::service::{ClientLifecycleMode, RunningService, serve_client_with_lifecycle};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{RoleClient, ServiceError};
use serde_json::{Value, json};

use super::rig::{DEADLINE, Port, Rig, Runtime, proxy_for, until};
use super::tool_server::ToolServer;
use crate::Programs;

pub(super) const ADA: &str = "ada-0123456789abcdef0123456789abcdef";
pub(super) const EVE: &str = "eve-0123456789abcdef0123456789abcdef";
const BOB: &str = "bob-0123456789abcdef0123456789abcdef";

pub(super) type Client = RunningService<RoleClient, ()>;

pub(super) fn access() -> Access {
    let tokens = Secret::new(format!("default:ada:user:{ADA},default:eve:user:{EVE},other:bob:admin:{BOB}"));
    Access::tokens(Tokens::parse(Some(&tokens)).unwrap())
}

pub(super) fn http() -> reqwest::Client {
    reqwest::Client::builder().no_proxy().tls_certs_only([]).pool_max_idle_per_host(0).build().unwrap()
}

pub(super) fn generations() -> [ClientLifecycleMode; 2] {
    [
        ClientLifecycleMode::Initialize,
        ClientLifecycleMode::Discover { preferred_versions: vec![ProtocolVersion::LATEST] },
    ]
}

pub(super) async fn connect(url: &str, token: &str, generation: ClientLifecycleMode) -> Client {
    let config = StreamableHttpClientTransportConfig::with_uri(url).auth_header(token).reinit_on_expired_session(false);
    serve_client_with_lifecycle((), StreamableHttpClientTransport::with_client(http(), config), generation)
        .await
        .unwrap()
}

pub(super) async fn call(client: &Client, tool: &str, arguments: Value) -> Result<Value, ServiceError> {
    let request = CallToolRequestParams::new(tool.to_owned()).with_arguments(rmcp::model::object(arguments));
    client.call_tool(request).await.map(|result| json!(result))
}

pub(super) async fn names(client: &Client) -> Vec<String> {
    client.list_all_tools().await.unwrap().into_iter().map(|tool| tool.name.into()).collect()
}

pub(super) fn post(url: &str, method: &str, params: Value) -> reqwest::RequestBuilder {
    let request = json!({"jsonrpc": "2.0", "id": 1, "method": method, "params": params});
    http().post(url).header("accept", "application/json, text/event-stream").json(&request)
}

/// `bank` is exposed without its tool `fail`, and `vault` is not exposed.
pub(super) async fn exposing(access: Access) -> (Rig, ToolServer, Port) {
    let (rig, server) = (Rig::with(Programs::Refused, access, Router::new()).await, ToolServer::start().await);
    let bank = json!({"url": server.port.url(), "expose": true, "tools": [{"name": "fail", "approval": "deny"}]});
    rig.runtime.apply(&[("bank", bank), ("vault", json!({"command": ["true"]}))]).await;
    let port = Port::open(rig.proxy.router()).await;
    (rig, server, port)
}

#[tokio::test]
async fn exposed_tools_work_without_a_runtime_and_under_their_policy() {
    let (rig, server, port) = exposing(access()).await;
    rig.runtime.listing("bank", |_| true).await;
    rig.runtime_port.close().await;

    let result =
        r#"{"content":[{"type":"audio","data":"AAAA","mimeType":"audio/wav"}],"structuredContent":{"n":1.10}}"#;
    let result: Value = serde_json::from_str(result).unwrap();
    for generation in generations() {
        let all = connect(&port.url(), ADA, generation.clone()).await;
        let one = connect(&format!("{}/bank", port.url()), ADA, generation).await;
        assert!(names(&all).await.ends_with(&["agents", "bank__echo", "bank__wait"].map(String::from)));
        assert_eq!(names(&one).await, ["echo", "wait"]);

        for (client, tool) in [(&all, "bank__echo"), (&one, "echo")] {
            let got = call(client, tool, result.clone()).await.unwrap();
            assert_eq!(
                (&got["content"], &got["structuredContent"]),
                (&result["content"], &result["structuredContent"])
            );
        }
        for (client, tool) in [(&all, "bank__fail"), (&all, "vault__echo"), (&one, "FAIL"), (&one, "send")] {
            let refusal = call(client, tool, json!({})).await.unwrap_err();
            assert!(refusal.to_string().contains("Unknown tool"), "{refusal}");
        }
    }
    let log = server.log.borrow();
    assert_eq!((log.calls.len(), &log.calls[0]["params"]["_meta"]["cogwheel.dev/user"]), (4, &json!("ada")));
    assert_eq!(log.authorization, None, "a caller's token is not passed on");
}

#[tokio::test]
async fn a_namespace_sees_only_its_own_tools() {
    let (_rig, _server, port) = exposing(access()).await;
    let bob = connect(&port.url(), BOB, ClientLifecycleMode::Initialize).await;
    assert!(!names(&bob).await.iter().any(|name| name.contains("__")));
    assert!(call(&bob, "bank__echo", json!({})).await.is_err());
    for (token, server) in [(BOB, "bank"), (ADA, "vault")] {
        let response = post(&format!("{}/{server}", port.url()), "tools/list", json!({})).bearer_auth(token).send();
        assert_eq!(response.await.unwrap().status(), StatusCode::NOT_FOUND);
    }
}

#[tokio::test]
async fn tokens_hosts_and_origins_are_checked() {
    let (with_tokens, without) = (exposing(access()).await, exposing(Access::local()).await);
    let list = |port: &Port| post(&port.url(), "tools/list", json!({}));
    for (request, status) in [
        (list(&with_tokens.2), 401),
        (list(&with_tokens.2).bearer_auth("wrong"), 401),
        (list(&with_tokens.2).bearer_auth(ADA).header("host", "cogwheel-mcp-proxy"), 200),
        (list(&with_tokens.2).bearer_auth(ADA).header("origin", "https://page.example"), 403),
        (list(&with_tokens.2).bearer_auth(ADA).body("{"), 400),
        (list(&without.2), 200),
        (list(&without.2).header("host", "page.example"), 403),
        (list(&without.2).header("origin", "https://page.example"), 403),
    ] {
        let described = format!("{request:?}");
        assert_eq!(request.send().await.unwrap().status(), status, "{described}");
    }
}

#[tokio::test]
async fn only_an_allowed_origin_passes_a_preflight() {
    let args = AccessArgs { allow_origin: vec!["https://app.example".parse().unwrap()], ..AccessArgs::default() };
    let (_rig, _server, port) = exposing(args.with_tokens_or_local().unwrap()).await;
    for (origin, is_allowed) in [("https://app.example", true), ("https://page.example", false)] {
        let preflight = http().request(http::Method::OPTIONS, port.url()).header("origin", origin).send();
        assert_eq!(preflight.await.unwrap().headers().contains_key("access-control-allow-origin"), is_allowed);
    }
}

#[tokio::test]
async fn a_client_outlives_its_proxy() {
    for generation in generations() {
        let (rig, server, port) = exposing(access()).await;
        let client = connect(&port.url(), ADA, generation).await;
        let address = port.close().await;
        rig.proxy.close().await;

        let next = Rig::with(Programs::Refused, access(), Router::new()).await;
        let _port = Port::open_at(address, next.proxy.router()).await;
        let servers = [("bank", json!({"url": server.port.url(), "expose": true}))];
        let (result, _) =
            tokio::join!(call(&client, "bank__echo", json!({"content": []})), next.runtime.apply(&servers));
        assert_eq!((&result.unwrap()["content"], server.log.borrow().calls.len()), (&json!([]), 1));
    }
}

#[tokio::test]
async fn a_proxy_without_a_catalogue_offers_no_list() {
    let silent = Port::open(Runtime::default().router()).await;
    let drain = Drain::manual(Duration::ZERO, DEADLINE);
    let proxy = proxy_for(&[silent.address], Programs::Refused, Access::local(), &drain);
    let port = Port::open(proxy.router()).await;
    let response = post(&port.url(), "tools/list", json!({})).send().await.unwrap();
    assert_eq!(response.status(), StatusCode::SERVICE_UNAVAILABLE);
    assert!(response.headers().contains_key("retry-after"));
}

#[tokio::test]
async fn a_slow_call_gets_heartbeats_and_one_whose_client_left_is_cancelled() {
    let (_rig, server, port) = exposing(Access::local()).await;
    let wait = || async { post(&port.url(), "tools/call", json!({"name": "bank__wait"})).send().await.unwrap() };
    let (staying, leaving) = tokio::join!(wait(), wait());
    assert_eq!(staying.headers()["content-type"], "text/event-stream");
    drop(leaving);
    until(&server.log, |log| (log.cancelled.len() == 1).then_some(())).await;

    server.release();
    let events = staying.text().await.unwrap();
    let reply: Value = serde_json::from_str(events.split_once("data: ").unwrap().1).unwrap();
    assert!(events.starts_with(": waiting\n") && events.ends_with("\n\n"));
    assert_eq!(reply["result"]["content"][0]["text"], "done");
}
