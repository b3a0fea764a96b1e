//! The runtime's settings.

use std::path::PathBuf;
use std::time::Duration;

use clap::value_parser;
use cogwheel_proto::journal::Consent;
use cogwheel_resources::Spec;
use cogwheel_server::{
    ClusterTokenArgs, DrainArgs, MemoryArgs, Reach, ReachArgs, Secret, ServerTlsArgs, ThrottleArgs, parse_seconds,
};
use tokio::sync::mpsc;
use url::Url;

#[derive(Clone, Debug, clap::Args)]
pub struct Config {
    /// Where to serve gRPC, /healthz, /readyz and /metrics
    #[arg(long, env = "COGWHEEL_LISTEN", value_name = "ADDR", default_value = "127.0.0.1:7701")]
    pub listen: String,

    /// postgres://USER:PASSWORD@HOST/NAME, or sqlite:PATH for a single runtime
    #[arg(
        long,
        env = "COGWHEEL_DATABASE",
        value_name = "URL",
        hide_env_values = true,
        required_unless_present = "database_file"
    )]
    pub database: Option<Secret>,

    /// A file that holds that URL, and is read again for each new connection. It wins over --database
    #[arg(long, env = "COGWHEEL_DATABASE_FILE", value_name = "FILE", hide_env_values = true)]
    pub database_file: Option<PathBuf>,

    /// The address at which other runtimes reach this one [default: the one it listens on]
    #[arg(long, env = "COGWHEEL_ADVERTISE", value_name = "ADDR")]
    pub advertise: Option<String>,

    /// Encrypts stored resources, but not conversations: 32 characters or more. In a comma list the first seals, and
    /// all open
    #[arg(long, env = "COGWHEEL_SEALING_KEY", value_name = "KEY", hide_env_values = true)]
    pub sealing_key: Option<Secret>,

    /// Let a Model name a folder of this machine. Every namespace's admins can then make the runtime read files
    #[arg(long, env = "COGWHEEL_ALLOW_MODEL_FOLDERS", value_parser = clap::builder::BoolishValueParser::new())]
    pub allow_model_folders: bool,

    /// The namespaces whose Models may use this runtime's cloud identity (`auth`), as a comma list, or * [default: none]
    #[arg(long, env = "COGWHEEL_IDENTITY_NAMESPACES", value_name = "NAMESPACE", value_delimiter = ',')]
    pub identity_namespaces: Vec<String>,

    /// Refuse a ToolServer with a longer time-out than this. Give it the proxies' value, which cuts such calls short
    #[arg(long, env = "COGWHEEL_MAX_TOOL_SECONDS", value_name = "SECONDS")]
    pub max_tool_seconds: Option<u32>,

    #[command(flatten)]
    pub cluster_token: ClusterTokenArgs,

    #[command(flatten)]
    pub tls: ServerTlsArgs,

    #[command(flatten)]
    pub reach: ReachArgs,

    #[command(flatten)]
    pub memory: MemoryArgs,

    #[command(flatten)]
    pub throttle: ThrottleArgs,

    #[command(flatten)]
    pub tuning: Tuning,

    #[command(flatten)]
    pub drain: DrainArgs,
}

#[derive(Clone, Debug, clap::Args)]
pub struct Tuning {
    /// How many messages may wait in one thread. More are refused with 429
    #[arg(long, env = "COGWHEEL_MAX_QUEUED", value_name = "N", default_value_t = Self::default().max_queued, value_parser = value_parser!(u32).range(1..))]
    pub max_queued: u32,

    /// How many runs one runtime works on at once. More wait in the database
    #[arg(long, env = "COGWHEEL_MAX_RUNS", value_name = "N", default_value_t = Self::default().max_runs, value_parser = value_parser!(u32).range(1..))]
    pub max_runs: u32,

    /// How many of those may belong to one namespace, even if no other needs them [default: all]
    #[arg(long, env = "COGWHEEL_MAX_RUNS_PER_NAMESPACE", value_name = "N", value_parser = value_parser!(u32).range(1..))]
    pub max_runs_per_namespace: Option<u32>,

    /// How long a silent runtime keeps its threads. A silent proxy keeps its calls twice as long
    #[arg(long, env = "COGWHEEL_LEASE", value_name = "SECONDS", default_value = "5", value_parser = parse_lease)]
    pub lease: Duration,

    /// Remove runs that ended longer ago than this, such as 30d or 12h [default: keep them]
    #[arg(long, env = "COGWHEEL_RETENTION", value_name = "DURATION", value_parser = parse_age)]
    pub retention: Option<Duration>,

