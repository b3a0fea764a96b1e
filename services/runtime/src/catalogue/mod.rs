//! The applied resources, unsealed and in memory. The database has the truth, and a revision says when to read it again.

mod accounts;
mod agents;
mod apply;
mod budgets;
pub(crate) mod definition;
mod listings;
mod model_pool;
mod own_tools;
mod revisions;
mod rules;
mod sealing;
mod size;
mod steps;
mod triggers;

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use aws_lc_rs::digest::{SHA256, digest};
use cogwheel_api::Shape;
use cogwheel_engine::graph;
use cogwheel_engine::toolbox::{Tool, Toolbox};
use cogwheel_proto::journal::{self, Agent};
use cogwheel_proto::v1;
use cogwheel_resources::{Kind, Resource, Spec};
use cogwheel_server::{KeyList, heavy};
use cogwheel_store::{CatalogueChange, ResourceKey, ResourcePut, StoredResource};
use parking_lot::RwLock;
use uuid::Uuid;

pub(crate) use accounts::{Account, PersonalServer, Place};
pub(crate) use agents::servers_of;
pub(crate) use apply::{Edit, dangling_reference, refusal};
use listings::Listings;
use model_pool::ModelPool;
use own_tools::{CompiledLists, OwnTools};
pub(crate) use revisions::revision_of;
use sealing::Sealer;
pub(crate) use steps::{graph_name, graph_of};
pub(crate) use triggers::OPERATOR;

use crate::error::{Error, Result};
use crate::host::Host;
use crate::membership::Membership;
use crate::proxies::Proxies;
use crate::{Models, Trust};

pub(crate) struct Catalogue {
    host: Arc<Host>,
    membership: Arc<Membership>,
    proxies: Arc<Proxies>,
    trust: Trust,
    sealer: Sealer,
    current: RwLock<Arc<Revision>>,
    /// Held while reading the database, so that an older read never replaces a newer one.
    loading: tokio::sync::Mutex<()>,
    pub(crate) listings: Listings,
    compiled: CompiledLists,
    pub(crate) models: ModelPool,
}

#[derive(Default)]
pub(crate) struct Revision {
    pub(crate) number: i64,
    pub(crate) entries: BTreeMap<ResourceKey, Arc<Entry>>,
    /// The agents that have been asked for. They are not in their entries, as each depends on its Models too.
    resolved: RwLock<BTreeMap<ResourceKey, Arc<Agent>>>,
    /// By namespace and name, the targets of the servers that each user signs in to.
    personal: OnceLock<BTreeMap<String, BTreeMap<String, Uuid>>>,
}

pub(crate) struct Entry {
    pub(crate) manager: String,
    revision: i64,
    sealed: bytes::Bytes,
    /// Of the unsealed text. The operator tells by it whether this is the version that it wants.
    digest: Vec<u8>,
    /// About the memory that one parsed copy takes.
    weight: usize,
    /// Or why it cannot be read. One such resource never keeps the others from working.
    pub(crate) resource: std::result::Result<Resource, String>,
    /// Of an agent that another calls.
    as_tool: OnceLock<Arc<Tool>>,
    /// Of an agent: the form that this replica last stored, and its revision. Comparing costs less than hashing.
    stored_revision: RwLock<Option<(Arc<Agent>, String)>>,
}

pub(crate) fn key(namespace: &str, kind: Kind, name: &str) -> ResourceKey {
    ResourceKey { namespace: namespace.into(), kind: kind.as_str().into(), name: name.into() }
}

impl Catalogue {
    pub(crate) fn new(
        host: &Arc<Host>,
        membership: &Arc<Membership>,
        proxies: &Arc<Proxies>,
        models: Arc<dyn Models>,
        keys: &KeyList,
        trust: Trust,
    ) -> Self {
        let (current, loading, listings) = Default::default();
        Self {
            host: host.clone(),
            membership: membership.clone(),
            proxies: proxies.clone(),
            trust,
            sealer: Sealer::new(keys),
            current,
            loading,
            listings,
            compiled: CompiledLists::default(),
            models: ModelPool::new(models),
        }
    }

    pub(crate) fn current(&self) -> Arc<Revision> {
        self.current.read().clone()
    }

    /// The agent's tools as they are now, for a user with no accounts.
    pub(crate) fn toolbox(&self, namespace: &str, agent: Option<&Agent>) -> Toolbox {
        self.toolbox_with(namespace, agent, &OwnTools::new())
    }

