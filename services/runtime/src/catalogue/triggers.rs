//! Triggers are applied with the other resources, but stay in the database: each is read when it is needed.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use aws_lc_rs::digest::{SHA256, digest};
use bytes::Bytes;
use cogwheel_proto::v1::{InventoryItem, RunStatus as PublicStatus, TriggerStatus};
use cogwheel_resources::{Kind, Resource, Spec, TriggerSpec};
use cogwheel_store::{
    CatalogueChange, ResourceKey, ResourcePut, RunStatus, StoredResource, TriggerChange, TriggerFilter, TriggerState,
};

use super::{Catalogue, Entry, Revision};
use crate::error::{Error, Result, storable};
use crate::stored::derived_id;

pub(crate) const OPERATOR: &str = "operator";
const PAGE: u32 = 1000;

impl Catalogue {
    /// It is read from the database.
    pub(crate) async fn trigger(&self, namespace: &str, name: &str) -> Result<Option<Entry>> {
        let (namespace, name) = (Some(storable(namespace)?), Some(storable(name)?));
        let found = self.host.store.triggers(TriggerFilter { namespace, name, ..Default::default() }, 1).await?;
        Ok(found.first().map(|stored| self.open(stored)))
    }

    pub(crate) fn open_trigger(&self, key: &ResourceKey, sealed: Bytes) -> Entry {
        self.open(&StoredResource { key: key.clone(), manager: String::new(), sealed, revision: 0, observed: None })
    }

    /// The triggers of a namespace, or one of them, with what each has done.
    pub(crate) async fn trigger_statuses(
        &self,
        namespace: &str,
        name: Option<&str>,
    ) -> Result<Vec<(ResourceKey, Entry, TriggerStatus)>> {
        let filter =
            TriggerFilter { namespace: Some(namespace), name: name.map(storable).transpose()?, ..Default::default() };
        let mut found = Vec::new();
        for state in self.host.store.trigger_states(filter, u32::MAX).await? {
            found.push((state.resource.key.clone(), self.open(&state.resource), status(&state)));
            tokio::task::coop::consume_budget().await;
        }
        Ok(found)
    }

    /// Those that the operator manages. It needs none of them parsed.
    pub(super) async fn trigger_inventory(&self) -> Result<Vec<InventoryItem>> {
        let (mut items, mut last) = (Vec::new(), None);
        loop {
            let filter = TriggerFilter { manager: Some(OPERATOR), after: last.as_ref(), ..Default::default() };
            let page = self.host.store.trigger_states(filter, PAGE).await?;
            items.extend(page.iter().map(|state| {
                let StoredResource { key, manager, sealed, .. } = state.resource.clone();
                let opened = self.sealer.open(&key, &sealed);
                let digest = opened.map(|it| digest(&SHA256, it.json.as_bytes()).as_ref().to_vec()).unwrap_or_default();
                let (ResourceKey { namespace, kind, name }, trigger) = (key, Some(status(state)));
                InventoryItem { namespace, kind, name, manager, digest, trigger, ..InventoryItem::default() }
            }));
            match page.get(PAGE as usize - 1) {
                Some(state) => last = Some(state.resource.key.clone()),
                None => return Ok(items),
            }
        }
    }

    /// What an edit of the namespace starts from. Only the triggers that it may replace are opened.
    pub(super) async fn with_triggers(
        &self,
        base: &Revision,
        namespace: &str,
        wanted: &BTreeMap<ResourceKey, &Resource>,
    ) -> Result<Revision> {
        let mut entries = BTreeMap::from_iter(base.in_namespace(namespace).map(|(key, it)| (key.clone(), it.clone())));
        let filter = TriggerFilter { namespace: Some(namespace), ..Default::default() };
        for stored in self.host.store.triggers(filter, u32::MAX).await? {
            let entry = if wanted.contains_key(&stored.key) { self.open(&stored) } else { unopened(&stored) };
            entries.insert(stored.key, Arc::new(entry));
        }
        Ok(Revision::new(base.number, entries))
    }

