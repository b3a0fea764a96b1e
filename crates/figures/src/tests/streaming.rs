use super::forms::FORMS;
use super::languages::LANGUAGES;
use super::sources;
use crate::{Holdback, Sources};

/// What is shown after each piece.
fn stream(sources: &Sources, pieces: &[&str]) -> Vec<String> {
    let (mut holdback, mut shown) = (Holdback::default(), String::new());
    let push = |piece: &&str| {
        holdback.push(piece, || sources, &mut shown);
        shown.clone()
    };
    pieces.iter().map(push).collect()
}

#[test]
fn a_figure_is_held_until_it_cannot_grow() {
    let shown = stream(&sources("12900"), &["We sold 12", ",900", " ", "cups", " today"]);
    assert_eq!(shown, ["We sold ", "We sold ", "We sold ", "We sold ", "We sold 12,900 cups today"]);
}

#[test]
fn nothing_is_shown_after_a_miss() {
    assert_eq!(stream(&sources("12"), &["We sold 12 ", "million cups. ", "Really."]), ["We sold "; 3]);
}

#[test]
fn text_without_figures_passes_at_once_and_needs_no_sources() {
    let (mut holdback, mut shown, mut sent) = (Holdback::default(), String::new(), String::new());
    for piece in ["Hel", "lo", ", one", " moment", " - March", " is", " fine", "."] {
        holdback.push(piece, || panic!("there is nothing to look up"), &mut shown);
        sent += piece;
        assert_eq!(shown, sent);
    }
}

#[test]
fn however_an_answer_is_split_the_stream_agrees_with_the_check() {
    let mut random = fastrand::Rng::with_seed(6);
    let glue = [" ", " ", ", ", ". ", "\n", "", "-", ",", ".", "\"", "\\", " and ", "{\"", "th", "0"];
    let cases = [FORMS, LANGUAGES].concat();
    for _ in 0..6000 {
        let (source, faithful, altered) = cases[random.usize(..cases.len())];
        let mut answer = String::new();
        for _ in 0..random.usize(1..5) {
            let forms: Vec<_> = if random.u8(..5) == 0 { altered } else { faithful }.split(" ¦ ").collect();
            answer += forms[random.usize(..forms.len())];
            answer += glue[random.usize(..glue.len())];
        }
        answer += "\n\nDone\n";
        let longest = random.usize(1..12);
        let (mut pieces, mut rest) = (Vec::new(), answer.as_str());
        while !rest.is_empty() {
            let piece;
            (piece, rest) = rest.split_at(rest.ceil_char_boundary(random.usize(..=longest)));
            pieces.push(piece);
        }

        let sources = sources(source);
        let findings = sources.check(&answer);
        let steps = stream(&sources, &pieces);
        for shown in &steps {
            assert!(answer.starts_with(shown.as_str()), "{pieces:?}");
            for finding in findings.iter().filter(|finding| finding.range.start < shown.len()) {
                if finding.source.is_none() || finding.range.end > shown.len() {
                    let part = &shown[finding.range.start..];
                    assert!(part.len() < finding.text.len(), "{part:?} was shown of {pieces:?}");
                    assert!(!part.contains(char::is_numeric), "{part:?} was shown of {pieces:?}");
                    assert_eq!(sources.check(part), [], "{part:?} was shown of {pieces:?}");
                }
            }
        }
        let first_miss = findings.iter().find(|finding| finding.source.is_none());
        let due = first_miss.map_or(answer.len(), |finding| finding.range.start);
        assert!(steps.last().unwrap().len() >= due, "too little was shown of {pieces:?}");
    }
}
