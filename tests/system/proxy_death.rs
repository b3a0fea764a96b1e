//! A proxy dies with a call in its hands. Nobody can know whether the tool ran.

use serde_json::json;

use crate::harness::cluster::{Cluster, SHORT_LEASE, Setup, edge};
use crate::harness::model::Request;
use crate::harness::resources::{AGENTS, charge};
use crate::harness::service::Service;
use crate::harness::wait;

async fn cluster() -> Cluster {
    Cluster::with(Setup { runtime_flags: SHORT_LEASE, ..Setup::default() }).await
}

#[tokio::test]
async fn the_call_becomes_unknown_and_is_not_sent_again() {
    let mut cluster = cluster().await;
    for (earlier_charges, agent) in AGENTS.into_iter().enumerate() {
        let (run, _in_progress) = cluster.begin_charge(agent).await;

        cluster.proxies[0].kill();
        cluster.proxies[0].start_again().await;

        // The model asks for the same charge again, and only then gives up.
        let mut insisted = false;
        let stubborn = |request: Request| {
            if request.node() == "interpreter" || std::mem::replace(&mut insisted, true) {
                request.answer("I do not know whether it went through.");
            } else {
                assert!(request.prompt().to_lowercase().contains("unknown"), "{}", request.prompt());
                request.call("bank__charge", charge());
            }
        };
        let events = cluster.model.responding(stubborn, cluster.api.events(&run)).await;

        assert_eq!(events.named("tool_result")[0]["status"], "unknown");
        assert_ne!(events.result()["response"], "", "the user is told nothing");
        assert_eq!(cluster.bank.count("charge"), earlier_charges + 1);
        cluster.assert_next_message_works(agent).await;
    }
}

#[tokio::test]
async fn a_tool_that_is_safe_to_repeat_is_sent_again_with_the_same_id() {
    let mut cluster = cluster().await;
    let run = cluster.api.send("What is the rate?").await;
    cluster.model.request().await.call("bank__get_rate", json!({}));
    let first = cluster.bank.call().await;

    cluster.proxies[0].kill();
    cluster.proxies[0].start_again().await;

    let second = cluster.bank.call().await;
    assert_eq!(second.id(), first.id());
    second.succeed(json!({"rate": "low"}));
    let events = cluster.model.answering("It is low.", cluster.api.events(&run)).await;
    assert_eq!(events.result()["response"], "It is low.");
    assert_eq!(events.only("tool_result")["status"], "ok");
    assert_eq!(cluster.bank.count("get_rate"), 2);
}

#[tokio::test]
async fn a_call_is_not_sent_again_when_its_proxy_and_its_owner_die_together() {
    let mut cluster = Cluster::with(Setup { runtimes: 2, runtime_flags: SHORT_LEASE, ..Setup::default() }).await;
    let (run, _in_progress) = cluster.begin_charge("looper").await;
    let _survivor = Service::start("mcp-proxy", edge("mcp-proxy", &cluster.runtimes, &[])).await;

    cluster.proxies[0].kill();
    cluster.kill_owner().await;

    let events = cluster.model.answering("I do not know.", cluster.api.events(&run)).await;
    assert_eq!(events.only("tool_result")["status"], "unknown");
    assert_eq!(cluster.bank.count("charge"), 1);
}

#[tokio::test]
async fn a_dispatch_that_a_frozen_proxy_never_reads_goes_to_another_and_runs_once() {
    let mut cluster = Cluster::with(Setup { proxies: 2, runtime_flags: SHORT_LEASE, ..Setup::default() }).await;
    // Whichever proxy the runtime prefers, it is frozen in one of the rounds.
    for frozen in [0, 1] {
        let run = cluster.api.send("Charge the customer.").await;
        let director = cluster.model.request().await;
        cluster.proxies[frozen].freeze();
        director.call("bank__charge", charge());
        let call = cluster.bank.call().await;
        cluster.proxies[frozen].thaw();
        cluster.finish_charge(&run, call).await;
    }

    for proxy in &mut cluster.proxies {
        proxy.drain().await;
    }
    assert_eq!(cluster.bank.count("charge"), 2);
}

#[tokio::test]
async fn a_call_that_no_proxy_has_started_waits_for_one() {
    let mut cluster = cluster().await;
    let run = cluster.api.send("Charge the customer.").await;
    let director = cluster.model.request().await;

    cluster.proxies[0].kill();
    director.call("bank__charge", charge());
    wait::until("the intent", async || !cluster.api.traced(&run, "tool_call").await.is_empty()).await;
    cluster.proxies[0].start_again().await;

    cluster.finish_charge(&run, cluster.bank.call().await).await;
    assert_eq!(cluster.bank.count("charge"), 1);
}

#[tokio::test]
async fn the_late_result_of_a_frozen_proxy_reaches_the_next_model_request() {
    let cluster = cluster().await;
    let (run, call) = cluster.begin_charge("looper").await;

    cluster.proxies[0].freeze();
    call.succeed(json!({"receipt": "paid-after-all"}));
    let events = cluster.model.answering("I do not know.", cluster.api.events(&run)).await;
    assert_eq!(events.only("tool_result")["status"], "unknown");
    cluster.proxies[0].thaw();

    wait::until("the model to be told", async || {
        let next = cluster.api.send_to("looper", "Any news?").await;
        let request = cluster.model.request().await;
        let told = request.prompt().contains("paid-after-all");
        request.answer("Let me see.");
        cluster.api.response(&next).await;
        told
    })
    .await;
    assert_eq!(cluster.api.events(&run).await.only("tool_result")["status"], "unknown");
    assert_eq!(cluster.bank.count("charge"), 1);
}
