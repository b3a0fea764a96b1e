//! The changes that a server announces, and the subscriptions that make it do so.

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use futures::future::join_all;
use rmcp::model::{ClientRequest, CustomRequest, ErrorData, ServerCapabilities, SubscriptionFilter};
use rmcp::service::PeerRequestOptions;
use rmcp::{Peer, RoleClient};
use serde_json::{Value, json};
use tokio::sync::{Notify, broadcast, watch};
use tokio::time::{sleep, timeout};

use super::Failure;

const MAX_WAITING_NOTICES: usize = 64;
const MAX_WATCHED: usize = 1024;
const SUBSCRIBE_TIMEOUT: Duration = Duration::from_secs(5);
const RESUBSCRIBE: Duration = Duration::from_secs(5);
/// How long a subscription may outlast its last watcher, who may only be reconnecting.
const LINGER: Duration = Duration::from_secs(30);
const NOT_REPORTED: &str = "The tool server does not report changes to this resource.";

#[derive(Clone, Debug)]
pub(crate) enum Notice {
    Tools,
    Prompts,
    Resources,
    /// The resource with this URI.
    Updated(String),
    /// A notification, such as a log message, that came on a guest's connection between requests.
    Other(Arc<Value>),
}

/// One server's notices. It outlasts its connections.
pub(crate) struct Bulletin {
    /// Told when the tools should be listed again.
    pub(super) relist: Notify,
    /// Clients hear of changed tools only once we have the new list to give them.
    owes_tools_notice: AtomicBool,
    notices: broadcast::Sender<Notice>,
    /// How many watch each resource.
    watched: watch::Sender<BTreeMap<String, usize>>,
    /// The resources that the server has been asked to report on, and what it said to each.
    subscribed: watch::Sender<BTreeMap<String, Result<(), Failure>>>,
}

impl Default for Bulletin {
    fn default() -> Self {
        Self {
            relist: Notify::new(),
            owes_tools_notice: AtomicBool::new(false),
            notices: broadcast::Sender::new(MAX_WAITING_NOTICES),
            watched: watch::Sender::default(),
            subscribed: watch::Sender::default(),
        }
    }
}

/// Keeps a resource subscribed to.
pub(crate) struct Watch {
    bulletin: Arc<Bulletin>,
    uri: String,
}

impl Bulletin {
    pub(crate) fn notices(&self) -> broadcast::Receiver<Notice> {
        self.notices.subscribe()
    }

    /// Returns once the server has been asked. `None` if too many of its resources are watched.
    pub(crate) async fn watch(self: Arc<Self>, uri: String) -> Option<Watch> {
        let has_room = self.watched.send_if_modified(|watched| {
            let has_room = watched.len() < MAX_WATCHED || watched.contains_key(&uri);
            if has_room {
                *watched.entry(uri.clone()).or_default() += 1;
            }
            has_room
        });
        let mut subscribed = self.subscribed.subscribe();
        let watch = has_room.then(|| Watch { bulletin: self, uri })?;
        let _ = timeout(SUBSCRIBE_TIMEOUT, subscribed.wait_for(|uris| uris.contains_key(&watch.uri))).await;
        Some(watch)
    }

    pub(super) fn post(&self, notice: Notice) {
        let _ = self.notices.send(notice);
    }

    pub(super) fn tools_have_changed(&self) {
        self.owes_tools_notice.store(true, Ordering::Relaxed);
        self.relist.notify_one();
    }

    /// Whether the server has announced new tools since this was last asked.
    pub(super) fn take_tools_notice(&self) -> bool {
        self.owes_tools_notice.swap(false, Ordering::Relaxed)
    }

    /// Keeps one connection's subscriptions as they are wanted.
    pub(super) async fn follow(&self, peer: &Peer<RoleClient>) -> Infallible {
        let Some(info) = peer.peer_info() else { return std::future::pending().await };
        self.make_up_for_gap(&info.capabilities);
        if info.protocol_version.has_initialize() {
            self.subscribe(peer).await
        } else {
            self.listen(peer, &info.capabilities).await
        }
    }

    /// We keep no copy of these lists, so after a time without notices we cannot tell whether they have changed.
    fn make_up_for_gap(&self, capabilities: &ServerCapabilities) {
        if capabilities.prompts.as_ref().is_some_and(|prompts| prompts.list_changed == Some(true)) {
            self.post(Notice::Prompts);
        }
        if capabilities.resources.as_ref().is_some_and(|resources| resources.list_changed == Some(true)) {
            self.post(Notice::Resources);
        }
    }

