//! An agent's webhook.

use aws_lc_rs::hmac;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use crate::harness::cluster::{Cluster, token};
use crate::harness::receiver::{Post, Receiver};
use crate::harness::resources::{charge, resource};
use crate::remote::{kill_and_restart_everything, quick_cluster};
use crate::sub_agents::{boss, delegate, require_approval};

const KEY: &[u8] = b"the-key-that-signs-the-webhooks";

async fn hook(cluster: &Cluster, receiver: &Receiver, events: Option<&[&str]>) {
    let mut spec = boss();
    spec["toolServers"] = json!(["bank"]);
    spec["webhook"] = json!({"url": receiver.url(), "secret": format!("whsec_{}", BASE64_STANDARD.encode(KEY))});
    if let Some(events) = events {
        spec["webhook"]["events"] = json!(events);
    }
    cluster.apply(&resource("Agent", "boss", spec)).await.success();
}

/// Checks the signature as Standard Webhooks tells a receiver to.
async fn verified(receiver: &Receiver, kind: &str) -> Post {
    let post = receiver.post().await;
    let signed = format!("{}.{}.{}", post.header("webhook-id"), post.header("webhook-timestamp"), post.text);
    let signature = BASE64_STANDARD.decode(post.header("webhook-signature").strip_prefix("v1,").unwrap()).unwrap();
    hmac::verify(&hmac::Key::new(hmac::HMAC_SHA256, KEY), signed.as_bytes(), &signature).unwrap();
    assert_eq!(post.body["type"], kind, "{}", post.text);
    post
}

async fn event(receiver: &Receiver, kind: &str) -> Value {
    verified(receiver, kind).await.accept()["data"].take()
}

#[tokio::test]
async fn a_runs_end_is_told_under_one_id_until_it_is_heard() {
    let (mut cluster, receiver) = (quick_cluster().await, Receiver::start().await);
    hook(&cluster, &receiver, None).await;
    let run = cluster.api_as(token::APP).with_header("x-cogwheel-user", "ada").send_to("boss", "Hello").await;
    cluster.model.request().await.answer("Hi.");
    let refused = verified(&receiver, "run.done").await;
    let (id, text) = (refused.header("webhook-id").to_owned(), refused.text.clone());
    refused.answer(404, json!({}));
    let _lost = verified(&receiver, "run.done").await;

    kill_and_restart_everything(&mut cluster).await;
    let post = verified(&receiver, "run.done").await;
    assert_eq!([post.header("webhook-id"), &post.text], [&id, &text]);
    let data = &post.accept()["data"];
    let told = ["run_id", "response", "agent", "identity", "end_user"].map(|field| &data[field]);
    assert_eq!(
        (told.map(|it| it.as_str().unwrap()), data.get("events_url")),
        ([&run, "Hi.", "boss", "shop", "ada"], None)
    );
    receiver.assert_no_more(&cluster).await;
    assert_eq!(cluster.runtimes[0].metric("cogwheel_deliveries_total").await, 1.0);
}

#[tokio::test]
async fn every_ending_and_every_wait_is_told_if_it_is_wanted() {
    let (cluster, receiver) = (Cluster::start().await, Receiver::start().await);
    require_approval(&cluster).await;
    hook(&cluster, &receiver, None).await;
    for through_a_child in [false, true] {
        let run = cluster.api.send_to("boss", "Get it paid.").await;
        if through_a_child {
            delegate(&cluster, "looper").await;
        }
        cluster.model.request().await.call("bank__charge", charge());
        let waiting = event(&receiver, "run.waiting").await;
        assert_eq!([&waiting["run_id"], &waiting["status"]], [&run, "waiting"]);
        assert_eq!(
            [&waiting["pending"][0]["call_id"], &waiting["pending"][0]["args"]],
            [&waiting["call_id"], &charge()]
        );

        let queued = cluster.api.send_to("boss", "Never mind.").await;
        for run in [queued, run] {
            cluster.api.cancel(&run).await;
            assert_eq!(event(&receiver, "run.cancelled").await["run_id"], run);
        }
    }

    hook(&cluster, &receiver, Some(&["failed"])).await;
    cluster.assert_next_message_works("boss").await;
    cluster.api.send_to("boss", "Fail.").await;
    cluster.model.request().await.refuse(reqwest::StatusCode::UNAUTHORIZED, "No.");
    let failed = verified(&receiver, "run.failed").await;
    assert!(failed.body["data"]["error"]["message"].as_str().unwrap().contains("API key"));
    failed.answer(410, json!({}));
    receiver.assert_no_more(&cluster).await;
}
