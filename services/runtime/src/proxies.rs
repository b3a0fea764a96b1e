//! The MCP proxies that are attached to this replica.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::time::Duration;

use cogwheel_engine::CallId;
use cogwheel_proto::v1::{self, RuntimeMessage, runtime_message};
use cogwheel_store::ReplicaId;
use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc, oneshot};
use tokio::time::Instant;

use crate::error::{Error, Result};
use crate::host::until;
use crate::metrics::METRICS;

/// A proxy sends a heartbeat each second. After this long without one it is neither used nor vouched for.
const SILENCE: Duration = Duration::from_millis(2500);
const QUEUE_LENGTH: usize = 4096;
/// Stops are sent again to a proxy that attaches, since it may have been away when they were first sent.
const REMEMBERED_STOPS: usize = 1024;

#[derive(Default)]
pub(crate) struct Proxies {
    state: Mutex<State>,
    became_available: Notify,
}

#[derive(Default)]
struct State {
    /// By connection, as a proxy's old one may linger beside its new one.
    attached: BTreeMap<u64, Attached>,
    connections: u64,
    last_used: u64,
    catalogue: v1::Catalogue,
    stops: VecDeque<CallId>,
    /// Who waits for the answer to each `Forget`, by its id.
    forgetting: BTreeMap<String, oneshot::Sender<Option<String>>>,
    closed: bool,
}

struct Attached {
    id: ReplicaId,
    version: String,
    takes_offers: bool,
    outbox: mpsc::Sender<RuntimeMessage>,
    since: Instant,
    heard_at: Instant,
    accepting: bool,
}

impl Attached {
    fn is_alive(&self) -> bool {
        self.heard_at.elapsed() < SILENCE
    }

    fn is_usable(&self) -> bool {
        self.accepting && self.is_alive()
    }

    fn send(&self, kind: runtime_message::Kind) -> bool {
        self.outbox.try_send(RuntimeMessage { kind: Some(kind) }).is_ok()
    }
}

impl State {
    /// A proxy that cannot take the message is dropped. It attaches again, and is then sent all that matters.
    fn broadcast(&mut self, message: &runtime_message::Kind) {
        self.attached.retain(|_, proxy| proxy.send(message.clone()));
    }
}

fn stop_message(call: CallId) -> runtime_message::Kind {
    runtime_message::Kind::Cancel(v1::CancelCall { call_id: call.to_string() })
}

impl Proxies {
    pub(crate) fn announce(&self, catalogue: v1::Catalogue) {
        let mut state = self.state.lock();
        if state.catalogue != catalogue {
            state.broadcast(&runtime_message::Kind::Catalogue(catalogue.clone()));
            state.catalogue = catalogue;
        }
    }

    /// Says whether there was a proxy to send it to.
    pub(crate) fn dispatch(&self, dispatch: v1::Dispatch) -> bool {
        match dispatch.answers.as_ref().map(|answers| answers.turn) {
            None => self.send_in_turn(runtime_message::Kind::Dispatch(dispatch)),
            Some(0) => self.send_in_turn(runtime_message::Kind::Continuation(dispatch)),
            // The proxy that has the parked call may be draining, and wants its answer all the same.
            Some(_) => {
                let answer = v1::Dispatch { call: dispatch.call, answers: dispatch.answers, ..v1::Dispatch::default() };
                for proxy in self.state.lock().attached.values() {
                    proxy.send(runtime_message::Kind::Continuation(answer.clone()));
                }
                true
            }
        }
    }

    /// Gives the reason, if the server has not forgotten. The proxy may also never answer.
    pub(crate) async fn forget(&self, forget: v1::Forget) -> Option<String> {
        let (answered, answer) = oneshot::channel();
        self.state.lock().forgetting.retain(|_, waiter| !waiter.is_closed());
        self.state.lock().forgetting.insert(forget.id.clone(), answered);
        let is_sent = self.send_in_turn(runtime_message::Kind::Forget(forget));
        if is_sent && let Ok(error) = answer.await { error } else { Some("no proxy is attached".into()) }
    }

    pub(crate) fn forgotten(&self, v1::Forgotten { id, error }: v1::Forgotten) {
        _ = self.state.lock().forgetting.remove(&id).map(|waiter| waiter.send(error));
    }

    fn send_in_turn(&self, message: runtime_message::Kind) -> bool {
        let mut state = self.state.lock();
        let in_turn = state.attached.range(state.last_used + 1..).chain(&state.attached);
        let mut usable = in_turn.filter(|(_, proxy)| proxy.is_usable());
        let is_offer = matches!(&message, runtime_message::Kind::Dispatch(dispatch) if dispatch.offer.is_some());
        let Some((&connection, proxy)) = usable.next().filter(|(_, proxy)| proxy.takes_offers || !is_offer) else {
            return false;
        };
        proxy.send(message);
        state.last_used = connection;
        true
    }

    /// Resolves when a dispatch would find a proxy.
    pub(crate) async fn available(&self) {
        until(&self.became_available, || self.state.lock().attached.values().any(Attached::is_usable)).await;
    }

    pub(crate) fn stop(&self, call: CallId) {
        let mut state = self.state.lock();
        if state.stops.len() == REMEMBERED_STOPS {
            state.stops.pop_front();
        }
        state.stops.push_back(call);
        state.broadcast(&stop_message(call));
    }

    /// Those whose leases this replica renews.
    pub(crate) fn alive(&self) -> Vec<ReplicaId> {
        let state = self.state.lock();
        let ids: BTreeSet<_> = state.attached.values().filter(|proxy| proxy.is_alive()).map(|proxy| proxy.id).collect();
        ids.into_iter().collect()
    }

    pub(crate) fn version_of(&self, id: ReplicaId) -> Option<String> {
        self.state.lock().attached.values().find(|proxy| proxy.id == id).map(|proxy| proxy.version.clone())
    }

    pub(crate) fn attached_since(&self) -> Option<Instant> {
        self.state.lock().attached.values().map(|proxy| proxy.since).min()
    }

    /// Gives the connection's number, and what the proxy must be sent. That ends when it must attach again.
    pub(crate) fn attach(&self, id: ReplicaId, hello: &v1::Hello) -> Result<(u64, mpsc::Receiver<RuntimeMessage>)> {
        let (outbox, messages) = mpsc::channel(QUEUE_LENGTH);
        let (now, version, takes_offers) = (Instant::now(), hello.version.clone(), hello.takes_offers);
        let proxy = Attached { id, version, takes_offers, outbox, since: now, heard_at: now, accepting: false };
        let mut state = self.state.lock();
        if state.closed {
            return Err(Error::shutting_down());
        }
        proxy.send(runtime_message::Kind::Catalogue(state.catalogue.clone()));
        for &call in &state.stops {
            proxy.send(stop_message(call));
        }
        state.connections += 1;
        let connection = state.connections;
        state.attached.insert(connection, proxy);
        METRICS.proxies_attached.inc();
        Ok((connection, messages))
    }

    pub(crate) fn heard(&self, connection: u64, accepting: bool) {
        if let Some(proxy) = self.state.lock().attached.get_mut(&connection) {
            (proxy.heard_at, proxy.accepting) = (Instant::now(), accepting);
        }
        if accepting {
            self.became_available.notify_waiters();
        }
    }

    pub(crate) fn detach(&self, connection: u64) {
        self.state.lock().attached.remove(&connection);
        METRICS.proxies_attached.dec();
    }

    /// Detaches all, and takes no more.
    pub(crate) fn close(&self) {
        *self.state.lock() = State { closed: true, ..State::default() };
    }
}
