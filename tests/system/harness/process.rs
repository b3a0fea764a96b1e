//! Child processes. None inherits the environment, and none outlives its test.

use std::ffi::OsStr;
use std::os::unix::fs::MetadataExt;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::Duration;

use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::wait::{WaitPidFlag, WaitStatus, waitpid};
use nix::unistd::Pid;
use serde_json::Value;
use tempfile::{NamedTempFile, TempDir};
use tokio::io::AsyncWriteExt;

use super::release::Release;
use super::wait;

const LOG_LINES_SHOWN: usize = 40;
const ROOT: u32 = 0;
const NOBODY: u32 = 65534;

/// A command whose environment holds `PATH` and nothing else.
pub(crate) fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", setting("PATH")).stdin(Stdio::null()).process_group(0);
    #[cfg(target_os = "linux")]
    die_with_this_thread(&mut command);
    command
}

/// The binary under test: this build, unless `TEST_COGWHEEL` names another, such as one from a release archive.
pub(crate) fn binary() -> String {
    std::env::var("TEST_COGWHEEL").unwrap_or_else(|_| env!("CARGO_BIN_EXE_cogwheel").to_owned())
}

pub(crate) fn cogwheel(args: &[&str]) -> Command {
    let mut command = command(binary());
    command.args(args);
    command
}

/// A variable that `tests/run` sets.
pub(crate) fn setting(name: &str) -> String {
    std::env::var(name).unwrap_or_else(|_| panic!("{name} is not set: run the tests through tests/run"))
}

/// Covers what `Drop` cannot: a test binary that is itself killed.
#[cfg(target_os = "linux")]
#[expect(unsafe_code)]
fn die_with_this_thread(command: &mut Command) {
    // SAFETY: the closure makes one system call, and neither allocates nor locks.
    unsafe { command.pre_exec(|| Ok(nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?)) };
}

/// A directory for a server that refuses to run as root.
pub(crate) struct Unprivileged(TempDir);

impl Unprivileged {
    pub(crate) fn new() -> Self {
        let home = tempfile::tempdir_in("/tmp").unwrap();
        if owner_of(&home) == ROOT {
            std::os::unix::fs::chown(&home, Some(NOBODY), Some(NOBODY)).unwrap();
        }
        Self(home)
    }

    pub(crate) fn path(&self) -> &Path {
        self.0.path()
    }

    /// A command that runs in this directory, as its owner.
    pub(crate) fn command(&self, program: &str) -> Command {
        let mut command = command(program);
        command.current_dir(self.path());
        if owner_of(&self.0) == NOBODY {
            command.uid(NOBODY).gid(NOBODY);
        }
        command
    }
}

fn owner_of(folder: &TempDir) -> u32 {
    folder.path().metadata().unwrap().uid()
}

/// A long-running child. Its log is shown if the test fails, and a panic in it fails the test.
pub(crate) struct Process {
    name: String,
    command: Command,
    child: Child,
    log: NamedTempFile,
}

fn write_to(log: &NamedTempFile, command: &mut Command) {
    command.stdout(log.as_file().try_clone().unwrap()).stderr(log.as_file().try_clone().unwrap());
}

impl Process {
    pub(crate) fn start(name: &str, mut command: Command) -> Self {
        let log = tempfile::Builder::new().append(true).tempfile().unwrap();
        write_to(&log, &mut command);
        let child = command.spawn().unwrap_or_else(|error| panic!("cannot start {name}: {error}"));
        Self { name: name.to_owned(), command, child, log }
    }

    /// Starts it again after it has exited, with the same command.
    pub(crate) fn respawn(&mut self) {
        assert!(!self.is_running(), "{} is still running", self.name);
        self.child = self.command.spawn().unwrap();
    }

    /// From its next start on.
    pub(crate) fn switch_to(&mut self, release: Release) {
        self.command = release.version_of(&self.command);
        write_to(&self.log, &mut self.command);
    }

    /// Changes what the next start gets.
    pub(crate) fn command_mut(&mut self) -> &mut Command {
        &mut self.command
    }

    pub(crate) fn signal(&self, signal: Signal) {
        kill(self.pid(), signal).unwrap();
    }

    pub(crate) fn id(&self) -> u32 {
        self.child.id()
    }

    fn pid(&self) -> Pid {
        Pid::from_raw(self.id().try_into().unwrap())
    }

