//! The changes that one listening client should hear of.

use std::collections::{BTreeSet, VecDeque};
use std::sync::Arc;

use cogwheel_server::Problem;
use futures::future::{OptionFuture, join_all};
use rmcp::model::{RequestMetaObject, Tool};
use serde_json::{Value, json};
use tokio::sync::{OwnedSemaphorePermit, broadcast, watch};

use super::session::Settings;
use super::visit::{Visit, Wishes};
use crate::upstream::{Notice, Upstream, Watch};

pub(super) struct Changes {
    visit: Arc<Visit>,
    wishes: Wishes,
    /// The URIs of the resources whose updates are wanted.
    resources: BTreeSet<String>,
    /// An old client changes the two above with requests of their own.
    settings: Option<watch::Receiver<Settings>>,
    catalogue: watch::Receiver<()>,
    /// The tools as the client last heard of them.
    tools: Vec<Tool>,
    source: Option<Source>,
    due: VecDeque<Notice>,
    _slot: OwnedSemaphorePermit,
}

/// The server of `/mcp/NAME`.
struct Source {
    upstream: Arc<Upstream>,
    notices: broadcast::Receiver<Notice>,
    watches: Vec<Option<Watch>>,
}

impl Changes {
    pub(super) async fn of_session(visit: Arc<Visit>) -> Result<Self, Problem> {
        let wishes = visit.wishes(&RequestMetaObject::new());
        Self::new(visit, wishes, BTreeSet::new()).await
    }

    pub(super) async fn new(visit: Arc<Visit>, wishes: Wishes, resources: BTreeSet<String>) -> Result<Self, Problem> {
        let door = &visit.door;
        let mut changes = Self {
            _slot: door.admit_listener()?,
            settings: visit.session.as_ref().map(|session| door.sessions.settings(session).subscribe()),
            catalogue: door.catalogue.changes(),
            tools: Vec::new(),
            source: None,
            due: VecDeque::new(),
            visit,
            wishes,
            resources,
        };
        changes.refresh().await;
        changes.due.clear();
        Ok(changes)
    }

    /// For a client that may have missed something.
    pub(super) fn assume_all_changed(&mut self) {
        self.due.push_back(Notice::Tools);
        let Some(info) = self.source.as_ref().and_then(|source| source.upstream.info()) else { return };
        self.due.extend(info.capabilities.prompts.as_ref().map(|_| Notice::Prompts));
        self.due.extend(info.capabilities.resources.as_ref().map(|_| Notice::Resources));
        self.due.extend(self.resources.iter().cloned().map(Notice::Updated));
    }

    /// `None` once the session has ended or the proxy drains.
    pub(super) async fn next(&mut self) -> Option<Notice> {
        loop {
            if self.settings.as_ref().is_some_and(|settings| settings.borrow().has_ended) {
                return None;
            }
            if let Some(notice) = self.due.pop_front() {
                return Some(notice);
            }
            let notice = OptionFuture::from(self.source.as_mut().map(|source| source.notices.recv()));
            let setting = OptionFuture::from(self.settings.as_mut().map(watch::Receiver::changed));
            let notice = tokio::select! {
                biased;
                () = self.visit.door.drain.draining() => return None,
                Some(Ok(())) = setting => None,
                Some(notice) = notice => Some(notice),
                Ok(()) = self.catalogue.changed() => None,
            };
            match notice {
                None => self.refresh().await,
                Some(Ok(Notice::Tools)) => {
                    self.refresh().await;
                    if self.due.is_empty() {
                        return Some(Notice::Tools);
                    }
                }
                Some(Ok(notice)) if self.wants(&notice) => return Some(notice),
                Some(Ok(_)) => {}
                Some(Err(_lagged)) => self.assume_all_changed(),
            }
        }
    }

    fn wants(&self, notice: &Notice) -> bool {
        match notice {
            Notice::Updated(uri) => {
                self.source.iter().flat_map(|source| &source.watches).flatten().any(|watch| watch.covers(uri))
            }
            Notice::Other(notification) => self.wishes.is_old && self.wishes.welcome(notification),
            Notice::Tools | Notice::Prompts | Notice::Resources => true,
        }
    }

    /// Reads again all that the client's view depends on.
    async fn refresh(&mut self) {
        if let Some(settings) = &mut self.settings {
            let settings = settings.borrow_and_update();
            if settings.has_ended {
                return;
            }
            (self.wishes.log_level, self.resources) = (settings.log_level, settings.resources.clone());
        }
        let visit = self.visit.clone();
        let (exposed, caller) = (&visit.door.exposed, &visit.caller);
        let tools = match &visit.server {
            None => exposed.all_tools(caller).await,
            Some(name) => {
                let server = exposed.server(caller, name).await;
                let upstream = OptionFuture::from(server.as_ref().map(|server| visit.upstream(server, &self.wishes)));
                let upstream = upstream.await.and_then(Result::ok);
                self.follow(upstream.clone()).await;
                let offer = upstream.and_then(|upstream| upstream.offer());
                server.zip(offer).and_then(|(server, offer)| server.offered(&offer).ok()).unwrap_or_default()
            }
        };
        if tools != self.tools {
            self.tools = tools;
            self.due.push_back(Notice::Tools);
        }
    }

    async fn follow(&mut self, upstream: Option<Arc<Upstream>>) {
        let Some(upstream) = upstream else { return self.source = None };
        let mut source = match self.source.take() {
            Some(source) if Arc::ptr_eq(&source.upstream, &upstream) => source,
            _ => Source { notices: upstream.bulletin().notices(), upstream, watches: Vec::new() },
        };
        let watches = self.resources.iter().map(|uri| source.upstream.bulletin().clone().watch(uri.clone()));
        source.watches = join_all(watches).await;
        self.source = Some(source);
    }
}

pub(super) fn notification(notice: Notice) -> Value {
    match notice {
        Notice::Tools => json!({"method": "notifications/tools/list_changed"}),
        Notice::Prompts => json!({"method": "notifications/prompts/list_changed"}),
        Notice::Resources => json!({"method": "notifications/resources/list_changed"}),
        Notice::Updated(uri) => json!({"method": "notifications/resources/updated", "params": {"uri": uri}}),
        Notice::Other(notification) => Arc::unwrap_or_clone(notification),
    }
}
