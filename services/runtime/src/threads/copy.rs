//! Reads what a fork of a thread holds. The copy has ids of its own, so that it owes its source nothing.

use std::collections::BTreeMap;

use cogwheel_engine::Thread;
use cogwheel_proto::journal::event::Kind;
use cogwheel_proto::journal::{Entry, Event, RunStarted};
use cogwheel_server::heavy;
use cogwheel_store::{Copied, Fork, RunRecord, StoredEntry, ThreadKey, ThreadRecord};
use prost::Message;
use uuid::Uuid;
use uuid::fmt::{Hyphenated, Simple};

use super::Threads;
use crate::error::{Error, Result};
use crate::stored;

/// Older runs are not copied. The fork's state still has all that models are shown of them.
const MAX_COPIED_BYTES: usize = 16 << 20;
/// The database copies them in one statement.
const MAX_FILE_BYTES: u64 = 128 << 20;

impl Threads {
    /// `runs` are the source's latest that have ended by `position`, newest first.
    pub(crate) async fn copy(
        &self,
        key: &ThreadKey,
        source: &ThreadRecord,
        runs: &[RunRecord],
        position: u64,
        name: String,
    ) -> Result<Fork> {
        let (mut reader, mut room, mut first, mut copied) =
            (self.reader(key), MAX_COPIED_BYTES, position + 1, Vec::new());
        for (run, entries) in runs.iter().filter_map(|run| run.entries.map(|entries| (run.id, entries))) {
            let Some(stored) = reader.range(source.id, entries.first, first - 1, room).await? else { break };
            room -= stored.iter().map(|entry| entry.bytes.len()).sum::<usize>();
            first = entries.first;
            copied.insert(0, (run, stored));
        }
        if copied.is_empty() && !runs.is_empty() {
            let detail =
                format!("The last run to copy has stored more than {MAX_COPIED_BYTES} bytes. Fork `before` it.");
            return Err(Error::refused(413, "fork_too_large", detail));
        }
        // A fork of the fork folds its journal from here.
        let base = self.state_at(&mut reader, source, first - 1).await?;
        let state = self.state_at(&mut reader, source, position).await?;
        let agent = runs.first().map_or(source.agent.as_str(), RunRecord::addressee).to_owned();
        let seed = format!("copy in {name:?} of {} at {position}", source.id.0);
        let (source, clears) = (source.id, source.clears);
        let rename = move || {
            let mut ids = Ids::new(seed, copied.iter().map(|(run, _)| *run));
            let mut snapshot = |state: Thread, position| ids.rename(position, state.snapshot().unwrap_or_default());
            let (base, snapshot) = (snapshot(base, first - 1), snapshot(state, position));
            let mut entries = Vec::from_iter((!base.bytes.is_empty()).then_some(base));
            for (run, stored) in copied {
                ids.holder = ids.derived(run);
                for StoredEntry { position, bytes } in stored {
                    entries.push(ids.rename(position, Entry::decode(bytes)?));
                }
            }
            if ids.blob_bytes > MAX_FILE_BYTES {
                let detail =
                    format!("A fork copies at most {MAX_FILE_BYTES} bytes of files. Fork `before` an earlier run.");
                return Err(Error::refused(413, "fork_too_large", detail));
            }
            let (runs, blobs) = (ids.runs, ids.blobs.into_values().collect());
            Ok(Fork { source, clears, name, agent, snapshot, entries, runs, blobs })
        };
        heavy::run(&key.owner.namespace, MAX_COPIED_BYTES - room, rename).await
    }
}

/// The copy's ids. They follow from the source's, so a repeated request makes the same ones.
#[derive(Default)]
struct Ids {
    seed: String,
    runs: Vec<Copied>,
    by_origin: BTreeMap<Uuid, Uuid>,
    blobs: BTreeMap<Uuid, Copied>,
    blob_bytes: u64,
    /// The run whose entries are being renamed. A blob goes with the last run that has it.
    holder: Uuid,
}

