//! A proxy, and a runtime that grants everything and records what it hears.

use std::net::SocketAddr;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::Duration;

use axum::Router;
use cogwheel_proto::v1::calls_server::{Calls, CallsServer};
use cogwheel_proto::v1::{self, proxy_message, runtime_message};
use cogwheel_server::{Access, ClusterToken, Drain, Reach, Runtimes, health};
use futures::StreamExt;
use futures::stream::BoxStream;
use serde_json::Value;
use tokio::net::TcpListener;
use tokio::sync::{mpsc, watch};
use tokio_stream::wrappers::UnboundedReceiverStream;
use tokio_util::task::AbortOnDropHandle;
use tonic::{Request, Response, Status, Streaming};
use uuid::Uuid;

use crate::{McpProxy, Programs, ToolArgs};

pub(super) const DEADLINE: Duration = Duration::from_secs(60);

/// Waits until `find` finds something in the watched value.
pub(super) async fn until<S, T>(state: &watch::Sender<S>, find: impl Fn(&S) -> Option<T>) -> T {
    let mut found = None;
    let mut state = state.subscribe();
    let finding = state.wait_for(|state| {
        found = find(state);
        found.is_some()
    });
    tokio::time::timeout(DEADLINE, finding).await.unwrap().map(drop).unwrap();
    found.unwrap()
}

/// A server on loopback. Dropping it cuts its connections.
pub(super) struct Port {
    pub(super) address: SocketAddr,
    task: AbortOnDropHandle<()>,
}

impl Port {
    pub(super) async fn open(router: Router) -> Self {
        Self::open_at(SocketAddr::from(([127, 0, 0, 1], 0)), router).await
    }

    pub(super) async fn open_at(address: SocketAddr, router: Router) -> Self {
        let listener = TcpListener::bind(address).await.unwrap();
        let address = listener.local_addr().unwrap();
        let task = tokio::spawn(async move {
            cogwheel_server::serve(listener, router, &Drain::manual(DEADLINE, DEADLINE), std::future::pending()).await;
        });
        Self { address, task: AbortOnDropHandle::new(task) }
    }

    pub(super) async fn close(self) -> SocketAddr {
        self.task.abort();
        let _ = self.task.await;
        self.address
    }

    pub(super) fn url(&self) -> String {
        format!("http://{}/mcp", self.address)
    }
}

#[derive(Default)]
pub(super) struct Heard {
    stream: Option<mpsc::UnboundedSender<runtime_message::Kind>>,
    pub(super) proxy_id: String,
    pub(super) accepting: Option<bool>,
    pub(super) listings: Vec<v1::Listing>,
    forgotten: Vec<v1::Forgotten>,
    pub(super) reports: Vec<v1::ReportRequest>,
}

#[derive(Clone, Default)]
pub(super) struct Runtime {
    pub(super) heard: watch::Sender<Heard>,
}

#[tonic::async_trait]
impl Calls for Runtime {
    type ExchangeStream = BoxStream<'static, Result<v1::CallReply, Status>>;
    type AttachStream = BoxStream<'static, Result<v1::RuntimeMessage, Status>>;

    async fn attach(
        &self,
        request: Request<Streaming<v1::ProxyMessage>>,
    ) -> Result<Response<Self::AttachStream>, Status> {
        let (stream, outgoing) = mpsc::unbounded_channel();
        self.heard.send_modify(|heard| heard.stream = Some(stream));
        let (mut incoming, heard) = (request.into_inner(), self.heard.clone());
        tokio::spawn(async move {
            while let Ok(Some(message)) = incoming.message().await {
                heard.send_modify(|heard| match message.kind.unwrap() {
                    proxy_message::Kind::Hello(hello) => heard.proxy_id = hello.proxy_id,
                    proxy_message::Kind::Heartbeat(beat) => heard.accepting = Some(beat.accepting),
                    proxy_message::Kind::Listing(listing) => heard.listings.push(listing),
                    proxy_message::Kind::Forgotten(answer) => heard.forgotten.push(answer),
                });
            }
        });
        let outgoing = UnboundedReceiverStream::new(outgoing).map(|kind| Ok(v1::RuntimeMessage { kind: Some(kind) }));
        Ok(Response::new(outgoing.boxed()))
    }

    async fn grant(&self, _: Request<v1::GrantRequest>) -> Result<Response<v1::GrantReply>, Status> {
        Ok(Response::new(v1::GrantReply { granted: true }))
    }

    async fn take(&self, _: Request<v1::TakeRequest>) -> Result<Response<v1::TakeReply>, Status> {
        Err(Status::unimplemented("It makes no offers."))
    }

    async fn exchange(&self, _: Request<Streaming<v1::CallRequest>>) -> Result<Response<Self::ExchangeStream>, Status> {
        Err(Status::unimplemented("It is of the release before."))
    }

