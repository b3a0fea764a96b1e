//! What each tool server offers, as proxies report it. The last good list is also stored, so that a runtime which
//! starts before any proxy still knows its tools.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::time::Duration;

use cogwheel_engine::MendedSchema;
use cogwheel_engine::toolbox::{MissingServer, ServerInstructions, Tool, Toolbox};
use cogwheel_proto::journal::Target;
use cogwheel_proto::v1::Listing;
use cogwheel_resources::{Kind, Spec, ToolServerSpec};
use cogwheel_server::heavy;
use cogwheel_store::{ResourceKey, StoredResource};
use parking_lot::RwLock;
use prost::Message;
use tokio::sync::Notify;
use tokio::time::{Instant, timeout_at};

use super::own_tools::OwnTools;
use super::rules::Rules;
use super::{Catalogue, Revision, key};
use crate::error::Result;

/// How long after a tool server is applied a run waits for its tools, if no proxy is trying or a try has failed.
const FIRST_LISTING_WAIT: Duration = Duration::from_secs(10);
/// A proxy says after 10 s that a server is still starting.
const FIRST_WORD_WAIT: Duration = Duration::from_secs(15);
/// As long as a proxy lets any server take to start.
const SLOW_START_WAIT: Duration = Duration::from_secs(180);

#[derive(Default)]
pub(crate) struct Listings {
    servers: RwLock<BTreeMap<ResourceKey, Server>>,
    changed: Notify,
}

struct Server {
    spec: ToolServerSpec,
    revision: i64,
    seen_at: Instant,
    /// Whether `listed` is of this revision. Until it is, runs in progress go on with the last one's tools.
    is_listed: bool,
    /// Its tools and its instructions, and nothing else.
    listed: Listing,
    /// A proxy has given up on it once. Its later tries hold up no run.
    has_failed: bool,
    status: ServerStatus,
}

impl Server {
    fn error(&self) -> Option<&str> {
        self.status.error.as_deref().or((!self.is_listed).then_some("no MCP proxy has listed its tools yet"))
    }

    fn patience(&self, has_proxy: bool) -> Duration {
        match (has_proxy && !self.has_failed, self.status.is_starting) {
            (false, _) => FIRST_LISTING_WAIT,
            (true, false) => FIRST_WORD_WAIT,
            (true, true) => SLOW_START_WAIT,
        }
    }
}

#[derive(Clone, Default)]
pub(crate) struct ServerStatus {
    pub(crate) tools: Vec<Arc<Tool>>,
    /// The tools, and the parts of their schemas, that cannot be used.
    pub(crate) set_aside: Vec<String>,
    pub(crate) error: Option<String>,
    /// It may yet become usable, without another try.
    pub(crate) is_starting: bool,
    instructions: Arc<str>,
}

impl ServerStatus {
    /// Schemas and rules may hold patterns that take long to compile, so no lock may be held meanwhile.
    fn compile(spec: &ToolServerSpec, name: &str, listed: &Listing) -> Self {
        let (mut tools, mut set_aside, mut names) = (Vec::new(), Vec::new(), BTreeSet::new());
        for tool in &listed.tools {
            let rules = Rules { of_tool: spec.rules_for(&tool.name), read_only: tool.read_only };
            let (approval_args, gives_instructions) = (tool.approval_args.clone(), tool.gives_instructions);
            let target = Target { server: name.into(), tool: tool.name.clone(), ..Target::default() };
            let MendedSchema { mut schema, losses } =
                MendedSchema::of(serde_json::from_str(&tool.input_schema_json).unwrap_or_default());
            if !losses.is_empty() {
                let name = &tool.name;
                set_aside.push(format!("the tool {name:?} is used without these parts of its schema: {losses:?}"));
            }
            let doubt = rules.of_tool.unknown_argument(&schema);
            set_aside.extend(doubt.map(|doubt| format!("the tool {:?} {doubt}", tool.name)));
            rules.of_tool.hide_in(&mut schema);
            match Tool::new(target, tool.description.clone(), schema, rules.policy()) {
                Ok(new) if names.insert(new.name().to_owned()) => {
                    let signature = new.signature.with_output_schema(&tool.output_schema_json);
                    tools.push(Arc::new(
                        Tool { signature, rules: rules.for_calls(), approval_args, gives_instructions, ..new }
                            .with_sql(&tool.sql_json),
                    ))
                }
                Ok(_) => {
                    set_aside.push(format!("the tool {:?} is listed twice, and only the first is used", tool.name))
                }
                Err(error) => set_aside.push(format!("the tool {:?} is set aside: {error}", tool.name)),
            }
        }
        if listed.needs_account {
            set_aside.push("it lists its tools only to a user who has signed in".into());
        }
        Self { tools, set_aside, instructions: listed.instructions.trim().into(), ..Self::default() }
    }
}

