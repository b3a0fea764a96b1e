//! A replica's gRPC services. They only translate.

mod callbacks;
mod network;

use std::sync::Arc;

use axum::Router;
use cogwheel_proto::MAX_MESSAGE_BYTES;
use cogwheel_proto::v1::callbacks_server::CallbacksServer;
use cogwheel_proto::v1::calls_server::{Calls, CallsServer};
use cogwheel_proto::v1::inventory_server::{Inventory, InventoryServer};
use cogwheel_proto::v1::oversight_server::{Oversight, OversightServer};
use cogwheel_proto::v1::peers_server::{Peers, PeersServer};
use cogwheel_proto::v1::runtime_server::{Runtime, RuntimeServer};
use cogwheel_proto::v1::{self, Empty, proxy_message};
use cogwheel_server::ClusterToken;
use cogwheel_store::{ReplicaId, ThreadId};
use futures::stream::{self, BoxStream};
use futures::{StreamExt, TryStreamExt};
use tokio_stream::wrappers::ReceiverStream;
use tonic::service::Routes;
use tonic::service::interceptor::InterceptedService;
use tonic::{Request, Response, Status, Streaming};

pub(crate) use network::GrpcNetwork;

use crate::{Error, EventStream, Replica};

pub(crate) fn routes(replica: &Arc<Replica>, token: &ClusterToken) -> Router {
    let service = Service(replica.clone());
    let runtime = RuntimeServer::new(service.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES);
    let calls = CallsServer::new(service.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES);
    let callbacks = CallbacksServer::new(service.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES);
    Routes::from(Router::new())
        .add_service(InterceptedService::new(runtime, token.checker()))
        .add_service(InterceptedService::new(calls, token.checker()))
        .add_service(InterceptedService::new(callbacks, token.checker()))
        .add_service(InterceptedService::new(InventoryServer::new(service.clone()), token.checker()))
        .add_service(InterceptedService::new(OversightServer::new(service.clone()), token.checker()))
        .add_service(InterceptedService::new(PeersServer::new(service), token.checker()))
        .prepare()
        .into_axum_router()
        .layer(axum::middleware::from_fn(cogwheel_server::trace::requests::grpc))
}

#[derive(Clone)]
struct Service(Arc<Replica>);

type Reply<T> = Result<Response<T>, Status>;
type Outbound<T> = BoxStream<'static, Result<T, Status>>;

fn reply<T>(outcome: Result<T, Error>) -> Reply<T> {
    Ok(Response::new(outcome?))
}

fn done(outcome: Result<(), Error>) -> Reply<Empty> {
    reply(outcome.map(|()| Empty {}))
}

fn events(outcome: Result<EventStream, Error>) -> Reply<Outbound<v1::RunEvent>> {
    reply(outcome.map(|events| events.map_err(Status::from).boxed()))
}

#[tonic::async_trait]
impl Runtime for Service {
    type SendAndWaitStream = Outbound<v1::RunResult>;
    type FollowStream = Outbound<v1::RunEvent>;

    async fn check(&self, request: Request<v1::CheckRequest>) -> Reply<v1::CheckReply> {
        reply(self.0.check(request.into_inner()).await)
    }

    async fn send(&self, request: Request<v1::SendRequest>) -> Reply<v1::RunResult> {
        reply(self.0.send(request.into_inner()).await)
    }

    async fn send_and_wait(&self, request: Request<v1::SendRequest>) -> Reply<Self::SendAndWaitStream> {
        reply(self.0.send_and_wait(request.into_inner()).await.map(|results| results.map_err(Status::from).boxed()))
    }

    async fn get_result(&self, request: Request<v1::ResultRequest>) -> Reply<v1::RunResult> {
        reply(self.0.result(request.into_inner()).await)
    }

    async fn follow(&self, request: Request<v1::FollowRequest>) -> Reply<Self::FollowStream> {
        events(self.0.follow(request.into_inner()).await)
    }

    async fn cancel(&self, request: Request<v1::CancelRequest>) -> Reply<v1::RunResult> {
        reply(self.0.cancel(request.into_inner()).await)
    }

    async fn decide(&self, request: Request<v1::DecideRequest>) -> Reply<v1::RunResult> {
        reply(self.0.decide(request.into_inner()).await)
    }

    async fn get_state(&self, request: Request<v1::StateRequest>) -> Reply<v1::ThreadState> {
        reply(self.0.state(request.into_inner()).await)
    }

    async fn get_trace(&self, request: Request<v1::TraceRequest>) -> Reply<v1::Trace> {
        reply(self.0.trace(request.into_inner()).await)
    }

    async fn get_thread_version(&self, request: Request<v1::ThreadRequest>) -> Reply<v1::ThreadVersion> {
        reply(self.0.thread_version(request.into_inner()).await)
    }

