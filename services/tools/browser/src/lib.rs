//! An MCP server for a browser whose steps are verified.
//!
//! From the outside in: [`tools`] reads a call, [`sessions`] finds its thread's [`session`], which takes the step in a
//! [`context`] of the one [`browser`], over [`cdp`]. What was read is judged in [`page`], which does no I/O.

mod browser;
mod cdp;
mod config;
mod context;
mod failure;
mod http;
mod network;
mod page;
mod session;
mod sessions;
#[cfg(test)]
mod tests;
mod text;
mod tools;

pub use cogwheel_server::StartError as Error;
pub use config::Config;

/// Serves until standard input closes or, with `--listen`, until a signal has drained the server.
pub async fn run(config: Config) -> Result<(), Error> {
    let sessions = sessions::Sessions::new(config.settings()?);
    let served = config.host.serve("browser", tools::BrowserTools::new(sessions.clone())).await;
    sessions.close_all();
    served
}
