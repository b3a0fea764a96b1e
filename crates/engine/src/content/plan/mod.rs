//! The director's reply: reading it whole, and streaming its answer.

mod directive;
mod scanner;

pub(crate) use directive::Directive;
pub(crate) use scanner::ResponseScanner;

/// The most calls that one model reply may ask for.
pub(crate) const MAX_STEPS: usize = 64;

const THINKING_STARTS: &str = "<think";
const THINKING_ENDS: [&str; 2] = ["</think>", "</thinking>"];
