//! The flags of `cogwheel tools workspace`.

use std::{path::PathBuf, time::Duration};

use clap::value_parser;
use cogwheel_tool_host::HostArgs;

#[derive(Debug, Clone, clap::Args)]
#[group(id = "workspace")]
pub struct Config {
    /// The folder that the tools work in, and cannot leave
    #[arg(long, env = "COGWHEEL_ROOT", value_name = "DIR")]
    pub root: PathBuf,

    /// Create the root if it is missing
    #[arg(long, env = "COGWHEEL_CREATE_ROOT")]
    pub create_root: bool,

    /// Give each thread a folder of its own in the root, instead of sharing the root
    #[arg(long, env = "COGWHEEL_PER_THREAD")]
    pub per_thread: bool,

    /// Let commands use the network, with this machine's own ports
    #[arg(long, env = "COGWHEEL_ALLOW_NETWORK")]
    pub allow_network: bool,

    /// Let commands read and run what is under this path, such as a toolchain. Repeat it, or give a comma list
    #[arg(long, env = "COGWHEEL_ALLOW_READ", value_name = "PATH", value_delimiter = ',')]
    pub allow_read: Vec<PathBuf>,

    /// Give commands this variable of the server's environment. Repeat it, or give a comma list
    #[arg(long, env = "COGWHEEL_PASS_ENV", value_name = "NAME", value_delimiter = ',')]
    pub pass_env: Vec<String>,

    /// How long a command may take, unless the call asks for another time
    #[arg(long, env = "COGWHEEL_COMMAND_TIMEOUT", value_name = "SECONDS", default_value = "30", value_parser = timeout)]
    pub command_timeout: Duration,

    /// The longest time that a call may ask for
    #[arg(long, env = "COGWHEEL_MAX_COMMAND_TIMEOUT", value_name = "SECONDS", default_value = "240")]
    #[arg(value_parser = timeout)]
    pub max_command_timeout: Duration,

    /// The most bytes of a command's output that are kept: its start and its end
    #[arg(long, env = "COGWHEEL_MAX_OUTPUT", value_name = "BYTES", default_value_t = 20_000)]
    #[arg(value_parser = value_parser!(u32).range(100..=1 << 18))]
    pub max_output: u32,

    /// The most memory that a command's processes may hold together
    #[arg(long, env = "COGWHEEL_MAX_MEMORY", value_name = "MIB", default_value_t = 2048)]
    #[arg(value_parser = value_parser!(u32).range(16..))]
    pub max_memory: u32,

    /// The most processes and threads that a command may have at once
    #[arg(long, env = "COGWHEEL_MAX_PROCESSES", value_name = "N", default_value_t = 512)]
    #[arg(value_parser = value_parser!(u32).range(1..=100_000))]
    pub max_processes: u32,

    /// The most commands that run at once
    #[arg(long, env = "COGWHEEL_MAX_COMMANDS", value_name = "N", default_value_t = 16)]
    #[arg(value_parser = value_parser!(u32).range(1..=10_000))]
    pub max_commands: u32,

    #[command(flatten)]
    pub host: HostArgs,
}

fn timeout(text: &str) -> Result<Duration, String> {
    let allowed = Duration::from_millis(1)..=Duration::from_secs(86_400);
    let seconds = cogwheel_server::parse_seconds(text).ok().filter(|seconds| allowed.contains(seconds));
    seconds.ok_or_else(|| "expected a number of seconds from 0.001 to 86400".to_owned())
}
