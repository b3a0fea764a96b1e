//! A proxy process: the real executor, before a bank that counts what it is asked to do.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use cogwheel_mcp_proxy::executor::{Asker, Executor, Ledger, NoAnswer, Outcome, Permission, Tools};
use cogwheel_proto::v1::{
    self, CallAttempt, CallStatus, Dispatch, Offer, ProxyMessage, Verdict, proxy_message, runtime_message,
};
use cogwheel_runtime::Error;
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::task::JoinSet;
use tokio::time::sleep;

use crate::runtime::Runtime;
use crate::world::{Lost, Process, Role, World};

type Calls = Executor<Outside, Outside>;
/// What a message from a runtime does to the executor.
type Arrival = Arc<dyn Fn(&Calls) + Send + Sync>;

/// All that is outside the executor.
#[derive(Clone)]
struct Outside {
    world: Arc<World>,
    process: Arc<Process>,
}

impl Outside {
    async fn ask<T: Send + 'static>(
        &self,
        what: &str,
        via: Option<&Arc<Runtime>>,
        request: impl Fn(Arc<Runtime>) -> BoxFuture<'static, Result<T, Error>>,
    ) -> Result<T, NoAnswer> {
        let runtime = match via {
            Some(runtime) => runtime.clone(),
            None => self.world.any_runtime().await,
        };
        let reply = self.world.exchange(&self.process, what, || request(runtime.clone())).await;
        reply.map_err(|Lost| NoAnswer("lost".into()))?.map_err(|error| NoAnswer(error.to_string()))
    }
}

impl Ledger for Outside {
    type Replica = Arc<Runtime>;

    async fn grant(&self, call: &CallAttempt, via: Option<&Arc<Runtime>>) -> Result<bool, NoAnswer> {
        let request = v1::GrantRequest { call: Some(call.clone()), proxy_id: self.process.id.to_string() };
        let grant =
            |runtime: Arc<Runtime>, request| async move { runtime.call(runtime.replica.calls.grant(request)).await };
        self.ask("ask for the grant", via, |runtime| grant(runtime, request.clone()).boxed()).await
    }

    async fn take(&self, call: &CallAttempt, offer: Offer, via: Option<&Arc<Runtime>>) -> Result<Verdict, NoAnswer> {
        let request =
            v1::TakeRequest { call: Some(call.clone()), proxy_id: self.process.id.to_string(), offer: Some(offer) };
        let take =
            |runtime: Arc<Runtime>, request| async move { runtime.call(runtime.replica.calls.take(request)).await };
        self.ask("take the offer", via, |runtime| take(runtime, request.clone()).boxed()).await
    }

    async fn report(&self, call: &CallAttempt, outcome: &Outcome, via: Option<&Arc<Runtime>>) -> Result<(), NoAnswer> {
        let (call, proxy_id, content) = (Some(call.clone()), self.process.id.to_string(), outcome.content.clone());
        let request =
            v1::ReportRequest { call, proxy_id, status: outcome.status.into(), content, ..Default::default() };
        let report =
            |runtime: Arc<Runtime>, request| async move { runtime.call(runtime.replica.calls.report(request)).await };
        self.ask("report", via, |runtime| report(runtime, request.clone()).boxed()).await
    }
}

impl Tools for Outside {
    fn permission(&self, _: &Dispatch) -> Option<Permission> {
        Some(Permission::Allow { timeout: Duration::from_secs(300) })
    }

    async fn run(&self, call: &Dispatch, _: Asker) -> Outcome {
        self.process.awake().await;
        let id = call.call.as_ref().unwrap().call_id.clone();
        self.world.state.lock().executions.push((id, call.args_json.clone()));
        _ = self.world.exchange(&self.process, &format!("{} runs", call.tool), || async {}.boxed()).await;
        // A slow one outlasts three leases.
        sleep(self.world.some_time(if call.args_json.contains("slow") { 16_000..20_000 } else { 1..60 })).await;
        Outcome::new(CallStatus::Ok, format!("done {}", call.args_json))
    }
}

