//! Waits out a database outage.

use std::time::Duration;

use backon::Retryable;
use cogwheel_server::Backoff;
use tokio::time::Instant;

use crate::error::Result;

/// How long something uncommitted, such as a model's reply or a peer's answer, is held on to.
const DATABASE_PATIENCE: Duration = Duration::from_secs(15 * 60);

/// Repeats a request until the database answers. The store tells a repeat from a new write.
pub(crate) async fn persist<T, F>(request: impl FnMut() -> F) -> Result<T>
where
    F: Future<Output = cogwheel_store::Result<T>>,
{
    let give_up_at = Instant::now() + DATABASE_PATIENCE;
    request
        .retry(Backoff::new(Duration::from_millis(10), Duration::from_secs(1)))
        .when(|error| matches!(error, cogwheel_store::Error::Unavailable(_)) && Instant::now() < give_up_at)
        .notify(|error, _| tracing::debug!(%error, "trying again"))
        .await
        .map_err(Into::into)
}
