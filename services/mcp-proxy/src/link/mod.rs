//! A stream to each runtime replica: catalogues, dispatches and cancels come in; heartbeats and listings go out.

use std::collections::{BTreeMap, HashMap};
use std::convert::Infallible;
use std::future::pending;
use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use cogwheel_proto::v1::proxy_message::Kind as Outgoing;
use cogwheel_proto::v1::runtime_message::Kind as Incoming;
use cogwheel_proto::v1::{Hello, Listing, ProxyHeartbeat, ProxyMessage};
use cogwheel_server::runtimes::refusal;
use cogwheel_server::{Link, Runtimes};
use futures::FutureExt;
use futures::future::maybe_done;
use parking_lot::Mutex;
use tokio::sync::mpsc::error::SendError;
use tokio::sync::mpsc::{self, Sender};
use tokio::task::JoinSet;
use tokio::time::{MissedTickBehavior, interval, sleep, timeout};
use tokio_stream::wrappers::ReceiverStream;
use tonic::Status;
use uuid::Uuid;

use self::election::Election;
use self::exchange::Exchange;
use self::ledger::{Attachment, RuntimeLedger};
use crate::catalogue::{Catalogue, Server};
use crate::executor::Executor;
use crate::forget::forget;
use crate::upstream::Offer;
use crate::{Budgets, meta, metrics};

mod election;
mod exchange;
mod ledger;

const HEARTBEAT: Duration = Duration::from_secs(1);
const RECONNECT_PAUSE: Duration = Duration::from_millis(100);
/// Asking again soon will not change a runtime's mind about our token.
const REFUSED_PAUSE: Duration = Duration::from_secs(1);
/// For each runtime. It asks again for those that were dropped.
const MAX_FORGETTING: usize = 64;

pub(crate) struct Links {
    runtimes: Runtimes,
    /// New at each start, so a runtime never waits for a result that died with an earlier process.
    proxy_id: String,
    catalogue: Arc<Catalogue>,
    election: Mutex<Election>,
    pub(crate) executor: Executor<RuntimeLedger, Arc<Catalogue>>,
}

impl Links {
    pub(crate) fn new(runtimes: Runtimes, catalogue: Arc<Catalogue>, max_calls: usize, budgets: Budgets) -> Self {
        let proxy_id = Uuid::new_v4().to_string();
        let ledger = RuntimeLedger { runtimes: runtimes.clone(), proxy_id: proxy_id.clone() };
        let executor = Executor::new(ledger, catalogue.clone(), max_calls, budgets);
        Self { runtimes, proxy_id, catalogue, election: Mutex::default(), executor }
    }

    /// Keeps one task for each replica that the runtimes' addresses lead to.
    pub(crate) async fn maintain(self: Arc<Self>) -> Infallible {
        let mut members = self.runtimes.members();
        let mut tasks = JoinSet::new();
        let mut attached = HashMap::new();
        let mut review = interval(HEARTBEAT);
        loop {
            for replica in members.borrow_and_update().iter() {
                let link = replica.link();
                let attach = || tasks.spawn(self.clone().stay_attached(link.clone()));
                attached.entry(link.address().to_owned()).or_insert_with(attach);
            }
            tokio::select! {
                Ok(()) = members.changed() => {}
                Some(_) = tasks.join_next() => attached.retain(|_, task| !task.is_finished()),
                _ = review.tick() => {
                    if let Some(catalogue) = self.election.lock().review() {
                        tracing::warn!(revision = catalogue.revision, "going back to the runtimes' older catalogue");
                        self.catalogue.replace(catalogue);
                    }
                }
            }
        }
    }

    /// A stream outlasts its address in DNS: a draining runtime still has calls to dispatch.
    async fn stay_attached(self: Arc<Self>, link: Link) {
        let runtime = link.address();
        let members = self.runtimes.members();
        let mut last_refusal = None;
        while members.borrow().iter().any(|replica| replica.link().address() == runtime) {
            let refused = self.attach(&link).await.err().as_ref().and_then(refusal);
            {
                let mut election = self.election.lock();
                election.withdraw(runtime);
                metrics::attached_runtimes(election.voters());
            }
            if let Some(problem) = refused.as_ref().filter(|_| refused != last_refusal) {
                tracing::error!(runtime, "cannot attach: {problem}");
            }
            last_refusal = refused;
            let will_last = last_refusal.as_ref().is_some_and(|problem| !problem.is_unavailable());
            sleep(if will_last { REFUSED_PAUSE } else { RECONNECT_PAUSE }).await;
        }
    }

