//! Threads, journals, leases and resources, on Postgres or SQLite.
