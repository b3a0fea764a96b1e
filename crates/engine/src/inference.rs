//! A model call from its request to its reply, retries included. Every node that asks a model goes through here.

use cogwheel_chat::{ErrorKind, ModelError, Reply, Usage};
use cogwheel_proto::journal::event::Kind;
use cogwheel_proto::journal::{
    Cut, Model, ModelFailed, ModelReplied, ModelRequested, Omission, Role, Tally, UsageAdded,
};
use serde_json::json;

use crate::answers::needs_admission;
use crate::plan::ResponseScanner;
use crate::plugin::{Phase, Screen, View};
use crate::prompts::{Layout, Prompt};
use crate::state::Inference;
use crate::text::excerpt;
use crate::transition::{End, Flow, Transition};
use crate::{Command, ModelCall, nodes, small, wording};

const FIRST_BACKOFF_MS: i64 = 500;
/// No try starts later than this after the first failure, not counting waits that the provider asked for.
const RETRY_WINDOW_MS: i64 = 30_000;
const LONGEST_RETRY_AFTER_MS: i64 = 600_000;
const MAX_OVERFLOWS: u32 = 4;
const MAX_THINKING_BYTES: usize = 32 << 10;

/// Picks the part of a model's streamed text that clients may see.
pub struct TextFilter {
    part: Part,
    screens: Vec<Box<dyn Screen>>,
}

/// Where in a reply the answer is.
#[derive(Debug)]
enum Part {
    Everything,
    DirectorResponse(ResponseScanner),
    Nothing,
}

impl TextFilter {
    /// Appends what may be shown of the next piece.
    pub fn push(&mut self, piece: &str, shown: &mut String) {
        let mut text = String::new();
        match &mut self.part {
            Part::Everything => text.push_str(piece),
            Part::DirectorResponse(scanner) => scanner.push(piece, &mut text),
            Part::Nothing => {}
        }
        for screen in &mut self.screens {
            screen.push(&std::mem::take(&mut text), &mut text);
        }
        shown.push_str(&text);
    }
}

impl std::fmt::Debug for TextFilter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:?} through {} screens", self.part, self.screens.len())
    }
}

/// Shows nothing of a reply that only its end may admit.
struct UntilWhole;

impl Screen for UntilWhole {
    fn push(&mut self, _: &str, _: &mut String) {}
}

/// Who asks a model.
#[derive(Clone, Copy)]
pub(crate) enum Asker {
    Director,
    Agent,
    Interpreter,
    Compactor(Cut),
    Reviewer,
}

impl Asker {
    fn traits(self) -> (&'static str, Role, Part) {
        match self {
            Self::Director => ("director", Role::Node, Part::DirectorResponse(ResponseScanner::default())),
            Self::Agent => ("agent", Role::Node, Part::Everything),
            Self::Interpreter => ("interpreter", Role::Node, Part::Everything),
            Self::Compactor(_) => ("compactor", Role::Compactor, Part::Nothing),
            Self::Reviewer => ("reviewer", Role::Reviewer, Part::Nothing),
        }
    }
}

