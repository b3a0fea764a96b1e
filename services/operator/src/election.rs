//! Chooses the one replica that works, by a Lease.
//!
//! No clocks are compared. A Lease has lapsed when this replica has itself seen it unchanged for its whole duration.

use std::sync::Arc;
use std::time::Duration;

use cogwheel_server::{Secret, StartError};
use k8s_openapi::api::coordination::v1::{Lease, LeaseSpec};
use k8s_openapi::apimachinery::pkg::apis::meta::v1::{MicroTime, ObjectMeta};
use k8s_openapi::jiff::Timestamp;
use kube::api::PostParams;
use kube::{Api, Client};
use parking_lot::Mutex;
use tokio::time::{Instant, sleep, timeout, timeout_at};

use crate::cluster::{ApiError, ask};
use crate::metrics::{self, Step};

const LEASE_SECONDS: i32 = 15;
/// A leader that cannot renew for this long stops, well before another may begin.
const RENEW_WITHIN: Duration = Duration::from_secs(10);
const TRY_EVERY: Duration = Duration::from_secs(2);
const RESIGN_WITHIN: Duration = Duration::from_secs(3);

pub(crate) struct Election {
    leases: Api<Lease>,
    name: String,
    identity: String,
    /// The Lease as it was last read, and since when it has been so.
    seen: Option<(LeaseSpec, Instant)>,
    /// Why the last try failed, if it did.
    trouble: Arc<Mutex<Option<String>>>,
}

impl Election {
    pub(crate) fn new(client: Client, name: &str) -> Result<Self, StartError> {
        // A restarted container has the same host name, and must not pass for its former self.
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "operator".to_owned());
        let identity = format!("{host}_{:.8}", Secret::random()?.expose());
        let trouble = Arc::new(Mutex::new(Some("the Lease has not been read yet".to_owned())));
        Ok(Self { leases: Api::default_namespaced(client), name: name.to_owned(), identity, seen: None, trouble })
    }

    /// A replica is ready if it can reach the Lease, whoever holds it. Otherwise a rollout would wait for ever.
    pub(crate) fn readiness(&self) -> impl Fn() -> Result<(), String> + Clone + Send + Sync + use<> {
        let trouble = self.trouble.clone();
        move || trouble.lock().clone().map_or(Ok(()), Err)
    }

    /// Runs `work` whenever this replica leads, and drops it the moment that it does not.
    pub(crate) async fn lead<F: Future>(&mut self, mut work: impl FnMut() -> F) -> F::Output {
        loop {
            let asked_at = Instant::now();
            if self.campaign().await && asked_at.elapsed() < RENEW_WITHIN {
                tracing::info!(identity = self.identity, "this operator leads");
                let _leading = metrics::Leading::begin();
                tokio::select! {
                    biased;
                    () = self.renew_until_lost(asked_at) => tracing::warn!("this operator has lost the Lease"),
                    output = work() => return output,
                }
            }
            sleep(TRY_EVERY).await;
        }
    }

    /// Frees the Lease, so that the next replica need not wait for it to lapse.
    pub(crate) async fn resign(&self) {
        let release = async {
            let Some(mut lease) = ask(self.leases.get_opt(&self.name)).await? else { return Ok(()) };
            let spec = lease.spec.get_or_insert_default();
            if spec.holder_identity.take_if(|holder| *holder == self.identity).is_some() {
                ask(self.leases.replace(&self.name, &PostParams::default(), &lease)).await?;
            }
            Ok::<_, ApiError>(())
        };
        if !matches!(timeout(RESIGN_WITHIN, release).await, Ok(Ok(()))) {
            tracing::warn!("cannot free the Lease; it lapses within {LEASE_SECONDS} s");
        }
    }

    async fn renew_until_lost(&mut self, mut renewed_at: Instant) {
        loop {
            let renewal = async {
                sleep(TRY_EVERY).await;
                (Instant::now(), self.campaign().await)
            };
            match timeout_at(renewed_at + RENEW_WITHIN, renewal).await {
                Ok((asked_at, true)) => renewed_at = asked_at,
                Ok((_, false)) if !self.has_rival() => {}
                Ok((_, false)) | Err(_) => return,
            }
        }
    }

    fn has_rival(&self) -> bool {
        self.seen.as_ref().and_then(|(spec, _)| holder(spec)).is_some_and(|holder| holder != self.identity)
    }

    /// Takes or renews the Lease if it may. Says whether it did.
    async fn campaign(&mut self) -> bool {
        let outcome = self.try_claim().await;
        let trouble = outcome.as_ref().err().filter(|error| !error.is_race());
        let trouble = trouble.map(|error| format!("cannot use the Lease {}: {error}", self.name));
        if let Some(trouble) = &trouble {
            metrics::failed(Step::Lease);
            if self.trouble.lock().as_ref() != Some(trouble) {
                tracing::warn!("{trouble}");
            }
        }
        *self.trouble.lock() = trouble;
        outcome.unwrap_or(false)
    }

    async fn try_claim(&mut self) -> Result<bool, ApiError> {
        let stored = ask(self.leases.get_opt(&self.name)).await?;
        let current = stored.as_ref().and_then(|lease| lease.spec.clone()).unwrap_or_default();
        self.seen.take_if(|(seen, _)| *seen != current);
        let (current, since) = self.seen.get_or_insert_with(|| (current, Instant::now()));
        let Some(spec) = claim(current, since.elapsed(), &self.identity, Timestamp::now()) else { return Ok(false) };

        // Either write fails if another replica's came first.
        let params = PostParams::default();
        let written = match stored {
            Some(lease) => ask(self.leases.replace(&self.name, &params, &Lease { spec: Some(spec), ..lease })).await?,
            None => {
                let metadata = ObjectMeta { name: Some(self.name.clone()), ..ObjectMeta::default() };
                ask(self.leases.create(&params, &Lease { metadata, spec: Some(spec) })).await?
            }
        };
        self.seen = written.spec.map(|spec| (spec, Instant::now()));
        Ok(true)
    }
}

fn holder(spec: &LeaseSpec) -> Option<&str> {
    spec.holder_identity.as_deref().filter(|holder| !holder.is_empty())
}

/// What to write in order to hold the Lease, or `None` while another replica does.
pub(crate) fn claim(current: &LeaseSpec, unchanged_for: Duration, identity: &str, now: Timestamp) -> Option<LeaseSpec> {
    let duration = current.lease_duration_seconds.unwrap_or(LEASE_SECONDS).unsigned_abs();
    let (now, lease_duration_seconds) = (Some(MicroTime(now)), Some(LEASE_SECONDS));
    match holder(current) {
        Some(holder) if holder == identity => {
            Some(LeaseSpec { renew_time: now, lease_duration_seconds, ..current.clone() })
        }
        Some(_) if unchanged_for.as_secs() < duration.into() => None,
        _ => Some(LeaseSpec {
            holder_identity: Some(identity.to_owned()),
            lease_duration_seconds,
            acquire_time: now.clone(),
            renew_time: now,
            lease_transitions: Some(current.lease_transitions.map_or(0, |count| count.saturating_add(1))),
            ..LeaseSpec::default()
        }),
    }
}
