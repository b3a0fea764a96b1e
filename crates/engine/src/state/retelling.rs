//! A client that keeps the conversation itself sends all of it each time. The journal gets only what is new.

use cogwheel_proto::journal::{Extras, History};

use super::{Thread, Turn};

impl Thread {
    /// Cuts a message's history down to its last turn, if this thread has just had that turn. Otherwise the whole
    /// history replaces the thread's, so the model sees the same either way.
    pub(crate) fn spare_known_history(&self, extras: &mut Extras) {
        let follows = std::mem::take(&mut extras.follows_run_id);
        if self.history.back().is_some_and(|turn| turn.run_id.as_bytes()[..] == follows[..])
            && let Some(History { mut messages }) = extras.history.take()
        {
            let start = messages.iter().rposition(|message| message.from_user).unwrap_or(0);
            extras.retold_turn = Some(History { messages: messages.split_off(start) });
        }
    }

    pub(super) fn retell(&mut self, turn: &History) {
        let Some(known) = self.take_latest() else { return };
        (self.keys, self.bookmarks) = Default::default();
        self.remember(Turn { run_id: known.run_id, ..Self::past_turn(&turn.messages) });
    }
}
