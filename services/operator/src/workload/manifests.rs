//! The objects that run a tool server, and the resource by which the runtime knows it. No I/O.

use std::collections::BTreeMap;

use aws_lc_rs::hmac;
use cogwheel_resources::{API_VERSION, Builtin, Kind, Resource, SecretValue, Spec, ToolServerSpec, ToolSource};
use serde_json::{Value, json};

use super::builtins::{self, VOLUME_PATH};
use super::{MANAGED_BY, SERVER_LABEL, TOKEN_KEY, hex, object_name};
use crate::config::Installation;
use crate::custom::{Custom, Key};
use crate::secrets;
use crate::status::{Reason, Verdict};

const DEFAULT_PORT: u16 = 8080;
const DEFAULT_PATH: &str = "/mcp";
const DEFAULT_STORAGE: &str = "1Gi";
const PORT_NAME: &str = "mcp";
/// Images that name no user, or root, would not start under the `restricted` level.
const USER: u32 = 65532;
/// How long a stopping pod serves on, until every node sends new connections elsewhere.
const PRE_STOP_SECONDS: u64 = 10;
/// Time for the last call's reply to leave, and for the process to end.
const EXIT_SECONDS: u64 = 5;

const TOKEN_VARIABLE: &str = "COGWHEEL_TOKEN";
const LISTEN_VARIABLE: &str = "COGWHEEL_LISTEN";

pub(crate) struct Workload<'a> {
    pub(crate) key: &'a Key,
    uid: Option<&'a str>,
    /// As it was written, so that the Deployment refers to Secrets instead of copying them.
    spec: &'a ToolServerSpec,
    image: &'a str,
    installation: &'a Installation,
}

impl<'a> Workload<'a> {
    /// `None` if the server is not one that the operator runs.
    pub(crate) fn of(
        custom: &'a Custom,
        spec: &'a ToolServerSpec,
        installation: &'a Installation,
    ) -> Result<Option<Self>, Verdict> {
        let image = match spec.source().map_err(|invalid| Reason::Invalid.because(invalid))? {
            ToolSource::Url(_) | ToolSource::Command { .. } => return Ok(None),
            ToolSource::Image { image, .. } => image,
            ToolSource::Builtin { builtin, .. } => builtins::image(builtin, installation)?,
        };
        if let Some(name) = [TOKEN_VARIABLE, LISTEN_VARIABLE].iter().find(|name| spec.env.contains_key(**name)) {
            return Err(Reason::Invalid.because(format!("spec.env.{name}: the operator sets it; remove it")));
        }
        if builtins::has_state(spec) && spec.replicas.is_some_and(|replicas| replicas > 1) {
            return Err(Reason::Invalid.because("spec.replicas: this `builtin` keeps state in its one pod; remove it"));
        }
        Ok(Some(Self { key: &custom.key, uid: custom.metadata().uid.as_deref(), spec, image, installation }))
    }

    /// What the runtime is given: the same policy, for a server at a URL.
    pub(crate) fn resource(&self, token: &str) -> Resource {
        let path = self.spec.path.as_deref().unwrap_or(DEFAULT_PATH);
        let spec = ToolServerSpec {
            url: Some(format!("http://{}.{}.svc{path}", object_name(&self.key.name), self.key.namespace)),
            headers: [("Authorization".to_owned(), format!("Bearer {token}").into())].into(),
            expose: self.spec.expose,
            state_commands: self.spec.state_commands.clone(),
            tools: self.spec.tools.clone(),
            ..ToolServerSpec::default()
        };
        Resource::new(&self.key.name, Spec::ToolServer(spec))
    }

    pub(crate) fn secret(&self, token: &str) -> Value {
        let mut metadata = self.metadata();
        metadata["labels"][secrets::LABEL.0] = secrets::LABEL.1.into();
        json!({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "stringData": {TOKEN_KEY: token}})
    }

    /// The target port goes by name, so that old and new pods both serve while `port` changes.
    pub(crate) fn service(&self) -> Value {
        let port = json!({"name": PORT_NAME, "protocol": "TCP", "port": 80, "targetPort": PORT_NAME});
        let spec = json!({"selector": self.labels(), "ports": [port]});
        json!({"apiVersion": "v1", "kind": "Service", "metadata": self.metadata(), "spec": spec})
    }

