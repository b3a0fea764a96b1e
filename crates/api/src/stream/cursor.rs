//! An event's id: its place in the journal, so any replica can resume from it.

use std::fmt;
use std::str::FromStr;

/// They order as the events do. The default comes before every event.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Cursor {
    pub entry: u64,
    pub event: u32,
    /// For a delta, the bytes of its output up to its end; `entry` and `event` are then where the output opened.
    pub offset: usize,
}

impl Cursor {
    /// The `entry` of events that are not in the journal: the end of a run that never started, or was cleared.
    pub const BEYOND: u64 = u64::MAX;

    pub fn at(entry: u64, event: u32) -> Self {
        Self { entry, event, offset: 0 }
    }
}

impl fmt::Display for Cursor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.entry {
            Self::BEYOND => write!(f, "end.{}.{}", self.event, self.offset),
            entry => write!(f, "{entry}.{}.{}", self.event, self.offset),
        }
    }
}

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[error("that is not the id of an event of this run")]
pub struct InvalidCursor;

impl FromStr for Cursor {
    type Err = InvalidCursor;

    fn from_str(id: &str) -> Result<Self, InvalidCursor> {
        let parse = || {
            let (entry, rest) = id.split_once('.')?;
            let (event, offset) = rest.split_once('.')?;
            let entry = if entry == "end" { Self::BEYOND } else { entry.parse().ok()? };
            Some(Self { entry, event: event.parse().ok()?, offset: offset.parse().ok()? })
        };
        if id.is_empty() { Ok(Self::default()) } else { parse().ok_or(InvalidCursor) }
    }
}
