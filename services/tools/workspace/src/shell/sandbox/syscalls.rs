//! The seccomp filters: they close the ways out that Landlock does not see.

use std::{collections::BTreeMap, io};

use nix::unistd::{getpid, getppid};
use seccompiler::{
    BackendError, BpfProgram, SeccompAction, SeccompCmpArgLen, SeccompCmpOp, SeccompCondition, SeccompFilter,
    SeccompRule, TargetArch,
};

/// Other processes' memory, keys and queues, and the kernel's larger doors.
const FORBIDDEN: &[i64] = &[
    libc::SYS_ptrace,
    libc::SYS_process_vm_readv,
    libc::SYS_process_vm_writev,
    libc::SYS_pidfd_getfd,
    libc::SYS_add_key,
    libc::SYS_keyctl,
    libc::SYS_request_key,
    libc::SYS_shmget,
    libc::SYS_shmat,
    libc::SYS_shmctl,
    libc::SYS_msgget,
    libc::SYS_msgsnd,
    libc::SYS_msgrcv,
    libc::SYS_msgctl,
    libc::SYS_semget,
    libc::SYS_semop,
    libc::SYS_semtimedop,
    libc::SYS_semctl,
    libc::SYS_mq_open,
    libc::SYS_mq_unlink,
    libc::SYS_unshare,
    libc::SYS_setns,
    libc::SYS_bpf,
    libc::SYS_perf_event_open,
    libc::SYS_userfaultfd,
    libc::SYS_syslog,
];

/// These seem not to exist, so that programs fall back on calls that we can judge.
const ABSENT: &[i64] = &[
    // A filter cannot see their arguments.
    libc::SYS_clone3,
    libc::SYS_io_uring_setup,
    // Its memory would count for no process.
    libc::SYS_memfd_create,
    // They tell the names of files in any folder.
    libc::SYS_inotify_add_watch,
    libc::SYS_fanotify_init,
    // Older forms of `utimensat`.
    #[cfg(target_arch = "x86_64")]
    libc::SYS_utime,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_utimes,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_futimesat,
];

// libc has no names for these yet. Their numbers are the same on every architecture.
const SYS_SETXATTRAT: i64 = 463;
const SYS_REMOVEXATTRAT: i64 = 466;
const SYS_FILE_SETATTR: i64 = 469;

/// Landlock would allow them on any file. Programs are used to file systems that lack them.
const EXTENDED_ATTRIBUTES: &[i64] = &[
    libc::SYS_setxattr,
    libc::SYS_lsetxattr,
    libc::SYS_fsetxattr,
    libc::SYS_removexattr,
    libc::SYS_lremovexattr,
    libc::SYS_fremovexattr,
    SYS_SETXATTRAT,
    SYS_REMOVEXATTRAT,
    SYS_FILE_SETATTR,
];

/// A call is refused if any of its rules matches, or if it has none.
type Refusals = BTreeMap<i64, Vec<SeccompRule>>;

pub(super) fn check() -> io::Result<()> {
    filters(false, false).map(drop)
}

pub(super) fn filters(network: bool, unix_sockets: bool) -> io::Result<Vec<BpfProgram>> {
    let always = |calls: &[i64]| -> Refusals { calls.iter().map(|call| (*call, Vec::new())).collect() };
    let build = || {
        let architecture = TargetArch::try_from(std::env::consts::ARCH)?;
        let forbidden = always(FORBIDDEN).into_iter().chain(sockets(network, unix_sockets)?).chain(other_processes()?);
        let by_error = [
            (libc::EPERM, forbidden.collect()),
            (libc::ENOSYS, always(ABSENT)),
            (libc::EOPNOTSUPP, always(EXTENDED_ATTRIBUTES)),
        ];
        let compile = |(error, refusals): (i32, Refusals)| {
            let refuse = SeccompAction::Errno(error.cast_unsigned());
            BpfProgram::try_from(SeccompFilter::new(refusals, SeccompAction::Allow, refuse, architecture)?)
        };
        by_error.into_iter().map(compile).collect::<Result<_, BackendError>>()
    };
    build().map_err(|error| io::Error::other(format!("the sandbox has no seccomp filter for this machine: {error}")))
}

fn sockets(network: bool, unix_sockets: bool) -> Result<Refusals, BackendError> {
    let families = [(libc::AF_INET, network), (libc::AF_INET6, network), (libc::AF_UNIX, unix_sockets)];
    let allowed: Vec<_> =
        families.iter().filter(|(_, is_allowed)| *is_allowed).map(|(id, _)| (0, SeccompCmpOp::Ne, *id)).collect();
    let socket = if allowed.is_empty() { Vec::new() } else { vec![rule(&allowed)?] };

    let mut pair = vec![rule(&[(0, SeccompCmpOp::Ne, libc::AF_UNIX)])?];
    if !unix_sockets {
        // One of a pair of datagram sockets can still send to any address.
        for kind in [libc::SOCK_DGRAM, libc::SOCK_RAW] {
            pair.push(rule(&[(1, SeccompCmpOp::MaskedEq(0xf), kind)])?);
        }
    }
    Ok([(libc::SYS_socket, socket), (libc::SYS_socketpair, pair)].into())
}

fn other_processes() -> Result<Refusals, BackendError> {
    let is_set = |argument| rule(&[(argument, SeccompCmpOp::Ne, 0)]);
    // Since Linux 6.12 Landlock stops every signal out of the sandbox. Before, this keeps a stray `kill` from us.
    let (supervisor, server) = (getpid().as_raw(), getppid().as_raw());
    let ours = [supervisor, -supervisor, server, -1].map(|target| rule(&[(0, SeccompCmpOp::Eq, target)]));
    let new_user = SeccompCmpOp::MaskedEq(libc::CLONE_NEWUSER as u64);
    Ok(Refusals::from([
        (libc::SYS_kill, ours.into_iter().collect::<Result<_, _>>()?),
        (libc::SYS_clone, vec![rule(&[(0, new_user, libc::CLONE_NEWUSER)])?]),
        (libc::SYS_prlimit64, vec![is_set(0)?]),
        (libc::SYS_sched_setscheduler, vec![is_set(0)?]),
        (libc::SYS_sched_setattr, vec![is_set(0)?]),
        (libc::SYS_setpriority, vec![is_set(0)?, is_set(1)?]),
    ]))
}

/// Matches if every argument, taken as an `int`, compares so.
fn rule(conditions: &[(u8, SeccompCmpOp, i32)]) -> Result<SeccompRule, BackendError> {
    let conditions = conditions.iter().cloned().map(|(argument, comparison, value)| {
        SeccompCondition::new(argument, SeccompCmpArgLen::Dword, comparison, value.cast_unsigned().into())
    });
    SeccompRule::new(conditions.collect::<Result<_, _>>()?)
}

#[cfg(test)]
mod tests {
    use std::os::unix::net::{UnixDatagram, UnixStream};

    use super::*;

    /// On a new kernel, no command gets these filters.
    #[test]
    fn where_landlock_cannot_confine_unix_sockets_only_a_connected_pair_can_be_made() {
        let filtered = || {
            filters(true, false).unwrap().iter().for_each(|filter| seccompiler::apply_filter(filter).unwrap());
            [UnixStream::pair().is_ok(), UnixDatagram::pair().is_ok(), UnixDatagram::unbound().is_ok()]
        };
        assert_eq!(std::thread::spawn(filtered).join().unwrap(), [true, false, false]);
    }
}
