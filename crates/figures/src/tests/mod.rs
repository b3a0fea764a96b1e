mod corpus;
mod echoes;
mod forms;
mod fuzz;
mod hostile;
mod languages;
mod round_trip;
mod shortcuts;
mod streaming;

use crate::Sources;

fn sources(text: &str) -> Sources {
    let mut sources = Sources::default();
    sources.add("source", text);
    sources
}

/// The figures of the answer that the source lacks.
fn missing(source: &str, answer: &str) -> Vec<String> {
    sources(source)
        .check(answer)
        .into_iter()
        .filter(|finding| finding.source.is_none())
        .map(|finding| finding.text)
        .collect()
}
