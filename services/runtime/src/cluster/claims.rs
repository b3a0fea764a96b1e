//! Takes threads that have work and no living owner, as far as there is room.

use std::sync::Arc;
use std::time::Duration;

use cogwheel_engine::JOURNAL_VERSION;
use cogwheel_store::{Append, Claim, ClaimRequest, Claimed, Release};

use crate::error::Result;
use crate::{Replica, owner};

/// Small, so that survivors who claim at the same time each get a share.
const BATCH: u32 = 32;
const RETRY_PAUSE: Duration = Duration::from_millis(200);

pub(super) async fn take_over(replica: Arc<Replica>) {
    loop {
        replica.membership.claim_now.notified().await;
        loop {
            match claim_batch(&replica).await {
                Ok(Batch::Full) => {}
                Ok(Batch::Last) => break,
                // The next renewal wakes this loop again.
                Err(_) => break tokio::time::sleep(RETRY_PAUSE).await,
            }
        }
    }
}

enum Batch {
    Full,
    Last,
}

async fn claim_batch(replica: &Arc<Replica>) -> Result<Batch> {
    let room = replica.owners.room();
    let limit = room.threads.min(BATCH);
    if limit == 0 || replica.parts.drain.is_draining() {
        return Ok(Batch::Last);
    }
    let strays = std::mem::take(&mut replica.membership.state.lock().strays);
    let request = ClaimRequest {
        replica: replica.id(),
        journal_version: JOURNAL_VERSION,
        limit,
        except_namespaces: room.full_namespaces,
        strays,
    };
    let claimed = replica.store().claim(request).await?;
    let batch = if claimed.len() < limit as usize { Batch::Last } else { Batch::Full };
    for Claimed { claim, key } in claimed {
        match replica.try_slot(&key.owner.namespace) {
            Some(slot) => owner::resume(slot, claim, key),
            // A new message took the room meanwhile, or the drain began.
            None => drop(replica.spawn(give_back(replica.clone(), claim))),
        }
    }
    Ok(batch)
}

/// If this fails, the thread is a stray, and is claimed again.
async fn give_back(replica: Arc<Replica>, claim: Claim) -> Result<()> {
    if let Some(mail) = replica.store().mail(claim).await? {
        replica
            .store()
            .append(Append { release: Release::For(Duration::ZERO), ..Append::new(claim, mail.position) })
            .await?;
        replica.membership.offer_work();
    }
    Ok(())
}
