//! A replica's gRPC services. They only translate.

mod network;
mod room;

use std::sync::Arc;

use axum::Router;
use axum::middleware::{Next, from_fn};
use cogwheel_proto::MAX_MESSAGE_BYTES;
use cogwheel_proto::v1::accounts_server::{Accounts, AccountsServer};
use cogwheel_proto::v1::callbacks_server::{Callbacks, CallbacksServer};
use cogwheel_proto::v1::calls_server::{Calls, CallsServer};
use cogwheel_proto::v1::canaries_server::{Canaries, CanariesServer};
use cogwheel_proto::v1::inventory_server::{Inventory, InventoryServer};
use cogwheel_proto::v1::memories_server::{Memories, MemoriesServer};
use cogwheel_proto::v1::oversight_server::{Oversight, OversightServer};
use cogwheel_proto::v1::past_server::{Past, PastServer};
use cogwheel_proto::v1::peers_server::{Peers, PeersServer};
use cogwheel_proto::v1::runtime_server::{Runtime, RuntimeServer};
use cogwheel_proto::v1::spending_server::{Spending, SpendingServer};
use cogwheel_proto::v1::triggers_server::{Triggers, TriggersServer};
use cogwheel_proto::v1::{self, Empty, proxy_message};
use cogwheel_server::{Budget, ClusterToken, Hold, budget, trace};
use cogwheel_store::{ReplicaId, ThreadId};
use futures::stream::{self, BoxStream};
use futures::{FutureExt, StreamExt, TryStreamExt};
use tokio::sync::mpsc;
use tokio_stream::wrappers::ReceiverStream;
use tokio_util::task::AbortOnDropHandle;
use tonic::service::Routes;
use tonic::service::interceptor::InterceptedService;
use tonic::{Request, Response, Status, Streaming};

pub(crate) use network::GrpcNetwork;

use crate::calls::ProxyLink;
use crate::{Error, Replica};

pub(crate) fn routes(replica: &Arc<Replica>, token: &ClusterToken) -> Router {
    let services = Services(replica.clone());
    let runtime = RuntimeServer::new(services.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES);
    let calls = CallsServer::new(services.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES);
    let callbacks = CallbacksServer::new(services.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES);
    let triggers = TriggersServer::new(services.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES);
    let accounts = AccountsServer::new(services.clone()).max_decoding_message_size(MAX_MESSAGE_BYTES);
    // Most of a runtime's memory is for its threads.
    let budget = Budget::new(replica.host.tuning.memory / 8);
    Routes::from(Router::new())
        .add_service(InterceptedService::new(runtime, token.checker()))
        .add_service(InterceptedService::new(calls, token.checker()))
        .add_service(InterceptedService::new(triggers, token.checker()))
        .add_service(InterceptedService::new(accounts, token.checker()))
        .add_service(InterceptedService::new(callbacks, token.checker()))
        .add_service(InterceptedService::new(CanariesServer::new(services.clone()), token.checker()))
        .add_service(InterceptedService::new(InventoryServer::new(services.clone()), token.checker()))
        .add_service(InterceptedService::new(MemoriesServer::new(services.clone()), token.checker()))
        .add_service(InterceptedService::new(SpendingServer::new(services.clone()), token.checker()))
        .add_service(InterceptedService::new(OversightServer::new(services.clone()), token.checker()))
        .add_service(InterceptedService::new(PastServer::new(services.clone()), token.checker()))
        .add_service(InterceptedService::new(PeersServer::new(services.clone()), token.checker()))
        .prepare()
        .into_axum_router()
        .layer(from_fn(move |request, next: Next| {
            let budget = budget.clone();
            trace::requests::grpc(request, move |request| budget::grpc::keep(budget, request, next))
        }))
}

#[derive(Clone)]
struct Services(Arc<Replica>);

type Reply<T> = Result<Response<T>, Status>;
type Outbound<T> = BoxStream<'static, Result<T, Status>>;

fn empty((): ()) -> Empty {
    Empty {}
}

fn outbound<T: 'static>(items: BoxStream<'static, Result<T, Error>>) -> Outbound<T> {
    // The request is gone by now, and the stream may last.
    Hold::current().clear();
    items.map_err(Status::from).boxed()
}

/// Each method goes to its namesake in that part of the replica. After `as` comes what makes the reply of its result,
/// and after `needs` the room that a large reply takes while it is put together.
macro_rules! serve {
    (
        $service:ident by $part:ident { $($method:ident($request:ident) -> $reply:ty $(as $convert:expr)? $(, needs $room:expr)?;)* }
        $(and { $($rest:tt)* })?
    ) => {
        #[tonic::async_trait]
        impl $service for Services {
            $(async fn $method(&self, request: Request<v1::$request>) -> Reply<$reply> {
                $(room::reserve($room).await?;)?
                Ok(Response::new(self.0.$part.$method(request.into_inner()).await$(.map($convert))??))
            })*
            $($($rest)*)?
        }
    };
}

