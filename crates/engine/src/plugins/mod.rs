//! The plugins that every agent has.

mod calculator;
mod clock;
pub mod context;
#[allow(dead_code, unused_imports)]
pub(crate) mod controls;
mod limits;
pub(crate) mod memory;
mod policy;

use crate::plugin::Plugin;

pub(crate) const STANDARD: [&dyn Plugin; 6] =
    [&policy::Policy, &limits::Limits, &context::Context, &memory::Memorizer, &calculator::Calculator, &clock::Clock];
