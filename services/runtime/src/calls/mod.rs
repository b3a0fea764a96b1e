//! The runtime's side of a tool call: grants, results, and giving up on calls that nobody will finish.

mod proxies;

use std::sync::Arc;

use cogwheel_engine::CallId;
use cogwheel_proto::journal::{self, CallReported, Signal, signal};
use cogwheel_proto::v1::{self, GrantRequest, ReportRequest};
use cogwheel_store::{CallAttempt, Delivery, GRANT_DEADLINE, OverdueCall, ReplicaId, Reporter};
use prost::Message;

pub(crate) use proxies::Proxies;
pub use proxies::ProxyLink;

use crate::error::Result;
use crate::{Error, Replica};

impl Replica {
    /// Whether the proxy may run the call. A "no" is final.
    pub async fn grant(&self, request: GrantRequest) -> Result<bool> {
        self.ensure_connected()?;
        let (call, proxy) = identify(request.call, &request.proxy_id)?;
        Ok(self.store().grant(call, proxy, self.parts.tuning.proxy_lease()).await?)
    }

    /// Returns once the result is committed, or is no longer wanted.
    pub async fn report(self: &Arc<Self>, request: ReportRequest) -> Result<()> {
        self.ensure_connected()?;
        let status = match request.status() {
            v1::CallStatus::Unknown => journal::CallStatus::Unknown,
            v1::CallStatus::Ok => journal::CallStatus::Ok,
            v1::CallStatus::Error => journal::CallStatus::Error,
            v1::CallStatus::Denied => journal::CallStatus::Denied,
            v1::CallStatus::Cancelled => journal::CallStatus::Cancelled,
        };
        let (call, proxy) = identify(request.call, &request.proxy_id)?;
        let report = CallReported {
            structured_json: request.structured_json,
            state_command_json: request.state_command_json,
            ..reported(call, status, request.content)
        };
        // The owner can commit the result together with what follows from it, which saves the trip through the inbox.
        if self.owners.hand_report(call.run, report.clone()).await {
            return Ok(());
        }
        self.deliver(call, Reporter::Proxy(proxy), report).await
    }

    pub(crate) async fn give_up_overdue_calls(self: &Arc<Self>) -> Result<()> {
        for OverdueCall { call, proxy } in self.store().overdue_calls().await? {
            let report = match proxy {
                Some(_) => {
                    reported(call, journal::CallStatus::Unknown, "The MCP proxy that was running it is gone.".into())
                }
                None => {
                    let why = format!(
                        "The tool did not run: no MCP proxy took the call within {} s.",
                        GRANT_DEADLINE.as_secs()
                    );
                    reported(call, journal::CallStatus::Error, why)
                }
            };
            tracing::warn!(run = %call.run, call = call.number, why = report.content, "giving up a tool call");
            self.deliver(call, Reporter::Overdue(proxy), report).await?;
        }
        Ok(())
    }

    async fn deliver(self: &Arc<Self>, call: CallAttempt, from: Reporter, report: CallReported) -> Result<()> {
        let signal =
            Signal { run_id: call.run.into(), kind: Some(signal::Kind::Report(report)) }.encode_to_vec().into();
        if let Some(disturbed) = self.store().deliver(Delivery { call, from, signal }).await? {
            self.notify_owner(disturbed);
        }
        Ok(())
    }
}

fn reported(call: CallAttempt, status: journal::CallStatus, content: String) -> CallReported {
    CallReported {
        number: call.number,
        attempt: call.attempt,
        status: status.into(),
        content,
        structured_json: None,
        ..Default::default()
    }
}

fn identify(call: Option<v1::CallAttempt>, proxy_id: &str) -> Result<(CallAttempt, ReplicaId)> {
    let v1::CallAttempt { call_id, attempt } = call.unwrap_or_default();
    let CallId { run_id, number } =
        call_id.parse().map_err(|_| Error::invalid("That is not the id of a tool call."))?;
    Ok((CallAttempt { run: run_id, number, attempt }, proxies::parse_id(proxy_id)?))
}
