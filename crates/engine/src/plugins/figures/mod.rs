//! Checked answers: each figure must be in a tool's result, a user's message or the agent's prompt.

mod echo;
mod evidence;
mod kept;
mod operands;

use std::cell::LazyCell;

use cogwheel_api::events::{EventKind, Figure};
use cogwheel_figures::{Finding, Holdback, Sources, check_lazily};
use cogwheel_proto::journal;

use crate::content::text::excerpt;
use crate::plugin::{Judgement, Merge, Notice, Plugin, Registry, Scope, Screen, StateCommand, StateKey, View};
use evidence::Evidence;

const MAX_TRACED_FIGURES: usize = 200;
const MAX_NAMED_MISSES: usize = 5;
/// Reading more while an answer streams would hold up other runs. Its figures then wait for the check at its end.
const MAX_BYTES_READ_IN_STREAM: usize = 512 << 10;

pub(super) struct Figures;

impl Plugin for Figures {
    fn register(&self, registry: &mut Registry) {
        registry.key::<kept::Kept>();
        registry.key::<Unsourced>();
        registry.screen(screen);
        registry.answer_check(check);
        registry.listener(|view, notice| match notice {
            Notice::Summary(summary) => Some(kept::keep_sources(view, summary)),
            Notice::Expired if view.thread.summary.is_empty() => Some(StateCommand::new().update::<kept::Kept>(None)),
            _ => None,
        });
        registry.reporter(|view, report| report.ended.unsourced_figures = view.get::<Unsourced>());
    }
}

/// The figures that the answer was let through with.
struct Unsourced;

impl StateKey for Unsourced {
    const NAME: &'static str = "figures.unsourced";
    const SCOPE: Scope = Scope::Run;
    const MERGE: Merge = Merge::Exclusive;
    type Value = Vec<String>;
    type Update = Vec<String>;

    fn apply(figures: &mut Vec<String>, new: Vec<String>) {
        *figures = new;
    }
}

pub(crate) fn all_have_sources(view: &View<'_>, text: &str) -> bool {
    findings(view, text).iter().all(|finding| finding.source.is_some())
}

fn findings(view: &View<'_>, text: &str) -> Vec<Finding> {
    let (nearest, all) = (LazyCell::new(|| evidence::results_of_run(view)), LazyCell::new(|| Evidence::of(view)));
    check_lazily(text, || &*nearest, || all.sources())
}

fn screen(view: &View<'_>) -> Option<Box<dyn Screen>> {
    view.run.enforces_figures().then(|| {
        let evidence = Some(Evidence::of(view)).filter(|it| it.unread_bytes() <= MAX_BYTES_READ_IN_STREAM);
        Box::new(UntilChecked { holdback: Holdback::default(), evidence }) as _
    })
}

fn check(view: &View<'_>, answer: &str) -> Judgement {
    let (run, is_enforced) = (view.run, view.run.enforces_figures());
    let warns = run.agent.figures() == journal::Figures::Warn && !run.turn.rounds.is_empty();
    let findings = if is_enforced || warns { findings(view, answer) } else { Vec::new() };
    if findings.is_empty() {
        return Judgement::Accept(StateCommand::new());
    }
    let quoted = |finding: &Finding| excerpt(&finding.text, 100).into_owned();
    let misses: Vec<_> = findings.iter().filter(|finding| finding.source.is_none()).collect();
    let mut named: Vec<String> = Vec::new();
    for miss in misses.iter().take(MAX_TRACED_FIGURES).map(|miss| quoted(miss)) {
        if !named.contains(&miss) {
            named.push(miss);
        }
    }
    if is_enforced && !named.is_empty() {
        named.truncate(MAX_NAMED_MISSES);
        return Judgement::Object(format!(
            "no tool's result and no message has {} (what a call only hands back from its arguments does not count)",
            named.join(", ")
        ));
    }
    let figures =
        findings.iter().take(MAX_TRACED_FIGURES).map(|it| Figure { text: quoted(it), source: it.source.clone() });
    let checked = EventKind::FiguresChecked { figures: figures.collect(), unsourced: misses.len() };
    Judgement::Accept(StateCommand::new().update::<Unsourced>(named).announce(checked))
}

struct UntilChecked {
    holdback: Holdback,
    evidence: Option<Evidence>,
}

impl Screen for UntilChecked {
    fn push(&mut self, piece: &str, shown: &mut String) {
        let none = Sources::default();
        self.holdback.push(piece, || self.evidence.as_ref().map_or(&none, Evidence::sources), shown);
    }
}
