//! One module for each command, and what several of them share.

pub(crate) mod apply;
pub(crate) mod ask;
pub(crate) mod cancel;
pub(crate) mod chat;
pub(crate) mod delete;
pub(crate) mod get;
pub(crate) mod init;
mod message;
mod noun;
pub(crate) mod result;
pub(crate) mod send;
pub(crate) mod serve;
pub(crate) mod view;
