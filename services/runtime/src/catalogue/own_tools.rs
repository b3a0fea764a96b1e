//! An agent's tools as one user has them. A server that they sign in to may list other tools to each, and none before.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use cogwheel_engine::toolbox::{Tool, Toolbox};
use cogwheel_proto::journal::Agent;
use cogwheel_proto::v1::{ListedTool, Listing};
use cogwheel_resources::Kind;
use cogwheel_store::{Owner, ResourceKey, StoredAccount};
use lru::LruCache;
use parking_lot::Mutex;
use prost::Message;
use uuid::Uuid;

use super::listings::ServerStatus;
use super::{Catalogue, key, servers_of};
use crate::error::Result;
use crate::retry::persist;

const MAX_ACCOUNTS: u32 = 1000;
/// Of the lists as they are stored.
const MAX_CACHED_BYTES: usize = 16 << 20;

/// By server, what takes the place of the list that everyone gets.
pub(super) type OwnTools = BTreeMap<String, ServerStatus>;

/// The server's namespace, name and revision, and the list's digest. So users who were given the same list share it.
type ListKey = (String, String, i64, Uuid);

/// Compiling a list's schemas costs too much for each step.
pub(super) struct CompiledLists(Mutex<LruCache<ListKey, (ServerStatus, usize)>>);

impl Default for CompiledLists {
    fn default() -> Self {
        Self(Mutex::new(LruCache::unbounded()))
    }
}

impl CompiledLists {
    fn put(&self, key: ListKey, status: ServerStatus, bytes: usize) {
        let mut lists = self.0.lock();
        // Even an empty list takes room.
        lists.put(key, (status, bytes + 4096));
        let mut total: usize = lists.iter().map(|(_, (_, bytes))| bytes).sum();
        while total > MAX_CACHED_BYTES
            && let Some((_, (_, bytes))) = lists.pop_lru()
        {
            total -= bytes;
        }
    }
}

impl Catalogue {
    pub(crate) fn has_personal_servers(&self, namespace: &str, agent: &Agent) -> bool {
        !self.personal_servers(namespace, agent).is_empty()
    }

    /// It reads the database only if the agent has such a server.
    pub(crate) async fn toolbox_of(&self, owner: &Owner, agent: Option<&Agent>) -> Result<Toolbox> {
        let namespace = &owner.namespace;
        let servers = agent.map(|agent| self.personal_servers(namespace, agent)).unwrap_or_default();
        let Some(agent) = agent.filter(|_| !servers.is_empty()) else { return Ok(self.toolbox(namespace, agent)) };
        let accounts = persist(|| self.host.store.accounts(owner, "", MAX_ACCOUNTS)).await?;
        let (mut own, mut sign_ins) = (OwnTools::new(), Vec::new());
        for (name, target) in servers {
            let (server, sign_in) = (key(namespace, Kind::ToolServer, &name), Arc::new(Tool::sign_in(&name)));
            let account = accounts.iter().find(|account| account.target == target);
            let status = match self.listed_to(&server, account).await? {
                Some(status) if !status.tools.is_empty() => status,
                _ if self.listings.needs_account(&server) => self.stand_ins(&server, agent, &sign_in),
                _ => continue,
            };
            if status.tools.iter().all(|tool| tool.name() != sign_in.name() || Arc::ptr_eq(tool, &sign_in)) {
                sign_ins.push(sign_in.name().to_owned());
            }
            own.insert(name, status);
        }
        Ok(Toolbox { sign_ins, ..self.toolbox_with(namespace, Some(agent), &own) })
    }

    /// Each with its target.
    fn personal_servers(&self, namespace: &str, agent: &Agent) -> BTreeMap<String, Uuid> {
        let revision = self.current();
        let Some(targets) = revision.personal_targets(namespace) else { return BTreeMap::new() };
        let target = |name: String| targets.get(&name).map(|target| (name, *target));
        servers_of(agent).into_iter().filter_map(target).collect()
    }

    async fn listed_to(&self, server: &ResourceKey, account: Option<&StoredAccount>) -> Result<Option<ServerStatus>> {
        let Some((id, digest)) = account.and_then(|it| Some((it.id, it.tools_digest?))) else { return Ok(None) };
        let revision = self.current().entries.get(server).map_or(0, |entry| entry.revision);
        let list = (server.namespace.clone(), server.name.clone(), revision, digest);
        let known = self.compiled.0.lock().get(&list).map(|(status, _)| status.clone());
        if known.is_some() {
            return Ok(known);
        }
        let Some(stored) = persist(|| self.host.store.account_tools(id, digest)).await? else { return Ok(None) };
        let status = Listing::decode(&*stored).ok().and_then(|listing| self.listings.compile(server, listing));
        Ok(status.inspect(|status| self.compiled.put(list, status.clone(), stored.len())))
    }

    /// A model can ask for the list. A workflow cannot, so the tools that its steps name are taken on trust.
    fn stand_ins(&self, server: &ResourceKey, agent: &Agent, sign_in: &Arc<Tool>) -> ServerStatus {
        let steps = agent.pinned_graph.iter().flat_map(|graph| &graph.nodes).filter_map(|node| node.step.as_ref());
        let named = steps.flat_map(|step| [&step.callee, &step.undo_tool]).filter_map(|tool| tool.split_once("__"));
        let names: BTreeSet<_> = named.filter(|(of, _)| *of == server.name).map(|(_, tool)| tool).collect();
        let input_schema_json = r#"{"type": "object", "additionalProperties": true}"#;
        let tool = |name: &str| ListedTool {
            name: name.into(),
            input_schema_json: input_schema_json.into(),
            ..Default::default()
        };
        let listing = Listing { tools: names.into_iter().map(tool).collect(), ..Listing::default() };
        let mut status = self.listings.compile(server, listing).unwrap_or_default();
        status.tools.push(sign_in.clone());
        status
    }
}