    async fn report(&self, request: Request<v1::ReportRequest>) -> Result<Response<v1::Empty>, Status> {
        self.heard.send_modify(|heard| heard.reports.push(request.into_inner()));
        Ok(Response::new(v1::Empty {}))
    }
}

impl Runtime {
    pub(super) fn router(&self) -> Router {
        let calls = Router::new().route_service("/cogwheel.v1.Calls/{method}", CallsServer::new(self.clone()));
        calls.merge(health::routes(|| Ok(())))
    }

    pub(super) async fn send(&self, message: runtime_message::Kind) {
        until(&self.heard, |heard| heard.stream.clone()).await.send(message).unwrap();
    }

    /// Replaces the catalogue. A name is `NAME` or `NAMESPACE/NAME`.
    pub(super) async fn apply(&self, servers: &[(&str, Value)]) -> i64 {
        static REVISION: AtomicI64 = AtomicI64::new(1);
        let revision = REVISION.fetch_add(1, Ordering::Relaxed);
        let entries = servers.iter().map(|(name, spec)| {
            let (namespace, name) = name.split_once('/').unwrap_or(("default", name));
            v1::ToolServerEntry {
                namespace: namespace.into(),
                name: name.into(),
                revision,
                spec_json: spec.to_string(),
            }
        });
        self.send(runtime_message::Kind::Catalogue(v1::Catalogue {
            revision,
            servers: entries.collect(),
            databases: Vec::new(),
        }))
        .await;
        revision
    }

    /// Waits until the server's latest listing is as wanted.
    pub(super) async fn listing(&self, server: &str, wanted: impl Fn(&v1::Listing) -> bool) -> v1::Listing {
        let latest = |heard: &Heard| heard.listings.iter().rfind(|listing| listing.server == server).cloned();
        until(&self.heard, |heard| latest(heard).filter(&wanted)).await
    }

    pub(super) async fn listing_error(&self, server: &str) -> String {
        self.listing(server, |listing| listing.error.is_some()).await.error.unwrap()
    }

    /// Gives the call's id.
    pub(super) async fn dispatch(&self, server: &str, tool: &str, args_json: &str) -> String {
        self.dispatch_approved(server, tool, args_json, None).await
    }

    pub(super) async fn dispatch_approved(
        &self,
        server: &str,
        tool: &str,
        args_json: &str,
        by: Option<&str>,
    ) -> String {
        let call_id = Uuid::new_v4().to_string();
        let dispatch = v1::Dispatch {
            call: Some(v1::CallAttempt { call_id: call_id.clone(), attempt: 1 }),
            namespace: "default".into(),
            server: server.into(),
            tool: tool.into(),
            args_json: args_json.into(),
            thread: "orders".into(),
            user: "ada".into(),
            approved_by: by.map(str::to_owned),
            ..v1::Dispatch::default()
        };
        self.send(runtime_message::Kind::Dispatch(dispatch)).await;
        call_id
    }

    /// Gives the error, if there is one.
    pub(super) async fn forget(&self, request: v1::Forget) -> Option<String> {
        let id = Uuid::new_v4().to_string();
        self.send(runtime_message::Kind::Forget(v1::Forget { id: id.clone(), ..request })).await;
        until(&self.heard, |heard| heard.forgotten.iter().find(|answer| answer.id == id).cloned()).await.error
    }

    pub(super) async fn report(&self, call_id: &str) -> v1::ReportRequest {
        let is_ours = |report: &&v1::ReportRequest| report.call.as_ref().unwrap().call_id == call_id;
        until(&self.heard, |heard| heard.reports.iter().find(is_ours).cloned()).await
    }

    pub(super) async fn call(&self, server: &str, tool: &str, args_json: &str) -> v1::ReportRequest {
        self.report(&self.dispatch(server, tool, args_json).await).await
    }
}

pub(super) struct Rig {
    pub(super) runtime: Runtime,
    pub(super) runtime_port: Port,
    pub(super) proxy: McpProxy,
    pub(super) drain: Drain,
}

impl Rig {
    pub(super) async fn new() -> Self {
        Self::with(Programs::Refused, Access::local(), Router::new()).await
    }

    /// `api` is what else the runtime serves.
    pub(super) async fn with(programs: Programs, access: Access, api: Router) -> Self {
        let runtime = Runtime::default();
        let runtime_port = Port::open(runtime.router().merge(api)).await;
        let drain = Drain::manual(Duration::ZERO, DEADLINE);
        let proxy = proxy_for(&[runtime_port.address], programs, access, &drain);
        Self { runtime, runtime_port, proxy, drain }
    }
}

pub(super) fn proxy_for(runtimes: &[SocketAddr], programs: Programs, access: Access, drain: &Drain) -> McpProxy {
    let addresses = runtimes.iter().map(|&address| address.into()).collect();
    let runtimes = Runtimes::new(addresses, ClusterToken::random().unwrap(), Duration::from_secs(2));
    McpProxy::start(&ToolArgs::default(), programs, Reach::default(), runtimes, access, drain.clone(), 1 << 30)
}
