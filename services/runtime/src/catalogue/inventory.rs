//! The catalogue in brief, for the operator.

use cogwheel_proto::v1::{InventoryItem, InventoryReply};

use crate::Replica;
use crate::error::Result;

impl Replica {
    pub(crate) async fn inventory(&self) -> Result<InventoryReply> {
        self.refresh_catalogue().await?;
        let revision = self.catalogue.current();
        let items = revision.entries.iter().map(|(key, entry)| {
            let status = self.catalogue.listings.status(key).unwrap_or_default();
            InventoryItem {
                namespace: key.namespace.clone(),
                kind: key.kind.clone(),
                name: key.name.clone(),
                manager: entry.manager.clone(),
                digest: entry.digest.clone(),
                not_ready_reason: entry.resource.as_ref().err().cloned().or(status.error),
                tools: status.tools.len().try_into().unwrap_or(u32::MAX),
                warnings: status.set_aside,
            }
        });
        Ok(InventoryReply { items: items.collect() })
    }
}
