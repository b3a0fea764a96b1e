//! A secret reaches the server that it is meant for, and appears nowhere else.

use reqwest::StatusCode;
use serde_json::json;

use crate::harness::bank::Call;
use crate::harness::cluster::{CLUSTER_TOKEN, Cluster, SEALING_KEY, Setup};
use crate::harness::collector::Collector;
use crate::harness::receiver::Receiver;
use crate::harness::resources::{bank_spec, charge, model_spec, resource};
use crate::harness::wait;
use crate::remote::remote;

const MODEL_KEY: &str = "planted-key-of-the-model";
const BANK_KEY: &str = "planted-key-of-the-bank";
const PEER_KEY: &str = "planted-key-of-the-peer";
const HOOK_KEY: &str = "planted-key-of-the-webhook";
const ADDRESS_KEY: &str = "planted-key-in-an-address";

async fn with_keys(cluster: Cluster) -> Cluster {
    let (mut model, mut bank) = (model_spec(&cluster.model), bank_spec(&cluster.bank));
    model["apiKey"] = json!({"fromEnv": "MODEL_KEY"});
    bank["headers"] = json!({"X-Api-Key": {"fromEnv": "BANK_KEY"}});
    let yaml = resource("Model", "main", model) + &resource("ToolServer", "bank", bank);
    cluster.apply_with_env(&yaml, &[("MODEL_KEY", MODEL_KEY), ("BANK_KEY", BANK_KEY)]).await.success();
    cluster
}

/// Checks that the model and the bank get their keys, and leaves the run in the middle of a charge.
async fn assert_keys_are_used(cluster: &Cluster) -> (String, Call) {
    let run = cluster.api.send_to("looper", "Charge the customer.").await;
    let request = cluster.model.request().await;
    assert_eq!(request.header("authorization"), format!("Bearer {MODEL_KEY}"));
    request.call("bank__charge", charge());
    let call = cluster.bank.call().await;
    assert_eq!(call.execution.headers["x-api-key"], BANK_KEY);
    assert!(!call.execution.headers.contains_key("authorization"), "the caller's token was passed on");
    (run, call)
}

/// Finds the tests' tokens and keys, and whatever was planted.
#[track_caller]
pub(crate) fn assert_no_secret_in(place: &str, text: &str) {
    for secret in ["planted-key", "secret-of-the-", CLUSTER_TOKEN, SEALING_KEY] {
        let found = text.lines().find(|line| line.contains(secret));
        assert!(found.is_none(), "{secret} is in {place}: {found:?}");
    }
}

/// Careless servers quote the key in their errors. Gives the run, and what its model was shown.
async fn fail_at_the_bank_and_the_model(cluster: &Cluster) -> (String, String) {
    let (run, call) = assert_keys_are_used(cluster).await;
    call.fail(&format!("The key {BANK_KEY} has expired."));
    let request = cluster.model.request().await;
    let prompt = request.prompt();
    request.refuse(StatusCode::UNAUTHORIZED, &format!("Incorrect API key provided: {MODEL_KEY}"));
    (run, prompt)
}

/// Gives the run, and what its webhook was told.
async fn fail_at_a_peer_and_a_webhook(cluster: &Cluster, protocol: &str) -> (String, String) {
    let (peer, hook) = (Receiver::start().await, Receiver::start().await);
    let address = |receiver: &Receiver| format!("{}/?key={ADDRESS_KEY}", receiver.url());
    let mut remote = remote(cluster, protocol, &address(&peer));
    remote["secret"] = PEER_KEY.into();
    let spec = json!({"remote": remote, "webhook": {"url": address(&hook), "secret": HOOK_KEY}});
    cluster.apply(&resource("Agent", protocol, spec)).await.success();

    let run = cluster.api.send_to(protocol, "Hello.").await;
    peer.post().await.answer(400, json!({"error": format!("{PEER_KEY} is not known at ?key={ADDRESS_KEY}")}));
    let told = hook.post().await;
    let text = told.text.clone();
    told.answer(500, json!({"error": format!("{HOOK_KEY} is not known at ?key={ADDRESS_KEY}")}));
    hook.post().await.accept();
    (run, text)
}

#[tokio::test]
async fn no_secret_is_stored_in_the_clear_logged_traced_or_shown() {
    let collector = Collector::start().await;
    let mut env = collector.env();
    env.push(("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true".into()));
    env.push(("RUST_LOG", "info,cogwheel=trace".into()));
    let mut cluster = with_keys(Cluster::with(Setup { env, ..Setup::default() }).await).await;

    let failures = [
        fail_at_the_bank_and_the_model(&cluster).await,
        fail_at_a_peer_and_a_webhook(&cluster, "chat").await,
        fail_at_a_peer_and_a_webhook(&cluster, "callback").await,
    ];
    for (run, passed_on) in failures {
        let events = cluster.api.events(&run).await;
        assert_eq!(events.result()["status"], "failed");
        assert_no_secret_in("the events", &format!("{events:#?}"));
        assert_no_secret_in("a prompt or a webhook's body", &passed_on);
        assert_no_secret_in("the timeline", &cluster.api.get(&format!("/api/runs/{run}/timeline")).await.text);
    }
    assert_no_secret_in("the state", &cluster.api.state("looper").await.to_string());
    assert_no_secret_in("the resources", cluster.run(&["get", "-o", "json"]).await.success());
    assert_no_secret_in("the database", &cluster.database.dump().await);
    for service in [&mut cluster.frontend, &mut cluster.proxies[0], &mut cluster.runtimes[0]] {
        assert_no_secret_in("the metrics", &service.api.get("/metrics").await.text);
        // It sends its last spans as it exits.
        service.drain().await;
        assert_no_secret_in("a log", &service.log());
    }
    assert!(collector.dump().contains("has expired"), "the traces hold no content");
    assert_no_secret_in("the traces", &collector.dump().replace("Span {", "\nSpan {"));
}

#[tokio::test]
async fn sealed_secrets_survive_a_rotation_of_the_sealing_key() {
    let mut cluster = with_keys(Cluster::start().await).await;

    let runtime = &mut cluster.runtimes[0];
    runtime.drain().await;
    runtime.command_mut().env("COGWHEEL_SEALING_KEY", format!("sealing-key-of-the-system-tests-2,{SEALING_KEY}"));
    runtime.start_again().await;
    cluster.proxies[0].drain().await;
    cluster.proxies[0].start_again().await;

    let (run, call) = assert_keys_are_used(&cluster).await;
    cluster.finish_charge(&run, call).await;
}

#[tokio::test]
async fn a_runtime_with_the_wrong_sealing_key_says_so() {
    let mut cluster = with_keys(Cluster::start().await).await;

    let runtime = &mut cluster.runtimes[0];
    runtime.drain().await;
    runtime.command_mut().env("COGWHEEL_SEALING_KEY", "sealing-key-of-the-system-tests-2");
    runtime.respawn();

    wait::until("the log to name the key", async || runtime.log().contains("COGWHEEL_SEALING_KEY")).await;
}
