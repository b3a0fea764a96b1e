//! The calls that wait for a person, and people's decisions about them.

use std::time::Duration;

use cogwheel_engine::CallId;
use cogwheel_proto::journal::{CallDecided, signal};
use cogwheel_proto::v1::{self, ApprovalPage, DecideRequest, ListRequest, RunResult};
use cogwheel_store::{Approval, ApprovalsOf, Awaits, Deed, Resolution, Resolver};

use super::{Api, lists, page};
use crate::audit::{self, deed, name_of};
use crate::error::{Error, Result};
use crate::stored;
use crate::threads::results::{fitting, pending_call};

const MAX_REASON_BYTES: usize = 4096;

impl Api {
    pub async fn decide(&self, request: DecideRequest) -> Result<RunResult> {
        let caller = self.admit_caller(request.caller)?;
        let run = self.open_run(&caller, &request.run_id).await?;
        if request.reason.len().max(request.note.len()) > MAX_REASON_BYTES {
            return Err(Error::invalid(format!(
                "A reason or a note has at most {MAX_REASON_BYTES} bytes. Shorten it."
            )));
        }
        let CallId { run_id, number } = request.call_id.parse().map_err(|_| not_pending())?;
        let call = self.host.store.call(run_id, number).await?;
        let call = call.filter(|call| [call.run, call.root_run].contains(&run.id)).ok_or_else(not_pending)?;
        // Whatever the call awaits by now, this may be the repeat of an earlier decision, which only the store can tell.
        let role = if call.awaits == Awaits::Admin {
            caller.require_admin().map(|()| Awaits::Admin)
        } else {
            Ok(Awaits::Owner)
        };
        let (approved, by) = (request.approve, name_of(&caller.owner));
        let decision =
            CallDecided { number, approved, by, reason: request.reason, note: request.note, review_json: None };
        let id = request.decision_id.parse().map_err(|_| Error::invalid("A decision's id is a UUID."))?;
        let by = Resolver::Party { id, answers: *role.as_ref().unwrap_or(&Awaits::Owner) };
        let resolution = stored::resolution(run_id, number, by, signal::Kind::Decision(decision));
        let action = if approved { "call.approved" } else { "call.denied" };
        let decided = deed(&caller.owner, action, format!("call/{}", CallId { run_id, number }), id);
        let decided = Deed { detail: Some(pending_call(&call)?.tool.replace('\0', "")), ..decided };
        let resolved = self.host.store.resolve(Resolution { deed: Some(decided.clone()), ..resolution }).await?;
        self.scheduler.notify_owner(Some(resolved.ok_or_else(|| role.err().unwrap_or_else(not_pending))?));
        audit::log(&decided);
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
        let next_cursor = super::cut_page(&mut approvals, limit, |approval| approval.call.serial.to_string());
        let titles = self.titles(approvals.iter().map(|approval| approval.root.thread).collect()).await?;
        let items =
            approvals.into_iter().filter(|approval| caller.may_open(&approval.root)).map(|Approval { call, root }| {
                Ok(v1::Approval {
                    call: Some(pending_call(&call)?),
                    requested_at_ms: call.created_at_ms,
                    run: Some(lists::summary(root, &titles)),
                })
            });
        Ok(ApprovalPage { items: items.collect::<Result<_>>()?, next_cursor })
    }
}

fn not_pending() -> Error {
    Error::refused(
        409,
        "call_not_pending",
        "That call is not waiting for a decision. The run's `pending` lists those that are.",
    )
}
