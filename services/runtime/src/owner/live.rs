//! What a thread's task shows to readers on its replica: the latest entries, and the text that is being streamed.
//!
//! Readers take what they lack when they are ready for it, so a slow one costs the task nothing.

use std::collections::VecDeque;
use std::sync::Arc;

use cogwheel_engine::Thread;
use cogwheel_engine::plugins::controls::Stamp;
use cogwheel_proto::journal::Entry;
use cogwheel_server::heavy::HEAVY_BYTES;
use parking_lot::{Mutex, MutexGuard};
use prost::Message;
use tokio::sync::Notify;

use crate::threads::Progress;

/// A reader that is further behind reads the database, and so does one that lacks a large entry.
const RECENT_ENTRIES: usize = 4;
/// A smaller entry stays after it has been read, for readers who come later.
const BULKY_BYTES: usize = 8 << 10;

#[derive(Default)]
pub(crate) struct Live {
    state: Mutex<LiveState>,
    /// For everything but text.
    pub(crate) changed: Notify,
    pub(crate) text_grew: Notify,
    /// Only its count of owners matters.
    seats: Arc<()>,
}

/// A reader holds one, so that each knows whether there are others.
pub(crate) struct Seat {
    pub(crate) live: Arc<Live>,
    seats: Arc<()>,
}

impl Seat {
    pub(crate) fn at(live: Arc<Live>) -> Self {
        Self { seats: live.seats.clone(), live }
    }

    /// A tool's result would otherwise be held twice for as long as the answer streams.
    pub(crate) fn has_read_up_to(&self, last: u64) {
        // The other owner is `live` itself.
        if Arc::strong_count(&self.seats) > 2 {
            return;
        }
        let mut state = self.live.read();
        let bulky = state.recent.iter().rposition(|(at, entry)| *at <= last && entry.encoded_len() >= BULKY_BYTES);
        if let Some(index) = bulky {
            state.recent.drain(..=index);
        }
    }
}

#[derive(Default)]
pub(crate) struct LiveState {
    /// The number of the thread's latest entry, or 0 until the task has loaded it.
    pub(crate) position: u64,
    pub(crate) recent: VecDeque<(u64, Arc<Entry>)>,
    /// The entry that opened the latest output, and what has been shown of it.
    pub(crate) output_entry: u64,
    pub(crate) output: String,
    pub(crate) progress: Progress,
    /// Of the controls in `progress`. Few commits change them, and tables take long to write.
    controls: Stamp,
    /// The task has ended. Whatever happens next is in the database.
    pub(crate) closed: bool,
}

impl Live {
    pub(crate) fn read(&self) -> MutexGuard<'_, LiveState> {
        self.state.lock()
    }

    pub(super) fn publish(&self, position: u64, entry: Option<Entry>, thread: &Thread) {
        let stamp = Stamp::of(thread);
        let is_unchanged = self.read().controls.is_same_as(&stamp);
        let mut progress = if is_unchanged { Progress::with_controls(thread, None) } else { Progress::of(thread) };
        self.update(|state| {
            if is_unchanged {
                progress.controls_json = state.progress.controls_json.take();
            }
            (state.position, state.progress, state.controls) = (position, progress, stamp);
            match entry {
                Some(entry) if entry.encoded_len() >= HEAVY_BYTES => state.recent.clear(),
                entry => state.recent.extend(entry.map(|entry| (position, Arc::new(entry)))),
            }
            if state.recent.len() > RECENT_ENTRIES {
                state.recent.pop_front();
            }
        });
    }

    pub(super) fn open_output(&self, entry: u64) {
        let mut state = self.state.lock();
        (state.output_entry, state.output) = (entry, String::new());
    }

    pub(super) fn write(&self, append_to: impl FnOnce(&mut String)) {
        let mut state = self.state.lock();
        let before = state.output.len();
        append_to(&mut state.output);
        if state.output.len() > before {
            self.text_grew.notify_waiters();
        }
    }

    pub(super) fn update(&self, change: impl FnOnce(&mut LiveState)) {
        let mut state = self.state.lock();
        change(&mut state);
        self.changed.notify_waiters();
    }
}

#[cfg(test)]
mod tests {
    use cogwheel_engine::plugins::controls;
    use cogwheel_proto::journal::{Event, OutputWritten, StateChanged, event::Kind};

    use super::*;

    #[test]
    fn the_controls_are_written_again_only_when_they_have_changed() {
        let (live, mut thread) = (Live::default(), Thread::default());
        let table = |title| format!(r#"[{{"title":"{title}","columns":[],"data":[],"run_id":"r"}}]"#);
        for (key, title, is_same) in
            [("controls.tables", "a", false), ("other", "b", true), ("controls.tables", "c", false)]
        {
            let change = StateChanged { key: key.into(), value_json: table(title), thread_scoped: true };
            thread.fold(&Entry { events: vec![Event { kind: Some(Kind::StateChanged(change)) }], ..Entry::default() });
            assert_eq!(live.read().controls.is_same_as(&Stamp::of(&thread)), is_same);
            live.publish(1, None, &thread);
            assert_eq!(live.read().progress.controls_json, controls::shown_json(&thread));
        }
        assert!(live.read().progress.controls_json.as_ref().is_some_and(|json| json.contains(r#""title":"c""#)));
    }

    #[test]
    fn a_bulky_entry_goes_once_its_only_reader_has_it() {
        let live = Arc::new(Live::default());
        for (position, bytes) in [(1, 10), (2, BULKY_BYTES), (3, 10)] {
            let kind = Some(Kind::OutputWritten(OutputWritten { text: "x".repeat(bytes) }));
            live.publish(
                position,
                Some(Entry { events: vec![Event { kind }], ..Entry::default() }),
                &Thread::default(),
            );
        }
        let (seat, other) = (Seat::at(live.clone()), Seat::at(live.clone()));
        let kept_after = |last| {
            seat.has_read_up_to(last);
            Vec::from_iter(live.read().recent.iter().map(|(position, _)| *position))
        };

        assert_eq!(kept_after(3), [1, 2, 3]);
        drop(other);
        assert_eq!(kept_after(1), [1, 2, 3]);
        assert_eq!(kept_after(3), [3]);
    }
}
