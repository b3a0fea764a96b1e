//! A cancel reaches any replica, at any stage of a run.

use serde_json::json;

use crate::harness::cluster::{Cluster, SHORT_LEASE, Setup};
use crate::harness::resources::{AGENTS, charge};
use crate::harness::wait;

#[tokio::test]
async fn a_queued_run_never_reaches_the_model() {
    let mut cluster = Cluster::with_runtimes(2).await;
    let first = cluster.api.send("first").await;
    let request = cluster.model.request().await;
    let queued = cluster.api.send("second").await;
    let owner = cluster.owner().await;

    cluster.frontend_of(1 - owner).await.api.cancel(&queued).await;

    assert_eq!(cluster.api.events(&queued).await.result()["status"], "cancelled");
    request.answer("Undisturbed.");
    assert_eq!(cluster.api.response(&first).await, "Undisturbed.");
    cluster.assert_next_message_works("default").await;
    assert_eq!(cluster.model.request_count(), 2);
}

#[tokio::test]
async fn a_model_stream_is_closed_and_its_text_is_kept() {
    let mut cluster = Cluster::with_runtimes(2).await;
    for agent in AGENTS {
        let run = cluster.api.send_to(agent, "Tell me a story.").await;
        let mut request = cluster.model.request().await;
        let owner = cluster.owner().await;
        let elsewhere = cluster.frontend_of(1 - owner).await;
        let mut stream = elsewhere.api.follow(&run).await;
        request.say("Once upon ");
        stream.until_text("Once upon ").await;

        elsewhere.api.cancel(&run).await;

        request.closed().await;
        let events = stream.until_end().await;
        assert_eq!(events.result()["status"], "cancelled");
        assert_eq!(events.result()["response"], "Once upon ");
        assert_eq!(cluster.api.history(agent).await, ["Tell me a story.", "Once upon "]);
        cluster.assert_next_message_works(agent).await;
    }
}

#[tokio::test]
async fn a_tool_is_told_to_stop_and_its_call_still_gets_one_result() {
    let mut cluster = Cluster::with_runtimes(2).await;
    for agent in AGENTS {
        let (run, call) = cluster.begin_charge(agent).await;
        let owner = cluster.owner().await;

        cluster.frontend_of(1 - owner).await.api.cancel(&run).await;

        call.cancelled().await;
        let events = cluster.api.events(&run).await;
        assert_eq!(events.result()["status"], "cancelled");
        assert_eq!(events.only("tool_result")["status"], "cancelled");
        assert_eq!(events.only("tool_result")["started"], true);
        cluster.assert_next_message_works(agent).await;
    }
}

#[tokio::test]
async fn a_call_that_was_cancelled_before_its_grant_never_runs() {
    let mut cluster = Cluster::start().await;
    let run = cluster.api.send_to("looper", "Charge the customer.").await;
    let request = cluster.model.request().await;

    // The dispatch lies in the proxy's socket until after the cancel.
    cluster.proxies[0].freeze();
    request.call("bank__charge", charge());
    wait::until("the intent", async || !cluster.api.traced(&run, "tool_call").await.is_empty()).await;
    cluster.api.cancel(&run).await;
    let events = cluster.api.events(&run).await;
    cluster.proxies[0].thaw();

    assert_eq!(events.only("tool_result")["status"], "cancelled");
    assert_eq!(events.only("tool_result")["started"], false);
    cluster.assert_next_message_works("looper").await;
    cluster.proxies[0].drain().await;
    assert_eq!(cluster.bank.count("charge"), 0);
}

#[tokio::test]
async fn a_cancel_works_while_the_owner_is_gone() {
    let mut cluster = Cluster::with(Setup { runtimes: 2, runtime_flags: SHORT_LEASE, ..Setup::default() }).await;
    let (run, call) = cluster.begin_charge("looper").await;
    let owner = cluster.owner().await;
    let survivor = cluster.frontend_of(1 - owner).await;

    // Frozen first, so that the cancel arrives before any takeover.
    cluster.runtimes[owner].freeze();
    survivor.api.cancel(&run).await;
    cluster.runtimes[owner].kill();

    call.cancelled().await;
    assert_eq!(survivor.api.events(&run).await.result()["status"], "cancelled");
    cluster.assert_next_message_works("looper").await;
    assert_eq!(cluster.bank.count("charge"), 1);
}

#[tokio::test]
async fn a_late_cancel_changes_nothing() {
    let cluster = Cluster::start().await;
    let ended = cluster.api.send("first").await;
    let events = cluster.model.answering("Hi.", cluster.api.events(&ended)).await;
    let next = cluster.api.send("second").await;
    let request = cluster.model.request().await;

    let result = cluster.api.cancel(&ended).await;

    assert_eq!((&result["status"], &result["response"]), (&json!("done"), &json!("Hi.")));
    assert_eq!(cluster.api.events(&ended).await.steps(), events.steps());
    request.answer("Undisturbed.");
    assert_eq!(cluster.api.response(&next).await, "Undisturbed.");
}
