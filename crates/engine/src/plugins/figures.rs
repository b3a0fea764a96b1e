//! Checked answers: each figure must be in a tool's result, a user's message or the agent's prompt.

use std::cell::OnceCell;
use std::sync::Arc;

use cogwheel_figures::{Finding, Holdback, Sources};
use cogwheel_proto::journal::{self, Agent};
use serde_json::json;

use crate::CallId;
use crate::plugin::{Judgement, Plugin, Registry, Screen, StateCommand, View};
use crate::plugins::controls;
use crate::state::{Outcome, Run, Turn};
use crate::text::excerpt;
use crate::wording::{self, Table};

const MAX_TRACED_FIGURES: usize = 200;
const MAX_NAMED_MISSES: usize = 5;

pub(super) struct Figures;

impl Plugin for Figures {
    fn register(&self, registry: &mut Registry) {
        registry.screen(screen);
        registry.answer_check(check);
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Duty {
    None,
    Report,
    Enforce,
    /// There is only an error or nothing to tell, which a model may report as a fact that holds no figure.
    LeaveToCode,
}

fn duty(run: &Run) -> Duty {
    let Some(round) = run.turn.rounds.last() else {
        return if run.agent.figures() == journal::Figures::Always { Duty::Enforce } else { Duty::None };
    };
    let is_planned = round.director_plan().is_some();
    let has_nothing = || wording::has_nothing_to_report(run);
    match run.agent.figures() {
        journal::Figures::Off => Duty::None,
        journal::Figures::Warn if is_planned && has_nothing() => Duty::LeaveToCode,
        journal::Figures::Warn => Duty::Report,
        journal::Figures::Enforce | journal::Figures::Always if round.failed() || has_nothing() => Duty::LeaveToCode,
        journal::Figures::Enforce | journal::Figures::Always => Duty::Enforce,
    }
}

fn screen(view: &View<'_>) -> Option<Box<dyn Screen>> {
    match duty(view.run) {
        Duty::None | Duty::Report => None,
        Duty::Enforce => Some(Box::new(UntilChecked { holdback: Holdback::default(), evidence: Evidence::of(view) })),
        Duty::LeaveToCode => Some(Box::new(Nothing)),
    }
}

fn check(view: &View<'_>, answer: &str) -> Judgement {
    let duty = duty(view.run);
    let findings = match duty {
        Duty::LeaveToCode => return Judgement::LeaveToCode,
        Duty::Enforce if view.is_small_model() && passes_over_the_result(view.run, answer) => {
            return Judgement::LeaveToCode;
        }
        // Finding that there is no figure is cheap, and reading the sources is not.
        Duty::Report | Duty::Enforce if !Sources::default().check(answer).is_empty() => {
            Evidence::of(view).sources().check(answer)
        }
        _ => return Judgement::Accept(StateCommand::new()),
    };
    let quoted = |finding: &Finding| excerpt(&finding.text, 100).into_owned();
    let misses: Vec<_> = findings.iter().filter(|finding| finding.source.is_none()).collect();
    if duty == Duty::Enforce && !misses.is_empty() {
        let named: Vec<_> = misses.into_iter().take(MAX_NAMED_MISSES).map(quoted).collect();
        return Judgement::Object(format!("no tool's result and no message has {}", named.join(", ")));
    }
    let figures = findings.iter().take(MAX_TRACED_FIGURES).map(|it| json!({"text": quoted(it), "source": it.source}));
    let fields = json!({"figures": figures.collect::<Vec<_>>(), "unsourced": misses.len()});
    Judgement::Accept(StateCommand::new().emit("figures_checked", fields))
}

/// A small model sometimes answers beside a row that it was shown, in words that hold no figure to check.
fn passes_over_the_result(run: &Run, answer: &str) -> bool {
    let lower = answer.to_lowercase();
    let is_stated = |cell: String| {
        let mut sources = Sources::default();
        sources.add("", &cell);
        let is_a_name = cell.contains(char::is_alphabetic) && lower.contains(&cell.to_lowercase());
        is_a_name || sources.check(answer).iter().any(|finding| finding.source.is_some())
    };
    let tables = run.turn.rounds.last().into_iter().flat_map(Table::all_in);
    let mut rows = tables.filter(|table| !table.is_list() && !table.is_empty());
    run.extras.output_schema_json.is_none() && rows.any(|row| !row.first_cells().any(is_stated))
}

/// What figures may come from. It is only read once an answer holds one.
struct Evidence {
    /// The latest first, so that a figure is traced to the nearest source.
    results: Vec<(CallId, Arc<Outcome>)>,
    said: Vec<String>,
    history: Vec<Arc<Turn>>,
    agent: Arc<Agent>,
    instructions: String,
    /// Clicks and tool servers change them without a result.
    variables: String,
    sources: OnceCell<Sources>,
}

impl Evidence {
    fn of(view: &View<'_>) -> Self {
        let (run, history) = (view.run, view.thread.history.iter().rev());
        Self {
            results: results_of(&run.turn).collect(),
            said: said_in(&run.turn).cloned().collect(),
            history: history.cloned().collect(),
            agent: run.agent.clone(),
            instructions: format!("{}\n{}", run.instructions(), run.briefing.as_deref().unwrap_or_default()),
            variables: controls::variables_json(view.thread),
            sources: OnceCell::new(),
        }
    }

    fn sources(&self) -> &Sources {
        self.sources.get_or_init(|| {
            let mut sources = Sources::default();
            let past_results = self.history.iter().flat_map(|turn| results_of(turn));
            for (call, outcome) in self.results.iter().cloned().chain(past_results) {
                let label = call.to_string();
                [&outcome.content]
                    .into_iter()
                    .chain(&outcome.structured_json)
                    .for_each(|text| sources.add(&label, text));
            }
            let past_said = self.history.iter().flat_map(|turn| said_in(turn));
            self.said.iter().chain(past_said).for_each(|text| sources.add("user", text));
            [&self.agent.prompt, &self.instructions].into_iter().for_each(|text| sources.add("prompt", text));
            sources.add("variables", &self.variables);
            sources
        })
    }
}

fn results_of(turn: &Turn) -> impl Iterator<Item = (CallId, Arc<Outcome>)> {
    let calls = turn.steps().rev().filter_map(|step| step.call.as_ref()).filter(|call| !call.reused);
    calls.filter_map(|call| Some((CallId { run_id: turn.run_id, number: call.number }, call.outcome.clone()?)))
}

fn said_in(turn: &Turn) -> impl Iterator<Item = &String> {
    [&turn.text].into_iter().chain(turn.attachments.iter().filter_map(|attachment| attachment.text.as_ref()))
}

struct UntilChecked {
    holdback: Holdback,
    evidence: Evidence,
}

impl Screen for UntilChecked {
    fn push(&mut self, piece: &str, shown: &mut String) {
        self.holdback.push(piece, || self.evidence.sources(), shown);
    }
}

struct Nothing;

impl Screen for Nothing {
    fn push(&mut self, _: &str, _: &mut String) {}
}
