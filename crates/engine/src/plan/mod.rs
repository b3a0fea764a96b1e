//! The director's reply: reading it whole, streaming its answer, and filling in references between steps.

mod directive;
pub(crate) mod references;
mod scanner;

pub(crate) use directive::Directive;
pub(crate) use scanner::ResponseScanner;

const THINKING_STARTS: &str = "<think";
const THINKING_ENDS: [&str; 2] = ["</think>", "</thinking>"];
