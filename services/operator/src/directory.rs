//! `/tool-addresses`: whose tool server each address is, so that one namespace cannot name another's by its address.
//!
//! DNS could not say that, because a tenant's own Service may point anywhere.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::StatusCode;
use axum::routing::get;
use axum::{Json, Router};
use k8s_openapi::api::core::v1::{Pod, Service};
use kube::{Client, ResourceExt};

use crate::config::Scope;
use crate::mirror::{Mirror, Watches};
use crate::workload::MANAGED_BY;

/// After this, a namespace that cannot be listed no longer holds up the others.
const PATIENCE: Duration = Duration::from_secs(30);

/// Every replica has its own, so that it answers whoever leads.
struct Directory {
    services: Vec<Arc<Mirror<Service>>>,
    pods: Vec<Arc<Mirror<Pod>>>,
    started: Instant,
    _watches: Watches,
}

pub(crate) fn routes(client: Client, scopes: &[Scope]) -> Router {
    let mut watches = Watches::new(client);
    let services = scopes.iter().map(|scope| watches.labelled(scope, MANAGED_BY)).collect();
    let pods = scopes.iter().map(|scope| watches.labelled(scope, MANAGED_BY)).collect();
    let directory = Arc::new(Directory { services, pods, started: Instant::now(), _watches: watches });
    let answer = move || std::future::ready(directory.owners().map(Json).ok_or(StatusCode::SERVICE_UNAVAILABLE));
    Router::new().route("/tool-addresses", get(answer))
}

impl Directory {
    /// From address to namespace.
    fn owners(&self) -> Option<BTreeMap<String, String>> {
        let is_complete =
            self.services.iter().all(|it| it.is_complete()) && self.pods.iter().all(|it| it.is_complete());
        (is_complete || self.started.elapsed() > PATIENCE)
            .then(|| owned(&self.services, service_addresses).chain(owned(&self.pods, pod_addresses)).collect())
    }
}

fn owned<K: kube::Resource + Clone>(
    mirrors: &[Arc<Mirror<K>>],
    addresses: fn(&K) -> Vec<String>,
) -> impl Iterator<Item = (String, String)> {
    mirrors.iter().flat_map(|mirror| mirror.all()).flat_map(move |object| {
        let namespace = object.namespace().unwrap_or_default();
        object
            .0
            .as_ref()
            .map(addresses)
            .unwrap_or_default()
            .into_iter()
            .map(move |address| (address, namespace.clone()))
    })
}

fn service_addresses(service: &Service) -> Vec<String> {
    let addresses = service.spec.iter().flat_map(|spec| spec.cluster_ips.iter().flatten());
    addresses.filter(|address| *address != "None").cloned().collect()
}

/// A node's address is not the pod's alone, and that of a pod which has ended may be another's by now.
fn pod_addresses(pod: &Pod) -> Vec<String> {
    let shares_the_nodes = pod.spec.as_ref().is_some_and(|spec| spec.host_network == Some(true));
    let status = pod
        .status
        .iter()
        .filter(|it| !shares_the_nodes && !matches!(it.phase.as_deref(), Some("Succeeded" | "Failed")));
    status.flat_map(|status| status.pod_ips.iter().flatten()).map(|address| address.ip.clone()).collect()
}
