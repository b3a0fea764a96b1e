//! An MCP server for files and a sandboxed shell.

mod changes;
mod config;
mod erase;
mod files;
mod folder;
mod grep;
mod instructions;
mod listing;
mod patch;
mod shell;
#[cfg(test)]
mod tests;
mod text;
mod tools;
mod walk;

pub use cogwheel_tool_host::Error;
pub use config::Config;
pub use shell::supervise;

use crate::{shell::Supervisor, tools::WorkspaceTools};

/// What a tool answers. An error is for the model to read, so it names the cause and the remedy.
type Outcome<T = String> = Result<T, String>;

/// Serves until standard input closes or, with `--listen`, until a signal has drained the server.
///
/// For each shell command it starts this program again with `supervisor_args`, which must lead to [`supervise`].
pub async fn run(config: Config, supervisor_args: &'static [&'static str]) -> Result<(), Error> {
    let tools = WorkspaceTools::new(&config, Supervisor { args: supervisor_args })?;
    config.host.serve("workspace", tools).await
}
