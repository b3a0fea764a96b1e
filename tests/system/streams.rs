//! Event streams: resuming them anywhere, and getting them through a reverse proxy.

use std::time::Duration;

use serde_json::json;

use crate::harness::api::Api;
use crate::harness::cluster::{Cluster, token};
use crate::harness::nginx::{Nginx, READ_TIMEOUT_SECONDS};
use crate::harness::process;
use crate::harness::sse::{Events, Stream};

/// Reconnects after each event that a client has seen.
async fn rejoin_everywhere(api: &Api, run: &str, seen: &Events) -> Vec<Stream> {
    let mut streams = Vec::new();
    for count in 1..=seen.0.len() {
        streams.push(api.resume(run, &Events(seen.0[..count].to_vec())).await);
    }
    streams
}

async fn assert_all_match(streams: Vec<Stream>, whole: &Events) {
    for stream in streams {
        let events = stream.until_end().await;
        assert_eq!(events.steps(), whole.steps());
        assert_eq!(events.result()["response"], whole.result()["response"]);
    }
}

#[tokio::test]
async fn a_stream_resumes_at_every_id_on_any_replica_at_any_time() {
    let mut cluster = Cluster::with_runtimes(2).await;
    let run = cluster.api.send("Who is Acme?").await;
    let mut stream = cluster.api.follow(&run).await;
    cluster.model.request().await.call("bank__get_customer", json!({"name": "Acme"}));
    let mut interpreter = cluster.model.request().await;
    let mut said = String::new();
    for piece in ["Acme ", "is a café ", "in 東京 🏯 "] {
        interpreter.say(piece);
        said += piece;
        stream.until_text(&said).await;
    }
    let owner = cluster.owner().await;
    let frontends = [cluster.frontend_of(owner).await, cluster.frontend_of(1 - owner).await];

    let mut live = rejoin_everywhere(&frontends[0].api, &run, &stream.seen).await;
    live.extend(rejoin_everywhere(&frontends[1].api, &run, &stream.seen).await);
    for stream in &mut live {
        stream.until_text(&said).await;
    }
    interpreter.answer("and a customer.");
    let whole = stream.until_end().await;
    assert_all_match(live, &whole).await;

    let unfinished = Events(whole.0[..whole.0.len() - 1].to_vec());
    assert_all_match(rejoin_everywhere(&frontends[1].api, &run, &unfinished).await, &whole).await;

    for service in cluster.runtimes.iter_mut().chain([&mut cluster.frontend]) {
        service.kill();
    }
    cluster.runtimes[1 - owner].start_again().await;
    cluster.frontend.start_again().await;
    assert_all_match(rejoin_everywhere(&cluster.api, &run, &unfinished).await, &whole).await;

    let past_the_end = cluster.api.get(&format!("/api/runs/{run}/events?after={}", whole.last_id())).await;
    assert!(past_the_end.status.is_success() && Events::parse(&past_the_end.text).0.is_empty(), "{past_the_end:?}");
}

#[tokio::test]
async fn a_client_that_resumes_inside_lost_text_goes_on_at_the_reset() {
    let mut cluster = Cluster::with_runtimes(2).await;
    let run = cluster.api.send("Tell me a story.").await;
    let mut stream = cluster.api.follow(&run).await;
    let mut lost = cluster.model.request().await;
    lost.say("Once upon ");
    stream.until_text("Once upon ").await;
    let seen = stream.seen.clone();
    drop(stream);

    cluster.kill_owner().await;
    cluster.model.answering("A much longer story than before.", cluster.api.ended(&run)).await;

    let events = cluster.api.resume(&run, &seen).await.until_end().await;
    assert_eq!(events.0[seen.0.len()].name, "output_reset");
    assert_eq!(events.result()["response"], "A much longer story than before.");
}

#[tokio::test]
async fn a_page_that_reloads_mid_answer_gets_the_rest_after_the_state() {
    let cluster = Cluster::start().await;
    let run = cluster.api.send("Tell me a story.").await;
    let mut request = cluster.model.request().await;
    request.say("Once upon ");
    cluster.api.follow(&run).await.until_text("Once upon ").await;

    let state = cluster.api.state("default").await;
    assert_eq!(state["active_run_id"], run);
    let after = state["active_run_event_id"].as_str().unwrap();
    let rest = cluster.api.stream(&format!("/api/runs/{run}/events?after={after}")).await;
    request.answer("a time.");

    let answers = state["messages"].as_array().unwrap().iter().filter(|message| message["role"] == "assistant");
    let shown: String = answers.map(|message| message["text"].as_str().unwrap()).collect();
    assert_eq!(shown + &rest.until_end().await.text(), "Once upon a time.");
}

#[tokio::test]
async fn a_bad_event_id_is_refused_before_the_stream_opens() {
    let cluster = Cluster::start().await;
    let run = cluster.api.send("Hello.").await;
    let events = cluster.model.answering("Hi.", cluster.api.events(&run)).await;

    let in_the_future = format!("9999{}", events.last_id());
    for id in ["nonsense", "-1", "99999999999999999999999999", &in_the_future] {
        cluster.api.with_header("last-event-id", id).get(&format!("/api/runs/{run}/events")).await.problem(400);
    }
}

#[tokio::test]
async fn nginx_passes_text_on_at_once_and_a_long_silence_ends_nothing() {
    let cluster = Cluster::start().await;
    let nginx = Nginx::start(cluster.frontend.port.address()).await;
    let api = Api::at(&nginx.port).with_token(token::ADMIN);
    let run = api.send("Tell me a story.").await;
    let mut request = cluster.model.request().await;
    request.say("Once upon ");

    // Neither would ever get this far if nginx held the text back.
    let mut stream = api.follow(&run).await;
    stream.until_text("Once upon ").await;
    let mut curl = process::command("curl");
    curl.args(["-sN", "--compressed", "--oauth2-bearer", token::ADMIN, &format!("{}/api/runs/{run}/events", api.url)]);
    Events::printed_until(curl, "Once upon ").await;

    // The silence is the fault here: without heartbeats, nginx would end the stream.
    tokio::time::sleep(Duration::from_secs(READ_TIMEOUT_SECONDS + 2)).await;
    stream.until_heartbeat().await;

    assert!(!request.is_closed(), "a client that left has cancelled the run");
    request.answer("a time.");
    assert_eq!(stream.until_end().await.result()["response"], "Once upon a time.");
}
