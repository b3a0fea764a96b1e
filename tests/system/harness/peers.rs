//! The scripts of `tests/mcp`, which run the official MCP clients and servers.

use std::process::{Command, Stdio};

use serde_json::{Value, json};
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader, Lines};
use tokio::process::{Child, ChildStdin, ChildStdout};

use super::net::Port;
use super::process::{Process, command, setting};
use super::wait;

/// A path under the folder that `tests/mcp/setup` installs.
pub(crate) fn installed(path: &str) -> String {
    format!("{}/{path}", setting("TEST_MCP"))
}

/// The command line of a TypeScript file.
pub(crate) fn script(name: &str) -> [String; 2] {
    [installed("node/bin/node"), installed(&format!("src/{name}"))]
}

pub(crate) fn typescript(name: &str, args: &[&str]) -> Command {
    let [node, script] = script(name);
    let mut node = command(node);
    node.arg(script).args(args);
    node
}

pub(crate) fn python_client(args: &[&str]) -> Command {
    let mut python = command(installed("python/bin/python"));
    python.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/mcp/client.py")).args(args);
    python
}

/// A server of `tests/mcp/fixture`.
pub(crate) async fn serve(name: &str, port: &Port) -> Process {
    let mut server = Process::start(name, typescript(&format!("fixture/{name}"), &[&port.number().to_string()]));
    server.until(async || port.is_open().await).await;
    server
}

/// A child that reads and writes lines of JSON.
pub(crate) struct Talker {
    pub(crate) name: String,
    input: ChildStdin,
    output: Lines<BufReader<ChildStdout>>,
    _child: Child,
}

impl Talker {
    pub(crate) fn start(name: &str, command: Command) -> Self {
        let mut command = tokio::process::Command::from(command);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).kill_on_drop(true).spawn().unwrap();
        let (input, output) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()).lines());
        Self { name: name.to_owned(), input, output, _child: child }
    }

    pub(crate) async fn begin_call(&mut self, tool: &str, args: Value) {
        let line = format!("{}\n", json!({"name": tool, "arguments": args}));
        self.input.write_all(line.as_bytes()).await.unwrap();
    }

    pub(crate) async fn line(&mut self) -> Value {
        let line = wait::expect(&format!("a line from {}", self.name), self.output.next_line()).await.unwrap();
        serde_json::from_str(&line.unwrap_or_else(|| panic!("{} has exited", self.name))).unwrap()
    }

    /// The structured content of the call that was begun, which must succeed.
    pub(crate) async fn success(&mut self) -> Value {
        let mut result = self.line().await;
        assert!(result["structuredContent"].is_object() && result["isError"] != true, "{}: {result}", self.name);
        result["structuredContent"].take()
    }

    pub(crate) async fn call(&mut self, tool: &str, args: Value) -> Value {
        self.begin_call(tool, args).await;
        self.success().await
    }
}