impl Ids {
    fn new(seed: String, runs: impl Iterator<Item = Uuid>) -> Self {
        let mut ids = Self { seed, ..Self::default() };
        for origin in runs {
            let id = ids.derived(origin);
            ids.runs.push(Copied { id, origin, run: id });
            ids.by_origin.insert(origin, id);
        }
        Self { holder: ids.runs.first().map(|run| run.id).unwrap_or_default(), ..ids }
    }

    fn derived(&self, origin: Uuid) -> Uuid {
        stored::derived_id(&format!("{} of {origin}", self.seed))
    }

    fn rename(&mut self, position: u64, mut entry: Entry) -> StoredEntry {
        self.rename_in(&mut entry.events);
        StoredEntry { position, bytes: entry.encode_to_vec().into() }
    }

    fn rename_in(&mut self, events: &mut [Event]) {
        for event in events.iter_mut().filter_map(|event| event.kind.as_mut()) {
            match event {
                Kind::RunStarted(started) => {
                    let RunStarted { run_id, extras, .. } = &mut **started;
                    self.run(run_id);
                    extras
                        .iter_mut()
                        .flat_map(|it| &mut it.attachments)
                        .for_each(|file| self.blob(&mut file.blob_id, file.size));
                }
                Kind::Carried(carried) => {
                    self.run(&mut carried.replaces_run_id);
                    self.rename_in(&mut carried.events);
                }
                Kind::Compacted(compacted) => self.run(&mut compacted.since_run_id),
                Kind::CallClosed(closed) => {
                    // Two threads must not write to one conversation of a remote agent.
                    closed.bookmark = None;
                    closed.files.iter_mut().for_each(|file| self.blob(&mut file.id, file.size));
                }
                Kind::RunEnded(ended) => {
                    ended.files.iter_mut().for_each(|file| self.blob(&mut file.id, file.size));
                    ended.problems.iter_mut().for_each(|problem| problem.call_id = self.leading(&problem.call_id));
                }
                Kind::ControlsShown(shown) => self.ids_in(&mut shown.json),
                Kind::StateChanged(change) => self.ids_in(&mut change.value_json),
                Kind::Noted(noted) => self.ids_in(&mut noted.fields_json),
                _ => {}
            }
        }
    }

    fn run(&self, id: &mut [u8]) {
        if let Some(new) = Uuid::from_slice(id).ok().and_then(|origin| self.by_origin.get(&origin)) {
            id.copy_from_slice(new.as_bytes());
        }
    }

    fn blob(&mut self, id: &mut [u8], size: u64) {
        match Uuid::from_slice(id) {
            Ok(origin) => {
                let copy = Copied { id: self.derived(origin), origin, run: self.holder };
                id.copy_from_slice(copy.id.as_bytes());
                self.blob_bytes += self.blobs.insert(origin, copy).map_or(size, |_| 0);
            }
            // A file in its run's first entry has that run's id, and its place.
            Err(_) => id.split_last_mut().into_iter().for_each(|(_, run)| self.run(run)),
        }
    }

    /// `text` begins with a run's id, or with a call's, which has its run's without the hyphens.
    fn leading(&self, text: &str) -> String {
        let renamed = |length| {
            let (run, rest) = text.split_at_checked(length)?;
            Some((self.by_origin.get(&run.parse().ok()?)?, rest))
        };
        match (renamed(Simple::LENGTH), renamed(Hyphenated::LENGTH)) {
            (Some((run, rest)), _) => format!("{}{rest}", run.simple()),
            (_, Some((run, rest))) => format!("{run}{rest}"),
            _ => text.into(),
        }
    }

    fn ids_in(&self, json: &mut String) {
        for field in [r#""call_id":""#, r#""run_id":""#] {
            *json = json.split(field).map(|rest| self.leading(rest)).collect::<Vec<_>>().join(field);
        }
    }
}
