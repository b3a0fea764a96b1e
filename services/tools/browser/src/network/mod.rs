//! Where pages may connect. Every context sends all its traffic through a proxy that applies the rules.

mod proxy;
mod rules;

pub(crate) use proxy::{Gate, Proxy};
pub(crate) use rules::{HostPattern, Rules};
