//! Waiting on conditions. The deadline only turns a hang into a message, so it is generous.

use std::panic::Location;
use std::time::Duration;

const DEADLINE: Duration = Duration::from_secs(60);
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// Awaits `future`, and fails the test if `what` does not happen in time.
#[track_caller]
pub(crate) fn expect<T>(what: &str, future: impl Future<Output = T>) -> impl Future<Output = T> {
    expect_within(DEADLINE, what, future)
}

#[track_caller]
pub(crate) fn expect_within<T>(
    deadline: Duration,
    what: &str,
    future: impl Future<Output = T>,
) -> impl Future<Output = T> {
    let caller = Location::caller();
    async move {
        let outcome = tokio::time::timeout(deadline, future).await;
        outcome.unwrap_or_else(|_| panic!("gave up waiting for {what}, at {caller}"))
    }
}

/// Polls until `probe` finds something.
#[track_caller]
pub(crate) fn find<T>(what: &str, mut probe: impl AsyncFnMut() -> Option<T>) -> impl Future<Output = T> {
    expect(what, async move {
        loop {
            if let Some(found) = probe().await {
                return found;
            }
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    })
}

/// Polls until `condition` holds.
#[track_caller]
pub(crate) fn until(what: &str, mut condition: impl AsyncFnMut() -> bool) -> impl Future<Output = ()> {
    find(what, async move || condition().await.then_some(()))
}
