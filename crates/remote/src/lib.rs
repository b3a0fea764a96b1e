//! Speaks to remote agents and webhook receivers.
//!
//! Each call is one bounded try. Nothing is stored or repeated here: an error says whether the post may have arrived,
//! and the caller decides.

pub mod a2a;
pub mod callback;
pub mod chat;
mod endpoint;
mod error;
pub mod webhook;

pub use endpoint::{Endpoint, MAX_REPLY_BYTES, POST_TIMEOUT};
pub use error::{Delivery, Failure, RemoteError};

#[cfg(test)]
mod tests;
