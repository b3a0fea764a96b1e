//! The proxy's flags.

use std::num::NonZeroU32;
use std::time::Duration;

use clap::builder::BoolishValueParser;
use cogwheel_server::{AccessArgs, ClusterTokenArgs, DrainArgs, MemoryArgs, ReachArgs, RuntimeArgs, ThrottleArgs};

const DEFAULT_MAX_TOOL_SECONDS: NonZeroU32 = NonZeroU32::new(3600).unwrap();
const DEFAULT_MAX_TOOL_CALLS: NonZeroU32 = NonZeroU32::new(1024).unwrap();
/// Time for the last call of a drain to be granted and reported.
const DRAIN_MARGIN: Duration = Duration::from_secs(10);

/// The flags of `cogwheel serve mcp-proxy`.
#[derive(Debug, Clone, clap::Args)]
#[group(skip)]
pub struct Config {
    /// Where to serve /mcp, /healthz, /readyz and /metrics
    #[arg(long, env = "COGWHEEL_LISTEN", value_name = "ADDR")]
    pub listen: String,

    /// Start tool servers that are given as `command` or `builtin`. The admins of every namespace can then run any
    /// program here and read the cluster token, which makes them root over all namespaces
    #[arg(long, env = "COGWHEEL_ALLOW_COMMANDS", value_parser = BoolishValueParser::new())]
    pub allow_commands: bool,

    #[command(flatten)]
    pub tools: ToolArgs,

    #[command(flatten)]
    pub reach: ReachArgs,

    #[command(flatten)]
    pub runtimes: RuntimeArgs,

    #[command(flatten)]
    pub cluster_token: ClusterTokenArgs,

    #[command(flatten)]
    pub access: AccessArgs,

    #[command(flatten)]
    pub memory: MemoryArgs,

    #[command(flatten)]
    pub throttle: ThrottleArgs,

    #[command(flatten)]
    pub drain: DrainArgs,
}

/// The proxy's own flags, which `cogwheel dev` takes too.
#[derive(Debug, Clone, clap::Args)]
pub struct ToolArgs {
    /// The longest that any tool call may take, whatever its policy says. A drain waits this long for calls
    #[arg(long, env = "COGWHEEL_MAX_TOOL_SECONDS", value_name = "SECONDS", default_value_t = DEFAULT_MAX_TOOL_SECONDS)]
    pub max_tool_seconds: NonZeroU32,

    /// How many tool calls this proxy runs at once for agents, and as many again for MCP clients. When one namespace
    /// has them all, others get up to a quarter more. A call counts while it is open at its server, even if it waits
    /// for an answer
    #[arg(long, env = "COGWHEEL_MAX_TOOL_CALLS", value_name = "COUNT", default_value_t = DEFAULT_MAX_TOOL_CALLS)]
    pub max_tool_calls: NonZeroU32,
}

impl Default for ToolArgs {
    fn default() -> Self {
        Self { max_tool_seconds: DEFAULT_MAX_TOOL_SECONDS, max_tool_calls: DEFAULT_MAX_TOOL_CALLS }
    }
}

impl ToolArgs {
    pub(crate) fn max_tool_time(&self) -> Duration {
        Duration::from_secs(self.max_tool_seconds.get().into())
    }

    /// Long enough for every call to end by itself.
    pub(crate) fn drain_timeout(&self) -> Duration {
        self.max_tool_time() + DRAIN_MARGIN
    }
}
