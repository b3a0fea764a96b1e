//! `shell_command`. Each command has a supervisor: a process of ours that confines it, watches its limits, and ends
//! all that it started. The supervisor does so as well when its socket to us closes, even if we were killed.

mod job;
mod output;
mod policy;
#[cfg(all(target_os = "linux", target_pointer_width = "64"))]
mod sandbox;
#[cfg(not(all(target_os = "linux", target_pointer_width = "64")))]
mod sandbox {
    pub(super) fn check() -> Result<(), String> {
        Err("the sandbox needs 64-bit Linux".to_owned())
    }

    pub fn supervise() -> std::io::Result<()> {
        check().map_err(std::io::Error::other)
    }
}

use std::{
    io,
    os::fd::OwnedFd,
    path::{Path, PathBuf},
    process::Stdio,
    time::Duration,
};

use rmcp::model::{CallToolResult, ContentBlock};
pub use sandbox::supervise;
use serde::Deserialize;
use tokio::{
    io::{AsyncReadExt, AsyncWriteExt},
    net::UnixStream,
    process::Command,
    sync::Semaphore,
    time::timeout,
};

use self::{
    job::{Ending, Job, Policy},
    output::Output,
    policy::overlap,
};
use crate::{
    Config, Error, Outcome,
    folder::{Folder, Root, or_dot},
};

/// Linux takes no argument over 128 KiB.
const MAX_COMMAND_BYTES: usize = 100_000;
const MAX_WRITE_PATHS: usize = 16;
/// How long a supervisor may take, past the command's time, to start and to clear up.
const SUPERVISOR_GRACE: Duration = Duration::from_secs(60);

/// The arguments with which this program runs [`supervise`].
#[derive(Clone, Copy)]
pub(crate) struct Supervisor {
    pub(crate) args: &'static [&'static str],
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ShellCommand {
    command: String,
    workdir: Option<String>,
    timeout_seconds: Option<f64>,
    write_paths: Option<Vec<PathBuf>>,
}

pub(crate) struct Shell {
    supervisor: Supervisor,
    policy: Policy,
    /// Why no command can run on this machine.
    refusal: Option<String>,
    /// What no approval opens.
    private: Vec<PathBuf>,
    default_timeout: Duration,
    max_timeout: Duration,
    max_output: usize,
    running: Semaphore,
}

impl Shell {
    pub(crate) fn new(config: &Config, root: &Root, supervisor: Supervisor) -> Result<Self, Error> {
        if config.allow_network && config.host.listen.is_some() && config.host.token.is_none() {
            let reason = "with --allow-network a command could call this server as any thread. Set COGWHEEL_TOKEN";
            return Err(Error(reason.to_owned()));
        }
        let policy = Policy::new(config, root)?;
        let no_shell = || (!policy.shell.exists()).then(|| "there is no /bin/sh; use the workspace image".to_owned());
        let refusal = sandbox::check().err().or_else(no_shell);
        if let Some(reason) = &refusal {
            tracing::warn!("shell_command will refuse to run: {reason}");
        }
        let threads = root.per_thread.then(|| root.path.clone());
        Ok(Self {
            supervisor,
            policy,
            refusal,
            private: ["/proc", "/sys", "/dev"].map(PathBuf::from).into_iter().chain(threads).collect(),
            default_timeout: config.command_timeout,
            max_timeout: config.max_command_timeout.max(config.command_timeout),
            max_output: config.max_output as usize,
            running: Semaphore::new(config.max_commands as usize),
        })
    }

    pub(crate) fn has_network(&self) -> bool {
        self.policy.network
    }

    pub(crate) fn describe_timeout(&self) -> String {
        format!("{} by default, at most {}", self.default_timeout.as_secs_f64(), self.max_timeout.as_secs_f64())
    }

    pub(crate) fn describe(&self) -> String {
        if let Some(reason) = &self.refusal {
            return format!("shell_command cannot run here: {reason}.");
        }
        format!(
            "Commands run in {}, {} the network. They write only in the workspace and in $TMPDIR. \
             When a command ends, $TMPDIR is emptied and all that it started is stopped.",
            self.policy.shell.display(),
            if self.policy.network { "with" } else { "without" },
        )
    }

