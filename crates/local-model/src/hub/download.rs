//! Downloads one blob: under a lock, resuming what is there, and verified before anyone can see it.

use std::fs::{File, TryLockError};
use std::path::Path;
use std::time::Duration;

use reqwest::StatusCode;
use tokio::fs;
use tokio::io::AsyncWriteExt;
use tokio::time::{Instant, sleep};

use super::cache::{self, Cache};
use super::client::{Client, Listing, network_error};
use super::progress::{self, Progress};
use crate::error::Error;
use crate::on_thread;

/// Connections to try for one file, as long as each gets further than the last.
const MAX_CONNECTIONS: usize = 20;
const LOCK_POLL: Duration = Duration::from_millis(100);
const LOCK_PATIENCE: Duration = Duration::from_secs(3600);

pub(super) struct Wanted<'a> {
    pub(super) repo: &'a str,
    pub(super) commit: &'a str,
    pub(super) name: &'a str,
    pub(super) listing: &'a Listing,
}

pub(super) async fn ensure_blob(client: &Client, cache: &Cache, wanted: &Wanted<'_>) -> Result<(), Error> {
    let blob = cache.blob(&wanted.listing.digest);
    let _lock = lock(&cache.lock_file(&wanted.listing.digest), wanted).await?;
    if cache::exists(&blob).await {
        return Ok(());
    }
    let partial = blob.with_extension("incomplete");
    let inherited = length(&partial).await > 0;
    let mut outcome = fetch_verified(client, wanted, &partial).await;
    // A power cut can leave rubbish in the part that was resumed.
    if inherited && matches!(outcome, Err(Error::Checksum(_))) {
        outcome = fetch_verified(client, wanted, &partial).await;
    }
    outcome?;
    fs::rename(&partial, &blob).await.map_err(|error| Error::cache(&blob, error))
}

/// The system releases the lock when its process dies, so none is ever stale.
async fn lock(path: &Path, wanted: &Wanted<'_>) -> Result<File, Error> {
    let file = cache::open_to_append(path).await.map_err(|error| Error::cache(path, error))?.into_std().await;
    let deadline = Instant::now() + LOCK_PATIENCE;
    let mut announced = false;
    while Instant::now() < deadline {
        match file.try_lock() {
            Ok(()) => return Ok(file),
            Err(TryLockError::Error(error)) => return Err(Error::cache(path, error)),
            Err(TryLockError::WouldBlock) => {}
        }
        if !std::mem::replace(&mut announced, true) {
            progress::say(format_args!("Waiting for another process to download {} of {}", wanted.name, wanted.repo));
        }
        sleep(LOCK_POLL).await;
    }
    Err(Error::Download(format!("another process has held {path:?} for an hour")))
}

async fn fetch_verified(client: &Client, wanted: &Wanted<'_>, partial: &Path) -> Result<(), Error> {
    let mut progress = Progress::new(format!("{} of {}", wanted.name, wanted.repo), wanted.listing.size);
    for connection in 1..=MAX_CONNECTIONS {
        let before = length(partial).await;
        match fetch_rest(client, wanted, partial, &mut progress).await {
            Ok(()) => break,
            Err(Error::Download(_)) if connection < MAX_CONNECTIONS && length(partial).await > before => {}
            Err(error) => return Err(error),
        }
    }
    let (digest, path) = (wanted.listing.digest.clone(), partial.to_owned());
    if on_thread(move || digest.matches(&path).map_err(|error| Error::cache(&path, error))).await? {
        return Ok(());
    }
    fs::remove_file(partial).await.map_err(|error| Error::cache(partial, error))?;
    Err(Error::Checksum(wanted.name.to_owned()))
}

async fn fetch_rest(
    client: &Client,
    wanted: &Wanted<'_>,
    partial: &Path,
    progress: &mut Progress,
) -> Result<(), Error> {
    let disk = |error| Error::cache(partial, error);
    let mut file = cache::open_to_append(partial).await.map_err(disk)?;
    let mut written = length(partial).await;
    if written >= wanted.listing.size {
        return Ok(());
    }
    let mut response = client.get(wanted.commit, wanted.name, written).await?;
    if response.status() != StatusCode::PARTIAL_CONTENT {
        file.set_len(0).await.map_err(disk)?;
        written = 0;
    }
    // Stopping at the listed size keeps an endless reply from filling the disk.
    let outcome = loop {
        progress.set(written);
        if written >= wanted.listing.size {
            break Ok(());
        }
        match response.chunk().await {
            Ok(Some(chunk)) => {
                file.write_all(&chunk).await.map_err(disk)?;
                written += chunk.len() as u64;
            }
            Ok(None) => break Err(Error::Download(format!("{} ended early", wanted.name))),
            Err(error) => break Err(network_error(error)),
        }
    };
    file.flush().await.map_err(disk)?;
    file.sync_all().await.map_err(disk)?;
    outcome
}

async fn length(path: &Path) -> u64 {
    fs::metadata(path).await.map_or(0, |metadata| metadata.len())
}
