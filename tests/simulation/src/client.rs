//! Clients, which do as a frontend does: repeat a request on any runtime, and resume a stream by its last id.

use std::sync::Arc;
use std::time::Duration;

use cogwheel_proto::v1::{self, Caller, Role, RunEvent, WhenBusy};
use cogwheel_runtime::{Error, Replica};
use futures::StreamExt;
use futures::future::{join, join_all};
use serde_json::json;
use tokio::time::sleep;

use crate::world::World;

/// One thread for each graph.
pub(crate) const THREADS: [&str; 2] = ["director-drives", "tool-loop"];

pub(crate) struct Conversation {
    pub(crate) run_id: String,
    /// Whether a cancel or an interrupt may have ended it.
    pub(crate) may_be_cancelled: bool,
    /// As the client received them, over however many connections.
    pub(crate) events: Vec<RunEvent>,
}

pub(crate) fn caller() -> Option<Caller> {
    Some(Caller { namespace: "default".into(), name: "app".into(), role: Role::Admin.into(), ..Default::default() })
}

pub(crate) async fn request<T>(world: &World, attempt: impl AsyncFn(&Arc<Replica>) -> Result<T, Error>) -> T {
    loop {
        let runtime = world.any_runtime().await;
        match runtime.call(attempt(&runtime.replica)).await {
            Ok(reply) => return reply,
            Err(error) => back_off(world, error).await,
        }
    }
}

async fn back_off(world: &World, error: Error) {
    if let Error::Refused(problem) = error {
        world.violation(format!("promises 1 and 4: a valid request was refused: {problem:?}"));
        std::future::pending::<()>().await;
    }
    sleep(world.some_time(10..1000)).await;
}

pub(crate) async fn apply_resources(world: &World) {
    let resource = |kind, name, spec| json!({"apiVersion": "cogwheel.dev/v1alpha1", "kind": kind, "metadata": {"name": name}, "spec": spec});
    let model = resource("Model", "main", json!({"provider": "openai", "model": "scripted", "maxAttempts": 10}));
    let bank = resource(
        "ToolServer",
        "bank",
        json!({"url": "http://127.0.0.1/mcp", "tools": [{"name": "look", "retry": "safe"}]}),
    );
    let agents = THREADS
        .map(|graph| resource("Agent", graph, json!({"model": "main", "graph": graph, "toolServers": ["bank"]})));
    let resources_json = [model, bank].iter().chain(&agents).map(ToString::to_string).collect();
    let apply = v1::ApplyRequest { caller: caller(), resources_json, manager: "api".into(), ..Default::default() };
    request(world, async |replica| replica.apply(apply.clone()).await).await;
    sleep(Duration::from_secs(2)).await;
}

/// A few messages that overlap in time. The seed alone chooses them, whatever the faults.
pub(crate) async fn converse(world: &World, seed: u64) -> Vec<Conversation> {
    let mut random = fastrand::Rng::with_seed(seed);
    let mut plan = |order: usize| {
        let what = random.choice(["greet", "charge", "charge", "look", "slowly"]).unwrap();
        let when_busy = if random.u8(..8) == 0 { WhenBusy::Interrupt } else { WhenBusy::Enqueue };
        let cancel_after = (random.u8(..4) == 0).then(|| Duration::from_millis(random.u64(..150)));
        (message(THREADS[order % 2], what, order, when_busy), Duration::from_millis(random.u64(..400)), cancel_after)
    };
    let plans: Vec<_> = (0..4).map(&mut plan).collect();
    let interrupted = |thread: &str| {
        plans.iter().any(|(other, ..)| other.thread == thread && other.when_busy() == WhenBusy::Interrupt)
    };
    let conversations = plans.iter().map(|(message, delay, cancel_after)| async {
        sleep(*delay).await;
        let run_id = send(world, message).await;
        let cancel = async {
            sleep((*cancel_after)?).await;
            let cancel = v1::CancelRequest { caller: caller(), run_id: run_id.clone() };
            Some(request(world, async |replica| replica.cancel(cancel.clone()).await).await)
        };
        let (events, cancelled) = join(follow(world, &run_id), cancel).await;
        Conversation { may_be_cancelled: cancelled.is_some() || interrupted(&message.thread), run_id, events }
    });
    join_all(conversations).await
}

pub(crate) fn message(thread: &str, what: &str, order: usize, when_busy: WhenBusy) -> v1::UserMessage {
    let text = format!("please {what} order-{order}");
    v1::UserMessage {
        thread: thread.into(),
        agent: Some(thread.into()),
        text,
        when_busy: when_busy.into(),
        ..Default::default()
    }
}

pub(crate) async fn send(world: &World, message: &v1::UserMessage) -> String {
    let (run_id, message) = (world.new_id().to_string(), Some(message.clone()));
    let send = v1::SendRequest { caller: caller(), run_id, message, ..Default::default() };
    let run_id = request(world, async |replica| replica.send(send.clone()).await).await.run_id;
    world.log(format_args!("client: {run_id} is {:?}", send.message));
    run_id
}

/// It also hangs up now and then of its own accord.
pub(crate) async fn follow(world: &World, run_id: &str) -> Vec<RunEvent> {
    let mut seen = Vec::<RunEvent>::new();
    loop {
        let after = seen.last().map(|event| event.id.clone()).unwrap_or_default();
        let runtime = world.any_runtime().await;
        let read = async {
            let follow = v1::FollowRequest { caller: caller(), run_id: run_id.into(), after };
            let events = runtime.call(runtime.replica.follow(follow)).await?;
            let mut events = runtime.clone().over_the_network(events);
            while let Some(event) = events.next().await.transpose()? {
                world.log(format_args!("client: {} {}", event.id, event.json));
                seen.push(event);
                if world.one_in(6) {
                    return Ok(false);
                }
            }
            Ok(true)
        };
        match read.await {
            Ok(true) => return seen,
            Ok(false) => {}
            Err(error) => back_off(world, error).await,
        }
    }
}
