//! Tokens, roles and namespaces.

use serde_json::json;

use crate::harness::api::{Api, column};
use crate::harness::cluster::{self, Cluster, token};
use crate::harness::net::Port;
use crate::harness::process;
use crate::harness::resources::{resource, standard};
use crate::harness::service::Service;

/// A cluster in which the namespace `other` has the same agents as `default`.
async fn two_tenants() -> Cluster {
    let cluster = Cluster::start().await;
    let as_other = [("COGWHEEL_TOKEN", token::OTHER_ADMIN)];
    cluster.apply_with_env(&standard(&cluster.model, &cluster.bank), &as_other).await.success();
    cluster
}

async fn assert_cannot_open(api: &Api, run: &str) {
    for path in ["/api/result?run_id=RUN", "/api/trace?run_id=RUN", "/api/runs/RUN/events"] {
        api.get(&path.replace("RUN", run)).await.problem(404);
    }
    api.post(&format!("/api/runs/{run}/cancel"), json!({})).await.problem(404);
    api.post(&format!("/api/runs/{run}/decisions"), json!({"call_id": run, "decision": "approve"})).await.problem(404);
}

#[tokio::test]
async fn threads_runs_and_keys_are_private_to_namespace_identity_and_end_user() {
    let cluster = two_tenants().await;
    let app = cluster.api_as(token::APP);
    let people = [
        cluster.api_as(token::ALICE),
        cluster.api_as(token::BOB),
        cluster.api_as(token::OTHER_ADMIN),
        app.with_header("x-cogwheel-user", "alice"),
        app.with_header("x-cogwheel-user", "bob"),
        app,
    ];

    // All use the same thread name and the same idempotency key.
    let mut runs = Vec::new();
    for (index, person) in people.iter().enumerate() {
        let run = person.with_header("idempotency-key", "same").send(&format!("private-{index}")).await;
        let request = cluster.model.request().await;
        assert_eq!(request.prompt().matches("private-").count(), 1);
        request.answer("Noted.");
        person.response(&run).await;
        runs.push(run);
    }

    for (index, person) in people.iter().enumerate() {
        for other in runs.iter().filter(|run| **run != runs[index]) {
            assert_cannot_open(person, other).await;
        }
        assert_eq!(column(&person.get("/api/runs").await.json()["items"], "run_id"), [&*runs[index]]);
        assert_eq!(column(&person.get("/api/threads").await.json()["items"], "name"), ["default"]);
        assert_eq!(person.get("/api/result").await.run_id(), runs[index]);
        // The people before this one have cleared and deleted their thread of the same name.
        assert_eq!(person.history("default").await, [&format!("private-{index}"), "Noted."]);
        person.post("/api/clear", json!({})).await.json();
        assert_eq!(person.delete("/api/threads/default").await.status, 204);
    }
}

#[tokio::test]
async fn an_admin_and_a_rotated_secret_may_open_a_users_run() {
    let cluster = Cluster::start().await;
    let run = cluster.api_as(token::ALICE).send("Hello.").await;
    let request = cluster.model.request().await;

    assert_eq!(cluster.api_as(token::ALICE_ROTATED).state("default").await["active_run_id"], run);
    assert_cannot_open(&cluster.api_as(token::BOB), &run).await;
    assert!(!request.is_closed());
    assert!(cluster.api.history("default").await.is_empty());
    cluster.api.cancel(&run).await;
    assert_eq!(cluster.api.events(&run).await.result()["status"], "cancelled");
}

#[tokio::test]
async fn a_user_may_not_act_for_somebody_else() {
    let cluster = Cluster::start().await;
    let pretender = cluster.api_as(token::BOB).with_header("x-cogwheel-user", "alice");
    pretender.get("/api/state").await.problem(403);
    pretender.post("/api/send", json!({"text": "Hello."})).await.problem(403);
}