    /// Before 2026-07-28, changes to lists come unasked, and each resource takes a request.
    async fn subscribe(&self, peer: &Peer<RoleClient>) -> Infallible {
        let ask = async |method: &str, uri: &String| {
            let request = ClientRequest::CustomRequest(CustomRequest::new(method, Some(json!({"uri": uri}))));
            let options = PeerRequestOptions::with_timeout(SUBSCRIBE_TIMEOUT);
            peer.send_request_with_option(request, options).await?.await_response().await?;
            Ok::<_, Failure>(())
        };
        let mut answers = BTreeMap::<String, Result<(), Failure>>::new();
        loop {
            let current = answers.keys().cloned().collect();
            let wanted = self.wanted_other_than(&current).await;
            let subscribe = async |uri: String| (uri.clone(), ask("resources/subscribe", &uri).await);
            answers.extend(join_all(wanted.difference(&current).cloned().map(subscribe)).await);
            join_all(current.difference(&wanted).map(|uri| ask("resources/unsubscribe", uri))).await;
            answers.retain(|uri, _| wanted.contains(uri));
            self.subscribed.send_replace(answers.clone());
        }
    }

    /// Since 2026-07-28, one request names all that is wanted.
    async fn listen(&self, peer: &Peer<RoleClient>, capabilities: &ServerCapabilities) -> Infallible {
        let mut _previous = None;
        loop {
            let uris: BTreeSet<_> = self.watched.borrow().keys().cloned().collect();
            let mut filter = SubscriptionFilter::default();
            (filter.tools_list_changed, filter.prompts_list_changed) = (Some(true), Some(true));
            filter.resources_list_changed = Some(true);
            filter.resource_subscriptions = (!uris.is_empty()).then(|| uris.iter().cloned().collect());
            let filter = filter.supported_by(capabilities);
            let has_wishes = filter != SubscriptionFilter::default();
            let subscription = if has_wishes { peer.listen(filter).await.ok() } else { None };
            // The last subscription has stayed open until now, so that no notice falls between the two.
            _previous = None;
            let accepted = subscription.as_ref().and_then(|open| open.acknowledged().resource_subscriptions.as_ref());
            let answer = |uri: &String| match accepted {
                Some(accepted) if accepted.contains(uri) => Ok(()),
                _ if has_wishes && subscription.is_none() => Err(Failure::Unknown("it did not listen".to_owned())),
                _ => Err(Failure::Answered(ErrorData::invalid_params(NOT_REPORTED, None))),
            };
            self.subscribed.send_replace(uris.iter().map(|uri| (uri.clone(), answer(uri))).collect());
            let Some(mut subscription) = subscription else {
                let _ = timeout(LINGER, self.wanted_other_than(&uris)).await;
                continue;
            };
            // For what changed while we were not subscribed.
            self.relist.notify_one();
            let read_to_end = async {
                // The connection's tap has passed each one on already.
                while let Ok(Some(_)) = subscription.next().await {}
                sleep(RESUBSCRIBE).await;
            };
            tokio::select! {
                () = read_to_end => self.make_up_for_gap(capabilities),
                _ = self.wanted_other_than(&uris) => {}
            }
            _previous = Some(subscription);
        }
    }

    async fn wanted_other_than(&self, current: &BTreeSet<String>) -> BTreeSet<String> {
        let mut watched = self.watched.subscribe();
        loop {
            let wanted: BTreeSet<_> = watched.borrow_and_update().keys().cloned().collect();
            if wanted != *current {
                return wanted;
            }
            let _ = timeout(LINGER, watched.changed()).await;
        }
    }
}

impl Watch {
    pub(super) fn refusal(&self) -> Option<Failure> {
        let answer = self.bulletin.subscribed.borrow().get(&self.uri).cloned()?;
        answer.err().filter(|failure| matches!(failure, Failure::Answered(_)))
    }

    /// Whether an update is this watcher's. It may name a part of the resource, if the server has accepted the whole.
    pub(crate) fn covers(&self, uri: &str) -> bool {
        let is_part = |rest: &str| rest.is_empty() || self.uri.ends_with('/') || rest.starts_with(['/', '#', '?']);
        match self.bulletin.subscribed.borrow().get(&self.uri) {
            Some(Ok(())) => uri.strip_prefix(&self.uri).is_some_and(is_part),
            Some(Err(Failure::Answered(_))) => false,
            Some(Err(_)) | None => uri == self.uri,
        }
    }
}

impl Drop for Watch {
    fn drop(&mut self) {
        // Nobody is woken, which lets a subscription linger. A refusal must not, since the resource may appear.
        let was_refused = self.refusal().is_some();
        self.bulletin.watched.send_if_modified(|watched| {
            match watched.get_mut(&self.uri) {
                Some(watchers) if *watchers > 1 => *watchers -= 1,
                _ => _ = watched.remove(&self.uri),
            }
            was_refused
        });
    }
}
