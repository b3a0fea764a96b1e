//! Carries one request to a tool server, and what the two sides say to each other until the reply.
//!
//! Before 2026-07-28, a server asks its questions while the request stays open. Since then, it replies with them and
//! the client repeats the request. Either kind of client can talk to either kind of server here.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::{BoxFuture, try_join_all};
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use jiff::Timestamp;
use parking_lot::Mutex;
use rmcp::ErrorData;
use rmcp::model::{
    ClientRequest, DEFAULT_MRTR_MAX_ROUNDS, GetExtensions, InputRequest, InputRequiredResult, InputResponses,
    ServerResult,
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::sync::mpsc;
use tokio::time::{sleep, timeout};
use tokio_util::task::AbortOnDropHandle;
use uuid::Uuid;

use super::slots::Slot;
use super::visit::{Visit, Wishes, owner};
use crate::upstream::{Aside, Failure, Question, Relay, Upstream, Wait};

/// The key of a parked request's question.
const QUESTION: &str = "question";
/// A reply that asks for nothing but a repeat means that the server is not ready.
const REPEAT_PAUSE: Duration = Duration::from_millis(250);

pub(super) struct Dialogue<'a> {
    pub(super) visit: &'a Visit,
    pub(super) wishes: &'a Wishes,
    pub(super) upstream: Arc<Upstream>,
    /// The server's name, and that of the tool, prompt or resource.
    pub(super) subject: (&'a str, &'a str),
    /// How long the request may take, with all its questions.
    pub(super) patience: Duration,
}

/// A request that is open at the server. Dropping it cancels the request.
struct Exchange {
    reply: BoxFuture<'static, Result<ServerResult, Failure>>,
    asides: mpsc::Receiver<Aside>,
    _slot: Arc<Slot>,
}

enum Turn {
    Replied(Box<Result<ServerResult, Failure>>),
    /// Only a repeat of the request can bring the answer.
    Asked(Question),
}

/// With its [`Deadline`], the content of a `requestState`. The server sees one credential for all our callers, so we
/// bind its state to one.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
enum State {
    Server(String),
    Parked(Uuid),
}

/// When a request and all its repeats must end, in Unix milliseconds, so that any replica can read it.
#[derive(Clone, Copy, Serialize, Deserialize)]
struct Deadline(i64);

impl Deadline {
    fn after(patience: Duration) -> Self {
        Self(Timestamp::now().as_millisecond().saturating_add(patience.as_millis().try_into().unwrap_or(i64::MAX)))
    }

    /// `None` once it has passed.
    fn remaining(self) -> Option<Duration> {
        self.0.saturating_sub(Timestamp::now().as_millisecond()).try_into().ok().map(Duration::from_millis)
    }
}

