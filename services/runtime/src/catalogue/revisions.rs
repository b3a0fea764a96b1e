//! Names each form of an agent by its hash, and stores it before a run uses it.

use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, digest};
use cogwheel_proto::journal::Agent;
use cogwheel_resources::Kind;
use prost::Message;

use super::{Catalogue, key};

const REVISIONS_KEPT: u32 = 100;
const HASH_BYTES: usize = 6;

/// It leaves out the name, so an agent that takes over its canary's spec has the canary's revision.
pub(crate) fn revision_of(agent: &Agent) -> String {
    let hash = digest(
        &SHA256,
        &Agent { name: String::new(), inherited_guard: String::new(), ..agent.clone() }.encode_to_vec(),
    );
    hash.as_ref().iter().take(HASH_BYTES).map(|byte| format!("{byte:02x}")).collect()
}

impl Catalogue {
    /// Gives its revision. Only a replica's first run after a change writes anything.
    pub(crate) async fn keep_revision(&self, namespace: &str, agent: &Arc<Agent>) -> cogwheel_store::Result<String> {
        let key = key(namespace, Kind::Agent, &agent.name);
        let Some(entry) = self.current().entries.get(&key).cloned() else { return Ok(revision_of(agent)) };
        let stored = entry.stored_revision.read().clone();
        let revision = match &stored {
            Some((form, revision)) if Arc::ptr_eq(form, agent) => return Ok(revision.clone()),
            Some((form, revision)) if form == agent => revision.clone(),
            _ => revision_of(agent),
        };
        if stored.is_none_or(|(_, stored)| stored != revision) {
            let applied = Agent { inherited_guard: String::new(), ..Agent::clone(agent) };
            self.host.store.add_revision(&key, &revision, applied.encode_to_vec().into(), REVISIONS_KEPT).await?;
        }
        *entry.stored_revision.write() = Some((agent.clone(), revision.clone()));
        Ok(revision)
    }
}
