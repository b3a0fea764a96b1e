//! Which releases can read an entry. A thread that uses nothing new stays readable by older ones, so a rollout can
//! hand it back and forth, and a rollback keeps it.

use cogwheel_proto::journal::event::Kind;
use cogwheel_proto::journal::{Entry, Executor};

/// The highest version of the journal that this release can read.
pub const JOURNAL_VERSION: u32 = 3;

/// The lowest version whose readers fold `entry` rightly.
pub fn version_needed(entry: &Entry) -> u32 {
    let is_new = |event: &Kind| match event {
        Kind::CallOpened(call) => call.target.as_ref().is_some_and(|target| target.executor() == Executor::Peer),
        Kind::CallClosed(call) => call.bookmark.is_some(),
        _ => false,
    };
    if entry.events.iter().filter_map(|event| event.kind.as_ref()).any(is_new) { 3 } else { 2 }
}
