//! The calls that wait for a person, and people's decisions about them.

use std::sync::Arc;
use std::time::Duration;

use cogwheel_engine::CallId;
use cogwheel_proto::journal::{CallDecided, CallHeld, Signal, signal};
use cogwheel_proto::v1::{self, ApprovalPage, DecideRequest, ListRequest, PendingCall, RunResult};
use cogwheel_store::{Approval, ApprovalsOf, Owner, Settlement, Wait, WaitKind};
use prost::Message;
use uuid::Uuid;

use super::{MAX_PAGE, lists, page};
use crate::error::Result;
use crate::{Error, Replica};

const MAX_REASON_BYTES: usize = 4096;
/// A page ends early once its arguments pass this.
const PAGE_BYTES: usize = 8 << 20;

impl Replica {
    pub async fn decide(self: &Arc<Self>, request: DecideRequest) -> Result<RunResult> {
        let caller = self.admit_caller(request.caller)?;
        let run = self.open_run(&caller, &request.run_id).await?;
        if request.reason.len() > MAX_REASON_BYTES {
            return Err(Error::invalid(format!("A reason has at most {MAX_REASON_BYTES} bytes. Shorten it.")));
        }
        let CallId { run_id, number } = request.call_id.parse().map_err(|_| not_pending())?;
        let wait = self.store().wait(run_id, number).await?.filter(|wait| [wait.run, wait.root_run].contains(&run.id));
        match wait.ok_or_else(not_pending)?.kind {
            WaitKind::Agent => return Err(not_pending()),
            WaitKind::Admin => caller.require_admin()?,
            WaitKind::Owner => {}
        }
        let (approved, by) = (request.approve, name_of(&caller.owner));
        let decision = CallDecided { number, approved, by, reason: request.reason, review_json: None };
        let signal =
            Signal { run_id: run_id.into(), kind: Some(signal::Kind::Decision(decision)) }.encode_to_vec().into();
        // A frontend of an earlier release sends no id.
        let id = request.decision_id.parse().unwrap_or_else(|_| Uuid::new_v4());
        let settled = self.store().settle(Settlement { run: run_id, number, id, signal }).await?;
        self.notify_owner(settled.ok_or_else(not_pending)?);
        self.await_result(self.open_run(&caller, &request.run_id).await?, Duration::ZERO).await
    }

    pub async fn list_approvals(&self, request: ListRequest) -> Result<ApprovalPage> {
        let (caller, (limit, after)) = (self.admit_caller(request.caller)?, page(request.page)?);
        let of = if caller.oversees() {
            ApprovalsOf::Namespace(&caller.owner.namespace)
        } else {
            ApprovalsOf::Owner(&caller.owner)
        };
        let mut approvals = self.store().approvals(of, after.unwrap_or(0), limit + 1).await?;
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

    pub(super) async fn pending(&self, run: Uuid) -> Result<Vec<PendingCall>> {
        let approvals = self.store().approvals(ApprovalsOf::Run(run), 0, MAX_PAGE).await?;
        approvals.iter().take(fitting(&approvals)).map(|approval| pending_call(&approval.wait)).collect()
    }
}

/// How many go into one reply: at least the first.
fn fitting(approvals: &[Approval]) -> usize {
    let mut bytes = 0;
    let has_room = |approval: &&Approval| {
        let before = bytes;
        bytes += approval.wait.request.len();
        before < PAGE_BYTES
    };
    approvals.iter().take_while(has_room).count()
}

fn pending_call(wait: &Wait) -> Result<PendingCall> {
    let CallHeld { tool, args_json, deadline_ms, .. } = CallHeld::decode(wait.request.clone())?;
    let call_id = CallId { run_id: wait.run, number: wait.number }.to_string();
    Ok(PendingCall { call_id, tool, args_json, admin_only: wait.kind == WaitKind::Admin, deadline_ms })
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
