//! Where a thread's conversation with an A2A peer stands. It is kept in the result of each call to the peer.

use cogwheel_remote::{Delivery, Failure, RemoteError, a2a};
use cogwheel_store::{RunFilter, RunRecord, RunsOf};
use serde::{Deserialize, Serialize};

use super::Attempt;
use crate::error::Result;

/// A run that failed or was cancelled leaves no bookmark.
const RUNS_SEARCHED: u32 = 20;

#[derive(Default, Serialize, Deserialize)]
pub(super) struct Bookmark {
    pub(super) a2a_context_id: Option<String>,
    /// A task that waits for the thread's next message.
    pub(super) a2a_task_id: Option<String>,
}

impl Attempt<'_> {
    /// The latest from before `run`.
    pub(super) async fn bookmark(&self, run: &RunRecord) -> Result<Bookmark> {
        let (thread, filter) = (RunsOf::Thread(&run.key), RunFilter { agent: Some(&run.agent), ..Default::default() });
        for earlier in self.store.runs(thread, filter, Some(run.serial), RUNS_SEARCHED).await? {
            let result = self.last_call(&earlier).await?.and_then(|call| call.structured_json);
            if let Some(bookmark) = result.and_then(|json| serde_json::from_str(&json).ok()) {
                return Ok(bookmark);
            }
        }
        Ok(Bookmark::default())
    }
}

impl Bookmark {
    /// The task may have ended since it asked, and a peer may take only contexts that it made itself. So a refused
    /// message is sent again without its task, and then without its context.
    pub(super) async fn send(
        self,
        peer: &a2a::Peer,
        id: String,
        own_context: String,
        text: String,
    ) -> std::result::Result<a2a::Progress, RemoteError> {
        let (context_id, task_id) = (self.a2a_context_id.or(Some(own_context)), self.a2a_task_id);
        let mut message = a2a::Message { id, context_id, task_id, text };
        loop {
            let sent = peer.send(&message).await;
            let is_refused =
                matches!(sent, Err(RemoteError { failure: Failure::Refused, delivery: Delivery::Refused, .. }));
            if !is_refused || message.task_id.take().or_else(|| message.context_id.take()).is_none() {
                return sent;
            }
        }
    }
}