serve!(Runtime by api {
    check(CheckRequest) -> v1::CheckReply;
    send(SendRequest) -> v1::RunResult;
    send_and_wait(SendRequest) -> Self::SendAndWaitStream as outbound;
    get_result(ResultRequest) -> v1::RunResult;
    cancel(CancelRequest) -> v1::RunResult;
    decide(DecideRequest) -> v1::RunResult;
    answer(AnswerRequest) -> v1::RunResult;
    retry(RetryRequest) -> v1::RunResult;
    fork(ForkRequest) -> Empty as empty;
    get_state(StateRequest) -> v1::ThreadState, needs 16 << 20;
    get_trace(TraceRequest) -> v1::Trace, needs 64 << 20;
    download(DownloadRequest) -> v1::File, needs 32 << 20;
    get_thread_version(ThreadRequest) -> v1::ThreadVersion;
    clear(ThreadRequest) -> v1::ThreadState;
    delete_thread(ThreadRequest) -> Empty as empty;
    erase_all(EraseAllRequest) -> v1::EraseAllReply;
    list_threads(ListRequest) -> v1::ThreadPage;
    list_runs(ListRunsRequest) -> v1::RunPage;
    list_agents(ListRequest) -> v1::AgentPage;
    get_graph(GraphRequest) -> v1::GraphReply;
    apply(ApplyRequest) -> v1::ApplyReply;
    list_resources(ListResourcesRequest) -> v1::ResourceList;
    delete_resource(DeleteResourceRequest) -> Empty as empty;
} and {
    type SendAndWaitStream = Outbound<v1::RunResult>;
    type FollowStream = Outbound<v1::RunEvent>;

    async fn follow(&self, request: Request<v1::FollowRequest>) -> Reply<Self::FollowStream> {
        Ok(Response::new(outbound(room::follow(self.0.api.clone(), request.into_inner()).await?)))
    }
});

serve!(Oversight by api {
    list_approvals(ListRequest) -> v1::ApprovalPage, needs 16 << 20;
    get_timeline(TimelineRequest) -> v1::Timeline, needs 32 << 20;
    list_replicas(ListRequest) -> v1::ReplicaList;
    add_test_report(AddTestReportRequest) -> Empty as empty;
    list_test_reports(ListRequest) -> v1::TestReportPage, needs 16 << 20;
    end_session(Session) -> Empty as empty;
    get_session(Session) -> v1::SessionState;
    vouch(VouchRequest) -> Empty as empty;
    list_audit(ListRequest) -> v1::AuditPage;
    record_sign_in(SignInRecord) -> Empty as empty;
});

serve!(Memories by api {
    list_memories(ListMemoriesRequest) -> v1::MemoryPage;
    add_note(AddNoteRequest) -> v1::MemorySummary;
    forget_memory(ForgetMemoryRequest) -> Empty as empty;
});

serve!(Past by api {
    list_requests(PastRequest) -> v1::PastReply, needs 32 << 20;
    get_conversation(PastRequest) -> v1::PastReply, needs 16 << 20;
    replay(ReplayRequest) -> Self::ReplayStream as outbound;
    judge(JudgeRequest) -> Self::JudgeStream as outbound;
} and {
    type ReplayStream = Outbound<v1::PastReply>;
    type JudgeStream = Outbound<v1::PastReply>;
});

serve!(Canaries by api {
    list_revisions(RevisionsRequest) -> v1::RevisionList;
    get_revision(RevisionRequest) -> v1::RevisionDetail, needs 8 << 20;
    compare(CompareRequest) -> v1::Comparison, needs 16 << 20;
    give_feedback(FeedbackRequest) -> v1::Feedback;
    withdraw_feedback(FeedbackRequest) -> Empty as empty;
    list_feedback(FeedbackRequest) -> v1::FeedbackList;
});

serve!(Spending by api {
    get_usage(UsageRequest) -> v1::UsageReport;
});

serve!(Inventory by catalogue {
    list_inventory(Empty) -> v1::InventoryReply;
} and {
    async fn claim_namespace(&self, request: Request<v1::ClaimNamespaceRequest>) -> Reply<v1::ClaimNamespaceReply> {
        Ok(Response::new(self.0.api.claim_namespace(request.into_inner()).await?))
    }
});

