//! How much a request to a model may hold.

use cogwheel_proto::journal::{Agent, Model};

use super::planning_model;

/// Fewer than most text needs, so that a request rarely overflows.
pub(crate) const BYTES_PER_TOKEN: usize = 3;
pub(crate) const SMALLEST_SHARE: usize = 400;
/// The history that is kept for a remote agent, whose context is unknown.
const BYTES_WITHOUT_MODEL: usize = 96 << 10;

/// How many bytes a request may hold.
#[derive(Clone, Copy)]
pub(crate) struct Budget(usize);

impl Budget {
    /// That of the model which plans.
    pub(crate) fn of(agent: &Agent) -> Self {
        Self::for_model(planning_model(agent))
    }

    pub(crate) fn for_model(model: Option<&Model>) -> Self {
        let Some(model) = model else { return Self(BYTES_WITHOUT_MODEL) };
        let context = model.context_tokens;
        let for_reply = model.max_output_tokens.unwrap_or(8192.min(context / 4)).min(context / 2);
        Self((context - for_reply) as usize * BYTES_PER_TOKEN)
    }

    pub(crate) fn bytes(self) -> usize {
        self.0
    }

    /// The room for each of `parts` texts that belong together, such as the results of one round.
    pub(crate) fn share(self, parts: usize) -> usize {
        (self.0 / 4 / parts.max(1)).max(SMALLEST_SHARE)
    }

    pub(crate) fn tools_limit(self) -> usize {
        self.0 / 5 * 3
    }

    pub(crate) fn briefing_limit(self) -> usize {
        self.share(1)
    }
}
