//! The CAPTCHA policies, and the handler that chooses among them.

use std::sync::Arc;

use axum::{Json, Router, routing::post};
use parking_lot::Mutex;
use serde_json::{Value, json};

use super::{Client, Site, exists};

#[tokio::test]
async fn a_handler_is_told_of_a_challenge_and_chooses_the_policy() {
    let (policy, notices) = (Arc::new(Mutex::new(Value::Null)), Arc::new(Mutex::new(Vec::new())));
    let handler = {
        let (policy, notices) = (policy.clone(), notices.clone());
        move |Json(notice): Json<Value>| async move {
            notices.lock().push(notice);
            Json(json!({"policy": *policy.lock()}))
        }
    };
    let site = Site::with(Router::new().route("/handler", post(handler))).await;
    let client = Client::of(&site, &["--captcha-handler-url", &site.url("/handler")]).await;
    let challenge = json!({"url": site.url("/challenge")});
    site.hold(true);
    client.sign_in(&site).await;

    client.fails("navigate", challenge.clone(), "captcha").await.says("Only a person");
    let notice = notices.lock()[0].clone();
    assert_eq!(
        [&notice["url"], &notice["thread"], &notice["confidence"]],
        [&challenge["url"], &json!("default"), &json!(0.95)]
    );
    let touched = client.fails("click", json!({"selector": "role=checkbox"}), "captcha").await;
    assert_eq!(touched.json["step"]["acted"], false);

    *policy.lock() = json!("retry");
    client.fails("navigate", challenge.clone(), "captcha").await.says("in a new browser context too");
    assert_eq!(site.requests().iter().filter(|path| *path == "/challenge").count(), 3);
    client.step("navigate", json!({"url": site.url("/checkout")}), json!({"url_contains": "/sign-in"})).await;

    *policy.lock() = json!("wait");
    notices.lock().clear();
    let person = async {
        while notices.lock().is_empty() {
            tokio::time::sleep(std::time::Duration::from_millis(20)).await;
        }
        site.hold(false);
    };
    tokio::join!(client.step("navigate", challenge, exists("name=Email")), person).0.says("was cleared");
}

#[tokio::test]
async fn a_wait_is_bounded_and_a_weak_sign_is_no_challenge() {
    let site = Site::start().await;
    site.hold(true);
    let client = Client::of(&site, &["--captcha", "wait", "--captcha-wait", "0.5"]).await;
    client.fails("navigate", json!({"url": site.url("/challenge")}), "captcha").await.says("Nobody cleared it");
    client.open(&site.page("<h1>Why sites ask to verify you are human</h1>")).await;
}
