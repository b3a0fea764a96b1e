//! Structured output: the answer to a message with an `output_schema` is JSON that matches it.

use cogwheel_proto::journal::{CallStatus, Ending, Failure};

use crate::content::message::OutputSchema;
use crate::content::text::excerpt;
use crate::plugin::{Judgement, Merge, Notice, Plugin, Registry, Report, Scope, StateCommand, StateKey, View};

pub(super) struct Output;

impl Plugin for Output {
    fn register(&self, registry: &mut Registry) {
        registry.key::<LastFault>();
        registry.answer_check(|view, answer| match check(view, answer) {
            Some(Err(why)) => Judgement::Object(why),
            Some(Ok(())) | None => Judgement::Accept(StateCommand::new()),
        });
        registry.listener(|view, notice| {
            let Notice::Overruled { answer, objection } = notice else { return None };
            // Another check's objection may quote what that check keeps from clients.
            let own = check(view, answer)?.err().filter(|why| why == objection)?;
            Some(StateCommand::new().update::<LastFault>(own))
        });
        registry.reporter(verify);
    }
}

/// What was wrong with the model's last answer.
struct LastFault;

impl StateKey for LastFault {
    const NAME: &'static str = "output.fault";
    const SCOPE: Scope = Scope::Run;
    const MERGE: Merge = Merge::Exclusive;
    type Value = Option<String>;
    type Update = String;

    fn apply(fault: &mut Option<String>, new: String) {
        *fault = Some(new);
    }
}

/// `None` if no schema was asked for.
fn check(view: &View<'_>, answer: &str) -> Option<Result<(), String>> {
    Some(OutputSchema::parse(view.run.extras.output_schema_json.as_ref()?).ok()?.check(answer))
}

/// Checks whatever ended up as the response, and whoever wrote it.
fn verify(view: &View<'_>, Report { ended, .. }: &mut Report) {
    let Some(checked) = check(view, &view.run.turn.response).filter(|_| ended.ending() == Ending::Done) else { return };
    ended.has_output = checked.is_ok();
    let message = match ended.problems.iter().any(|it| it.is_shortfall || it.status() == CallStatus::Unknown) {
        true => "A step did not succeed, so there is no answer that matches `output_schema`. See `problems`.",
        false => {
            "The run gave no answer that matches `output_schema`. `response` says what there is. \
             Send the message again, simplify the schema, or use a more capable model."
        }
    };
    ended.failure = checked.err().map(|why| Failure {
        code: "invalid_output".into(),
        title: "There is no structured output".into(),
        message: message.into(),
        detail: excerpt(&view.get::<LastFault>().unwrap_or(why), 2000).into(),
    });
}
