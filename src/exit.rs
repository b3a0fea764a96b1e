//! How the process ends. Scripts depend on these numbers.

use std::process::ExitCode;

use cogwheel_api::RunStatus;

use crate::client::ClientError;
use crate::terminal::{self, ClosedPipe};

/// 2 is missing because clap uses it, for a mistake in the command line.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Exit {
    Success = 0,
    Failure = 1,
    RunFailed = 3,
    RunCancelled = 4,
    RunUnfinished = 5,
    Unavailable = 6,
    // Shells report a death by SIGINT, SIGPIPE and SIGTERM with these.
    Interrupted = 130,
    ClosedPipe = 141,
    Terminated = 143,
}

impl Exit {
    /// Shows an error, and gives the status that goes with it.
    pub(crate) fn report(error: &anyhow::Error) -> Self {
        if error.is::<ClosedPipe>() {
            return Self::ClosedPipe;
        }
        terminal::error(&format!("{error:#}"));
        if error.downcast_ref().is_some_and(ClientError::is_transient) { Self::Unavailable } else { Self::Failure }
    }
}

impl From<RunStatus> for Exit {
    fn from(status: RunStatus) -> Self {
        match status {
            RunStatus::Done => Self::Success,
            RunStatus::Failed => Self::RunFailed,
            RunStatus::Cancelled => Self::RunCancelled,
            RunStatus::Queued | RunStatus::Running | RunStatus::Waiting => Self::RunUnfinished,
        }
    }
}

impl From<Exit> for ExitCode {
    fn from(exit: Exit) -> Self {
        Self::from(exit as u8)
    }
}
