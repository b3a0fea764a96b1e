//! An agent uses `cogwheel tools browser`. The tools themselves are tested in their crate.

#[path = "../../services/tools/browser/src/tests/site.rs"]
#[expect(dead_code, reason = "the crate's tests use the rest")]
pub(crate) mod site;

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};
use site::{EMAIL, PASSWORD, Site};

use crate::files::download;
use crate::harness::cluster::{Cluster, Setup};
use crate::harness::process::{cogwheel, run};
use crate::harness::resources::resource;
use crate::harness::service::Service;
use crate::harness::wait;

fn step(tool: &str, mut args: Value) -> Value {
    args["within_seconds"] = 60.into();
    json!({"tool": format!("web__{tool}"), "args": args})
}

#[tokio::test]
async fn an_agent_places_one_order_across_a_runtime_kill() {
    let site = Site::start().await;
    let flags = ["tools", "browser", "--allow-host", &site.address.to_string(), "--page-timeout", "120"];
    let browser = Service::start("browser", cogwheel(&flags)).await;
    let mut cluster = Cluster::with_runtimes(2).await;
    let server = json!({"url": format!("{}/mcp", browser.api.url), "tools": [{"name": "*", "timeoutSeconds": 300}]});
    let agent = json!({"model": "main", "toolServers": ["web"]});
    cluster.apply(&(resource("ToolServer", "web", server) + &resource("Agent", "shopper", agent))).await.success();

    site.hold(true);
    let run = cluster.api.send_to("shopper", "Buy what is in my basket.").await;
    let placed = json!({"exists": "role=heading text='Order placed'"});
    cluster.model.request().await.plan(json!({"tool_sequence": [
        step("navigate", json!({"url": site.url("/sign-in")})),
        step("type", json!({"selector": "name=Email", "text": EMAIL})),
        step("type", json!({"selector": "name=Password", "text": PASSWORD, "submit": true})),
        step("click", json!({"selector": "role=checkbox", "expect": {"is_checked": "role=checkbox"}})),
        step("click", json!({"selector": "text='Place order'", "expect": placed})),
        step("finish", json!({"predicate": placed})),
    ]}));

    // The shop has the order and has not answered: the moment at which starting over would order twice.
    wait::expect_within(std::time::Duration::from_mins(3), "the order", site.requested("/orders")).await;
    let killed = cluster.kill_owner().await;
    assert_ne!(cluster.owner().await, killed);
    site.hold(false);

    let report = cluster.model.request().await;
    assert!(report.node() == "interpreter" && report.prompt().contains("The task is done."), "{}", report.prompt());
    report.answer("The order is placed.");
    assert_eq!(cluster.api.response(&run).await, "The order is placed.");
    assert_eq!(site.orders().len(), 1);

    let results = cluster.api.traced(&run, "tool_result").await;
    let verdicts: Vec<_> = results.iter().map(|result| &result["structured"]["step"]["verdict"]).collect();
    assert_eq!(verdicts, ["unverified", "unverified", "unverified", "passed", "passed", "passed"]);
}

#[tokio::test]
async fn a_failed_check_stops_the_plan() {
    let site = Site::start().await;
    let cluster = Cluster::with(Setup { proxy_flags: &["--allow-commands"], ..Setup::default() }).await;
    let server = json!({"builtin": "browser", "args": ["--allow-host", site.address.to_string()]});
    let agent = json!({"model": "main", "toolServers": ["web"]});
    cluster.apply(&(resource("ToolServer", "web", server) + &resource("Agent", "editor", agent))).await.success();

    let run = cluster.api.send_to("editor", "Save, and fetch the receipt.").await;
    let save = json!({"selector": "text=Save", "expect": {"exists": "text=Saved"}, "within_seconds": 1});
    cluster.model.request().await.plan(json!({"tool_sequence": [
        step("navigate", json!({"url": site.url("/hazards")})),
        {"tool": "web__click", "args": save},
        step("click", json!({"selector": "text=Receipt"})),
    ]}));

    let again = cluster.model.request().await;
    assert!(again.node() == "director" && again.prompt().contains("did not change"), "{}", again.prompt());
    again.answer("The page would not save.");
    cluster.api.ended(&run).await;
    assert!(!site.requests().contains(&"/receipt".to_owned()));
}

#[tokio::test]
async fn a_screenshot_reaches_the_model_and_the_user() {
    let site = Site::start().await;
    let cluster = Cluster::with(Setup { proxy_flags: &["--allow-commands"], ..Setup::default() }).await;
    let server = json!({"builtin": "browser", "args": ["--allow-host", site.address.to_string()]});
    let agent = json!({"model": "main", "toolServers": ["web"]});
    cluster.apply(&(resource("ToolServer", "web", server) + &resource("Agent", "viewer", agent))).await.success();

    let run = cluster.api.send_to("viewer", "Show me the page.").await;
    let steps =
        [step("navigate", json!({"url": site.url("/sign-in")})), json!({"tool": "web__screenshot", "args": {}})];
    cluster.model.request().await.plan(json!({"tool_sequence": steps}));
    let report = cluster.model.request().await;
    let sent = report.body.to_string();
    report.answer("Here it is.");
    let (headers, jpeg) = download(&cluster.api, &cluster.api.ended(&run).await["files"][0]["url"]).await;
    assert_eq!(headers["content-type"], "image/jpeg");
    assert!(sent.contains(&format!("data:image/jpeg;base64,{}", BASE64_STANDARD.encode(jpeg))));
}

#[tokio::test]
async fn without_chromium_the_server_says_how_to_get_it() {
    let mut command = cogwheel(&["tools", "browser", "--chromium", "chromium"]);
    command.env("PATH", "/nowhere");
    assert!(run(command).await.failure().contains("apt-get install chromium"));
}
