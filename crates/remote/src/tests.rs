//! Each protocol against a scripted peer on loopback.

mod a2a;
mod failures;
mod peer;
mod posts;
