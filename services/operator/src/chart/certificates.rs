//! The release's own certificates, and the time for which its services may still do without TLS.

use std::collections::BTreeMap;
use std::time::Duration;

use cogwheel_server::StartError;
use k8s_openapi::ByteString;
use k8s_openapi::api::core::v1::{Pod, Secret};
use k8s_openapi::jiff::Timestamp;
use kube::api::{ListParams, PostParams};
use kube::{Api, Client, ResourceExt};

use super::{MANAGER, failed};
use crate::authority::Authority;

const DAY: Duration = Duration::from_secs(86_400);
/// So renewals can fail for eleven months before anything stops.
const LIFETIME: Duration = DAY.saturating_mul(365);
const RENEW_AFTER: Duration = DAY.saturating_mul(30);
/// How long TLS stays optional after the last pod without it, so that a rollback goes unnoticed too.
const ROLLBACK_TIME: Duration = DAY;

const ISSUED: &str = "issued";
/// When a pod without TLS was last seen, or empty. It is the services' `--tls-optional-while`.
const PLAIN_TEXT_SEEN: &str = "plain-text-seen";

type Files = BTreeMap<String, ByteString>;

pub(super) async fn keep(client: &Client, release: &str) -> Result<(), StartError> {
    let name = format!("{release}-tls");
    let secrets = Api::<Secret>::default_namespaced(client.clone());
    let has_plain_pods = has_plain_pods(client, release).await?;
    let found = secrets.get_opt(&name).await.map_err(failed(&format!("read the Secret {name}")))?;
    let (label, exists) = ("app.kubernetes.io/managed-by", found.is_some());
    let mut secret = found.unwrap_or_default();
    if exists && secret.labels().get(label).is_none_or(|manager| manager != MANAGER) {
        return Err(StartError(format!(
            "the Secret {name} is not the chart's. Give yours another name, or name it in tls.existingSecret."
        )));
    }

    let (before, now) = (secret.data.clone(), Timestamp::now());
    let files = secret.data.get_or_insert_default();
    renew(files, release, client.default_namespace(), now).map_err(failed("make the certificates"))?;
    note_plain_text(files, has_plain_pods, now);
    if secret.data == before {
        tracing::info!(name, "the certificates are up to date");
        return Ok(());
    }
    secret.metadata.name = Some(name.clone());
    secret.labels_mut().insert(label.to_owned(), MANAGER.to_owned());
    let post = PostParams::default();
    let written =
        if exists { secrets.replace(&name, &post, &secret).await } else { secrets.create(&post, &secret).await };
    written.map_err(failed(&format!("write the Secret {name}")))?;
    tracing::info!(name, has_plain_pods, "wrote the certificates");
    Ok(())
}

/// One that is being deleted counts, because a proxy may go on reporting results for an hour.
async fn has_plain_pods(client: &Client, release: &str) -> Result<bool, StartError> {
    let services = format!(
        "app.kubernetes.io/name=cogwheel,app.kubernetes.io/instance={release},\
         app.kubernetes.io/component in (runtime,frontend,mcp-proxy,operator)"
    );
    let running = ListParams::default().labels(&services).fields("status.phase!=Failed,status.phase!=Succeeded");
    let pods = Api::<Pod>::default_namespaced(client.clone()).list(&running).await.map_err(failed("list the pods"))?;
    Ok(pods.iter().filter_map(|pod| pod.spec.as_ref()).any(|pod| {
        let mut variables = pod.containers.iter().flat_map(|container| container.env.iter().flatten());
        variables.all(|variable| variable.name != "COGWHEEL_TLS_CA")
    }))
}

fn renew(files: &mut Files, release: &str, namespace: &str, now: Timestamp) -> Result<(), rcgen::Error> {
    if is_recent(files, ISSUED, RENEW_AFTER, now) {
        return Ok(());
    }
    let authority = match text(files, "ca.key") {
        Some(key) => Authority::from_key(key)?,
        None => {
            let authority = Authority::new()?;
            put(files, "ca.key", authority.key());
            put(files, "ca.crt", authority.certificate()?);
            authority
        }
    };
    let servers = [("tls", format!("{release}-runtime.{namespace}.svc")), ("postgres", format!("{release}-postgres"))];
    for (stem, name) in servers {
        let issued = authority.issue(&name, Some(LIFETIME))?;
        put(files, &format!("{stem}.crt"), issued.certificate);
        put(files, &format!("{stem}.key"), issued.key);
    }
    put(files, ISSUED, now.to_string());
    Ok(())
}

fn note_plain_text(files: &mut Files, has_plain_pods: bool, now: Timestamp) {
    if has_plain_pods {
        put(files, PLAIN_TEXT_SEEN, now.to_string());
    } else if !is_recent(files, PLAIN_TEXT_SEEN, ROLLBACK_TIME, now) {
        put(files, PLAIN_TEXT_SEEN, String::new());
    }
}

fn is_recent(files: &Files, name: &str, age: Duration, now: Timestamp) -> bool {
    let time = text(files, name).and_then(|time| time.parse().ok());
    time.is_some_and(|time| now.duration_since(time).unsigned_abs() < age)
}

fn text<'a>(files: &'a Files, name: &str) -> Option<&'a str> {
    str::from_utf8(&files.get(name)?.0).ok()
}

fn put(files: &mut Files, name: &str, text: String) {
    files.insert(name.to_owned(), ByteString(text.into_bytes()));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn day(number: u32) -> Timestamp {
        Timestamp::UNIX_EPOCH + DAY * number
    }

    #[test]
    fn certificates_are_renewed_each_month_under_the_same_authority() {
        let mut files = Files::new();
        let mut on = |number| renew(&mut files, "cw", "shop", day(number)).map(|()| files.clone()).unwrap();
        let (first, same, renewed) = (on(1), on(30), on(31));
        assert_eq!(first, same);
        let kept: Vec<_> = first.keys().filter(|name| first[*name] == renewed[*name]).collect();
        assert_eq!(kept, ["ca.crt", "ca.key"]);
    }

    #[test]
    fn tls_is_optional_only_until_a_day_after_the_last_pod_without_it() {
        let mut files = Files::new();
        let seen = [(1, false), (2, true), (9, true), (9, false), (10, false)].map(|(number, has_plain_pods)| {
            note_plain_text(&mut files, has_plain_pods, day(number));
            !files[PLAIN_TEXT_SEEN].0.is_empty()
        });
        assert_eq!(seen, [false, true, true, true, false]);
    }
}
