//! `cogwheel tools workspace` as a process, and as an agent's tool server. Its crate tests each limit of the sandbox.
#![cfg(target_os = "linux")]

use std::fs;
use std::path::Path;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::cluster::{Cluster, Setup, token};
use crate::harness::dev::command_in;
use crate::harness::model::Model;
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

#[tokio::test]
async fn threads_of_one_name_have_a_folder_each() {
    let root = TempDir::new().unwrap();
    let cluster = coder(&root, &["--per-thread"]).await;
    let (alice, bob) = (cluster.api_as(token::ALICE), cluster.api_as(token::BOB));
    let another_alice = cluster.api_as(token::APP).with_header("x-cogwheel-user", "alice");
    for (api, visits) in [(&alice, 1), (&bob, 1), (&another_alice, 1), (&alice, 2)] {
        let run = api.send_to("coder", "Count.").await;
        cluster.model.request().await.call("files__shell_command", json!({"command": "echo >> visits; wc -l visits"}));
        cluster.model.request().await.answer("Counted.");
        let events = api.events(&run).await;
        assert_eq!(events.named("tool_result").last().unwrap()["content"], format!("Exit code: 0\n{visits} visits\n"));
    }
}

#[tokio::test]
async fn the_coding_example_follows_its_repositorys_instructions() {
    let (model, folder, project) = (Model::start().await, TempDir::new().unwrap(), TempDir::new().unwrap());
    let example = include_str!("../../examples/coding/agent.yaml");
    let scripted = example.replace("model: MODEL", &format!("model: scripted\n  baseUrl: {}", model.base_url()));
    fs::write(folder.path().join("agent.yaml"), scripted).unwrap();
    fs::write(project.path().join("AGENTS.md"), "Indent with tabs.").unwrap();
    fs::write(project.path().join("SKILL.md"), "---\nname: ship\ndescription: Cuts a release\n---\nTag it.").unwrap();
    let mut command = command_in(&folder, &["-f", "agent.yaml"]);
    command.env("PROJECT", project.path()).env("OPENAI_API_KEY", "key-of-this-test");
    let dev = Service::start("dev", command).await;

    let run = dev.api.send("Release it.").await;
    let request = model.request().await;
    let prompt = request.prompt();
    let places = ["careful programmer", "Indent with tabs.", "# Environment", "ship: Cuts a release", "Release it."]
        .map(|part| prompt.find(part).unwrap_or_else(|| panic!("no {part:?} in {prompt}")));
    assert!(places.is_sorted() && !prompt.contains("Tag it."), "{prompt}");
    assert!(!request.body["tools"].to_string().contains("read_instructions"));
    request.call_all(&[
        ("workspace__load_skill", json!({"name": "ship"})),
        ("workspace__shell_command", json!({"command": "env; cat AGENTS.md"})),
    ]);

    let request = model.request().await;
    let prompt = request.prompt();
    assert!(prompt.contains("Tag it.") && prompt.contains("Exit code: 0"), "{prompt}");
    assert!(!prompt.contains("key-of-this-test") && !prompt.contains("COGWHEEL_ROOT"), "{prompt}");
    request.answer("Released.");
    assert_eq!(dev.api.response(&run).await, "Released.");
}
