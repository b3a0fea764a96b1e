//! Event streams: resuming, signed links, drains and slow readers.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use cogwheel_proto::v1::{self, RunStatus};
use futures::{StreamExt, stream};
use http::Method;
use serde_json::Value;
use tonic::Status;

use super::fixture::*;

const LAST: u32 = 4;

fn path() -> String {
    format!("/api/runs/{RUN}/events")
}

fn event(number: u32) -> v1::RunEvent {
    let (name, result) = if number == LAST { ("done", Some(run(RunStatus::Done))) } else { ("delta", None) };
    v1::RunEvent { id: number.to_string(), name: name.into(), json: format!(r#"{{"event":"{name}"}}"#), result }
}

/// The events after the one that the request names.
fn rest(request: &v1::FollowRequest) -> Events {
    stream::iter(request.after.parse().unwrap_or(0) + 1..=LAST).map(event).map(Ok).boxed()
}

fn fields<'a>(stream: &'a str, prefix: &str) -> Vec<&'a str> {
    stream.lines().filter_map(|line| line.strip_prefix(prefix)).collect()
}

async fn finished_run() -> (Server, Seen<v1::FollowRequest>) {
    let mut script = Script::default();
    script.reply::<v1::ResultRequest, _>("GetResult", run(RunStatus::Done));
    let follows = script.on_follow(|request| match request.after.as_str() {
        "bad" => Err(v1::Problem::new(400, "invalid_event_id", "No such event.").into()),
        _ => Ok(rest(&request)),
    });
    (script.start().await, follows)
}

async fn events_url(frontend: &Frontend) -> String {
    json(frontend.get("/api/result")).await.1["events_url"].as_str().unwrap().to_owned()
}

#[tokio::test]
async fn a_stream_starts_where_it_is_told_and_ends_with_the_result() {
    let (runtime, _) = finished_run().await;
    let frontend = Setup::default().start(&[&runtime]).await;

    let response = frontend.get(&path()).send().await.unwrap();
    assert_eq!(response.headers()["content-type"], "text/event-stream");
    assert_eq!(response.headers()["x-accel-buffering"], "no");
    assert!(response.headers()["cache-control"].to_str().unwrap().contains("no-transform"));
    let text = response.text().await.unwrap();
    assert_eq!(fields(&text, "event: "), ["delta", "delta", "delta", "done"]);
    let last: Value = serde_json::from_str(fields(&text, "data: ")[3]).unwrap();
    assert_eq!(last["result"]["status"], "done");

    let after = || frontend.get(&format!("{}?after=1", path()));
    assert_eq!(fields(&after().send().await.unwrap().text().await.unwrap(), "id: "), ["2", "3", "4"]);
    let text = after().header("last-event-id", "3").send().await.unwrap().text().await.unwrap();
    assert_eq!(fields(&text, "id: "), ["4"]);
    assert_eq!(problem(after().header("last-event-id", "bad")).await, "400 invalid_event_id");
}

#[tokio::test]
async fn a_client_sees_nothing_of_the_ways_in_which_a_runtime_breaks_off() {
    let mut doomed = Script::default();
    doomed.on_follow(|request| {
        let ending = match request.after.as_str() {
            "" => stream::iter([Err(Status::unavailable("draining"))]).boxed(),
            "1" => stream::empty().boxed(),
            _ => stream::pending().boxed(),
        };
        Ok(rest(&request).take(1).chain(ending).boxed())
    });
    let mut survivor = Script::default();
    let follows = survivor.on_follow(|request| match request.after.as_str() {
        "3" => Ok(rest(&request)),
        _ => Err(Status::unavailable("starting")),
    });
    let (doomed, survivor) = (doomed.start().await, survivor.start().await);
    let frontend = Setup::default().start(&[&doomed, &survivor]).await;

    let mut response = frontend.get(&path()).send().await.unwrap();
    let before = read_until(&mut response, "id: 3").await;
    drop(doomed);
    let text = before + &response.text().await.unwrap();
    assert_eq!(fields(&text, "id: "), ["1", "2", "3", "4"]);
    assert_eq!(follows.lock().last().unwrap().after, "3");
}

#[tokio::test]
async fn a_signed_link_opens_its_run_as_its_owner_and_nothing_else() {
    let (runtime, follows) = finished_run().await;
    let frontend = Setup::default().start(&[&runtime]).await;
    let url = events_url(&frontend).await;
    let open = |url: &str| frontend.anonymous(Method::GET, url);

    let text = open(&url).send().await.unwrap().text().await.unwrap();
    assert!(fields(&text, "data: ")[3].contains(&url), "the last event must not renew the link");
    assert_eq!(follows.lock()[0].caller.as_ref().unwrap().name, "ann");

    let text = open(&url).header("last-event-id", "3").send().await.unwrap().text().await.unwrap();
    assert_eq!(fields(&text, "id: "), ["4"]);
    assert_eq!(open(&url).header("last-event-id", "4").send().await.unwrap().status(), 204);

    assert_eq!(problem(open(&url.replace("0001/events", "0002/events"))).await, "401 invalid_signature");
    assert_eq!(problem(open(&url[..url.len() - 4])).await, "401 invalid_signature");
    let without_ann = Setup { access: tokens("root"), ..Setup::default() }.start(&[&runtime]).await;
    assert_eq!(problem(without_ann.anonymous(Method::GET, &url)).await, "401 unauthorized");
}

#[tokio::test]
async fn without_a_runtime_an_event_source_is_kept_waiting_until_the_drain() {
    let (runtime, _) = finished_run().await;
    let url = events_url(&Setup::default().start(&[&runtime]).await).await;
    let frontend = Setup { hold: Duration::ZERO, ..Setup::default() }.start(&[]).await;
    assert_eq!(problem(frontend.get(&path())).await, "503 runtime_unavailable");

    let mut response = frontend.anonymous(Method::GET, &url).send().await.unwrap();
    read_until(&mut response, ": heartbeat\n\n").await;
    frontend.server.drain.begin();
    assert!(fields(&response.text().await.unwrap(), "event: ").is_empty());
    frontend.server.task.await.unwrap();
}

#[tokio::test]
async fn readers_that_stall_hold_up_nobody_else() {
    const STALLED: usize = 8;
    let produced = Arc::new(AtomicUsize::new(0));
    let mut script = Script::default();
    let count = Arc::clone(&produced);
    script.on_follow(move |request| {
        if request.after != "endless" {
            return Ok(rest(&request));
        }
        let (count, big) = (Arc::clone(&count), v1::RunEvent { json: "0".repeat(256 << 10), ..event(1) });
        Ok(stream::repeat(Ok(big)).inspect(move |_| _ = count.fetch_add(1, Ordering::SeqCst)).boxed())
    });
    let runtime = script.start().await;
    let frontend = Setup::default().start(&[&runtime]).await;
    let mut stalled = Vec::new();
    for _ in 0..STALLED {
        stalled.push(frontend.get(&path()).header("last-event-id", "endless").send().await.unwrap());
    }

    // Read whole runs until the endless streams have filled every buffer on their way and stand still.
    loop {
        let before = produced.load(Ordering::SeqCst);
        let text = frontend.get(&path()).send().await.unwrap().text().await.unwrap();
        assert_eq!(fields(&text, "id: ").len(), 4);
        assert!(before < STALLED * 200, "the frontend buffers for a client that does not read");
        if before >= STALLED && produced.load(Ordering::SeqCst) == before {
            break;
        }
    }
}
