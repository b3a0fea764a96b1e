//! Waits out a database outage.

use std::time::Duration;

use tokio::time::{Instant, sleep};

use crate::error::Result;

/// How long something uncommitted, such as a model's reply or a peer's answer, is held on to.
const DATABASE_PATIENCE: Duration = Duration::from_secs(15 * 60);

/// Repeats a request until the database answers. The store tells a repeat from a new write.
pub(crate) async fn persist<T, F>(mut request: impl FnMut() -> F) -> Result<T>
where
    F: Future<Output = cogwheel_store::Result<T>>,
{
    let give_up_at = Instant::now() + DATABASE_PATIENCE;
    let mut pause = Duration::from_millis(10);
    loop {
        match request().await {
            Ok(answer) => return Ok(answer),
            Err(error @ cogwheel_store::Error::Unavailable(_)) if Instant::now() < give_up_at => {
                tracing::debug!(%error, "trying again")
            }
            Err(error) => return Err(error.into()),
        }
        sleep(pause).await;
        pause = (pause * 2).min(Duration::from_secs(1));
    }
}