    fn toolbox_with(&self, namespace: &str, agent: Option<&Agent>, own: &OwnTools) -> Toolbox {
        let Some(agent) = agent else { return Toolbox::default() };
        let mut toolbox = self.listings.toolbox(namespace, &agent.tool_servers, own);
        toolbox.tools.extend(agent.agents.iter().filter_map(|name| self.current().agent_tool(namespace, name)));
        for name in graph::guards(agent) {
            let listed = self.listings.toolbox(namespace, &[agents::server_of(name)], own).tools;
            toolbox.guards.extend(listed.into_iter().find(|tool| tool.is_named(name)));
            toolbox.tools.retain(|tool| !tool.is_named(name));
        }
        toolbox.tools.extend(cogwheel_engine::reminders::tools(agent).iter().cloned());
        toolbox.tools.extend(cogwheel_engine::callers::question_tool(agent));
        toolbox
    }

    /// Such an agent still takes messages, as the server may list the tool again by the time that a step needs it.
    pub(crate) fn unknown_tool(&self, namespace: &str, name: &str) -> Option<String> {
        let revision = self.current();
        let agent = revision.agent_spec(namespace, name).ok()?;
        agent.steps.first().and_then(|_| {
            steps::unknown_tool(agent, &self.listings.toolbox(namespace, &agent.tool_servers, &OwnTools::new()))
        })
    }

    /// The revision that the database has now. It is read only if it has changed.
    pub(crate) async fn refresh(&self) -> Result<Arc<Revision>> {
        let (latest, current) = (self.host.store.catalogue_revision().await?, self.current());
        if latest == current.number { Ok(current) } else { self.load().await }
    }

    pub(crate) async fn load(&self) -> Result<Arc<Revision>> {
        let _turn = self.loading.lock().await;
        let stored = self.host.store.catalogue().await?;
        let old = self.current();
        let entries = stored.resources.iter().map(|stored| {
            let unchanged = old.entries.get(&stored.key).filter(|entry| entry.sealed == stored.sealed);
            (stored.key.clone(), unchanged.cloned().unwrap_or_else(|| Arc::new(self.open(stored))))
        });
        let new = Arc::new(Revision::new(stored.revision, heavy::in_place(|| entries.collect())));
        // Proxies hear first, so that no dispatch overtakes the catalogue that it needs.
        self.proxies.announce(new.for_proxies(self.host.tuning.reach.databases()));
        heavy::in_place(|| self.listings.follow(&new, &stored.resources));
        self.models.follow(&new);
        *self.current.write() = new.clone();
        Ok(new)
    }

    /// Loads the catalogue, and moves what an older key sealed to the first key, so that the older one can be retired.
    pub(crate) async fn reseal(&self) -> Result<()> {
        let revision = self.load().await?;
        let stale = revision.entries.iter().filter_map(|(key, entry)| {
            let opened = self.sealer.open(key, &entry.sealed).filter(|opened| !opened.by_first_key)?;
            let sealed = self.sealer.seal(key, &opened.json)?;
            Some(ResourcePut { key: key.clone(), manager: entry.manager.clone(), sealed })
        });
        let change = CatalogueChange { based_on: revision.number, put: stale.collect(), ..Default::default() };
        if change.put.is_empty() {
            return Ok(());
        }
        self.host.store.change_catalogue(change).await?;
        // Once more, in case another change came first.
        Box::pin(self.reseal()).await
    }

    /// Looks at the database before it gives up, in case what is sought has only just been applied.
    pub(crate) async fn find<T>(&self, seek: impl Fn(&Revision) -> Result<T>) -> Result<T> {
        match seek(&self.current()) {
            Ok(found) => Ok(found),
            Err(_) => seek(self.refresh().await?.as_ref()),
        }
    }

    pub(crate) async fn agent(&self, namespace: &str, name: &str) -> Result<Arc<Agent>> {
        self.find(|revision| revision.shared_agent(namespace, name).map_err(Error::Refused)).await
    }

    /// Remembers, for all replicas and until the Model changes, that something answers at its address.
    pub(crate) fn note_answer(&self, namespace: &str, model: &journal::Model) {
        let (key, store) = (key(namespace, Kind::Model, &model.resource), self.host.store.clone());
        if let Some(revision) = self.current().entries.get(&key).map(|entry| entry.revision) {
            let address = model.address_digest.to_le_bytes().to_vec().into();
            self.host.spawn(async move { store.observe(&key, revision, address).await });
        }
    }

