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

#[derive(Clone)]
struct Failure {
    input: Vec<u8>,
    verdict: Verdict,
    at: Instant,
    pause: Duration,
}

impl Backoff {
    /// Runs `write`, or repeats its last failure if that is recent. Another `input` is tried at once.
    pub(crate) async fn attempt<T>(
        &self,
        key: &Key,
        input: &[u8],
        write: impl Future<Output = Result<T, Verdict>>,
    ) -> Result<T, Verdict> {
        let last = self.0.lock().get(key).filter(|last| last.input == input).cloned();
        if let Some(last) = last.as_ref().filter(|last| last.at.elapsed() < last.pause) {
            return Err(last.verdict.clone());
        }
        let outcome = write.await;
        let pause = last.map_or(FIRST_PAUSE, |last| LONGEST_PAUSE.min(last.pause * 2));
        match &outcome {
            Ok(_) => self.0.lock().remove(key),
            Err(verdict) => {
                let failure = Failure { input: input.to_vec(), verdict: verdict.clone(), at: Instant::now(), pause };
                self.0.lock().insert(key.clone(), failure)
            }
        };
        outcome
    }

    pub(crate) fn forget_all_but(&self, declared: &BTreeSet<Key>) {
        self.0.lock().retain(|key, _| declared.contains(key));
    }
}
