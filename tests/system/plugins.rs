//! `examples/plugin`: a program that starts the runtime with a plugin of its own.

use serde_json::json;

use crate::harness::cluster::{self, CLUSTER_TOKEN, SEALING_KEY, SHORT_LEASE, token};
use crate::harness::model::Model;
use crate::harness::postgres::Database;
use crate::harness::process;
use crate::harness::resources::{model_spec, resource};
use crate::harness::service::Service;

const PROMISE: &str = "call back on Monday";

#[tokio::test]
async fn a_plugins_state_and_scheduled_action_survive_a_crash() {
    let (model, database) = (Model::start().await, Database::create().await);
    let mut command = process::command(process::setting("TEST_PLUGIN_EXAMPLE"));
    command.args(["--database", database.url().as_str()]).args(SHORT_LEASE);
    command.env("COGWHEEL_CLUSTER_TOKEN", CLUSTER_TOKEN).env("COGWHEEL_SEALING_KEY", SEALING_KEY);
    let mut runtime = Service::start("runtime", command).await;
    let frontend = Service::start("frontend", cluster::edge("frontend", std::slice::from_ref(&runtime), &[])).await;
    let api = frontend.api.with_token(token::ADMIN);
    let agent = json!({"model": "main", "graph": "tool-loop", "builtinTools": ["promise", "keep_promise"]});
    let resources = resource("Model", "main", model_spec(&model)) + &resource("Agent", "default", agent);
    let apply = process::cogwheel(&["apply", "-f", "-", "--url", &api.url, "--token", token::ADMIN]);
    process::run_with_input(apply, &resources).await.success();

    let run = api.send("Call me back.").await;
    model.request().await.call("promise", json!({"what": PROMISE}));
    let _lost = model.request().await;
    runtime.kill();
    runtime.start_again().await;
    model.request().await.answer("I will.");
    assert_eq!(api.events(&run).await.only("promise_made")["what"], PROMISE);

    let run = api.send("Well?").await;
    let request = model.request().await;
    assert!(request.prompt().contains(&format!("not yet done: [{PROMISE:?}]")), "{}", request.prompt());
    request.call("keep_promise", json!({"what": PROMISE}));
    model.answering("Here I am.", api.response(&run)).await;

    api.send("Thanks.").await;
    assert!(!model.request().await.prompt().contains("not yet done"));
}
