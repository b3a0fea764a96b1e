//! Completes the reply with what the user must be told, whatever a model chose to say.

use crate::transition::{Flow, Transition};
use crate::wording;

pub(super) fn work(transition: &mut Transition<'_>) -> Flow {
    let turn = &transition.run.turn;
    transition.write_notices(wording::unknown_calls(turn).chain(wording::failed_steps(turn)).collect());
    Flow::Leave
}
