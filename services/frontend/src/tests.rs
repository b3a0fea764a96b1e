//! The frontend over real HTTP and gRPC, against runtimes that each test scripts.

mod failover;
mod fixture;
mod requests;
mod streams;
