//! Which releases can read an entry. A thread that uses nothing new stays readable by older ones, so a rollout can
//! hand it back and forth, and a rollback keeps it.

use cogwheel_proto::journal::event::Kind;
use cogwheel_proto::journal::planned::Source;
use cogwheel_proto::journal::{Entry, Role};

/// The highest version of the journal that this release can read.
pub const JOURNAL_VERSION: u32 = 2;

/// The lowest version whose readers fold `entry` rightly.
pub fn version_needed(entry: &Entry) -> u32 {
    let is_new = |event: &Kind| match event {
        Kind::RunStarted(started) => started.extras.is_some(),
        Kind::ModelRequested(requested) => requested.role() != Role::Node,
        Kind::ModelFailed(failed) => failed.falls_back,
        Kind::Planned(planned) => matches!(planned.source, Some(Source::Own(_))),
        Kind::CallHeld(_) | Kind::Compacted(_) => true,
        _ => false,
    };
    if entry.events.iter().filter_map(|event| event.kind.as_ref()).any(is_new) { 2 } else { 1 }
}
