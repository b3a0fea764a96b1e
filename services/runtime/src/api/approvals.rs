//! The calls that wait for a person, and people's decisions about them.

use std::time::Duration;

use cogwheel_engine::CallId;
use cogwheel_proto::journal::{CallDecided, signal};
use cogwheel_proto::v1::{self, ApprovalPage, DecideRequest, ListRequest, RunResult};
use cogwheel_store::{Approval, ApprovalsOf, Owner, Settlement, WaitKind};

use super::{Api, lists, page};
use crate::error::{Error, Result};
use crate::stored;
use crate::threads::results::{fitting, pending_call};

const MAX_REASON_BYTES: usize = 4096;

impl Api {
    pub async fn decide(&self, request: DecideRequest) -> Result<RunResult> {
        let caller = self.admit_caller(request.caller)?;
        let run = self.open_run(&caller, &request.run_id).await?;
        if request.reason.len() > MAX_REASON_BYTES {
            return Err(Error::invalid(format!("A reason has at most {MAX_REASON_BYTES} bytes. Shorten it.")));
        }
        let CallId { run_id, number } = request.call_id.parse().map_err(|_| not_pending())?;
        let wait =
            self.host.store.wait(run_id, number).await?.filter(|wait| [wait.run, wait.root_run].contains(&run.id));
        match wait.ok_or_else(not_pending)?.kind {
            WaitKind::Agent => return Err(not_pending()),
            WaitKind::Admin => caller.require_admin()?,
            WaitKind::Owner => {}
        }
        let (approved, by) = (request.approve, name_of(&caller.owner));
        let decision = CallDecided { number, approved, by, reason: request.reason, review_json: None };
        let signal = stored::encode_signal(run_id, signal::Kind::Decision(decision));
        let id = request.decision_id.parse().map_err(|_| Error::invalid("A decision's id is a UUID."))?;
        let settled = self.host.store.settle(Settlement { run: run_id, number, id, signal }).await?;
        self.scheduler.notify_owner(Some(settled.ok_or_else(not_pending)?));
        self.await_result(self.open_run(&caller, &request.run_id).await?, Duration::ZERO).await
    }

    pub async fn list_approvals(&self, request: ListRequest) -> Result<ApprovalPage> {
        let (caller, (limit, after)) = (self.admit_caller(request.caller)?, page(request.page)?);
        let of = if caller.oversees() {
            ApprovalsOf::Namespace(&caller.owner.namespace)
        } else {
            ApprovalsOf::Owner(&caller.owner)
        };
        let mut approvals = self.host.store.approvals(of, after.unwrap_or(0), limit + 1).await?;
        let limit = limit.min(fitting(&approvals).try_into().unwrap_or(limit));
        let next_cursor = super::cut_page(&mut approvals, limit, |approval| approval.wait.serial.to_string());
        let items =
            approvals.into_iter().filter(|approval| caller.may_open(&approval.root)).map(|Approval { wait, root }| {
                Ok(v1::Approval {
                    call: Some(pending_call(&wait)?),
                    requested_at_ms: wait.created_at_ms,
                    run: Some(lists::summary(root)),
                })
            });
        Ok(ApprovalPage { items: items.collect::<Result<_>>()?, next_cursor })
    }
}

fn name_of(Owner { identity, end_user, .. }: &Owner) -> String {
    if end_user.is_empty() { identity.clone() } else { format!("{identity}/{end_user}") }
}

fn not_pending() -> Error {
    Error::refused(
        409,
        "call_not_pending",
        "That call is not waiting for a decision. The run's `pending` lists those that are.",
    )
}
