//! What tools return as files, and tables as files: on their way to models and to users, and when they are erased.

use base64::prelude::{BASE64_STANDARD, Engine};
use reqwest::StatusCode;
use reqwest::header::HeaderMap;
use serde_json::{Value, json};

use crate::harness::api::{Api, column, http_client};
use crate::harness::cluster::{Cluster, SHORT_LEASE, Setup, token};
use crate::harness::model::Request;
use crate::harness::release::Release;
use crate::harness::resources::{AGENTS, model_spec, resource};
use crate::sub_agents::{boss, delegate};

pub(crate) const PNG: &[u8] = b"\x89PNG\r\n\x1a\n pixels-of-the-chart";
const PDF: &[u8] = b"%PDF-1.7 pages-of-the-report";

pub(crate) fn image(data: &[u8]) -> Value {
    json!({"type": "image", "mimeType": "image/png", "data": BASE64_STANDARD.encode(data)})
}

fn blob(name: &str, media_type: &str, data: &[u8]) -> Value {
    let resource =
        json!({"uri": format!("file:///out/{name}"), "mimeType": media_type, "blob": BASE64_STANDARD.encode(data)});
    json!({"type": "resource", "resource": resource})
}

fn shows(request: &Request, data: &[u8]) -> bool {
    request.body.to_string().contains(&BASE64_STANDARD.encode(data))
}

/// Has the model call a tool that returns `content`, and gives the request that follows.
async fn after_result(cluster: &Cluster, content: &[Value]) -> Request {
    cluster.model.request().await.call("bank__get_rate", json!({}));
    cluster.bank.call().await.finish(json!({"content": content}));
    cluster.model.request().await
}

/// A whole turn in the thread of `agent`, and its result.
async fn turn_with(cluster: &Cluster, api: &Api, agent: &str, content: &[Value]) -> Value {
    let run = api.send_to(agent, "Make them.").await;
    after_result(cluster, content).await.answer("Here.");
    api.ended(&run).await
}

/// With no token.
pub(crate) async fn download(api: &Api, path: &Value) -> (HeaderMap, Vec<u8>) {
    let response = http_client().get(format!("{}{}", api.url, path.as_str().unwrap())).send().await.unwrap();
    assert_eq!(response.status(), StatusCode::OK, "{path}");
    (response.headers().clone(), response.bytes().await.unwrap().into())
}

/// Those of the rows that hold `text`.
async fn tables_holding(cluster: &Cluster, text: &str) -> Vec<String> {
    let dump = cluster.database.dump().await;
    dump.lines().filter(|row| row.contains(text)).map(|row| row.split(' ').next().unwrap().to_owned()).collect()
}

#[tokio::test]
async fn a_tools_image_and_pdf_reach_the_model_through_a_takeover_and_in_the_next_turn() {
    for agent in AGENTS {
        let mut cluster = Cluster::with_runtimes(2).await;
        let audio = json!({"type": "audio", "mimeType": "audio/wav", "data": BASE64_STANDARD.encode("RIFF sound")});
        let run = cluster.api.send_to(agent, "Make them.").await;
        let _lost = after_result(&cluster, &[image(PNG), blob("report.pdf", "application/pdf", PDF), audio]).await;
        cluster.kill_owner().await;
        let request = cluster.model.request().await;
        assert_eq!([PNG, PDF, b"RIFF sound"].map(|data| shows(&request, data)), [true, true, false], "{agent}");
        assert!(request.body.to_string().contains("audio-3.wav, audio/wav, 10 bytes"), "{}", request.body);
        request.answer("Here.");
        let files = cluster.api.ended(&run).await["files"].take();
        assert_eq!(column(&files, "name"), ["image.png", "report.pdf", "audio-3.wav"]);
        assert_eq!(download(&cluster.api, &files[1]["url"]).await.1, PDF);
        assert_eq!(tables_holding(&cluster, "pixels-of-the-chart").await, ["blobs"]);

        let run = cluster.api.send_to(agent, "And its colour?").await;
        let request = cluster.model.request().await;
        assert!(shows(&request, PNG) && shows(&request, PDF), "{}", request.body);
        request.answer("Blue.");
        assert_eq!(cluster.api.ended(&run).await["files"], json!([]));
        let messages = cluster.api.state(agent).await["messages"].take();
        assert_eq!(column(&messages[1]["files"], "id"), column(&files, "id"));
        assert_eq!(download(&cluster.api, &messages[1]["files"][0]["url"]).await.1, PNG);
    }
}

