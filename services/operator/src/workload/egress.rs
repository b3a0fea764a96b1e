//! Keeps tool pods from link-local addresses, where clouds hand out their nodes' credentials. No I/O.

use std::collections::BTreeMap;
use std::net::IpAddr;

use cogwheel_resources::is_metadata_address;
use k8s_openapi::api::networking::v1::NetworkPolicy;
use kube::core::{Selector, SelectorExt};
use serde_json::{Value, json};

/// Beside the link-local ranges, the metadata services of Alibaba Cloud, Azure and EC2.
const CLOSED_V4: [&str; 3] = ["169.254.0.0/16", "100.100.100.200/32", "168.63.129.16/32"];
const CLOSED_V6: [&str; 2] = ["fe80::/10", "fd00:ec2::/32"];

pub(super) fn rules(name_servers: &[IpAddr]) -> Value {
    let elsewhere = json!({"to": [
        {"ipBlock": {"cidr": "0.0.0.0/0", "except": CLOSED_V4}},
        {"ipBlock": {"cidr": "::/0", "except": CLOSED_V6}},
        // Some network plugins match no pod by its address.
        {"namespaceSelector": {}},
    ]});
    // A node's own DNS cache often has a link-local address.
    let lookups = name_servers.iter().filter(|address| is_metadata_address(**address)).map(|address| {
        let cidr = format!("{address}/{}", if address.is_ipv4() { 32 } else { 128 });
        let ports = ["UDP", "TCP"].map(|protocol| json!({"protocol": protocol, "port": 53}));
        json!({"to": [{"ipBlock": {"cidr": cidr}}], "ports": ports})
    });
    [elsewhere].into_iter().chain(lookups).collect()
}

/// Whether `policy` limits where pods with these labels may connect. Policies add up, so our rules would undo that.
pub(super) fn limits_egress(policy: &NetworkPolicy, labels: &BTreeMap<String, String>) -> bool {
    policy.spec.as_ref().is_some_and(|spec| {
        let pods = Selector::try_from(spec.pod_selector.clone().unwrap_or_default());
        spec.policy_types.iter().flatten().any(|kind| kind == "Egress") && pods.is_ok_and(|pods| pods.matches(labels))
    })
}
