//! What figures may come from.

use std::cell::OnceCell;
use std::sync::Arc;

use cogwheel_api::CallId;
use cogwheel_figures::{Source, Sources};
use cogwheel_proto::journal::Agent;

use super::kept::{Figure, Kept};
use super::{echo, operands};
use crate::memories::{Memory, Origin};
use crate::plugin::View;
use crate::plugins::{calculator, clock, controls};
use crate::state::{Outcome, Turn};

/// Those in which the digits of an identifier are sought.
const RECENT_MESSAGES: usize = 8;

/// It is only read once an answer holds a figure.
pub(super) struct Evidence {
    /// The latest first, so that a figure is traced to the nearest source.
    calls: Vec<Answered>,
    said: Vec<String>,
    history: Vec<Arc<Turn>>,
    agent: Arc<Agent>,
    instructions: String,
    today: String,
    /// Clicks and tool servers change them without a result.
    variables: String,
    recalled: String,
    kept: Vec<Figure>,
    sources: OnceCell<Sources>,
}

#[derive(Clone)]
struct Answered {
    id: CallId,
    is_calculation: bool,
    /// Each round of its run would read it again.
    is_of_this_run: bool,
    /// What references filled in is not the model's own.
    planned_args: String,
    outcome: Arc<Outcome>,
}

impl Evidence {
    pub(super) fn of(view: &View<'_>) -> Self {
        let (run, history) = (view.run, view.thread.history.iter().rev());
        let of_servers = view.toolbox.instructions.iter().map(|it| &*it.text);
        let instructions =
            [run.instructions(), run.context_json(), run.briefing.as_deref().unwrap_or_default()].into_iter();
        Self {
            calls: calls_in(&run.turn).map(|call| Answered { is_of_this_run: true, ..call }).collect(),
            said: said_in(&run.turn).cloned().collect(),
            history: history.cloned().collect(),
            agent: run.agent.clone(),
            instructions: instructions.chain(of_servers).collect::<Vec<_>>().join("\n"),
            today: format!("{} {}", clock::today(view), clock::neighbouring_years(view)),
            variables: controls::variables_json(view.thread),
            recalled: run.recalling.all().map(as_source).collect(),
            kept: view.get::<Kept>(),
            sources: OnceCell::new(),
        }
    }

    /// How much of the run's results no check has looked at yet.
    pub(super) fn unread_bytes(&self) -> usize {
        let unread = self.calls.iter().filter(|call| !call.outcome.has_derived::<Vec<Arc<Source>>>());
        unread.map(|call| call.outcome.bytes()).sum()
    }

    pub(super) fn sources(&self) -> &Sources {
        self.sources.get_or_init(|| {
            let mut sources = Sources::default();
            let calls = self.calls.iter().cloned().chain(self.history.iter().flat_map(|turn| calls_in(turn)));
            let (calculations, others): (Vec<_>, Vec<_>) = calls.partition(|call| call.is_calculation);
            let said: Vec<_> = self.said.iter().chain(self.history.iter().flat_map(|turn| said_in(turn))).collect();
            others.iter().for_each(|call| add_result(&mut sources, call, &said[..said.len().min(RECENT_MESSAGES)]));
            said.iter().for_each(|text| sources.add("user", text));
            self.kept.iter().for_each(|figure| sources.add(&figure.source, &figure.text));
            [&self.agent.prompt, &self.instructions, &self.today].into_iter().for_each(|it| sources.add("prompt", it));
            sources.add("memory", &self.recalled);
            sources.add("variables", &self.variables);
            // Oldest first, as one may build on another.
            for call in calculations.iter().rev() {
                if operands::have_sources(&call.planned_args, &sources) {
                    sources.add(&call.id.to_string(), &call.outcome.content);
                }
            }
            sources
        })
    }
}

/// The first of [`Evidence::sources`]. Most answers need no others, and those grow with the thread.
pub(super) fn results_of_run(view: &View<'_>) -> Sources {
    let (turn, history) = (&view.run.turn, view.thread.history.iter().rev());
    let said: Vec<_> = said_in(turn).chain(history.flat_map(|turn| said_in(turn))).take(RECENT_MESSAGES).collect();
    let mut sources = Sources::default();
    for call in calls_in(turn).filter(|call| !call.is_calculation) {
        add_result(&mut sources, &Answered { is_of_this_run: true, ..call }, &said);
    }
    sources
}

fn as_source(memory: &Memory) -> String {
    format!("{}\n{}\n", memory.date(), if memory.origin == Origin::Assistant { "" } else { &memory.text })
}

fn add_result(sources: &mut Sources, call: &Answered, said: &[&String]) {
    let read = || -> Vec<Arc<Source>> {
        let echo = Source::new(&echo::of(&call.planned_args, said));
        let texts = [&call.outcome.content].into_iter().chain(&call.outcome.structured_json);
        texts.map(|text| Source::new(text).without(&echo).into()).collect()
    };
    let (label, texts) =
        (call.id.to_string(), if call.is_of_this_run { call.outcome.derived(read) } else { read().into() });
    texts.iter().for_each(|text| sources.add_source(&label, text.clone()));
}

fn calls_in(turn: &Turn) -> impl Iterator<Item = Answered> {
    turn.steps().rev().filter(|step| !step.is_reused()).filter_map(|step| {
        let call = step.call.as_ref()?;
        Some(Answered {
            id: CallId { run_id: turn.run_id, number: call.number },
            is_calculation: step.tool == calculator::NAME && step.succeeded(),
            is_of_this_run: false,
            planned_args: step.planned_args.clone(),
            outcome: call.outcome.clone()?,
        })
    })
}

fn said_in(turn: &Turn) -> impl Iterator<Item = &String> {
    let attached = turn.attachments.iter().filter_map(|attachment| attachment.text.as_ref());
    let edits = turn.steps().filter_map(|step| step.call.as_ref()?.edited_args_json.as_ref());
    [&turn.text].into_iter().chain(turn.remarks()).chain(attached).chain(edits)
}