impl Listings {
    pub(super) fn follow(&self, revision: &Revision, stored: &[StoredResource]) {
        let renewed = stored.iter().filter_map(|stored| match revision.entries.get(&stored.key)?.spec()? {
            Spec::ToolServer(spec) => Some((&stored.key, self.renewed(stored, spec))),
            _ => None,
        });
        let renewed: Vec<_> = renewed.collect();
        let mut servers = self.servers.write();
        let mut old = std::mem::take(&mut *servers);
        servers.extend(renewed.into_iter().filter_map(|(key, new)| Some((key.clone(), new.or(old.remove(key))?))));
        self.changed.notify_waiters();
    }

    /// `None` if the server is known as it is.
    fn renewed(
        &self,
        StoredResource { key, revision, observed, .. }: &StoredResource,
        spec: &ToolServerSpec,
    ) -> Option<Server> {
        let former = match self.servers.read().get(key) {
            Some(server) if server.revision == *revision && server.spec == *spec => return None,
            former => former.map(|server| server.listed.clone()),
        };
        let observed = observed.clone().and_then(|bytes| Listing::decode(bytes).ok());
        let (is_listed, listed) = (observed.is_some(), observed.or(former).unwrap_or_default());
        let status = ServerStatus::compile(spec, &key.name, &listed);
        Some(Server {
            spec: spec.clone(),
            revision: *revision,
            seen_at: Instant::now(),
            is_listed,
            listed,
            has_failed: false,
            status,
        })
    }

    /// Gives what is to be stored, if the listing brought anything new.
    fn record(&self, key: &ResourceKey, listing: Listing) -> Option<Vec<u8>> {
        let Listing { revision, tools, instructions, forgets, needs_account, error, starting, .. } = listing;
        // A proxy that has never reached the server knows less than we do.
        let has_list = error.is_none() || !tools.is_empty();
        let listed = Listing { tools, instructions, forgets, needs_account, ..Listing::default() };
        let is_news = |server: &&Server| has_list && (!server.is_listed || server.listed != listed);
        let spec = self.servers.read().get(key).filter(is_news).map(|server| server.spec.clone());
        let compiled = spec.map(|spec| (heavy::in_place(|| ServerStatus::compile(&spec, &key.name, &listed)), spec));

        let mut servers = self.servers.write();
        let server = servers.get_mut(key).filter(|server| server.revision == revision)?;
        let stored = compiled.filter(|(_, spec)| *spec == server.spec).map(|(status, _)| {
            (server.is_listed, server.status, server.listed) = (true, status, listed);
            server.listed.encode_to_vec()
        });
        server.has_failed |= error.is_some() && !starting;
        (server.status.error, server.status.is_starting) = (error, starting);
        self.changed.notify_waiters();
        stored
    }

    pub(crate) fn status(&self, key: &ResourceKey) -> Option<ServerStatus> {
        let servers = self.servers.read();
        let server = servers.get(key)?;
        let is_starting = server.status.is_starting || (!server.is_listed && server.status.error.is_none());
        Some(ServerStatus { error: server.error().map(str::to_owned), is_starting, ..server.status.clone() })
    }

    /// The tool servers that want to hear of erasures, or of which that is not known yet.
    pub(crate) fn that_may_remember(&self, namespace: &str) -> Vec<String> {
        let servers = self.servers.read();
        let own =
            servers.range(key(namespace, Kind::ToolServer, "")..).take_while(|(key, _)| key.namespace == namespace);
        own.filter(|(_, server)| server.listed.forgets || !server.is_listed).map(|(key, _)| key.name.clone()).collect()
    }

