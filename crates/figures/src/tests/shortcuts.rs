//! Work that is left out changes no result.

use super::forms::FORMS;
use super::languages::LANGUAGES;
use super::sources;
use crate::scan::{self, Scanner};
use crate::{Sources, check_lazily};

#[test]
fn passing_over_prose_misses_no_figure() {
    let cut_within_a_word = format!("{}often", "a-".repeat(127));
    let endings = ["", " and so on.", " or Twelve", ", one of two-hundred", " FÜNF", r" \u0037", &cut_within_a_word];
    for (_, faithful, _) in [FORMS, LANGUAGES].concat() {
        for text in endings.map(|ending| format!("{faithful} {ending}")) {
            let mut scanner = Scanner::default();
            let stepwise = std::iter::from_fn(|| scanner.step(&text)).filter_map(|step| step.figure);
            assert!(stepwise.map(|it| it.range).eq(scan::figures(&text).map(|it| it.range)), "{text}");
        }
    }
}

#[test]
fn sources_are_gathered_only_for_a_figure_that_needs_them() {
    let unneeded = || -> &Sources { panic!("it was gathered") };
    let (nearest, mut all) = (sources("1249.5 and 17.26"), sources("1249.5 and 17.26"));
    all.add("older", "17.3");
    assert_eq!(check_lazily("Nothing to look up", unneeded, unneeded), []);
    assert_eq!(check_lazily("1,249.50 EUR", || &nearest, unneeded), all.check("1,249.50 EUR"));
    // An exact match in an older source beats a rounded one in the nearest.
    assert_eq!(check_lazily("17.3", || &nearest, || &all)[0].source.as_deref(), Some("older"));
}
