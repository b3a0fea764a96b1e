//! The HTTP API and its event streams.
