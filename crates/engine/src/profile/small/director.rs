//! What a small model's director does next, and what its replies mean.

use cogwheel_proto::journal::{CallStatus, PlannedStep};

use super::database::{Chosen, Database};
use super::{Move, Reading, choices, query};
use crate::content::plan::Directive;
use crate::plugin::{StateCommand, View};
use crate::state::{Inference, Round, Step};

/// Each try takes seconds, and a third is hardly ever right.
const MAX_TRIES: usize = 2;

pub(super) fn next_move(view: &View<'_>) -> Move {
    let plans: Vec<_> = view.run.turn.rounds.iter().filter(|round| round.director_plan().is_some()).collect();
    match plans.last().filter(|_| view.run.inference == Inference::Idle) {
        Some(last) if !last.failed() => {
            Database::current(view).and_then(|it| query::wider_step(view, it)).map_or(Move::Report, Move::Run)
        }
        Some(last) if plans.len() >= MAX_TRIES || !can_be_repaired(last) => Move::Report,
        _ => Move::Ask,
    }
}

/// A denial is an answer, and what is unknown may have happened.
fn can_be_repaired(round: &Round) -> bool {
    round.steps.iter().filter(|step| step.failed()).all(|step| step.status() == Some(CallStatus::Error))
}

pub(super) fn read(view: &View<'_>, reply: &str) -> Reading {
    let directive = if let Some(database) = Database::current(view) {
        query::plan_from(view, database, reply).map(|(plan, step)| Directive::of_plan(plan, vec![step]))
    } else {
        let directive = match Directive::read(reply) {
            Ok(directive) => directive,
            Err(why) => return Reading::Unreadable(why),
        };
        if let Some(step) = directive.steps.iter().find(|step| Database::named(view, &step.tool).is_some()) {
            return Reading::AskOn(StateCommand::new().update::<Chosen>(step.tool.clone()));
        }
        Some(directive).filter(|it| !it.steps.is_empty() || choices::may_say(view, &it.response))
    };
    let directive = directive.filter(|directive| !repeats_a_failure(view, &directive.steps));
    directive.map_or(Reading::LeaveToCode, |directive| Reading::Directive(directive.into()))
}

fn repeats_a_failure(view: &View<'_>, steps: &[PlannedStep]) -> bool {
    let repeats = |failed: &Step, step: &PlannedStep| {
        serde_json::from_str(&step.args).is_ok_and(|args| failed.called(&step.tool, &args))
    };
    view.run.turn.steps().filter(|step| step.failed()).any(|failed| steps.iter().any(|step| repeats(failed, step)))
}
