//! A run's result: reading it, waiting for it, and cancelling the run.

use std::sync::Arc;
use std::time::Duration;

use cogwheel_engine::stream::{Conclusion, Cursor};
use cogwheel_proto::journal::{CallStatus, Ending, Entry, Failure, Problem, RunEnded};
use cogwheel_proto::v1::{self, CancelRequest, ResultRequest, RunError, RunResult};
use cogwheel_store::{RunRecord, RunStatus};
use prost::Message;
use tokio::time::timeout;
use uuid::Uuid;

use super::follow::{Follower, Interest};
use super::run_not_found;
use crate::error::Result;
use crate::owner::Progress;
use crate::{Error, Replica};

/// How long a cancel waits to answer with the ended run. It takes effect either way.
const CANCEL_WAIT: Duration = Duration::from_secs(2);
pub(super) const LONGEST_WAIT: Duration = Duration::from_secs(300);

impl Replica {
    pub async fn result(self: &Arc<Self>, request: ResultRequest) -> Result<RunResult> {
        let caller = self.admit_caller(request.caller)?;
        let no_runs =
            || Error::refused(404, "run_not_found", "The thread has no runs. Send it a message, or name a `run_id`.");
        let run = self.select_run(&caller, request.run).await?.ok_or_else(no_runs)?;
        self.await_result(run, Duration::from_millis(request.wait_ms.into())).await
    }

    pub async fn cancel(self: &Arc<Self>, request: CancelRequest) -> Result<RunResult> {
        let caller = self.admit_caller(request.caller)?;
        let mut run = self.open_run(&caller, &request.run_id).await?;
        if !run.status.has_ended() {
            if let Some(disturbed) = self.store().cancel(run.id).await? {
                self.notify_owner(disturbed);
            }
            run = self.open_run(&caller, &request.run_id).await?;
        }
        self.await_result(run, CANCEL_WAIT).await
    }

    /// The wait also ends when a person is needed.
    pub(crate) async fn await_result(self: &Arc<Self>, mut run: RunRecord, wait: Duration) -> Result<RunResult> {
        if !run.status.has_ended() && !run.awaits_person && !wait.is_zero() {
            let after = run.entries.map_or_else(Cursor::default, |entries| Cursor::at(entries.last, 0));
            let follower = Follower::new(self.clone(), run.clone(), after, Interest::Outcome);
            if let Some(result) = timeout(wait.min(LONGEST_WAIT), follower.result()).await.unwrap_or(Ok(None))? {
                return Ok(result);
            }
            run = self.store().run(run.id).await?.ok_or_else(run_not_found)?;
        }
        if run.status.has_ended() {
            return Ok(concluded(run.id, &run.key.name, &run.agent, self.conclusion(&run).await?));
        }
        let live = self.owners.live(run.thread).map(|live| live.read().progress.clone());
        let progress = match live.filter(|progress| progress.run_id.is_some()) {
            Some(progress) => progress,
            None => match self.store().thread(&run.key).await? {
                Some(thread) => self.progress(&run.key, &thread).await?,
                None => return Err(run_not_found()),
            },
        };
        let mut result = unfinished(run.id, &run.key.name, &run.agent, progress);
        // It may have ended since its row was read, but it never goes back to the queue.
        if run.status == RunStatus::Running {
            result.set_status(v1::RunStatus::Running);
        }
        if run.awaits_person {
            result.pending = self.pending(run.id).await?;
        }
        if !result.pending.is_empty() {
            result.set_status(v1::RunStatus::Waiting);
        }
        Ok(result)
    }

    pub(crate) async fn conclusion(&self, run: &RunRecord) -> Result<Conclusion> {
        let last = match run.entries {
            Some(entries) => self.store().entries_at(run.thread, &[entries.last]).await?.pop(),
            None => None,
        };
        let last = last.map(|stored| Entry::decode(stored.bytes)).transpose()?;
        Ok(last.as_ref().and_then(Conclusion::of).unwrap_or_else(|| bare_conclusion(run.status)))
    }
}

/// For a run that has no journal, because it never started or its thread was cleared.
pub(super) fn bare_conclusion(status: RunStatus) -> Conclusion {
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
pub(super) fn unfinished(run_id: Uuid, thread: &str, agent: &str, progress: Progress) -> RunResult {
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

pub(super) fn concluded(run_id: Uuid, thread: &str, agent: &str, conclusion: Conclusion) -> RunResult {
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

pub(super) fn memorizer_json(stored: String) -> String {
    if stored.is_empty() { r#"{"facts":[]}"#.into() } else { stored }
}

pub(super) fn public_status(run: &RunRecord) -> v1::RunStatus {
    match run.status {
        _ if run.awaits_person => v1::RunStatus::Waiting,
        RunStatus::Queued => v1::RunStatus::Queued,
        RunStatus::Running => v1::RunStatus::Running,
        RunStatus::Done => v1::RunStatus::Done,
        RunStatus::Failed => v1::RunStatus::Failed,
        RunStatus::Cancelled => v1::RunStatus::Cancelled,
    }
}