    pub(super) fn needs_account(&self, key: &ResourceKey) -> bool {
        self.servers.read().get(key).is_some_and(|server| server.listed.needs_account)
    }

    /// Puts one user's list under the server's rules.
    pub(super) fn compile(&self, key: &ResourceKey, listing: Listing) -> Option<ServerStatus> {
        let spec = self.servers.read().get(key)?.spec.clone();
        Some(heavy::in_place(|| ServerStatus::compile(&spec, &key.name, &listing)))
    }

    pub(super) fn toolbox(&self, namespace: &str, servers: &[String], own: &OwnTools) -> Toolbox {
        let (mut toolbox, known) = (Toolbox::default(), self.servers.read());
        for name in servers {
            let shared = || known.get(&key(namespace, Kind::ToolServer, name)).map(|it| (&it.status, it.error()));
            let Some((status, error)) = own.get(name).map(|own| (own, own.error.as_deref())).or_else(shared) else {
                toolbox
                    .missing
                    .push(MissingServer { name: name.clone(), reason: "there is no such ToolServer".into() });
                continue;
            };
            let reason = error.filter(|_| status.tools.is_empty());
            toolbox.missing.extend(reason.map(|reason| MissingServer { name: name.clone(), reason: reason.into() }));
            toolbox.tools.extend_from_slice(&status.tools);
            if !status.instructions.is_empty() {
                toolbox
                    .instructions
                    .push(ServerInstructions { server: name.clone(), text: status.instructions.clone() });
            }
        }
        toolbox
    }
}

impl Catalogue {
    /// After an error the proxy must attach again, so that it sends the listing again.
    pub(crate) async fn record_listing(&self, listing: Listing) -> Result<()> {
        let key = key(&listing.namespace, Kind::ToolServer, &listing.server);
        // The proxy may have had the catalogue from a replica that is ahead of this one.
        if listing.revision > self.current().number {
            self.refresh().await?;
        }
        let revision = listing.revision;
        if let Some(observed) = self.listings.record(&key, listing)
            && let Err(error) = self.host.store.observe(&key, revision, observed.into()).await
        {
            tracing::debug!(%error, "cannot store a listing");
        }
        Ok(())
    }

    /// Until when a run should wait for these servers' first listings, if at all. A server that stays silent delays
    /// only the runs of its first try.
    pub(crate) fn listings_due_by(&self, namespace: &str, servers: &[String]) -> Option<Instant> {
        self.due_for(Instant::now(), namespace, servers)
    }

    /// For a run that began to wait at `began`.
    fn due_for(&self, began: Instant, namespace: &str, servers: &[String]) -> Option<Instant> {
        let known = self.listings.servers.read();
        let named = servers.iter().filter_map(|name| known.get(&key(namespace, Kind::ToolServer, name)));
        let due = named.filter(|server| !server.is_listed).map(|server| {
            let attached_at = self.proxies.attached_since();
            server.seen_at.max(attached_at.unwrap_or(began)) + server.patience(attached_at.is_some())
        });
        due.max().filter(|due| *due > Instant::now())
    }

    pub(crate) async fn await_listings(&self, namespace: &str, servers: &[String]) {
        let began = Instant::now();
        let latest = began + SLOW_START_WAIT;
        while Instant::now() < latest {
            let changed = self.listings.changed.notified();
            let Some(due) = self.due_for(began, namespace, servers) else { return };
            _ = timeout_at(due.min(latest), changed).await;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_run_waits_long_only_for_a_servers_first_try() {
        let (listings, key) = (Listings::default(), key("shop", Kind::ToolServer, "slow"));
        let (spec, listed, status) = Default::default();
        let server =
            Server { spec, revision: 0, seen_at: Instant::now(), is_listed: false, listed, has_failed: false, status };
        listings.servers.write().insert(key.clone(), server);
        let patience = |has_proxy| listings.servers.read()[&key].patience(has_proxy).as_secs();
        assert_eq!([patience(false), patience(true)], [10, 15]);
        for (starting, seconds) in [(true, 180), (false, 10), (true, 10)] {
            listings.record(&key, Listing { error: Some("no answer".into()), starting, ..Listing::default() });
            assert_eq!([patience(false), patience(true)], [10, seconds]);
        }
    }
}
