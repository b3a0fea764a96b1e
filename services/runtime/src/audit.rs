//! Records of who did what. None may hold a message, or a thread's name, which may have been made from one.

use std::fmt::Display;

use cogwheel_store::{Deed, Owner};
use serde_json::json;

use crate::stored::derived_id;

/// `occasion` is the same for a repeat of the request, and differs when the like is done again.
pub(crate) fn deed(by: &Owner, action: &str, target: String, occasion: impl Display) -> Deed {
    let id =
        derived_id(&json!([by.namespace, by.identity, by.end_user, action, target, occasion.to_string()]).to_string());
    Deed { id, namespace: by.namespace.clone(), identity: name_of(by), action: action.into(), target, detail: None }
}

/// For a deed that is committed.
pub(crate) fn log(Deed { id, namespace, identity, action, target, detail }: &Deed) {
    let record = json!({
        "id": id.to_string(), "namespace": namespace, "identity": identity, "action": action, "target": target, "detail": detail,
    });
    tracing::info!("{record}");
}

pub(crate) fn name_of(Owner { identity, end_user, .. }: &Owner) -> String {
    if end_user.is_empty() { identity.clone() } else { format!("{identity}/{end_user}") }
}
