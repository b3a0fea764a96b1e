//! Owns threads, runs their graphs and keeps the journal.
