//! The MCP proxy faces two ways. It runs the runtime's tool calls on MCP servers, so that a call outlives the runtime
//! that asked for it. And it is an MCP server itself, which offers the agents and the exposed tools.
//!
//! ```text
//! runtimes -- link -- executor --+
//!                                +-- catalogue -- upstream -- tool servers
//! MCP clients ------- endpoint --+
//! ```

mod account;
mod catalogue;
mod config;
mod dense;
mod elicitation;
mod endpoint;
pub mod executor;
mod fairness;
mod files;
mod forget;
mod link;
mod meta;
mod metrics;
mod render;
mod rules;
#[cfg(test)]
mod tests;
mod upstream;

use std::convert::Infallible;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use axum::middleware::from_fn;
use cogwheel_gateway::Gateway;
use cogwheel_server::{Access, Drain, Reach, Runtimes, StartError, health};
use tokio_util::task::AbortOnDropHandle;

use self::catalogue::Catalogue;
pub use self::config::{Config, ToolArgs};
use self::endpoint::{Endpoint, Slots};
pub use self::fairness::Budgets;
use self::link::Links;
pub use self::upstream::Programs;

/// How long tool servers get to end their sessions in order.
const CLOSE_TIMEOUT: Duration = Duration::from_secs(3);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Start(#[from] StartError),
    #[error("the drain ended before every tool call's result was committed; the runtime will record those as unknown")]
    Undrained,
}

/// Serves until SIGTERM or SIGINT, and then drains.
pub async fn run(config: Config) -> Result<(), Error> {
    config.throttle.apply();
    let token = config.cluster_token.token()?;
    let access = config.access.with_tokens()?;
    let programs = if config.allow_commands { Programs::allowed()? } else { Programs::Refused };
    let drain = config.drain.on_signals(config.tools.drain_timeout())?;
    let listener = cogwheel_server::bind(&config.listen).await?;
    if let Ok(address) = listener.local_addr() {
        tracing::info!(%address, "the MCP proxy is listening");
    }

    let runtimes = config.runtimes.runtime.iter().map(ToString::to_string);
    let reach = config.reach.reach(runtimes.chain(listener.local_addr().map(|bound| bound.to_string())))?;
    let (runtimes, memory) = (config.runtimes.connect(token), config.memory.bytes());
    access.start_vouching(runtimes.clone(), drain.clone());
    let proxy = McpProxy::start(&config.tools, programs, reach, runtimes, access, drain.clone(), memory);
    let router = proxy.router().layer(from_fn(health::measure)).merge(health::routes(proxy.readiness()));
    // The port stays open while calls drain, or a failed liveness probe would cut them short, and no client could
    // answer or cancel its call.
    let mut drained = Ok(());
    cogwheel_server::serve(listener, router, &drain, async { drained = proxy.drained().await }).await;
    proxy.close().await;
    drained
}

/// A running proxy, less its port. Dropping it abandons its calls and kills its children.
pub struct McpProxy {
    catalogue: Arc<Catalogue>,
    links: Arc<Links>,
    slots: Slots,
    router: Router,
    drain: Drain,
    maintenance: AbortOnDropHandle<Infallible>,
}

impl McpProxy {
    /// Starts attaching to the runtimes. None need be up yet. `memory` is how many bytes the process may use.
    pub fn start(
        args: &ToolArgs,
        programs: Programs,
        reach: Reach,
        runtimes: Runtimes,
        access: Access,
        drain: Drain,
        memory: usize,
    ) -> Self {
        let budgets = Budgets::within(memory);
        let max_calls = args.max_tool_calls.get() as usize;
        let catalogue =
            Arc::new(Catalogue::new(programs, reach, args.max_tool_time(), budgets.replies.clone(), runtimes.clone()));
        let slots = Slots::new(max_calls);
        let endpoint = Endpoint {
            access,
            gateway: Gateway::new(runtimes.clone(), drain.clone()),
            catalogue: catalogue.clone(),
            drain: drain.clone(),
            hold: runtimes.hold(),
            slots: slots.clone(),
            budgets: budgets.clone(),
        };
        let links = Arc::new(Links::new(runtimes, catalogue.clone(), max_calls, budgets));
        let maintenance = AbortOnDropHandle::new(tokio::spawn(links.clone().maintain()));
        Self { catalogue, links, slots, router: endpoint.into_router(), drain, maintenance }
    }

    /// `/mcp`, `/mcp/NAME`, `/sse` and their metadata. They check their own callers.
    pub fn router(&self) -> Router {
        self.router.clone()
    }

    /// For `/readyz`. Once it has a catalogue, the proxy is ready with or without a runtime.
    pub fn readiness(&self) -> impl Fn() -> Result<(), String> + Clone + Send + Sync + use<> {
        let (drain, catalogue) = (self.drain.clone(), self.catalogue.clone());
        move || {
            drain.readiness()?;
            if catalogue.is_loaded() { Ok(()) } else { Err("no runtime has sent a catalogue yet".to_owned()) }
        }
    }

    /// Waits for the drain to begin, then takes no more calls from runtimes. Ends once every result is committed, and
    /// MCP clients' calls have ended.
    pub async fn drained(&self) -> Result<(), Error> {
        self.drain.draining().await;
        let running = self.slots.freed();
        tokio::select! {
            biased;
            () = self.links.executor.drain() => {}
            () = self.drain.expired() => return Err(Error::Undrained),
        }
        let clients_calls = async {
            running.await;
            self.slots.empty().await;
        };
        tokio::select! {
            () = clients_calls => Ok(()),
            () = self.drain.expiring() => Ok(()),
        }
    }

    /// Detaches from the runtimes, and ends the tool servers' sessions and processes.
    pub async fn close(self) {
        let Self { catalogue, links, maintenance, .. } = self;
        maintenance.abort();
        let _ = maintenance.await;
        drop(links);
        let _ = tokio::time::timeout(CLOSE_TIMEOUT, catalogue.close()).await;
    }
}
