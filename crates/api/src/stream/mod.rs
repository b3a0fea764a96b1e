//! Turns a run's journal entries, and the text that its owner is streaming, into public events and a result.

mod conclusion;
mod cursor;
mod events;
mod projector;

pub use conclusion::Conclusion;
pub use cursor::{Cursor, InvalidCursor};
pub use projector::{Projected, Projector, TimelineView};
