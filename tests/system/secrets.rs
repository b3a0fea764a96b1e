//! A secret reaches the server that it is meant for, and appears nowhere else.

use reqwest::StatusCode;
use serde_json::json;

use crate::harness::bank::Call;
use crate::harness::cluster::{CLUSTER_TOKEN, Cluster, SEALING_KEY, token};
use crate::harness::resources::{bank_spec, charge, model_spec, resource};
use crate::harness::wait;

const MODEL_KEY: &str = "planted-key-of-the-model";
const BANK_KEY: &str = "planted-key-of-the-bank";

async fn cluster_with_keys() -> Cluster {
    let cluster = Cluster::start().await;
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

#[tokio::test]
async fn no_secret_is_stored_in_the_clear_logged_or_shown() {
    let cluster = cluster_with_keys().await;
    let (run, call) = assert_keys_are_used(&cluster).await;

    // Careless servers quote the key in their errors.
    call.fail(&format!("The key {BANK_KEY} has expired."));
    let request = cluster.model.request().await;
    let prompt = request.prompt();
    request.refuse(StatusCode::UNAUTHORIZED, &format!("Incorrect API key provided: {MODEL_KEY}"));
    let events = cluster.api.events(&run).await;
    assert_eq!(events.result()["status"], "failed");

    let mut places = vec![
        ("the prompt", prompt),
        ("the events", format!("{events:?}")),
        ("the database", cluster.database.dump().await),
        ("the state", cluster.api.state("looper").await.to_string()),
        ("the resources", cluster.run(&["get", "-o", "json"]).await.success().to_owned()),
    ];
    for service in [&cluster.frontend, &cluster.proxies[0], &cluster.runtimes[0]] {
        places.extend([("a log", service.log()), ("the metrics", service.api.get("/metrics").await.text)]);
    }
    for (place, text) in places {
        for secret in [MODEL_KEY, BANK_KEY, CLUSTER_TOKEN, SEALING_KEY, token::ADMIN] {
            assert!(!text.contains(secret), "{secret} is in {place}");
        }
    }
}

#[tokio::test]
async fn sealed_secrets_survive_a_rotation_of_the_sealing_key() {
    let mut cluster = cluster_with_keys().await;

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
    let mut cluster = cluster_with_keys().await;

    let runtime = &mut cluster.runtimes[0];
    runtime.drain().await;
    runtime.command_mut().env("COGWHEEL_SEALING_KEY", "sealing-key-of-the-system-tests-2");
    runtime.respawn();

    wait::until("the log to name the key", async || runtime.log().contains("COGWHEEL_SEALING_KEY")).await;
}
