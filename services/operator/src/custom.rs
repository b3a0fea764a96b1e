//! An Agent, a Model or a ToolServer, as the cluster holds it.

use std::fmt;
use std::sync::Arc;

use cogwheel_resources::{Kind, Resource};
use kube::api::{DynamicObject, ObjectMeta};
use kube::core::DeserializeGuard;
use kube::{Resource as _, ResourceExt};
use serde::Deserialize;
use serde_json::Value;

use crate::status::{Reason, Status, Verdict};

/// Names one resource, in the cluster and in the runtime alike.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key {
    pub(crate) namespace: String,
    pub(crate) kind: Kind,
    pub(crate) name: String,
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", self.kind, self.namespace, self.name)
    }
}

pub(crate) struct Custom {
    pub(crate) key: Key,
    object: Arc<DeserializeGuard<DynamicObject>>,
}

impl Custom {
    /// `None` if it is being deleted. A foreground deletion would never end while we made its pods again.
    pub(crate) fn new(kind: Kind, object: Arc<DeserializeGuard<DynamicObject>>) -> Option<Self> {
        let key = Key { namespace: object.namespace()?, kind, name: object.name_any() };
        object.meta().deletion_timestamp.is_none().then_some(Self { key, object })
    }

    pub(crate) fn metadata(&self) -> &ObjectMeta {
        self.object.meta()
    }

    pub(crate) fn read(&self) -> Result<Resource, Verdict> {
        // The parser's own message may quote a value, which may be a secret.
        let unreadable = |_| Reason::Invalid.because("its JSON cannot be read; apply it again");
        let object = self.object.0.as_ref().map_err(unreadable)?;
        Resource::from_kubernetes(self.key.kind, &self.key.name, &object.data["spec"])
            .map_err(|invalid| Reason::Invalid.because(invalid))
    }

    /// As it was written, valid or not.
    pub(crate) fn spec(&self) -> &Value {
        self.object.0.as_ref().map_or(&Value::Null, |object| &object.data["spec"])
    }

    /// What was last reported, if that can be read.
    pub(crate) fn status(&self) -> Option<Status> {
        Status::deserialize(&self.object.0.as_ref().ok()?.data["status"]).ok()
    }

    pub(crate) fn is_readable(&self) -> bool {
        self.object.0.is_ok()
    }
}
