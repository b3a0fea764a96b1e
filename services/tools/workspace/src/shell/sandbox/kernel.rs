//! The calls to the kernel that have no safe wrapper. All of the crate's `unsafe` is here.
#![expect(unsafe_code)]

use std::{
    io,
    os::{
        fd::{AsRawFd, FromRawFd, OwnedFd, RawFd},
        unix::process::CommandExt,
    },
    process::Command,
};

use landlock::{RulesetCreated, RulesetStatus};
use nix::{
    errno::Errno,
    sys::{
        prctl,
        resource::{Resource, getrlimit, setrlimit},
        signal::Signal,
    },
    unistd::setsid,
};
use seccompiler::BpfProgram;

/// Takes every capability from this thread and from all that it starts, for good. It matters if we run as root.
pub(super) fn drop_capabilities() -> io::Result<()> {
    const VERSION_3: u32 = 0x2008_0522;
    prctl::set_no_new_privs()?;
    let (mut header, no_capabilities) = ([VERSION_3, 0], [0_u32; 6]);
    // SAFETY: these are the layouts of version 3: a version and a thread, and twice three sets.
    Errno::result(unsafe { libc::syscall(libc::SYS_capset, header.as_mut_ptr(), no_capabilities.as_ptr()) })?;
    Ok(())
}

pub(super) struct Confinement {
    pub(super) ruleset: RulesetCreated,
    pub(super) filters: Vec<BpfProgram>,
    pub(super) max_user_tasks: u64,
}

impl Confinement {
    /// If any step fails, the command does not start.
    pub(super) fn apply_to(self, command: &mut Command) {
        let mut confinement = Some(self);
        // SAFETY: between fork and exec, `enter` only makes system calls. It neither allocates, frees nor locks.
        unsafe { command.pre_exec(move || confinement.take().ok_or(Errno::EINVAL)?.enter()) };
    }

    fn enter(self) -> io::Result<()> {
        let filters = self.filters.leak();
        setsid()?;
        prctl::set_pdeathsig(Signal::SIGKILL)?;
        let tasks = self.max_user_tasks.min(getrlimit(Resource::RLIMIT_NPROC)?.0);
        setrlimit(Resource::RLIMIT_NPROC, tasks, tasks)?;
        setrlimit(Resource::RLIMIT_CORE, 0, 0)?;
        // Whoever started the server may have left it open files.
        // SAFETY: it takes no pointer, and closes nothing before exec.
        Errno::result(unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) })?;

        if self.ruleset.restrict_self().map_err(|_| Errno::last())?.ruleset == RulesetStatus::NotEnforced {
            return Err(Errno::ENOSYS.into());
        }
        filters.iter().try_for_each(|filter| seccompiler::apply_filter(filter).map_err(|_| Errno::last().into()))
    }
}

/// Where system calls wait for our answer.
pub(super) struct Listener(OwnedFd);

impl Listener {
    /// From now on, `calls` come to the listener when this thread makes them, or anything that it starts.
    pub(super) fn divert(calls: &[i64]) -> io::Result<Self> {
        /// On x86-64 each call has a second number with this bit, by which it would pass every filter.
        const X32: u32 = 0x4000_0000;
        let step = |code: u32, k, skip_unless| libc::sock_filter { code: code as u16, jt: 0, jf: skip_unless, k };
        let when = |comparison, number, verdict| {
            [step(libc::BPF_JMP | comparison, number, 1), step(libc::BPF_RET, verdict, 0)]
        };

        let mut steps = vec![step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0)];
        steps.extend(when(libc::BPF_JGE, X32, libc::SECCOMP_RET_ERRNO | libc::ENOSYS.cast_unsigned()));
        steps.extend(calls.iter().flat_map(|call| when(libc::BPF_JEQ, *call as u32, libc::SECCOMP_RET_USER_NOTIF)));
        steps.push(step(libc::BPF_RET, libc::SECCOMP_RET_ALLOW, 0));

        let program = libc::sock_fprog { len: steps.len() as u16, filter: steps.as_mut_ptr() };
        // With the second flag, a signal does not interrupt a call that we have begun to answer.
        let flags = libc::SECCOMP_FILTER_FLAG_NEW_LISTENER | libc::SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV;
        // SAFETY: `program` and its steps outlive the call, which gives a new descriptor that nothing else owns.
        unsafe {
            let listener = libc::syscall(libc::SYS_seccomp, libc::SECCOMP_SET_MODE_FILTER, flags, &raw const program);
            Ok(Self(OwnedFd::from_raw_fd(Errno::result(listener)? as RawFd)))
        }
    }

    pub(super) fn receive(&self) -> Result<libc::seccomp_notif, Errno> {
        let data = libc::seccomp_data { nr: 0, arch: 0, instruction_pointer: 0, args: [0; 6] };
        let mut call = libc::seccomp_notif { id: 0, pid: 0, flags: 0, data };
        // SAFETY: this request fills in one `seccomp_notif`.
        Errno::result(unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_RECV, &raw mut call) })?;
        Ok(call)
    }

    /// It does not matter if the caller has ended meanwhile.
    pub(super) fn answer(&self, call: &libc::seccomp_notif, outcome: Result<(), Errno>) {
        let error = outcome.err().map_or(0, |error| -(error as i32));
        let mut answer = libc::seccomp_notif_resp { id: call.id, val: 0, error, flags: 0 };
        // SAFETY: this request reads one `seccomp_notif_resp`.
        unsafe { libc::ioctl(self.0.as_raw_fd(), libc::SECCOMP_IOCTL_NOTIF_SEND, &raw mut answer) };
    }
}
