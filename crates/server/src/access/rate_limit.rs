//! A limit on each identity's requests.

use std::collections::HashMap;
use std::num::NonZeroU32;
use std::time::Duration;

use cogwheel_proto::v1::Caller;
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::Problem;

/// Requests may come in a burst of this much time's allowance.
const BURST: Duration = Duration::from_secs(1);

#[derive(Debug)]
pub(super) struct RateLimit {
    per_second: NonZeroU32,
    /// Until when each namespace and name has used its allowance. End users count towards their app.
    used_until: Mutex<HashMap<(String, String), Instant>>,
}

impl RateLimit {
    pub(super) fn per_second(per_second: NonZeroU32) -> Self {
        Self { per_second, used_until: Mutex::default() }
    }

    pub(super) fn admit(&self, caller: &Caller) -> Result<(), Problem> {
        let now = Instant::now();
        let mut identities = self.used_until.lock();
        // An issuer can name any number of identities. Those at rest make room before the table grows.
        if identities.len() == identities.capacity() {
            identities.retain(|_, used_until| *used_until > now);
        }
        let used_until = identities.entry((caller.namespace.clone(), caller.name.clone())).or_insert(now);
        let with_this = now.max(*used_until) + Duration::from_secs(1) / self.per_second.get();
        if with_this > now + BURST {
            let detail = format!("This identity may make {} requests a second. Slow down.", self.per_second);
            return Err(Problem::new(429, "rate_limited", detail).retry_after(1));
        }
        *used_until = with_this;
        Ok(())
    }
}