    /// Moves the triggers among a change's resources to their own part of it, with the time that each is due.
    pub(super) fn set_triggers_apart<'a>(
        &self,
        mut change: CatalogueChange,
        resource_of: impl Fn(&ResourceKey) -> Option<&'a Resource>,
    ) -> CatalogueChange {
        let (as_of_ms, kind) = (self.host.now_ms(), Kind::Trigger.as_str());
        let puts =
            change.put.extract_if(.., |put| put.key.kind == kind).map(|it| (it.key, it.manager, Some(it.sealed)));
        let deletes = change.delete.extract_if(.., |key| key.kind == kind).map(|key| (key, String::new(), None));
        change.triggers.extend(puts.chain(deletes).map(|(key, manager, sealed)| {
            let spec = resource_of(&key).filter(|_| sealed.is_some()).and_then(trigger_spec);
            let due_at_ms = spec.and_then(TriggerSpec::active_schedule).and_then(|it| it.next_after(as_of_ms));
            let timer = derived_id(&format!("timer of {}/{}", key.namespace, key.name));
            TriggerChange { key, manager, sealed, timer, due_at_ms, as_of_ms }
        }));
        change
    }

    /// As [`Catalogue::reseal`], a page at a time.
    pub(crate) async fn reseal_triggers(&self) -> Result<()> {
        let mut last = None;
        while self.sealer.has_older_keys() {
            let based_on = self.host.store.catalogue_revision().await?;
            let filter = TriggerFilter { after: last.as_ref(), ..Default::default() };
            let page = self.host.store.triggers(filter, PAGE).await?;
            let (mut put, mut resources) = (Vec::new(), BTreeMap::new());
            for StoredResource { key, manager, sealed, .. } in &page {
                if let Some(opened) = self.sealer.open(key, sealed).filter(|opened| !opened.by_first_key)
                    && let Ok(resource) = Resource::from_json(&opened.json)
                    && let Some(sealed) = self.sealer.seal(key, &opened.json)
                {
                    put.push(ResourcePut { key: key.clone(), manager: manager.clone(), sealed });
                    resources.insert(key, resource);
                }
            }
            let change = CatalogueChange { based_on, put, ..Default::default() };
            let change = self.set_triggers_apart(change, |key| resources.get(key));
            // If another change came first, the page is read again.
            if change.triggers.is_empty() || self.host.store.change_catalogue(change).await? {
                let Some(stored) = page.get(PAGE as usize - 1) else { break };
                last = Some(stored.key.clone());
            }
        }
        Ok(())
    }
}

impl Entry {
    pub(crate) fn trigger_spec(&self) -> Result<&TriggerSpec> {
        let unusable = |why: &str| Error::refused(409, "trigger_not_ready", format!("The trigger cannot fire: {why}."));
        trigger_spec(self.resource.as_ref().map_err(|why| unusable(why))?).ok_or_else(|| unusable("it is no Trigger"))
    }
}

fn trigger_spec(resource: &Resource) -> Option<&TriggerSpec> {
    if let Spec::Trigger(spec) = &resource.spec { Some(spec) } else { None }
}

fn unopened(stored: &StoredResource) -> Entry {
    let (manager, sealed, resource) = (stored.manager.clone(), Bytes::new(), Err("it was not opened".into()));
    Entry {
        manager,
        revision: stored.revision,
        sealed,
        digest: Vec::new(),
        weight: stored.sealed.len(),
        resource,
        as_tool: OnceLock::new(),
        stored_revision: Default::default(),
    }
}

fn status(state: &TriggerState) -> TriggerStatus {
    let failed_run = state.run.filter(|_| state.run_status == Some(RunStatus::Failed));
    let run_status = state.run_status.map_or(PublicStatus::Unspecified, |status| match status {
        RunStatus::Queued => PublicStatus::Queued,
        RunStatus::Running => PublicStatus::Running,
        RunStatus::Done => PublicStatus::Done,
        RunStatus::Failed => PublicStatus::Failed,
        RunStatus::Cancelled => PublicStatus::Cancelled,
    });
    TriggerStatus {
        next_at_ms: state.due_at_ms,
        last_at_ms: state.run_at_ms,
        last_run_id: state.run.map(|id| id.to_string()),
        last_run_status: run_status.into(),
        last_error: state.failure.clone().or(failed_run.map(|id| format!("Its last run, {id}, failed."))),
        misses: Vec::new(),
    }
}
