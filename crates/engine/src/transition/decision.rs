//! What comes out of the engine: an entry, what changes with it in the store, and what is done after the commit.

use cogwheel_api::CallId;
use cogwheel_chat::{Request, Usage};
use cogwheel_proto::journal::event::Kind;
use cogwheel_proto::journal::{ApprovalRelayed, Ending, Entry, Event, Model, Tally};
use uuid::Uuid;

use super::{Charge, TextFilter};
use crate::memories::Changes;
use crate::plugin::Effect;
use crate::state::ToolCall;

/// Few entries have more.
const USUAL_EVENTS: usize = 8;

#[derive(Debug, Default)]
#[must_use]
pub struct Decision {
    /// There is nothing to commit if it has no events.
    pub entry: Entry,
    pub effects: Effects,
    /// These two are committed with the entry as well. The second is all that a run which ends here has used.
    pub charges: Vec<Charge>,
    pub final_tally: Option<Tally>,
    pub ends_with_problems: bool,
    pub commands: Vec<Command>,
    /// What the model call in progress has used, should this step give it up.
    pub(crate) unfinished_call: Option<Usage>,
}

/// What is committed together with the entry.
#[derive(Debug, Default, PartialEq)]
pub struct Effects {
    pub starts: Option<Uuid>,
    /// The queued runs whose messages have joined this one.
    pub joins: Vec<Uuid>,
    /// The calls that now wait for something new, each once.
    pub waiting: Vec<ToolCall>,
    /// The calls that wait for nothing outside any more, by number.
    pub closed: Vec<u32>,
    /// The calls of sub-agents that have begun to wait for a person.
    pub relayed: Vec<ApprovalRelayed>,
    pub memories: Changes,
    pub ends: Option<Ending>,
    /// The run has heard of a cancel. If it does not end, it goes on to undo its steps.
    pub takes_cancel: bool,
}

/// What the runtime does once the entry is committed.
#[derive(Debug)]
pub enum Command {
    CallModel(Box<ModelCall>),
    /// Nobody waits for the model call in progress any more.
    StopModel,
    CallTool(ToolCall),
    /// Nobody waits for this call any more.
    StopTool(CallId),
    SetTimer {
        at_ms: i64,
    },
    Effect(Effect),
}

#[derive(Debug)]
pub struct ModelCall {
    /// For `x-cogwheel-node`.
    pub node: String,
    pub model: Model,
    /// Its files are empty, since a thread's state does not hold their data.
    pub request: Request,
    /// What [`Request::text_bytes`] gives, which walks every tool's schema.
    pub text_bytes: u64,
    pub filter: TextFilter,
}

impl Decision {
    pub(crate) fn record(&mut self, kind: Kind) {
        if self.entry.events.is_empty() {
            self.entry.events.reserve(USUAL_EVENTS);
        }
        self.entry.events.push(Event { kind: Some(kind) });
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn an_event_is_small_enough_to_move_about() {
        assert!(size_of::<super::Event>() <= 512);
    }
}
