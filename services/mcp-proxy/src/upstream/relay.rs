//! What a server says while it works on a client's request, and the way back to that client alone.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;
use rmcp::model::{
    ClientCapabilities, ClientRequest, ElicitationCapability, ErrorData, FormElicitationCapability, GetExtensions,
    ProgressToken, RequestId,
};
use serde_json::{Value, json};
use sse_stream::Sse;
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use super::redact::Redactor;

/// A client that reads slowly loses progress and logs past this, so that it holds up nobody else.
const MAX_WAITING_ASIDES: usize = 256;
/// How long a request that we gave up is taken to be still at work in the server.
const LINGERING: Duration = Duration::from_secs(60);

/// A message from the server that is not the reply. Each holds a JSON-RPC `method` and its `params`.
pub(crate) enum Aside {
    Progress(Value),
    Notification(Value),
    Question(Question),
}

/// A request for elicitation or sampling.
pub(crate) struct Question {
    pub(crate) request: Value,
    pub(crate) answer: oneshot::Sender<Result<Value, ErrorData>>,
}

/// Put this in a request's extensions to hear its asides. It is in an `Arc` there, because rmcp clones them.
pub(crate) struct Relay {
    pub(super) asides: mpsc::Sender<Aside>,
    /// Since 2026-07-28, each request states these two for itself.
    pub(super) capabilities: ClientCapabilities,
    pub(super) log_level: Option<Value>,
    /// Of an agent's call: whom it is for.
    pub(super) user: Option<String>,
}

impl Relay {
    pub(crate) fn new(
        capabilities: ClientCapabilities,
        log_level: Option<Value>,
    ) -> (Arc<Self>, mpsc::Receiver<Aside>) {
        let (asides, receiver) = mpsc::channel(MAX_WAITING_ASIDES);
        (Arc::new(Self { asides, capabilities, log_level, user: None }), receiver)
    }

    /// Only such a request is asked questions on a shared connection.
    pub(crate) fn for_agent(user: String, may_ask: bool) -> (Arc<Self>, mpsc::Receiver<Aside>) {
        let (asides, receiver) = mpsc::channel(MAX_WAITING_ASIDES);
        let capabilities = if may_ask { forms() } else { ClientCapabilities::default() };
        (Arc::new(Self { asides, capabilities, log_level: None, user: Some(user) }), receiver)
    }

    pub(super) fn of(request: &ClientRequest) -> Option<&Arc<Self>> {
        request.extensions().get()
    }
}

/// All that an agent can be asked.
pub(super) fn forms() -> ClientCapabilities {
    let mut capabilities = ClientCapabilities::default();
    capabilities.elicitation = Some(ElicitationCapability::new().with_form(FormElicitationCapability::new()));
    capabilities
}

/// Takes the log messages out of a request's own event stream. Further on, nothing would say whose they are.
pub(super) fn divert_logs(request: &ClientRequest, redactor: Arc<Redactor>) -> impl Fn(Sse) -> Sse + use<> {
    const LOG: &str = "notifications/message";
    let asides = Relay::of(request).map(|relay| relay.asides.clone());
    move |mut event| {
        if let Some(asides) = &asides
            && let Some(data) = event.data.as_ref().filter(|data| data.contains(LOG))
            && let Ok(message) = serde_json::from_str::<Value>(data)
            && message["method"] == LOG
        {
            let log = redactor.redact_notification(json!({"method": LOG, "params": message["params"]}));
            let _ = asides.try_send(Aside::Notification(log));
            event.data = None;
        }
        event
    }
}

/// The relayed requests on one connection.
#[derive(Default)]
pub(super) struct Routes(Mutex<Requests>);

#[derive(Default)]
struct Requests {
    /// Oldest first.
    open: Vec<Route>,
    /// When each user's request last ended without a reply.
    given_up: HashMap<Option<String>, Instant>,
}

/// A question could be that of several calls.
pub(super) struct Ambiguous;

struct Route {
    id: RequestId,
    token: Option<ProgressToken>,
    asides: mpsc::Sender<Aside>,
    user: Option<String>,
}

impl Routes {
    pub(super) fn open(&self, id: RequestId, token: Option<ProgressToken>, relay: &Relay) {
        self.sweep();
        self.0.lock().open.push(Route { id, token, asides: relay.asides.clone(), user: relay.user.clone() });
    }

    /// A request that was cancelled, or never arrived, gets no reply to close it.
    pub(super) fn sweep(&self) {
        let Requests { open, given_up } = &mut *self.0.lock();
        given_up.retain(|_, since| since.elapsed() < LINGERING);
        given_up
            .extend(open.extract_if(.., |route| route.asides.is_closed()).map(|route| (route.user, Instant::now())));
    }

    pub(super) fn close(&self, id: &RequestId) {
        self.0.lock().open.retain(|route| route.id != *id);
    }

    /// The agent's call that a question belongs to, on a shared connection. A wrong guess would show it to a stranger,
    /// so one that names no request must have only one that it can come from.
    pub(super) fn of_agent(&self, id: Option<&RequestId>) -> Result<Option<mpsc::Sender<Aside>>, Ambiguous> {
        if let Some(id) = id {
            return Ok(self.find(|route| route.id == *id && route.user.is_some()));
        }
        self.sweep();
        let Requests { open, given_up } = &*self.0.lock();
        match &open[..] {
            [] | [Route { user: None, .. }] => Ok(None),
            [only] if given_up.keys().all(|user| *user == only.user) => Ok(Some(only.asides.clone())),
            _ => Err(Ambiguous),
        }
    }

    pub(super) fn by_id(&self, id: &RequestId) -> Option<mpsc::Sender<Aside>> {
        self.find(|route| route.id == *id)
    }

    pub(super) fn by_token(&self, token: &ProgressToken) -> Option<mpsc::Sender<Aside>> {
        self.find(|route| route.token.as_ref() == Some(token))
    }

    /// A guess, for a message that names no request. It is safe only where all requests are one client's.
    pub(super) fn latest(&self) -> Option<mpsc::Sender<Aside>> {
        self.find(|_| true)
    }

    fn find(&self, is_wanted: impl Fn(&Route) -> bool) -> Option<mpsc::Sender<Aside>> {
        let routes = self.0.lock();
        routes
            .open
            .iter()
            .rfind(|route| is_wanted(route) && !route.asides.is_closed())
            .map(|route| route.asides.clone())
    }
}
