//! What models are asked. Whatever changes least comes first, so that a provider can cache the prefix.

mod agent;
mod budget;
mod compactor;
mod conversation;
mod director;
mod examples;
mod interpreter;
mod reviewer;
mod tools;
mod transcript;

use cogwheel_chat::Request;

pub(crate) use agent::agent;
pub(crate) use budget::{BYTES_PER_TOKEN, Budget, Layout};
pub(crate) use compactor::compactor;
pub(crate) use director::director;
pub(crate) use interpreter::interpreter;
pub(crate) use reviewer::reviewer;

use crate::FileSource;
use crate::plugin::View;
use crate::plugins::paging::{self, Text};
use crate::state::{Step, Turn};
use crate::stream::status_name;
use crate::text::excerpt;

#[derive(Default)]
pub(crate) struct Prompt {
    pub(crate) request: Request,
    pub(crate) files: Vec<FileSource>,
}

impl From<Request> for Prompt {
    fn from(request: Request) -> Self {
        Self { request, files: Vec::new() }
    }
}

/// How much of each result a request shows.
#[derive(Clone, Copy)]
struct Detail {
    limit: usize,
    /// Whether the model can ask for the rest.
    pageable: bool,
}

pub(crate) fn paragraphs<S: AsRef<str>>(parts: impl IntoIterator<Item = S>) -> String {
    let mut text = String::new();
    for part in parts.into_iter().filter(|part| !part.as_ref().trim().is_empty()) {
        text.push_str(if text.is_empty() { "" } else { "\n\n" });
        text.push_str(part.as_ref());
    }
    text
}

/// The user's message, followed by each text file in at most `limit` bytes.
pub(crate) fn with_attached_text(turn: &Turn, limit: usize, pageable: bool) -> String {
    let files = (1..).zip(&turn.attachments).filter_map(|(number, file)| {
        let text = paging::first_page(file.text.as_ref()?, limit, pageable.then_some(Text::Attachment(number)));
        Some(format!("The attached file {:?}:\n{text}", file.name))
    });
    paragraphs([turn.text.clone()].into_iter().chain(files))
}

/// The agent's prompt, what the message adds to it, and what tool servers do, in that order.
fn standing_instructions(view: &View<'_>) -> String {
    let briefing = excerpt(view.run.briefing.as_deref().unwrap_or_default(), Budget::now(view).briefing_limit());
    paragraphs([&view.run.agent.prompt, view.run.instructions(), &briefing])
}

/// A step's status and its result. A step that never ran has them too.
fn result_of(step: &Step, Detail { limit, pageable }: Detail) -> (&'static str, String) {
    let (Some(call), Some(outcome)) = (&step.call, step.outcome()) else {
        return ("not run", "This call was not made.".into());
    };
    let mut text =
        paging::first_page(&outcome.content, limit, pageable.then_some(Text::Call(call.number))).into_owned();
    if let Some(structured) = outcome.structured_json.as_ref().filter(|json| text.len() + json.len() <= limit) {
        text = format!("{text}\n{structured}");
    }
    (status_name(outcome.status), text)
}

fn missing_servers(view: &View<'_>) -> String {
    let missing = view.toolbox.missing.iter();
    paragraphs(missing.map(|server| format!("The tools of {} cannot be used now: {}", server.name, server.reason)))
}
