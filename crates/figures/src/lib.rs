//! Finds the figures in a text, and the sources that they came from.
//!
//! A figure is a number, a date, a time or an identifier. One scanner reads answers, streams and sources, and lists
//! each figure's possible readings: `1.234` is a different number in Berlin and in Boston. A figure has a source if any
//! of its readings has. This checks presence, not meaning.

mod claim;
mod decimal;
mod holdback;
mod index;
mod minor_units;
mod scan;
mod source;
mod source_list;
mod sources;
#[cfg(test)]
mod tests;

pub use holdback::Holdback;
pub use source::Source;
pub use sources::{Finding, Sources, check_lazily};
