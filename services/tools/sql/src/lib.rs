//! An MCP server for read-only SQL on SQLite or Postgres.

mod config;
mod database;
mod postgres;
mod rows;
mod schema;
mod sqlite;
#[cfg(test)]
mod tests;
mod tools;
mod transport;

pub use cogwheel_server::StartError as Error;
pub use config::Config;

use crate::{database::Database, tools::SqlTools};

/// Serves until standard input closes or, with `--listen`, until a signal has drained the server.
pub async fn run(config: Config) -> Result<(), Error> {
    let tools = SqlTools::new(Database::open(config.database.expose(), config.limits()).await?);
    let Some(listen) = &config.listen else { return transport::serve_stdio(tools).await };

    let listener = cogwheel_server::bind(listen).await?;
    let address = listener.local_addr().map_err(|error| Error(format!("cannot listen on {listen}: {error}")))?;
    let access = transport::access(address, config.token.as_ref())?;
    let drain = config.drain.on_signals(cogwheel_server::drain::DEFAULT_TIMEOUT)?;
    tracing::info!("serving the SQL tools at http://{address}/mcp");
    transport::serve_http(tools, listener, access, drain).await;
    Ok(())
}
