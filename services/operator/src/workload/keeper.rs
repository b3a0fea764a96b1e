//! Creates a tool server's objects, and puts them back when they are changed.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Debug;

use cogwheel_resources::{SecretRef, ToolServerSpec};
use k8s_openapi::NamespaceResourceScope;
use k8s_openapi::api::core::v1::{PersistentVolumeClaim, Secret};
use kube::api::{DeleteParams, ListParams, Patch, PatchParams, PostParams, Preconditions};
use kube::{Api, Client, Resource, ResourceExt};
use parking_lot::Mutex;
use serde::de::DeserializeOwned;
use serde_json::Value;

use super::{MANAGED_BY, Rollout, SERVER_LABEL, TOKEN_KEY, Workload, object_name};
use crate::catalogue::digest_of;
use crate::cluster::{ApiError, ask};
use crate::custom::Key;
use crate::metrics::{self, Step};
use crate::mirror::{Mirror, Mirrors};
use crate::secrets;
use crate::status::{Reason, Verdict};

trait Owned: Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + Debug + DeserializeOwned {}
impl<K: Resource<DynamicType = (), Scope = NamespaceResourceScope> + Clone + Debug + DeserializeOwned> Owned for K {}

pub(crate) struct Keeper {
    client: Client,
    /// By ToolServer and kind. The server fills in defaults, so an object cannot be compared with its manifest.
    written: Mutex<BTreeMap<(Key, String), Written>>,
}

#[derive(PartialEq)]
struct Written {
    manifest: Vec<u8>,
    resource_version: Option<String>,
}

impl Keeper {
    pub(crate) fn new(client: Client) -> Self {
        Self { client, written: Mutex::default() }
    }

    /// Gives the server's token, and the state of its pods.
    pub(crate) async fn keep(
        &self,
        workload: &Workload<'_>,
        resolved: &ToolServerSpec,
        mirrors: &Mirrors,
    ) -> Result<(String, Rollout), Verdict> {
        let key = workload.key;
        let token = self.token(workload, &mirrors.secrets).await?;
        // The policy comes first, so that no pod is ever open to everyone.
        self.write(key, &workload.network_policy(), Some(&mirrors.policies)).await?;
        self.write(key, &workload.service(), Some(&mirrors.services)).await?;
        if let Some(claim) = workload.volume_claim() {
            self.write::<PersistentVolumeClaim>(key, &claim, None).await?;
        }
        let deployment = self.write(key, &workload.deployment(&token, resolved), Some(&mirrors.deployments)).await?;

        // Kubernetes cuts a long name short to make room for a pod's suffix.
        let mut pods = mirrors.pods.with_prefix(&key.namespace, &format!("{:.50}", object_name(&key.name)));
        pods.retain(|pod| is_ours(pod, key));
        Ok((token, Rollout::of(&deployment, &pods)))
    }

    /// For a ToolServer that no longer has pods. One that is deleted takes its objects along, as their owner.
    /// The token stays until then, which spares the operator the right to delete Secrets.
    pub(crate) async fn dismantle(&self, key: &Key, mirrors: &Mirrors) -> Result<(), Verdict> {
        self.delete(key, &mirrors.deployments).await?;
        self.delete(key, &mirrors.services).await?;
        // The policy guards pods for as long as they drain.
        let pods = mirrors.pods.with_prefix(&key.namespace, &format!("{:.50}", object_name(&key.name)));
        if pods.iter().any(|pod| is_ours(pod, key)) { Ok(()) } else { self.delete(key, &mirrors.policies).await }
    }

    pub(crate) fn forget_all_but(&self, declared: &BTreeSet<Key>) {
        self.written.lock().retain(|(key, _), _| declared.contains(key));
    }

    async fn token(&self, workload: &Workload<'_>, mirror: &Mirror<Secret>) -> Result<String, Verdict> {
        let (key, name) = (workload.key, object_name(&workload.key.name));
        let secret = match mirror.get(&key.namespace, &name) {
            Some(secret) => Some(secret),
            None => self.create_token(workload, &name).await?,
        };
        let secret = secret.filter(|secret| is_ours(secret, key)).ok_or_else(|| taken::<Secret>(&name))?;
        secrets::read(&SecretRef { name, key: TOKEN_KEY.to_owned() }, Some(&secret))
            .map_err(|reason| Reason::SecretNotFound.because(format!("{reason}; delete it, and it is made anew")))
    }

