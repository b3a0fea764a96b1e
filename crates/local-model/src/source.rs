//! Where a model's files come from.

use std::fmt;
use std::path::PathBuf;

use cogwheel_chat::{ErrorKind, ModelError};

/// The Hugging Face repository that is used when none is named.
pub const DEFAULT_MODEL: &str = "ibm-granite/granite-4.0-350m";

const MAX_NAME_BYTES: usize = 96;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// A Hugging Face repository. Without a revision it is `main`, or a pinned commit for [`DEFAULT_MODEL`].
    Hub {
        repo: String,
        revision: Option<String>,
    },
    Folder(PathBuf),
}

impl Source {
    /// Reads `OWNER/NAME`, `OWNER/NAME@REVISION`, or a folder, which starts with `/` or `.`.
    pub fn parse(text: &str) -> Result<Self, ModelError> {
        let text = text.trim();
        if text.starts_with(['/', '.']) {
            return Ok(Self::Folder(text.into()));
        }
        let (repo, revision) = text.split_once('@').map_or((text, None), |(repo, revision)| (repo, Some(revision)));
        let repo = if repo.eq_ignore_ascii_case(DEFAULT_MODEL) { DEFAULT_MODEL } else { repo };
        check_hub_names(repo, revision)?;
        Ok(Self::Hub { repo: repo.to_owned(), revision: revision.map(str::to_owned) })
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Hub { repo, revision: None } => f.write_str(repo),
            Self::Hub { repo, revision: Some(revision) } => write!(f, "{repo}@{revision}"),
            Self::Folder(path) => write!(f, "{}", path.to_string_lossy().escape_debug()),
        }
    }
}

/// Both names become parts of paths and of URLs.
pub(crate) fn check_hub_names(repo: &str, revision: Option<&str>) -> Result<(), ModelError> {
    let repo_is_plain = repo.split_once('/').is_some_and(|(owner, name)| is_plain_name(owner) && is_plain_name(name));
    if repo_is_plain && revision.is_none_or(|revision| revision.split('/').all(is_plain_name)) {
        return Ok(());
    }
    Err(ModelError::new(
        ErrorKind::UnknownModel,
        format!(
            "A local model is a Hugging Face repository (OWNER/NAME or OWNER/NAME@REVISION, such as {DEFAULT_MODEL}) \
             or a folder that starts with `/` or `.`."
        ),
    ))
}

/// Whether `name` is safe as one segment of a path or a URL.
pub(crate) fn is_plain_name(name: &str) -> bool {
    (1..=MAX_NAME_BYTES).contains(&name.len())
        && !name.starts_with('.')
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'_' | b'.'))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn hub(repo: &str, revision: Option<&str>) -> Source {
        Source::Hub { repo: repo.into(), revision: revision.map(Into::into) }
    }

    #[test]
    fn reads_repositories_and_folders() {
        assert_eq!(Source::parse(" acme/Tiny-1.5 ").unwrap(), hub("acme/Tiny-1.5", None));
        assert_eq!(Source::parse("acme/tiny@refs/pr/1").unwrap(), hub("acme/tiny", Some("refs/pr/1")));
        assert_eq!(Source::parse(&DEFAULT_MODEL.to_lowercase()).unwrap(), hub(DEFAULT_MODEL, None));
        assert_eq!(Source::parse("./a@b").unwrap(), Source::Folder("./a@b".into()));
        assert_eq!(Source::parse("/models/tiny").unwrap(), Source::Folder("/models/tiny".into()));
    }

    #[test]
    fn refuses_names_that_are_no_repository() {
        for text in ["", "tiny", "llama3:8b", "a/b/c", "a/..", "a/b@", "a/b@../c", "a/b?c", "~/tiny"] {
            assert_eq!(Source::parse(text).unwrap_err().kind, ErrorKind::UnknownModel, "{text}");
        }
    }
}
