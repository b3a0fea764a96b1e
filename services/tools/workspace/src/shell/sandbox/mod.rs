//! A command's supervisor. It needs no privileges, and stays outside the sandbox that it builds.

mod attributes;
mod family;
mod kernel;
mod paths;
mod syscalls;

use std::{
    fs::{self, Permissions},
    io::{self, BufRead, BufReader, Read},
    os::{
        fd::AsFd,
        unix::{fs::PermissionsExt, net::UnixStream},
    },
    path::Path,
    process::{Command, Stdio},
    sync::mpsc::{self, Receiver, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

use self::{family::Family, kernel::Confinement};
use super::job::{Ending, Job};

/// How often a command is measured. One that ends at once is noticed sooner.
const MEASURE_EVERY: Duration = Duration::from_millis(20);

/// Why no command can be confined on this machine.
pub(super) fn check() -> Result<(), String> {
    paths::check().and_then(|()| family::check()).and_then(|()| syscalls::check()).map_err(|error| error.to_string())
}

/// Runs one command. Standard input is a socket that brings the job and takes the report, and standard error takes the
/// command's output.
pub fn supervise() -> io::Result<()> {
    let control = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    control.set_nonblocking(false)?;
    let mut from_server = BufReader::new(control.try_clone()?);
    let mut line = String::new();
    from_server.read_line(&mut line)?;
    let job: Job = serde_json::from_str(&line)?;

    let (hang_up, hung_up) = mpsc::channel();
    thread::Builder::new().spawn(move || {
        _ = from_server.read(&mut [0]);
        _ = hang_up.send(());
    })?;
    let ending = run(&job, &hung_up).unwrap_or_else(|error| Ending::NotStarted(error.to_string()));
    Ok(serde_json::to_writer(control, &ending)?)
}

fn run(job: &Job, hung_up: &Receiver<()>) -> io::Result<Ending> {
    kernel::drop_capabilities()?;
    let mut builder = tempfile::Builder::new();
    let temporary = builder.prefix("cogwheel-").permissions(Permissions::from_mode(0o700));
    let temporary = temporary.tempdir_in(&job.policy.temporary)?;
    let ending = start(job, temporary.path()).map(|family| watch(family, job, hung_up));
    unlock(temporary.path());
    ending
}

fn start(job: &Job, temporary: &Path) -> io::Result<Family> {
    let policy = &job.policy;
    let writable: Vec<_> = job.writable.iter().cloned().chain([temporary.to_owned()]).collect();
    let confinement = Confinement {
        ruleset: paths::ruleset(&policy.readable, &writable)?,
        filters: syscalls::filters(policy.network, paths::confines_unix_sockets())?,
        // Between two measurements, this holds back a command that forks without end.
        max_user_tasks: family::tasks_on_machine()? + 2 * u64::from(policy.processes),
    };
    attributes::guard(writable)?;

    let mut command = Command::new(&policy.shell);
    command.args(["-c", "--", &job.command]).current_dir(&job.workdir);
    command.env_clear().env("HOME", temporary).env("TMPDIR", temporary).envs(&policy.env);
    command.stdin(Stdio::null()).stdout(io::stderr());
    confinement.apply_to(&mut command);
    Family::start(command)
}

fn watch(mut family: Family, job: &Job, hung_up: &Receiver<()>) -> Ending {
    let deadline = Instant::now() + job.timeout;
    let mut backoff = cogwheel_server::Backoff::new(Duration::from_millis(1), MEASURE_EVERY);
    loop {
        if hung_up.recv_timeout(backoff.next_pause()) != Err(RecvTimeoutError::Timeout) {
            return Ending::Cancelled;
        }
        if let Some(code) = family.exit_code() {
            return Ending::Exited(code);
        }
        let usage = family.usage(job.policy.processes);
        if usage.tasks > job.policy.processes {
            return Ending::TooManyProcesses;
        }
        if usage.memory_kib > u64::from(job.policy.memory_mib) << 10 {
            return Ending::OutOfMemory;
        }
        if Instant::now() >= deadline {
            return Ending::OutOfTime;
        }
    }
}

/// Some tools leave read-only folders, which could not be emptied.
fn unlock(temporary: &Path) {
    let mut folders = vec![temporary.to_owned()];
    while let Some(folder) = folders.pop() {
        _ = fs::set_permissions(&folder, Permissions::from_mode(0o700));
        let entries = fs::read_dir(folder).into_iter().flatten().flatten();
        folders.extend(
            entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())).map(|entry| entry.path()),
        );
    }
}
