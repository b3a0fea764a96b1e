//! One repository's part of the standard Hugging Face cache.
//!
//! ```text
//! models--OWNER--NAME/blobs/DIGEST             a verified file; DIGEST.incomplete while it downloads
//!                    /snapshots/COMMIT/FILE    a link to its blob
//!                    /refs/REVISION            the commit that a branch or tag had
//!                    /.no_exist/COMMIT/FILE    the commit has no such file
//! .locks/models--OWNER--NAME/DIGEST.lock       held while that blob downloads
//! ```

use std::io;
use std::path::{Path, PathBuf};

use tokio::fs;

use super::digest::Digest;
use crate::error::Error;

pub(super) struct Cache {
    folder: PathBuf,
    locks: PathBuf,
}

impl Cache {
    pub(super) fn new(root: &Path, repo: &str) -> Self {
        let name = format!("models--{}", repo.replace('/', "--"));
        Self { folder: root.join(&name), locks: root.join(".locks").join(name) }
    }

    pub(super) fn blob(&self, digest: &Digest) -> PathBuf {
        self.folder.join("blobs").join(digest.as_str())
    }

    pub(super) fn lock_file(&self, digest: &Digest) -> PathBuf {
        self.locks.join(digest.as_str()).with_extension("lock")
    }

    pub(super) fn snapshot_file(&self, commit: &str, name: &str) -> PathBuf {
        self.folder.join("snapshots").join(commit).join(name)
    }

    /// A ref that is only half written reads as absent, and is asked for again.
    pub(super) async fn commit_of(&self, revision: &str) -> Option<String> {
        let text = fs::read_to_string(self.folder.join("refs").join(revision)).await.ok()?;
        super::is_commit(text.trim()).then(|| text.trim().to_owned())
    }

    pub(super) async fn set_commit_of(&self, revision: &str, commit: &str) -> Result<(), Error> {
        let path = self.folder.join("refs").join(revision);
        write(&path, commit).await.map_err(|error| Error::cache(&path, error))
    }

    pub(super) async fn is_known_absent(&self, commit: &str, name: &str) -> bool {
        exists(&self.absence_marker(commit, name)).await
    }

    /// The marker only saves a request, so a cache that is read-only goes without.
    pub(super) async fn mark_absent(&self, commit: &str, name: &str) {
        if let Err(error) = write(&self.absence_marker(commit, name), "").await {
            tracing::debug!(%error, name, "cannot note in the model cache that a file does not exist");
        }
    }

    fn absence_marker(&self, commit: &str, name: &str) -> PathBuf {
        self.folder.join(".no_exist").join(commit).join(name)
    }

    pub(super) async fn link(&self, commit: &str, name: &str, digest: &Digest) -> Result<(), Error> {
        let path = self.snapshot_file(commit, name);
        create_parent(&path).await.map_err(|error| Error::cache(&path, error))?;
        #[cfg(unix)]
        if fs::symlink(Path::new("../../blobs").join(digest.as_str()), &path).await.is_ok() {
            return Ok(());
        }
        // Either another process made the link first, or this file system has no symbolic links.
        match fs::hard_link(self.blob(digest), &path).await {
            Err(error) if !exists(&path).await => Err(Error::cache(&path, error)),
            _ => Ok(()),
        }
    }
}

/// Follows links, so a snapshot whose blob was deleted does not count.
pub(super) async fn exists(path: &Path) -> bool {
    fs::try_exists(path).await.unwrap_or(false)
}

/// Opens a file for appending, and creates it and its folder if need be.
pub(super) async fn open_to_append(path: &Path) -> io::Result<fs::File> {
    create_parent(path).await?;
    fs::OpenOptions::new().create(true).append(true).open(path).await
}

async fn write(path: &Path, text: &str) -> io::Result<()> {
    create_parent(path).await?;
    fs::write(path, text).await
}

async fn create_parent(path: &Path) -> io::Result<()> {
    fs::create_dir_all(path.parent().unwrap_or(path)).await
}
