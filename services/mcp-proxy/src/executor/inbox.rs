//! What the runtime says of a call after its dispatch. Few calls hear anything, so it is cheap to make and to drop.

use cogwheel_proto::v1::Answers;
use parking_lot::Mutex;
use tokio::sync::{Notify, SetOnce};

#[derive(Default)]
pub(super) struct Inbox {
    cancel: SetOnce<()>,
    /// The last that came.
    answers: Mutex<Answers>,
    answered: Notify,
}

impl Inbox {
    pub(super) fn cancel(&self) {
        let _ = self.cancel.set(());
    }

    pub(super) fn is_cancelled(&self) -> bool {
        self.cancel.initialized()
    }

    pub(super) async fn cancelled(&self) {
        self.cancel.wait().await;
    }

    pub(super) fn answer(&self, answers: Answers) {
        *self.answers.lock() = answers;
        self.answered.notify_one();
    }

    /// As JSON. Only one may wait at a time.
    pub(super) async fn responses_to(&self, turn: u32) -> String {
        let given = || Some(self.answers.lock()).filter(|it| it.turn == turn).map(|it| it.responses_json.clone());
        loop {
            if let Some(responses) = given() {
                return responses;
            }
            self.answered.notified().await;
        }
    }
}
