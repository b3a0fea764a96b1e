//! The way to the Kubernetes API.

use std::time::Duration;

use cogwheel_server::{StartError, outbound};
use kube::config::KubeConfigOptions;
use kube::{Client, Config};

/// The longest that any request but a watch may take.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(15);

/// Uses `KUBECONFIG`, or else the pod's service account. `~/.kube/config` is not read unasked, because its current
/// context may be any cluster.
pub(crate) async fn connect(namespace: Option<&str>) -> Result<Client, StartError> {
    let mut config = if std::env::var_os("KUBECONFIG").is_some_and(|paths| !paths.is_empty()) {
        let config = Config::from_kubeconfig(&KubeConfigOptions::default()).await;
        config.map_err(|error| StartError(format!("cannot use KUBECONFIG: {error}")))?
    } else {
        let remedy = "run this in a pod with a service account, or set KUBECONFIG";
        Config::incluster().map_err(|error| StartError(format!("no cluster is configured ({error}); {remedy}")))?
    };
    if let Some(namespace) = namespace {
        namespace.clone_into(&mut config.default_namespace);
    }
    Client::try_from(config).map_err(|error| StartError(format!("cannot set up the Kubernetes client: {error}")))
}

#[derive(Debug, thiserror::Error)]
pub(crate) enum ApiError {
    #[error("{}", .0.message)]
    Refused(Box<kube::core::Status>),
    #[error("the Kubernetes API did not answer: {0}")]
    NoAnswer(String),
}

impl ApiError {
    /// Whether someone else created, changed or deleted the object first.
    pub(crate) fn is_race(&self) -> bool {
        matches!(self, Self::Refused(status) if [404, 409].contains(&status.code))
    }
}

impl From<kube::Error> for ApiError {
    fn from(error: kube::Error) -> Self {
        match error {
            kube::Error::Api(status) => Self::Refused(status),
            error => Self::NoAnswer(outbound::causes(&error)),
        }
    }
}

/// Awaits a request, for a bounded time.
pub(crate) async fn ask<T>(request: impl Future<Output = kube::Result<T>>) -> Result<T, ApiError> {
    let reply = tokio::time::timeout(REQUEST_TIMEOUT, request).await;
    Ok(reply.map_err(|_| ApiError::NoAnswer("it took too long".to_owned()))??)
}