    /// A crash: SIGKILL.
    pub(crate) fn kill(&mut self) {
        assert!(self.is_running(), "{} has exited by itself", self.name);
        self.stop_with(Signal::SIGKILL);
    }

    /// Blocks until it is gone, so `signal` must be one that ends it promptly.
    pub(crate) fn stop_with(&mut self, signal: Signal) {
        if self.is_running() {
            self.signal(signal);
            self.child.wait().unwrap();
        }
    }

    /// Blocks until it has stopped. On a busy machine its threads run on for a while after the signal.
    pub(crate) fn freeze(&self) {
        self.signal(Signal::SIGSTOP);
        let status = waitpid(self.pid(), Some(WaitPidFlag::WUNTRACED)).unwrap();
        assert!(matches!(status, WaitStatus::Stopped(..)), "{} has exited by itself", self.name);
    }

    pub(crate) fn thaw(&self) {
        self.signal(Signal::SIGCONT);
    }

    /// Asks it to drain: SIGTERM.
    pub(crate) fn terminate(&self) {
        self.signal(Signal::SIGTERM);
    }

    pub(crate) fn is_running(&mut self) -> bool {
        self.child.try_wait().unwrap().is_none()
    }

    pub(crate) async fn exited(&mut self) -> ExitStatus {
        wait::find(&format!("{} to exit", self.name), async || self.child.try_wait().unwrap()).await
    }

    /// Waits until `ready` holds, and fails at once if the process exits instead.
    pub(crate) async fn until(&mut self, mut ready: impl AsyncFnMut() -> bool) {
        wait::until(&format!("{} to be ready", self.name), async || {
            assert!(self.is_running(), "{} exited", self.name);
            ready().await
        })
        .await;
    }

    /// Everything that it has printed, in all of its lives.
    pub(crate) fn log(&self) -> String {
        String::from_utf8_lossy(&std::fs::read(&self.log).unwrap()).into_owned()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        // Once a child has been reaped, its id may be somebody else's.
        if self.is_running() {
            _ = killpg(self.pid(), Signal::SIGKILL);
            _ = self.child.wait();
        }
        let log = self.log();
        if std::thread::panicking() {
            let lines: Vec<_> = log.lines().collect();
            eprintln!("---- {} ----", self.name);
            for line in &lines[lines.len().saturating_sub(LOG_LINES_SHOWN)..] {
                eprintln!("{line:.400}");
            }
        } else {
            assert!(!log.contains("panicked at"), "{} panicked:\n{log}", self.name);
        }
    }
}

/// What a command that ran to its end left behind.
#[derive(Debug)]
pub(crate) struct Output {
    pub(crate) status: ExitStatus,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl Output {
    /// Its standard output, given that it succeeded.
    #[track_caller]
    pub(crate) fn success(&self) -> &str {
        assert!(self.status.success(), "{self:#?}");
        &self.stdout
    }

    #[track_caller]
    pub(crate) fn json(&self) -> Value {
        serde_json::from_str(self.success()).unwrap_or_else(|error| panic!("{error}: {self:#?}"))
    }

    /// Its complaint, given that it failed in an orderly way.
    #[track_caller]
    pub(crate) fn failure(&self) -> &str {
        assert!(self.status.code().is_some_and(|code| code != 0), "{self:#?}");
        assert!(!self.stderr.contains("panicked at"), "{self:#?}");
        &self.stderr
    }
}

pub(crate) async fn run(command: Command) -> Output {
    run_with_input(command, "").await
}

pub(crate) async fn run_with_input(command: Command, input: &str) -> Output {
    wait::expect(&format!("{command:?}"), output_of(command, input)).await
}

/// For a command that may have to download the built-in model, and then runs it.
pub(crate) async fn run_patiently(command: Command) -> Output {
    let what = command.get_program().display().to_string();
    wait::expect_within(Duration::from_mins(20), &what, output_of(command, "")).await
}

async fn output_of(command: Command, input: &str) -> Output {
    let mut command = tokio::process::Command::from(command);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).kill_on_drop(true);
    let mut child = command.spawn().unwrap();
    child.stdin.take().unwrap().write_all(input.as_bytes()).await.unwrap();
    let output = child.wait_with_output().await.unwrap();
    let text = |bytes| String::from_utf8(bytes).unwrap();
    Output { status: output.status, stdout: text(output.stdout), stderr: text(output.stderr) }
}
