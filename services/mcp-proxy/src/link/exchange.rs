//! Many requests to one runtime on a single stream.

use std::collections::HashMap;

use cogwheel_proto::v1::{CallReply, CallRequest, Verdict, call_request};
use cogwheel_server::Link;
use parking_lot::Mutex;
use tokio::sync::{mpsc, oneshot};
use tokio_stream::wrappers::ReceiverStream;
use tonic::Status;

use crate::executor::NoAnswer;

const QUEUE_LENGTH: usize = 256;

#[derive(Default)]
pub(super) struct Exchange(Mutex<State>);

#[derive(Default)]
struct State {
    /// Present while the stream is open.
    requests: Option<mpsc::Sender<CallRequest>>,
    last_id: u64,
    waiting: HashMap<u64, oneshot::Sender<CallReply>>,
}

/// A request's place among those that wait.
pub(super) struct Ticket<'a> {
    exchange: &'a Exchange,
    id: u64,
    requests: mpsc::Sender<CallRequest>,
    reply: oneshot::Receiver<CallReply>,
}

struct Open<'a>(&'a Exchange);

impl Exchange {
    /// Keeps the stream until it ends, or the future is dropped.
    pub(super) async fn keep_open(&self, link: &Link) -> Result<(), Status> {
        let (requests, outgoing) = mpsc::channel(QUEUE_LENGTH);
        let mut replies = link.calls().exchange(ReceiverStream::new(outgoing)).await?.into_inner();
        self.0.lock().requests = Some(requests);
        let _open = Open(self);
        while let Some(reply) = replies.message().await? {
            let waiter = self.0.lock().waiting.remove(&reply.id);
            drop(waiter.map(|waiter| waiter.send(reply)));
        }
        Ok(())
    }

    /// Absent while there is no stream.
    pub(super) fn ticket(&self) -> Option<Ticket<'_>> {
        let mut state = self.0.lock();
        let (requests, id, (waiter, reply)) = (state.requests.clone()?, state.last_id + 1, oneshot::channel());
        state.last_id = id;
        state.waiting.insert(id, waiter);
        Some(Ticket { exchange: self, id, requests, reply })
    }
}

impl Ticket<'_> {
    pub(super) async fn ask(mut self, kind: call_request::Kind) -> Result<Verdict, NoAnswer> {
        let ended = || NoAnswer("the stream has ended".into());
        self.requests.send(CallRequest { id: self.id, kind: Some(kind) }).await.map_err(|_| ended())?;
        let reply = (&mut self.reply).await.map_err(|_| ended())?;
        let verdict = reply.verdict();
        reply.error.map_or(Ok(verdict), |error| Err(NoAnswer(error)))
    }
}

impl Drop for Ticket<'_> {
    fn drop(&mut self) {
        self.exchange.0.lock().waiting.remove(&self.id);
    }
}

impl Drop for Open<'_> {
    fn drop(&mut self) {
        let mut state = self.0.0.lock();
        state.requests = None;
        state.waiting.clear();
    }
}
