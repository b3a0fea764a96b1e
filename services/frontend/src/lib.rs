//! The frontend: the HTTP API and its event streams.
//!
//! It keeps no state, so any replica serves any request, and a client whose stream ends goes on at another.

mod a2a;
mod adapter;
mod agui;
mod browsers;
mod callback;
mod extract;
mod openai;
mod openapi;
mod parameters;
mod routes;
mod sse;

use std::time::Duration;

use axum::Router;
use axum::extract::{Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::Response;
use cogwheel_gateway::Gateway;
use cogwheel_server::access::SignInArgs;
use cogwheel_server::{
    Access, AccessArgs, Budget, ClusterTokenArgs, Drain, DrainArgs, MemoryArgs, RuntimeArgs, Runtimes, StartError,
    ThrottleArgs, bind, budget, drain, health, parse_seconds, serve, trace,
};

/// The flags of `cogwheel serve frontend`.
#[derive(Debug, Clone, clap::Args)]
pub struct Config {
    /// Where to serve the API, /healthz, /readyz and /metrics
    #[arg(long, env = "COGWHEEL_LISTEN", value_name = "ADDR")]
    pub listen: String,

    /// Refuse /metrics to requests that came through a reverse proxy, such as an ingress
    #[arg(long, env = "COGWHEEL_PRIVATE_METRICS")]
    pub private_metrics: bool,

    #[command(flatten)]
    pub options: Options,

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

/// The frontend's own flags, which `cogwheel dev` takes too.
#[derive(Debug, Clone, Default, clap::Args)]
#[group(id = "frontend")]
pub struct Options {
    /// How long a send waits for its answer if the request does not say
    #[arg(long, env = "COGWHEEL_SEND_WAIT", value_name = "SECONDS", default_value = "0", value_parser = parse_seconds)]
    pub send_wait: Duration,

    /// How long after its end an OpenAI run with `store: false` is erased, if its client may still need it
    #[arg(long, env = "COGWHEEL_KEEP_UNSTORED", value_name = "SECONDS", default_value = "600", value_parser = parse_seconds)]
    pub keep_unstored: Duration,

    #[command(flatten)]
    pub sign_in: SignInArgs,
}

#[derive(Debug, Clone)]
struct Api {
    gateway: Gateway,
    access: Access,
    drain: Drain,
    send_wait: Duration,
    keep_unstored: Duration,
}

/// Serves until a signal comes and the drain is over.
pub async fn run(config: Config) -> Result<(), StartError> {
    config.throttle.apply();
    let token = config.cluster_token.token()?;
    let access = config.access.with_tokens()?;
    let drain = config.drain.on_signals(drain::DEFAULT_TIMEOUT)?;
    let listener = bind(&config.listen).await?;
    let address = listener.local_addr().map_or(config.listen, |address| address.to_string());
    tracing::info!(%address, "the frontend is listening");

    // Readiness ignores the runtimes. If all frontends left the load balancer with them, none would hold requests.
    let ready = drain.clone();
    let runtimes = config.runtimes.connect(token);
    access.start_vouching(runtimes.clone(), drain.clone());
    let app = router(runtimes, access, drain.clone(), config.memory.bytes(), &config.options);
    let mut probes = health::routes(move || ready.readiness());
    if config.private_metrics {
        probes = probes.route_layer(axum::middleware::from_fn(health::keep_metrics_private));
    }
    serve(listener, app.merge(probes), &drain, drain.draining()).await;
    Ok(())
}

/// The API and the console, with a fallback for unknown paths and without the health routes.
///
/// `memory` is how many bytes the process may use.
pub fn router(runtimes: Runtimes, access: Access, drain: Drain, memory: usize, options: &Options) -> Router {
    let gateway = Gateway::new(runtimes, drain.clone());
    let console = cogwheel_console::router(gateway.clone(), access.clone(), drain.clone(), &options.sign_in);
    let api = Api {
        gateway,
        access: access.clone(),
        drain,
        send_wait: options.send_wait,
        keep_unstored: options.keep_unstored,
    };
    let routes = browsers::allow_origins(routes::all(api), &access).merge(console);
    access.guard(routes).layer(from_fn_with_state(Budget::within(memory), attend))
}

/// What every request passes, outermost first. It is one layer, because each layer clones all those within it.
async fn attend(budget: State<Budget>, request: Request, next: Next) -> Response {
    let kept = move |request| budget::keep(budget, request, next);
    let guided = move |request| cogwheel_console::guide_strays(request, kept);
    trace::requests::http(request, move |request| health::measured(request, guided)).await
}

#[cfg(test)]
mod tests;