    pub(crate) fn network_policy(&self) -> Value {
        // One peer with both selectors. As two peers, either would be enough.
        let proxies = json!({
            "namespaceSelector": {"matchLabels": {"kubernetes.io/metadata.name": self.installation.namespace}},
            "podSelector": {"matchLabels": self.installation.proxy_labels},
        });
        let spec = json!({
            "podSelector": {"matchLabels": self.labels()},
            "policyTypes": ["Ingress"],
            "ingress": [{"from": [proxies], "ports": [{"protocol": "TCP", "port": PORT_NAME}]}],
        });
        let metadata = self.metadata();
        json!({"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy", "metadata": metadata, "spec": spec})
    }

    /// It has no owner, so that people's files outlive the ToolServer.
    pub(crate) fn volume_claim(&self) -> Option<Value> {
        if self.spec.builtin != Some(Builtin::Workspace) {
            return None;
        }
        let storage = self.spec.storage.clone().unwrap_or_default();
        let size = storage.size.as_deref().unwrap_or(DEFAULT_STORAGE);
        let mut spec = json!({"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": size}}});
        if let Some(class) = storage.class_name {
            spec["storageClassName"] = class.into();
        }
        let metadata =
            json!({"name": object_name(&self.key.name), "namespace": self.key.namespace, "labels": self.labels()});
        Some(json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": spec}))
    }

    /// `resolved` is the ToolServer with its secrets filled in.
    pub(crate) fn deployment(&self, token: &str, resolved: &ToolServerSpec) -> Value {
        let annotations = json!({"cogwheel.dev/secrets-checksum": checksum(token, &resolved.env)});
        let mut spec = json!({
            "revisionHistoryLimit": 2,
            "selector": {"matchLabels": self.labels()},
            "strategy": {"type": "RollingUpdate", "rollingUpdate": {"maxUnavailable": 0, "maxSurge": 1}},
            "template": {"metadata": {"labels": self.labels(), "annotations": annotations}, "spec": self.pod()},
        });
        // Left out, the field is free for an autoscaler.
        if let Some(replicas) = self.spec.replicas {
            spec["replicas"] = replicas.into();
        }
        json!({"apiVersion": "apps/v1", "kind": "Deployment", "metadata": self.metadata(), "spec": spec})
    }

    fn pod(&self) -> Value {
        let mut pod = json!({
            "automountServiceAccountToken": false,
            // A Service named `cogwheel` would otherwise add variables that start with COGWHEEL_.
            "enableServiceLinks": false,
            "terminationGracePeriodSeconds": PRE_STOP_SECONDS + self.longest_call_seconds() + EXIT_SECONDS,
            "securityContext": {
                "runAsNonRoot": true,
                "runAsUser": USER,
                "runAsGroup": USER,
                "seccompProfile": {"type": "RuntimeDefault"},
            },
            "containers": [self.container()],
            "volumes": [{"name": "tmp", "emptyDir": {"sizeLimit": "1Gi"}}],
        });
        // A pod that names none gets those of its namespace's default service account.
        let pull_secrets = &self.installation.image_pull_secrets;
        if self.spec.builtin.is_some() && !pull_secrets.is_empty() {
            pod["imagePullSecrets"] = pull_secrets.iter().map(|name| json!({"name": name})).collect();
        }
        match self.spec.builtin {
            Some(Builtin::Workspace) => self.add_volume(&mut pod),
            // The pod's own first process then collects the orphans that Chromium leaves.
            Some(Builtin::Browser) => pod["shareProcessNamespace"] = true.into(),
            Some(Builtin::Sql) | None => {}
        }
        pod
    }

    fn add_volume(&self, pod: &mut Value) {
        let push = |list: &mut Value, item| list.as_array_mut().map(|list| list.push(item));
        let claim = json!({"claimName": object_name(&self.key.name)});
        push(&mut pod["volumes"], json!({"name": "workspace", "persistentVolumeClaim": claim}));
        push(&mut pod["containers"][0]["volumeMounts"], json!({"name": "workspace", "mountPath": VOLUME_PATH}));
        pod["containers"][0]["workingDir"] = VOLUME_PATH.into();
        pod["securityContext"]["fsGroup"] = USER.into();
        pod["securityContext"]["fsGroupChangePolicy"] = "OnRootMismatch".into();
        // Pods on one node can share the volume, so the new one serves before the old one stops.
        let beside_the_old =
            json!({"labelSelector": {"matchLabels": self.labels()}, "topologyKey": "kubernetes.io/hostname"});
        pod["affinity"] = json!({"podAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [beside_the_old]}});
    }

    fn container(&self) -> Value {
        let cpu = self.spec.resources.as_ref().and_then(|resources| resources.cpu.as_deref());
        let (memory, memory_limit) = builtins::memory(self.spec);
        let mut container = json!({
            "name": "tool-server",
            "image": self.image,
            "env": self.env(),
            "ports": [{"name": PORT_NAME, "protocol": "TCP", "containerPort": self.port()}],
            "readinessProbe": {"periodSeconds": 2, "timeoutSeconds": 2},
            "lifecycle": {"preStop": {"sleep": {"seconds": PRE_STOP_SECONDS}}},
            "resources": {
                "requests": {"cpu": cpu.unwrap_or("25m"), "memory": memory},
                "limits": {"memory": memory_limit},
            },
            "securityContext": {
                "allowPrivilegeEscalation": false,
                "readOnlyRootFilesystem": true,
                "capabilities": {"drop": ["ALL"]},
            },
            "volumeMounts": [{"name": "tmp", "mountPath": "/tmp"}],
        });
        let args = self.spec.args.iter().map(|arg| self.text(arg));
        if let Some(builtin) = self.spec.builtin {
            container["args"] = ["tools", builtin.as_str()].map(str::to_owned).into_iter().chain(args).collect();
            container["imagePullPolicy"] = self.installation.image_pull_policy.as_str().into();
            container["readinessProbe"]["httpGet"] = json!({"path": "/readyz", "port": PORT_NAME});
        } else {
            if !self.spec.args.is_empty() {
                container["args"] = args.collect();
            }
            container["readinessProbe"]["tcpSocket"] = json!({"port": PORT_NAME});
        }
        container
    }

    /// Ours and the secret ones come first, because `$(NAME)` can only name an earlier variable.
    fn env(&self) -> Vec<Value> {
        let plain = |name: &str, value: String| json!({"name": name, "value": value});
        let reference = |name: &str, secret: &str, key: &str| {
            let source = json!({"secretKeyRef": {"name": secret, "key": key}});
            json!({"name": name, "valueFrom": source})
        };
        let defaults = match self.spec.builtin {
            Some(_) => [
                (LISTEN_VARIABLE, format!("0.0.0.0:{}", self.port())),
                ("COGWHEEL_DRAIN_TIMEOUT", self.longest_call_seconds().to_string()),
            ],
            None => [("PORT", self.port().to_string()), ("HOME", "/tmp".to_owned())],
        };
        let defaults = defaults.into_iter().chain(builtins::settings(self.spec));
        let defaults = defaults.filter(|(name, _)| !self.spec.env.contains_key(*name));

        let mut env = vec![reference(TOKEN_VARIABLE, &object_name(&self.key.name), TOKEN_KEY)];
        env.extend(defaults.map(|(name, value)| plain(name, value)));
        env.extend(self.spec.env.iter().filter_map(|(name, value)| match value {
            SecretValue::SecretRef(secret) => Some(reference(name, &secret.name, &secret.key)),
            SecretValue::Plain(_) | SecretValue::FromEnv(_) => None,
        }));
        env.extend(self.spec.env.iter().filter_map(|(name, value)| Some(plain(name, self.text(value.expose()?)))));
        env
    }

    /// Kubernetes expands `$(NAME)` and `$$`. An image's author expects that. A `builtin` must get what `dev` gives it.
    fn text(&self, text: &str) -> String {
        if self.spec.builtin.is_some() { text.replace('$', "$$") } else { text.to_owned() }
    }

    fn port(&self) -> u16 {
        self.spec.port.unwrap_or(DEFAULT_PORT)
    }

    fn longest_call_seconds(&self) -> u64 {
        self.spec.longest_timeout().min(self.installation.max_tool_time).as_secs()
    }

    /// They are also the Deployment's selector, which can never change.
    fn labels(&self) -> Value {
        json!({"app.kubernetes.io/name": "cogwheel-tool", MANAGED_BY.0: MANAGED_BY.1, SERVER_LABEL: self.key.name})
    }

    fn metadata(&self) -> Value {
        let Key { namespace, name, .. } = self.key;
        let owner = json!({
            "apiVersion": API_VERSION, "kind": Kind::ToolServer, "name": name, "uid": self.uid, "controller": true,
        });
        json!({"name": object_name(name), "namespace": namespace, "labels": self.labels(), "ownerReferences": [owner]})
    }
}

/// Changes with any secret, which rolls the pods. It is keyed, so that whoever can read a pod cannot test guesses.
fn checksum(token: &str, env: &BTreeMap<String, SecretValue>) -> String {
    let key = hmac::Key::new(hmac::HMAC_SHA256, token.as_bytes());
    hex(hmac::sign(&key, json!(env).to_string().as_bytes()).as_ref())
}
