//! One runtime replica, and what is known of its health.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Notify, watch};
use tokio::time::{sleep, timeout};

use super::Link;
use crate::outbound::causes;

const PROBE_TIMEOUT: Duration = Duration::from_secs(3);
const PROBE_WHILE_READY: Duration = Duration::from_secs(1);
const PROBE_OTHERWISE: Duration = Duration::from_millis(100);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Health {
    Ready,
    /// Not asked yet, draining, or without its database. It answers quickly, so it is worth a try as a last resort.
    Unready,
    /// Dead, frozen or cut off. Only probes go there, because a call could hang for seconds.
    Down,
}

#[derive(Debug, Clone)]
pub struct Replica {
    link: Link,
    health: watch::Sender<Health>,
}

impl Replica {
    pub(super) fn new(link: Link) -> Self {
        Self { link, health: watch::Sender::new(Health::Unready) }
    }

    pub fn link(&self) -> &Link {
        &self.link
    }

    pub fn is_ready(&self) -> bool {
        self.health() == Health::Ready
    }

    pub(super) fn health(&self) -> Health {
        *self.health.borrow()
    }

    /// Returns whether that is news.
    pub(super) fn set_health(&self, health: Health, reason: &str) -> bool {
        let changed = self.health.send_if_modified(|known| std::mem::replace(known, health) != health);
        let runtime = self.link.address();
        match health {
            _ if !changed => {}
            Health::Ready => tracing::info!(runtime, "a runtime is ready"),
            Health::Unready => tracing::info!(runtime, reason, "a runtime is not ready"),
            Health::Down => tracing::warn!(runtime, reason, "a runtime is unreachable"),
        }
        changed
    }

    pub(super) async fn probe_forever(self, recovered: Arc<Notify>) {
        let mut health = self.health.subscribe();
        loop {
            match timeout(PROBE_TIMEOUT, self.link.unreadiness()).await {
                Ok(Ok(None)) => {
                    if self.set_health(Health::Ready, "") {
                        recovered.notify_waiters();
                    }
                    // A call that fails brings the next probe forward.
                    let _ = timeout(PROBE_WHILE_READY, health.wait_for(|health| *health != Health::Ready)).await;
                }
                Ok(Ok(Some(reason))) => _ = self.set_health(Health::Unready, &reason),
                Ok(Err(error)) => _ = self.set_health(Health::Down, &causes(&*error)),
                Err(_) => _ = self.set_health(Health::Down, "it does not answer"),
            }
            sleep(PROBE_OTHERWISE).await;
        }
    }
}
