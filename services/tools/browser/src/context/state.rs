//! What is known of a context from its events.

use std::collections::VecDeque;

use url::Url;

use super::Download;
use crate::failure::{Code, Failure};

const MAX_NOTES: usize = 10;
const REMEMBERED_FAILURES: usize = 50;
const REMEMBERED_FRAMES: usize = 500;

#[derive(Default)]
pub(crate) struct State {
    pub tabs: Vec<TabState>,
    pub current: u32,
    pub downloads: Vec<Download>,
    /// What the running step says to a confirm or a prompt.
    pub dialog_answer: DialogAnswer,
    /// What has happened that the caller has not been told yet.
    pub notes: Vec<String>,
    pub(super) tabs_opened: u32,
    pub(super) crashed: Option<u32>,
    /// Downloads are announced to the whole browser, by frame. One can outlive the tab that started it.
    frames: VecDeque<String>,
    unconnected: VecDeque<(String, Failure)>,
}

#[derive(Default)]
pub(crate) struct TabState {
    pub number: u32,
    pub url: String,
    pub title: String,
    /// Also the id of its main frame.
    pub(super) target: String,
    pub(super) session: Option<String>,
    pub(super) loading: Loading,
    /// The URL in place of which it shows Chromium's error page.
    pub(super) unreachable: Option<String>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Loading {
    Document,
    Resources,
    #[default]
    Done,
}

#[derive(Debug, Clone, Default)]
pub(crate) enum DialogAnswer {
    #[default]
    Dismiss,
    Accept {
        text: Option<String>,
    },
}

impl State {
    pub(super) fn tab(&self, number: u32) -> Option<&TabState> {
        self.tabs.iter().find(|tab| tab.number == number)
    }

    pub(crate) fn note(&mut self, note: String) {
        if self.notes.len() < MAX_NOTES && !self.notes.contains(&note) {
            self.notes.push(note);
        }
    }

    pub(super) fn add_frame(&mut self, frame: &str) {
        self.frames.push_front(frame.to_owned());
        self.frames.truncate(REMEMBERED_FRAMES);
    }

    pub(super) fn has_frame(&self, frame: &str) -> bool {
        self.tabs.iter().map(|tab| &tab.target).chain(&self.frames).any(|known| known == frame)
    }

    pub(super) fn note_unconnected(&mut self, address: String, failure: Failure) {
        // Half of the notes are left for other things, since a page may try many hosts, and each again and again.
        let is_new = self.unconnected.iter().all(|(known, _)| *known != address);
        if failure.code == Code::AddressRefused && is_new && self.notes.len() < MAX_NOTES / 2 {
            self.note(failure.message.clone());
        }
        self.unconnected.retain(|(known, _)| *known != address);
        self.unconnected.push_front((address, failure));
        self.unconnected.truncate(REMEMBERED_FAILURES);
    }

    /// What the proxy said of the host of `url`, if it made no connection.
    pub(super) fn why_unconnected(&self, url: &str) -> Option<Failure> {
        let url = Url::parse(url).ok()?;
        let address = format!("{}:{}", url.host()?, url.port_or_known_default()?);
        self.unconnected.iter().find(|(known, _)| *known == address).map(|(_, failure)| failure.clone())
    }
}
