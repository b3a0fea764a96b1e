//! Takes threads that have work and no living owner, as far as there is room.

use std::time::Duration;

use cogwheel_engine::JOURNAL_VERSION;
use cogwheel_store::{Append, Claim, ClaimRequest, Claimed, Release};

use super::Cluster;
use crate::error::Result;

/// Small, so that survivors who claim at the same time each get a share.
const BATCH: u32 = 32;
const RETRY_PAUSE: Duration = Duration::from_millis(200);

impl Cluster {
    pub(super) async fn take_over(self) {
        loop {
            self.membership.claim_now.notified().await;
            // The next renewal wakes this loop again.
            if self.claim_all().await.is_err() {
                tokio::time::sleep(RETRY_PAUSE).await;
            }
        }
    }

    async fn claim_all(&self) -> Result<()> {
        loop {
            let room = self.scheduler.room();
            let limit = room.threads.min(BATCH);
            if limit == 0 || self.host.drain.is_draining() {
                return Ok(());
            }
            let request = ClaimRequest {
                replica: self.host.id,
                journal_version: JOURNAL_VERSION,
                limit,
                except_namespaces: room.full_namespaces,
                strays: std::mem::take(&mut self.strays.lock()),
            };
            let claimed = self.host.store.claim(request).await?;
            let is_last = claimed.len() < limit as usize;
            for Claimed { claim, key } in claimed {
                match self.scheduler.try_slot(&key.owner.namespace) {
                    Some(slot) => slot.resume(claim, key),
                    // A new message took the room meanwhile, or the drain began.
                    None => drop(self.host.spawn(self.clone().give_back(claim))),
                }
            }
            if is_last {
                return Ok(());
            }
        }
    }

    /// If this fails, the thread is a stray, and is claimed again.
    async fn give_back(self, claim: Claim) -> Result<()> {
        if let Some(mail) = self.host.store.mail(claim).await? {
            let release = Append { release: Release::For(Duration::ZERO), ..Append::new(claim, mail.position) };
            self.host.store.append(release).await?;
            self.membership.offer_work();
        }
        Ok(())
    }
}
