//! What models are asked. Whatever changes least comes first, so that a provider can cache the prefix.

mod agent;
mod conversation;
mod director;
mod interpreter;

use cogwheel_proto::journal::Agent;

pub(crate) use agent::agent;
pub(crate) use director::director;
pub(crate) use interpreter::interpreter;

use crate::plugin::View;
use crate::state::Step;
use crate::stream::status_name;
use crate::text::excerpt;

/// Fewer than most text needs, so that a request rarely overflows.
const BYTES_PER_TOKEN: usize = 3;
const SMALLEST_SHARE: usize = 400;

/// How many bytes a request may hold.
#[derive(Clone, Copy)]
pub(crate) struct Budget(usize);

impl Budget {
    pub(crate) const MAX_OVERFLOWS: u32 = 4;

    pub(crate) fn of(agent: &Agent) -> Self {
        let Some(model) = &agent.model else { return Self(0) };
        let context = model.context_tokens;
        let for_reply = model.max_output_tokens.unwrap_or(8192.min(context / 4)).min(context / 2);
        Self((context - for_reply) as usize * BYTES_PER_TOKEN)
    }

    /// Once the provider has found a request too long, the setting is known to be wrong. The room is then a half, an
    /// eighth and a thirty-second of what there is to send, and at last none.
    fn now(view: &View<'_>) -> Self {
        let configured = Self::of(&view.run.agent);
        let to_send = || configured.0.min(view.thread.history_bytes + view.run.turn.weight());
        match view.run.overflows {
            0 => configured,
            overflows @ ..Self::MAX_OVERFLOWS => Self(to_send() >> (2 * overflows - 1)),
            _ => Self(0),
        }
    }

    pub(crate) fn bytes(self) -> usize {
        self.0
    }

    /// The room for each of `parts` texts that belong together, such as the results of one round.
    pub(crate) fn share(self, parts: usize) -> usize {
        (self.0 / 4 / parts.max(1)).max(SMALLEST_SHARE)
    }
}

fn is_small(view: &View<'_>) -> bool {
    view.run.agent.model.as_ref().is_some_and(|model| model.small)
}

fn paragraphs<S: AsRef<str>>(parts: impl IntoIterator<Item = S>) -> String {
    let mut text = String::new();
    for part in parts.into_iter().filter(|part| !part.as_ref().trim().is_empty()) {
        text.push_str(if text.is_empty() { "" } else { "\n\n" });
        text.push_str(part.as_ref());
    }
    text
}

/// A step's status, and its result in at most `limit` bytes. A step that never ran has one too.
fn result_of(step: &Step, limit: usize) -> (&'static str, String) {
    let Some(outcome) = step.outcome() else { return ("not run", "This call was not made.".into()) };
    let mut text = excerpt(&outcome.content, limit).into_owned();
    if let Some(structured) = outcome.structured_json.as_ref().filter(|json| text.len() + json.len() <= limit) {
        text = format!("{text}\n{structured}");
    }
    (status_name(outcome.status), text)
}

fn missing_servers(view: &View<'_>) -> String {
    let missing = view.toolbox.missing.iter();
    paragraphs(missing.map(|server| format!("The tools of {} cannot be used now: {}", server.name, server.reason)))
}
