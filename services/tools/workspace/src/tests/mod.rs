//! The tools are tested as a client meets them: over MCP, on real files and processes.

mod erasing;
mod files;
mod instructions;
mod patch;
#[cfg(target_os = "linux")]
mod sandbox;

use std::{
    fs,
    path::{Path, PathBuf},
};

use clap::{Args, FromArgMatches};
use rmcp::{
    RoleClient, ServiceExt,
    model::{CallToolRequestParams, MetaObject, RequestMetaObject, object},
    service::RunningService,
};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{Config, Error, Outcome, shell::Supervisor, tools::WorkspaceTools};

const SECRET: &str = "the crown jewels";

#[test]
#[ignore = "the other tests start this one, as a command's supervisor"]
fn supervisor() {
    crate::supervise().unwrap();
}

/// A server on `root`, beside a folder `outside` that has [`SECRET`] in the file `secret`.
struct Workspace {
    client: RunningService<RoleClient, ()>,
    root: PathBuf,
    outside: PathBuf,
    _scratch: TempDir,
}

fn tools(root: &Path, flags: &[&str]) -> Result<WorkspaceTools, Error> {
    let command = Config::augment_args(clap::Command::new("workspace")).mut_args(|flag| flag.env(None));
    let matches = command.get_matches_from([&["workspace", "--root", root.to_str().unwrap()], flags].concat());
    let supervisor = Supervisor { args: &["--ignored", "--exact", "tests::supervisor"] };
    WorkspaceTools::new(&Config::from_arg_matches(&matches).unwrap(), supervisor)
}

impl Workspace {
    async fn new(flags: &[&str]) -> Self {
        let scratch = TempDir::new().unwrap();
        let [root, outside] = ["root", "outside"].map(|name| scratch.path().canonicalize().unwrap().join(name));
        fs::create_dir(&outside).unwrap();
        fs::write(outside.join("secret"), SECRET).unwrap();

        let tools = tools(&root, &[&["--create-root"], flags].concat()).unwrap();
        let (ours, theirs) = tokio::io::duplex(1 << 16);
        tokio::spawn(async move { tools.serve(theirs).await.unwrap().waiting().await });
        Self { client: ().serve(ours).await.unwrap(), root, outside, _scratch: scratch }
    }

    async fn call(&self, tool: &'static str, arguments: Value) -> Outcome {
        self.call_with(json!({}), tool, arguments).await
    }

    async fn call_with(&self, meta: Value, tool: &'static str, arguments: Value) -> Outcome {
        let mut request = CallToolRequestParams::new(tool).with_arguments(object(arguments));
        request.meta = Some(RequestMetaObject(MetaObject(object(meta))));
        let result = self.client.call_tool(request).await.unwrap();
        let text = result.content[0].as_text().unwrap().text.clone();
        if result.is_error == Some(true) { Err(text) } else { Ok(text) }
    }

    fn put(&self, path: &str, content: impl AsRef<[u8]>) {
        let path = self.root.join(path);
        fs::create_dir_all(path.parent().unwrap()).unwrap();
        fs::write(path, content).unwrap();
    }

    fn get(&self, path: &str) -> String {
        fs::read_to_string(self.root.join(path)).unwrap()
    }

    /// How many threads have a folder, each of which has its record.
    fn folders(&self) -> usize {
        let folders = fs::read_dir(&self.root).unwrap().count() - 1;
        assert_eq!(fs::read_dir(self.root.join(crate::folder::OWNERS)).unwrap().count(), folders);
        folders
    }

    async fn tree(&self) -> String {
        self.call("list_dir", json!({"depth": 9})).await.unwrap()
    }

    fn assert_outside_is_untouched(&self) {
        assert_eq!(fs::read_to_string(self.outside.join("secret")).unwrap(), SECRET);
        assert_eq!(fs::read_dir(&self.outside).unwrap().count(), 1);
    }
}

#[track_caller]
fn assert_fails(outcome: Outcome, words: &str) {
    let error = outcome.expect_err(words);
    assert!(error.contains(words) && !error.contains(SECRET), "{words:?} is not in: {error}");
}

fn utf16(text: &str, unit: fn(u16) -> [u8; 2]) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(unit).collect()
}

#[tokio::test]
async fn the_listing_says_what_only_reads_and_what_needs_a_person() {
    let tools = Workspace::new(&[]).await.client.peer().list_tools(None).await.unwrap().tools;
    let writing = tools.iter().filter(|tool| tool.annotations.as_ref().unwrap().read_only_hint != Some(true));
    assert_eq!(writing.map(|tool| &*tool.name).collect::<Vec<_>>(), ["write_file", "apply_patch", "shell_command"]);
    let marked: Vec<_> = tools.iter().filter_map(|tool| Some((&tool.name, tool.meta.as_ref()?))).collect();
    let expected = json!([
        ["shell_command", {"cogwheel.dev/approval-args": ["write_paths"]}],
        ["read_instructions", {"cogwheel.dev/instructions": true}],
    ]);
    assert_eq!(json!(marked), expected);
}

#[test]
fn flags_that_cannot_work_are_refused_at_the_start() {
    let root = TempDir::new().unwrap();
    let refusal = |root: &Path, flags: &[&str]| tools(root, flags).err().unwrap().0;
    assert!(refusal(&root.path().join("missing"), &[]).contains("--create-root"));
    assert!(refusal(root.path(), &["--pass-env", "NEVER_SET"]).contains("--pass-env NEVER_SET"));
    assert!(refusal(root.path(), &["--per-thread", "--allow-read", "/"]).contains("other threads' files"));
    assert!(refusal(root.path(), &["--allow-network", "--listen", "127.0.0.1:0"]).contains("COGWHEEL_TOKEN"));
}
