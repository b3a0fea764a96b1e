//! A run's result, as far as it has come.

use cogwheel_engine::CallId;
use cogwheel_engine::stream::Conclusion;
use cogwheel_proto::journal::{CallHeld, CallStatus, Ending, Failure, Problem, RunEnded};
use cogwheel_proto::v1::{self, PendingCall, RunError, RunResult};
use cogwheel_store::{Approval, ApprovalsOf, RunRecord, RunStatus, Wait, WaitKind};
use prost::Message;
use uuid::Uuid;

use super::{Progress, Threads};
use crate::error::{Error, Result};

const MAX_PENDING: u32 = 200;
/// A list of calls that wait ends early once its arguments pass this.
const PENDING_BYTES: usize = 8 << 20;

impl Threads {
    /// `live` is what the thread's task shows, if that is on this replica.
    pub(crate) async fn result(&self, run: &RunRecord, live: Option<Progress>) -> Result<RunResult> {
        if run.status.has_ended() {
            return Ok(concluded(run.id, &run.key.name, &run.agent, self.conclusion(run).await?));
        }
        let progress = match live.filter(|progress| progress.run_id.is_some()) {
            Some(progress) => progress,
            None => {
                let thread = self.store.thread(&run.key).await?.ok_or_else(Error::run_not_found)?;
                self.progress(&run.key, &thread).await?
            }
        };
        let mut result = unfinished(run.id, &run.key.name, &run.agent, progress);
        // It may have ended since its row was read, but it never goes back to the queue.
        if run.status == RunStatus::Running {
            result.set_status(v1::RunStatus::Running);
        }
        if run.awaits_person {
            let approvals = self.store.approvals(ApprovalsOf::Run(run.id), 0, MAX_PENDING).await?;
            for approval in approvals.iter().take(fitting(&approvals)) {
                result.pending.push(pending_call(&approval.wait)?);
                result.set_status(v1::RunStatus::Waiting);
            }
        }
        Ok(result)
    }

    pub(crate) async fn conclusion(&self, run: &RunRecord) -> Result<Conclusion> {
        let last = self.last_entry(run).await?;
        Ok(last.as_ref().and_then(Conclusion::of).unwrap_or_else(|| bare_conclusion(run.status)))
    }
}

/// How many go into one reply: at least the first.
pub(crate) fn fitting(approvals: &[Approval]) -> usize {
    let mut bytes = 0;
    let has_room = |approval: &&Approval| {
        let before = bytes;
        bytes += approval.wait.request.len();
        before < PENDING_BYTES
    };
    approvals.iter().take_while(has_room).count()
}

pub(crate) fn pending_call(wait: &Wait) -> Result<PendingCall> {
    let CallHeld { tool, args_json, deadline_ms, .. } = CallHeld::decode(wait.request.clone())?;
    let call_id = CallId { run_id: wait.run, number: wait.number }.to_string();
    Ok(PendingCall { call_id, tool, args_json, admin_only: wait.kind == WaitKind::Admin, deadline_ms })
}

/// For a run that has no journal, because it never started or its thread was cleared.
pub(crate) fn bare_conclusion(status: RunStatus) -> Conclusion {
    let (ending, failure) = match status {
        RunStatus::Done => (Ending::Done, None),
        RunStatus::Failed => {
            let (title, message) =
                ("The run failed".into(), "The reason was erased when its thread was cleared.".into());
            (Ending::Failed, Some(Failure { code: "erased".into(), title, message, detail: String::new() }))
        }
        RunStatus::Queued | RunStatus::Running | RunStatus::Cancelled => (Ending::Cancelled, None),
    };
    Conclusion { ended: RunEnded { ending: ending.into(), failure, ..RunEnded::default() }, ..Conclusion::default() }
}

/// `progress` is that of the run's thread, where it may be another run's turn.
pub(crate) fn unfinished(run_id: Uuid, thread: &str, agent: &str, progress: Progress) -> RunResult {
    let running = progress.run_id == Some(run_id);
    let Progress { node, tally, memory_json, controls_json, .. } = progress;
    let (node, tally) = if running { (node, tally) } else { Default::default() };
    RunResult {
        run_id: run_id.to_string(),
        thread: thread.into(),
        agent: agent.into(),
        status: if running { v1::RunStatus::Running } else { v1::RunStatus::Queued }.into(),
        node,
        steps_done: tally.steps_done,
        steps_total: tally.steps_total,
        controls_json: controls_json.unwrap_or_else(|| "[]".into()),
        memorizer_json: memorizer_json(memory_json),
        model_calls: tally.model_calls,
        input_tokens: tally.input_tokens,
        output_tokens: tally.output_tokens,
        ..RunResult::default()
    }
}

pub(crate) fn concluded(run_id: Uuid, thread: &str, agent: &str, conclusion: Conclusion) -> RunResult {
    let output_json = conclusion.output_json().map(str::to_owned);
    let Conclusion { response, node, controls_json, ended } = conclusion;
    let status = match ended.ending() {
        Ending::Done => v1::RunStatus::Done,
        Ending::Failed => v1::RunStatus::Failed,
        Ending::Cancelled => v1::RunStatus::Cancelled,
    };
    let progress = Progress {
        run_id: Some(run_id),
        node,
        tally: ended.tally.unwrap_or_default(),
        memory_json: ended.memory_json,
        controls_json,
    };
    let error = ended.failure.map(|Failure { code, title, message, detail }| RunError { code, title, message, detail });
    RunResult {
        status: status.into(),
        response,
        error,
        output_json,
        problems: ended.problems.into_iter().map(call_problem).collect(),
        unsourced_figures: ended.unsourced_figures,
        ..unfinished(run_id, thread, agent, progress)
    }
}

fn call_problem(problem: Problem) -> v1::CallProblem {
    let status = match problem.status() {
        CallStatus::Denied => v1::call_problem::Status::Denied,
        CallStatus::Unknown => v1::call_problem::Status::Unknown,
        CallStatus::Error | CallStatus::Cancelled | CallStatus::Ok => v1::call_problem::Status::Error,
    };
    v1::CallProblem { call_id: problem.call_id, tool: problem.tool, status: status.into() }
}

pub(crate) fn memorizer_json(stored: String) -> String {
    if stored.is_empty() { r#"{"facts":[]}"#.into() } else { stored }
}

pub(crate) fn public_status(run: &RunRecord) -> v1::RunStatus {
    match run.status {
        _ if run.awaits_person => v1::RunStatus::Waiting,
        RunStatus::Queued => v1::RunStatus::Queued,
        RunStatus::Running => v1::RunStatus::Running,
        RunStatus::Done => v1::RunStatus::Done,
        RunStatus::Failed => v1::RunStatus::Failed,
        RunStatus::Cancelled => v1::RunStatus::Cancelled,
    }
}
