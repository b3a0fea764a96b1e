//! Values that must not be shown.

use std::borrow::Cow;
use std::fmt;

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

use crate::HIDDEN;

/// A secret, or the place where whoever applies the resource finds it.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum SecretValue {
    /// A key of a Kubernetes Secret, read by the operator.
    SecretRef(SecretRef),
    /// An environment variable, read by the command line.
    FromEnv(String),
    #[serde(untagged)]
    Plain(String),
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SecretRef {
    pub name: String,
    pub key: String,
}

impl SecretValue {
    /// The secret itself. Always there in a resource from [`Resource::from_json`](crate::Resource::from_json).
    pub fn expose(&self) -> Option<&str> {
        match self {
            Self::Plain(secret) => Some(secret),
            Self::SecretRef(_) | Self::FromEnv(_) => None,
        }
    }

    /// The form of a reference, for checking one that is written as a mapping.
    pub(crate) fn reference_schema() -> Schema {
        json_schema!({
            "type": "object",
            "properties": {
                "fromEnv": {"type": "string"},
                "secretRef": {
                    "type": "object",
                    "properties": {"name": {"type": "string"}, "key": {"type": "string"}},
                    "required": ["name", "key"],
                },
            },
        })
    }
}

impl From<String> for SecretValue {
    fn from(secret: String) -> Self {
        Self::Plain(secret)
    }
}

impl From<&str> for SecretValue {
    fn from(secret: &str) -> Self {
        Self::Plain(secret.to_owned())
    }
}

impl fmt::Debug for SecretValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::SecretRef(reference) => reference.fmt(f),
            Self::FromEnv(name) => f.debug_tuple("FromEnv").field(name).finish(),
            Self::Plain(_) => f.write_str(HIDDEN),
        }
    }
}

impl JsonSchema for SecretValue {
    fn schema_name() -> Cow<'static, str> {
        "SecretValue".into()
    }

    // A structural schema cannot say "a string or an object", so it leaves the type open. No other schema here does.
    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "A string, `{secretRef: {name, key}}` or `{fromEnv: NAME}`.",
            "x-kubernetes-preserve-unknown-fields": true,
        })
    }
}
