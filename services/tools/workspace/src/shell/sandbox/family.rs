//! A command and all its descendants. As their subreaper we adopt every orphan, so none can slip away.

use std::{
    fs, io,
    path::{Path, PathBuf},
    process::Command,
    thread,
    time::Duration,
};

use nix::{
    errno::Errno,
    sys::{
        prctl,
        signal::{Signal, kill, killpg},
        wait::{WaitPidFlag, WaitStatus, waitpid},
    },
    unistd::{Pid, getpgid, getpgrp},
};

pub(super) fn check() -> io::Result<()> {
    let missing = |_| io::Error::other("the sandbox needs /proc, from a kernel with CONFIG_PROC_CHILDREN");
    fs::read("/proc/thread-self/children").map(drop).map_err(missing)
}

/// At least as many as our user has, even in other containers.
pub(super) fn tasks_on_machine() -> io::Result<u64> {
    let load = fs::read_to_string("/proc/loadavg")?;
    let tasks = load.split_once('/').and_then(|(_, rest)| rest.split(' ').next()?.parse().ok());
    tasks.ok_or_else(|| io::Error::other("/proc/loadavg has no count of tasks"))
}

/// Dropping it ends them all, and returns when they are gone.
pub(super) struct Family {
    shell: Pid,
    exit_code: Option<i32>,
}

#[derive(Default)]
pub(super) struct Usage {
    pub(super) tasks: u32,
    pub(super) memory_kib: u64,
}

impl Family {
    pub(super) fn start(mut command: Command) -> io::Result<Self> {
        prctl::set_child_subreaper(true)?;
        let shell = Pid::from_raw(command.spawn()?.id().cast_signed());
        Ok(Self { shell, exit_code: None })
    }

    pub(super) fn exit_code(&mut self) -> Option<i32> {
        self.reap();
        self.exit_code
    }

    /// Counts no further than just past `max_tasks`.
    pub(super) fn usage(&self, max_tasks: u32) -> Usage {
        let mut usage = Usage::default();
        let mut waiting = our_children();
        while let Some(process) = waiting.pop().filter(|_| usage.tasks <= max_tasks) {
            let tasks = tasks(process);
            usage.tasks += tasks.len() as u32;
            // Threads share their memory, but one that has ended shows none.
            usage.memory_kib += tasks.iter().find_map(|task| memory_kib(task)).unwrap_or(0);
            waiting.extend(tasks.iter().flat_map(|task| children(task)));
        }
        usage
    }

    /// Collects the children that have ended, and says whether any is left.
    fn reap(&mut self) -> bool {
        loop {
            let (process, code) = match waitpid(None, Some(WaitPidFlag::WNOHANG | WaitPidFlag::__WALL)) {
                Ok(WaitStatus::Exited(process, code)) => (process, code),
                Ok(WaitStatus::Signaled(process, signal, _)) => (process, 128 + signal as i32),
                // nix collects a child that a real-time signal ended, but cannot name either.
                Err(Errno::EINVAL) if kill(self.shell, None).is_err() => (self.shell, 128 + libc::SIGRTMIN()),
                Err(Errno::ECHILD) => return false,
                _ => return true,
            };
            if process == self.shell {
                self.exit_code.get_or_insert(code);
            }
        }
    }
}

impl Drop for Family {
    /// Only our own children are named, since their ids cannot be reused before we collect them. Theirs then become ours.
    fn drop(&mut self) {
        while self.reap() {
            for child in our_children() {
                // A group dies at one stroke, however fast it forks. The command has its own session, so its groups
                // hold nobody else.
                if let Some(group) = getpgid(Some(child)).ok().filter(|group| group.as_raw() > 1 && *group != getpgrp())
                {
                    _ = killpg(group, Signal::SIGKILL);
                }
                _ = kill(child, Signal::SIGKILL);
            }
            thread::sleep(Duration::from_millis(1));
        }
    }
}

fn our_children() -> Vec<Pid> {
    tasks("self").iter().flat_map(|task| children(task)).collect()
}

fn tasks(process: impl std::fmt::Display) -> Vec<PathBuf> {
    fs::read_dir(format!("/proc/{process}/task")).into_iter().flatten().flatten().map(|task| task.path()).collect()
}

fn children(task: &Path) -> Vec<Pid> {
    let list = fs::read_to_string(task.join("children")).unwrap_or_default();
    list.split_whitespace().filter_map(|id| id.parse().ok()).map(Pid::from_raw).collect()
}

/// What the kernel cannot take back by dropping a cache.
fn memory_kib(task: &Path) -> Option<u64> {
    // A process chooses its own name, which need not be UTF-8.
    let status = fs::read(task.join("status")).ok()?;
    let status = String::from_utf8_lossy(&status);
    let amounts = status.lines().filter_map(|line| match line.split_once(':')? {
        ("RssAnon" | "RssShmem" | "VmSwap", amount) => amount.split_whitespace().next()?.parse::<u64>().ok(),
        _ => None,
    });
    amounts.reduce(|sum, amount| sum + amount)
}
