//! The runtime's catalogue, as the operator reads and changes it.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use aws_lc_rs::digest::{SHA256, digest};
use cogwheel_proto::v1::{
    ApplyRequest, Caller, ClaimNamespaceRequest, DeleteResourceRequest, Empty, InventoryItem, ListResourcesRequest,
    Role,
};
use cogwheel_server::{Problem, Runtimes};
use serde_json::Value;

use crate::config::Scope;
use crate::custom::Key;
use crate::metrics::{self, Step};
use crate::status::{Reason, Verdict};

pub(crate) const MANAGER: &str = "operator";

/// A write follows a read that succeeded, and the next pass repeats it, so it need not wait long for a runtime.
const WRITE_HOLD: Duration = Duration::from_secs(1);

pub(crate) fn digest_of(text: &str) -> Vec<u8> {
    digest(&SHA256, text.as_bytes()).as_ref().to_vec()
}

/// What the runtime has, whoever manages it.
#[derive(Default)]
pub(crate) struct Inventory(BTreeMap<Key, InventoryItem>);

impl Inventory {
    /// A kind that only a later release knows is left out, and so left alone.
    pub(crate) fn new(items: Vec<InventoryItem>) -> Self {
        let keyed = items.into_iter().filter_map(|item| {
            Some((
                Key { namespace: item.namespace.clone(), kind: item.kind.parse().ok()?, name: item.name.clone() },
                item,
            ))
        });
        Self(keyed.collect())
    }

    pub(crate) fn get(&self, key: &Key) -> Option<&InventoryItem> {
        self.0.get(key)
    }

    /// Whether the runtime has exactly this version, from us.
    pub(crate) fn has(&self, key: &Key, digest: &[u8]) -> bool {
        self.get(key).is_some_and(|item| item.manager == MANAGER && item.digest == digest)
    }

    /// Our resources that the cluster no longer has. `declared` must be all that it has in the `listed` scopes.
    pub(crate) fn orphans(&self, listed: &[&Scope], declared: &BTreeSet<Key>) -> Vec<Key> {
        let ours = self.0.iter().filter(|(_, item)| item.manager == MANAGER).map(|(key, _)| key);
        let known = ours.filter(|key| listed.iter().any(|scope| scope.covers(&key.namespace)));
        known.filter(|key| !declared.contains(key)).cloned().collect()
    }
}

#[derive(Clone)]
pub(crate) struct Catalogue(pub(crate) Runtimes);

impl Catalogue {
    pub(crate) async fn inventory(&self) -> Result<Inventory, Verdict> {
        let reply = self.0.call(|link| async move { link.inventory().list_inventory(Empty {}).await }).await;
        reply.map(|reply| Inventory::new(reply.items)).map_err(verdict)
    }

    /// Says whether the namespace is locked. A runtime of an earlier release locks none, and is asked again later.
    pub(crate) async fn claim(&self, request: ClaimNamespaceRequest) -> Result<bool, Verdict> {
        let reply = self.0.call_holding(WRITE_HOLD, |link| {
            let request = request.clone();
            async move { link.inventory().claim_namespace(request).await }
        });
        match reply.await {
            Ok(reply) => Ok(reply.is_locked),
            Err(problem) if problem.code == "runtime_incompatible" => Ok(false),
            Err(problem) => Err(verdict(problem)),
        }
    }

    /// The runtime's version, without its secrets.
    pub(crate) async fn stored(&self, key: &Key) -> Result<Option<Value>, Verdict> {
        let (kind, name) = (Some(key.kind.to_string()), Some(key.name.clone()));
        let request = ListResourcesRequest { caller: Some(admin(key)), kind, name };
        let reply = self.0.call_holding(WRITE_HOLD, |link| {
            let request = request.clone();
            async move { link.runtime().list_resources(request).await }
        });
        Ok(reply.await.map_err(verdict)?.items.first().and_then(|item| serde_json::from_str(&item.json).ok()))
    }

    /// One at a time, because an apply is all or nothing.
    pub(crate) async fn apply(&self, key: &Key, json: String) -> Result<(), Verdict> {
        let (caller, manager) = (Some(admin(key)), MANAGER.to_owned());
        let request = ApplyRequest { caller, resources_json: vec![json], manager, ..ApplyRequest::default() };
        let reply = self.0.call_holding(WRITE_HOLD, |link| {
            let request = request.clone();
            async move { link.runtime().apply(request).await }
        });
        reply.await.map(drop).map_err(verdict)
    }

    pub(crate) async fn delete(&self, key: &Key) -> Result<(), Verdict> {
        let request =
            DeleteResourceRequest { caller: Some(admin(key)), kind: key.kind.to_string(), name: key.name.clone() };
        let reply = self.0.call_holding(WRITE_HOLD, |link| {
            let request = request.clone();
            async move { link.runtime().delete_resource(request).await }
        });
        match reply.await {
            Err(problem) if problem.status != 404 => Err(verdict(problem)),
            _ => Ok(()),
        }
    }
}

fn admin(key: &Key) -> Caller {
    Caller { namespace: key.namespace.clone(), name: MANAGER.to_owned(), role: Role::Admin.into(), ..Caller::default() }
}

fn verdict(problem: Problem) -> Verdict {
    metrics::failed(Step::Runtime);
    let reason = if problem.status < 500 { Reason::Refused } else { Reason::RuntimeUnavailable };
    reason.because(problem.detail)
}
