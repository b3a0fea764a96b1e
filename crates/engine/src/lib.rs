//! Decides what a run does next, without any I/O.
