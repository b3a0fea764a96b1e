use axum::Router;
use axum::extract::Request;
use axum::routing::post;
use cogwheel_proto::v1;
use serde_json::{Value, json};
use tonic::server::Grpc;
use tonic_prost::ProstCodec;

use super::endpoint::{ADA, access, call, connect, generations};
use super::rig::{Port, Rig};
use crate::Programs;

/// One method of the runtime's API.
fn method<Q, R>(name: &str, answer: fn(Q) -> Result<R, v1::Problem>) -> Router
where
    Q: prost::Message + Default + 'static,
    R: prost::Message + 'static,
{
    let service = tower::service_fn(move |request: tonic::Request<Q>| {
        std::future::ready(answer(request.into_inner()).map(tonic::Response::new).map_err(tonic::Status::from))
    });
    let handler = move |request: Request| async move { Grpc::new(ProstCodec::default()).unary(service, request).await };
    Router::new().route(&format!("/cogwheel.v1.Runtime/{name}"), post(handler))
}

fn run(run_id: String, status: v1::RunStatus, response: String) -> v1::RunResult {
    let (controls_json, memorizer_json) = ("[]".to_owned(), r#"{"facts":[]}"#.to_owned());
    v1::RunResult { run_id, status: status.into(), response, controls_json, memorizer_json, ..Default::default() }
}

fn state(memory: &str) -> v1::ThreadState {
    let memorizer_json = json!({"facts": [memory]}).to_string();
    v1::ThreadState { memorizer_json, controls_json: "[]".to_owned(), ..Default::default() }
}

/// Each answer shows which method was called, and with what.
fn api() -> Router {
    let methods = [
        method("Check", |_: v1::CheckRequest| Ok(v1::CheckReply { queued: 2, ..Default::default() })),
        method("Send", |request: v1::SendRequest| {
            let (caller, message) = (request.caller.unwrap(), request.message.unwrap());
            let response = format!("{} said {} as {}", caller.name, message.text, request.idempotency_key.unwrap());
            Ok(run(request.run_id, v1::RunStatus::Done, response))
        }),
        method("GetResult", |_: v1::ResultRequest| Err::<v1::RunResult, _>(v1::Problem::new(404, "run_not_found", ""))),
        method("Cancel", |request: v1::CancelRequest| Ok(run(request.run_id, v1::RunStatus::Cancelled, String::new()))),
        method("GetState", |request: v1::StateRequest| Ok(state(&request.thread))),
        method("GetThreadVersion", |_: v1::ThreadRequest| Ok(v1::ThreadVersion::default())),
        method("Clear", |_: v1::ThreadRequest| Ok(state("cleared"))),
        method("GetTrace", |_: v1::TraceRequest| {
            let json = r#"{"event":"tool_call","node":"thinker","run_id":"r","ts":"t","args":{"n":1.10}}"#.to_owned();
            Ok(v1::Trace { events: vec![v1::RunEvent { json, ..Default::default() }] })
        }),
        method("ListAgents", |_: v1::ListRequest| {
            let agent = v1::AgentSummary { name: "shop".to_owned(), ..Default::default() };
            Ok(v1::AgentPage { items: vec![agent], next_cursor: None })
        }),
    ];
    methods.into_iter().fold(Router::new(), Router::merge)
}

#[tokio::test]
async fn each_tool_does_its_operation_within_its_schemas() {
    let rig = Rig::with(Programs::Refused, access(), api()).await;
    rig.runtime.apply(&[]).await;
    let port = Port::open(rig.proxy.router()).await;
    let run_id = uuid::Uuid::now_v7().to_string();
    let send = json!({"text": "hi", "wait": 0.5, "when_busy": "reject", "idempotency_key": "k"});
    let cases = [
        ("check", json!({}), "/queued", "2"),
        ("send", send, "/response", r#""ada said hi as k""#),
        ("cancel", json!({"run_id": run_id}), "/status", r#""cancelled""#),
        ("state", json!({"thread": "orders"}), "/memorizer/facts/0", r#""orders""#),
        ("trace", json!({"last": 1}), "/lines/0/args/n", "1.10"),
        ("clear", json!({}), "/memorizer/facts/0", r#""cleared""#),
        ("agents", json!({}), "/items/0/name", r#""shop""#),
    ];
    for generation in generations() {
        let client = connect(&port.url(), ADA, generation).await;
        let tools = json!(client.list_all_tools().await.unwrap());
        for (name, arguments, path, expected) in &cases {
            let tool = tools.as_array().unwrap().iter().find(|tool| tool["name"] == *name).unwrap();
            let result = call(&client, name, arguments.clone()).await.unwrap();
            let reply = &result["structuredContent"];
            assert_eq!(reply.pointer(path).map(Value::to_string).as_deref(), Some(*expected), "{result}");
            assert_eq!(result["content"][0]["text"], reply.to_string());
            jsonschema::validate(&tool["inputSchema"], arguments).unwrap();
            jsonschema::validate(&tool["outputSchema"], reply).unwrap();

            let input = tool["inputSchema"].to_string();
            assert!(!["$ref", "anyOf", "oneOf", "null", "format"].iter().any(|word| input.contains(word)), "{input}");
        }

        for (name, arguments, code) in [
            ("result", json!({"run_id": run_id}), "run_not_found"),
            ("send", json!({"text": "hi", "theard": "orders"}), "invalid_request"),
        ] {
            let result = call(&client, name, arguments).await.unwrap();
            let problem: Value = serde_json::from_str(result["content"][0]["text"].as_str().unwrap()).unwrap();
            assert_eq!((&result["isError"], &problem["code"]), (&json!(true), &json!(code)));
        }
    }
}

#[tokio::test]
async fn a_table_is_given_as_markdown_too_but_only_by_the_run_that_showed_it() {
    let send = method("Send", |request: v1::SendRequest| {
        let table = |name: &str, run_id: &str| json!({"type": "table", "columns": [name], "data": [{name: 1}], "run_id": run_id});
        let controls_json = json!([table("old", "an earlier run"), table("new", &request.run_id)]).to_string();
        Ok(v1::RunResult { controls_json, ..run(request.run_id, v1::RunStatus::Done, "Here.".to_owned()) })
    });
    let rig = Rig::with(Programs::Refused, access(), send).await;
    rig.runtime.apply(&[]).await;
    let port = Port::open(rig.proxy.router()).await;
    for generation in generations() {
        let result = call(&connect(&port.url(), ADA, generation).await, "send", json!({"text": "hi"})).await.unwrap();
        assert_eq!(result["content"][1]["text"], "Here.\n\n| new |\n| --- |\n| 1 |");
    }
}
