//! What went wrong, and whether the peer may have acted all the same.

use std::time::Duration;

/// What became of the request.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Delivery {
    /// It certainly did not arrive.
    NotSent,
    /// The peer may have acted on it. Repeat it only if the peer can tell a repeat.
    Unknown,
    /// It arrived, and the peer turned it down.
    Refused,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Failure {
    /// The address, secret or agent card cannot be used.
    Misconfigured,
    EmptyPrompt,
    Unreachable,
    /// The connection broke or fell silent before the peer had answered the request.
    Interrupted,
    /// A status other than 2xx.
    Http(u16),
    /// The peer said no, in its protocol's own way.
    Refused,
    /// The peer took the message, and its reply did not come in time.
    Timeout,
    EmptyReply,
    /// The reply does not follow the protocol, or is too large.
    BadReply,
    /// The peer's task ended without an answer.
    TaskFailed,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct RemoteError {
    pub failure: Failure,
    pub delivery: Delivery,
    /// The cause and the remedy. It holds no secret, and of an address only the origin.
    pub message: String,
    /// How long the peer asked us to stay away.
    pub retry_after: Option<Duration>,
}

impl RemoteError {
    pub(crate) fn new(failure: Failure, delivery: Delivery, message: impl Into<String>) -> Self {
        Self { failure, delivery, message: message.into(), retry_after: None }
    }

    pub(crate) fn misconfigured(message: impl Into<String>) -> Self {
        Self::new(Failure::Misconfigured, Delivery::NotSent, message)
    }

    pub fn empty_prompt() -> Self {
        Self::new(Failure::EmptyPrompt, Delivery::NotSent, "The message has no text, so nothing was sent to the peer.")
    }

    pub fn empty_reply() -> Self {
        Self::new(Failure::EmptyReply, Delivery::Unknown, "The peer replied without any content. Look at its logs.")
    }

    pub fn reply_timeout(waited: Duration) -> Self {
        let seconds = waited.as_secs_f64();
        let message = format!(
            "The peer did not reply within {seconds} s, and may still be working. If it needs longer, raise \
             `timeoutSeconds`."
        );
        Self::new(Failure::Timeout, Delivery::Unknown, message)
    }

    /// Stable, for a failed run's `error.code`.
    pub fn code(&self) -> &'static str {
        self.names().0
    }

    pub fn title(&self) -> &'static str {
        self.names().1
    }

    fn names(&self) -> (&'static str, &'static str) {
        match self.failure {
            Failure::Misconfigured => ("remote_misconfigured", "The peer's settings cannot be used"),
            Failure::EmptyPrompt => ("remote_empty_prompt", "There is nothing to send"),
            Failure::Unreachable => ("remote_unreachable", "The peer cannot be reached"),
            Failure::Interrupted => ("remote_interrupted", "The peer did not acknowledge the request"),
            Failure::Http(_) => ("remote_http_error", "The peer answered with an HTTP error"),
            Failure::Refused => ("remote_refused", "The peer refused the request"),
            Failure::Timeout => ("remote_timeout", "The peer did not reply in time"),
            Failure::EmptyReply => ("remote_empty_reply", "The peer's reply is empty"),
            Failure::BadReply => ("remote_bad_reply", "The peer's reply cannot be read"),
            Failure::TaskFailed => ("remote_task_failed", "The peer's task failed"),
        }
    }

    /// Whether a later try may succeed. Whether it is safe is a matter of [`RemoteError::delivery`].
    pub fn is_transient(&self) -> bool {
        matches!(self.failure, Failure::Unreachable | Failure::Interrupted | Failure::Http(408 | 429 | 500..))
    }
}