    async fn clear(&self, request: Request<v1::ThreadRequest>) -> Reply<v1::ThreadState> {
        reply(self.0.clear(request.into_inner()).await)
    }

    async fn delete_thread(&self, request: Request<v1::ThreadRequest>) -> Reply<Empty> {
        done(self.0.delete_thread(request.into_inner()).await)
    }

    async fn list_threads(&self, request: Request<v1::ListRequest>) -> Reply<v1::ThreadPage> {
        reply(self.0.list_threads(request.into_inner()).await)
    }

    async fn list_runs(&self, request: Request<v1::ListRunsRequest>) -> Reply<v1::RunPage> {
        reply(self.0.list_runs(request.into_inner()).await)
    }

    async fn list_agents(&self, request: Request<v1::ListRequest>) -> Reply<v1::AgentPage> {
        reply(self.0.list_agents(request.into_inner()).await)
    }

    async fn get_graph(&self, request: Request<v1::GraphRequest>) -> Reply<v1::GraphReply> {
        reply(self.0.graph(request.into_inner()).await)
    }

    async fn apply(&self, request: Request<v1::ApplyRequest>) -> Reply<v1::ApplyReply> {
        reply(self.0.apply(request.into_inner()).await)
    }

    async fn list_resources(&self, request: Request<v1::ListResourcesRequest>) -> Reply<v1::ResourceList> {
        reply(self.0.list_resources(request.into_inner()).await)
    }

    async fn delete_resource(&self, request: Request<v1::DeleteResourceRequest>) -> Reply<Empty> {
        done(self.0.delete_resource(request.into_inner()).await)
    }
}

#[tonic::async_trait]
impl Oversight for Service {
    async fn list_approvals(&self, request: Request<v1::ListRequest>) -> Reply<v1::ApprovalPage> {
        reply(self.0.list_approvals(request.into_inner()).await)
    }

    async fn get_timeline(&self, request: Request<v1::TimelineRequest>) -> Reply<v1::Timeline> {
        reply(self.0.timeline(request.into_inner()).await)
    }

    async fn list_replicas(&self, request: Request<v1::ListRequest>) -> Reply<v1::ReplicaList> {
        reply(self.0.list_replicas(request.into_inner()).await)
    }

    async fn add_test_report(&self, request: Request<v1::AddTestReportRequest>) -> Reply<Empty> {
        done(self.0.add_test_report(request.into_inner()).await)
    }

    async fn list_test_reports(&self, request: Request<v1::ListRequest>) -> Reply<v1::TestReportPage> {
        reply(self.0.list_test_reports(request.into_inner()).await)
    }
}

#[tonic::async_trait]
impl Calls for Service {
    type AttachStream = Outbound<v1::RuntimeMessage>;

    async fn attach(&self, request: Request<Streaming<v1::ProxyMessage>>) -> Reply<Self::AttachStream> {
        let mut inbound = request.into_inner();
        let Some(proxy_message::Kind::Hello(hello)) = inbound.message().await?.and_then(|message| message.kind) else {
            return Err(Error::invalid("A proxy's first message is `hello`.").into());
        };
        let (link, outbound) = self.0.attach(&hello)?;
        self.0.spawn(async move {
            while let Ok(Some(message)) = inbound.message().await
                && link.receive(message).await.is_ok()
            {}
        });
        reply(Ok(ReceiverStream::new(outbound).map(Ok).boxed()))
    }

    async fn grant(&self, request: Request<v1::GrantRequest>) -> Reply<v1::GrantReply> {
        reply(self.0.grant(request.into_inner()).await.map(|granted| v1::GrantReply { granted }))
    }

    async fn report(&self, request: Request<v1::ReportRequest>) -> Reply<Empty> {
        done(self.0.report(request.into_inner()).await)
    }
}

#[tonic::async_trait]
impl Inventory for Service {
    async fn list_inventory(&self, _: Request<Empty>) -> Reply<v1::InventoryReply> {
        reply(self.0.inventory().await)
    }
}

#[tonic::async_trait]
impl Peers for Service {
    type WatchStream = Outbound<v1::Replica>;
    type RelayStream = Outbound<v1::RunEvent>;

    async fn watch(&self, request: Request<v1::Replica>) -> Reply<Self::WatchStream> {
        if let Ok(peer) = request.into_inner().id.parse() {
            self.0.met(ReplicaId(peer));
        }
        let own = stream::iter([Ok(v1::Replica { id: self.0.id().0.to_string() })]);
        reply(Ok(own.chain(stream::pending().take_until(self.0.halted.clone().cancelled_owned())).boxed()))
    }

    async fn nudge(&self, request: Request<v1::NudgeRequest>) -> Reply<Empty> {
        done(self.0.nudged(request.into_inner().thread_id.map(ThreadId)).await)
    }

    async fn relay(&self, request: Request<v1::RelayRequest>) -> Reply<Self::RelayStream> {
        events(self.0.relay(request.into_inner()).await)
    }
}
