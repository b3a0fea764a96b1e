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
const PINNED_COMMIT: &str = "a10cc1512eabd3dde888204e902eca88bddb4951";
const PINNED_FILES: [(&str, u64, &str); 5] = [
    ("config.json", 846, "4f2ae86545bb5c1d4fcc55644deef86be50a7dee"),
    ("generation_config.json", 132, "da6c4d71a43aa7e6f785bdbb28ea5025438a73fa"),
    ("tokenizer_config.json", 3764, "8c7b22013909450429303ed10be4398bd63f5457"),
    ("tokenizer.json", 2_104_556, "f922b1797f0c88e71addc8393787831f2477a4bd"),
    ("model.safetensors", 723_674_912, "e6bffe7435d7ddc10fd3b9a9efd429dafbacb1cb17015fb5562664e7532bf86e"),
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
