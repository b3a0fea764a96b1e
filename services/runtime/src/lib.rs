//! Owns threads, runs their graphs and keeps the journal. Replicas are equal.
//!
//! [`Replica`] is all of the logic, and reaches the world only through the store, [`Models`] and [`Network`].
//! [`start`] connects it to the real ones, and serves it over gRPC.

mod api;
mod calls;
mod catalogue;
mod cluster;
mod config;
mod error;
mod grpc;
mod metrics;
mod models;
mod outbox;
mod owner;
mod replica;
mod retry;
mod service;

pub use api::EventStream;
pub use calls::ProxyLink;
pub use cluster::Network;
pub use cogwheel_server::StartError;
pub use config::{Config, Trust, Tuning};
pub use error::Error;
pub use models::{Models, Providers};
pub use replica::{Parts, Replica};
pub use service::{Running, Setup, run, run_with_plugins, start};
