//! Decides what a run does next, without any I/O.
//!
//! [`Engine::step`] takes a thread's state and what happened, and gives a journal entry and commands. The runtime
//! commits the entry, and only then runs the commands. After a crash it folds the journal into a [`Thread`] and
//! steps it with [`Input::Resume`].

mod answers;
mod approvals;
mod calls;
mod compaction;
mod engine;
pub mod graph;
mod inference;
mod message;
mod nodes;
mod plan;
pub mod plugin;
pub mod plugins;
mod problems;
mod prompts;
mod reading;
mod schema;
mod small;
pub mod state;
pub mod stream;
mod tables;
mod text;
pub mod toolbox;
mod transition;
mod version;
mod wording;

#[cfg(test)]
mod tests;

pub use calls::{CallId, InvalidCallId};
pub use engine::{Command, Decision, Engine, Env, FileSource, Input, ModelCall, ToolCall};
pub use inference::TextFilter;
pub use message::{OutputSchema, UserMessage};
pub use state::Thread;
pub use version::{JOURNAL_VERSION, version_needed};

/// So that the manual's example is compiled and run.
#[cfg(doctest)]
#[doc = include_str!("../../../docs/plugins.md")]
struct Manual;