    /// How many Postgres connections one runtime may open, besides one for its lease
    #[arg(long, env = "COGWHEEL_DATABASE_CONNECTIONS", value_name = "N", default_value_t = Self::default().database_connections, value_parser = value_parser!(u16).range(1..))]
    pub database_connections: u16,

    /// Where browsers reach the frontend, such as https://agents.example.com. Links to sign in to tool servers start with it
    #[arg(long, env = "COGWHEEL_PUBLIC_URL", value_name = "URL", hide_env_values = true, value_parser = parse_origin)]
    pub public_url: Option<String>,

    /// Hears of each sign-in that a user with a login of their own is asked for, so that `dev` can open its link.
    #[arg(skip)]
    pub consents: Option<mpsc::Sender<Consent>>,

    /// The proxies' limit, if it is known. It is no flag here, because in `dev` the flag is the proxy's.
    #[arg(skip)]
    pub max_tool_seconds: Option<u32>,

    /// Where resources may lead. `dev` has one tenant, and no such flags.
    #[arg(skip)]
    pub reach: Reach,

    /// The bytes of memory that the process may use.
    #[arg(skip = Self::default().memory)]
    pub memory: usize,

    /// Whether a heavy step gets a thread of its own. It must not if the clock is the async worker's own.
    #[arg(skip = true)]
    pub moves_heavy_steps: bool,
}

impl Default for Tuning {
    fn default() -> Self {
        Self {
            max_queued: 100,
            max_runs: 10_000,
            max_runs_per_namespace: None,
            lease: Duration::from_secs(5),
            retention: None,
            database_connections: 12,
            public_url: None,
            consents: None,
            max_tool_seconds: None,
            reach: Reach::default(),
            memory: cogwheel_server::memory_limit(),
            moves_heavy_steps: true,
        }
    }
}

impl Tuning {
    pub(crate) fn runs_per_namespace(&self) -> u32 {
        self.max_runs_per_namespace.unwrap_or(self.max_runs)
    }

    /// Longer than a runtime's, because giving up a proxy makes its calls `unknown`, while a takeover costs little.
    pub(crate) fn proxy_lease(&self) -> Duration {
        self.lease * 2
    }
}

/// What resources may ask of the machines that Cogwheel runs on.
#[derive(Clone, Debug, Default)]
pub struct Trust {
    /// Whether programs and model folders may be named through the API, and not only in `dev`'s files.
    pub host_access_from_api: bool,
    pub model_folders: bool,
    /// Those that may use the runtime's own cloud identity. `*` stands for all.
    pub identity_namespaces: Vec<String>,
}

impl Trust {
    pub(crate) fn objection_to_identity(&self, namespace: &str, spec: &Spec) -> Option<String> {
        let Spec::Model(model) = spec else { return None };
        let is_allowed = self.identity_namespaces.iter().any(|allowed| ["*", namespace].contains(&allowed.trim()));
        (model.auth.is_some() && !is_allowed).then(|| {
            format!(
                "the namespace {namespace} may not use the runtime's identity (`auth`): set apiKey instead, or have it \
                 added to --identity-namespaces (tenants.identityNamespaces in the chart)"
            )
        })
    }
}

fn parse_origin(text: &str) -> Result<String, String> {
    let is_bare = |url: &Url| matches!(url.scheme(), "http" | "https") && url.path() == "/" && url.query().is_none();
    let origin = Url::parse(text).ok().filter(is_bare).map(|url| url.origin().ascii_serialization());
    origin.ok_or_else(|| "give a scheme and a host without a path, such as https://agents.example.com".into())
}

fn parse_lease(text: &str) -> Result<Duration, String> {
    let lease = parse_seconds(text).map_err(|error| error.to_string())?;
    (1..=600).contains(&lease.as_secs()).then_some(lease).ok_or_else(|| "give from 1 to 600 seconds".into())
}

fn parse_age(text: &str) -> Result<Duration, String> {
    let days_are_24_hours = jiff::SpanRelativeTo::days_are_24_hours();
    let age = text.to_lowercase().parse::<jiff::Span>().and_then(|span| span.to_duration(days_are_24_hours)).ok();
    let age = age.filter(|age| age.as_secs() >= 1).map(|age| age.unsigned_abs());
    age.ok_or_else(|| "give a number with its unit, such as 30d, 12h or 90m".into())
}
