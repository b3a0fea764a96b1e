//! Text that databases, event streams and JSON tend to mangle either round-trips or is refused before it is accepted.

use reqwest::{Method, StatusCode};
use serde_json::json;

use crate::harness::api::{Api, column};
use crate::harness::bank::Bank;
use crate::harness::cluster::Cluster;
use crate::harness::dev::Dev;
use crate::harness::model::Model;
use crate::harness::resources::AGENTS;

const AWKWARD: &str =
    "nul\0 \\u0000 \u{1b}[31m \r\n\ndata: {}\n\n \u{2028}\u{feff}\u{202e} '; -- %s {{x}} 🏯 e\u{301}.";

async fn it_round_trips_through_every_part_of_a_run(api: &Api, model: &Model, bank: &Bank) {
    for agent in AGENTS {
        let run = api.send_to(agent, AWKWARD).await;
        let request = model.request().await;
        assert!(request.prompt().contains(AWKWARD));
        request.call("bank__get_balance", json!({"customer": AWKWARD}));
        let call = bank.call().await;
        assert_eq!(call.execution.args["customer"], AWKWARD);
        call.fail(AWKWARD);
        model.request().await.call("bank__echo", json!({"value": {AWKWARD: AWKWARD}}));
        model.request().await.answer(AWKWARD);

        let events = api.events(&run).await;
        assert_eq!(events.result()["response"], AWKWARD);
        assert_eq!(events.named("tool_call")[1]["args"], json!({"value": {AWKWARD: AWKWARD}}));
        assert_eq!(events.named("tool_result")[0]["content"], AWKWARD);
        assert_eq!(api.history(agent).await, [AWKWARD, AWKWARD]);

        let refused = api.send_to(agent, "Again.").await;
        model.request().await.refuse(StatusCode::FORBIDDEN, AWKWARD);
        assert_eq!(api.events(&refused).await.result()["status"], "failed");
        let next = api.send_to(agent, "And again.").await;
        model.answering("Fine.", api.response(&next)).await;
    }
}

#[tokio::test]
async fn it_round_trips_on_postgres() {
    let Cluster { api, model, bank, .. } = &Cluster::start().await;
    it_round_trips_through_every_part_of_a_run(api, model, bank).await;
}

#[tokio::test]
async fn it_round_trips_on_sqlite() {
    let Dev { api, model, bank, .. } = &Dev::start().await;
    it_round_trips_through_every_part_of_a_run(api, model, bank).await;
}

#[tokio::test]
async fn an_odd_thread_name_works_everywhere_or_is_refused() {
    let Cluster { api, model, .. } = &Cluster::start().await;
    for name in ["a/b?c=d#e&f", "東京 🏯", "%00", "'; --", "nul\0", "line\nbreak"] {
        let reply = api.post("/api/send", json!({"text": "Hello.", "thread": name})).await;
        if name.contains(char::is_control) && reply.status == 400 {
            continue;
        }
        model.answering("Hi.", api.response(&reply.run_id())).await;
        let encoded: String = name.bytes().map(|byte| format!("%{byte:02X}")).collect();
        assert_eq!(api.history(&encoded).await, ["Hello.", "Hi."]);
        assert_eq!(column(&api.get("/api/threads").await.json()["items"], "name"), [name]);
        assert_eq!(api.delete(&format!("/api/threads/{encoded}")).await.status, 204);
    }
    assert_eq!(api.get("/api/threads").await.json()["items"], json!([]));
}

#[tokio::test]
async fn what_is_not_text_is_refused() {
    let Cluster { api, .. } = &Cluster::start().await;
    for body in [&br#"{"text": "half a pair \ud83c"}"#[..], b"{\"text\": \"latin-1 \xe9\"}"] {
        api.request(Method::POST, "/api/send", body).await.problem(400);
    }
    let no_such_agent = api.post("/api/send", json!({"text": "Hello.", "agent": "nul\0"})).await;
    assert!(no_such_agent.status.is_client_error(), "{no_such_agent:?}");
    for path in ["/api/state?thread=%00", "/api/runs?thread=%00", "/api/result?run_id=%00", "/api/graph?agent=%00"] {
        let reply = api.get(path).await;
        assert!(!reply.status.is_server_error(), "{reply:?}");
    }
}
