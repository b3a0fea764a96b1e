//! Stands between a private dev and its models, to keep their replies or to give them again.
//!
//! It sits above the providers' clients, so it works alike for all of them, and never sees a key or a header.

use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, anyhow, bail};
use async_trait::async_trait;
use cogwheel_chat::{ErrorKind, ModelError, Reply, Request};
use cogwheel_models::{Model, Origin, TextSink};
use cogwheel_resources::ModelSpec;
use cogwheel_runtime::{Models, Providers};
use cogwheel_testcases::{Question, Recording};
use parking_lot::Mutex;

use super::files::{self, CaseFile};

const REMEDY: &str = "Record the case again with --record";

pub(super) enum Mode {
    Record(PathBuf),
    Replay(PathBuf),
}

/// Without a mode it does nothing.
pub(super) struct Recorder {
    mode: Option<Mode>,
    /// For a replay, by the path of each one's case.
    recordings: HashMap<PathBuf, Recording>,
    tape: Arc<Mutex<Tape>>,
}

/// That of the attempt in progress.
#[derive(Default)]
struct Tape {
    recording: Recording,
    miss: Option<String>,
}

impl Recorder {
    pub(super) fn new(mode: Option<Mode>, cases: &[CaseFile]) -> anyhow::Result<Self> {
        let mut recordings = HashMap::new();
        if let Some(Mode::Record(folder) | Mode::Replay(folder)) = &mode {
            let mut owners = HashMap::new();
            for file in cases {
                let path = place(folder, file);
                if let Some(other) = owners.insert(path.clone(), file.name()) {
                    bail!("{other} and {} would share {}; rename one", file.name(), path.display());
                }
                if matches!(mode, Some(Mode::Replay(_))) {
                    recordings.insert(file.path.clone(), read(&path)?);
                }
            }
        }
        Ok(Self { mode, recordings, tape: Arc::default() })
    }

    pub(super) fn models(&self) -> Arc<dyn Models> {
        match &self.mode {
            None => Arc::new(Providers::default()),
            Some(mode) => Arc::new(TapedModels { tape: self.tape.clone(), is_live: matches!(mode, Mode::Record(_)) }),
        }
    }

    pub(super) fn begin(&self, file: &CaseFile) {
        *self.tape.lock() =
            Tape { recording: self.recordings.get(&file.path).cloned().unwrap_or_default(), miss: None };
    }

    pub(super) fn require_no_miss(&self) -> anyhow::Result<()> {
        self.tape.lock().miss.take().map_or(Ok(()), |miss| Err(anyhow!("{miss}. {REMEDY}")))
    }

    pub(super) fn save(&self, file: &CaseFile) -> anyhow::Result<()> {
        let Some(Mode::Record(folder)) = &self.mode else { return Ok(()) };
        let tape = self.tape.lock();
        // A missing key or a model that is down must not cost the recording that is there.
        if tape.recording.is_empty() && place(folder, file).exists() {
            return Ok(());
        }
        files::write(&place(folder, file), &tape.recording.to_json())
    }
}

fn place(folder: &Path, file: &CaseFile) -> PathBuf {
    folder.join(file.path.with_extension("json").file_name().unwrap_or_default())
}

fn read(path: &Path) -> anyhow::Result<Recording> {
    let recording = fs::read(path).map_err(|error| error.to_string()).and_then(|bytes| Recording::parse(&bytes));
    recording.map_err(|cause| anyhow!("{cause}. {REMEDY}")).with_context(|| format!("cannot replay {}", path.display()))
}

struct TapedModels {
    tape: Arc<Mutex<Tape>>,
    is_live: bool,
}

impl Models for TapedModels {
    fn connect(&self, spec: &ModelSpec) -> Result<Arc<dyn Model>, ModelError> {
        let name =
            spec.model.as_ref().map_or_else(|| spec.provider.to_string(), |model| format!("{}:{model}", spec.provider));
        let live = self.is_live.then(|| Providers::default().connect(spec)).transpose()?;
        Ok(Arc::new(TapedModel { name, live, tape: self.tape.clone() }))
    }
}

struct TapedModel {
    name: String,
    /// Absent in a replay.
    live: Option<Arc<dyn Model>>,
    tape: Arc<Mutex<Tape>>,
}

#[async_trait]
impl Model for TapedModel {
    async fn complete(
        &self,
        request: &Request,
        origin: Origin<'_>,
        on_text: TextSink<'_>,
    ) -> Result<Reply, ModelError> {
        let question = Question::new(&self.name, origin.node, request);
        if let Some(live) = &self.live {
            let reply = live.complete(request, origin, on_text).await?;
            self.tape.lock().recording.add(question, reply.clone());
            return Ok(reply);
        }
        let mut tape = self.tape.lock();
        match tape.recording.take(&question) {
            Ok(reply) => {
                on_text(&reply.text);
                Ok(reply)
            }
            Err(miss) => Err(ModelError::new(ErrorKind::Rejected, tape.miss.get_or_insert(miss).clone())),
        }
    }
}