#[tokio::test]
async fn a_model_that_cannot_read_a_file_is_told_of_it_and_the_user_still_gets_it() {
    let cluster = Cluster::start().await;
    let mut spec = model_spec(&cluster.model);
    spec["attachments"] = json!(["pdf"]);
    cluster.apply(&resource("Model", "main", spec)).await.success();
    let run = cluster.api.send("Make them.").await;
    let request = after_result(&cluster, &[image(PNG), blob("fake.pdf", "application/pdf", b"<html>")]).await;
    assert!(!shows(&request, PNG) && !shows(&request, b"<html>"), "{}", request.body);
    assert!(request.prompt().contains(&format!("image.png, image/png, {} bytes", PNG.len())), "{}", request.prompt());
    request.answer("Here.");
    let files = cluster.api.ended(&run).await["files"].take();
    assert_eq!(column(&files, "media_type"), ["image/png", "application/octet-stream"]);
}

#[tokio::test]
async fn a_file_that_the_provider_refuses_fails_no_turn_and_hides_no_later_file() {
    let (cluster, broken) = (Cluster::start().await, b"\x89PNG and nothing that decodes");
    for agent in AGENTS {
        let picky = async |mut request: Request| {
            while shows(&request, broken) {
                request.refuse(StatusCode::BAD_REQUEST, "Could not process image");
                request = cluster.model.request().await;
            }
            request
        };
        let run = cluster.api.send_to(agent, "Make it.").await;
        let request = picky(after_result(&cluster, &[image(broken)]).await).await;
        assert!(request.prompt().contains("cannot be shown"), "{}", request.prompt());
        request.answer("I cannot see it.");
        assert_eq!(cluster.api.response(&run).await, "I cannot see it.");

        let run = cluster.api.send_to(agent, "Again.").await;
        picky(cluster.model.request().await).await.call("bank__get_rate", json!({}));
        cluster.bank.call().await.finish(json!({"content": [image(PNG)]}));
        let request = picky(cluster.model.request().await).await;
        assert!(shows(&request, PNG), "{}", request.body);
        request.answer("Now I can.");
        assert_eq!(cluster.api.response(&run).await, "Now I can.");
    }
}

#[tokio::test]
async fn a_request_holds_only_the_latest_files() {
    let cluster = Cluster::start().await;
    let pictures: Vec<_> = (0..30).map(|number| [PNG, format!("{number:03}").as_bytes()].concat()).collect();
    let blocks: Vec<_> = pictures.iter().map(|picture| image(picture)).collect();
    let run = cluster.api.send_to("looper", "Film it.").await;
    after_result(&cluster, &blocks[..15]).await.call("bank__get_balance", json!({"customer": "c-17"}));
    cluster.bank.call().await.finish(json!({"content": blocks[15..]}));
    let request = cluster.model.request().await;
    let shown: Vec<_> = (0..30).filter(|number| shows(&request, &pictures[*number])).collect();
    assert_eq!(shown, Vec::from_iter(10..30));
    request.answer("Filmed.");
    assert_eq!(cluster.api.ended(&run).await["files"].as_array().unwrap().len(), 30);
}

#[tokio::test]
async fn a_file_is_served_as_data_and_only_to_those_who_may_have_it() {
    let cluster = Cluster::start().await;
    let (alice, page) = (cluster.api_as(token::ALICE), b"<p>A page.</p>");
    let content = [
        image(PNG),
        blob("a.html", "text/html", page),
        blob("a.svg", "image/svg+xml", page),
        blob("a.js", "text/javascript", page),
        blob("a.png", "image/png", page),
        blob("Gr%C3%B6%C3%9Fe%22%0D%0AX-Extra%3A%201.pdf", "application/pdf", PDF),
    ];
    let result = turn_with(&cluster, &alice, "looper", &content).await;
    let files = result["files"].as_array().unwrap();
    let mut served = Vec::new();
    for file in files {
        let (headers, data) = download(&alice, &file["url"]).await;
        assert_eq!(file["bytes"], data.len());
        assert_eq!(headers["x-content-type-options"], "nosniff");
        assert!(headers["content-security-policy"].to_str().unwrap().contains("sandbox"));
        assert!(!headers.contains_key("x-extra"));
        served.push(["content-type", "content-disposition"].map(|name| headers[name].to_str().unwrap().to_owned()));
    }
    assert!(served[0][0] == "image/png" && served[0][1].starts_with("inline;"), "{served:?}");
    for [media_type, disposition] in &served[1..5] {
        assert!(media_type == "application/octet-stream" && disposition.starts_with("attachment;"), "{served:?}");
    }
    assert!(served[5][1].ends_with("filename*=UTF-8''Gr%C3%B6%C3%9Fe___X-Extra_%201.pdf"), "{served:?}");

    let split = |url: &Value| url.as_str().unwrap().split_once('?').map(|(a, b)| (a.to_owned(), b.to_owned())).unwrap();
    let ((path, signature), (other_path, _)) = (split(&files[0]["url"]), split(&files[1]["url"]));
    let (events_path, events_signature) = split(&result["events_url"]);
    let nobody = &cluster.frontend.api;
    assert_eq!(alice.get(&path).await.status, StatusCode::OK);
    nobody.get(&path).await.problem(401);
    for (path, signature) in [(&other_path, &signature), (&events_path, &signature), (&path, &events_signature)] {
        assert_eq!(nobody.get(&format!("{path}?{signature}")).await.problem(401), "invalid_signature");
    }
    let bob = cluster.api_as(token::BOB);
    assert_eq!(bob.get(&path).await.problem(404), "run_not_found");
    let his_own = turn_with(&cluster, &bob, "looper", &[image(PNG)]).await;
    let through_his_run = path.replace(result["run_id"].as_str().unwrap(), his_own["run_id"].as_str().unwrap());
    assert_eq!(bob.get(&through_his_run).await.problem(404), "file_not_found");
}

