//! Over a limit, work queues or is refused with 429. It is never dropped.

use futures::future::join_all;
use serde_json::json;

use crate::harness::cluster::{Cluster, Setup, token};
use crate::harness::resources::{model_spec, resource, standard};

async fn cluster_with(runtime_flags: &'static [&'static str]) -> Cluster {
    Cluster::with(Setup { runtime_flags, ..Setup::default() }).await
}

async fn send_to_threads(cluster: &Cluster, count: usize) -> Vec<String> {
    let send = |thread| cluster.api.send_with(json!({"text": "Hello.", "thread": format!("thread-{thread}")}));
    join_all((0..count).map(send)).await
}

/// Answers one request at a time, and checks that never more than `limit` are open.
async fn assert_at_most_run_at_once(cluster: &Cluster, limit: usize) {
    let runs = send_to_threads(cluster, limit + 3).await;
    let mut open = std::collections::VecDeque::new();
    for answered in 0..runs.len() {
        let allowed = runs.len().min(answered + limit);
        while answered + open.len() < allowed {
            open.push_back(cluster.model.request().await);
        }
        // These round trips give a run that is wrongly let in the time to show itself.
        for run in &runs {
            cluster.api.result(run).await;
        }
        assert_eq!(cluster.model.request_count(), allowed);
        open.pop_front().unwrap().answer("Hi.");
    }
    for run in &runs {
        assert_eq!(cluster.api.response(run).await, "Hi.");
    }
}

#[tokio::test]
async fn a_full_queue_refuses_the_next_message_and_keeps_the_others() {
    let cluster = cluster_with(&["--max-queued", "2"]).await;
    let active = cluster.api.send("active").await;
    let request = cluster.model.request().await;
    let queued = [cluster.api.send("first in line").await, cluster.api.send("second in line").await];

    let refusal = cluster.api.post("/api/send", json!({"text": "one too many"})).await;
    assert_eq!(refusal.problem(429), "queue_full");
    assert!(refusal.headers.contains_key("retry-after"));
    let check = cluster.api.post("/api/send/check", json!({})).await.json();
    assert_eq!((&check["ready"], &check["queued"]), (&json!(false), &json!(2)));
    assert!(check["reason"].as_str().unwrap().contains("queue"), "{check}");
    assert_eq!(cluster.api.post("/api/send/check", json!({"thread": "other"})).await.json()["ready"], true);

    request.answer("Hi.");
    for run in [&active].into_iter().chain(&queued) {
        cluster.model.answering("Hi.", cluster.api.response(run)).await;
    }
    assert_eq!(cluster.api.history("default").await.len(), 6);
}

#[tokio::test]
async fn runs_over_a_replicas_limit_wait_their_turn() {
    assert_at_most_run_at_once(&cluster_with(&["--max-runs", "2"]).await, 2).await;
}

#[tokio::test]
async fn calls_over_a_models_limit_wait_their_turn() {
    let cluster = Cluster::start().await;
    let mut spec = model_spec(&cluster.model);
    spec["maxConcurrentCalls"] = json!(2);
    cluster.apply(&resource("Model", "main", spec)).await.success();

    assert_at_most_run_at_once(&cluster, 2).await;
}

#[tokio::test]
async fn a_namespace_at_its_limit_holds_up_no_other() {
    let cluster = cluster_with(&["--max-runs-per-namespace", "1"]).await;
    let as_other = [("COGWHEEL_TOKEN", token::OTHER_ADMIN)];
    cluster.apply_with_env(&standard(&cluster.model, &cluster.bank), &as_other).await.success();
    let crowded = send_to_threads(&cluster, 3).await;
    let only_active = cluster.model.request().await;

    let other = cluster.api_as(token::OTHER_ADMIN);
    let run = other.send("Hello.").await;
    let request = cluster.model.request().await;
    assert_eq!(request.run(), run);
    request.answer("Hi.");
    other.response(&run).await;
    assert_eq!(cluster.model.request_count(), 2);

    only_active.answer("Hi.");
    cluster.model.answering("Hi.", join_all(crowded.iter().map(|run| cluster.api.response(run)))).await;
}

#[tokio::test]
async fn an_identity_that_asks_too_often_is_slowed_down_alone() {
    let cluster = Cluster::with(Setup { frontend_flags: &["--rate-limit", "2"], ..Setup::default() }).await;
    let alice = cluster.api_as(token::ALICE);

    let replies = join_all((0..100).map(|_| alice.get("/api/threads"))).await;

    let (served, refused): (Vec<_>, Vec<_>) = replies.iter().partition(|reply| reply.status.is_success());
    assert!(!served.is_empty() && !refused.is_empty());
    for refusal in refused {
        refusal.problem(429);
        assert!(refusal.headers.contains_key("retry-after"));
    }
    cluster.api_as(token::BOB).get("/api/threads").await.json();
}

#[tokio::test]
async fn a_client_that_does_not_read_stalls_nobody_and_misses_nothing() {
    let cluster = Cluster::start().await;
    let run = cluster.api.send_to("looper", "Write a lot.").await;
    // Together they are owed far more than the buffers on the way can take.
    let stalled = join_all((0..12).map(|_| cluster.api.follow(&run))).await;
    let reader = cluster.api.follow(&run).await;

    let mut request = cluster.model.request().await;
    let paragraph = "All work and no play. ".repeat(200);
    for _ in 0..200 {
        request.say(&paragraph);
    }
    request.answer("The end.");
    let text = paragraph.repeat(200) + "The end.";

    assert!(reader.until_end().await.text() == text);
    cluster.assert_next_message_works("default").await;
    for stream in stalled.into_iter().take(2) {
        assert!(stream.until_end().await.result()["response"] == text);
    }
}
