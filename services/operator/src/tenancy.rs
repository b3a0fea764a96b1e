//! Tells the runtime which Kubernetes namespace has each name, so that a new one does not open an old one's threads.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::Duration;

use cogwheel_proto::v1::{ClaimNamespaceRequest, Inherit};
use k8s_openapi::api::core::v1::Namespace;
use kube::api::ListParams;
use kube::{Api, Client, ResourceExt};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep};

use crate::catalogue::Catalogue;
use crate::cluster::{ApiError, ask};
use crate::config::Scope;
use crate::metrics::{self, Step};
use crate::status::{Reason, Verdict};

/// A Role cannot allow a watch of its namespace.
const LOOK_EVERY: Duration = Duration::from_secs(2);
/// A database that was restored has not heard the last claims.
const REPEAT_AFTER: Duration = Duration::from_secs(60);

/// These count only with the namespace's own UID as their value, so a manifest that is applied again decides nothing.
const KEEP: &str = "cogwheel.dev/keep-conversations";
const ERASE: &str = "cogwheel.dev/erase-conversations";

pub(crate) struct Tenancy {
    namespaces: Api<Namespace>,
    catalogue: Catalogue,
    answered: Mutex<BTreeMap<String, Answer>>,
}

struct Answer {
    claim: ClaimNamespaceRequest,
    is_locked: bool,
    at: Instant,
}

impl Tenancy {
    pub(crate) fn new(client: Client, catalogue: Catalogue) -> Self {
        Self { namespaces: Api::all(client), catalogue, answered: Mutex::default() }
    }

    pub(crate) async fn run(&self, scopes: &[Scope]) -> Infallible {
        loop {
            for scope in scopes {
                match self.look(scope).await {
                    Ok(namespaces) => self.claim_all(&namespaces).await,
                    Err(error) => {
                        metrics::failed(Step::Watch);
                        tracing::warn!(?scope, %error, "cannot read the namespace; check the operator's Role");
                    }
                }
            }
            sleep(LOOK_EVERY).await;
        }
    }

    /// Why nothing in this namespace can be used, if it is locked.
    pub(crate) fn lock_on(&self, namespace: &str) -> Option<Verdict> {
        let uid = self.answered.lock().get(namespace).filter(|answer| answer.is_locked)?.claim.owner.clone();
        Some(Reason::NamespaceLocked.because(format!(
            "the database has the conversations of an earlier namespace of this name; to erase them, run \
             `kubectl annotate namespace {namespace} {ERASE}={uid}`, or after a restore, give {KEEP} that value"
        )))
    }

    async fn look(&self, scope: &Scope) -> Result<Vec<Namespace>, ApiError> {
        Ok(match scope {
            Scope::Cluster => ask(self.namespaces.list(&ListParams::default())).await?.items,
            Scope::Namespace(name) => ask(self.namespaces.get_opt(name)).await?.into_iter().collect(),
        })
    }

    async fn claim_all(&self, namespaces: &[Namespace]) {
        self.answered.lock().retain(|_, answer| answer.at.elapsed() < REPEAT_AFTER);
        for claim in namespaces.iter().filter_map(claim_of) {
            let is_settled = |answer: &Answer| answer.claim == claim && !answer.is_locked;
            if self.answered.lock().get(&claim.namespace).is_some_and(is_settled) {
                continue;
            }
            let namespace = claim.namespace.clone();
            match self.catalogue.claim(claim.clone()).await {
                Ok(is_locked) => {
                    _ = self.answered.lock().insert(namespace, Answer { claim, is_locked, at: Instant::now() })
                }
                Err(verdict) => {
                    tracing::warn!(namespace, reason = verdict.message, "cannot claim a namespace; trying again")
                }
            }
        }
    }
}

fn claim_of(namespace: &Namespace) -> Option<ClaimNamespaceRequest> {
    let owner = namespace.uid()?;
    let says = |annotation| namespace.annotations().get(annotation) == Some(&owner);
    let inherit = match (says(KEEP), says(ERASE)) {
        (true, false) => Inherit::Keep,
        (false, true) => Inherit::Erase,
        _ => Inherit::Unspecified,
    };
    Some(ClaimNamespaceRequest { namespace: namespace.name_any(), owner, inherit: inherit.into() })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_one_annotation_with_the_namespaces_own_uid_decides() {
        for (annotations, inherit) in [
            (json!({KEEP: "uid-2"}), Inherit::Keep),
            (json!({KEEP: "uid-1", ERASE: "uid-2"}), Inherit::Erase),
            (json!({ERASE: "uid-1"}), Inherit::Unspecified),
            (json!({KEEP: "uid-2", ERASE: "uid-2"}), Inherit::Unspecified),
        ] {
            let namespace = json!({"metadata": {"name": "shop", "uid": "uid-2", "annotations": annotations}});
            assert_eq!(claim_of(&serde_json::from_value(namespace).unwrap()).unwrap().inherit(), inherit);
        }
    }
}