    async fn attach(&self, link: &Link) -> Result<(), Status> {
        let (outbox, outgoing) = mpsc::channel(1);
        let runtime = Arc::new(Attachment { link: link.clone(), exchange: Exchange::default() });
        // Without it each request is a call of its own, which is all that an earlier release takes.
        let mut exchange = pin!(maybe_done(runtime.exchange.keep_open(link)));
        let listen = async {
            let mut incoming = link.calls().attach(ReceiverStream::new(outgoing)).await?.into_inner();
            let mut forgetting = JoinSet::new();
            while let Some(message) = incoming.message().await? {
                self.receive(message.kind, &runtime, &outbox, &mut forgetting);
            }
            Ok(())
        };
        // If the runtime stops reading, its reason comes on the incoming stream.
        let speak = async {
            let Err(SendError(_)) = self.speak(&outbox).await;
            sleep(HEARTBEAT).await;
        };
        let ending = tokio::select! {
            ending = listen => ending,
            () = speak => Ok(()),
            never = exchange.as_mut().then(|()| pending()) => never,
        };
        // A runtime that stops ends both streams, and its last replies may come second.
        _ = timeout(RECONNECT_PAUSE, exchange).await;
        ending
    }

    fn receive(
        &self,
        message: Option<Incoming>,
        runtime: &Arc<Attachment>,
        outbox: &Sender<ProxyMessage>,
        forgetting: &mut JoinSet<()>,
    ) {
        match message {
            Some(Incoming::Catalogue(catalogue)) => {
                let mut election = self.election.lock();
                if let Some(catalogue) = election.offer(runtime.link.address(), catalogue) {
                    self.catalogue.replace(catalogue);
                }
                metrics::attached_runtimes(election.voters());
            }
            Some(Incoming::Dispatch(dispatch) | Incoming::Continuation(dispatch)) => {
                self.executor.dispatch(dispatch, runtime.clone())
            }
            Some(Incoming::Cancel(cancel)) => self.executor.cancel(&cancel.call_id),
            Some(Incoming::Forget(request)) => {
                while forgetting.try_join_next().is_some() {}
                if forgetting.len() < MAX_FORGETTING {
                    let (server, outbox) = (self.catalogue.server(&request.namespace, &request.server), outbox.clone());
                    forgetting.spawn(async move {
                        let answer = Outgoing::Forgotten(forget(server, request).await);
                        _ = outbox.send(ProxyMessage { kind: Some(answer) }).await;
                    });
                }
            }
            // From a newer release.
            None => {}
        }
    }

    async fn speak(&self, outbox: &Sender<ProxyMessage>) -> Result<Infallible, SendError<ProxyMessage>> {
        let send = |kind| outbox.send(ProxyMessage { kind: Some(kind) });
        let version = env!("CARGO_PKG_VERSION").to_owned();
        let hello = Hello { proxy_id: self.proxy_id.clone(), version, takes_offers: true };
        send(Outgoing::Hello(hello)).await?;

        let mut load = self.executor.load();
        let mut changes = self.catalogue.changes();
        changes.mark_changed();
        let mut beat = interval(HEARTBEAT);
        beat.set_missed_tick_behavior(MissedTickBehavior::Delay);
        let mut accepting = load.borrow().accepting;
        let mut told = Told::default();
        loop {
            tokio::select! {
                biased;
                _ = beat.tick() => {}
                () = async { _ = load.wait_for(|load| load.accepting != accepting).await } => {}
                _ = changes.changed() => {
                    for listing in told.news(self.catalogue.servers()) {
                        send(Outgoing::Listing(listing)).await?;
                    }
                    continue;
                }
            }
            accepting = load.borrow().accepting;
            send(Outgoing::Heartbeat(ProxyHeartbeat { accepting })).await?;
        }
    }
}

/// The revision and the offer that one runtime last heard of, by namespace and server.
#[derive(Default)]
struct Told(BTreeMap<(String, String), (i64, Arc<Offer>)>);

impl Told {
    fn news(&mut self, servers: Vec<Arc<Server>>) -> Vec<Listing> {
        let before = std::mem::take(&mut self.0);
        let mut news = Vec::new();
        for server in servers {
            let Some(offer) = server.offer() else { continue };
            let key = (server.namespace().to_owned(), server.name().to_owned());
            let revision = server.revision();
            if !before.get(&key).is_some_and(|told| told.0 == revision && Arc::ptr_eq(&told.1, &offer)) {
                let forgets = server.forget_tool(&offer).is_some();
                let (namespace, server) = key.clone();
                let tools = offer.tools.iter().map(meta::listed).collect();
                let (instructions, error) = (offer.instructions.clone(), offer.error.clone());
                news.push(Listing {
                    namespace,
                    server,
                    revision,
                    tools,
                    instructions,
                    error,
                    starting: offer.is_starting,
                    forgets,
                    needs_account: offer.challenge.is_some(),
                });
            }
            self.0.insert(key, (revision, offer));
        }
        news
    }
}