    async fn create_token(&self, workload: &Workload<'_>, name: &str) -> Result<Option<Secret>, Verdict> {
        let api = self.api::<Secret>(workload.key);
        let token = cogwheel_server::Secret::random().map_err(|error| Reason::WorkloadRefused.because(error))?;
        let secret = serde_json::from_value(workload.secret(token.expose()))
            .map_err(|_| Reason::WorkloadRefused.because("the manifest of its Secret is not valid"))?;
        match ask(api.create(&PostParams::default(), &secret)).await {
            // Most likely it is ours, and the mirror is behind. A list, unlike a get, shows only a labelled Secret.
            Err(error) if error.is_race() => {
                let (label, value) = secrets::LABEL;
                let only =
                    ListParams::default().labels(&format!("{label}={value}")).fields(&format!("metadata.name={name}"));
                Ok(ask(api.list(&only)).await.map_err(failed::<Secret>)?.items.pop())
            }
            created => created.map(Some).map_err(failed::<Secret>),
        }
    }

    /// A kind that few servers have has no mirror, and is asked for each time.
    async fn write<K: Owned>(&self, key: &Key, manifest: &Value, mirror: Option<&Mirror<K>>) -> Result<K, Verdict> {
        let (api, name) = (self.api::<K>(key), object_name(&key.name));
        let slot = (key.clone(), K::kind(&()).into_owned());
        let digest = digest_of(&manifest.to_string());
        let record = |object: &K| Written { manifest: digest.clone(), resource_version: object.resource_version() };

        let existing = match mirror.and_then(|mirror| mirror.get(&key.namespace, &name)) {
            Some(object) => Some(object),
            None => ask(api.get_opt(&name)).await.map_err(failed::<K>)?,
        };
        match existing {
            Some(object) if self.written.lock().get(&slot) == Some(&record(&object)) => return Ok(object),
            Some(object) if !is_ours(&object, key) => return Err(taken::<K>(&name)),
            _ => {}
        }
        let params = PatchParams::apply(MANAGED_BY.1).force();
        let object = ask(api.patch(&name, &params, &Patch::Apply(manifest))).await.map_err(failed::<K>)?;
        self.written.lock().insert(slot, record(&object));
        Ok(object)
    }

    async fn delete<K: Owned>(&self, key: &Key, mirror: &Mirror<K>) -> Result<(), Verdict> {
        let name = object_name(&key.name);
        let is_due = |object: &K| is_ours(object, key) && object.meta().deletion_timestamp.is_none();
        let Some(object) = mirror.get(&key.namespace, &name).filter(is_due) else { return Ok(()) };
        let params =
            DeleteParams::background().preconditions(Preconditions { uid: object.uid(), resource_version: None });
        match ask(self.api::<K>(key).delete(&name, &params)).await {
            Err(error) if !error.is_race() => Err(failed::<K>(error)),
            _ => Ok(()),
        }
    }

    fn api<K: Owned>(&self, key: &Key) -> Api<K> {
        Api::namespaced(self.client.clone(), &key.namespace)
    }
}

/// By labels, not by owner: a restore from a backup gives the ToolServer a new uid, and its objects are still its own.
fn is_ours(object: &impl Resource, key: &Key) -> bool {
    let has = |label: &str, value: &str| object.labels().get(label).is_some_and(|actual| actual == value);
    has(MANAGED_BY.0, MANAGED_BY.1) && has(SERVER_LABEL, &key.name)
}

fn taken<K: Owned>(name: &str) -> Verdict {
    let kind = K::kind(&());
    Reason::NameTaken.because(format!("the {kind} {name} is not the operator's; delete it, or rename the ToolServer"))
}

fn failed<K: Owned>(error: ApiError) -> Verdict {
    metrics::failed(Step::Workload);
    let reason = match &error {
        ApiError::Refused(status) if status.code < 500 && status.code != 429 => Reason::WorkloadRefused,
        ApiError::Refused(_) | ApiError::NoAnswer(_) => Reason::KubernetesUnavailable,
    };
    reason.because(format!("cannot write its {}: {error}", K::kind(&())))
}
