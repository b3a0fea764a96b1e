//! A thread's state as it once was. Only the latest snapshot is stored, so an earlier state is folded from the start.
//! Checkpoints on the way spare doing that again for each of a thread's runs.

use cogwheel_engine::Thread;
use cogwheel_proto::journal::event::Kind;
use cogwheel_proto::journal::{Entry, Errand, Event, Extras, RunEnded, RunStarted};
use cogwheel_store::{ThreadId, ThreadRecord};

use super::loaded::Files;
use super::{Loaded, Reader, Threads};
use crate::error::Result;
use crate::stored;

/// Fewer entries than this are quickly folded again. It is a power of two.
const CHECKPOINT_ENTRIES: u64 = 32;

/// What a fold starts from. Every erasure changes it, so no checkpoint from before one is found again.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Origin {
    thread: ThreadId,
    /// The position of the stored snapshot, or 0.
    snapshot: u64,
    /// The oldest entry that is still stored, if the snapshot is too late to start from.
    oldest: Option<u64>,
}

impl Threads {
    pub(crate) async fn state_at(&self, reader: &mut Reader, thread: &ThreadRecord, position: u64) -> Result<Thread> {
        let (snapshot, state) = stored::snapshot(self.store.as_ref(), thread.id, 0).await?.unwrap_or_default();
        let (start, oldest, base) = if snapshot > position {
            let oldest = self.store.first_position(thread.id).await?.unwrap_or(u64::MAX);
            (oldest.saturating_sub(1), Some(oldest), naming_agent_of(state))
        } else {
            (snapshot, None, state)
        };
        let origin = Origin { thread: thread.id, snapshot, oldest };
        let stops = checkpoints(start, position);
        // Asking for each keeps the early ones in the cache, and they take longest to make again.
        let known = stops.iter().filter_map(|&stop| self.checkpoints.get(&(origin, stop))).max_by_key(|it| it.position);
        let mut loaded = match known {
            Some(loaded) => loaded,
            None => Loaded { id: Some(thread.id), position: start, ..Loaded::default() }.fold(reader, vec![base]).await,
        };
        for stop in stops {
            if loaded.position < stop {
                loaded = self.fold_through(reader, origin, loaded, stop).await?;
                self.checkpoints.put((origin, stop), loaded.clone());
            }
        }
        Ok(self.fold_through(reader, origin, loaded, position).await?.state)
    }

    async fn fold_through(&self, reader: &mut Reader, origin: Origin, mut loaded: Loaded, to: u64) -> Result<Loaded> {
        if origin.oldest.is_none() {
            return loaded.read_through(reader, origin.thread, to, Files::Read).await;
        }
        // Before a snapshot the journal may have gaps, where a state was replaced.
        while loaded.position < to {
            let (page, mut entries) = (reader.page(origin.thread, loaded.position + 1, to).await?, Vec::new());
            loaded.position = page.last().map_or(to, |entry| entry.position);
            for stored in page {
                let entry = entries.push_mut(stored::entry(stored.bytes)?);
                stored::read_texts(self.store.as_ref(), stored::extras_of(entry)).await?;
            }
            loaded = loaded.fold(reader, entries).await;
        }
        Ok(loaded)
    }
}

/// Retention may have taken the entry that names the agent.
fn naming_agent_of(snapshot: Entry) -> Entry {
    let agent = snapshot.events.into_iter().find_map(|event| match event.kind? {
        Kind::RunStarted(started) => started.agent,
        _ => None,
    });
    let extras = Some(Extras { errand: Errand::Compact.into(), ..Extras::default() });
    let naming = [
        Kind::RunStarted(Box::new(RunStarted { agent, extras, ..RunStarted::default() })),
        Kind::RunEnded(RunEnded::default()),
    ];
    Entry { events: naming.map(|kind| Event { kind: Some(kind) }).into(), ..Entry::default() }
}

/// Those after `start` on the way to `position`, in order: that number with ever fewer of its low bits cleared. So
/// there are few, and neighbours share nearly all, whether runs are visited from the oldest or from the newest.
fn checkpoints(start: u64, position: u64) -> Vec<u64> {
    let last = position - position % CHECKPOINT_ENTRIES;
    let all = std::iter::successors(Some(last), |&stop| stop.checked_sub(1).map(|before| stop & before));
    let mut stops: Vec<_> = all.take_while(|&stop| stop > start).collect();
    stops.reverse();
    stops
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    #[test]
    fn checkpoints_lie_between_the_start_and_the_position() {
        assert_eq!(checkpoints(0, 1000), [512, 768, 896, 960, 992]);
        assert_eq!(checkpoints(768, 992), [896, 960, 992]);
        assert!(checkpoints(0, 31).is_empty() && checkpoints(u64::MAX, 1000).is_empty());
    }

    #[test]
    fn visiting_every_run_folds_each_entry_a_few_times_even_if_only_the_last_checkpoints_are_kept() {
        const ENTRIES: u64 = 50_000;
        let oldest_first: Vec<_> = (0..ENTRIES).step_by(5).collect();
        let newest_first: Vec<_> = oldest_first.iter().rev().copied().collect();
        for positions in [oldest_first, newest_first] {
            let (mut kept, mut folded) = (BTreeSet::<u64>::new(), 0_u64);
            for position in positions {
                let stops = BTreeSet::from_iter(checkpoints(0, position));
                folded += position - stops.intersection(&kept).max().copied().unwrap_or(0);
                kept = stops;
            }
            // From the start each time, it would be 5,000 times.
            assert!(folded < 12 * ENTRIES, "{folded}");
        }
    }
}
