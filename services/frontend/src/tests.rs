//! The frontend over real HTTP and gRPC, against runtimes that each test scripts.

mod errands;
mod failover;
mod fixture;
mod oversight;
mod requests;
mod slow_bodies;
mod streams;