impl Dialogue<'_> {
    /// `None` if the time ran out.
    pub(super) async fn hold(&self, mut request: ClientRequest) -> Option<Result<ServerResult, Failure>> {
        let (deadline, state) = match continuation(&mut request).and_then(|(_, state)| state.take()) {
            None => (Deadline::after(self.patience), None),
            Some(sealed) => match self.visit.door.unseal(&self.scope(), &sealed) {
                Some((deadline, state)) => (deadline, Some(state)),
                None => return Some(Err(not_ours())),
            },
        };
        timeout(deadline.remaining()?, self.converse(request, state, deadline)).await.ok()
    }

    fn scope(&self) -> Value {
        json!(["mcp-request-state", owner(&self.visit.caller), self.subject])
    }

    async fn converse(
        &self,
        mut request: ClientRequest,
        state: Option<State>,
        deadline: Deadline,
    ) -> Result<ServerResult, Failure> {
        match (state, continuation(&mut request)) {
            (Some(State::Server(theirs)), Some((_, state))) => *state = Some(theirs),
            (Some(State::Parked(id)), Some((answers, _))) => {
                let lost = || Failure::Unknown("the call no longer waits for an answer on this proxy".to_owned());
                let Parked { exchange, question, .. } = self.visit.door.parking.take(id).ok_or_else(lost)?;
                let Some(answer) = answers.as_mut().and_then(|answers| answers.remove(QUESTION)) else {
                    return self.park(exchange, question, deadline);
                };
                let _ = question.answer.send(Ok(answer));
                return self.conclude(exchange, deadline).await;
            }
            _ => {}
        }
        let slot = Arc::new(self.visit.door.slots.take(&self.visit.caller.namespace, self.subject.0)?);
        if !self.wishes.is_old {
            return self.conclude(self.send(request, slot), deadline).await;
        }
        for round in 0..DEFAULT_MRTR_MAX_ROUNDS {
            match self.conclude(self.send(request.clone(), slot.clone()), deadline).await {
                Ok(ServerResult::InputRequiredResult(needs)) => self.supply(needs, &mut request).await?,
                Err(failure) if round > 0 => return Err(failure.midway()),
                reply => return reply,
            }
        }
        Err(Failure::Unknown(format!("the server still wanted input after {DEFAULT_MRTR_MAX_ROUNDS} rounds")))
    }

    fn send(&self, mut request: ClientRequest, slot: Arc<Slot>) -> Exchange {
        let Wishes { abilities, log_level, .. } = self.wishes;
        let (relay, asides) = Relay::new(abilities.to_capabilities(), log_level.map(|level| json!(level)));
        request.extensions_mut().insert(relay);
        let (upstream, wait) = (self.upstream.clone(), Wait::within(self.patience));
        Exchange { reply: async move { upstream.request(|| request.clone(), wait).await }.boxed(), asides, _slot: slot }
    }

    /// Follows an exchange until there is something to reply to the client.
    async fn conclude(&self, mut exchange: Exchange, deadline: Deadline) -> Result<ServerResult, Failure> {
        let mut reply = match self.follow(&mut exchange).await {
            Turn::Asked(question) => return self.park(exchange, question, deadline),
            Turn::Replied(reply) => (*reply)?,
        };
        if let ServerResult::InputRequiredResult(needs) = &mut reply
            && !self.wishes.is_old
        {
            let seal = |state| self.visit.door.seal(&self.scope(), &(deadline, State::Server(state)));
            needs.request_state = needs.request_state.take().map(seal);
        }
        Ok(reply)
    }

    async fn follow(&self, exchange: &mut Exchange) -> Turn {
        let mut asking = FuturesUnordered::new();
        loop {
            tokio::select! {
                biased;
                Some(aside) = exchange.asides.recv() => match aside {
                    Aside::Question(question) if self.wishes.is_old => asking.push(self.put(question)),
                    Aside::Question(question) => return Turn::Asked(question),
                    aside => self.tell(aside).await,
                },
                Some(()) = asking.next() => {}
                reply = &mut exchange.reply => {
                    while let Ok(overtaken) = exchange.asides.try_recv() {
                        self.tell(overtaken).await;
                    }
                    return Turn::Replied(Box::new(reply));
                }
            }
        }
    }

    async fn tell(&self, aside: Aside) {
        match (aside, &self.wishes.progress_token) {
            (Aside::Progress(mut notification), Some(token)) => {
                notification["params"]["progressToken"] = json!(token);
                self.visit.outlet.send(notification).await;
            }
            (Aside::Notification(notification), _) if self.wishes.welcome(&notification) => {
                self.visit.outlet.send(notification).await;
            }
            _ => {}
        }
    }

    /// Puts an old server's question to an old client.
    async fn put(&self, Question { request, mut answer }: Question) {
        let id = question_id();
        tokio::select! {
            reply = self.ask(&id, request) => drop(answer.send(reply)),
            () = answer.closed() => {
                self.visit.outlet.send(json!({"method": "notifications/cancelled", "params": {"requestId": id}})).await;
            }
        }
    }

    /// Puts a new server's questions to an old client, and adds the answers to `request`.
    async fn supply(&self, needs: InputRequiredResult, request: &mut ClientRequest) -> Result<(), Failure> {
        let questions = needs.input_requests.unwrap_or_default();
        if questions.is_empty() {
            sleep(REPEAT_PAUSE).await;
        }
        let asking = questions.into_iter().map(async |(key, question): (String, InputRequest)| {
            self.ask(&question_id(), json!(question)).await.map(|answer| (key, answer))
        });
        let given: InputResponses = try_join_all(asking).await.map_err(Failure::Answered)?.into_iter().collect();
        if let Some((answers, state)) = continuation(request) {
            (*answers, *state) = (Some(given).filter(|given| !given.is_empty()), needs.request_state);
        }
        Ok(())
    }

    async fn ask(&self, id: &Value, mut request: Value) -> Result<Value, ErrorData> {
        let Visit { door, session, outlet, .. } = self.visit;
        let absent =
            || ErrorData::internal_error("The tool server has a question that the client cannot answer.", None);
        let session = session.as_ref().filter(|session| !session.abilities.is_empty()).ok_or_else(absent)?;
        let mut answer = door.sessions.answers.open(session, id);
        request["id"] = id.clone();
        outlet.send(request).await;
        tokio::select! {
            answer = answer.receive() => answer,
            () = outlet.closed() => Err(absent()),
        }
    }

    /// Gives an old server's question to a new client, and keeps the request open until the client repeats it.
    fn park(&self, exchange: Exchange, question: Question, deadline: Deadline) -> Result<ServerResult, Failure> {
        let unreadable = |_| Failure::Unknown("the server asked a question that is not valid MCP".to_owned());
        let request = serde_json::from_str(&question.request.to_string()).map_err(unreadable)?;
        let door = &self.visit.door;
        let (id, weak_door) = (Uuid::new_v4(), Arc::downgrade(door));
        // Locked first, so that an expiry that is due at once finds the request.
        let mut parked = door.parking.0.lock();
        let expiry = AbortOnDropHandle::new(tokio::spawn(async move {
            sleep(deadline.remaining().unwrap_or_default()).await;
            drop(weak_door.upgrade().and_then(|door| door.parking.take(id)));
        }));
        parked.insert(id, Parked { exchange, question, _expiry: expiry });
        drop(parked);
        let questions = [(QUESTION.to_owned(), request)].into();
        let state = door.seal(&self.scope(), &(deadline, State::Parked(id)));
        Ok(ServerResult::InputRequiredResult(InputRequiredResult::new(Some(questions), Some(state))))
    }
}

