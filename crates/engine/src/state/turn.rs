//! What was said and done in one run.

use std::sync::Arc;

use cogwheel_api::BINARY_TYPES;
use cogwheel_proto::journal::planned::Source;
use cogwheel_proto::journal::{Attachment, CallStatus, DirectorPlan, Ending, Executor, Failure, File, Replay};
use serde_json::Value;
use uuid::Uuid;

use super::{Budget, Call, Outcome, SMALLEST_SHARE};
use crate::content::pages::{Text, first_page};
use crate::content::text::{excerpt, paragraphs};

/// What each message or step adds to a request besides its text.
const FRAMING_BYTES: usize = 64;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Turn {
    pub run_id: Uuid,
    pub text: String,
    pub attachments: Vec<Attachment>,
    pub rounds: Vec<Round>,
    /// How many of the first rounds the thread's summary stands for.
    pub(crate) compacted_rounds: usize,
    pub response: String,
    pub(crate) replay: Option<Replay>,
    /// Absent while the run goes on.
    pub ending: Option<Ending>,
    pub failure: Option<Failure>,
}

/// The calls that one model reply asked for.
#[derive(Clone, Debug, PartialEq)]
pub struct Round {
    pub source: Source,
    pub steps: Vec<Step>,
    /// What the user said before the next round. It may be empty.
    pub remark: String,
    /// Something came in between. No more of its steps start, and a model plans again.
    pub(crate) is_cut_short: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Step {
    pub id: String,
    pub tool: String,
    /// As the model wrote them.
    pub planned_args: String,
    /// For the table of its result. It may be empty.
    pub(crate) title: String,
    /// Absent until the step starts.
    pub call: Option<Call>,
}

impl Step {
    pub fn outcome(&self) -> Option<&Outcome> {
        self.call.as_ref()?.outcome.as_deref()
    }

    /// A reused result's are with the step that got them.
    pub(crate) fn files(&self) -> &[File] {
        self.outcome().filter(|_| !self.is_reused()).map_or(&[], |outcome| &outcome.files)
    }

    pub(crate) fn status(&self) -> Option<CallStatus> {
        self.outcome().map(|outcome| outcome.status)
    }

    pub fn succeeded(&self) -> bool {
        self.status() == Some(CallStatus::Ok)
    }

    pub fn failed(&self) -> bool {
        self.status().is_some_and(|status| status != CallStatus::Ok)
    }

    /// Whether its call was only handed on, to wait for an approval.
    pub(crate) fn is_detached(&self) -> bool {
        let target = self.call.as_ref().and_then(|call| call.target.as_ref());
        self.succeeded() && target.is_some_and(|target| target.executor() == Executor::Detacher)
    }

    pub(crate) fn is_reused(&self) -> bool {
        self.call.as_ref().is_some_and(|call| call.reused)
    }

    pub fn is_running(&self) -> bool {
        self.call.as_ref().is_some_and(|call| call.outcome.is_none())
    }

    /// Whether it called `tool` with these arguments, in whatever order or spelling of numbers.
    pub fn called(&self, tool: &str, args: &Value) -> bool {
        let own = self.call.as_ref().filter(|_| self.tool == tool);
        own.and_then(|call| serde_json::from_str(&call.args_json).ok()).is_some_and(|own| same_json(&own, args))
    }

    /// Steps that have not both started are compared as they were planned.
    pub(crate) fn is_same_call_as(&self, other: &Self) -> bool {
        let (own, others) = match (&self.call, &other.call) {
            (Some(own), Some(others)) => (&own.args_json, &others.args_json),
            _ => (&self.planned_args, &other.planned_args),
        };
        let parse = |json: &str| serde_json::from_str(json).ok();
        self.tool == other.tool
            && (own == others || parse(own).zip(parse(others)).is_some_and(|(a, b)| same_json(&a, &b)))
    }

