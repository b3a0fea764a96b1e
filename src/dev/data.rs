//! The folder in which `dev` keeps its database and its keys.

use std::fs::{self, DirBuilder};
use std::io::{ErrorKind, Write};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use cogwheel_server::{ClusterToken, KeyList, Secret};
use tempfile::{NamedTempFile, TempDir};

pub(super) struct DataFolder {
    /// Absolute, and valid Unicode, because it goes into URLs.
    path: String,
    _removed_on_drop: Option<TempDir>,
}

impl DataFolder {
    pub(super) fn at(path: &Path) -> anyhow::Result<Self> {
        // Conversations are nobody else's business.
        let created = DirBuilder::new().recursive(true).mode(0o700).create(path).and_then(|()| path.canonicalize());
        let path =
            created.with_context(|| format!("cannot use {} as a folder; name one with --data", path.display()))?;
        let path = path.to_str().context("the data folder's path is not UTF-8; name another with --data")?.to_owned();
        Ok(Self { path, _removed_on_drop: None })
    }

    pub(super) fn temporary() -> anyhow::Result<Self> {
        let parent =
            TempDir::with_prefix("cogwheel-").context("cannot make a temporary folder; name one with --data")?;
        let path = Self::at(&parent.path().join("data"))?.path;
        Ok(Self { path, _removed_on_drop: Some(parent) })
    }

    pub(super) fn for_this_user() -> anyhow::Result<Self> {
        let in_home = if cfg!(target_os = "macos") { "Library/Application Support" } else { ".local/share" };
        let chosen = std::env::var_os("XDG_DATA_HOME").map(PathBuf::from).filter(|path| path.is_absolute());
        let base = chosen.or_else(|| Some(std::env::home_dir()?.join(in_home)));
        Self::at(&base.context("you have no home folder; name a folder with --data")?.join("cogwheel"))
    }

    pub(super) fn path(&self) -> &Path {
        Path::new(&self.path)
    }

    pub(super) fn database_url(&self) -> String {
        format!("sqlite:{}/cogwheel.db", self.path)
    }

    /// Made at the first start. It keeps secrets out of a copy of the database, not out of a copy of the folder.
    pub(super) fn sealing_keys(&self) -> anyhow::Result<KeyList> {
        self.keys("sealing.key")
    }

    /// It is kept, so that MCP sessions, cut streams and `events_url`s are still good after a restart.
    pub(super) fn cluster_token(&self) -> anyhow::Result<ClusterToken> {
        Ok(ClusterToken::parse(Some(self.keys("cluster.key")?.first()))?)
    }

    fn keys(&self, name: &str) -> anyhow::Result<KeyList> {
        let file = self.path().join(name);
        if !file.exists() {
            self.create_key(&file).with_context(|| format!("cannot write {}", file.display()))?;
        }
        let keys = fs::read_to_string(&file).with_context(|| format!("cannot read {}", file.display()))?;
        KeyList::parse("the key", Some(&Secret::new(keys)))
            .ok()
            .with_context(|| format!("{} is damaged; restore it, or start afresh with another --data", file.display()))
    }

    /// The file appears whole and with mode 0600, and of two processes that race, both use the winner's.
    fn create_key(&self, file: &Path) -> anyhow::Result<()> {
        let mut draft = NamedTempFile::new_in(self.path())?;
        writeln!(draft, "{}", Secret::random()?.expose())?;
        draft.as_file().sync_all()?;
        match draft.persist_noclobber(file) {
            Err(failure) if failure.error.kind() != ErrorKind::AlreadyExists => Err(failure.error.into()),
            _ => Ok(()),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::os::unix::fs::PermissionsExt;

    use super::*;

    #[test]
    fn what_one_start_signed_the_next_accepts() {
        let (data, other) = (DataFolder::temporary().unwrap(), DataFolder::temporary().unwrap());
        let signed = data.cluster_token().unwrap().sign("test", b"payload");
        assert!(data.cluster_token().unwrap().verify("test", &signed).is_some());
        assert!(other.cluster_token().unwrap().verify("test", &signed).is_none());
    }

    #[test]
    fn the_key_is_private_lasting_and_never_replaced() {
        let data = DataFolder::temporary().unwrap();
        let (folder, file) = (data.path().to_owned(), data.path().join("sealing.key"));
        let key = || data.sealing_keys().map(|keys| keys.first().expose().to_owned());
        assert_eq!(key().unwrap(), key().unwrap());
        assert_eq!([&folder, &file].map(|path| path.metadata().unwrap().permissions().mode() & 0o777), [0o700, 0o600]);

        fs::write(&file, "short").unwrap();
        assert!(key().unwrap_err().to_string().contains("damaged"));

        drop(data);
        assert!(!folder.exists());
    }
}
