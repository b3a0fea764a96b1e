//! The sources of the figures that outlive a compaction. The results themselves do not.

use std::collections::HashSet;

use cogwheel_proto::journal::Figures;
use serde::{Deserialize, Serialize};

use super::evidence::Evidence;
use crate::plugin::{Merge, Place, Scope, StateCommand, StateKey, View};

const MAX_FIGURES: usize = 1000;
const MAX_FIGURE_BYTES: usize = 100;

#[derive(Serialize, Deserialize)]
pub(super) struct Figure {
    pub(super) text: String,
    pub(super) source: String,
}

pub(super) struct Kept;

impl StateKey for Kept {
    const NAME: &'static str = "figures.kept";
    const SCOPE: Scope = Scope::Thread;
    const MERGE: Merge = Merge::Exclusive;
    type Value = Vec<Figure>;
    /// `None` drops them all.
    type Update = Option<Vec<Figure>>;

    /// The new ones come first, so the oldest are the ones to go.
    fn apply(kept: &mut Vec<Figure>, new: Option<Vec<Figure>>) {
        let Some(new) = new else { return kept.clear() };
        let mut seen = HashSet::new();
        let all = new.into_iter().chain(std::mem::take(kept));
        *kept = all.filter(|figure| seen.insert(figure.text.clone())).take(MAX_FIGURES).collect();
    }
}

/// For when `summary` is about to replace turns. It, the memory and the answers are where a model can still read a
/// figure. One that has no source now gets none later.
pub(super) fn keep_sources(view: &View<'_>, summary: &str) -> StateCommand {
    if view.run.agent.figures() == Figures::Off {
        return StateCommand::new();
    }
    let (evidence, memory) = (Evidence::of(view), view.section(Place::User));
    let answers = view.thread.history.iter().rev().map(|turn| turn.response.as_str());
    let findings = [summary, &memory].into_iter().chain(answers).flat_map(|text| evidence.sources().check(text));
    let figures = findings.filter(|finding| finding.text.len() <= MAX_FIGURE_BYTES);
    let figures = figures.filter_map(|finding| Some(Figure { source: finding.source?, text: finding.text }));
    StateCommand::new().update::<Kept>(Some(figures.collect()))
}
