//! Controls, state commands and memory, as a client of the API sees them.

use serde_json::{Value, json};

use crate::harness::cluster::Cluster;
use crate::harness::resources::{AGENTS, bank_spec, charge, resource};

pub(crate) fn counter() -> (&'static str, Value) {
    let button = |label, op| json!({"label": label, "action": op, "payload": {"var": "count", "op": op, "initial": 5}});
    ("emit_actions", json!({"actions": [button("Up", "inc"), button("Down", "dec")]}))
}

fn menu() -> (&'static str, Value) {
    let main = json!({"content": "Welcome", "buttons": [{"label": "Settings", "action": "open", "go": "settings"}]});
    ("create_machine", json!({"id": "nav", "initial": "main", "states": {"main": main, "settings": {}}}))
}

/// Has the model make these calls, and gives the run's result.
async fn show(cluster: &Cluster, agent: &str, calls: &[(&str, Value)]) -> Value {
    let run = cluster.api.send_to(agent, "Show it.").await;
    cluster.model.request().await.call_all(calls);
    assert_eq!(cluster.model.answering("Here.", cluster.api.response(&run)).await, "Here.");
    cluster.api.result(&run).await
}

async fn click(cluster: &Cluster, agent: &str, action: &str) -> Value {
    cluster.api.ended(&cluster.api.send_to(agent, &format!("ACTION: {action}")).await).await
}

/// Sends a message, and gives what the model was asked and the run's id.
async fn prompt_for(cluster: &Cluster, message: Value, reply: Value) -> (String, String) {
    let run = cluster.api.send_with(message).await;
    let request = cluster.model.request().await;
    let prompt = request.prompt();
    request.plan(reply);
    cluster.api.response(&run).await;
    (prompt, run)
}

fn label_values(holder: &Value) -> Value {
    let controls = holder["controls"].as_array().unwrap().iter();
    controls.filter(|control| control["type"] == "label").map(|label| label["value"].clone()).collect()
}

#[tokio::test]
async fn clicks_need_no_model_and_controls_survive_a_crash() {
    let mut cluster = Cluster::start().await;
    for agent in AGENTS {
        assert_eq!(label_values(&show(&cluster, agent, &[counter(), menu()]).await), json!([5, "main"]));
        let requests = cluster.model.request_count();
        assert_eq!(click(&cluster, agent, "inc").await["response"], "count is now 6.");
        let moved = click(&cluster, agent, "open").await;
        assert_eq!(moved["response"], "nav is now in the state settings.");
        assert_eq!(cluster.api.traced(moved["run_id"].as_str().unwrap(), "machine_transition").await[0]["id"], "nav");
        assert_eq!((cluster.model.request_count(), &moved["usage"]["model_calls"]), (requests, &json!(0)));
    }

    cluster.runtimes[0].kill();
    cluster.runtimes[0].start_again().await;

    for agent in AGENTS {
        assert_eq!(label_values(&cluster.api.state(agent).await), json!([6, "settings"]));
        assert_eq!(label_values(&click(&cluster, agent, "inc").await), json!([7, "settings"]));
        assert_eq!(cluster.api.post("/api/clear", json!({"thread": agent})).await.json()["controls"], json!([]));
        assert_eq!(label_values(&show(&cluster, agent, &[counter()]).await), json!([5]));
    }
}

#[tokio::test]
async fn the_director_hears_of_a_dashboard_that_differs_and_the_controls_are_sent_again() {
    let cluster = Cluster::start().await;
    let controls = show(&cluster, "default", &[counter()]).await["controls"].clone();
    let report = async |dashboard: Value| {
        prompt_for(&cluster, json!({"text": "Look.", "dashboard": dashboard}), json!({"response": "Seen."})).await
    };

    assert!(!report(controls.clone()).await.0.contains("mismatch"));

    let (prompt, run) = report(json!([controls[0], controls[1], {"type": "button", "action": "ghost"}])).await;
    assert!(prompt.contains("Dashboard mismatch") && prompt.contains("ghost"), "{prompt}");
    assert!(prompt.contains("Missing on the screen: button \"Down\" (action \"dec\")\n"), "{prompt}");
    assert_eq!(cluster.api.traced(&run, "controls").await[0]["controls"], controls);
}

#[tokio::test]
async fn a_tool_server_changes_only_what_its_resource_allows() {
    let cluster = Cluster::start().await;
    let command = json!({
        "variables": {"paid": "in-full"},
        "controls": [{"type": "button", "label": "Receipt", "action": "receipt"}],
        "context": [{"key": "card", "text": "The card expires soon.", "persistent": true}],
    });
    for (allowed, expected) in [
        (json!([]), [false, false, false]),
        (json!(["controls"]), [false, true, false]),
        (json!(["variables", "context"]), [true, false, true]),
    ] {
        let mut spec = bank_spec(&cluster.bank);
        spec["stateCommands"] = allowed.clone();
        cluster.apply(&resource("ToolServer", "bank", spec)).await.success();
        cluster.api.post("/api/clear", json!({})).await.json();

        let run = cluster.api.send("Charge the customer.").await;
        cluster.model.request().await.call("bank__charge", charge());
        // With no content, code words the answer, so the context message has to outlast its run.
        cluster.bank.call().await.finish(json!({"content": [], "_meta": {"cogwheel.dev/state": command}}));
        let result = cluster.model.answering("Charged.", cluster.api.ended(&run)).await;
        let (prompt, _) = prompt_for(&cluster, json!({"text": "And?"}), json!({"response": "Nothing."})).await;

        let has_button = result["controls"] != json!([]);
        let changed = [prompt.contains("paid = \"in-full\""), has_button, prompt.contains("The card expires soon.")];
        assert_eq!(changed, expected, "{allowed}");
    }
}

#[tokio::test]
async fn a_new_fact_replaces_an_old_one() {
    let cluster = Cluster::start().await;
    let note = async |memory: Value| {
        prompt_for(&cluster, json!({"text": "Note this."}), json!({"response": "Noted.", "memory": memory})).await.0
    };
    note(json!({"user_name": "Ada", "facts": ["Lives in Ulm", "Likes tea"]})).await;

    assert!(note(json!({"facts": ["Lives in Bonn"], "forget": ["lives in Ulm."]})).await.contains("Lives in Ulm"));

    let prompt = note(json!({})).await;
    assert!(prompt.contains("Lives in Bonn") && !prompt.contains("Ulm"), "{prompt}");
    let memory = &cluster.api.state("default").await["memorizer"];
    assert_eq!((&memory["user_name"], &memory["facts"]), (&json!("Ada"), &json!(["Likes tea", "Lives in Bonn"])));
}
