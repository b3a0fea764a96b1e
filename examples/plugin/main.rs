//! A runtime with a plugin of its own. It takes the place, and the flags, of `cogwheel serve runtime`:
//!
//! ```sh
//! cargo run --example plugin -- --listen 127.0.0.1:7701 --database sqlite:cogwheel.db
//! ```

mod promises;

use clap::Parser;
use cogwheel_server::telemetry::{self, LogFormat};

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    runtime: cogwheel_runtime::Config,
}

#[tokio::main]
async fn main() -> anyhow::Result<()> {
    telemetry::init(LogFormat::default(), "info");
    Ok(cogwheel_runtime::run_with_plugins(Flags::parse().runtime, &[&promises::Promises]).await?)
}
