//! What a server says while it works on a client's request, and the way back to that client alone.

use std::sync::Arc;

use parking_lot::Mutex;
use rmcp::model::{ClientCapabilities, ClientRequest, ErrorData, GetExtensions, ProgressToken, RequestId};
use serde_json::{Value, json};
use sse_stream::Sse;
use tokio::sync::{mpsc, oneshot};

use super::redact::Redactor;

/// A client that reads slowly loses progress and logs past this, so that it holds up nobody else.
const MAX_WAITING_ASIDES: usize = 256;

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

/// Put this in a request's extensions to hear its asides.
#[derive(Clone)]
pub(crate) struct Relay {
    pub(super) asides: mpsc::Sender<Aside>,
    /// Since 2026-07-28, each request states these two for itself.
    pub(super) capabilities: ClientCapabilities,
    pub(super) log_level: Option<Value>,
}

impl Relay {
    pub(crate) fn new(capabilities: ClientCapabilities, log_level: Option<Value>) -> (Self, mpsc::Receiver<Aside>) {
        let (asides, receiver) = mpsc::channel(MAX_WAITING_ASIDES);
        (Self { asides, capabilities, log_level }, receiver)
    }
}

/// Takes the log messages out of a request's own event stream. Further on, nothing would say whose they are.
pub(super) fn divert_logs(request: &ClientRequest, redactor: Arc<Redactor>) -> impl Fn(Sse) -> Sse + use<> {
    const LOG: &str = "notifications/message";
    let asides = request.extensions().get::<Relay>().map(|relay| relay.asides.clone());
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

/// The relayed requests that are open on one connection, oldest first.
#[derive(Default)]
pub(super) struct Routes(Mutex<Vec<Route>>);

struct Route {
    id: RequestId,
    token: Option<ProgressToken>,
    asides: mpsc::Sender<Aside>,
}

impl Routes {
    pub(super) fn open(&self, id: RequestId, token: Option<ProgressToken>, asides: mpsc::Sender<Aside>) {
        let mut routes = self.0.lock();
        // A request that was cancelled, or never arrived, gets no reply to close it.
        routes.retain(|route| !route.asides.is_closed());
        routes.push(Route { id, token, asides });
    }

    pub(super) fn close(&self, id: &RequestId) {
        self.0.lock().retain(|route| route.id != *id);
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
        routes.iter().rfind(|route| is_wanted(route) && !route.asides.is_closed()).map(|route| route.asides.clone())
    }
}
