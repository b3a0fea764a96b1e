//! Fetches files from a Hugging Face hub into the cache that its other clients use too.

mod cache;
mod client;
mod digest;
mod download;
mod progress;
mod settings;

use std::path::PathBuf;

use self::cache::Cache;
use self::client::{Client, Listing};
use self::digest::Digest;
pub(crate) use self::settings::Settings;
use crate::DEFAULT_MODEL;
use crate::error::Error;

/// The default model runs without anyone having chosen it, so neither a push nor a mirror may change it.
const PINNED_COMMIT: &str = "bd8a1497065c0d6ba1ef19af6b0d2b14bacf71c2";
const PINNED_FILES: [(&str, u64, &str); 6] = [
    ("config.json", 1764, "2cb1a8bd37fd1aa27ae6a799314e4a9374912691"),
    ("generation_config.json", 147, "2eed7ca2d26ec1a753b8800e0bae20c824e8b015"),
    ("tokenizer_config.json", 17_659, "7a6b382740c0c6587ae8af40aeb4b40f8fb8c431"),
    ("chat_template.jinja", 6418, "82e3ebf57b6de47c0c4e722dde0e33915f73bfe8"),
    ("tokenizer.json", 7_153_421, "d7e1714703eb97dcef3435aa50eb1de1cf241d62"),
    ("model.safetensors", 704_786_224, "21bc1ccaf0eb6a8a503addd93cb7422df71129de0a641a5525e4a665813b6dfc"),
];

/// One commit of one repository.
pub(crate) struct Repository {
    name: String,
    commit: String,
    cache: Cache,
    /// Absent when offline.
    client: Option<Client>,
}

impl Repository {
    /// A branch or tag is resolved once and remembered, so that a cached model needs no network and never changes.
    pub(crate) async fn open(settings: &Settings, name: &str, revision: Option<&str>) -> Result<Self, Error> {
        let cache = Cache::new(settings.cache.as_deref().ok_or(Error::NoCache)?, name);
        let client = (!settings.offline).then(|| Client::new(settings, name));
        let revision = revision.unwrap_or(if name == DEFAULT_MODEL { PINNED_COMMIT } else { "main" });
        let commit = if is_commit(revision) {
            revision.to_ascii_lowercase()
        } else if let Some(commit) = cache.commit_of(revision).await {
            commit
        } else {
            let commit = client.as_ref().ok_or_else(|| Error::Offline(name.to_owned()))?.resolve(revision).await?;
            cache.set_commit_of(revision, &commit).await?;
            commit
        };
        Ok(Self { name: name.to_owned(), commit, cache, client })
    }

    /// Gives the file's place in the cache, downloading it if need be, or `None` if there is no such file.
    pub(crate) async fn file(&self, name: &str) -> Result<Option<PathBuf>, Error> {
        let path = self.cache.snapshot_file(&self.commit, name);
        if cache::exists(&path).await {
            return Ok(Some(path));
        }
        let Some(client) = &self.client else { return Ok(None) };
        let Some(listing) = self.listing(client, name).await? else { return Ok(None) };
        let wanted = download::Wanted { repo: &self.name, commit: &self.commit, name, listing: &listing };
        download::ensure_blob(client, &self.cache, &wanted).await?;
        self.cache.link(&self.commit, name, &listing.digest).await?;
        Ok(Some(path))
    }

    /// The error for a file that is needed, but that [`Self::file`] did not find.
    pub(crate) fn missing(&self, what: &'static str) -> Error {
        if self.client.is_some() { Error::Missing(what) } else { Error::Offline(self.name.clone()) }
    }

    async fn listing(&self, client: &Client, name: &str) -> Result<Option<Listing>, Error> {
        if self.name == DEFAULT_MODEL && self.commit == PINNED_COMMIT {
            let pinned = PINNED_FILES.iter().find(|(file, ..)| *file == name);
            return Ok(pinned.and_then(|&(_, size, digest)| Some(Listing { size, digest: Digest::parse(digest)? })));
        }
        if self.cache.is_known_absent(&self.commit, name).await {
            return Ok(None);
        }
        let listing = client.list(&self.commit, name).await?;
        if listing.is_none() {
            self.cache.mark_absent(&self.commit, name).await;
        }
        Ok(listing)
    }
}

fn is_commit(revision: &str) -> bool {
    revision.len() == 40 && revision.bytes().all(|byte| byte.is_ascii_hexdigit())
}
