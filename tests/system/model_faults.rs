//! Models that refuse, break off, stall, or stream tool calls in their own way.

use reqwest::StatusCode;
use serde_json::{Value, json};

use crate::harness::cluster::Cluster;
use crate::harness::model::Request;
use crate::harness::net::Port;
use crate::harness::resources::{AGENTS, charge, model_spec, resource};

async fn configure_model(cluster: &Cluster, settings: Value) {
    let mut spec = model_spec(&cluster.model);
    spec.as_object_mut().unwrap().extend(settings.as_object().unwrap().clone());
    cluster.apply(&resource("Model", "main", spec)).await.success();
}

/// Runs a message whose every model request meets `fault`, and gives the error in lower case.
async fn error_after(cluster: &Cluster, agent: &str, fault: impl FnMut(Request)) -> String {
    let run = cluster.api.send_to(agent, "Charge the customer.").await;
    let events = cluster.model.responding(fault, cluster.api.events(&run)).await;
    assert_eq!(events.result()["status"], "failed");
    assert!(events.named("tool_call").is_empty(), "{events:#?}");
    events.result()["error"].to_string().to_lowercase()
}

/// Streams a whole, valid charge, but not the end of the reply.
fn stream_a_charge(request: &Request) {
    let function = json!({"name": "bank__charge", "arguments": charge().to_string()});
    request.delta(match request.node() {
        "director" => {
            json!({"content": json!({"tool_sequence": [{"tool": "bank__charge", "args": charge()}]}).to_string()})
        }
        _ => json!({"tool_calls": [{"index": 0, "id": "a", "function": function}]}),
    });
}

#[tokio::test]
async fn calls_stay_separate_when_their_index_is_missing_or_always_zero() {
    let Cluster { api, model, bank, .. } = &Cluster::start().await;
    for (round, index) in [Value::Null, json!(0)].into_iter().enumerate() {
        let run = api.send_to("looper", "Echo two things.").await;
        let request = model.request().await;
        // Both rounds use the same ids, as some servers do.
        for id in ["a", "b"] {
            let opening = json!({"name": "bank__echo", "arguments": r#"{"value":"#});
            request.delta(json!({"tool_calls": [{"index": index, "id": id, "function": opening}]}));
            request.delta(json!({"tool_calls": [{"index": index, "function": {"arguments": format!(r#""{id}"}}"#)}}]}));
        }
        request.end("stop");
        model.answering("Done.", api.response(&run)).await;

        let mut echoed: Vec<_> = bank.executions("echo")[2 * round..].iter().map(|run| run.args.to_string()).collect();
        echoed.sort();
        assert_eq!(echoed, [r#"{"value":"a"}"#, r#"{"value":"b"}"#]);
    }
}

#[tokio::test]
async fn broken_arguments_are_neither_executed_nor_shown_to_the_model_again() {
    let cluster = Cluster::start().await;
    let run = cluster.api.send_to("looper", "Charge the customer.").await;
    let request = cluster.model.request().await;
    let function = json!({"name": "bank__charge", "arguments": r#"{"customer": "c-17", "cents": 5"#});
    request.delta(json!({"tool_calls": [{"index": 0, "id": "a", "function": function}]}));
    request.end("tool_calls");

    // The scripted model refuses any request that holds broken arguments.
    assert_eq!(cluster.model.answering("Sorry.", cluster.api.response(&run)).await, "Sorry.");
    cluster.assert_next_message_works("looper").await;
    assert_eq!(cluster.bank.count("charge"), 0);
}

#[tokio::test]
async fn a_stream_that_breaks_off_is_withdrawn_and_tried_again() {
    let Cluster { api, model, .. } = &Cluster::start().await;
    for agent in AGENTS {
        let run = api.send_to(agent, "Tell me a story.").await;
        let mut stream = api.follow(&run).await;
        let mut broken = model.request().await;
        broken.say("Once upon ");
        stream.until_text("Once upon ").await;
        drop(broken);
        model.request().await.refuse(StatusCode::SERVICE_UNAVAILABLE, "Overloaded.");
        model.request().await.answer("There was a bank.");

        let events = stream.until_end().await;
        assert_eq!(events.result()["response"], "There was a bank.");
        assert_eq!(api.events(&run).await.steps(), events.steps());
    }
}

#[tokio::test]
async fn no_tool_runs_from_a_stream_with_no_finish_reason_and_five_tries_are_the_limit() {
    let cluster = Cluster::start().await;
    let error = error_after(&cluster, "looper", |request| stream_a_charge(&request)).await;
    assert!(error.contains("ended") || error.contains("finish"), "{error}");
    assert_eq!(cluster.model.request_count(), 5);
    cluster.assert_next_message_works("looper").await;
}

#[tokio::test]
async fn no_tool_runs_from_a_reply_that_hit_the_length_limit() {
    let cluster = Cluster::start().await;
    configure_model(&cluster, json!({"maxAttempts": 2})).await;
    for agent in AGENTS {
        let truncated = |request: Request| {
            stream_a_charge(&request);
            request.end("length");
        };
        let error = error_after(&cluster, agent, truncated).await;
        assert!(error.contains("length") || error.contains("token"), "{error}");
        cluster.assert_next_message_works(agent).await;
    }
}

#[tokio::test]
async fn no_tool_runs_from_a_stream_that_stalls() {
    let cluster = Cluster::start().await;
    configure_model(&cluster, json!({"maxAttempts": 2, "timeoutSeconds": 1})).await;
    let mut stalled = Vec::new();
    let stall = |request| {
        stream_a_charge(&request);
        stalled.push(request);
    };

    let error = error_after(&cluster, "default", stall).await;

    assert!(error.contains("time") || error.contains("silent") || error.contains("stall"), "{error}");
    for request in stalled {
        request.closed().await;
    }
    assert!(cluster.model.request_count() <= 2);
}

#[tokio::test]
async fn a_wrong_key_model_or_address_says_which_it_is() {
    let cluster = Cluster::start().await;
    let refuse = |status, message| move |request: Request| request.refuse(status, message);

    let key = error_after(&cluster, "default", refuse(StatusCode::UNAUTHORIZED, "No.")).await;
    assert!(key.contains("key"), "{key}");
    let model = error_after(&cluster, "default", refuse(StatusCode::NOT_FOUND, "The model does not exist.")).await;
    assert!(model.contains("scripted"), "{model}");
    assert_eq!(cluster.model.request_count(), 2, "a refusal that cannot change was tried again");

    let closed = Port::reserve();
    configure_model(&cluster, json!({"maxAttempts": 1, "baseUrl": format!("http://{closed}/v1")})).await;
    let address = error_after(&cluster, "default", drop).await;
    assert!(address.contains(&closed.to_string()), "{address}");
}