#[tokio::test]
async fn a_sub_agents_files_come_up_and_those_of_a_failed_call_do_not() {
    let cluster = Cluster::start().await;
    cluster.apply(&resource("Agent", "boss", boss())).await.success();
    let run = cluster.api.send_to("boss", "Have it drawn.").await;
    delegate(&cluster, "looper").await;
    cluster.model.request().await.call("bank__get_rate", json!({}));
    cluster.bank.call().await.finish(json!({"content": [blob("error.pdf", "application/pdf", PDF)], "isError": true}));
    after_result(&cluster, &[image(PNG)]).await.answer("Drawn.");
    let parent = cluster.model.request().await;
    assert!(shows(&parent, PNG) && !shows(&parent, PDF), "{}", parent.body);
    parent.answer("Here.");
    let files = cluster.api.ended(&run).await["files"].take();
    assert_eq!(column(&files, "name"), ["image.png"]);
    assert_eq!(download(&cluster.api, &files[0]["url"]).await.1, PNG);
}

#[tokio::test]
async fn clear_and_delete_erase_files_and_attachments() {
    let cluster = Cluster::start().await;
    for deletes in [false, true] {
        let attachment = json!({"name": "a.pdf", "media_type": "application/pdf", "data": BASE64_STANDARD.encode(PDF)});
        let run = cluster.api.send_with(json!({"text": "Chart this.", "attachments": [attachment]})).await;
        after_result(&cluster, &[image(PNG)]).await.answer("Here.");
        let url = cluster.api.ended(&run).await["files"][0]["url"].take();
        assert_eq!(tables_holding(&cluster, "s-of-the-").await, ["blobs", "blobs"]);
        match deletes {
            true => assert!(cluster.api.delete("/api/threads/default").await.status.is_success()),
            false => _ = cluster.api.post("/api/clear", json!({})).await.json(),
        }
        cluster.frontend.api.get(url.as_str().unwrap()).await.problem(404);
        assert_eq!(tables_holding(&cluster, "s-of-the-").await, [""; 0]);
    }
}

#[tokio::test]
async fn attachments_that_the_previous_release_stored_in_an_entry_and_in_the_queue_reach_the_model() {
    let mut cluster = Cluster::with(Setup { runtime_flags: SHORT_LEASE, ..Setup::default() }).await;
    let switch = async |cluster: &mut Cluster, release| {
        cluster.runtimes[0].kill();
        cluster.runtimes[0].switch_to(release);
        cluster.runtimes[0].start_again().await;
    };
    let message = |media_type, data| {
        let attachment = json!({"name": "a", "media_type": media_type, "data": BASE64_STANDARD.encode(data)});
        let note = json!({"name": "b", "media_type": "text/plain", "data": BASE64_STANDARD.encode("A note.")});
        json!({"text": "Look.", "attachments": [note, attachment]})
    };
    switch(&mut cluster, Release::Previous).await;
    cluster.api.send_with(message("image/png", PNG)).await;
    let _lost = cluster.model.request().await;
    let queued = cluster.api.send_with(message("application/pdf", PDF)).await;

    switch(&mut cluster, Release::Current).await;
    for expected in [[true, false], [true, true]] {
        let request = cluster.model.request().await;
        assert_eq!([PNG, PDF].map(|data| shows(&request, data)), expected);
        request.answer("Seen.");
    }
    cluster.api.response(&queued).await;
    assert!(!tables_holding(&cluster, "pages-of-the-report").await.contains(&"journal".into()));
}

