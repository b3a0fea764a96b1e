//! Tool servers' tools, offered to MCP clients. These calls need no grant and no runtime.

use std::sync::Arc;
use std::time::Duration;

use cogwheel_proto::v1::{CallStatus, Caller};
use cogwheel_server::Drain;
use futures::future::join_all;
use rmcp::ErrorData;
use rmcp::model::{CallToolResult, ContentBlock, JsonObject, ServerResult, Tool};
use tokio::sync::Semaphore;
use tokio::time::{sleep, timeout};
use uuid::Uuid;

use crate::catalogue::{Catalogue, Provenance, Server};
use crate::executor::Outcome;
use crate::metrics::{CallMeter, Origin};
use crate::render;
use crate::upstream::Failure;

/// Joins a server's name, which has no underscore, to a tool's.
pub(super) const SEPARATOR: &str = "__";
/// An `apply` can return just before its catalogue gets here.
const CATALOGUE_LAG: Duration = Duration::from_millis(500);

pub(super) struct Exposed {
    catalogue: Arc<Catalogue>,
    slots: Semaphore,
    drain: Drain,
}

impl Exposed {
    pub(super) fn new(catalogue: Arc<Catalogue>, max_calls: usize, drain: Drain) -> Self {
        Self { catalogue, slots: Semaphore::new(max_calls), drain }
    }

    pub(super) async fn server(&self, namespace: &str, name: &str) -> Option<Arc<Server>> {
        let find = || self.catalogue.server(namespace, name).filter(|server| server.is_exposed());
        if let found @ Some(_) = find() {
            return found;
        }
        let _ = timeout(CATALOGUE_LAG, self.catalogue.changes().wait_for(|()| find().is_some())).await;
        find()
    }

    /// A namespace's tools, as `server__tool`. A server that is down contributes its last good list.
    pub(super) async fn all_tools(&self, namespace: &str) -> Vec<Tool> {
        let mut servers = self.catalogue.servers_in(namespace);
        servers.retain(|server| server.is_exposed());
        let lists = join_all(servers.iter().map(async |server| {
            let mut tools = Self::tools_of(server).await.unwrap_or_default();
            for tool in &mut tools {
                tool.name = format!("{}{SEPARATOR}{}", server.name(), tool.name).into();
            }
            tools
        }));
        lists.await.into_iter().flatten().collect()
    }

    /// An outage must not look like a server without tools.
    pub(super) async fn tools_of(server: &Server) -> Result<Vec<Tool>, ErrorData> {
        let offer = server.first_offer().await;
        match &offer.error {
            Some(error) if offer.tools.is_empty() => {
                Err(ErrorData::internal_error(format!("The tool server cannot be used: {error}"), None))
            }
            _ => Ok(offer.tools.iter().filter(|tool| server.exposes(&tool.name)).cloned().collect()),
        }
    }

    /// `None` if the caller is offered no such tool.
    pub(super) async fn call(
        &self,
        caller: &Caller,
        server: &str,
        tool: &str,
        arguments: JsonObject,
    ) -> Option<Result<CallToolResult, ErrorData>> {
        let offer = self.server(&caller.namespace, server).await?.first_offer().await;
        // Looked up again, because the policy may have changed during that wait.
        let server = self.catalogue.server(&caller.namespace, server).filter(|server| server.exposes(tool))?;
        // Only listed names pass, or another spelling that the server accepts would get round a rule.
        if offer.tools.binary_search_by(|listed| (*listed.name).cmp(tool)).is_err() {
            let error = offer.error.clone().filter(|_| offer.tools.is_empty())?;
            return Some(Ok(as_result(render::from_failure(&Failure::NotRun(error)))));
        }
        let Ok(_slot) = self.slots.try_acquire() else {
            let full = Failure::NotRun("the proxy has too many calls running; try again shortly".to_owned());
            return Some(Ok(as_result(render::from_failure(&full))));
        };

        let call_id = Uuid::now_v7().to_string();
        let user = if caller.end_user.is_empty() { &caller.name } else { &caller.end_user };
        let limit = self.catalogue.timeout(&server, tool);
        let meter = CallMeter::start(Origin::Client);
        let reply = tokio::select! {
            biased;
            reply = server.call(tool, arguments, Provenance { call_id: &call_id, thread: None, user }) => reply,
            () = sleep(limit) => return Some(Ok(as_result(Outcome::timed_out(limit)))),
            () = self.drain.expiring() => Err(Failure::Unknown("the proxy had to stop".to_owned())),
        };
        let (status, result) = match reply {
            Ok(ServerResult::CallToolResult(result)) if result.is_error == Some(true) => {
                (CallStatus::Error, Ok(result))
            }
            Ok(ServerResult::CallToolResult(result)) => (CallStatus::Ok, Ok(result)),
            Err(Failure::Answered(error)) => (CallStatus::Error, Err(error)),
            other => {
                let outcome = render::outcome(other);
                (outcome.status, Ok(as_result(outcome)))
            }
        };
        meter.finish(status);
        Some(result)
    }
}

fn as_result(outcome: Outcome) -> CallToolResult {
    let mut result = CallToolResult::success(vec![ContentBlock::text(outcome.content)]);
    result.is_error = Some(outcome.status != CallStatus::Ok);
    result.structured_content = outcome.structured_json.and_then(|json| serde_json::from_str(&json).ok());
    result
}
