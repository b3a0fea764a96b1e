//! Decides whether an agent's canary takes a message in its place.
//!
//! The thread keeps the name of the agent that it was sent to. Its latest run says which side it is on, so no state
//! has to be changed when a canary is set, replaced or removed.

use std::sync::Arc;

use aws_lc_rs::digest::{Context, SHA256};
use cogwheel_proto::journal::Agent;
use cogwheel_resources::Canary;
use cogwheel_store::ThreadKey;

use super::{Intake, Submission};
use crate::error::{Error, Result};

/// Who takes a message.
pub(super) struct Taker {
    pub(super) agent: Arc<Agent>,
    /// The agent that the message is for. It is another than `agent` if that is its canary.
    pub(super) addressee: String,
    /// The canary for which the thread was drawn, whichever side it fell to.
    pub(super) trial: Option<String>,
}

/// A thread's place in the trial of a canary.
struct Lot {
    canary: String,
    is_canarys: bool,
}

impl Intake {
    /// A canary's own canary plays no part, so there are no chains and no cycles.
    pub(super) async fn taker(&self, submission: &Submission, addressee: &str) -> Result<Taker> {
        let taker = |agent, trial| Taker { agent, addressee: addressee.into(), trial };
        if let Some(name) = submission.taken_by.as_deref().or(submission.skips_canary.then_some(addressee)) {
            return Ok(taker(self.agent_for(submission, name).await?, None));
        }
        let trial = match self.lot(&submission.key, addressee).await? {
            Some(Lot { canary, is_canarys: true }) => match self.agent_for(submission, &canary).await {
                Ok(agent) => return Ok(taker(agent, Some(canary))),
                // A broken canary must not cost anyone their answer. The thread leaves the trial.
                Err(Error::Refused(_)) => None,
                Err(error) => return Err(error),
            },
            lot => lot.map(|lot| lot.canary),
        };
        Ok(taker(self.agent_for(submission, addressee).await?, trial))
    }

    /// The agent that would take the thread's next message for `addressee`.
    pub(crate) async fn next_taker(&self, key: &ThreadKey, addressee: String) -> Result<String> {
        let is_ready = |lot: &Lot| self.catalogue.current().agent(&key.owner.namespace, &lot.canary).is_ok();
        let lot = self.lot(key, &addressee).await?.filter(|lot| lot.is_canarys && is_ready(lot));
        Ok(lot.map_or(addressee, |lot| lot.canary))
    }

    /// `None` if `main` has no canary, which takes no read to tell, or if the thread is not in its trial.
    async fn lot(&self, key: &ThreadKey, main: &str) -> Result<Option<Lot>> {
        let namespace = &key.owner.namespace;
        let found =
            self.catalogue.find(|it| Ok(it.agent_spec(namespace, main).map_err(Error::Refused)?.canary.clone()));
        let Some(Canary { agent: canary, percent }) = found.await? else { return Ok(None) };
        Ok(match self.host.store.latest_run_for(key, main).await? {
            None => Some(Lot { is_canarys: draw(key, main, &canary) < percent, canary }),
            Some(run) if run.trial.as_ref() == Some(&canary) => {
                Some(Lot { is_canarys: run.canary_of.is_some(), canary })
            }
            Some(_) => None,
        })
    }
}

/// From 0 to 99, and alike on every replica. Each canary gets other threads, so the same users do not try every change.
fn draw(ThreadKey { owner, name }: &ThreadKey, main: &str, canary: &str) -> u32 {
    let mut hash = Context::new(&SHA256);
    for part in [&owner.namespace, &owner.identity, &owner.end_user, name, main, canary] {
        hash.update(part.as_bytes());
        hash.update(&[0]);
    }
    hash.finish().as_ref().first_chunk().copied().map_or(0, u32::from_be_bytes) % 100
}

#[cfg(test)]
mod tests {
    use cogwheel_store::Owner;

    use super::*;

    #[test]
    fn a_tenth_of_users_with_one_thread_name_are_drawn_and_another_canary_gets_others() {
        let drawn = |canary: &str| {
            let is_drawn = |user: &u32| {
                let owner = Owner { namespace: "shop".into(), identity: "web".into(), end_user: user.to_string() };
                draw(&ThreadKey { owner, name: "default".into() }, "support", canary) < 10
            };
            Vec::from_iter((0..10_000).filter(is_drawn))
        };
        let (first, second) = (drawn("next"), drawn("later"));
        assert!((900..1100).contains(&first.len()), "{}", first.len());
        assert!(first.iter().filter(|user| second.contains(user)).count() < 150);
    }
}
