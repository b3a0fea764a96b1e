//! Saves what led up to a failed step. Sensitive values are blanked before anything is kept.

use std::{
    fs, io,
    os::unix::fs::PermissionsExt,
    path::{Path, PathBuf},
    time::Duration,
};

use base64::{Engine, prelude::BASE64_STANDARD};
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use tokio::time::sleep;

use super::{Record, Session};
use crate::{
    failure::Code,
    page::{
        Page, Sensitivity,
        snapshot::{MAX_LIMIT, Order, Snapshot},
    },
};

const FORMAT_VERSION: u32 = 1;
const PREFIX: &str = "cogwheel-step-";
const FRAME_INTERVAL: Duration = Duration::from_secs(1);
const FRAME_WINDOW: SignedDuration = SignedDuration::from_secs(15);
const MAX_FRAMES: usize = 60;
const MAX_STEPS: usize = 100;
const MAX_FOLDERS: usize = 200;

pub(crate) struct Artifacts {
    pub folder: PathBuf,
    pub keep: Keep,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Keep {
    /// After a step that fails its tool call
    Failure,
    /// After every step
    Always,
}

pub(super) struct Frame {
    taken: Timestamp,
    jpeg: Vec<u8>,
}

impl Session {
    /// Takes pictures for as long as `work` runs.
    pub(super) async fn filming<T>(&self, work: impl Future<Output = T>) -> T {
        let film = async {
            loop {
                sleep(FRAME_INTERVAL).await;
                self.take_frame().await;
            }
        };
        tokio::select! {
            outcome = work => outcome,
            outcome = film, if self.settings.artifacts.is_some() => outcome,
        }
    }

    /// A picture that could not be blanked is dropped.
    async fn take_frame(&self) {
        let picture = self.picture(Sensitivity::Personal).await;
        let Some(jpeg) = picture.ok().and_then(|picture| BASE64_STANDARD.decode(picture).ok()) else { return };
        let (taken, frames) = (Timestamp::now(), &mut self.memory.lock().frames);
        frames.retain(|frame| taken.duration_since(frame.taken) <= FRAME_WINDOW);
        frames.drain(..frames.len().saturating_sub(MAX_FRAMES - 1));
        frames.push_back(Frame { taken, jpeg });
    }

    pub(super) async fn keep_artifacts(&self, record: &mut Record, page: Option<&Page>) {
        let Some(Artifacts { folder, keep }) = &self.settings.artifacts else { return };
        if record.reason_code() != Code::PageUnresponsive {
            self.take_frame().await;
        }
        {
            let steps = &mut self.memory.lock().steps;
            steps.drain(..steps.len().saturating_sub(MAX_STEPS - 1));
            steps.push_back(record.clone());
        }
        if !record.is_error() && *keep == Keep::Failure {
            return;
        }
        let (files, folder, tag) = (self.files(record, page), folder.clone(), self.caller.tag());
        match tokio::task::spawn_blocking(move || save(&folder, &tag, &files))
            .await
            .unwrap_or_else(|error| Err(error.into()))
        {
            Ok(path) => record.artifacts = Some(path.display().to_string()),
            Err(error) => record.notes.push(format!("The artifacts could not be saved: {error}.")),
        }
    }

    fn files(&self, record: &Record, page: Option<&Page>) -> Vec<(String, Vec<u8>)> {
        let secrets = self.secrets(Sensitivity::Personal);
        let snapshot = page.map(|page| {
            let mut page = Page { secrets: secrets.clone(), ..page.clone() };
            // Even those that are too short to be blanked wherever they appear.
            let sensitive = page.elements.iter_mut().filter(|element| element.sensitivity.is_some());
            sensitive.for_each(|element| element.value = None);
            Snapshot::of(&page, None, MAX_LIMIT, Order::Page).json()
        });
        let blanked = |mut json: Value| {
            secrets.blank_personal(&mut json);
            json
        };
        let file = |name: &str, json: Value| (name.to_owned(), format!("{json:#}\n").into_bytes());

        let memory = self.memory.lock();
        let frames = (1..).zip(&memory.frames).map(|(number, frame)| (format!("frame-{number:02}.jpg"), frame));
        let listed: Vec<_> = frames.clone().map(|(name, frame)| json!({"file": name, "taken": frame.taken})).collect();
        let manifest = json!({
            "version": FORMAT_VERSION,
            "saved": Timestamp::now(),
            "namespace": self.caller.namespace,
            "thread": blanked(json!(self.caller.thread)),
            "step": record.number,
            "verdict": record.verdict,
            "reason_code": record.reason_code(),
            "frames": listed,
        });
        let mut files: Vec<_> = frames.map(|(name, frame)| (name, frame.jpeg.clone())).collect();
        files.extend(snapshot.map(|snapshot| file("snapshot.json", blanked(snapshot))));
        // The manifest goes last, so a folder that has one is complete.
        files.extend([file("steps.json", blanked(json!(memory.steps))), file("manifest.json", manifest)]);
        files
    }
}

/// Writes a new folder in `parent`, and removes our oldest ones there.
fn save(parent: &Path, tag: &str, files: &[(String, Vec<u8>)]) -> io::Result<PathBuf> {
    let prefix = format!("{PREFIX}{}-{tag}-", Timestamp::now().strftime("%Y%m%dT%H%M%S%.3fZ"));
    let folder =
        tempfile::Builder::new().prefix(&prefix).permissions(PermissionsExt::from_mode(0o700)).tempdir_in(parent)?;
    files.iter().try_for_each(|(name, bytes)| fs::write(folder.path().join(name), bytes))?;

    let entries = fs::read_dir(parent)?.filter_map(Result::ok);
    let mut ours: Vec<_> = entries.filter(|entry| entry.file_name().to_string_lossy().starts_with(PREFIX)).collect();
    ours.sort_by_key(|entry| std::cmp::Reverse(entry.file_name()));
    // Another session may be removing the same ones.
    ours.iter().skip(MAX_FOLDERS).for_each(|entry| _ = fs::remove_dir_all(entry.path()));
    Ok(folder.keep())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_our_own_oldest_folders_are_removed() {
        let parent = tempfile::tempdir().unwrap();
        let old = |number| parent.path().join(format!("{PREFIX}2000-{number:03}"));
        (0..MAX_FOLDERS).map(old).chain([parent.path().join("another")]).for_each(|path| fs::create_dir(path).unwrap());
        let saved = save(parent.path(), "tag", &[("a".to_owned(), vec![1])]).unwrap();
        assert_eq!(
            [old(0), old(1), parent.path().join("another"), saved.join("a")].map(|path| path.exists()),
            [false, true, true, true]
        );
    }
}
