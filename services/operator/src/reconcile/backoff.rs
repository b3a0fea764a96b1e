//! Spaces out the tries of a write that keeps failing.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use crate::custom::Key;
use crate::status::Verdict;

const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(30);

#[derive(Default)]
pub(crate) struct Backoff(Mutex<BTreeMap<Key, Failure>>);

struct Failure {
    input: Vec<u8>,
    verdict: Verdict,
    until: Instant,
    pauses: cogwheel_server::Backoff,
}

impl Backoff {
    /// Runs `write`, or repeats its last failure if that is recent. Another `input` is tried at once.
    pub(crate) async fn attempt<T>(
        &self,
        key: &Key,
        input: &[u8],
        write: impl Future<Output = Result<T, Verdict>>,
    ) -> Result<T, Verdict> {
        if let Some(last) = self.0.lock().get(key).filter(|last| last.input == input && Instant::now() < last.until) {
            return Err(last.verdict.clone());
        }
        let outcome = write.await;
        let last = self.0.lock().remove(key).filter(|last| last.input == input);
        if let Err(verdict) = &outcome {
            let mut pauses =
                last.map_or_else(|| cogwheel_server::Backoff::new(FIRST_PAUSE, LONGEST_PAUSE), |last| last.pauses);
            let until = Instant::now() + pauses.next_pause();
            self.0
                .lock()
                .insert(key.clone(), Failure { input: input.to_vec(), verdict: verdict.clone(), until, pauses });
        }
        outcome
    }

    pub(crate) fn forget_all_but(&self, declared: &BTreeSet<Key>) {
        self.0.lock().retain(|key, _| declared.contains(key));
    }
}
