//! Why a call could not do what it was asked.

use serde::Serialize;

/// Stable names, which clients may match on.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Code {
    Ok,
    NoMatch,
    UnexpectedMatch,
    StateMismatch,
    Ambiguous,
    Covered,
    NotUsable,
    InvalidArguments,
    UnsupportedCapability,
    AddressRefused,
    NavigationFailed,
    ScriptFailed,
    Captcha,
    NoPage,
    PageTooLarge,
    PageUnresponsive,
    PageError,
    TabClosed,
    LimitReached,
    BrowserCrashed,
    BrowserUnavailable,
    Cancelled,
}

impl Code {
    pub(crate) fn because(self, message: impl Into<String>) -> Failure {
        Failure { code: self, message: message.into(), nearest: Vec::new() }
    }
}

impl std::fmt::Display for Code {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.serialize(f)
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub(crate) struct Failure {
    pub code: Code,
    pub message: String,
    /// The elements that it is about, or that come closest, as lines of a snapshot.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub nearest: Vec<String>,
}

impl Failure {
    pub(crate) fn near(self, nearest: Vec<String>) -> Self {
        Self { nearest, ..self }
    }
}

impl std::fmt::Display for Failure {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}: {}", self.code, self.message)?;
        self.nearest.iter().try_for_each(|line| write!(f, "\n  {line}"))
    }
}

pub(crate) type Result<T, E = Failure> = std::result::Result<T, E>;
