//! What can go wrong, and how a user is told.

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::time::Duration;

use cogwheel_chat::{ErrorKind, ModelError, Usage};

const MAX_DETAIL_CHARS: usize = 400;

#[derive(Debug, thiserror::Error)]
pub(crate) enum Error {
    #[error("There is no folder {0:?}. Name one that holds config.json, tokenizer.json and safetensors weights.")]
    NoFolder(PathBuf),
    #[error("The hub has no model {0}. Check its name and revision; a private or gated one needs HF_TOKEN.")]
    NoRepository(String),
    #[error(
        "The hub refused access to {0}. Check its name; for a private or gated one, set HF_TOKEN to a token that may read it."
    )]
    Forbidden(String),
    #[error("{0} is not in the cache, and HF_HUB_OFFLINE forbids downloading it. Unset that once, or name a folder.")]
    Offline(String),
    #[error("HF_ENDPOINT must be the http or https address of a Hugging Face hub.")]
    NotAHub(String),
    #[error("The model could not be downloaded. Check the network and HF_ENDPOINT; the next try resumes.")]
    Download(String),
    #[error("The download of {0} does not match its checksum, and was discarded. Check HF_ENDPOINT and any proxy.")]
    Checksum(String),
    #[error("Cannot write the model cache at {0:?}. Make room, or set HF_HOME to a folder that can be written.")]
    Cache(PathBuf, String),
    #[error("There is no home folder to keep the model in. Set HF_HOME.")]
    NoCache,
    #[error(
        "The model has no {0}. The built-in runner needs config.json, tokenizer.json and safetensors weights; for GGUF files, use Ollama."
    )]
    Missing(&'static str),
    #[error("Cannot read {0:?}. Repair it, or delete the model's folder so that it is downloaded again.")]
    Unreadable(PathBuf, String),
    #[error(
        "The built-in runner cannot run this model: {0}. Name a Llama, Mistral or Granite chat model, or serve this one with Ollama."
    )]
    Unsupported(String),
    #[error(
        "The model's chat template failed on this conversation. Name another model, or serve this one with Ollama."
    )]
    Template(String),
    #[error(
        "The conversation does not fit in the local model's context of {0} tokens. Shorten it, or use a larger model."
    )]
    ContextTooLong(usize, Usage),
    #[error("The local model had not finished after {0} tokens. Raise its limit on output, or use a larger model.")]
    Truncated(usize, Usage),
    #[error("The local model could not follow the JSON Schema. Simplify the schema, or use another provider.")]
    Grammar(String),
    #[error(
        "The local model answers one request at a time, and its queue is full. Try again, or use another provider."
    )]
    Busy,
    #[error("The request was abandoned.")]
    Abandoned,
    #[error("The local model failed.")]
    Internal(String),
}

impl Error {
    pub(crate) fn internal(cause: impl Display) -> Self {
        Self::Internal(cause.to_string())
    }

    pub(crate) fn unreadable(path: &Path, cause: impl Display) -> Self {
        Self::Unreadable(path.to_owned(), cause.to_string())
    }

    pub(crate) fn cache(path: &Path, cause: impl Display) -> Self {
        Self::Cache(path.to_owned(), cause.to_string())
    }
}

impl From<candle_core::Error> for Error {
    fn from(error: candle_core::Error) -> Self {
        Self::internal(error)
    }
}

impl From<Error> for ModelError {
    fn from(error: Error) -> Self {
        let (kind, detail) = match &error {
            Error::NoFolder(_) | Error::NoRepository(_) | Error::Offline(_) => (ErrorKind::UnknownModel, ""),
            Error::Forbidden(_) => (ErrorKind::Unauthorized, ""),
            Error::NotAHub(detail) => (ErrorKind::WrongAddress, &**detail),
            Error::Download(detail) => (ErrorKind::Unreachable, &**detail),
            Error::Checksum(_) | Error::NoCache | Error::Missing(_) | Error::Unsupported(_) => {
                (ErrorKind::Rejected, "")
            }
            Error::Cache(_, detail)
            | Error::Unreadable(_, detail)
            | Error::Template(detail)
            | Error::Grammar(detail) => (ErrorKind::Rejected, &**detail),
            Error::ContextTooLong(..) => (ErrorKind::ContextTooLong, ""),
            Error::Truncated(..) => (ErrorKind::Truncated, ""),
            Error::Busy => (ErrorKind::RateLimited, ""),
            Error::Abandoned => (ErrorKind::Interrupted, ""),
            Error::Internal(detail) => (ErrorKind::Unavailable, &**detail),
        };
        // Details quote files and servers, so they are made safe for a terminal.
        let detail = detail.chars().take(MAX_DETAIL_CHARS).map(|c| if c.is_control() { ' ' } else { c }).collect();
        let retry_after = matches!(error, Error::Busy).then_some(Duration::from_secs(5));
        let usage = match error {
            Error::Truncated(_, usage) | Error::ContextTooLong(_, usage) => usage,
            _ => Usage::default(),
        };
        Self { detail, retry_after, usage, ..Self::new(kind, error.to_string()) }
    }
}
