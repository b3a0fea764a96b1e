//! Looks up an answer's figures in everything that it may draw on.

use std::ops::Range;
use std::sync::{Arc, OnceLock};

use crate::claim::{Amount, Claim, Reading, Unit};
use crate::index::Index;
use crate::minor_units::MinorUnits;
use crate::scan;
use crate::source::Source;
use crate::source_list::SourceList;

/// The texts that an answer's figures may come from.
#[derive(Default)]
pub struct Sources {
    list: SourceList,
    /// One for each in the list.
    labels: Vec<String>,
    /// The best reason in any source to think that an amount of money was divided by 100.
    minor_units: OnceLock<MinorUnits>,
}

/// A figure in an answer.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    /// As the answer writes it. Added as a source, it supports the same figure in a later answer.
    pub text: String,
    /// In bytes.
    pub range: Range<usize>,
    /// The label of the source that has it.
    pub source: Option<String>,
}

/// Like [`Sources::check`] on `all`, for sources that are costly to gather. `nearest` is empty or starts as `all` does.
///
/// Neither is called for an answer without figures, and `all` only for a figure that the first source lacks.
pub fn check_lazily<'a>(
    answer: &str,
    nearest: impl Fn() -> &'a Sources,
    all: impl Fn() -> &'a Sources,
) -> Vec<Finding> {
    findings(answer, |readings| nearest().label_of_first(readings).or_else(|| all().label(readings)))
}

fn findings<'a>(answer: &str, label: impl Fn(&[Reading]) -> Option<&'a str>) -> Vec<Finding> {
    let finding = |figure: scan::Figure| Finding {
        text: answer[figure.range.clone()].to_owned(),
        source: label(&figure.readings).map(str::to_owned),
        range: figure.range,
    };
    scan::figures(answer).map(finding).collect()
}

/// The better match is the lesser.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Match {
    rounded: bool,
    source: usize,
}

impl Sources {
    /// `label` names the source in findings. If several have a figure, an exact match beats a rounded one, and then
    /// the first added wins. Text that is JSON is read as JSON: escapes are decoded, and arrays' lengths are figures.
    pub fn add(&mut self, label: &str, text: &str) {
        self.add_source(label, Source::new(text));
    }

    /// Like [`Self::add`], for a source that [`Source::without`] has narrowed, or that has been read before.
    pub fn add_source(&mut self, label: &str, source: impl Into<Arc<Source>>) {
        self.minor_units.take();
        self.list.push(source.into());
        self.labels.push(label.to_owned());
    }

    fn minor_units(&self) -> MinorUnits {
        let reasons = self.list.all().iter().map(|source| source.minor_units());
        *self.minor_units.get_or_init(|| reasons.max().unwrap_or(MinorUnits::Unmentioned))
    }

    /// Every figure in the answer, in order.
    pub fn check(&self, answer: &str) -> Vec<Finding> {
        findings(answer, |readings| self.label(readings))
    }

    /// Names the source of a figure's best reading. A reading is as good as its worst claim.
    pub(crate) fn label(&self, readings: &[Reading]) -> Option<&str> {
        let worst = |reading: &Reading| {
            reading.iter().try_fold(None, |worst, claim| Some(worst.max(Some(self.find(claim)?))))?
        };
        self.label_of_first(readings)
            .or_else(|| readings.iter().filter_map(worst).min().map(|best: Match| self.labels[best.source].as_str()))
    }

    /// Nothing beats a reading that the first source has as it is written, so then no other source need be read.
    fn label_of_first(&self, readings: &[Reading]) -> Option<&str> {
        let first = self.list.all().first()?.index();
        let has = |claim: &Claim| match claim {
            Claim::Key(key) => first.has_key(key),
            Claim::Amount(Amount { value, sign, .. }) => {
                first.has_number(*sign, &(value.magnitude()..=value.magnitude()))
            }
        };
        readings.iter().any(|reading| !reading.is_empty() && reading.iter().all(has)).then(|| self.labels[0].as_str())
    }

    fn find(&self, claim: &Claim) -> Option<Match> {
        match claim {
            Claim::Key(key) => self.first(false, |source| source.has_key(key)),
            Claim::Amount(amount) => self.find_amount(amount),
        }
    }

    fn find_amount(&self, amount: &Amount) -> Option<Match> {
        let exact_at = |places| {
            let value = amount.value.shifted(places).magnitude();
            self.first(false, |source| source.has_number(amount.sign, &(value..=value)))
        };
        // Nothing beats a match in the first source, which spares reading them all for a mention of cents.
        let as_written = exact_at(0);
        if as_written.is_some_and(|found| found.source == 0) {
            return as_written;
        }
        // The power of ten by which a source may hold it instead.
        let conversion = match amount.unit {
            Unit::Hundredths => Some(-2),
            Unit::Money => match self.minor_units() {
                MinorUnits::Stated => Some(2),
                MinorUnits::Likely if amount.value.exponent == -2 => Some(2),
                _ => None,
            },
            _ => None,
        };
        let shifts = [0].into_iter().chain(conversion);
        let exact = as_written.into_iter().chain(conversion.and_then(exact_at));
        let rounded =
            shifts.filter(|&places| places <= 0 || self.minor_units() == MinorUnits::Stated).filter_map(|places| {
                let range = amount.rounded_from(places)?;
                self.first(true, |source| source.has_number(amount.sign, &range))
            });
        exact.min().or_else(|| rounded.min())
    }

    fn first(&self, rounded: bool, has: impl Fn(&Index) -> bool) -> Option<Match> {
        self.list.position(&has).map(|source| Match { rounded, source })
    }
}
