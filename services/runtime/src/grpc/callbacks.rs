//! The service that the frontend's callback routes call.

use cogwheel_proto::v1;
use cogwheel_proto::v1::callbacks_server::Callbacks;
use tonic::Request;

use super::{Reply, Service, reply};

#[tonic::async_trait]
impl Callbacks for Service {
    async fn check_peer(&self, request: Request<v1::PeerCredentials>) -> Reply<v1::PeerChecked> {
        reply(self.0.identify_peer(request.into_inner()).await)
    }

    async fn take_message(&self, request: Request<v1::PeerMessage>) -> Reply<v1::PeerMessageTaken> {
        let run = self.0.take_peer_message(request.into_inner()).await;
        reply(run.map(|id| v1::PeerMessageTaken { run_id: id.to_string() }))
    }

    async fn take_reply(&self, request: Request<v1::PeerReply>) -> Reply<v1::PeerReplyTaken> {
        let was_awaited = self.0.take_peer_reply(request.into_inner()).await;
        reply(was_awaited.map(|was_awaited| v1::PeerReplyTaken { stale: !was_awaited }))
    }
}
