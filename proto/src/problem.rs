//! Carries a [`Problem`] in a gRPC status.

use prost::Message;
use tonic::{Code, Status};

use crate::v1::Problem;

impl Problem {
    pub fn new(status: u16, code: &str, detail: impl Into<String>) -> Self {
        Self { code: code.to_owned(), status: status.into(), detail: detail.into(), retry_after_seconds: None }
    }

    #[must_use]
    pub fn retry_after(self, seconds: u32) -> Self {
        Self { retry_after_seconds: Some(seconds), ..self }
    }

    /// The runtime's refusal, or `None` if the status came from the transport.
    pub fn from_status(status: &Status) -> Option<Self> {
        Self::decode(status.details()).ok().filter(|problem| !problem.code.is_empty())
    }
}

impl From<Problem> for Status {
    fn from(mut problem: Problem) -> Self {
        // A status travels in headers, and a peer drops the connection when those grow too large.
        problem.detail.truncate(problem.detail.floor_char_boundary(4096));
        let code = match problem.status {
            401 => Code::Unauthenticated,
            403 => Code::PermissionDenied,
            404 => Code::NotFound,
            409 => Code::FailedPrecondition,
            429 => Code::ResourceExhausted,
            400..500 => Code::InvalidArgument,
            503 => Code::Unavailable,
            _ => Code::Internal,
        };
        Self::with_details(code, problem.code.clone(), problem.encode_to_vec().into())
    }
}
