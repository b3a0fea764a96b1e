//! Changes the catalogue, wholly or not at all.

use std::collections::BTreeMap;

use cogwheel_proto::v1::{AppliedResource, Change};
use cogwheel_resources::{Kind, Resource, Spec};
use cogwheel_store::{CatalogueChange, ResourceKey, ResourcePut};

use super::{Catalogue, Revision, key};
use crate::error::{Error, Result};

const MAX_RESOURCES_PER_NAMESPACE: usize = 1000;
const MAX_TRIES: usize = 20;
/// The manager of what `cogwheel dev` loads from its own command line.
const FILE_MANAGER: &str = "file";

pub(crate) struct Edit<'a> {
    pub(crate) namespace: &'a str,
    pub(crate) manager: &'a str,
    pub(crate) put: Vec<Resource>,
    /// The versions that some of `put` must replace.
    pub(crate) if_versions: BTreeMap<ResourceKey, String>,
    pub(crate) delete: Vec<ResourceKey>,
    /// Also delete this manager's other resources.
    pub(crate) prune: bool,
    pub(crate) dry_run: bool,
}

impl Catalogue {
    pub(crate) async fn edit(&self, edit: Edit<'_>) -> Result<Vec<AppliedResource>> {
        let mut wanted = BTreeMap::new();
        for resource in &edit.put {
            self.admit(&edit, resource)?;
            if wanted.insert(key(edit.namespace, resource.kind(), resource.name()), resource).is_some() {
                return Err(invalid(resource, "it is listed twice: keep one"));
            }
        }
        // Each failed try means that someone else's change went through.
        for _ in 0..MAX_TRIES {
            let base = self.load().await?;
            let (change, report) = self.plan(&edit, &wanted, &base)?;
            if edit.dry_run || (change.put.is_empty() && change.delete.is_empty()) {
                return Ok(report);
            }
            if self.host.store.change_catalogue(change).await? {
                self.load().await?;
                // So that whichever replica gets the client's next request already knows.
                self.membership.alert_peers().await;
                return Ok(report);
            }
        }
        Err(Error::Unavailable("too many resources are being applied at once".into()))
    }

    fn admit(&self, edit: &Edit<'_>, resource: &Resource) -> Result<()> {
        if let Some(other) = resource.metadata.namespace.as_ref().filter(|namespace| *namespace != edit.namespace) {
            let detail = format!(
                "{} {} is for the namespace {other}, but your token is for {}.",
                resource.kind().as_str(),
                resource.name(),
                edit.namespace
            );
            return Err(Error::refused(403, "forbidden", detail));
        }
        let trust = self.trust;
        let trusted = trust.host_access_from_api || edit.manager == FILE_MANAGER;
        match &resource.spec {
            Spec::ToolServer(spec) if spec.needs_host_access() && !trusted => {
                Err(invalid(resource, "without tokens, a program can only be named with `cogwheel dev -f` or `--mcp`"))
            }
            Spec::ToolServer(spec) => {
                let longest = spec.tools.iter().filter_map(|rule| rule.timeout_seconds).max();
                let Some((longest, limit)) = longest.zip(self.host.tuning.max_tool_seconds) else { return Ok(()) };
                let reason = format!(
                    "a time-out of {longest} s is over the proxies' limit of {limit} s: lower it, or raise --max-tool-seconds"
                );
                if longest > limit { Err(invalid(resource, &reason)) } else { Ok(()) }
            }
            Spec::Model(spec) if spec.local_folder().is_some() && !(trusted && trust.model_folders) => Err(invalid(
                resource,
                "a model folder needs `cogwheel dev -f`, or a runtime with --allow-model-folders",
            )),
            Spec::Model(spec) => {
                self.models.source.connect(spec).map(drop).map_err(|error| invalid(resource, &error.message))
            }
            Spec::Agent(spec) => {
                let known: Vec<_> = self.host.engine.built_in_tools().collect();
                let unknown = spec.builtin_tools.iter().flatten().find(|name| !known.contains(&name.as_str()));
                let reason = |name| format!("`builtinTools` has {name:?}, which is none of: {}", known.join(", "));
                unknown.map_or(Ok(()), |name| Err(invalid(resource, &reason(name))))
            }
        }
    }

