//! Results that repeat their call's arguments.

use crate::{Source, Sources};

#[test]
fn a_figure_that_is_only_handed_back_has_no_source() {
    // Arguments, their result, an answer, and its figures without a source.
    let cases: &[(&str, &str, &str, &[&str])] = &[
        (r#"{"sql":"SELECT 42, sum(n)"}"#, "[[42,77]]", "42 and 77", &["42"]),
        (r#"{"sql":"SELECT 7,250"}"#, "[[7,250]]", "7 and 250", &["7", "250"]),
        (r#"{"sql":"SELECT n LIMIT 3"}"#, "[[7],[8],[9]]", "3 rows", &[]),
        (r#"{"limit":2}"#, "| a |\n|-|\n| x |\n| y |", "2 rows", &[]),
        (r#"{"tags":["a","b","c"]}"#, r#"{"n":3}"#, "3", &[]),
        (r#"{"id":"INV-2041"}"#, "No invoice INV-2041", "INV-2041 or 2041", &["INV-2041", "2041"]),
        (r#"{"at":1741185007}"#, r#"{"at":1741185007}"#, "March 5", &["March 5"]),
        (r#"{"from":"2026-04-01"}"#, r#"["2026-04-01","2026-04-17"]"#, "April 2026, April 1", &["April 1"]),
    ];
    for (arguments, result, answer, expected) in cases {
        let mut sources = Sources::default();
        sources.add_source("call", Source::new(result).without(&Source::new(arguments)));
        let misses = sources.check(answer).into_iter().filter(|finding| finding.source.is_none());
        assert_eq!(misses.map(|finding| finding.text).collect::<Vec<_>>(), *expected, "{arguments}");
    }
}