pub(crate) async fn supervise(world: Arc<World>) {
    loop {
        let outside = Outside { world: world.clone(), process: world.new_process(Role::Proxy) };
        let process = outside.process.clone();
        let calls = Arc::new(Executor::new(outside.clone(), outside.clone(), 64, Default::default()));
        tokio::select! {
            biased;
            () = process.dead.cancelled() => {}
            () = async { process.terminating.cancelled().await; calls.drain().await } => {}
            () = attach_to_all(&outside, &calls) => {}
        }
        process.dead.cancel();
        drop(calls);
        sleep(world.some_time(100..3000)).await;
    }
}

async fn attach_to_all(outside: &Outside, calls: &Arc<Calls>) {
    let (mut links, mut attached) = (JoinSet::new(), BTreeSet::new());
    loop {
        outside.process.awake().await;
        while let Some(ended) = links.try_join_next() {
            attached.remove(&ended.unwrap());
        }
        let runtimes = outside.world.state.lock().runtimes.clone();
        for runtime in runtimes.into_iter().filter(|runtime| attached.insert(runtime.process.id)) {
            let id = runtime.process.id;
            links.spawn(stay_attached(outside.clone(), calls.clone(), runtime).map(move |_| id));
        }
        sleep(Duration::from_millis(500)).await;
    }
}

async fn stay_attached(outside: Outside, calls: Arc<Calls>, runtime: Arc<Runtime>) -> Result<(), Error> {
    let Outside { world, process } = &outside;
    let hello = v1::Hello { proxy_id: process.id.to_string(), takes_offers: true, ..Default::default() };
    let (link, mut messages) = runtime.call(async { runtime.replica.calls.attach(&hello) }).await?;
    let send = async |kind| {
        process.awake().await;
        runtime.call(link.receive(ProxyMessage { kind: Some(kind) })).await
    };
    let beat = async {
        loop {
            let accepting = calls.load().borrow().accepting;
            send(proxy_message::Kind::Heartbeat(v1::ProxyHeartbeat { accepting })).await?;
            sleep(Duration::from_secs(1)).await;
        }
    };
    let listen = async {
        while let Some(kind) = messages.recv().await.and_then(|message| message.kind) {
            let (what, arrive): (_, Arrival) = match kind {
                runtime_message::Kind::Catalogue(catalogue) => {
                    for server in catalogue.servers {
                        send(proxy_message::Kind::Listing(listing(server))).await?;
                    }
                    continue;
                }
                runtime_message::Kind::Forget(_) => continue,
                runtime_message::Kind::Cancel(cancel) => {
                    ("stop a call", Arc::new(move |calls| calls.cancel(&cancel.call_id)))
                }
                runtime_message::Kind::Dispatch(dispatch) | runtime_message::Kind::Continuation(dispatch) => {
                    let runtime = runtime.clone();
                    ("dispatch", Arc::new(move |calls| calls.dispatch(dispatch.clone(), runtime.clone())))
                }
            };
            let deliver = || {
                let (process, calls, arrive) = (process.clone(), Arc::downgrade(&calls), arrive.clone());
                async move {
                    process.awake().await;
                    calls.upgrade().inspect(|calls| arrive(calls));
                }
                .boxed()
            };
            _ = runtime.process.dead.run_until_cancelled(world.exchange(&runtime.process, what, deliver)).await;
        }
        Ok(())
    };
    tokio::select! {
        biased;
        ended = beat => ended,
        ended = listen => ended,
    }
}

fn listing(server: v1::ToolServerEntry) -> v1::Listing {
    let tool = |name: &str, read_only| v1::ListedTool {
        name: name.into(),
        input_schema_json: "{}".into(),
        read_only,
        ..Default::default()
    };
    // Marked as read-only, so that two calls of `pay` wait together in a plan too.
    let tools =
        vec![tool("charge", false), tool("look", true), tool("refund", false), tool("pay", true), tool("wire", false)];
    v1::Listing {
        namespace: server.namespace,
        server: server.name,
        revision: server.revision,
        tools,
        ..Default::default()
    }
}
