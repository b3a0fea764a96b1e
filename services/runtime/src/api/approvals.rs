//! The calls that wait for a person, and people's decisions and answers.

use std::time::Duration;

use cogwheel_engine::{CallId, OutputSchema};
use cogwheel_proto::journal::{Answerer, CallDecided, CallReported, CallStatus, signal};
use cogwheel_proto::v1::answer_request::Answer;
use cogwheel_proto::v1::{self, AnswerRequest, ApprovalPage, DecideRequest, ListRequest, PendingCall, RunResult};
use cogwheel_server::heavy;
use cogwheel_store::{Approval, ApprovalsOf, Awaits, Call, Deed, Resolution, Resolver};

use super::{Api, Caller, lists, page};
use crate::audit::{self, deed, name_of};
use crate::error::{Error, Result};
use crate::stored;
use crate::threads::results::{fitting, pending_call};

const NOT_PENDING: &str = "call_not_pending";
const MAX_REASON_BYTES: usize = 4096;
const MAX_ANSWER_BYTES: usize = 1 << 20;

impl Api {
    pub async fn decide(&self, mut request: DecideRequest) -> Result<RunResult> {
        let caller = self.admit_caller(request.caller.take())?;
        let (caller, call, pending) = self.awaiting_call(caller, &request.run_id, &request.call_id).await?;
        within("A reason or a note", request.reason.len().max(request.note.len()), MAX_REASON_BYTES)?;
        if pending.is_question || pending.is_client_tool {
            return Err(wrong_kind("That call waits for an answer. Send it to the run's `answers`."));
        }
        if pending.consent.is_some() && request.approve {
            return Err(wrong_kind("That call waits for its user to sign in. They must open its `url`."));
        }
        if let Some(args) = request.args_json.as_ref().filter(|_| !call.is_answered) {
            self.check_arguments(&caller, &call, &pending.tool, args).await?;
        }
        let (number, approved, by) = (call.number, request.approve, name_of(&caller.owner));
        let DecideRequest { reason, note, args_json, .. } = request;
        let decision = CallDecided { number, approved, by, reason, note, args_json, ..CallDecided::default() };
        let action = if approved { "call.approved" } else { "call.denied" };
        self.settle(&caller, &call, &request.decision_id, action, signal::Kind::Decision(decision)).await?;
        self.await_result(&caller, self.open_run(&caller, &request.run_id).await?, Duration::ZERO).await
    }

    pub async fn answer(&self, request: AnswerRequest) -> Result<RunResult> {
        let caller = self.admit_caller(request.caller)?;
        let (caller, call, pending) = self.awaiting_call(caller, &request.run_id, &request.call_id).await?;
        if pending.consent.is_some() {
            let id = request.answer_id.parse().map_err(|_| Error::invalid("The id of an answer is a UUID."))?;
            match request.answer.ok_or_else(|| Error::invalid("Give either `value` or `error`."))? {
                Answer::ValueJson(code) => self.answer_consent(&caller, &call, &code, id).await?,
                Answer::Error(reason) => {
                    within("An error", reason.len(), MAX_REASON_BYTES)?;
                    let denial =
                        CallDecided { number: call.number, by: name_of(&caller.owner), reason, ..Default::default() };
                    self.settle(&caller, &call, &request.answer_id, "call.denied", signal::Kind::Decision(denial))
                        .await?;
                }
            }
            return self.await_result(&caller, self.open_run(&caller, &request.run_id).await?, Duration::ZERO).await;
        }
        if !call.is_answered && !pending.is_question && !pending.is_client_tool {
            return Err(if call.awaits.is_person() {
                wrong_kind("That call waits for an approval. Send a decision.")
            } else {
                self.too_late(&caller, &call).await
            });
        }
        // Before the check, whose fault could tell of a question that is not theirs.
        if call.awaits == Awaits::Admin {
            caller.require_staff()?;
        }
        let is_client_tool = pending.is_client_tool;
        let (status, content) = match request.answer.ok_or_else(|| Error::invalid("Give either `value` or `error`."))? {
            Answer::ValueJson(json) => {
                within("An answer", json.len(), MAX_ANSWER_BYTES)?;
                let cost = json.len() + OutputSchema::cost(&pending.args_json);
                (CallStatus::Ok, heavy::run(&caller.owner.namespace, cost, move || checked(json, &pending)).await?)
            }
            Answer::Error(why) => {
                within("An error", why.len(), MAX_REASON_BYTES)?;
                (if is_client_tool { CallStatus::Error } else { CallStatus::Denied }, why)
            }
        };
        let answerer = Some(Answerer { name: name_of(&caller.owner), reference: request.reference });
        let (number, status) = (call.number, status.into());
        let report = CallReported { number, attempt: 1, status, content, answerer, ..Default::default() };
        self.settle(&caller, &call, &request.answer_id, "call.answered", signal::Kind::Report(report)).await?;
        self.await_result(&caller, self.open_run(&caller, &request.run_id).await?, Duration::ZERO).await
    }

    /// A call of the run, or of one of its sub-agents, and who the caller is to it.
    async fn awaiting_call(&self, caller: Caller, run_id: &str, call_id: &str) -> Result<(Caller, Call, PendingCall)> {
        let run = self.open_run(&caller, run_id).await?;
        let CallId { run_id, number } = call_id.parse().map_err(|_| not_pending())?;
        let call = self.host.store.call(run_id, number).await?;
        let call = call.filter(|call| [call.run, call.root_run].contains(&run.id)).ok_or_else(not_pending)?;
        if call.awaits != Awaits::Admin && !call.is_answered {
            if !call.awaits.is_person() && !caller.may_open(&run) {
                return Err(self.too_late(&caller, &call).await);
            }
            caller.require_own(&run)?;
        }
        pending_call(&call).map(|pending| (caller.in_run(&run), call, pending))
    }

