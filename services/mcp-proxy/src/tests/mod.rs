//! The whole proxy in one process, between a scripted runtime and tool servers on loopback.

mod agent_tools;
mod endpoint;
mod http_servers;
mod link;
mod meta;
mod oauth;
mod pass_through;
mod programs;
mod rig;
mod sessions;
mod talker;
mod tool_server;
mod wire;
