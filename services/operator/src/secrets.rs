//! Fills in a resource's secrets from the Secrets of its namespace.

use cogwheel_resources::{Resource, SecretRef, SecretValue};
use k8s_openapi::api::core::v1::Secret;

use crate::status::{Reason, Verdict};

/// Whoever may write a Model could send any Secret that we read to their own server. The label is consent to that.
pub(crate) const LABEL: (&str, &str) = ("cogwheel.dev/secret", "true");

/// On a resource in the runtime: where its secrets came from, as a comma list of `SECRET/KEY`.
pub(crate) const SOURCES: &str = "cogwheel.dev/secrets";

/// A copy in which every secret is plain text. `find` gives a labelled Secret by name.
pub(crate) fn resolve(resource: &Resource, find: impl Fn(&str) -> Option<Secret>) -> Result<Resource, Verdict> {
    let mut resolved = resource.clone();
    for (field, secret) in resolved.secret_fields() {
        match secret {
            SecretValue::Plain(_) => {}
            SecretValue::FromEnv(_) => {
                let reason = "the operator reads no `fromEnv`; use {secretRef: {name: NAME, key: KEY}}";
                return Err(Reason::Invalid.because(format!("{field}: {reason}")));
            }
            SecretValue::SecretRef(reference) => {
                let value = read(reference, find(&reference.name).as_ref());
                *secret = value.map_err(|reason| Reason::SecretNotFound.because(format!("{field}: {reason}")))?.into();
            }
        }
    }
    Ok(resolved)
}

/// The value of [`SOURCES`] for a resource as it was written.
pub(crate) fn sources(written: &Resource) -> String {
    let mut resource = written.clone();
    let sources = resource.secret_fields().filter_map(|(_, secret)| match secret {
        SecretValue::SecretRef(SecretRef { name, key }) => Some(format!("{name}/{key}")),
        SecretValue::Plain(_) | SecretValue::FromEnv(_) => None,
    });
    sources.collect::<Vec<_>>().join(",")
}

pub(crate) fn is_revoked(name: &str, key: &str, find: impl Fn(&str) -> Option<Secret>) -> bool {
    read(&SecretRef { name: name.to_owned(), key: key.to_owned() }, find(name).as_ref()).is_err()
}

pub(crate) fn read(SecretRef { name, key }: &SecretRef, secret: Option<&Secret>) -> Result<String, String> {
    let (label, value) = LABEL;
    let secret = secret.ok_or_else(|| {
        format!("the Secret {name:?} does not exist in this namespace, or lacks the label {label}={value}")
    })?;
    let bytes = secret.data.as_ref().and_then(|data| data.get(key));
    let bytes = bytes.ok_or_else(|| format!("the Secret {name:?} has no key {key:?}"))?;
    let text = cogwheel_resources::decode_text(&bytes.0)
        .map_err(|_| format!("the key {key:?} of the Secret {name:?} is not UTF-8"))?;
    // `kubectl create secret --from-file` keeps what an editor puts around a line.
    match text.trim_end_matches(['\r', '\n']) {
        "" => Err(format!("the key {key:?} of the Secret {name:?} is empty")),
        text => Ok(text.to_owned()),
    }
}