#[tokio::test]
async fn a_queued_message_holds_no_bytes() {
    let cluster = Cluster::start().await;
    cluster.api.send("Wait.").await;
    let first = cluster.model.request().await;
    let attachment = json!({"name": "a.png", "media_type": "image/png", "data": BASE64_STANDARD.encode(PNG)});
    let run = cluster.api.send_with(json!({"text": "Look.", "attachments": [attachment]})).await;
    assert_eq!(tables_holding(&cluster, "pixels-of-the-chart").await, ["blobs"]);
    first.answer("Waited.");
    let second = cluster.model.request().await;
    assert!(shows(&second, PNG));
    second.answer("Seen.");
    cluster.api.response(&run).await;
    assert_eq!(tables_holding(&cluster, "pixels-of-the-chart").await, ["blobs"]);
}

fn rows(count: usize, note: &str) -> Value {
    let rows: Vec<_> = (0..count).map(|number| json!({"n": number, "note": note})).collect();
    json!({"type": "text", "text": json!(rows).to_string()})
}

#[tokio::test]
async fn a_table_downloads_whole_and_stays_with_its_message() {
    let (cluster, long) = (Cluster::start().await, "x".repeat(3000));
    let first = turn_with(&cluster, &cluster.api, "default", &[rows(5000, "=1+1")]).await;
    let table = &first["controls"][0];
    assert!(table["truncated"] == true && table["data"].as_array().unwrap().len() <= 1000, "{table}");
    turn_with(&cluster, &cluster.api, "default", &[rows(2, &long)]).await;
    cluster.assert_next_message_works("default").await;

    let messages = cluster.api.state("default").await["messages"].take();
    assert_eq!((&messages[1]["tables"][0]["data"], messages[5].get("tables")), (&table["data"], None));
    let lines = (0..5000).map(|number| format!("{number},\"'=1+1\"\r\n"));
    let expected: String = ["\u{feff}\"n\",\"note\"\r\n".to_owned()].into_iter().chain(lines).collect();
    for url in [&first["csv_urls"][0], &messages[1]["csv_urls"][0]] {
        let (headers, csv) = download(&cluster.api, url).await;
        assert_eq!(headers["content-type"], "text/csv; charset=utf-8");
        assert!(csv == expected.as_bytes());
    }
    let (_, csv) = download(&cluster.api, &messages[3]["csv_urls"][0]).await;
    assert!(String::from_utf8(csv).unwrap().contains(&long));
    let beyond = format!("/api/runs/{}/tables/1", first["run_id"].as_str().unwrap());
    assert_eq!(cluster.api.get(&beyond).await.problem(404), "table_not_found");
}

#[tokio::test]
async fn the_command_line_lists_files_and_saves_them_over_nothing() {
    let (cluster, folder) = (Cluster::start().await, tempfile::tempdir().unwrap());
    let run = cluster.api.send("Make them.").await;
    cluster
        .model
        .request()
        .await
        .call_all(&[("bank__charge", crate::harness::resources::charge()), ("bank__get_rate", json!({}))]);
    cluster.bank.call().await.finish(json!({"content": [image(PNG), blob("..%2F.profile", "application/pdf", PDF)]}));
    cluster.bank.call().await.finish(json!({"content": [rows(2000, "a")]}));
    cluster.model.answering("Here.", cluster.api.response(&run)).await;
    let shown = cluster.run(&["result"]).await;
    assert!(
        shown.stderr.contains("image.png") && shown.stderr.contains(&format!("cogwheel download {run}")),
        "{}",
        shown.stderr
    );

    let to = folder.path().join("out");
    std::fs::create_dir(&to).unwrap();
    std::os::unix::fs::symlink(folder.path().join("elsewhere"), to.join("image.png")).unwrap();
    let saved = cluster.run(&["download", "--to", to.to_str().unwrap()]).await;
    let paths: Vec<_> = saved.success().lines().map(std::path::Path::new).collect();
    assert_eq!(paths, ["image-2.png", "profile.pdf", "N, note.csv"].map(|name| to.join(name)));
    assert_eq!([paths[0], paths[1]].map(|path| std::fs::read(path).unwrap()), [PNG, PDF]);
    assert_eq!(std::fs::read_to_string(paths[2]).unwrap().lines().count(), 2001);
    assert!(!folder.path().join("elsewhere").exists());
}