    /// The call goes on waiting if they do not fit.
    async fn check_arguments(&self, caller: &Caller, call: &Call, tool: &str, json: &str) -> Result<()> {
        within("`args`", json.len(), MAX_ANSWER_BYTES)?;
        if call.awaits == Awaits::Admin {
            caller.require_staff()?;
        }
        let (run, namespace) = (self.host.store.run(call.run).await?.ok_or_else(not_pending)?, &caller.owner.namespace);
        let toolbox = self.catalogue.toolbox(namespace, Some(&*self.catalogue.agent(namespace, &run.agent).await?));
        let (tool, args) = (tool.to_owned(), json.to_owned());
        let check = move || toolbox.get(&tool).map_or(Ok(()), |tool| tool.check(&args.parse().unwrap_or_default()));
        let checked = heavy::run(namespace, json.len(), check).await;
        checked.map_err(|why| Error::refused(400, "invalid_arguments", format!("{why} The call still waits.")))
    }

    async fn settle(
        &self,
        caller: &Caller,
        call: &Call,
        id: &str,
        action: &'static str,
        signal: signal::Kind,
    ) -> Result<()> {
        // Whatever the call awaits by now, this may be the repeat of an earlier request, which only the store can tell.
        let role = if call.awaits == Awaits::Admin {
            caller.require_staff().map(|()| Awaits::Admin)
        } else {
            // An answered call may wait again by the time that the store is asked, and then not for a stranger.
            let run = if call.is_answered { self.host.store.run(call.root_run).await? } else { None };
            Ok(if run.is_some_and(|run| !caller.may_open(&run)) { Awaits::Admin } else { Awaits::Owner })
        };
        let id = id.parse().map_err(|_| Error::invalid("The id of a decision or an answer is a UUID."))?;
        let by = Resolver::Party { id, answers: *role.as_ref().unwrap_or(&Awaits::Owner) };
        let resolution = stored::resolution(call.run, call.number, by, signal);
        let done = deed(&caller.owner, action, target(call), id);
        let done = Deed { detail: Some(pending_call(call)?.tool.replace('\0', "")), ..done };
        let resolved = self.host.store.resolve(Resolution { deed: Some(done.clone()), ..resolution }).await?;
        if resolved.is_none() {
            role?;
            return Err(self.too_late(caller, call).await);
        }
        self.scheduler.notify_owner(resolved);
        audit::log(&done);
        Ok(())
    }

    /// It says who came first, and what they did.
    async fn too_late(&self, caller: &Caller, call: &Call) -> Error {
        let deed = self.host.store.recent_deed(&caller.owner.namespace, &target(call)).await;
        let Ok(Some(Deed { identity, action, .. })) = deed else { return not_pending() };
        let done = action.trim_start_matches("call.");
        Error::refused(
            409,
            NOT_PENDING,
            format!("That call has already been {done} by {identity}. Nothing was changed."),
        )
    }

    pub async fn list_approvals(&self, request: ListRequest) -> Result<ApprovalPage> {
        let (caller, (limit, after)) = (self.admit_caller(request.caller)?, page(request.page)?);
        let of = if caller.oversees() {
            ApprovalsOf::Namespace(&caller.owner.namespace)
        } else if caller.approves() {
            ApprovalsOf::Approver(&caller.owner)
        } else {
            ApprovalsOf::Owner(&caller.owner)
        };
        let mut approvals = self.host.store.approvals(of, after.unwrap_or(0), limit + 1).await?;
        let limit = limit.min(fitting(&approvals).try_into().unwrap_or(limit));
        let next_cursor = super::cut_page(&mut approvals, limit, |approval| approval.call.serial.to_string());
        let titles = self.titles(approvals.iter().map(|approval| approval.root.thread).collect()).await?;
        let mut items = Vec::new();
        for Approval { call, root } in approvals {
            // A client's tool is for its program to run, and for no person to decide.
            if let Some(pending) =
                Some(pending_call(&call)?).filter(|it| caller.may_use(root.addressee()) && !it.is_client_tool)
            {
                let pending = caller.sight_of(&root).pending(pending);
                let run = Some(lists::summary(root, &titles));
                items.push(v1::Approval { call: Some(pending), requested_at_ms: call.created_at_ms, run });
            }
        }
        Ok(ApprovalPage { items, next_cursor })
    }
}

/// As the audit log names it.
fn target(call: &Call) -> String {
    format!("call/{}", CallId { run_id: call.run, number: call.number })
}

fn checked(answer: String, question: &PendingCall) -> Result<String> {
    if question.is_client_tool {
        return Ok(serde_json::from_str(&answer).unwrap_or(answer));
    }
    let args: serde_json::Value = question.args_json.parse().unwrap_or_default();
    let schema = args.get("schema").and_then(|schema| OutputSchema::parse(&schema.to_string()).ok());
    match schema.map_or(Ok(()), |schema| schema.check(&answer)) {
        Ok(()) => Ok(answer),
        Err(why) => Err(Error::refused(
            400,
            "invalid_answer",
            format!("The answer cannot be taken, as {why}. The question still waits."),
        )),
    }
}

fn within(what: &str, bytes: usize, limit: usize) -> Result<()> {
    if bytes > limit { Err(Error::invalid(format!("{what} has at most {limit} bytes. Shorten it."))) } else { Ok(()) }
}

fn wrong_kind(detail: &str) -> Error {
    Error::refused(409, "wrong_kind_of_call", detail)
}

fn not_pending() -> Error {
    let detail = "That call does not wait for a person. Its time may have run out, or its run may have ended.";
    Error::refused(409, NOT_PENDING, detail)
}
