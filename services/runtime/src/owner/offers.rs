//! A call is offered to a proxy before the commit that opens it, so that this commit can grant it too.
//!
//! The proxy still asks first, and acts only on the answer. So one that has frozen is granted nothing.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use cogwheel_engine::{Command, Decision};
use cogwheel_proto::v1;
use cogwheel_store::{Append, CallAttempt, Fate, Offer, Release, ReplicaId};
use parking_lot::Mutex;
use tokio::sync::{Notify, oneshot};
use tokio::time::timeout;

use super::Scheduler;
use super::task::Task;
use crate::host::until;

/// After this long the calls are committed without a grant.
const PATIENCE: Duration = Duration::from_millis(20);
/// Larger arguments would not arrive in time.
const MAX_ARGUMENT_BYTES: usize = 64 << 10;

/// Those whose commits are not over.
#[derive(Default)]
pub(super) struct Offers(Mutex<BTreeMap<Offer, Pending>>);

struct Pending {
    /// The first is granted the call, if it is in time. The rest are its repeats.
    takers: Vec<(ReplicaId, oneshot::Sender<Fate>)>,
    was_taken: Arc<Notify>,
}

/// The offers of one commit. Dropping it leaves their takers to ask the database.
pub(super) struct Offered {
    scheduler: Arc<Scheduler>,
    offers: Vec<Offer>,
}

impl Offers {
    /// Waits for the offer's commit. `None` if only the database knows what has become of it.
    pub(super) async fn take(&self, offer: Offer, proxy: ReplicaId) -> Option<Fate> {
        let (decided, fate) = oneshot::channel();
        self.0.lock().get_mut(&offer).map(|pending| {
            pending.takers.push((proxy, decided));
            pending.was_taken.notify_waiters();
        })?;
        fate.await.ok()
    }

    fn taker(&self, offer: &Offer) -> Option<ReplicaId> {
        self.0.lock().get(offer)?.takers.first().map(|(proxy, _)| *proxy)
    }
}

impl Task {
    /// Offers the decision's calls, and adds the grants to `append`. It takes their commands out of the decision.
    pub(super) async fn offer_calls(&mut self, decision: &mut Decision, append: &mut Append) -> Option<Offered> {
        // Only a commit that cannot fail but by a fence is named by its epoch and position.
        let is_plain = append.starts.is_none() && append.joins.is_empty() && append.release == Release::IfIdle;
        if !is_plain || append.opened.is_empty() {
            return None;
        }
        // The calls' spans go with them.
        self.observer.observe(append.after + 1, &decision.entry, self.loaded.state.agent());
        let (scheduler, was_taken) = (self.scheduler.clone(), Arc::new(Notify::new()));
        let mut offered = Offered { scheduler, offers: Vec::new() };
        decision.commands.retain(|command| {
            let Command::CallTool(call) = command else { return true };
            let is_opened =
                append.opened.iter().any(|open| (open.number, open.attempt) == (call.id.number, call.attempt));
            if !is_opened || call.answers.is_some() || call.args_json.len() > MAX_ARGUMENT_BYTES {
                return true;
            }
            let attempt = CallAttempt { run: call.id.run_id, number: call.id.number, attempt: call.attempt };
            let offer = Offer { call: attempt, claim: append.claim, after: append.after };
            !offered.add(offer, self.dispatch_of(call.clone()), &was_taken)
        });
        if offered.offers.is_empty() {
            return None;
        }
        let offers = &self.scheduler.offers;
        _ = timeout(PATIENCE, until(&was_taken, || offered.offers.iter().all(|it| offers.taker(it).is_some()))).await;
        for call in &mut append.opened {
            call.proxy = offered.offers.iter().find(|it| it.call.number == call.number).and_then(|it| offers.taker(it));
            if call.proxy.is_some() {
                call.timeout = self.scheduler.host.tuning.proxy_lease();
            }
        }
        Some(offered)
    }
}

impl Offered {
    /// Says whether there was a proxy to offer it to.
    fn add(&mut self, offer: Offer, dispatch: v1::Dispatch, was_taken: &Arc<Notify>) -> bool {
        let Scheduler { offers, proxies, .. } = &*self.scheduler;
        offers.0.lock().insert(offer, Pending { takers: Vec::new(), was_taken: was_taken.clone() });
        let commit = v1::Offer { thread_id: offer.claim.thread.0, epoch: offer.claim.epoch, after: offer.after };
        let is_sent = proxies.dispatch(v1::Dispatch { offer: Some(commit), ..dispatch });
        if is_sent {
            self.offers.push(offer);
        } else {
            offers.0.lock().remove(&offer);
        }
        is_sent
    }

    /// For a commit that has met no cancel, and so has made every grant that it was given.
    pub(super) fn committed(self, append: &Append) {
        for offer in &self.offers {
            let grantee =
                append.opened.iter().find(|call| call.number == offer.call.number).and_then(|call| call.proxy);
            let pending = self.scheduler.offers.0.lock().remove(offer);
            for (proxy, decided) in pending.into_iter().flat_map(|pending| pending.takers) {
                _ = decided.send(if grantee == Some(proxy) { Fate::Granted } else { Fate::Open });
            }
        }
    }
}

impl Drop for Offered {
    fn drop(&mut self) {
        let mut pending = self.scheduler.offers.0.lock();
        self.offers.iter().for_each(|offer| drop(pending.remove(offer)));
    }
}
