//! Where a tenant's resources may lead. Every address here is one of the test's own, on loopback.

use serde_json::json;

use crate::harness::cluster::{Cluster, Setup};
use crate::harness::receiver::Receiver;
use crate::harness::resources::resource;
use crate::tool_servers::status_shows;
use crate::tools::result_of;

const REFUSAL: &str = "Cogwheel's own services";

#[tokio::test]
async fn a_tool_server_cannot_be_a_runtime_the_proxy_or_the_database() {
    let cluster = Cluster::start().await;
    let database = format!("http://localhost:{}", cluster.links[0].address.port());
    let oauth = json!({"tokenUrl": database, "clientId": "cogwheel", "clientSecret": "a-secret"});
    for (name, spec) in [
        ("runtime", json!({"url": cluster.runtimes[0].api.url})),
        ("proxy", json!({"url": format!("{}/mcp", cluster.proxies[0].api.url)})),
        ("database", json!({"url": database})),
        ("tokens", json!({"url": cluster.frontend.api.url, "oauth": oauth})),
    ] {
        cluster.apply(&resource("ToolServer", name, spec)).await.success();
        status_shows(&cluster, name, REFUSAL).await;
    }
    cluster.assert_next_message_works("looper").await;
}

#[tokio::test]
async fn a_model_and_a_remote_agent_cannot_be_one_of_the_hosts_that_are_cogwheels_own() {
    let own = Receiver::start().await;
    let url = own.url();
    let host = url.split('/').nth(2).unwrap().to_owned();
    let cluster = Cluster::with(Setup { env: vec![("COGWHEEL_OWN_HOSTS", host)], ..Setup::default() }).await;
    let model = |url: &str| resource("Model", "inside", json!({"provider": "openai", "model": "any", "baseUrl": url}));
    assert!(cluster.apply(&model(&url)).await.stderr.contains(REFUSAL));

    let alias = url.replace("127.0.0.1", "localhost");
    let far = json!({"description": "Knows.", "remote": {"protocol": "a2a", "url": alias}});
    for yaml in [model(&alias), resource("Agent", "inside", json!({"model": "inside"})), resource("Agent", "far", far)]
    {
        cluster.apply(&yaml).await.success();
    }
    let failed = cluster.api.ended(&cluster.api.send_to("inside", "Hello").await).await;
    assert!(failed["status"] == "failed" && failed.to_string().contains(REFUSAL), "{failed}");

    let mut asker = crate::sub_agents::boss();
    asker["agents"] = json!(["far"]);
    cluster.apply(&resource("Agent", "asker", asker)).await.success();
    let asked = result_of(&cluster, "asker", "agent__far", json!({"text": "Hello"})).await;
    assert!(asked["status"] == "error" && asked.to_string().contains(REFUSAL), "{asked}");
}
