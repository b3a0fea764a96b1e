//! Carries out each operation of the public API on whichever runtime can serve it.
//!
//! HTTP routes and MCP tools are thin layers over the [`Gateway`], so they check and answer alike.

mod admin;
mod audience;
mod errands;
mod events_url;
mod follow;
mod oversight;
mod peers;
mod runs;
mod sessions;
mod threads;

use std::time::Duration;

use cogwheel_api::{Caller, Problem, RunResult, wire};
use cogwheel_proto::v1;
use cogwheel_proto::v1::runtime_client::RuntimeClient;
use cogwheel_server::runtimes::Transport;
use cogwheel_server::{Drain, Runtimes};
use jiff::Timestamp;
use tonic::{Response, Status};

pub use self::events_url::RunPass;
pub use self::follow::EventStream;

/// One method for each operation. Each checks its request, and rides out the loss of a runtime.
#[derive(Debug, Clone)]
pub struct Gateway {
    runtimes: Runtimes,
    drain: Drain,
}

impl Gateway {
    /// Whatever still waits when `drain` is about to expire is answered then, instead of being cut off.
    pub fn new(runtimes: Runtimes, drain: Drain) -> Self {
        Self { runtimes, drain }
    }

    pub fn runtimes(&self) -> &Runtimes {
        &self.runtimes
    }

    async fn call<Q: Clone, R, F>(
        &self,
        request: Q,
        rpc: impl Fn(RuntimeClient<Transport>, Q) -> F,
    ) -> Result<R, Problem>
    where
        F: Future<Output = Result<Response<R>, Status>>,
    {
        self.call_holding(self.runtimes.hold(), request, rpc).await
    }

    async fn call_holding<Q: Clone, R, F>(
        &self,
        hold: Duration,
        request: Q,
        rpc: impl Fn(RuntimeClient<Transport>, Q) -> F,
    ) -> Result<R, Problem>
    where
        F: Future<Output = Result<Response<R>, Status>>,
    {
        self.until_drained(self.runtimes.call_holding(hold, |link| rpc(link.runtime(), request.clone()))).await
    }

    async fn until_drained<R>(&self, call: impl Future<Output = Result<R, Problem>>) -> Result<R, Problem> {
        tokio::select! {
            biased;
            reply = call => reply,
            () = self.drain.expiring() => Err(Problem::shutting_down()),
        }
    }

    fn events_url(&self, caller: &Caller, run_id: &str) -> String {
        RunPass::new(caller, run_id, Timestamp::now()).url(self.runtimes.cluster_token())
    }

    fn present(&self, caller: &Caller, run: v1::RunResult) -> Result<RunResult, Problem> {
        let events_url = self.events_url(caller, &run.run_id);
        wire::result(run, events_url)
    }
}
