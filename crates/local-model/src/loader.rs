//! Loads each model once, in the background, however many callers wait for it.

use std::collections::HashMap;
use std::sync::{Arc, LazyLock, Weak};

use cogwheel_chat::ModelError;
use parking_lot::Mutex;
use tokio::sync::{Semaphore, SemaphorePermit, watch};

use crate::checkpoint::{Checkpoint, Files};
use crate::error::Error;
use crate::generate::Generator;
use crate::source::{Source, check_hub_names};
use crate::{hub, on_thread};

/// Requests that may be running or waiting for one model.
pub(crate) const MAX_REQUESTS: usize = 32;

/// The lock is fair, so it is also the queue.
type SharedGenerator = Arc<tokio::sync::Mutex<Generator>>;
type Attempt = watch::Receiver<Option<Result<SharedGenerator, ModelError>>>;

pub(crate) struct Loader {
    source: Source,
    hub: hub::Settings,
    attempt: Mutex<Option<Attempt>>,
    places: Semaphore,
}

impl Loader {
    pub(crate) fn new(source: Source, hub: hub::Settings) -> Arc<Self> {
        Arc::new(Self { source, hub, attempt: Mutex::default(), places: Semaphore::new(MAX_REQUESTS) })
    }

    /// Weights take gigabytes, so every handle to a source gets the same loader.
    pub(crate) fn shared(source: Source) -> Arc<Self> {
        static LIVE: LazyLock<Mutex<HashMap<Source, Weak<Loader>>>> = LazyLock::new(Mutex::default);
        let mut live = LIVE.lock();
        live.retain(|_, loader| loader.strong_count() > 0);
        live.get(&source).and_then(Weak::upgrade).unwrap_or_else(|| {
            let loader = Self::new(source.clone(), hub::Settings::read(|name| std::env::var(name).ok()));
            live.insert(source, Arc::downgrade(&loader));
            loader
        })
    }

    pub(crate) fn admit(&self) -> Result<SemaphorePermit<'_>, Error> {
        self.places.try_acquire().map_err(|_| Error::Busy)
    }

    pub(crate) async fn generator(self: &Arc<Self>) -> Result<SharedGenerator, ModelError> {
        let mut attempt = self.join_or_start();
        let outcome = attempt.wait_for(Option::is_some).await.ok().and_then(|outcome| outcome.clone());
        outcome.unwrap_or_else(|| Err(Error::internal("loading ended early").into()))
    }

    fn join_or_start(self: &Arc<Self>) -> Attempt {
        let mut current = self.attempt.lock();
        if let Some(attempt) = current.as_ref().filter(|attempt| !has_failed(attempt)) {
            return attempt.clone();
        }
        let (outcome, attempt) = watch::channel(None);
        let loader = Arc::clone(self);
        tokio::spawn(async move { outcome.send_replace(Some(loader.load().await)) });
        current.insert(attempt).clone()
    }

    async fn load(&self) -> Result<SharedGenerator, ModelError> {
        let files = match &self.source {
            Source::Folder(path) => Files::folder(path).await?,
            Source::Hub { repo, revision } => {
                check_hub_names(repo, revision.as_deref())?;
                Files::Hub(Box::new(hub::Repository::open(&self.hub, repo, revision.as_deref()).await?))
            }
        };
        let checkpoint = Checkpoint::gather(&files).await?;
        let started = std::time::Instant::now();
        let generator = on_thread(move || Generator::load(checkpoint)).await?;
        tracing::info!(model = %self.source, took = ?started.elapsed(), "loaded the local model");
        Ok(Arc::new(generator.into()))
    }
}

fn has_failed(attempt: &Attempt) -> bool {
    let task_is_gone = attempt.has_changed().is_err();
    attempt.borrow().as_ref().map_or(task_is_gone, Result::is_err)
}
