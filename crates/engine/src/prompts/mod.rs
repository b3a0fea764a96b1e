//! What models are asked. Whatever changes least comes first, so that a provider can cache the prefix.

mod agent;
mod compactor;
pub(crate) mod conversation;
mod director;
mod files;
mod interpreter;
mod reviewer;
mod step;
pub(crate) mod tools;
mod transcript;

use cogwheel_api::events::ToolStatus;

pub(crate) use agent::agent;
pub(crate) use compactor::compactor;
pub(crate) use director::{Plans, director};
pub(crate) use files::Shown;
pub(crate) use interpreter::interpreter;
pub(crate) use reviewer::reviewer;
pub(crate) use step::step;

use crate::content::pages::{Text, first_page};
pub(crate) use crate::content::text::paragraphs;
use crate::content::text::{add_paragraph, excerpt};
use crate::layout::Layout;
use crate::plugin::View;
use crate::state::{Budget, Run, Step, Turn};
use crate::toolbox::ServerInstructions;

/// For every model whose words a user reads.
const DISCRETION: &str =
    "The user is not to see how you work: name no tool, and quote no error and no note that is meant for staff.";
/// For wherever an answer counts only with `unable`.
const ADMIT: &str = r#"reply {"response": "TEXT", "unable": true} and nothing else. The text tells the user, in their language and in your usual voice, what was done and what was not."#;

/// How much of each result a request shows.
#[derive(Clone, Copy)]
pub(crate) struct Detail {
    limit: usize,
    /// Whether the model can ask for the rest.
    pageable: bool,
}

/// The user's message, followed by each text file in at most `limit` bytes.
pub(crate) fn with_attached_text(turn: &Turn, limit: usize, pageable: bool) -> String {
    let files = (1..).zip(&turn.attachments).filter_map(|(number, file)| {
        let text = first_page(file.text.as_ref()?, limit, pageable.then_some(Text::Attachment(number)));
        Some(format!("The attached file {:?}:\n{text}", file.name))
    });
    let mut text = paragraphs([&turn.text]);
    files.for_each(|file| add_paragraph(&mut text, &file));
    text
}

/// The agent's prompt, what the message adds to it, and what tool servers do, in that order.
pub(crate) fn standing_instructions(view: &View<'_>) -> String {
    let budget = view.budget();
    let briefing = excerpt(view.run.briefing.as_deref().unwrap_or_default(), budget.briefing_limit());
    let each = budget.share(view.toolbox.instructions.len());
    let of_servers = view.toolbox.instructions.iter().map(|ServerInstructions { server, text }| {
        format!("The server of the tools {server}__* says this about using them:\n{}", excerpt(text, each))
    });
    paragraphs([&view.run.agent.prompt, view.run.instructions(), &briefing, &paragraphs(of_servers)])
}

/// A step's status and its result. A step that never ran has them too.
fn result_of(step: &Step, Detail { limit, pageable }: Detail) -> (&'static str, String) {
    let (Some(call), Some(outcome)) = (&step.call, step.outcome()) else {
        return ("not run", "This call was not made.".into());
    };
    let text = first_page(outcome.reading(), limit, pageable.then_some(Text::Call(call.number)));
    (ToolStatus::from(outcome.status).into(), text.into_owned())
}

pub(crate) fn missing_servers(view: &View<'_>) -> String {
    let missing = view.toolbox.missing.iter();
    paragraphs(missing.map(|server| format!("The tools of {} cannot be used now: {}", server.name, server.reason)))
}

/// What to tell the model that answers, if the message has an `output_schema`.
pub(crate) fn output_instruction(run: &Run, what: &str) -> String {
    let schema = run.extras.output_schema_json.as_ref();
    schema
        .map(|schema| format!("{what} must be JSON that matches this schema, and nothing else: {schema}"))
        .unwrap_or_default()
}