    fn weight(&self, result_limit: usize) -> usize {
        let result = self.outcome().map_or(0, Outcome::bytes).min(result_limit);
        let files = self.files().iter().map(|it| file_weight(&it.media_type, it.size).unwrap_or(FRAMING_BYTES));
        FRAMING_BYTES + self.tool.len() + self.planned_args.len() + result + files.sum::<usize>()
    }
}

fn same_json(a: &Value, b: &Value) -> bool {
    let decimal = |number: &serde_json::Number| number.as_str().parse::<bigdecimal::BigDecimal>().ok();
    match (a, b) {
        (Value::Number(a), Value::Number(b)) => a == b || decimal(a).is_some_and(|a| Some(a) == decimal(b)),
        (Value::Array(a), Value::Array(b)) => a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same_json(a, b)),
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| same_json(a, b)))
        }
        _ => a == b,
    }
}

impl Round {
    pub(super) fn new(source: Source, steps: Vec<Step>) -> Self {
        Self { source, steps, remark: String::new(), is_cut_short: false }
    }

    /// The rest of a plan was made without the user's answer, or counts on a call that has not been made.
    pub(super) fn after_call_by(&mut self, executor: Option<Executor>) {
        self.is_cut_short |= self.director_plan().is_some()
            && match executor {
                Some(Executor::Person) => true,
                Some(Executor::Detacher) => self.steps.iter().any(|step| step.call.is_none()),
                _ => false,
            };
    }

    pub fn failed(&self) -> bool {
        self.steps.iter().any(Step::failed)
    }

    pub(crate) fn is_untouched(&self) -> bool {
        !self.is_cut_short && self.steps.iter().all(|step| step.call.is_none())
    }

    pub(crate) fn director_plan(&self) -> Option<&DirectorPlan> {
        match &self.source {
            Source::Director(plan) => Some(plan),
            Source::Native(_) | Source::Own(_) => None,
        }
    }

    /// With each result cut to `result_limit`.
    pub(crate) fn weight(&self, result_limit: usize) -> usize {
        let said = match &self.source {
            Source::Director(plan) => plan.goal.len(),
            Source::Native(calls) => calls.preamble.len() + calls.reasoning.len() + calls.aside.len(),
            Source::Own(_) => 0,
        };
        FRAMING_BYTES
            + said
            + self.remark.len()
            + self.steps.iter().map(|step| step.weight(result_limit)).sum::<usize>()
    }
}

/// Providers count a picture as about 1,500 tokens, and a PDF by its pages. No model is shown any other file.
pub(crate) fn file_weight(media_type: &str, size: u64) -> Option<usize> {
    const PICTURE_BYTES: usize = 4500;
    let pages = if media_type.starts_with("image/") { 0 } else { size as usize / 16 };
    BINARY_TYPES.contains(&media_type).then(|| pages.clamp(PICTURE_BYTES, 20 * PICTURE_BYTES))
}

pub(crate) fn attachment_weight(Attachment { text, media_type, size, .. }: &Attachment) -> usize {
    file_weight(media_type, *size).unwrap_or(FRAMING_BYTES + text.as_ref().map_or(0, String::len))
}

impl Turn {
    pub fn steps(&self) -> impl DoubleEndedIterator<Item = &Step> {
        self.rounds.iter().flat_map(|round| &round.steps)
    }

    /// What the user said between its rounds.
    pub(crate) fn remarks(&self) -> impl Iterator<Item = &String> {
        self.rounds.iter().map(|round| &round.remark).filter(|remark| !remark.is_empty())
    }

    /// All that the user said.
    pub(crate) fn request(&self) -> String {
        paragraphs([&self.text].into_iter().chain(self.remarks()))
    }

    pub(crate) fn step_of_call(&self, number: u32) -> Option<&Step> {
        self.steps().find(|step| step.call.as_ref().is_some_and(|call| call.number == number))
    }

    pub(crate) fn weight(&self) -> usize {
        let attachments: usize = self.attachments.iter().map(attachment_weight).sum();
        let rounds: usize = self.rounds.iter().map(|round| round.weight(usize::MAX)).sum();
        let replay = self.replay.as_ref().map_or(0, |replay| replay.reasoning.len() + replay.aside.len());
        2 * FRAMING_BYTES + self.text.len() + attachments + rounds + replay + self.response.len()
    }

