//! A run that goes on from another's work.

use cogwheel_proto::journal::Carried;

use super::{Run, Thread};

impl Thread {
    /// Whether the conversation ends with the turn that `carried` replaces.
    pub(crate) fn ends_with_replaced(&self, carried: &Carried) -> bool {
        self.history.back().is_some_and(|turn| turn.run_id.as_bytes()[..] == carried.replaces_run_id[..])
    }

    pub(super) fn forget_replaced(&mut self, carried: &Carried) {
        if self.ends_with_replaced(carried) {
            self.take_latest();
        }
    }
}

impl Run {
    pub fn is_continuation(&self) -> bool {
        self.extras.is_continuation
    }

    pub(super) fn carry(&mut self, carried: &Carried) {
        carried.events.iter().filter_map(|event| event.kind.as_ref()).for_each(|event| self.apply(event));
        (self.nodes_entered, self.compacted) = (1, false);
        self.steering.joined.clear();
        self.workflow.reopen_failed_steps();
    }
}