impl Transition<'_> {
    /// Starts a try, unless one is under way or not yet due.
    pub(crate) fn ask_model(&mut self, asker: Asker, prompt: impl FnOnce(&View<'_>) -> Prompt) -> Result<Flow, End> {
        match self.run.inference {
            Inference::Requested => {}
            Inference::BackingOff { until_ms } if self.env.now_ms < until_ms => {
                self.decision.commands.push(Command::SetTimer { at_ms: until_ms });
            }
            Inference::Idle | Inference::BackingOff { .. } => self.start_try(asker, prompt)?,
        }
        Ok(Flow::Stay)
    }

    fn start_try(&mut self, asker: Asker, prompt: impl FnOnce(&View<'_>) -> Prompt) -> Result<(), End> {
        let (node, role, mut part) = asker.traits();
        let mut screens = Vec::new();
        if role == Role::Node {
            self.run_phase(Phase::BeforeInference, None)?;
            screens = self.screens();
            if small::is_confined(&self.view()) {
                part = Part::Nothing;
            }
        }
        let Prompt { request, files } = prompt(&self.view());
        let model = self.run.model_for(node).cloned().unwrap_or_default();
        let is_the_agents = self.run.agent.model.as_ref() == Some(&model);
        self.emit(Kind::ModelRequested(ModelRequested {
            role: role.into(),
            model: if is_the_agents { String::new() } else { model.resource.clone() },
            cut: if let Asker::Compactor(cut) = asker { Some(cut) } else { None },
        }));
        let call = ModelCall { node, model, request, files, filter: TextFilter { part, screens } };
        self.decision.commands.push(Command::CallModel(call.into()));
        Ok(())
    }

    pub(crate) fn screens(&self) -> Vec<Box<dyn Screen>> {
        let view = self.view();
        if needs_admission(&view) {
            return vec![Box::new(UntilWhole)];
        }
        self.engine.plugins.screens.iter().filter_map(|make| make(&view)).collect()
    }

    pub(crate) fn model_finished(&mut self, reply: Result<Reply, ModelError>, shown: String) -> Result<(), End> {
        if self.run.inference != Inference::Requested {
            return Ok(());
        }
        match (reply, self.run.role) {
            (Err(error), _) => self.retry(&error, shown)?,
            (Ok(reply), Role::Compactor) => self.read_summary(&reply)?,
            (Ok(reply), Role::Reviewer) => self.read_review(Ok(&reply))?,
            (Ok(mut reply), Role::Node) => {
                // Where an answer is screened, the thinking behind it could show what the screen holds back.
                let thinking = Some(std::mem::take(&mut reply.thinking));
                let thinking = thinking.filter(|text| !text.trim().is_empty() && self.screens().is_empty());
                let flow = nodes::read_reply(self.node()?, self, reply, &shown)?;
                if let Some(text) = thinking {
                    self.note("thinking", Some(json!({"text": excerpt(&text, MAX_THINKING_BYTES)})));
                }
                if flow == Flow::Leave {
                    self.leave_node()?;
                }
            }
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

    pub(crate) fn count_reply(&mut self, Usage { input_tokens, output_tokens }: Usage, rejection: Option<String>) {
        self.emit(Kind::ModelReplied(ModelReplied { input_tokens, output_tokens, rejection }));
    }

    /// One that was cut or refused is paid for all the same.
    fn count_spoilt_reply(&mut self, usage @ Usage { input_tokens, output_tokens }: Usage) {
        if usage != Usage::default() {
            let usage = Tally { model_calls: 1, input_tokens, output_tokens, ..Tally::default() };
            self.emit(Kind::UsageAdded(UsageAdded { usage: Some(usage) }));
        }
    }

    fn retry(&mut self, error: &ModelError, shown: String) -> Result<(), End> {
        let tries = self.run.retries.map_or(0, |retries| retries.failed) + 1;
        let retry = self.schedule_retry(error, tries);
        // The reviewer's last try is counted as its reply.
        if retry.is_some() || self.run.role != Role::Reviewer {
            self.count_spoilt_reply(error.usage);
        }
        let Some(retry) = retry else {
            return match self.run.role {
                Role::Reviewer => self.read_review(Err(error)),
                Role::Compactor => Err(wording::compaction_failed(&error.message, &error.detail)),
                Role::Node => {
                    self.write(shown);
                    Err(wording::model_failed(error, tries))
                }
            };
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
            let room_bytes = (omission == Omission::History).then(|| self.room_after_overflow() as u64);
            return Some(ModelFailed { omission: omission.into(), room_bytes, ..failed });
        }
        // Another model would be asked the very thing that this one declined.
        let falls_back =
            self.run.agent.fallback_model.is_some() && !self.run.fell_back && error.kind != ErrorKind::Refused;
        match self.next_try(error, tries) {
            Some((retry_at_ms, give_up_at_ms)) => Some(ModelFailed { retry_at_ms, give_up_at_ms, ..failed }),
            None => falls_back.then_some(ModelFailed { falls_back, ..failed }),
        }
    }

    /// When to try the same model again, and when to give it up.
    fn next_try(&self, error: &ModelError, tries: u32) -> Option<(i64, i64)> {
        let now = self.env.now_ms;
        let asked = error.retry_after.map_or(0, |wait| i64::try_from(wait.as_millis()).unwrap_or(i64::MAX));
        let max_attempts = self.asked_model().map_or(1, |model| model.max_attempts);
        if !error.kind.is_transient() || tries >= max_attempts || asked > LONGEST_RETRY_AFTER_MS {
            return None;
        }
        // The run's id is random, so runs that failed together come back apart.
        let jitter = i64::from(self.run.turn.run_id.as_bytes()[15]);
        let retry_at_ms = now + asked.max((FIRST_BACKOFF_MS << (tries - 1).min(4)) + jitter);
        let give_up_at_ms = self.run.retries.map_or(now + RETRY_WINDOW_MS, |retries| retries.give_up_at_ms) + asked;
        (retry_at_ms <= give_up_at_ms).then_some((retry_at_ms, give_up_at_ms))
    }

    fn asked_model(&self) -> Option<&Model> {
        match self.run.role {
            Role::Node => self.run.model(),
            Role::Compactor => self.run.model_for("compactor"),
            Role::Reviewer => self.run.model_for("reviewer"),
        }
    }

    /// The setting is now known to be wrong. The room becomes a half, an eighth and a thirty-second of what there was
    /// to send, and at last none.
    fn room_after_overflow(&self) -> usize {
        let view = self.view();
        let layout = Layout::of(&view);
        let sent = layout.conversation_bytes(&view).min(layout.room);
        match self.run.overflows + 1 {
            1 => sent / 2,
            MAX_OVERFLOWS.. => 0,
            _ => sent / 4,
        }
    }

    /// If the history may be what the provider objects to, every later message would fail the same way.
    fn omission_for(&self, error: ErrorKind) -> Option<Omission> {
        let (history, run) = (&self.thread.history, &self.run);
        match error {
            _ if run.role == Role::Reviewer => None,
            ErrorKind::ContextTooLong => {
                let has_past = !(self.thread.summary.is_empty() && history.is_empty() && run.turn.rounds.is_empty());
                (has_past && run.overflows < MAX_OVERFLOWS).then_some(Omission::History)
            }
            ErrorKind::Rejected => {
                let has_suspect = !run.omits_rejected_turns && history.iter().any(|turn| turn.failed_with(error));
                has_suspect.then_some(Omission::RejectedTurns)
            }
            _ => None,
        }
    }
}