    fn plan(
        &self,
        edit: &Edit<'_>,
        wanted: &BTreeMap<ResourceKey, &Resource>,
        base: &Revision,
    ) -> Result<(CatalogueChange, Vec<AppliedResource>)> {
        let doomed = |key: &ResourceKey, manager: &str| {
            edit.delete.contains(key) || (edit.prune && manager == edit.manager && !wanted.contains_key(key))
        };
        let existing = || base.in_namespace(edit.namespace);
        let delete: Vec<_> =
            existing().filter(|(key, entry)| doomed(key, &entry.manager)).map(|(key, _)| key.clone()).collect();
        let kept = existing().filter(|(key, _)| !wanted.contains_key(key)).count() - delete.len();
        if kept + wanted.len() > MAX_RESOURCES_PER_NAMESPACE {
            let detail = format!(
                "A namespace holds at most {MAX_RESOURCES_PER_NAMESPACE} resources. Delete some, or use another."
            );
            return Err(Error::refused(409, "too_many_resources", detail));
        }
        let will_exist = |kind, name: &str| {
            let key = key(edit.namespace, kind, name);
            wanted.contains_key(&key) || (base.entries.contains_key(&key) && !delete.contains(&key))
        };

        let (mut put, mut report) = (Vec::new(), Vec::new());
        for resource in &edit.put {
            let (key, json) = (key(edit.namespace, resource.kind(), resource.name()), resource.to_json());
            let old = base.entries.get(&key);
            let change = match old {
                None => Change::Created,
                Some(old)
                    if old.manager == edit.manager && old.resource.as_ref().is_ok_and(|old| old.to_json() == json) =>
                {
                    Change::Unchanged
                }
                Some(_) => Change::Updated,
            };
            let old_version = old.map(|old| old.version());
            // The store takes the change only on top of `base`, so nothing comes between this check and the write.
            // What is stored already overwrites nothing, which lets an apply whose reply was lost be repeated.
            let is_stale = edit.if_versions.get(&key).is_some_and(|read| old_version.as_ref() != Some(read));
            if is_stale && change != Change::Unchanged {
                return Err(changed_meanwhile(&key));
            }
            let version = if change == Change::Unchanged { old_version } else { Some((base.number + 1).to_string()) };
            let taken_over = old.filter(|old| old.manager != edit.manager && edit.manager != FILE_MANAGER);
            let taken_over =
                taken_over.map(|old| format!("it was managed by {}, which may change it back", old.manager));
            let warning = dangling_reference(resource, will_exist).or(taken_over);
            report.push(AppliedResource {
                kind: key.kind.clone(),
                name: key.name.clone(),
                change: change.into(),
                warning,
                version: version.filter(|_| !edit.dry_run),
            });
            if change != Change::Unchanged {
                let sealed =
                    self.sealer.seal(&key, &json).ok_or_else(|| Error::Unavailable("sealing failed".into()))?;
                put.push(ResourcePut { key, manager: edit.manager.into(), sealed });
            }
        }
        report.extend(delete.iter().cloned().map(|ResourceKey { kind, name, .. }| AppliedResource {
            kind,
            name,
            change: Change::Deleted.into(),
            warning: None,
            version: None,
        }));
        Ok((CatalogueChange { based_on: base.number, put, delete }, report))
    }
}

/// It is only a warning, because resources may be applied in any order.
pub(crate) fn dangling_reference(resource: &Resource, exists: impl Fn(Kind, &str) -> bool) -> Option<String> {
    let Spec::Agent(agent) = &resource.spec else { return None };
    let servers = agent.tool_servers.iter().map(|name| (Kind::ToolServer, name));
    let agents = agent.agents.iter().map(|name| (Kind::Agent, name));
    let mut references = agent.model_names().map(|name| (Kind::Model, name)).chain(servers).chain(agents);
    references
        .find(|(kind, name)| !exists(*kind, name))
        .map(|(kind, name)| format!("its {} {name:?} does not exist", kind.as_str()))
}

fn changed_meanwhile(ResourceKey { kind, name, .. }: &ResourceKey) -> Error {
    let detail = format!(
        "{kind} {name} was changed or deleted after you read it, so nothing was applied. Read it again, and redo your change."
    );
    Error::refused(409, "resource_changed", detail)
}

fn invalid(resource: &Resource, reason: &str) -> Error {
    let detail = format!(
        "{} {}: {}. Nothing was changed.",
        resource.kind().as_str(),
        resource.name(),
        reason.trim_end_matches('.')
    );
    Error::refused(400, "invalid_resource", detail)
}
