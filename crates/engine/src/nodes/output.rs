//! Completes the reply with what the user must be told, whatever a model chose to say.

use crate::transition::{Flow, Transition};
use crate::wording;

pub(super) fn work(transition: &mut Transition<'_>) -> Flow {
    let notices: String = wording::notices(&transition.run.turn).iter().flat_map(|notice| ["\n\n", notice]).collect();
    transition.write(notices);
    Flow::Leave
}
