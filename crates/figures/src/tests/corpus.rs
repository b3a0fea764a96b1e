//! The rates in `docs/figures.md`.

use crate::Sources;

#[test]
fn nearly_all_altered_answers_are_stopped_and_nearly_no_faithful_ones() {
    let (mut count, mut stopped, mut passed) = (0, Vec::new(), Vec::new());
    for case in include_str!("corpus.txt").split("\n\n").skip(1) {
        let mut sources = Sources::default();
        for line in case.lines().map(|line| line.replace('⏎', "\n")) {
            if let Some(source) = line.strip_prefix("> ") {
                sources.add("source", source);
                continue;
            }
            let [before, faithful, altered, after] = line.split(['«', '¦', '»']).collect::<Vec<_>>()[..] else {
                panic!("one figure must be marked in {line:?}");
            };
            let misses = |figure| {
                let findings = sources.check(&format!("{before}{figure}{after}")).into_iter();
                findings.filter(|finding| finding.source.is_none()).map(|finding| finding.range).collect::<Vec<_>>()
            };
            count += 1;
            if !misses(faithful).is_empty() {
                stopped.push(line.clone());
            }
            // Stopping it for another figure would be luck.
            if !misses(altered).iter().any(|miss| miss.start < before.len() + altered.len() && miss.end > before.len())
            {
                passed.push(line.clone());
            }
        }
    }
    let report = format!("Of {count} pairs, faithful but stopped: {stopped:#?}\nAltered but passed: {passed:#?}");
    println!("{report}");
    assert!(count >= 200 && stopped.len() * 50 <= count && passed.len() * 100 <= count, "{report}");
}
