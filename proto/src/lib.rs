//! The journal's format and the gRPC API between the services, compiled from `cogwheel/v1/*.proto`.

/// What is stored for each thread.
#[allow(clippy::all)]
pub mod journal {
    include!(concat!(env!("OUT_DIR"), "/cogwheel.v1.journal.rs"));
}

/// What waits to be sent to sub-agents, peers and webhooks.
#[allow(clippy::all)]
pub mod outbox {
    include!(concat!(env!("OUT_DIR"), "/cogwheel.v1.outbox.rs"));
}

/// The services' messages and, with the feature `grpc`, their clients and servers.
#[allow(clippy::all)]
pub mod v1 {
    include!(concat!(env!("OUT_DIR"), "/cogwheel.v1.rs"));
}

#[cfg(feature = "grpc")]
mod codec;
#[cfg(feature = "grpc")]
mod problem;

/// The largest gRPC message that any service sends or accepts.
pub const MAX_MESSAGE_BYTES: usize = 64 << 20;

/// Stands in a call for the tool's name, if the call only signs its user in and has their tools listed.
pub const SIGN_IN_TOOL: &str = "(sign in)";

mod waits;
pub use waits::Person;