    /// Of the files that its state does not hold.
    pub(super) fn file_bytes(&self) -> u64 {
        let attached = self.attachments.iter().filter(|file| file.text.is_none()).map(|file| file.size);
        attached.chain(self.steps().flat_map(Step::files).map(|file| file.size)).sum()
    }

    /// Cuts its results and attachments just as its own requests did, so that later ones repeat those word for word.
    pub(super) fn keep_first_pages(&mut self, budget: Budget, result_bytes: Option<u64>, pageable: bool) {
        let limit = budget.share(self.attachments.len());
        for (number, file) in (1..).zip(&mut self.attachments) {
            if let Some(text) = file.text.as_mut().filter(|text| text.len() > limit) {
                *text = first_page(text, limit, pageable.then_some(Text::Attachment(number))).into_owned();
            }
        }
        let room = result_bytes.and_then(|bytes| usize::try_from(bytes).ok()).unwrap_or(usize::MAX);
        for round in &mut self.rounds {
            let parts = round.steps.len().max(1);
            let limit = budget.share(parts).min(room / parts).max(SMALLEST_SHARE);
            for call in round.steps.iter_mut().filter_map(|step| step.call.as_mut()) {
                if let Some(outcome) = &mut call.outcome {
                    let page = first_page(outcome.reading(), limit, pageable.then_some(Text::Call(call.number)));
                    let mut kept = Outcome::new(outcome.status, page);
                    kept.files.extend(outcome.files.iter().filter(|_| !call.reused).cloned());
                    *outcome = Arc::new(kept);
                }
            }
        }
    }

    /// Cuts results until they hold at most `limit`, and gives what they then hold. The oldest go first, and each keeps
    /// about as much as a model was shown for as long as that is enough.
    pub(super) fn cut_results(&mut self, limit: usize) -> usize {
        let mut bytes = self.steps().filter_map(Step::outcome).map(Outcome::bytes).sum();
        for kept in [256 << 10, 1 << 10] {
            let calls = self.rounds.iter_mut().flat_map(|round| &mut round.steps).filter_map(|step| step.call.as_mut());
            for outcome in calls.filter_map(|call| call.outcome.as_mut()).filter(|it| it.bytes() > 2 * kept) {
                if bytes > limit {
                    let cut = Arc::new(outcome.cut_to(kept));
                    let whole = std::mem::replace(outcome, cut);
                    bytes = bytes + outcome.bytes() - whole.bytes();
                }
            }
        }
        bytes
    }

    /// Keeps what later requests can use, so that one huge turn neither fills memory nor crowds out the others.
    pub(super) fn shrink_to(&mut self, budget: Budget, room_for_rounds: usize) {
        let shorten = |text: &mut String, limit| {
            if text.len() > limit {
                *text = excerpt(text, limit).into_owned();
            }
        };
        shorten(&mut self.response, budget.share(1));
        self.replay.take_if(|replay| replay.reasoning.len() > budget.share(1));
        let compacted = std::mem::take(&mut self.compacted_rounds);
        self.drop_rounds(compacted.min(self.rounds.len()));
        self.rounds.retain(|round| !matches!(round.source, Source::Own(_)));
        for round in &mut self.rounds {
            round.is_cut_short = false;
            shorten(&mut round.remark, budget.share(1));
            round.steps.iter_mut().for_each(|step| step.title = String::new());
            for call in round.steps.iter_mut().filter_map(|step| step.call.as_mut()) {
                (call.attempt, call.target, call.approved_by, call.reused) = (1, None, None, false);
                (call.args_json, call.edited_args_json) = (String::new(), None);
            }
        }
        let mut room = room_for_rounds;
        let fits = |round: &&Round| room.checked_sub(round.weight(usize::MAX)).map(|left| room = left).is_some();
        let kept = self.rounds.iter().rev().take_while(fits).count();
        self.drop_rounds(self.rounds.len() - kept);
        shorten(&mut self.text, budget.share(1));
    }

    /// What the user said between them stays.
    fn drop_rounds(&mut self, count: usize) {
        for round in self.rounds.drain(..count).filter(|round| !round.remark.is_empty()) {
            self.text = paragraphs([&self.text, &round.remark]);
        }
    }
}
