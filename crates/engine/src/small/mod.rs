//! What is done differently for a small model. It is asked little, can choose only among safe replies, and never words
//! a result.
//!
//! It chooses a tool or a saying (`plan`, `choices`). If the tool is a database's, it writes the query in a request of
//! its own (`query`). Code then reports what came back (`report`).

mod choices;
mod database;
mod director;
mod examples;
mod plan;
mod query;
mod report;

pub(crate) use choices::{is_confined, native_reply_schema};
pub(crate) use database::Small;
pub(crate) use director::{Reading, read, take_saying, work};
pub(crate) use report::{queries, report};
