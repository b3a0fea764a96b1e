//! Several messages for one thread, through two replicas at once.

use futures::future::join_all;
use serde_json::{Value, json};

use crate::harness::api::{Reply, column};
use crate::harness::cluster::Cluster;

const MESSAGES: usize = 8;

/// Sends all messages at once, alternating between the two replicas.
async fn race(cluster: &Cluster, key: Option<&str>, body: impl Fn(usize) -> Value) -> Vec<Reply> {
    let frontends = [cluster.frontend_of(0).await, cluster.frontend_of(1).await];
    let send = async |index: usize| {
        let api = &frontends[index % 2].api;
        let api = key.map_or(api.clone(), |key| api.with_header("idempotency-key", key));
        api.post("/api/send", body(index)).await
    };
    join_all((0..MESSAGES).map(send)).await
}

#[tokio::test]
async fn enqueued_messages_run_one_at_a_time_in_the_order_of_the_history() {
    let cluster = Cluster::with_runtimes(2).await;
    let replies = race(&cluster, None, |index| json!({"text": format!("message-{index}")})).await;
    let runs: Vec<_> = replies.iter().map(Reply::run_id).collect();

    let mut expected_history = Vec::new();
    for turn in 0..MESSAGES {
        let request = cluster.model.request().await;
        let index = runs.iter().position(|run| run == request.run()).unwrap();
        let check = cluster.api.post("/api/send/check", json!({})).await.json();
        assert_eq!((&check["active_run_id"], &check["queued"]), (&json!(runs[index]), &json!(MESSAGES - turn - 1)));
        assert_eq!(cluster.model.request_count(), turn + 1, "two runs are active at once");
        assert!(expected_history.iter().all(|earlier| request.prompt().contains(earlier)), "{}", request.prompt());

        request.answer(&format!("answer-{index}"));
        cluster.api.response(&runs[index]).await;
        expected_history.extend([format!("message-{index}"), format!("answer-{index}")]);
    }
    assert_eq!(cluster.api.history("default").await, expected_history);
}

#[tokio::test]
async fn messages_run_in_the_order_in_which_they_were_acknowledged() {
    let cluster = Cluster::with_runtimes(2).await;
    let frontends = [cluster.frontend_of(0).await, cluster.frontend_of(1).await];
    let mut runs = Vec::new();
    for frontend in frontends.iter().cycle().take(MESSAGES) {
        runs.push(frontend.api.send("Hello.").await);
    }
    assert_eq!(cluster.api.result(&runs[1]).await["status"], "queued");

    for run in &runs {
        let request = cluster.model.request().await;
        assert_eq!(request.run(), run);
        request.answer("Hi.");
    }
}

#[tokio::test]
async fn reject_lets_exactly_one_message_in() {
    let cluster = Cluster::with_runtimes(2).await;
    let replies =
        race(&cluster, None, |index| json!({"text": format!("message-{index}"), "when_busy": "reject"})).await;

    let (accepted, refused): (Vec<_>, Vec<_>) = replies.iter().partition(|reply| reply.status.is_success());
    assert_eq!(accepted.len(), 1);
    for reply in refused {
        reply.problem(409);
    }
    let check = cluster.api.post("/api/send/check", json!({"when_busy": "reject"})).await.json();
    assert_eq!(check["ready"], false);

    cluster.model.answering("Hi.", cluster.api.response(&accepted[0].run_id())).await;
    cluster.model.answering("Hi.", cluster.api.ask(json!({"text": "Now?", "when_busy": "reject"}))).await;
    assert_eq!(cluster.api.history("default").await.len(), 4);
}

#[tokio::test]
async fn interrupt_stops_the_active_run_and_the_last_message_is_answered() {
    let cluster = Cluster::with_runtimes(2).await;
    let interrupted = cluster.api.send("Tell me a story.").await;
    let story = cluster.model.request().await;

    let replies =
        race(&cluster, None, |index| json!({"text": format!("message-{index}"), "when_busy": "interrupt"})).await;

    story.closed().await;
    assert_eq!(cluster.api.events(&interrupted).await.result()["status"], "cancelled");
    let ends = join_all(replies.iter().map(async |reply| cluster.api.events(&reply.run_id()).await));
    for events in cluster.model.answering("Hi.", ends).await {
        assert_ne!(events.result()["status"], "failed");
    }
    let messages = &cluster.api.state("default").await["messages"];
    assert_eq!(column(messages, "role").iter().filter(|role| *role == "user").count(), 1 + MESSAGES);
    assert_eq!(column(messages, "text").last().unwrap(), "Hi.");
}

#[tokio::test]
async fn one_idempotency_key_makes_one_run() {
    let cluster = Cluster::with_runtimes(2).await;
    let body = json!({"text": "Pay the invoice.", "when_busy": "reject"});
    let replies = race(&cluster, Some("invoice-7"), |_| body.clone()).await;

    let run = replies[0].run_id();
    assert!(replies.iter().all(|reply| reply.run_id() == run), "{replies:#?}");
    cluster.model.answering("Paid.", cluster.api.response(&run)).await;

    let keyed = cluster.api.with_header("idempotency-key", "invoice-7");
    let repeat = keyed.post("/api/send", body).await.json();
    assert_eq!((&repeat["run_id"], &repeat["response"]), (&json!(run), &json!("Paid.")));
    keyed.post("/api/send", json!({"text": "Pay another invoice.", "when_busy": "reject"})).await.problem(409);
    keyed
        .post("/api/send", json!({"text": "Pay the invoice.", "when_busy": "reject", "thread": "x"}))
        .await
        .problem(409);
    assert_eq!(cluster.model.request_count(), 1);
}

#[tokio::test]
async fn a_queued_message_that_cannot_be_read_fails_and_holds_up_no_other() {
    let cluster = Cluster::start().await;
    cluster.api.send("First.").await;
    let first = cluster.model.request().await;
    let damaged = cluster.api.send("Second.").await;
    let damage = "update cogwheel.runs set message = decode('ffff', 'hex') where status = 'queued'";
    cluster.database.client().await.batch_execute(damage).await.unwrap();
    let next = cluster.api.send("Third.").await;
    assert!(cluster.api.get("/api/state").await.json()["messages"].to_string().contains("could not be read"));

    first.answer("One.");

    assert_eq!(cluster.api.ended(&damaged).await["error"]["code"], "journal_damaged");
    cluster.model.request().await.answer("Three.");
    assert_eq!(cluster.api.response(&next).await, "Three.");
}
