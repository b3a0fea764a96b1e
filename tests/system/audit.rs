//! The audit log.

use serde_json::{Value, json};

use crate::harness::api::{Api, column};
use crate::harness::cluster::{Cluster, token};
use crate::harness::resources::{charge, resource};
use crate::harness::wait;

const PRIVATE: &str = "my-card-is-4111";

/// Oldest first, read in pages of three.
async fn records(api: &Api) -> Vec<Value> {
    let (mut records, mut path) = (Vec::new(), "/api/audit?limit=3".to_owned());
    loop {
        let page = api.get(&path).await.json();
        records.extend(page["items"].as_array().unwrap().clone());
        let Some(cursor) = page["next_cursor"].as_str() else { return records.into_iter().rev().collect() };
        path = format!("/api/audit?limit=3&cursor={cursor}");
    }
}

/// A run of `api`'s that waits for an admin, and its call.
async fn held_charge(cluster: &Cluster, api: &Api) -> (String, String) {
    let bank = json!({"url": cluster.bank.url(), "tools": [{"name": "charge", "approval": "admin"}]});
    cluster.apply(&resource("ToolServer", "bank", bank)).await.success();
    let run = api.send_with(json!({"text": PRIVATE, "thread": PRIVATE})).await;
    cluster.model.request().await.call("bank__charge", charge());
    let call =
        wait::find("the run to wait", async || column(&api.result(&run).await["pending"], "call_id").pop()).await;
    (run, call)
}

#[tokio::test]
async fn it_tells_who_did_what_without_any_text_and_outlives_the_thread() {
    let cluster = Cluster::start().await;
    let (admin, alice) = (&cluster.api, &cluster.api_as(token::ALICE));
    let before = records(admin).await.len();
    let (run, call) = held_charge(&cluster, alice).await;
    let (decisions, denial) =
        (format!("/api/runs/{run}/decisions"), json!({"call_id": call, "decision": "deny", "reason": PRIVATE}));
    alice.post(&decisions, denial.clone()).await.problem(403);
    admin.result(&run).await;
    admin.post(&decisions, denial).await.json();
    admin.post(&decisions, json!({"call_id": call, "decision": "approve"})).await.problem(409);
    for thread in [PRIVATE, "one that never was"] {
        alice.post("/api/clear", json!({"thread": thread})).await.json();
    }
    assert_eq!(alice.delete(&format!("/api/threads/{PRIVATE}")).await.status, 204);
    let browser = alice.with_header("x-cogwheel-console", "1").with_header("sec-fetch-site", "same-origin");
    assert_eq!(browser.post("/console/sign-in", json!({"token": token::ALICE})).await.status, 204);
    let extra = resource("Agent", "extra", json!({"model": "main"}));
    for _ in 0..2 {
        cluster.apply(&extra).await.success();
    }
    cluster.run(&["delete", "agent", "extra"]).await.success();

    let all = records(admin).await;
    let line = |it: &Value| {
        ["identity", "action", "target", "detail"].map(|field| it[field].as_str().unwrap_or("-")).join(" ")
    };
    let mut lines: Vec<_> = all[before..].iter().map(line).collect();
    // A look is recorded once in each hour of the clock, and one may have begun just now.
    lines.dedup_by(|a, b| a == b && a.contains("run.opened"));
    let root = all[0]["identity"].as_str().unwrap();
    let expected = [
        format!("{root} resource.updated ToolServer/bank -"),
        format!("{root} run.opened run/{run} alice"),
        format!("{root} call.denied call/{call} bank__charge"),
        "alice thread.cleared thread/1 -".into(),
        "alice thread.deleted thread/1 -".into(),
        "alice console.signed_in console token".into(),
        format!("{root} resource.created Agent/extra -"),
        format!("{root} resource.deleted Agent/extra -"),
    ];
    assert_eq!(lines, expected);
    assert!(all.len() <= before + expected.len() + 1);

    let log = cluster.runtimes[0].log();
    let logged = log.lines().filter_map(|line| line.split_once("cogwheel_runtime::audit: "));
    let logged: Vec<_> = logged.map(|(_, json)| line(&json.parse().unwrap())).collect();
    assert_eq!(logged, all.iter().map(line).collect::<Vec<_>>());
    assert!(!log.contains(PRIVATE));

    assert!(cluster.run(&["get", "audit"]).await.success().contains("call.denied"));
    alice.get("/api/audit").await.problem(403);
    assert_eq!(records(&cluster.api_as(token::OTHER_ADMIN)).await, [Value::Null; 0]);
}

#[tokio::test]
async fn nothing_is_decided_erased_opened_or_changed_without_its_record() {
    let cluster = Cluster::start().await;
    let (admin, alice) = (&cluster.api, &cluster.api_as(token::ALICE));
    let (run, call) = held_charge(&cluster, admin).await;
    let others = alice.send("Hello.").await;
    let database = cluster.database.client().await;
    database.batch_execute("alter table cogwheel.audit add check (action::int > 0) not valid").await.unwrap();

    admin
        .post(&format!("/api/runs/{run}/decisions"), json!({"call_id": call, "decision": "approve"}))
        .await
        .problem(500);
    admin.post("/api/clear", json!({"thread": PRIVATE})).await.problem(500);
    admin.get(&format!("/api/result?run_id={others}")).await.problem(500);
    cluster.run(&["delete", "toolserver", "bank"]).await.failure();

    assert_eq!(column(&admin.result(&run).await["pending"], "call_id"), [call]);
    cluster.run(&["get", "toolserver", "bank"]).await.success();
}