serve!(Callbacks by outbox {
    check_peer(PeerCredentials) -> v1::PeerChecked;
    take_message(PeerMessage) -> v1::PeerMessageTaken;
    take_reply(PeerReply) -> v1::PeerReplyTaken as |was_awaited| v1::PeerReplyTaken { stale: !was_awaited };
});

serve!(Triggers by api {
    take_delivery(Delivery) -> v1::DeliveryTaken;
    fire(FireRequest) -> v1::Fired;
    suspend(SuspendRequest) -> Empty as empty;
    erase_threads(EraseTriggerThreadsRequest) -> v1::EraseAllReply;
    list_reminders(ListRemindersRequest) -> v1::ReminderPage;
    cancel_reminder(CancelReminderRequest) -> Empty as empty;
});

serve!(Accounts by api {
    list_connections(ListRequest) -> v1::ConnectionPage;
    delete_connection(DeleteConnectionRequest) -> Empty as empty;
    begin_consent(BeginConsentRequest) -> v1::ConsentProgress;
    finish_consent(FinishConsentRequest) -> v1::ConsentProgress;
    get_token(TokenRequest) -> v1::TokenReply;
    save_tools(SaveToolsRequest) -> Empty as empty;
});

serve!(Calls by calls {
    grant(GrantRequest) -> v1::GrantReply as |granted| v1::GrantReply { granted };
    report(ReportRequest) -> Empty as empty;
    take(TakeRequest) -> v1::TakeReply as |verdict| v1::TakeReply { verdict: verdict.into() };
} and {
    type ExchangeStream = Outbound<v1::CallReply>;
    type AttachStream = Outbound<v1::RuntimeMessage>;

    async fn attach(&self, request: Request<Streaming<v1::ProxyMessage>>) -> Reply<Self::AttachStream> {
        let mut inbound = request.into_inner();
        let Some(proxy_message::Kind::Hello(hello)) = inbound.message().await?.and_then(|message| message.kind) else {
            return Err(Error::invalid("A proxy's first message is `hello`.").into());
        };
        let (link, messages) = self.0.calls.attach(&hello)?;
        self.0.host.spawn(listen(link, inbound));
        Ok(Response::new(ReceiverStream::new(messages).map(Ok).boxed()))
    }

    async fn exchange(&self, request: Request<Streaming<v1::CallRequest>>) -> Reply<Self::ExchangeStream> {
        const REQUESTS_AT_ONCE: usize = 4096;
        let (calls, halted) = (self.0.calls.clone(), self.0.host.halted.clone().cancelled_owned());
        let answers = request.into_inner().take_until(halted).map_ok(move |request| calls.clone().answer(request).map(Ok));
        Ok(Response::new(answers.try_buffer_unordered(REQUESTS_AT_ONCE).boxed()))
    }
});

/// Listings have a task of their own, so that no heartbeat waits while a long list of tools is compiled.
async fn listen(link: ProxyLink, mut inbound: Streaming<v1::ProxyMessage>) {
    const WAITING_LISTINGS: usize = 16;
    let (link, (listings, mut unrecorded)) = (Arc::new(link), mpsc::channel(WAITING_LISTINGS));
    let recorder = link.clone();
    let recording = AbortOnDropHandle::new(tokio::spawn(async move {
        while let Some(listing) = unrecorded.recv().await
            && recorder.receive(listing).await.is_ok()
        {}
    }));
    let reading = async {
        while let Ok(Some(message)) = inbound.message().await {
            match message.kind {
                Some(proxy_message::Kind::Listing(_)) => listings.send(message).await.ok()?,
                _ => link.receive(message).await.ok()?,
            }
        }
        Some(())
    };
    tokio::select! {
        _ = reading => {}
        _ = recording => {}
    }
}

serve!(Peers by api {
    relay(RelayRequest) -> Self::RelayStream as outbound;
} and {
    type WatchStream = Outbound<v1::Replica>;
    type RelayStream = Outbound<v1::RunEvent>;

    async fn watch(&self, request: Request<v1::Replica>) -> Reply<Self::WatchStream> {
        if let Ok(peer) = request.into_inner().id.parse() {
            self.0.cluster.met(ReplicaId(peer));
        }
        let own = stream::iter([Ok(v1::Replica { id: self.0.id().0.to_string() })]);
        Ok(Response::new(own.chain(stream::pending().take_until(self.0.host.halted.clone().cancelled_owned())).boxed()))
    }

    async fn nudge(&self, request: Request<v1::NudgeRequest>) -> Reply<Empty> {
        Ok(Response::new(self.0.cluster.nudged(request.into_inner().thread_id.map(ThreadId)).await.map(empty)?))
    }
});
