//! The MCP proxies that are attached to this replica.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;
use std::time::Duration;

use cogwheel_engine::CallId;
use cogwheel_proto::v1::{self, ProxyMessage, RuntimeMessage, proxy_message, runtime_message};
use cogwheel_store::ReplicaId;
use parking_lot::Mutex;
use tokio::sync::{Notify, mpsc};
use tokio::time::Instant;

use crate::error::Result;
use crate::metrics::METRICS;
use crate::{Error, Replica};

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
}

struct Attached {
    id: ReplicaId,
    version: String,
    outbox: mpsc::Sender<RuntimeMessage>,
    since: Instant,
    heard_at: Instant,
    accepting: bool,
}

impl Attached {
    fn is_alive(&self) -> bool {
        self.heard_at.elapsed() < SILENCE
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

    /// Offers the call to the next proxy in turn. Says whether there was one.
    pub(crate) fn dispatch(&self, dispatch: v1::Dispatch) -> bool {
        let mut state = self.state.lock();
        let in_turn = state.attached.range(state.last_used + 1..).chain(&state.attached);
        let mut usable = in_turn.filter(|(_, proxy)| proxy.accepting && proxy.is_alive());
        let Some((&connection, proxy)) = usable.next() else { return false };
        proxy.send(runtime_message::Kind::Dispatch(dispatch));
        state.last_used = connection;
        true
    }

    /// Resolves when a dispatch would find a proxy.
    pub(crate) async fn available(&self) {
        loop {
            let became_available = self.became_available.notified();
            if self.state.lock().attached.values().any(|proxy| proxy.accepting && proxy.is_alive()) {
                return;
            }
            became_available.await;
        }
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
        let mut ids: Vec<_> = state.attached.values().filter(|proxy| proxy.is_alive()).map(|proxy| proxy.id).collect();
        ids.sort_unstable();
        ids.dedup();
        ids
    }

    pub(crate) fn version_of(&self, id: ReplicaId) -> Option<String> {
        self.state.lock().attached.values().find(|proxy| proxy.id == id).map(|proxy| proxy.version.clone())
    }

    pub(crate) fn attached_since(&self) -> Option<Instant> {
        self.state.lock().attached.values().map(|proxy| proxy.since).min()
    }

    pub(crate) fn detach_all(&self) {
        self.state.lock().attached.clear();
    }
}

/// The inbound half of a proxy's stream. Dropping it detaches the proxy.
pub struct ProxyLink {
    replica: Arc<Replica>,
    connection: u64,
}

impl Replica {
    /// The receiver gives what the proxy must be sent, and ends when it must attach again.
    pub fn attach(self: &Arc<Self>, hello: &v1::Hello) -> Result<(ProxyLink, mpsc::Receiver<RuntimeMessage>)> {
        let (outbox, messages) = mpsc::channel(QUEUE_LENGTH);
        let now = Instant::now();
        let (id, version) = (parse_id(&hello.proxy_id)?, hello.version.clone());
        let proxy = Attached { id, version, outbox, since: now, heard_at: now, accepting: false };
        let mut state = self.proxies.state.lock();
        if self.halted.is_cancelled() {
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
        Ok((ProxyLink { replica: self.clone(), connection }, messages))
    }
}

impl ProxyLink {
    /// After an error, drop the link.
    pub async fn receive(&self, message: ProxyMessage) -> Result<()> {
        match message.kind {
            Some(proxy_message::Kind::Listing(listing)) => return self.replica.record_listing(listing).await,
            Some(proxy_message::Kind::Heartbeat(heartbeat)) => {
                let proxies = &self.replica.proxies;
                if let Some(proxy) = proxies.state.lock().attached.get_mut(&self.connection) {
                    (proxy.heard_at, proxy.accepting) = (Instant::now(), heartbeat.accepting);
                }
                if heartbeat.accepting {
                    proxies.became_available.notify_waiters();
                }
            }
            Some(proxy_message::Kind::Hello(_)) | None => {}
        }
        Ok(())
    }
}

impl Drop for ProxyLink {
    fn drop(&mut self) {
        self.replica.proxies.state.lock().attached.remove(&self.connection);
        METRICS.proxies_attached.dec();
    }
}

pub(super) fn parse_id(proxy_id: &str) -> Result<ReplicaId> {
    proxy_id.parse().map(ReplicaId).map_err(|_| Error::invalid("A proxy's id is a UUID."))
}
