//! What every Cogwheel server shares: serving and draining, health, authentication, logs, traces, the way to the
//! runtimes, and the way to a resource's URL.

pub mod access;
mod backoff;
pub mod budget;
mod cluster_token;
pub mod drain;
pub mod health;
pub mod heavy;
mod memory;
pub mod outbound;
mod reach;
pub mod runtimes;
mod seconds;
mod secret;
mod serve;
mod shares;
pub mod telemetry;
mod throttle;
mod tls;
pub mod trace;

pub use access::{Access, AccessArgs, Tokens};
pub use backoff::Backoff;
pub use budget::{Budget, Hold};
pub use cluster_token::{ClusterToken, ClusterTokenArgs};
pub use cogwheel_api::Problem;
pub use drain::{Drain, DrainArgs};
pub use memory::{MemoryArgs, memory_limit};
pub use reach::{Reach, ReachArgs};
pub use runtimes::{Link, RuntimeArgs, Runtimes};
pub use seconds::parse_seconds;
pub use secret::{KeyList, Secret};
pub use serve::{bind, serve, serve_with_tls};
pub use shares::{Room, Share, Shares};
pub use throttle::{Throttle, ThrottleArgs, Turn};
pub use tls::{ClientTlsArgs, ServerTls, ServerTlsArgs};

/// Why a server cannot start. The text names the setting and the remedy, and never holds a secret.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct StartError(pub String);
