//! Starts and stops the three services. They are the ones of a deployment, and speak the same gRPC.

use std::sync::Arc;
use std::time::Duration;

use clap::builder::BoolishValueParser;
use clap::{Args, Command, FromArgMatches};
use cogwheel_mcp_proxy::{McpProxy, Programs, ToolArgs};
use cogwheel_runtime::{Models, Running, Setup, Trust, Tuning};
use cogwheel_server::{
    Access, AccessArgs, Drain, DrainArgs, Runtimes, Secret, bind, drain, health, parse_seconds, serve,
};
use tokio::net::TcpListener;
use tokio::task::JoinHandle;

use super::ANY_LOOPBACK_PORT;
use super::data::DataFolder;
use crate::terminal;

#[derive(clap::Args)]
#[command(next_help_heading = "Service options")]
pub(super) struct ServiceArgs {
    #[command(flatten)]
    pub(super) access: AccessArgs,

    #[command(flatten)]
    frontend: cogwheel_frontend::Options,

    /// How long to hold a request while the runtime cannot serve it, before answering 503
    #[arg(long, env = "COGWHEEL_HOLD", value_name = "SECONDS", default_value = "30", value_parser = parse_seconds)]
    hold: Duration,

    #[command(flatten)]
    tools: ToolArgs,

    /// Always so in dev: it starts commands from -f and --mcp, and from the API if there are tokens
    #[arg(long = "allow-commands", env = "COGWHEEL_ALLOW_COMMANDS", value_parser = BoolishValueParser::new())]
    #[arg(hide = true)]
    _allow_commands: bool,

    #[command(flatten)]
    pub(super) runtime: Tuning,

    #[command(flatten)]
    memory: cogwheel_server::MemoryArgs,

    #[command(flatten)]
    throttle: cogwheel_server::ThrottleArgs,

    #[command(flatten)]
    drain: DrainArgs,
}

impl ServiceArgs {
    /// For a command that has none of these flags.
    pub(super) fn from_env() -> Result<Self, clap::Error> {
        Self::from_arg_matches(&Self::augment_args(Command::new("dev")).try_get_matches_from(["dev"])?)
    }

    /// If the port will ask for tokens, adds one with which this process can be its own client.
    pub(super) fn admit_self(&mut self) -> anyhow::Result<Option<Secret>> {
        if self.access.with_tokens_or_local()?.is_local() {
            return Ok(None);
        }
        let own = Secret::random()?;
        self.access.tokens =
            self.access.tokens.take().map(|tokens| Secret::new(format!("{},{}", tokens.expose(), own.expose())));
        Ok(Some(own))
    }
}

pub(super) struct Services {
    runtime: Running,
    runtime_drain: Drain,
    runtimes: Runtimes,
    proxy: McpProxy,
    router: axum::Router,
    /// For the frontend and the proxy.
    edge_drain: Drain,
    port: Option<JoinHandle<()>>,
}

impl Services {
    pub(super) async fn start(
        args: ServiceArgs,
        access: Access,
        data: &DataFolder,
        models: Arc<dyn Models>,
    ) -> anyhow::Result<Self> {
        args.throttle.apply();
        let timeout = args.drain.drain_timeout.unwrap_or(drain::DEFAULT_TIMEOUT);
        let edge_drain = Drain::manual(args.drain.drain_delay, timeout);
        let runtime_drain = Drain::manual(Duration::ZERO, timeout);
        let (cluster_token, programs) = (data.cluster_token()?, Programs::allowed()?);

        // The runtime gets half, and the other two a quarter each.
        let memory = args.memory.bytes() / 4;
        let listener = bind(ANY_LOOPBACK_PORT).await?;
        let address = listener.local_addr()?;
        // Without tokens every user of this machine is the admin, and must not get to act as the one who started us.
        let is_api_trusted = !access.is_local();
        let runtime = cogwheel_runtime::start(Setup {
            engine: Arc::default(),
            tls: None,
            listener,
            advertise: None,
            database: cogwheel_runtime::Source::Url(data.database_url()),
            cluster_token: cluster_token.clone(),
            sealing_keys: data.sealing_keys()?,
            trust: Trust {
                host_access_from_api: is_api_trusted,
                model_folders: true,
                identity_namespaces: vec!["*".into()],
            },
            models,
            tuning: Tuning { memory: 2 * memory, ..args.runtime },
            drain: runtime_drain.clone(),
        })
        .await?;

        let runtimes = Runtimes::new(vec![address.into()], cluster_token, args.hold);
        access.start_vouching(runtimes.clone(), edge_drain.clone());
        let proxy = McpProxy::start(
            &args.tools,
            programs,
            cogwheel_server::Reach::default(),
            runtimes.clone(),
            access.clone(),
            edge_drain.clone(),
            memory,
        );
        let proxy_routes = proxy.router().layer(axum::middleware::from_fn(health::measure));
        let router =
            cogwheel_frontend::router(runtimes.clone(), access.clone(), edge_drain.clone(), memory, &args.frontend)
                .merge(access.guard(proxy_routes.merge(health::routes(proxy.readiness()))));
        Ok(Self { runtime, runtime_drain, runtimes, proxy, router, edge_drain, port: None })
    }

    pub(super) fn runtimes(&self) -> &Runtimes {
        &self.runtimes
    }

    /// Opens the public port.
    pub(super) fn serve(&mut self, listener: TcpListener) {
        let (router, drain) = (self.router.clone(), self.edge_drain.clone());
        self.port = Some(tokio::spawn(async move { serve(listener, router, &drain, drain.draining()).await }));
    }

    /// The runtime goes last, because the others need it to commit results and to answer their last requests.
    pub(super) async fn stop(self) {
        self.edge_drain.begin();
        if let Err(error) = self.proxy.drained().await {
            terminal::warning(&error.to_string());
        }
        if let Some(port) = self.port {
            let _already_reported_if_it_panicked = port.await;
        }
        drop((self.router, self.runtimes));
        self.proxy.close().await;
        self.runtime_drain.begin();
        self.runtime.stopped().await;
    }
}
