//! Judges a history by what its clients and its tool server saw.

use cogwheel_engine::stream::Cursor;
use cogwheel_proto::v1::{self, RunEvent, RunResult, RunStatus, WhenBusy, run_selector};
use serde_json::Value;

use crate::client::{self, Conversation, THREADS, caller, request};
use crate::faults::Fault;
use crate::world::{Role, World};

pub(crate) async fn check(world: &World, conversations: &[Conversation]) {
    let page = Some(v1::Page { cursor: String::new(), limit: 200 });
    let list = v1::ListRunsRequest { caller: caller(), page, ..Default::default() };
    let runs = request(world, async |replica| replica.list_runs(list.clone()).await).await.items.len();
    if runs != conversations.len() {
        world.violation(format!("promise 1: {} messages made {runs} runs", conversations.len()));
    }
    for conversation in conversations {
        let result = result(world, &conversation.run_id).await;
        let replay = client::follow(world, &conversation.run_id).await;
        let checks = [
            ending(world, conversation, &result),
            stream(&conversation.events, &replay, &result),
            calls(world, &replay, &result),
        ];
        for violation in checks.into_iter().filter_map(Result::err) {
            world.violation(format!("{violation} (run {})", conversation.run_id));
        }
    }
    for (order, thread) in (100..).zip(THREADS) {
        let run_id = client::send(world, &client::message(thread, "charge", order, WhenBusy::Reject)).await;
        let result = result(world, &run_id).await;
        if result.status() != RunStatus::Done {
            world.violation(format!("promise 5: the next message gave {result:?}"));
        }
    }
}

async fn result(world: &World, run_id: &str) -> RunResult {
    let run = Some(v1::RunSelector { by: Some(run_selector::By::RunId(run_id.into())) });
    let result = v1::ResultRequest { caller: caller(), run, wait_ms: 60_000 };
    request(world, async |replica| replica.result(result.clone()).await).await
}

fn ensure(holds: bool, violation: impl Into<String>) -> Result<(), String> {
    if holds { Ok(()) } else { Err(violation.into()) }
}

fn count_faults(world: &World, wanted: impl Fn(Fault, Role) -> bool) -> usize {
    world.state.lock().faults.iter().filter(|(fault, role)| wanted(*fault, *role)).count()
}

fn data(event: &RunEvent) -> Value {
    serde_json::from_str(&event.json).unwrap()
}

fn ending(world: &World, conversation: &Conversation, result: &RunResult) -> Result<(), String> {
    let harsh_faults = count_faults(world, |fault, _| fault != Fault::Drain);
    let allowed = match (result.status(), &result.error) {
        (RunStatus::Done, _) => true,
        (RunStatus::Cancelled, _) => conversation.may_be_cancelled,
        (RunStatus::Failed, Some(error)) if error.code == "too_many_crashes" => harsh_faults >= 5,
        // Its retries ran out of time.
        (RunStatus::Failed, Some(error)) => error.code == "model_interrupted" && harsh_faults >= 3,
        _ => false,
    };
    ensure(allowed, format!("promise 1: it ended as {result:?}"))?;
    let lost_text = conversation.events.iter().any(|event| data(event)["reason"] == "lost");
    ensure(
        harsh_faults > 0 || !lost_text || result.status() == RunStatus::Cancelled,
        "a hand-over repeated a model call",
    )
}

fn stream(live: &[RunEvent], replay: &[RunEvent], result: &RunResult) -> Result<(), String> {
    for events in [live, replay] {
        let ids: Vec<Cursor> = events.iter().map(|event| event.id.parse().unwrap()).collect();
        ensure(ids.is_sorted_by(|a, b| a < b), "promise 4: an event came twice, or out of order")?;
        let results: Vec<_> = events.iter().map(|event| event.result.as_ref()).skip_while(Option::is_none).collect();
        ensure(results == [Some(result)], "promise 1: the stream does not end with the result, once")?;
        let answer = events.rsplit(|event| event.name == "output_reset").next().unwrap_or_default();
        let text: String = answer.iter().filter_map(|event| data(event)["text"].as_str().map(str::to_owned)).collect();
        ensure(
            text == result.response,
            format!("promise 4: the deltas say {text:?}, and the result {:?}", result.response),
        )?;
    }
    let durable =
        |events: &[RunEvent]| events.iter().filter(|event| event.name != "delta").cloned().collect::<Vec<_>>();
    ensure(durable(live) == durable(replay), "promise 4: the live stream and its replay differ")
}

fn calls(world: &World, events: &[RunEvent], result: &RunResult) -> Result<(), String> {
    let lost_a_proxy = count_faults(world, |fault, role| {
        role == Role::Proxy && matches!(fault, Fault::Crash | Fault::CrashAfter | Fault::Freeze | Fault::FreezeAfter)
    }) > 0;
    let executions = world.state.lock().executions.clone();
    let named = |name: &'static str| events.iter().filter(move |event| event.name == name).map(data);
    for call in named("tool_call") {
        let outcomes: Vec<_> = named("tool_result").filter(|outcome| outcome["call_id"] == call["call_id"]).collect();
        let [outcome] = &outcomes[..] else { return Err(format!("promise 5: {} results for {call}", outcomes.len())) };
        let ran = executions.iter().filter(|(id, _)| call["call_id"] == *id).count();
        let args = call["args"].to_string();
        let alike = executions.iter().filter(|(_, executed)| *executed == args).count();
        ensure(
            call["tool"] == "bank__look" || alike <= 1,
            format!("promise 3: the tool ran {alike} times for {call}"),
        )?;
        match outcome["status"].as_str() {
            Some("ok") => ensure(ran > 0, format!("promise 3: a result without a run: {outcome}"))?,
            Some("unknown") => ensure(
                lost_a_proxy || result.status() == RunStatus::Failed,
                format!("promise 3: no proxy was lost, yet {outcome}"),
            )?,
            Some("cancelled") => {
                ensure(outcome["started"] == true || ran == 0, format!("promise 2: the tool ran, yet {outcome}"))?
            }
            Some("denied") => ensure(ran == 0, format!("promise 2: the tool ran, yet {outcome}"))?,
            _ => return Err(format!("promise 3: the bank never fails, yet {outcome}")),
        }
    }
    Ok(())
}
