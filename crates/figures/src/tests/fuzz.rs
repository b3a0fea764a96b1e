//! Damaged answers and sources, and how the work grows with their size.

use cogwheel_fuzz::assert_linear;

use super::{missing, sources};
use crate::Holdback;

const SOURCE: &str = r#"{"rows": [["2025-03-14T09:30:00Z", 1532, 61457.8, 0.042, "INV-2025-0042", "a@b.example", 3]]}"#;

fn streamed(source: &str, answer: &str, piece: usize) -> String {
    let (sources, mut holdback, mut shown) = (sources(source), Holdback::default(), String::new());
    let characters: Vec<_> = answer.chars().collect();
    characters.chunks(piece).for_each(|piece| holdback.push(&String::from_iter(piece), || &sources, &mut shown));
    shown
}

#[test]
fn fuzz_checking_an_answer() {
    let answers = [
        "On March 14, 2025 at 9:30 am, 1,532 orders brought in $61,457.80, or about 61.5K.",
        "Am 14.03.2025 waren es drei: 61.457,80 € und 4,2 %.\n1. INV-2025-0042\n2. a@b.example",
        "Le 14 mars 2025 à 9 h 30, 61,5 mil. 2025年3月14日午前9時30分に6万1457.8円。14 марта 2025 г.",
        SOURCE,
    ];
    cogwheel_fuzz::text(500, &answers, |answer| {
        let findings = sources(SOURCE).check(answer);
        assert!(findings.is_sorted_by(|first, second| first.range.end <= second.range.start));
        let shown = streamed(SOURCE, answer, 5);
        assert!(answer.starts_with(&shown));
        let miss = findings.iter().find(|finding| finding.source.is_none());
        assert!(miss.is_none_or(|miss| shown.len() < miss.range.end), "{miss:?} was shown");

        // The same text as a source.
        missing(answer, SOURCE);
        miss.is_none()
    });
}

#[test]
#[ignore = "it measures processor time"]
fn growth_of_checking_an_answer() {
    for unit in ["We sold # cups. ", "#", "#,", "a#-", "#.03.2025 ", "{\"a\": #}\n", "about # million "] {
        let text = |count| (0..count).map(|number: usize| unit.replace('#', &number.to_string())).collect::<String>();
        assert_linear(&format!("figures in {unit:?}"), 300, text, |text| {
            missing(text, text);
            streamed(text, text, 16);
        });
    }
}
