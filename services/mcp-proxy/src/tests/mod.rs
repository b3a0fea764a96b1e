//! The whole proxy in one process, between a scripted runtime and tool servers on loopback.

mod agent_tools;
mod endpoint;
mod http_servers;
mod link;
mod programs;
mod rig;
mod tool_server;
