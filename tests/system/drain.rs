//! Rollouts: a service that gets SIGTERM finishes or hands over what it has, and exits with 0.

use serde_json::json;

use crate::harness::cluster::{Cluster, Setup, edge};
use crate::harness::resources::charge;
use crate::harness::service::Service;

#[tokio::test]
async fn a_runtime_finishes_its_model_stream_and_hands_over_at_the_next_step() {
    let mut cluster = Cluster::with_runtimes(2).await;
    let run = cluster.api.send("Charge the customer.").await;
    let stream = cluster.api.follow(&run).await;
    let director = cluster.model.request().await;
    let owner = cluster.owner().await;

    cluster.runtimes[owner].terminate();
    cluster.runtimes[owner].unready().await;
    director.call("bank__charge", charge());
    let call = cluster.bank.call().await;
    cluster.runtimes[owner].drained().await;
    cluster.finish_charge(&run, call).await;

    let events = stream.until_end().await;
    assert_eq!(events.result()["usage"]["model_calls"], 2);
    assert!(events.named("output_reset").is_empty());
    assert_eq!((cluster.model.request_count(), cluster.bank.count("charge")), (2, 1));
}

#[tokio::test]
async fn rollouts_back_to_back_fail_no_request_and_spend_no_retry() {
    let mut cluster = Cluster::with_runtimes(2).await;
    let (run, call) = cluster.begin_charge("default").await;
    let stream = cluster.api.follow(&run).await;

    // More hand-overs than the five crashes that would fail the run.
    for _ in 0..6 {
        let owner = cluster.owner().await;
        let Cluster { runtimes, api, model, .. } = &mut cluster;
        let rollout = async {
            runtimes[owner].drain().await;
            runtimes[owner].start_again().await;
        };
        let traffic = async {
            for _ in 0..5 {
                api.ask(json!({"text": "Hello.", "thread": "traffic"})).await;
            }
        };
        model.answering("Hi.", async { tokio::join!(rollout, traffic) }).await;
    }

    cluster.finish_charge(&run, call).await;
    assert_eq!(stream.until_end().await.result()["status"], "done");
    assert_eq!((cluster.model.request_count(), cluster.bank.count("charge")), (2 + 6 * 5, 1));
}

#[tokio::test]
async fn a_model_stream_that_outlasts_every_grace_period_is_not_counted_as_a_crash() {
    let impatient = &["--drain-timeout", "3"];
    let mut cluster = Cluster::with(Setup { runtimes: 2, runtime_flags: impatient, ..Setup::default() }).await;
    let run = cluster.api.send("Think for a long time.").await;
    let stream = cluster.api.follow(&run).await;

    for _ in 0..6 {
        let mut endless = cluster.model.request().await;
        endless.say("Hmm. ");
        let owner = cluster.owner().await;
        cluster.runtimes[owner].drain().await;
        cluster.runtimes[owner].start_again().await;
    }

    cluster.model.request().await.answer("Got it.");
    assert_eq!(stream.until_end().await.result()["response"], "Got it.");
}

#[tokio::test]
async fn a_send_that_waits_is_answered_although_its_runtime_is_replaced() {
    let mut cluster = Cluster::start().await;
    let api = cluster.api.clone();
    let waiting = api.post("/api/send", json!({"text": "Charge the customer.", "wait": 50}));
    let rollout = async {
        cluster.model.request().await.call("bank__charge", charge());
        let call = cluster.bank.call().await;
        cluster.runtimes[0].drain().await;
        cluster.runtimes[0].start_again().await;
        call.succeed(json!({"receipt": "paid"}));
        cluster.model.request().await.answer("Charged.");
    };

    let (reply, ()) = tokio::join!(waiting, rollout);
    assert_eq!(reply.status, 200);
    assert_eq!(reply.json()["response"], "Charged.");
    assert_eq!(api.history("default").await.len(), 2);
}

#[tokio::test]
async fn a_frontend_ends_its_streams_so_that_clients_resume_elsewhere() {
    let mut cluster = Cluster::start().await;
    let other = cluster.frontend_of(0).await;
    let run = cluster.api.send("Tell me a story.").await;
    let mut stream = cluster.api.follow(&run).await;
    let mut request = cluster.model.request().await;
    request.say("Once upon ");
    stream.until_text("Once upon ").await;

    cluster.frontend.terminate();
    let seen = stream.until_end().await;
    cluster.frontend.drained().await;
    request.answer("a time.");

    let events = other.api.resume(&run, &seen).await.until_end().await;
    assert_eq!(events.result()["response"], "Once upon a time.");
    assert_eq!(cluster.model.request_count(), 1);
}

#[tokio::test]
async fn a_proxy_takes_no_new_call_and_exits_once_its_results_are_stored() {
    let mut cluster = Cluster::start().await;
    let (old_run, old_call) = cluster.begin_charge("default").await;
    let _new_proxy = Service::start("mcp-proxy", edge("mcp-proxy", &cluster.runtimes, &[])).await;

    cluster.proxies[0].terminate();
    cluster.proxies[0].unready().await;
    let (new_run, new_call) = cluster.begin_charge("looper").await;
    cluster.finish_charge(&old_run, old_call).await;
    // It would still be waiting if it held the second call.
    cluster.proxies[0].drained().await;
    cluster.finish_charge(&new_run, new_call).await;

    assert_eq!(cluster.bank.count("charge"), 2);
}