    /// Dropping the future ends the command.
    pub(crate) async fn run(
        &self,
        call: ShellCommand,
        folder: &Folder,
        approver: Option<&str>,
    ) -> Outcome<CallToolResult> {
        let not_run = |reason: String| format!("The command was not run: {reason}.");
        let job = self.job(call, folder, approver).map_err(not_run)?;
        let turn = timeout(job.timeout, self.running.acquire()).await;
        let _turn = turn.map_err(|_| not_run("too many others are running; try again later".to_owned()))?;

        let mut output = Output::new(self.max_output);
        let ending = timeout(job.timeout + SUPERVISOR_GRACE, self.supervised(&job, &mut output)).await;
        let ending = ending.unwrap_or_else(|elapsed| Err(elapsed.into()));
        let ending = ending.map_err(|error| format!("The sandbox failed, and the command may have run: {error}."))?;

        let Policy { memory_mib, processes, .. } = self.policy;
        let headline = match &ending {
            Ending::Exited(code) => format!("Exit code: {code}"),
            Ending::OutOfTime => format!("Stopped: it timed out after {} s.", job.timeout.as_secs_f64()),
            Ending::OutOfMemory => format!("Stopped: it used more than {memory_mib} MiB of memory."),
            Ending::TooManyProcesses => format!("Stopped: it had more than {processes} processes and threads."),
            Ending::Cancelled => "Stopped: it was cancelled.".to_owned(),
            Ending::NotStarted(reason) => return Err(not_run(reason.clone())),
        };
        // Only as text: a model is shown structured content too, and would read the output twice.
        let content = vec![ContentBlock::text(format!("{headline}\n{}", output.into_text()))];
        let succeeded = matches!(ending, Ending::Exited(0));
        Ok(if succeeded { CallToolResult::success(content) } else { CallToolResult::error(content) })
    }

    fn job(&self, call: ShellCommand, folder: &Folder, approver: Option<&str>) -> Outcome<Job> {
        if let Some(reason) = &self.refusal {
            return Err(reason.clone());
        }
        if call.command.trim().is_empty() || call.command.len() > MAX_COMMAND_BYTES || call.command.contains('\0') {
            return Err(format!("\"command\" must have 1 to {MAX_COMMAND_BYTES} bytes, and no NUL"));
        }
        let timeout = call.timeout_seconds.map_or(Ok(self.default_timeout), Duration::try_from_secs_f64).ok();
        let timeout =
            timeout.filter(|timeout| !timeout.is_zero() && *timeout <= self.max_timeout).ok_or_else(|| {
                format!("\"timeout_seconds\" must be over 0 and at most {}", self.max_timeout.as_secs_f64())
            })?;
        let workdir = folder.resolve(call.workdir.as_deref().unwrap_or(".")).ok();
        let workdir = workdir.filter(|path| folder.dir.is_dir(or_dot(path)));
        let workdir = folder.path.join(workdir.ok_or("\"workdir\" must be a folder in the workspace")?);

        let mut writable = call.write_paths.unwrap_or_default();
        if !writable.is_empty() {
            let approver = approver.ok_or("\"write_paths\" needs a person's approval, and this call has none")?;
            if writable.len() > MAX_WRITE_PATHS {
                return Err(format!("\"write_paths\" takes at most {MAX_WRITE_PATHS} paths"));
            }
            writable.iter().try_for_each(|path| self.check_write_path(path))?;
            tracing::info!(paths = ?writable, ?approver, "a command may write outside the workspace");
        }
        writable.push(folder.path.clone());
        Ok(Job { command: call.command, workdir, writable, timeout, policy: self.policy.clone() })
    }

    /// What a person approved must be what is opened, so a link cannot stand in for it.
    fn check_write_path(&self, path: &Path) -> Outcome<()> {
        if !path.is_absolute() {
            return Err(format!("the write path {path:?} must be absolute"));
        }
        if self.private.iter().any(|private| overlap(private, path)) {
            return Err(format!("the write path {path:?} would open the system's or other threads' files"));
        }
        match path.canonicalize() {
            Ok(real) if real == path => Ok(()),
            Ok(real) => Err(format!("the write path {path:?} leads to {real:?}; ask for that")),
            Err(error) => Err(format!("the write path {path:?} must exist ({error}); ask for its folder")),
        }
    }

    async fn supervised(&self, job: &Job, output: &mut Output) -> io::Result<Ending> {
        let (mut control, theirs) = UnixStream::pair()?;
        // This name still works after an upgrade has replaced our file. In a process group of its own, the supervisor
        // outlives a signal to ours, and clears up.
        let mut supervisor = Command::new("/proc/self/exe")
            .arg0("cogwheel")
            .args(self.supervisor.args)
            .env_clear()
            .stdin(OwnedFd::from(theirs.into_std()?))
            .stdout(Stdio::null())
            .stderr(Stdio::piped())
            .process_group(0)
            .spawn()?;
        control.write_all((serde_json::to_string(job)? + "\n").as_bytes()).await?;

        output.read(supervisor.stderr.take().ok_or(io::ErrorKind::BrokenPipe)?).await;
        let mut report = String::new();
        control.read_to_string(&mut report).await?;
        let status = supervisor.wait().await?;
        serde_json::from_str(&report).map_err(|_| io::Error::other(format!("its supervisor ended with {status}")))
    }
}
