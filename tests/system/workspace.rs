//! `cogwheel tools workspace` as a process, and as an agent's tool server. Its crate tests each limit of the sandbox.
#![cfg(target_os = "linux")]

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::cluster::{Cluster, Setup};
use crate::harness::process::cogwheel;
use crate::harness::resources::resource;
use crate::harness::service::Service;
use crate::harness::wait;

/// A cluster whose agent `coder` has `builtin: workspace` on `root`.
async fn coder(root: &TempDir, flags: &[&str]) -> Cluster {
    let cluster = Cluster::with(Setup { proxy_flags: &["--allow-commands"], ..Setup::default() }).await;
    let server = json!({"builtin": "workspace", "args": flags, "env": {"COGWHEEL_ROOT": root.path()}});
    let agent = json!({"model": "main", "graph": "tool-loop", "toolServers": ["files"]});
    cluster.apply(&(resource("ToolServer", "files", server) + &resource("Agent", "coder", agent))).await.success();
    cluster
}

/// Leaves a process in a session of its own, and waits for it.
fn endless_command() -> Value {
    json!({"command": "setsid sleep 600 & echo $! > draft; mv draft id; wait", "timeout_seconds": 200})
}

/// That process's folder in `/proc`, once it runs.
async fn endless_process(root: &TempDir) -> String {
    let id = wait::find("the command to start", async || fs::read_to_string(root.path().join("id")).ok()).await;
    let process = format!("/proc/{}", id.trim());
    assert!(Path::new(&process).exists());
    process
}

#[tokio::test]
async fn killing_the_server_ends_its_commands() {
    let root = TempDir::new().unwrap();
    let mut server =
        Service::start("workspace", cogwheel(&["tools", "workspace", "--root", root.path().to_str().unwrap()])).await;
    let params = json!({"name": "shell_command", "arguments": endless_command()});
    let call = json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params});
    let client = server.api.with_header("accept", "application/json, text/event-stream");
    let mut call = Box::pin(client.post("/mcp", call));
    let process = tokio::select! {
        reply = &mut call => panic!("{reply:?}"),
        process = endless_process(&root) => process,
    };
    server.kill();
    wait::until("the command to end", async || !Path::new(&process).exists()).await;
}

#[tokio::test]
async fn cancelling_a_run_ends_its_command() {
    let root = TempDir::new().unwrap();
    let cluster = coder(&root, &[]).await;
    let run = cluster.api.send_to("coder", "Wait.").await;
    cluster.model.request().await.call("files__shell_command", endless_command());
    let process = endless_process(&root).await;
    cluster.api.cancel(&run).await;
    wait::until("the command to end", async || !Path::new(&process).exists()).await;
}
