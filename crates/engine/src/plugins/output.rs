//! Structured output: the answer to a message with an `output_schema` is JSON that matches it.

use crate::OutputSchema;
use crate::plugin::{Judgement, Plugin, Registry, StateCommand, View};
use crate::state::Run;
use crate::transition::End;
use crate::wording;

pub(super) struct Output;

impl Plugin for Output {
    fn register(&self, registry: &mut Registry) {
        registry.answer_check(check);
    }
}

fn check(view: &View<'_>, answer: &str) -> Judgement {
    match schema(view.run).map(|schema| schema.check(answer)) {
        Some(Err(why)) => Judgement::Object(why),
        Some(Ok(())) | None => Judgement::Accept(StateCommand::new()),
    }
}

/// Whatever ended up as the response, and whoever wrote it. `None` if no schema was asked for.
pub(crate) fn verify(view: &View<'_>) -> Option<Result<(), End>> {
    let run = view.run;
    let verified = schema(run)?.check(&run.turn.response);
    // Another check's objection may quote what that check keeps from clients.
    let objection = run.rejection.as_deref().filter(|why| OutputSchema::is_objection(why));
    Some(verified.map_err(|why| wording::invalid_output(view, objection.unwrap_or(&why))))
}

/// What to tell the model that answers.
pub(crate) fn instruction(run: &Run, what: &str) -> String {
    let schema = run.extras.output_schema_json.as_ref();
    schema
        .map(|schema| format!("{what} must be JSON that matches this schema, and nothing else: {schema}"))
        .unwrap_or_default()
}

fn schema(run: &Run) -> Option<OutputSchema> {
    OutputSchema::parse(run.extras.output_schema_json.as_ref()?).ok()
}