#[tokio::test]
async fn resources_belong_to_the_admins_of_their_namespace() {
    let cluster = Cluster::start().await;
    let run_as = async |token: &str, args: &[&str]| cluster.run(&[args, &["--token", token]].concat()).await;
    let agent = resource("Agent", "intruder", json!({"model": "main"}));
    for token in [token::ALICE, token::APP] {
        assert!(cluster.apply_with_env(&agent, &[("COGWHEEL_TOKEN", token)]).await.failure().contains("admin"));
        assert!(run_as(token, &["get", "models"]).await.failure().contains("admin"));
        assert!(run_as(token, &["delete", "agent", "default"]).await.failure().contains("admin"));
    }

    let other = cluster.api_as(token::OTHER_ADMIN);
    assert_eq!(other.get("/api/agents").await.json()["items"], json!([]));
    other.post("/api/send", json!({"text": "Hello."})).await.problem(404);
    other.get("/api/graph").await.problem(404);
    run_as(token::OTHER_ADMIN, &["delete", "agent", "default"]).await.failure();
    let trespass = agent.replace("name: intruder", "name: intruder, namespace: default");
    cluster.apply_with_env(&trespass, &[("COGWHEEL_TOKEN", token::OTHER_ADMIN)]).await.failure();

    assert_eq!(column(&cluster.api.get("/api/agents").await.json()["items"], "name"), ["default", "looper"]);
}

#[tokio::test]
async fn an_events_url_opens_one_stream_and_nothing_else() {
    let cluster = Cluster::start().await;
    let (alice, browser) = (cluster.api_as(token::ALICE), &cluster.frontend.api);
    let accepted = alice.post("/api/send", json!({"text": "Hello."})).await;
    let (run, other_run) = (accepted.run_id(), alice.send("Hello again.").await);
    let url = accepted.json()["events_url"].as_str().unwrap().to_owned();
    let (_, signature) = url.split_once('?').unwrap();

    let events = cluster.model.answering("Hi.", browser.stream(&url).await.until_end()).await;
    assert_eq!(events.result()["run_id"], run);

    browser.get(&url.replace(&run, &other_run)).await.problem(401);
    browser.get(&url[..url.len() - 2]).await.problem(401);
    browser.get(&format!("/api/state?{signature}")).await.problem(401);
    browser.post(&format!("/api/runs/{run}/cancel?{signature}"), json!({})).await.problem(401);
}

#[tokio::test]
async fn a_service_with_the_wrong_cluster_token_gets_nothing_from_the_runtime() {
    let cluster = Cluster::start().await;
    let mut command = cluster::edge("frontend", &cluster.runtimes, &[]);
    command.env("COGWHEEL_CLUSTER_TOKEN", "some-other-token-that-is-long-enough");
    let mut outsider = Service::spawn("frontend", command);
    let api = outsider.api.with_token(token::ADMIN);
    outsider.until(async || api.probe("/healthz").await.is_some()).await;

    assert_eq!(api.get("/api/agents").await.problem(502), "cluster_token_rejected");
}

#[tokio::test]
async fn serve_refuses_to_start_without_its_secrets() {
    let folder = tempfile::tempdir().unwrap();
    let unused = Port::reserve();
    let runtime = || cluster::runtime("sqlite:cogwheel.db");
    let edge = |service| {
        let mut command = process::cogwheel(&["serve", service, "--runtime", &unused.to_string()]);
        command.env("COGWHEEL_CLUSTER_TOKEN", cluster::CLUSTER_TOKEN).env("COGWHEEL_TOKENS", token::all());
        command
    };
    let cases = [
        (runtime(), "COGWHEEL_CLUSTER_TOKEN", None),
        (runtime(), "COGWHEEL_SEALING_KEY", None),
        (runtime(), "COGWHEEL_SEALING_KEY", Some("much-too-short")),
        (edge("frontend"), "COGWHEEL_CLUSTER_TOKEN", Some("much-too-short")),
        (edge("frontend"), "COGWHEEL_TOKENS", None),
        (edge("frontend"), "COGWHEEL_TOKENS", Some("default:alice:emperor:secret-of-an-emperor")),
        (edge("mcp-proxy"), "COGWHEEL_CLUSTER_TOKEN", None),
        (edge("mcp-proxy"), "COGWHEEL_TOKENS", None),
    ];
    for (mut command, variable, value) in cases {
        command.args(["--listen", "127.0.0.1:0"]).current_dir(&folder).env_remove(variable);
        command.envs(value.map(|value| (variable, value)));
        let output = process::run(command).await;
        assert!(output.failure().contains(variable), "{output:?}");
        assert!(!output.stderr.contains("much-too-short") && !output.stderr.contains("secret-of-"), "{output:?}");
    }
}
