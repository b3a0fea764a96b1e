//! A context's downloads.

use std::path::PathBuf;

use serde::Serialize;
use serde_json::{Value, json};

use super::{
    State,
    events::{Observer, text},
};
use crate::text::quoted;

const MAX_DOWNLOADS: usize = 100;
/// For all of a context's downloads together.
const MAX_MEGABYTES: u64 = 200;
const MAX_NAME_BYTES: usize = 200;

#[derive(Debug, Clone, Serialize)]
pub(crate) struct Download {
    pub name: String,
    pub state: Progress,
    pub bytes: u64,
    pub path: PathBuf,
    #[serde(skip)]
    guid: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Progress {
    Running,
    Completed,
    Failed,
}

impl Observer {
    pub(super) fn begin_download(&self, state: &mut State, download: &Value) -> Option<()> {
        state.has_frame(text(&download["frameId"])).then_some(())?;
        let (guid, name) = (text(&download["guid"]), file_name(text(&download["suggestedFilename"])));
        if state.downloads.len() >= MAX_DOWNLOADS {
            self.cancel_download(state, guid, &format!("a context may have {MAX_DOWNLOADS}"));
        } else {
            let path = self.folder.join(file_name(guid));
            state.downloads.push(Download { name, state: Progress::Running, bytes: 0, path, guid: guid.to_owned() });
        }
        Some(())
    }

    pub(super) fn advance_download(&self, state: &mut State, progress: &Value) -> Option<()> {
        let guid = text(&progress["guid"]);
        let index = state.downloads.iter().position(|each| each.guid == guid && each.state == Progress::Running)?;
        let download = &mut state.downloads[index];
        download.bytes = progress["receivedBytes"].as_f64().unwrap_or_default() as u64;
        let name = quoted(&download.name);
        match text(&progress["state"]) {
            "completed" => {
                download.state = Progress::Completed;
                let named = self.folder.join(format!("{}-{}", index + 1, download.name));
                // It fails if the browser is on another machine.
                if std::fs::rename(&download.path, &named).is_ok() {
                    download.path = named;
                }
                state.note(format!("{name} has been downloaded."));
            }
            "canceled" => {
                (download.state, download.bytes) = (Progress::Failed, 0);
                state.note(format!("The download of {name} failed."));
            }
            _ if state.downloads.iter().map(|each| each.bytes).sum::<u64>() > MAX_MEGABYTES << 20 => {
                self.cancel_download(state, guid, &format!("a context may download {MAX_MEGABYTES} MiB"));
            }
            _ => {}
        }
        Some(())
    }

    fn cancel_download(&self, state: &mut State, guid: &str, why: &str) {
        self.connection.send(None, "Browser.cancelDownload", json!({"guid": guid, "browserContextId": self.id}));
        state.note(format!("A download was cancelled, because {why}."));
    }
}

/// The page chooses the name.
fn file_name(suggested: &str) -> String {
    let name = suggested.replace(|each: char| each.is_control() || each == '/' || each == '\\', "_");
    name[..name.floor_char_boundary(MAX_NAME_BYTES)].to_owned()
}
