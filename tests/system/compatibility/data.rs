//! A release crashed with runs in every state. This one opens its database, and finishes them.

use std::path::Path;

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::fixture::{Deployment, Storage};
use super::{RELEASES, folder, is_updating};
use crate::harness::api::column;
use crate::harness::model::Request;
use crate::harness::postgres::Database;
use crate::harness::resources::{PROMPT, charge};
use crate::harness::wait;

const API_KEY: &str = "key-of-the-scripted-model";
/// The longest that an Agent may set.
const APPROVAL_TIMEOUT: SignedDuration = SignedDuration::from_hours(365 * 24);

#[derive(Serialize, Deserialize)]
struct Runs {
    written_at: Timestamp,
    finished: String,
    /// In the middle of its answer, with `queued` behind it.
    answering: String,
    queued: String,
    /// In the middle of a call that is not safe to repeat.
    charging: String,
    /// For an approval, if the release had them.
    waiting: Option<String>,
}

#[tokio::test]
async fn the_runs_in_a_sqlite_file_are_finished() {
    check_releases(async || Storage::Sqlite(tempfile::tempdir().unwrap())).await;
}

#[tokio::test]
async fn the_runs_in_a_postgres_dump_are_finished() {
    check_releases(async || Storage::Postgres(Database::create().await)).await;
}

async fn check_releases(empty_storage: impl AsyncFn() -> Storage) {
    let runs_file = |release: &Path, storage: &Storage| release.join(format!("{}-runs.json", storage.name()));
    if is_updating() {
        let (release, storage) = (folder().join("current"), empty_storage().await);
        let runs = crash_with_runs(&storage).await;
        storage.save(&release).await;
        std::fs::write(runs_file(&release, &storage), serde_json::to_string_pretty(&runs).unwrap() + "\n").unwrap();
    }
    for release in RELEASES {
        println!("The release is {release}.");
        let (release, storage) = (folder().join(release), empty_storage().await);
        storage.restore(&release).await;
        let runs = serde_json::from_slice(&std::fs::read(runs_file(&release, &storage)).unwrap()).unwrap();
        finish(&storage, &runs).await;
    }
}

fn resources(storage: &Storage) -> Vec<Value> {
    let resource = |kind, name, spec| json!({"apiVersion": "cogwheel.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec});
    let [model, bank] = storage.addresses();
    let model = json!({"provider": "openai", "model": "m", "baseUrl": format!("http://{model}/v1"), "apiKey": API_KEY});
    let (url, seconds) = (format!("http://{bank}/mcp"), APPROVAL_TIMEOUT.as_secs());
    let agent = |graph| json!({"model": "main", "prompt": PROMPT, "graph": graph, "toolServers": ["bank"]});
    vec![
        resource("Model", "main", model),
        resource("ToolServer", "bank", json!({"url": url})),
        resource("Agent", "default", agent("director-drives")),
        resource("Agent", "looper", agent("tool-loop")),
        resource("ToolServer", "vault", json!({"url": url, "tools": [{"name": "*", "approval": "ask"}]})),
        resource(
            "Agent",
            "careful",
            json!({"model": "main", "toolServers": ["vault"], "approvalTimeoutSeconds": seconds}),
        ),
    ]
}

fn first_message() -> Value {
    json!({"text": "Who is Åsa?", "thread": "finished", "idempotency_key": "first"})
}

async fn crash_with_runs(storage: &Storage) -> Runs {
    // Made first, so that they are dropped after the crash.
    let (mut unfinished_answer, _unfinished_call);
    let Deployment { api, model, bank, .. } = &Deployment::start(storage).await;
    api.post("/api/apply", json!({"resources": resources(storage)})).await.json();

    let finished = api.send_with(first_message()).await;
    let step = json!({"tool": "bank__get_customer", "args": {"name": "Åsa"}});
    model.request().await.plan(json!({"tool_sequence": [step], "memory": {"facts": ["Åsa is a customer"]}}));
    model.request().await.answer("She is c-17.");
    api.response(&finished).await;

    let answering = api.send_to("looper", "Tell a story.").await;
    unfinished_answer = model.request().await;
    unfinished_answer.say("Once upon");
    let queued = api.send_to("looper", "And another.").await;

    let charging = api.send_to("default", "Charge her.").await;
    model.request().await.call("bank__charge", charge());
    _unfinished_call = bank.call().await;

    let waiting = api.send_to("careful", "Look her up.").await;
    model.request().await.call("vault__get_customer", json!({"name": "Åsa"}));
    wait::until("the run to wait", async || api.result(&waiting).await["status"] == "waiting").await;

    Runs { written_at: Timestamp::now(), finished, answering, queued, charging, waiting: Some(waiting) }
}

async fn finish(storage: &Storage, runs: &Runs) {
    let Deployment { api, model, bank, .. } = &Deployment::start(storage).await;
    let answer = |request: Request| {
        assert_eq!(request.header("authorization"), format!("Bearer {API_KEY}"), "the sealed key was lost");
        let remembers = ["She is c-17.", "Åsa is a customer"].iter().all(|text| request.prompt().contains(text));
        request.answer(if remembers { "I remember." } else { "Done." });
    };
    let checks = async {
        let events = api.events(&runs.finished).await;
        assert_eq!(events.result()["response"], "She is c-17.");
        assert_eq!(events.only("tool_result")["status"], "ok");
        assert_eq!(api.send_with(first_message()).await, runs.finished);
        assert_eq!(api.ask(json!({"text": "Who?", "thread": "finished"})).await, "I remember.");

        assert_eq!(api.events(&runs.answering).await.only("output_reset")["reason"], "lost");
        api.response(&runs.queued).await;
        assert_eq!(api.history("looper").await, ["Tell a story.", "Done.", "And another.", "Done."]);

        let events = api.events(&runs.charging).await;
        assert_eq!(events.result()["status"], "done");
        assert_eq!((&events.only("tool_result")["status"], bank.count("charge")), (&json!("unknown"), 0));

        if let Some(run) = &runs.waiting {
            // The file may have outlived the approval, which then has to be denied.
            let is_open = Timestamp::now() < runs.written_at + APPROVAL_TIMEOUT - SignedDuration::from_mins(5);
            if is_open {
                let call = column(&api.result(run).await["pending"], "call_id").remove(0);
                api.post(&format!("/api/runs/{run}/decisions"), json!({"call_id": call, "decision": "approve"}))
                    .await
                    .json();
            }
            let events = api.events(run).await;
            assert_eq!(events.result()["status"], "done");
            assert_eq!(events.only("tool_result")["status"], if is_open { "ok" } else { "denied" });
            assert_eq!(bank.count("get_customer"), usize::from(is_open));
        }
    };
    model.responding(answer, checks).await;
}
