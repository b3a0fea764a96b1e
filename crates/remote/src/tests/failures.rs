use std::time::Duration;

use axum::http::StatusCode;
use tokio::io::AsyncReadExt;
use tokio::net::{TcpListener, TcpSocket};

use super::peer::{SECRET, ScriptedPeer, endpoint};
use super::posts::{ask, inbound};
use crate::Delivery::{NotSent, Refused, Unknown};
use crate::{MAX_REPLY_BYTES, callback, webhook};

#[tokio::test]
async fn each_answer_has_its_code_and_shows_no_secret() {
    let cases = [
        (200, format!(r#"{{"ok": false, "error": "bad {SECRET}"}}"#), "remote_refused", Refused, false),
        (200, "<html>\n".to_owned(), "remote_bad_reply", Unknown, false),
        (200, " ".repeat(MAX_REPLY_BYTES + 1), "remote_bad_reply", Unknown, false),
        (401, format!(r#"{{"error": {{"message": "bad {SECRET}"}}}}"#), "remote_http_error", Refused, false),
        (429, String::new(), "remote_http_error", Refused, true),
        (502, "x".repeat(100_000), "remote_http_error", Unknown, true),
    ];
    for (status, body, code, delivery, transient) in cases {
        let status = StatusCode::from_u16(status).unwrap();
        let peer = ScriptedPeer::start(move |_| (status, [("retry-after", "7")], body.clone())).await;
        let error = callback::post(&peer.at("/private-path"), &inbound("Hi")).await.unwrap_err();
        assert_eq!((error.code(), error.delivery, error.is_transient()), (code, delivery, transient), "{error}");
        assert_eq!(error.retry_after, (status != 200).then_some(Duration::from_secs(7)));
        let shown = |text| error.message.contains(text);
        assert!(!shown(SECRET) && !shown("private-path") && !shown("\n") && error.message.len() < 500, "{error}");
    }
}

#[tokio::test]
async fn a_post_that_never_left_is_told_from_one_that_may_have_arrived() {
    let closed = TcpSocket::new_v4().unwrap();
    closed.bind("127.0.0.1:0".parse().unwrap()).unwrap();
    let peer = endpoint(&format!("http://{}/private-path", closed.local_addr().unwrap()));
    let error = callback::post(&peer, &inbound("Hi")).await.unwrap_err();
    assert_eq!((error.code(), error.delivery, error.is_transient()), ("remote_unreachable", NotSent, true));
    assert!(!error.message.contains("private-path"), "{error}");
    let error = callback::post(&peer, &inbound(" \n")).await.unwrap_err();
    assert_eq!((error.code(), error.delivery), ("remote_empty_prompt", NotSent));

    let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
    let peer = endpoint(&format!("http://{}", listener.local_addr().unwrap()));
    let hang_up = async { listener.accept().await.unwrap().0.read_u8().await.unwrap() };
    let message = inbound("Hi");
    let error = tokio::join!(callback::post(&peer, &message), hang_up).0.unwrap_err();
    assert_eq!((error.code(), error.delivery, error.is_transient()), ("remote_interrupted", Unknown, true));

    // The listener's backlog takes the connection, and nobody reads it.
    let error = ask(&peer, Duration::from_millis(200)).await.unwrap_err();
    assert_eq!((error.code(), error.delivery, error.is_transient()), ("remote_timeout", Unknown, false));
}

#[tokio::test]
async fn a_chat_reply_without_content_is_a_failure() {
    for body in [r#"{"choices": []}"#, r#"{"choices": [{"message": {"content": null}}], "usage": null}"#] {
        let peer = ScriptedPeer::start(move |_| body).await;
        assert_eq!(ask(&peer.at(""), Duration::from_secs(60)).await.unwrap_err().code(), "remote_empty_reply");
    }
}

#[tokio::test]
async fn a_redirect_is_followed_only_if_it_repeats_the_post_at_the_same_origin() {
    let elsewhere = ScriptedPeer::start(|_| "").await.at("/").url().to_string();
    let peer = ScriptedPeer::start(move |seen| match seen.path.as_str() {
        "/kept" => (StatusCode::TEMPORARY_REDIRECT, [("location", "/new".to_owned())]),
        "/dropped" => (StatusCode::FOUND, [("location", "/new".to_owned())]),
        "/away" => (StatusCode::TEMPORARY_REDIRECT, [("location", elsewhere.clone())]),
        _ => (StatusCode::OK, [("location", String::new())]),
    })
    .await;
    webhook::deliver(&peer.at("/kept"), "id", "{}").await.unwrap();
    for path in ["/dropped", "/away"] {
        assert_eq!(webhook::deliver(&peer.at(path), "id", "{}").await.unwrap_err().code(), "remote_http_error");
    }
}
