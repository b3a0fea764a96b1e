//! What clients of the revisions before 2026-07-28 rely on, and how any client finds its way in.

use http::{Method, StatusCode};
use serde_json::{Value, json};

use super::endpoint::{ADA, EVE, access, exposing, http};
use super::rig::until;
use super::wire::{Messages, NEW, OLD, Wire, handshake};

fn ping(id: u32) -> Value {
    json!({"jsonrpc": "2.0", "id": id, "method": "ping"})
}

#[tokio::test]
async fn a_session_is_its_callers_alone_and_ends_only_when_they_say_so() {
    let (_rig, _server, port) = exposing(access()).await;
    let ada = Wire::connect(&port.url(), ADA, OLD, json!({})).await;
    let mut eve = ada.clone();
    eve.token = EVE;
    assert_eq!(eve.post(&ping(1)).await.status(), StatusCode::NOT_FOUND);
    assert_eq!(eve.http(Method::DELETE).send().await.unwrap().status(), StatusCode::NOT_FOUND);

    let (_other_rig, _other_server, with_another_cluster_token) = exposing(access()).await;
    let mut moved = ada.clone();
    moved.url = with_another_cluster_token.url();
    moved.ask("tools/list", json!({})).await;

    let mut notices = ada.listen(None).await;
    ada.http(Method::DELETE).send().await.unwrap();
    assert_eq!((notices.data().await, ada.post(&ping(2)).await.status()), (None, StatusCode::NOT_FOUND));
}

#[tokio::test]
async fn a_notification_cancels_only_its_own_sessions_call() {
    let (_rig, server, port) = exposing(access()).await;
    let url = port.url();
    let (one, other) = (Wire::connect(&url, ADA, OLD, json!({})).await, Wire::connect(&url, ADA, OLD, json!({})).await);
    let wait = json!({"name": "bank__wait"});
    let (mut cancelled, mut kept, ()) =
        tokio::join!(one.start("tools/call", wait.clone()), other.start("tools/call", wait), async {
            server.has_begun(2).await;
            one.post(&json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 7}})).await;
            until(&server.log, |log| (log.cancelled.len() == 1).then_some(())).await;
            server.release();
        });
    assert_eq!(cancelled.data().await, None);
    assert_eq!(kept.next().await["result"]["content"][0]["text"], "done");
}

#[tokio::test]
async fn a_change_of_policy_is_announced_and_a_drain_ends_the_stream() {
    let (rig, server, port) = exposing(access()).await;
    let client = Wire::connect(&port.url(), ADA, OLD, json!({})).await;
    let mut notices = client.listen(None).await;
    rig.runtime.apply(&[("bank", json!({"url": server.port.url(), "expose": true}))]).await;
    assert_eq!(notices.next().await["method"], "notifications/tools/list_changed");
    assert!(client.ask("tools/list", json!({})).await.to_string().contains("bank__fail"));

    let back = client.http(Method::GET).header("last-event-id", "listening").send().await.unwrap();
    assert_eq!(Messages::of(back).await.next().await["method"], "notifications/tools/list_changed");

    let mut new_notices = Wire::connect(&port.url(), ADA, NEW, json!({})).await.listen(None).await;
    rig.drain.begin();
    while notices.data().await.is_some() {}
    assert_eq!(new_notices.next().await["result"]["resultType"], "complete");
}

#[tokio::test]
async fn a_batch_is_answered_in_the_one_revision_that_has_them() {
    let (_rig, _server, port) = exposing(access()).await;
    let batch = json!([ping(1), {"jsonrpc": "2.0", "method": "notifications/initialized"}, ping(2)]);
    let client = Wire::connect(&port.url(), ADA, "2025-03-26", json!({})).await;
    let pong = |id| json!({"jsonrpc": "2.0", "id": id, "result": {}});
    assert_eq!(Messages::of(client.post(&batch).await).await.next().await, json!([pong(1), pong(2)]));
    assert_eq!(client.post(&json!([])).await.status(), StatusCode::BAD_REQUEST);
    assert!(Wire::connect(&port.url(), ADA, OLD, json!({})).await.post(&batch).await.status().is_client_error());
}

#[tokio::test]
async fn the_old_transport_answers_on_its_stream_and_to_its_caller_alone() {
    let (rig, server, port) = exposing(access()).await;
    let origin = format!("http://{}", port.address);
    let mut stream = Messages::of(http().get(format!("{origin}/sse")).bearer_auth(ADA).send().await.unwrap()).await;
    let endpoint = format!("{origin}{}", stream.data().await.unwrap());
    let post =
        async |token, message| http().post(&endpoint).bearer_auth(token).json(&message).send().await.unwrap().status();

    assert_eq!(post(EVE, ping(1)).await, StatusCode::NOT_FOUND);
    assert_eq!(post(ADA, handshake("2024-11-05", &json!({}))).await, StatusCode::ACCEPTED);
    assert_eq!(stream.next().await["result"]["protocolVersion"], "2024-11-05");

    post(ADA, json!({"jsonrpc": "2.0", "id": 2, "method": "tools/call", "params": {"name": "bank__wait"}})).await;
    server.has_begun(1).await;
    rig.drain.begin();
    rig.drain.draining().await;
    server.release();
    assert_eq!(stream.next().await["result"]["content"][0]["text"], "done");
    assert_eq!(stream.data().await, None);
}

#[tokio::test]
async fn a_client_without_a_token_is_led_to_the_metadata() {
    let (_rig, _server, port) = exposing(access()).await;
    for path in ["/mcp", "/mcp/bank", "/sse"] {
        let resource = format!("http://{}{path}", port.address);
        let refusal = http().get(&resource).send().await.unwrap();
        let url = refusal.headers()["www-authenticate"].to_str().unwrap().split('"').nth(1).unwrap();
        let metadata: Value = http().get(url).send().await.unwrap().json().await.unwrap();
        assert_eq!((refusal.status(), &metadata["resource"]), (StatusCode::UNAUTHORIZED, &json!(resource)));
    }
    let from_a_page = http().get(format!("http://{}/sse", port.address)).header("origin", "https://page.example");
    assert_eq!(from_a_page.bearer_auth(ADA).send().await.unwrap().status(), StatusCode::FORBIDDEN);
}
