//! What the server and a command's supervisor tell each other: one line of JSON each way.

use std::{collections::BTreeMap, path::PathBuf, time::Duration};

use serde::{Deserialize, Serialize};

#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Job {
    pub(super) command: String,
    pub(super) workdir: PathBuf,
    /// With no links in them.
    pub(super) writable: Vec<PathBuf>,
    pub(super) timeout: Duration,
    pub(super) policy: Policy,
}

/// What is the same for every command.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub(super) struct Policy {
    pub(super) shell: PathBuf,
    pub(super) env: BTreeMap<String, String>,
    pub(super) readable: Vec<PathBuf>,
    /// Where each command's temporary folder is made.
    pub(super) temporary: PathBuf,
    pub(super) network: bool,
    pub(super) memory_mib: u32,
    pub(super) processes: u32,
}

#[derive(Debug, Serialize, Deserialize)]
pub(super) enum Ending {
    /// As in a shell, 128 and up stand for a signal.
    Exited(i32),
    OutOfTime,
    OutOfMemory,
    TooManyProcesses,
    Cancelled,
    NotStarted(String),
}
