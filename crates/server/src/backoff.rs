//! Pauses between tries.

use std::time::Duration;

use backon::{BackoffBuilder, ExponentialBackoff, ExponentialBuilder};

/// Doubles from a first pause to a longest, and never ends. Nothing in it is random, so a simulation can replay it.
pub struct Backoff {
    plan: ExponentialBuilder,
    pauses: ExponentialBackoff,
}

impl Backoff {
    pub fn new(first: Duration, longest: Duration) -> Self {
        let plan = ExponentialBuilder::new().with_min_delay(first).with_max_delay(longest).without_max_times();
        Self { plan, pauses: plan.build() }
    }

    pub fn next_pause(&mut self) -> Duration {
        self.pauses.next().unwrap_or(Duration::MAX)
    }

    pub fn reset(&mut self) {
        self.pauses = self.plan.build();
    }
}

/// So that it is also a policy for `backon::Retryable`.
impl Iterator for Backoff {
    type Item = Duration;

    fn next(&mut self) -> Option<Duration> {
        Some(self.next_pause())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn it_doubles_up_to_its_limit_and_starts_again_when_reset() {
        let mut backoff = Backoff::new(Duration::from_secs(1), Duration::from_secs(5));
        assert_eq!([(); 6].map(|()| backoff.next_pause().as_secs()), [1, 2, 4, 5, 5, 5]);
        backoff.reset();
        assert_eq!(backoff.next_pause(), Duration::from_secs(1));
    }
}
