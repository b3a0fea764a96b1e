//! A call that stays open while its tool waits for a person. It keeps its grant, its place and its time-out.

use std::convert::Infallible;

use cogwheel_proto::v1::{CallAttempt, Elicitation};
use tokio::sync::{mpsc, oneshot};
use tokio::time::Instant;

use super::{Inbox, Ledger, Outcome, Shared, Tools, insist};

/// A running tool's way to its user.
pub struct Asker(mpsc::Sender<Question>);

pub(super) struct Question {
    questions_json: String,
    until: Instant,
    answer: oneshot::Sender<String>,
}

/// A call's way to the runtime, and back.
pub(super) struct Line<'a, R> {
    pub(super) call: &'a CallAttempt,
    pub(super) owner: &'a R,
    pub(super) inbox: &'a Inbox,
}

impl Asker {
    pub(super) fn new() -> (Self, mpsc::Receiver<Question>) {
        let (asker, questions) = mpsc::channel(1);
        (Self(asker), questions)
    }

    /// Gives the responses as JSON, or `None` if too many calls are parked. `until` is when the call times out.
    /// Dropping the future withdraws the questions.
    pub(crate) async fn ask(&self, questions_json: String, until: Instant) -> Option<String> {
        let (answer, answered) = oneshot::channel();
        self.0.send(Question { questions_json, until, answer }).await.ok()?;
        answered.await.ok()
    }
}

impl<L: Ledger, T: Tools> Shared<L, T> {
    /// Passes on one question at a time.
    pub(super) async fn relay(
        &self,
        mut questions: mpsc::Receiver<Question>,
        Line { call, owner, inbox }: Line<'_, L::Replica>,
        namespace: &str,
    ) -> Infallible {
        let mut turn = 0;
        while let Some(Question { questions_json, until, mut answer }) = questions.recv().await {
            if answer.is_closed() {
                continue;
            }
            let Some(place) = self.parking.take(namespace) else { continue };
            turn += 1;
            let left = until.saturating_duration_since(Instant::now());
            let wait_seconds = left.as_millis().div_ceil(1000).try_into().unwrap_or(u32::MAX);
            let asking = Outcome::asking(Elicitation { questions_json, request_state: None, turn, wait_seconds });
            insist(call, owner, |via| self.ledger.report(call, &asking, via)).await;

            let responses = tokio::select! {
                responses = inbox.responses_to(turn) => Some(responses),
                () = answer.closed() => None,
            };
            drop(place);
            drop(responses.map(|responses| answer.send(responses)));

            turn += 1;
            let done = Outcome::asking(Elicitation { turn, ..Elicitation::default() });
            insist(call, owner, |via| self.ledger.report(call, &done, via)).await;
        }
        std::future::pending().await
    }
}
