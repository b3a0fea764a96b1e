//! What figures may come from.

use std::cell::OnceCell;
use std::sync::Arc;

use cogwheel_figures::{Source, Sources};
use cogwheel_proto::journal::Agent;
use jiff::{Timestamp, civil};
use serde_json::Value;

use super::kept::{Figure, Kept};
use super::operands;
use crate::CallId;
use crate::plugin::View;
use crate::plugins::{calculator, clock, controls};
use crate::state::{Outcome, Turn};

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
    kept: Vec<Figure>,
    sources: OnceCell<Sources>,
}

#[derive(Clone)]
struct Answered {
    id: CallId,
    is_calculation: bool,
    /// What references filled in is not the model's own.
    planned_args: String,
    outcome: Arc<Outcome>,
}

impl Evidence {
    pub(super) fn of(view: &View<'_>) -> Self {
        let (run, history) = (view.run, view.thread.history.iter().rev());
        let of_servers = view.toolbox.instructions.iter().map(|it| &*it.text);
        let instructions = [run.instructions(), run.briefing.as_deref().unwrap_or_default()].into_iter();
        Self {
            calls: calls_in(&run.turn).collect(),
            said: said_in(&run.turn).cloned().collect(),
            history: history.cloned().collect(),
            agent: run.agent.clone(),
            instructions: instructions.chain(of_servers).collect::<Vec<_>>().join("\n"),
            today: clock::today(view),
            variables: controls::variables_json(view.thread),
            kept: view.get::<Kept>(),
            sources: OnceCell::new(),
        }
    }

    pub(super) fn sources(&self) -> &Sources {
        self.sources.get_or_init(|| {
            let mut sources = Sources::default();
            let calls = self.calls.iter().cloned().chain(self.history.iter().flat_map(|turn| calls_in(turn)));
            let (calculations, others): (Vec<_>, Vec<_>) = calls.partition(|call| call.is_calculation);
            others.iter().for_each(|call| add_result(&mut sources, call));
            let past_said = self.history.iter().flat_map(|turn| said_in(turn));
            self.said.iter().chain(past_said).for_each(|text| sources.add("user", text));
            self.kept.iter().for_each(|figure| sources.add(&figure.source, &figure.text));
            [&self.agent.prompt, &self.instructions, &self.today].into_iter().for_each(|it| sources.add("prompt", it));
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

fn add_result(sources: &mut Sources, call: &Answered) {
    let (label, echo) = (call.id.to_string(), Source::new(&without_dates(&call.planned_args)));
    for text in [&call.outcome.content].into_iter().chain(&call.outcome.structured_json) {
        sources.add_source(&label, Source::new(text).without(&echo));
    }
}

/// A model works out "next Tuesday at two" by itself, so no other source could have the date that it booked.
fn without_dates(args: &str) -> String {
    fn blank(value: &mut Value) {
        match value {
            Value::String(text) if is_date_or_time(text) => text.clear(),
            Value::Array(items) => items.iter_mut().for_each(blank),
            Value::Object(fields) => fields.values_mut().for_each(blank),
            _ => {}
        }
    }
    let Ok(mut value) = serde_json::from_str(args) else { return args.into() };
    blank(&mut value);
    value.to_string()
}

fn is_date_or_time(text: &str) -> bool {
    let is_date = || text.parse::<civil::Date>().is_ok() || text.parse::<Timestamp>().is_ok();
    (text.get(4..5) == Some("-") && is_date()) || (text.get(2..3) == Some(":") && text.parse::<civil::Time>().is_ok())
}

fn calls_in(turn: &Turn) -> impl Iterator<Item = Answered> {
    turn.steps().rev().filter(|step| !step.is_reused()).filter_map(|step| {
        let call = step.call.as_ref()?;
        Some(Answered {
            id: CallId { run_id: turn.run_id, number: call.number },
            is_calculation: step.tool == calculator::NAME && step.succeeded(),
            planned_args: step.planned_args.clone(),
            outcome: call.outcome.clone()?,
        })
    })
}

fn said_in(turn: &Turn) -> impl Iterator<Item = &String> {
    [&turn.text].into_iter().chain(turn.attachments.iter().filter_map(|attachment| attachment.text.as_ref()))
}
