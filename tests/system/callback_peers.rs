//! Messages that callback peers post to `/a2a/inbound`, and our replies.

use futures::future::join_all;
use serde_json::{Value, json};

use crate::harness::cluster::{Cluster, Setup, token};
use crate::harness::receiver::Receiver;
use crate::harness::resources::resource;
use crate::remote::{SECRET, SECRET_HEADER, as_peer, assert_refused, kill_and_restart_everything, quick_cluster};

async fn admit(cluster: &Cluster, agent: &str, secret: &str, callbacks: &[String]) {
    let inbound = json!([{"name": "hq", "secret": secret, "callbackUrls": callbacks}]);
    cluster.apply(&resource("Agent", agent, json!({"model": "main", "inbound": inbound}))).await.success();
}

fn message(id: &str) -> Value {
    json!({"chat_id": "order-17", "peer_id": "p", "peer_name": "P", "message_id": id, "content": "Has it shipped?"})
}

#[tokio::test]
async fn a_peers_message_runs_once_and_its_reply_outlasts_refusals_and_a_crash() {
    let (mut cluster, peer) = (quick_cluster().await, Receiver::start().await);
    let callbacks = ["/unused", "/reply?key=in-the-address"].map(|path| format!("{}{path}", peer.url()));
    admit(&cluster, "desk", SECRET, &callbacks).await;
    let mut body = message("m1");
    body["callback_url"] = callbacks[1].as_str().into();
    let taken = as_peer(&cluster, SECRET).post("/a2a/inbound", body.clone()).await.json();
    assert_eq!([&taken["ok"], &taken["queued"]], [true, true]);
    assert_eq!(as_peer(&cluster, SECRET).post("/a2a/inbound", body).await.json(), taken);
    cluster.model.request().await.answer("It has.");

    peer.post().await.answer(503, json!({}));
    let lost = peer.post().await;
    let stored = cluster.database.dump().await;
    assert!(!stored.contains(SECRET) && !stored.contains("in-the-address"));
    let rotated = "the-secret-after-its-rotation";
    admit(&cluster, "desk", rotated, &callbacks).await;
    kill_and_restart_everything(&mut cluster).await;

    let post = peer.post().await;
    assert_eq!([post.path.as_str(), post.header(SECRET_HEADER)], ["/reply?key=in-the-address", rotated]);
    let reply = post.accept();
    assert_eq!([&reply["chat_id"], &reply["reply_to"], &reply["content"]], ["order-17", "m1", "It has."]);
    assert_eq!(reply, lost.body);
    peer.assert_no_more(&cluster).await;
    assert_eq!(cluster.model.request_count(), 1);
    let run = taken["run_id"].as_str().unwrap();
    cluster.api_as(token::ALICE).get(&format!("/api/result?run_id={run}")).await.problem(404);
}

#[tokio::test]
async fn only_a_known_peer_is_heard_and_only_at_its_own_addresses() {
    let (cluster, peer) = (Cluster::start().await, Receiver::start().await);
    let callbacks = [format!("{}/reply", peer.url())];
    admit(&cluster, "desk", SECRET, &callbacks).await;
    for stranger in [cluster.api.clone(), as_peer(&cluster, "wrong")] {
        assert_refused(&stranger.post("/a2a/inbound", message("m1")).await, 401);
    }
    let own = as_peer(&cluster, SECRET);
    assert_refused(&own.post("/a2a/reply", json!({"reply_to": "m1", "content": "x"})).await, 401);
    for (field, value, status) in [
        ("callback_url", json!(format!("{}/reply/other", peer.url())), 403),
        ("callback_url", json!("nonsense"), 403),
        ("content", json!(" "), 400),
        ("content", json!("x".repeat((1 << 20) + 1)), 413),
        ("message_id", Value::Null, 400),
        ("chat_id", json!("a\0b"), 400),
    ] {
        let mut body = message("m1");
        body[field] = value;
        assert_refused(&own.post("/a2a/inbound", body).await, status);
    }
    assert_eq!(cluster.database.number("select count(*) from cogwheel.runs").await, 0);

    admit(&cluster, "second", SECRET, &callbacks).await;
    assert_refused(&own.post("/a2a/inbound", message("m1")).await, 400);
    let active = own.post("/a2a/inbound?agent=second", message("m1")).await.run_id();
    let queued = own.post("/a2a/inbound?agent=second", message("m2")).await.run_id();
    let request = cluster.model.request().await;

    // A run that never started is answered too, and a refusal that is final is not repeated.
    cluster.api.cancel(&queued).await;
    let post = peer.post().await;
    assert_eq!([&post.body["reply_to"], &post.body["metadata"]["status"]], ["m2", "cancelled"]);
    post.answer(401, json!({}));

    admit(&cluster, "second", SECRET, &[format!("{}/moved", peer.url())]).await;
    request.answer("Too late.");
    cluster.api.response(&active).await;
    peer.assert_no_more(&cluster).await;
}

#[tokio::test]
async fn a_peer_that_posts_too_often_is_slowed_down_alone() {
    let cluster = Cluster::with(Setup { frontend_flags: &["--rate-limit", "2"], ..Setup::default() }).await;
    let peer = Receiver::start().await;
    let (callbacks, other) = ([format!("{}/reply", peer.url())], "the-secret-of-another-peer");
    admit(&cluster, "desk", SECRET, &callbacks).await;
    admit(&cluster, "second", other, &callbacks).await;
    let own = as_peer(&cluster, SECRET);

    // An empty message gets 400 once it is read, so a 429 came before that.
    let replies = join_all((0..100).map(|_| own.post("/a2a/inbound", json!({})))).await;

    let (read, refused): (Vec<_>, Vec<_>) = replies.iter().partition(|reply| reply.status == 400);
    assert!(!read.is_empty() && !refused.is_empty());
    for refusal in refused {
        assert_refused(refusal, 429);
        assert!(refusal.headers.contains_key("retry-after"));
    }
    assert_refused(&as_peer(&cluster, other).post("/a2a/inbound", json!({})).await, 400);
}