    /// In doubt it has, so that a run waits rather than fails.
    pub(crate) async fn has_answered(&self, namespace: &str, model: &journal::Model) -> bool {
        let (key, store) = (key(namespace, Kind::Model, &model.resource), self.host.store.clone());
        match self.host.apart(async move { store.observed(&key).await }).await {
            Some(Ok(address)) => address.is_some_and(|it| *it == model.address_digest.to_le_bytes()),
            Some(Err(_)) | None => true,
        }
    }

    /// Every resource in brief, for the operator.
    pub(crate) async fn list_inventory(&self, _: v1::Empty) -> Result<v1::InventoryReply> {
        let revision = self.refresh().await?;
        let items = revision.entries.iter().map(|(key, entry)| {
            let status = self.listings.status(key).unwrap_or_default();
            let unknown_tool =
                || self.unknown_tool(&key.namespace, &key.name).filter(|_| key.kind == Kind::Agent.as_str());
            v1::InventoryItem {
                namespace: key.namespace.clone(),
                kind: key.kind.clone(),
                name: key.name.clone(),
                manager: entry.manager.clone(),
                digest: entry.digest.clone(),
                not_ready_reason: entry.resource.as_ref().err().cloned().or(status.error).or_else(unknown_tool),
                tools: status.tools.len().try_into().unwrap_or(u32::MAX),
                warnings: status.set_aside,
                trigger: None,
            }
        });
        let triggers = self.trigger_inventory().await?;
        Ok(v1::InventoryReply { items: items.chain(triggers).collect() })
    }

    fn open(&self, stored: &StoredResource) -> Entry {
        let opened = self.sealer.open(&stored.key, &stored.sealed);
        let digest = opened.as_ref().map(|opened| digest(&SHA256, opened.json.as_bytes()).as_ref().to_vec());
        let weight = opened.as_ref().map_or(stored.sealed.len(), |opened| Shape::of(opened.json.as_bytes()).weight());
        let foreign = "it was sealed with another key: add that to COGWHEEL_SEALING_KEY, or apply it again";
        let resource = opened.ok_or(foreign.to_owned()).and_then(|opened| {
            Resource::from_json(&opened.json).map_err(|error| format!("this release cannot read it: {error}"))
        });
        // The right may have been withdrawn since it was applied.
        let resource = resource.and_then(|resource| {
            self.trust.objection_to_identity(&stored.key.namespace, &resource.spec).map_or(Ok(resource), Err)
        });
        if let Err(reason) = &resource {
            tracing::warn!(resource = ?stored.key, reason, "a resource cannot be used");
        }
        let (manager, sealed, digest) = (stored.manager.clone(), stored.sealed.clone(), digest.unwrap_or_default());
        let (as_tool, stored_revision) = Default::default();
        Entry { manager, revision: stored.revision, sealed, digest, weight, resource, as_tool, stored_revision }
    }
}

impl Entry {
    pub(crate) fn spec(&self) -> Option<&Spec> {
        self.resource.as_ref().ok().map(|resource| &resource.spec)
    }

    /// The catalogue's revision only grows, so a resource that is deleted and made again has a new version too.
    pub(crate) fn version(&self) -> String {
        self.revision.to_string()
    }
}

impl Revision {
    fn new(number: i64, entries: BTreeMap<ResourceKey, Arc<Entry>>) -> Self {
        Self { number, entries, ..Self::default() }
    }

    pub(crate) fn in_namespace<'a>(
        &'a self,
        namespace: &'a str,
    ) -> impl Iterator<Item = (&'a ResourceKey, &'a Arc<Entry>)> {
        let first = ResourceKey { namespace: namespace.into(), kind: String::new(), name: String::new() };
        self.entries.range(first..).take_while(move |(key, _)| key.namespace == namespace)
    }

    fn for_proxies(&self, databases: Vec<String>) -> v1::Catalogue {
        let servers = self.entries.iter().filter_map(|(key, entry)| {
            let Spec::ToolServer(spec) = entry.spec()? else { return None };
            let (namespace, name, spec_json) =
                (key.namespace.clone(), key.name.clone(), serde_json::to_string(spec).ok()?);
            Some(v1::ToolServerEntry { namespace, name, revision: entry.revision, spec_json })
        });
        v1::Catalogue { revision: self.number, servers: servers.collect(), databases }
    }
}
