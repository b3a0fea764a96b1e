//! The `cogwheel` command line: it starts the services, and is a client of their HTTP API.

mod bridge;
mod cli;
mod client;
mod commands;
mod dev;
mod exit;
mod terminal;

use std::process::ExitCode;

use anyhow::Context;
use clap::Parser;

use crate::cli::Cli;
use crate::exit::Exit;

#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    run(Cli::parse()).unwrap_or_else(|error| Exit::report(&error)).into()
}

fn run(cli: Cli) -> anyhow::Result<Exit> {
    let runtime = tokio::runtime::Runtime::new().context("cannot start threads")?;
    let outcome = runtime.block_on(cli.run());
    runtime.block_on(cogwheel_server::trace::flush());
    // Dropping the runtime would wait for its blocking threads, and one may be reading a terminal.
    runtime.shutdown_background();
    outcome
}
