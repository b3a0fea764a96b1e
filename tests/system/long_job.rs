//! One run of 200 steps in a real git repository, with a small context, an approval and two killed runtimes.
#![cfg(target_os = "linux")]

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::harness::cluster::{Cluster, Setup};
use crate::harness::model::{Model, Request};
use crate::harness::process;
use crate::harness::resources::{model_spec, resource};
use crate::harness::wait;

const CONTEXT_TOKENS: usize = 8192;
/// Code and JSON take more tokens than prose, which has about four bytes in each.
const BYTES_PER_TOKEN: usize = 3;
/// Each is read, patched and tested. With a commit and a release, that makes 200 steps.
const PARTS: usize = 66;
const PROMPT: &str = "You repair shell functions.";
const GUIDE: &str = "Run ./check after every change.";
const TASK: &str = "Make every part double its argument, and publish the result.";

const CHECK: &str = r#"failed=0
for part in parts/*; do . "./$part"; double 21; [ "$result" = 42 ] || failed=$((failed + 1)); done
echo "$failed parts fail"; [ $failed = 0 ]
"#;

struct Job {
    cluster: Cluster,
    repository: PathBuf,
    /// The commands that were asked for. Each writes its name in the repository's `ledger` when it runs.
    commands: Vec<String>,
    summaries: usize,
}

impl Job {
    /// The agent's next request. Those for a summary are answered on the way.
    async fn turn(&mut self) -> Request {
        loop {
            let request = self.cluster.model.request().await;
            let bytes = request.body["messages"].to_string().len() + request.body["tools"].to_string().len();
            assert!(bytes / BYTES_PER_TOKEN <= CONTEXT_TOKENS, "the {} was sent {bytes} bytes", request.node());
            if request.node() == "compactor" {
                self.summaries += 1;
                request.reply_verbatim(&format!("Summary number {}: the repair goes well.", self.summaries));
                continue;
            }
            let prompt = request.prompt();
            let summary =
                if self.summaries > 0 { format!("Summary number {}:", self.summaries) } else { String::new() };
            for kept in [PROMPT, GUIDE, TASK, &summary] {
                assert!(prompt.contains(kept), "no {kept:?} in {prompt}");
            }
            return request;
        }
    }

    async fn step(&mut self, tool: &str, args: Value) {
        self.turn().await.call(&format!("workspace__{tool}"), args);
    }

    async fn shell(&mut self, name: &str, command: &str, write_paths: &[&Path]) {
        self.commands.push(name.to_owned());
        let command = format!("echo {name} >> ledger; {command}");
        self.step("shell_command", json!({"command": command, "timeout_seconds": 200, "write_paths": write_paths}))
            .await;
    }

    fn ledger(&self) -> Vec<String> {
        fs::read_to_string(self.repository.join("ledger")).unwrap().lines().map(str::to_owned).collect()
    }

    async fn kill_owner(&mut self) {
        let killed = self.cluster.kill_owner().await;
        self.cluster.runtimes[killed].start_again().await;
    }
}

async fn sh(folder: &Path, script: &str) -> String {
    let mut command = process::command("/bin/sh");
    command.args(["-ec", script]).current_dir(folder);
    process::run(command).await.success().to_owned()
}

async fn create_repository(path: &Path) {
    fs::create_dir_all(path.join("parts")).unwrap();
    for part in 1..=PARTS {
        let remarks = format!("# Part {part} is meant to double a number, but it does not.\n").repeat(12);
        fs::write(path.join(format!("parts/{part}")), remarks + "double() {\n  result=$(($1 + 2))\n}\n").unwrap();
    }
    for (name, content) in [("check", CHECK), ("AGENTS.md", GUIDE), (".gitignore", "ledger\ngate\n")] {
        fs::write(path.join(name), content).unwrap();
    }
    let identity = "git config user.name Test; git config user.email test@example.com";
    sh(path, &format!("chmod +x check; git init -q; {identity}; git add .; git commit -qm Begin")).await;
}

fn resources(model: &Model, repository: &Path) -> String {
    let mut small = model_spec(model);
    small["contextTokens"] = CONTEXT_TOKENS.into();
    let agent = json!({
        "model": "small", "graph": "tool-loop", "prompt": PROMPT, "toolServers": ["workspace"], "limits": {"rounds": 250},
    });
    let workspace = json!({"builtin": "workspace", "args": ["--root", repository]});
    [
        resource("Model", "small", small),
        resource("ToolServer", "workspace", workspace),
        resource("Agent", "coder", agent),
    ]
    .concat()
}

#[tokio::test]
async fn a_job_of_200_steps_comes_through_compaction_an_approval_and_two_kills() {
    let scratch = TempDir::new().unwrap();
    let [repository, releases] =
        ["repository", "releases"].map(|name| scratch.path().canonicalize().unwrap().join(name));
    create_repository(&repository).await;
    fs::create_dir(&releases).unwrap();
    let setup = Setup { runtimes: 2, proxy_flags: &["--allow-commands"], ..Setup::default() };
    let cluster = Cluster::with(setup).await;
    cluster.apply(&resources(&cluster.model, &repository)).await.success();
    let api = cluster.api.clone();
    let run = api.send_to("coder", TASK).await;
    let mut job = Job { cluster, repository: repository.clone(), commands: Vec::new(), summaries: 0 };

    for part in 1..=PARTS {
        job.step("read_file", json!({"path": format!("parts/{part}")})).await;
        if part == 20 {
            // The first runtime dies while the model is speaking.
            let mut unfinished = job.turn().await;
            unfinished.say("The fault is");
            job.kill_owner().await;
        }
        let hunk = "@@ double() {\n-  result=$(($1 + 2))\n+  result=$(($1 * 2))";
        let patch = format!("*** Begin Patch\n*** Update File: parts/{part}\n{hunk}\n*** End Patch");
        job.step("apply_patch", json!({"patch": patch})).await;

        let name = format!("check-{part}");
        if part == 45 {
            // The second dies while a command runs.
            job.shell(&name, "until [ -e gate ]; do sleep 0.05; done; ./check", &[]).await;
            wait::until("the command to start", async || job.ledger().contains(&name)).await;
            job.kill_owner().await;
            fs::write(repository.join("gate"), "").unwrap();
        } else {
            job.shell(&name, "./check", &[]).await;
        }
    }
    job.shell("commit", "git commit -qam 'Double the argument'", &[]).await;
    job.shell("publish", "git clone -q --no-local . ../releases/next", &[&releases]).await;

    let pending =
        wait::find("the run to wait for a person", async || api.result(&run).await["pending"].get(0).cloned()).await;
    assert_eq!(pending["args"]["write_paths"], json!([releases]));
    assert_eq!(job.ledger().last().unwrap(), "commit");
    api.post(&format!("/api/runs/{run}/decisions"), json!({"call_id": pending["call_id"], "decision": "approve"}))
        .await
        .json();
    job.turn().await.answer("Every part is repaired and published.");
    assert_eq!(api.response(&run).await, "Every part is repaired and published.");

    assert_eq!(
        sh(&releases.join("next"), "./check; git log --format=%s").await,
        "0 parts fail\nDouble the argument\nBegin\n"
    );
    assert_eq!(job.ledger(), job.commands);
    assert!(job.summaries > 1);
    let events = api.events(&run).await;
    events.only("approval_requested");
    let mut results = events.named("tool_result");
    assert_eq!(results.remove(0)["tool"], "workspace__read_instructions");
    assert_eq!(results.len(), 200);
    for (part, steps) in (1..=PARTS).zip(results.chunks(3)) {
        let expected =
            [format!("# Part {part} "), format!("Updated parts/{part}"), format!("\n{} parts fail", PARTS - part)];
        for (result, words) in steps.iter().zip(expected) {
            assert!(result["content"].as_str().unwrap().contains(&words), "no {words:?} in {result}");
        }
    }
}
