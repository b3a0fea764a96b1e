//! A model call from its request to its reply, retries included. Every node that asks a model goes through here.

use cogwheel_chat::{ErrorKind, ModelError, Reply, Request, Usage};
use cogwheel_proto::journal::event::Kind;
use cogwheel_proto::journal::{ModelFailed, ModelReplied, ModelRequested, Omission};

use crate::plan::ResponseScanner;
use crate::plugin::{Phase, View};
use crate::prompts::Budget;
use crate::state::Inference;
use crate::transition::{End, Flow, Transition};
use crate::{Command, ModelCall, nodes, wording};

const FIRST_BACKOFF_MS: i64 = 500;
/// No try starts later than this after the first failure, not counting waits that the provider asked for.
const RETRY_WINDOW_MS: i64 = 30_000;
const LONGEST_RETRY_AFTER_MS: i64 = 600_000;

/// Picks the part of a model's streamed text that clients may see.
#[derive(Debug)]
pub struct TextFilter(Option<ResponseScanner>);

impl TextFilter {
    pub(crate) fn everything() -> Self {
        Self(None)
    }

    pub(crate) fn director_response() -> Self {
        Self(Some(ResponseScanner::default()))
    }

    /// Appends what may be shown of the next piece.
    pub fn push(&mut self, piece: &str, shown: &mut String) {
        match &mut self.0 {
            Some(scanner) => scanner.push(piece, shown),
            None => shown.push_str(piece),
        }
    }
}

impl Transition<'_> {
    /// Starts a try, unless one is under way or not yet due.
    pub(crate) fn ask_model(
        &mut self,
        node: &'static str,
        filter: TextFilter,
        prompt: fn(&View<'_>) -> Request,
    ) -> Result<Flow, End> {
        match self.run.inference {
            Inference::Requested => {}
            Inference::BackingOff { until_ms } if self.env.now_ms < until_ms => {
                self.decision.commands.push(Command::SetTimer { at_ms: until_ms });
            }
            Inference::Idle | Inference::BackingOff { .. } => {
                self.run_phase(Phase::BeforeInference, None)?;
                let request = prompt(&self.view());
                self.emit(Kind::ModelRequested(ModelRequested { ..Default::default() }));
                self.decision.commands.push(Command::CallModel(ModelCall { node, request, filter }));
            }
        }
        Ok(Flow::Stay)
    }

    pub(crate) fn model_finished(&mut self, reply: Result<Reply, ModelError>, shown: String) -> Result<(), End> {
        if self.run.inference != Inference::Requested {
            return Ok(());
        }
        match reply {
            Ok(reply) => {
                if nodes::read_reply(self.node()?, self, reply, &shown)? == Flow::Leave {
                    self.leave_node()?;
                }
            }
            Err(error) => self.retry(&error, shown)?,
        }
        self.advance()
    }

    /// Closes the output with `text`, of which clients have seen `shown`, and counts the reply.
    pub(crate) fn accept_reply(&mut self, text: String, shown: &str, usage: Usage) -> Result<(), End> {
        if !text.starts_with(shown) {
            self.reset_output("rejected");
        }
        self.write(text);
        self.count_reply(usage, None);
        self.run_phase(Phase::AfterInference, None)
    }

    /// The model is told why and asked again, once.
    pub(crate) fn reject_reply(&mut self, why: String, reply: &Reply, shown: &str) -> Result<Flow, End> {
        let second = self.run.rejection.is_some();
        if !shown.is_empty() {
            self.reset_output("rejected");
        }
        self.count_reply(reply.usage, Some(why.clone()));
        if second { Err(wording::unusable_reply(&self.run.node, &why, &reply.text)) } else { Ok(Flow::Stay) }
    }

    fn count_reply(&mut self, Usage { input_tokens, output_tokens }: Usage, rejection: Option<String>) {
        self.emit(Kind::ModelReplied(ModelReplied { input_tokens, output_tokens, rejection }));
    }

    fn retry(&mut self, error: &ModelError, shown: String) -> Result<(), End> {
        let tries = self.run.retries.map_or(0, |retries| retries.failed) + 1;
        let Some(retry) = self.schedule_retry(error, tries) else {
            self.write(shown);
            return Err(wording::model_failed(error, tries));
        };
        if !shown.is_empty() {
            self.reset_output("lost");
        }
        self.emit(Kind::ModelFailed(retry));
        Ok(())
    }

    fn schedule_retry(&self, error: &ModelError, tries: u32) -> Option<ModelFailed> {
        let now = self.env.now_ms;
        let (code, message) = (wording::model_error_code(error.kind).into(), error.message.clone());
        let failed = ModelFailed { code, message, retry_at_ms: now, ..ModelFailed::default() };
        if let Some(omission) = self.omission_for(error.kind) {
            return Some(ModelFailed { omission: omission.into(), ..failed });
        }
        let asked = error.retry_after.map_or(0, |wait| i64::try_from(wait.as_millis()).unwrap_or(i64::MAX));
        let max_attempts = self.run.agent.model.as_ref().map_or(1, |model| model.max_attempts);
        if !error.kind.is_transient() || tries >= max_attempts || asked > LONGEST_RETRY_AFTER_MS {
            return None;
        }
        // The run's id is random, so runs that failed together come back apart.
        let jitter = i64::from(self.run.turn.run_id.as_bytes()[15]);
        let retry_at_ms = now + asked.max((FIRST_BACKOFF_MS << (tries - 1).min(4)) + jitter);
        let give_up_at_ms = self.run.retries.map_or(now + RETRY_WINDOW_MS, |retries| retries.give_up_at_ms) + asked;
        (retry_at_ms <= give_up_at_ms).then_some(ModelFailed { retry_at_ms, give_up_at_ms, ..failed })
    }

    /// If the history may be what the provider objects to, every later message would fail the same way.
    fn omission_for(&self, error: ErrorKind) -> Option<Omission> {
        let (history, run) = (&self.thread.history, &self.run);
        match error {
            ErrorKind::ContextTooLong => {
                let can_shrink =
                    run.overflows < Budget::MAX_OVERFLOWS && !(history.is_empty() && run.turn.rounds.is_empty());
                can_shrink.then_some(Omission::History)
            }
            ErrorKind::Rejected => {
                let has_suspect = !run.omits_rejected_turns && history.iter().any(|turn| turn.failed_with(error));
                has_suspect.then_some(Omission::RejectedTurns)
            }
            _ => None,
        }
    }
}
