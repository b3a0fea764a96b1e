//! The audit log: who did what.

use uuid::Uuid;

use crate::sql::{Value, records, values};

/// Both back ends run it. Only a new record gives a row.
pub(crate) const ADD_DEED: &str = "
    insert into cogwheel.audit (created_at, id, namespace, identity, action, target, detail)
    values (cogwheel.now_ms(), $1, $2, $3, $4, $5, $6) on conflict do nothing returning serial";

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Deed {
    /// A repeat has the same, and is not recorded again.
    pub id: Uuid,
    pub namespace: String,
    pub identity: String,
    pub action: String,
    pub target: String,
    pub detail: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct AuditRecord {
    pub serial: i64,
    pub created_at_ms: i64,
    pub deed: Deed,
}

records! {
    Deed { id, namespace, identity, action, target, detail }
    AuditRecord { serial, created_at_ms, deed }
}

impl Deed {
    pub(crate) fn values(&self) -> Vec<Value> {
        values![self.id, &self.namespace, &self.identity, &self.action, &self.target, self.detail.as_ref()]
    }
}
