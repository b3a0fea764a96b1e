//! A release crashed with runs in every state. This one opens its database, and finishes them.

use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::fixture::{Deployment, Storage};
use super::{RELEASES, folder, updated_release};
use crate::controls::counter;
use crate::harness::api::column;
use crate::harness::model::Request;
use crate::harness::postgres::Database;
use crate::harness::release::Release;
use crate::harness::resources::{PROMPT, charge};
use crate::harness::wait;

const API_KEY: &str = "key-of-the-scripted-model";
const NOTE: &str = "Åsa pays on Fridays.";
const PICTURE: &[u8] = b"\x89PNG\r\n\x1a\n and no more";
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
    /// For an approval, with a note for the memory that is not merged yet.
    waiting: String,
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
    if let Some(writer) = updated_release() {
        let (release, storage) = (folder().join(writer.name()), empty_storage().await);
        let runs = crash_with_runs(writer, &storage).await;
        storage.save(&release).await;
        std::fs::write(runs_file(&release, &storage), serde_json::to_string_pretty(&runs).unwrap() + "\n").unwrap();
    }
    for release in RELEASES {
        println!("The release is {release:?}.");
        let (release, storage) = (folder().join(release.name()), empty_storage().await);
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

async fn crash_with_runs(release: Release, storage: &Storage) -> Runs {
    // Made first, so that they are dropped after the crash.
    let (mut unfinished_answer, _unfinished_call);
    let Deployment { api, model, bank, .. } = &Deployment::start(release, storage).await;
    api.post("/api/apply", json!({"resources": resources(storage)})).await.json();

    let finished = api.send_with(first_message()).await;
    let step = json!({"tool": "bank__get_customer", "args": {"name": "Åsa"}});
    model.request().await.plan(json!({"tool_sequence": [step], "memory": {"facts": ["Åsa is a customer"]}}));
    model.request().await.answer("She is c-17.");
    api.response(&finished).await;

    let note = json!({"name": "note.txt", "media_type": "text/plain", "data": BASE64_STANDARD.encode(NOTE)});
    let picture = json!({"name": "dot.png", "media_type": "image/png", "data": BASE64_STANDARD.encode(PICTURE)});
    let shown = api.send_with(json!({"text": "Count these.", "thread": "shown", "attachments": [note, picture]})).await;
    model.request().await.call_all(&[counter(), ("bank__echo", json!({"value": 1, "rows": [{"n": 1}, {"n": 2}]}))]);
    model.request().await.answer("Here.");
    api.response(&shown).await;
    api.ask(json!({"text": "ACTION: inc", "thread": "shown"})).await;

    let answering = api.send_to("looper", "Tell a story.").await;
    unfinished_answer = model.request().await;
    unfinished_answer.say("Once upon");
    let queued = api.send_to("looper", "And another.").await;

    let charging = api.send_to("default", "Charge her.").await;
    model.request().await.call("bank__charge", charge());
    _unfinished_call = bank.call().await;

    let waiting = api.send_to("careful", "Look her up.").await;
    let step = json!({"tool": "vault__get_customer", "args": {"name": "Åsa"}});
    model.request().await.plan(json!({"tool_sequence": [step], "memory": {"facts": ["Asks about Åsa"]}}));
    wait::until("the run to wait", async || api.result(&waiting).await["status"] == "waiting").await;

    Runs { written_at: Timestamp::now(), finished, answering, queued, charging, waiting }
}

async fn finish(storage: &Storage, runs: &Runs) {
    let Deployment { api, model, bank, .. } = &Deployment::start(Release::Current, storage).await;
    let answer = |request: Request| {
        assert_eq!(request.header("authorization"), format!("Bearer {API_KEY}"), "the sealed key was lost");
        let remembers = ["She is c-17.", "Åsa is a customer"].iter().all(|text| request.prompt().contains(text));
        let has_files = [NOTE, &BASE64_STANDARD.encode(PICTURE)].iter().all(|it| request.body.to_string().contains(it));
        request.answer(match (remembers, has_files) {
            (true, _) => "I remember.",
            (_, true) => "I see them.",
            _ => "Done.",
        });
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

        let state = api.state("shown").await;
        assert_eq!(column(&state["controls"], "type"), ["table", "label", "button", "button"]);
        assert_eq!(state["controls"][0]["data"], json!([{"n": 1}, {"n": 2}]));
        assert_eq!(column(&state["messages"][0]["attachments"], "name"), ["note.txt", "dot.png"]);
        assert_eq!(api.ask(json!({"text": "ACTION: inc", "thread": "shown"})).await, "count is now 7.");
        assert_eq!(api.ask(json!({"text": "What did I send?", "thread": "shown"})).await, "I see them.");

        // The file may have outlived the approval, which then has to be denied.
        let is_open = Timestamp::now() < runs.written_at + APPROVAL_TIMEOUT - SignedDuration::from_mins(5);
        if is_open {
            let call = column(&api.result(&runs.waiting).await["pending"], "call_id").remove(0);
            let decision = json!({"call_id": call, "decision": "approve"});
            api.post(&format!("/api/runs/{}/decisions", runs.waiting), decision).await.json();
        }
        let events = api.events(&runs.waiting).await;
        assert_eq!(events.result()["status"], "done");
        assert_eq!(events.result()["memorizer"]["facts"], json!(["Asks about Åsa"]));
        assert_eq!(events.only("tool_result")["status"], if is_open { "ok" } else { "denied" });
        assert_eq!(bank.count("get_customer"), usize::from(is_open));
    };
    model.responding(answer, checks).await;
}
