//! The plugins that every agent has.

pub(crate) mod calculator;
pub(crate) mod checklist;
pub(crate) mod clock;
pub mod context;
pub(crate) mod controls;
pub(crate) mod figures;
mod limits;
pub(crate) mod memory;
pub(crate) mod output;
pub(crate) mod paging;
mod policy;

use crate::plugin::Plugin;

pub(crate) const STANDARD: [&dyn Plugin; 12] = [
    &policy::Policy,
    &limits::Limits,
    &context::Context,
    &memory::Memorizer,
    &figures::Figures,
    &output::Output,
    &calculator::Calculator,
    &clock::Clock,
    &paging::Paging,
    &checklist::Checklist,
    &controls::Controls,
    &crate::small::Small,
];
