//! Compacting and importing. Each is a run, so it takes its turn with messages and survives a crash.

use cogwheel_api::limits::{self, MAX_WAIT};
use cogwheel_api::{Caller, ImportRequest, Problem, RunStatus, StateRequest, ThreadRequest, ThreadState, history};
use cogwheel_proto::v1::{self, Errand};
use cogwheel_server::Hold;

use crate::Gateway;

impl Gateway {
    /// Replaces the thread's older messages with a summary, in what models are shown.
    pub async fn compact(&self, caller: &Caller, request: ThreadRequest) -> Result<ThreadState, Problem> {
        let thread = limits::thread(request.thread)?;
        let message = v1::UserMessage { thread, errand: Errand::Compact.into(), ..v1::UserMessage::default() };
        self.run_errand(caller, message, "compaction").await
    }

    /// Replaces the thread's history.
    pub async fn import(
        &self,
        caller: &Caller,
        thread: String,
        request: ImportRequest,
    ) -> Result<ThreadState, Problem> {
        Hold::current().charge_for_messages(request.messages.len());
        let message = v1::UserMessage {
            thread: limits::name("thread", thread)?,
            agent: limits::optional_name("agent", request.agent)?,
            history: Some(history::to_wire(request.messages)?),
            errand: Errand::Import.into(),
            ..v1::UserMessage::default()
        };
        self.run_errand(caller, message, "import").await
    }

    async fn run_errand(
        &self,
        caller: &Caller,
        message: v1::UserMessage,
        errand: &str,
    ) -> Result<ThreadState, Problem> {
        let message = v1::UserMessage { when_busy: v1::WhenBusy::Reject.into(), ..message };
        let run = self.submit(caller, message, v1::SendRequest::default(), MAX_WAIT).await.map_err(|mut problem| {
            if problem.code == "thread_busy" {
                "The thread has a run in progress. Wait for it, or cancel it.".clone_into(&mut problem.detail);
            }
            problem
        })?;
        let subject = format!("The {errand} (run {})", run.run_id);
        match run.status {
            RunStatus::Done => {
                self.state(caller, StateRequest { thread: Some(run.thread), ..Default::default() }).await
            }
            RunStatus::Failed => {
                let cause = run.error.map(|error| format!(" {} {}", error.message, error.detail)).unwrap_or_default();
                Err(Problem::new(502, &format!("{errand}_failed"), format!("{subject} failed.{}", cause.trim_end())))
            }
            RunStatus::Cancelled => Err(Problem::new(409, "run_cancelled", format!("{subject} was cancelled."))),
            RunStatus::Queued | RunStatus::Running | RunStatus::Waiting => {
                Err(Problem::new(504, "run_unfinished", format!("{subject} goes on. Wait for it with /api/result.")))
            }
        }
    }
}