fn question_id() -> Value {
    Uuid::new_v4().to_string().into()
}

fn not_ours() -> Failure {
    let message = "This `requestState` was not issued for this call. The call that it came from may have run.";
    Failure::Answered(ErrorData::invalid_params(message, None))
}

/// The fields with which a request continues an earlier one.
fn continuation(request: &mut ClientRequest) -> Option<(&mut Option<InputResponses>, &mut Option<String>)> {
    use ClientRequest as Kind;
    match request {
        Kind::CallToolRequest(call) => Some((&mut call.params.input_responses, &mut call.params.request_state)),
        Kind::GetPromptRequest(get) => Some((&mut get.params.input_responses, &mut get.params.request_state)),
        Kind::ReadResourceRequest(read) => Some((&mut read.params.input_responses, &mut read.params.request_state)),
        _ => None,
    }
}

/// Requests that are open at an old server while their new clients find an answer. Each keeps its slot.
#[derive(Default)]
pub(super) struct Parking(Mutex<HashMap<Uuid, Parked>>);

struct Parked {
    exchange: Exchange,
    question: Question,
    _expiry: AbortOnDropHandle<()>,
}

impl Parking {
    fn take(&self, id: Uuid) -> Option<Parked> {
        self.0.lock().remove(&id)
    }
}
