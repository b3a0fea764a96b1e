//! The director's node, for a small model.

use cogwheel_chat::Reply;
use cogwheel_proto::journal::event::Kind;
use cogwheel_proto::journal::planned::Source;
use cogwheel_proto::journal::{CallStatus, DirectorPlan, Planned, PlannedStep};

use super::choices::{self, CANNOT};
use super::database::{Chosen, Database};
use super::{plan, query};
use crate::answers::Author;
use crate::inference::Asker;
use crate::plan::Directive;
use crate::plugin::{StateCommand, View};
use crate::state::{Inference, Round, Step};
use crate::transition::{End, Flow, Transition};

/// Each try takes seconds, and a third is hardly ever right.
const MAX_TRIES: usize = 2;

/// What comes of a reply.
pub(crate) enum Reading {
    /// It goes on as any director's does.
    Directive(Box<Directive>),
    Unreadable(String),
    /// It has been dealt with.
    Settled(Flow),
}

pub(crate) fn work(transition: &mut Transition<'_>) -> Result<Flow, End> {
    let view = transition.view();
    let database = Database::current(&view);
    let plans: Vec<_> = view.run.turn.rounds.iter().filter(|round| round.director_plan().is_some()).collect();
    match plans.last().filter(|_| view.run.inference == Inference::Idle) {
        Some(last) if !last.failed() => {
            if let Some(step) = database.and_then(|database| query::wider_step(&view, database)) {
                let source = Some(Source::Director(DirectorPlan::default()));
                transition.emit(Kind::Planned(Planned { steps: vec![step], source }));
            }
            Ok(Flow::Leave)
        }
        Some(last) if plans.len() >= MAX_TRIES || !can_be_repaired(last) => Ok(Flow::Leave),
        _ => transition.ask_model(Asker::Director, |view| match Database::current(view) {
            Some(database) => query::request(view, database),
            None => plan::request(view),
        }),
    }
}

/// A denial is an answer, and what is unknown may have happened.
fn can_be_repaired(round: &Round) -> bool {
    round.steps.iter().filter(|step| step.failed()).all(|step| step.status() == Some(CallStatus::Error))
}

pub(crate) fn read(transition: &mut Transition<'_>, reply: &Reply, shown: &str) -> Result<Reading, End> {
    let view = transition.view();
    let directive = if let Some(database) = Database::current(&view) {
        query::plan_from(&view, database, &reply.text).map(|(plan, step)| Directive::of_plan(plan, vec![step]))
    } else {
        let directive = match Directive::read(&reply.text) {
            Ok(directive) => directive,
            Err(why) => return Ok(Reading::Unreadable(why)),
        };
        if let Some(step) = directive.steps.iter().find(|step| Database::named(&view, &step.tool).is_some()) {
            transition.accept_reply(String::new(), "", reply.usage)?;
            transition.commit_command(StateCommand::new().update::<Chosen>(step.tool.clone()));
            return Ok(Reading::Settled(Flow::Stay));
        }
        Some(directive).filter(|directive| !directive.steps.is_empty() || may_say(&view, &directive.response))
    };
    match directive.filter(|directive| !repeats_a_failure(&view, &directive.steps)) {
        Some(directive) => Ok(Reading::Directive(directive.into())),
        None => transition.overrule(reply, shown, None).map(|_| Reading::Settled(Flow::Leave)),
    }
}

/// In `tool-loop`, for a reply without calls. `None` means that the model is asked again.
pub(crate) fn take_saying(transition: &mut Transition<'_>, reply: &Reply, shown: &str) -> Result<Option<Author>, End> {
    match Directive::read(&reply.text).ok().filter(|directive| may_say(&transition.view(), &directive.response)) {
        Some(directive) => transition.take_answer(directive.response, reply, shown),
        None => transition.overrule(reply, shown, None).map(Some),
    }
}

fn may_say(view: &View<'_>, text: &str) -> bool {
    let has_called = view.run.turn.rounds.iter().any(|round| !matches!(round.source, Source::Own(_)));
    let is_a_saying = || text != CANNOT && choices::sayings(view).iter().any(|saying| saying == text);
    !choices::is_confined(view) || (!has_called && is_a_saying())
}

fn repeats_a_failure(view: &View<'_>, steps: &[PlannedStep]) -> bool {
    let repeats = |failed: &Step, step: &PlannedStep| {
        serde_json::from_str(&step.args).is_ok_and(|args| failed.called(&step.tool, &args))
    };
    view.run.turn.steps().filter(|step| step.failed()).any(|failed| steps.iter().any(|step| repeats(failed, step)))
}
