use axum::Json;
use axum::http::StatusCode;
use serde_json::{Value, json};

use super::peer::ScriptedPeer;
use crate::a2a::{Message, Peer, State};

fn message() -> Message {
    Message { id: "m1".into(), context_id: Some("c1".into()), task_id: None, text: "Hi".into() }
}

/// Without a card, it answers 404 in its place.
async fn agent(card: Option<Value>, response: Value) -> ScriptedPeer {
    ScriptedPeer::start(move |seen| match (seen.path.ends_with(".json"), &card) {
        (true, Some(card)) => (StatusCode::OK, Json(card.clone())),
        (true, None) => (StatusCode::NOT_FOUND, Json(Value::Null)),
        (false, _) => (StatusCode::OK, Json(response.clone())),
    })
    .await
}

async fn peer_answering(response: Value) -> Peer {
    Peer::discover(&agent(None, response).await.at("/rpc")).await.unwrap()
}

#[tokio::test]
async fn a_card_gives_the_path_but_never_another_origin() {
    let elsewhere = ScriptedPeer::start(|_| "").await.at("/rpc").url().to_string();
    let card = |url: &str| {
        Some(json!({"supportedInterfaces": [
            {"url": "/old", "protocolBinding": "JSONRPC", "protocolVersion": "0.3"},
            {"url": "/rest", "protocolBinding": "HTTP+JSON", "protocolVersion": "1.0"},
            {"url": url, "protocolBinding": "JSONRPC", "protocolVersion": "1.0.1", "tenant": "t"},
        ]}))
    };
    let cases = [
        (None, "/direct", "/direct"),
        (card("/rpc"), "/base", "/rpc"),
        (card(&elsewhere), "", "/rpc"),
        (card(&elsewhere), "/cards/a.json", "/rpc"),
        (card(&elsewhere), "/behind/a/proxy", "/behind/a/proxy"),
    ];
    for (card, configured, posted) in cases {
        let tenant = card.as_ref().map(|_| "t");
        let mut agent = agent(card, json!({"result": {"message": {"parts": [{"text": "Yes"}]}}})).await;
        let progress = Peer::discover(&agent.at(configured)).await.unwrap().send(&message()).await.unwrap();
        assert_eq!((progress.task_id, progress.state), (None, State::Completed("Yes".into())));
        let seen = agent.last();
        let params = &seen.body["params"];
        assert_eq!((seen.path.as_str(), params["tenant"].as_str()), (posted, tenant));
        assert_eq!((&params["message"]["messageId"], &params["message"]["contextId"]), (&json!("m1"), &json!("c1")));
        assert_eq!(params["configuration"]["returnImmediately"], true);
        assert_eq!(seen.headers["A2A-Version"], "1.0");
    }

    let old = agent(Some(json!({"protocolVersion": "0.3.0", "url": "/"})), Value::Null).await;
    assert_eq!(Peer::discover(&old.at("")).await.unwrap_err().code(), "remote_misconfigured");
}

#[tokio::test]
async fn a_task_is_read_wherever_its_answer_stands() {
    let said = json!({"role": "ROLE_AGENT", "parts": [{"text": "Said"}]});
    let chunks =
        json!([{"parts": [{"text": "Hel"}, {"text": "lo"}, {"data": {"n": 1}}]}, {"parts": [{"text": "Bye"}]}]);
    let none = Value::Null;
    let cases = [
        ("WORKING", &said, &chunks, &none, "working"),
        ("COMPLETED", &said, &chunks, &none, "Hello\n\n{\"n\":1}\n\nBye"),
        ("COMPLETED", &said, &none, &none, "Said"),
        ("COMPLETED", &none, &none, &json!([said]), "Said"),
        ("COMPLETED", &none, &none, &json!([{"role": "ROLE_USER", "parts": [{"text": "Hi"}]}]), "remote_empty_reply"),
        ("INPUT_REQUIRED", &said, &none, &none, "asks Said"),
        ("FAILED", &said, &chunks, &none, "remote_task_failed"),
        ("CANCELED", &none, &none, &none, "remote_task_failed"),
        ("REJECTED", &none, &none, &none, "remote_refused"),
    ];
    for (state, message, artifacts, history, expected) in cases {
        let status = json!({"state": format!("TASK_STATE_{state}"), "message": message});
        let task = json!({"id": "t1", "status": status, "artifacts": artifacts, "history": history});
        let progress = peer_answering(json!({"result": task})).await.get("t1").await.unwrap();
        let read = match progress.state {
            State::Working => "working".to_owned(),
            State::Completed(text) => text,
            State::InputRequired(text) => format!("asks {text}"),
            State::Failed(error) => error.code().to_owned(),
        };
        assert_eq!((progress.task_id.as_deref(), read.as_str()), (Some("t1"), expected));
    }
}

#[tokio::test]
async fn a_forgotten_task_has_failed_and_needs_no_cancel() {
    let peer = peer_answering(json!({"error": {"code": -32001, "message": "Task not found"}})).await;
    assert!(matches!(peer.get("t1").await.unwrap().state, State::Failed(e) if e.code() == "remote_task_failed"));
    assert_eq!(peer.cancel("t1").await, Ok(()));

    let peer = peer_answering(json!({"error": {"code": -32009, "message": "Not this version"}})).await;
    let error = peer.send(&message()).await.unwrap_err();
    assert!(error.code() == "remote_refused" && error.message.contains("Not this version"), "{error}");
    assert!(peer.cancel("t1").await.is_err());
}
