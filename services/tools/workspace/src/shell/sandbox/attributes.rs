//! Landlock lets a command change the mode, owner and times of any file of its user's, and builds cannot do without
//! those calls. So they come to us, and we make them ourselves, on files that the command may write.

use std::{
    ffi::OsStr,
    fs::{self, File, Permissions},
    io,
    os::{
        fd::OwnedFd,
        unix::{
            ffi::OsStrExt,
            fs::{FileExt, PermissionsExt, chown},
        },
    },
    path::{Path, PathBuf},
    sync::mpsc,
    thread,
};

use nix::{
    errno::Errno,
    fcntl::{AT_FDCWD, OFlag, open},
    sys::{
        stat::{Mode, UtimensatFlags, utimensat},
        time::TimeSpec,
    },
};

use super::{kernel::Listener, paths::by_descriptor};

/// libc lacks the name on some architectures. The number is the same on all.
const SYS_FCHMODAT2: i64 = 452;

/// The calls that [`Request::read`] knows.
const CALLS: &[i64] = &[
    libc::SYS_fchmod,
    libc::SYS_fchmodat,
    SYS_FCHMODAT2,
    libc::SYS_fchown,
    libc::SYS_fchownat,
    libc::SYS_utimensat,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chmod,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_chown,
    #[cfg(target_arch = "x86_64")]
    libc::SYS_lchown,
];

/// Applies to this thread and to all that it starts from now on.
pub(super) fn guard(writable: Vec<PathBuf>) -> io::Result<()> {
    // The thread that answers starts first, or its own calls would wait for it.
    let (send, listener) = mpsc::channel::<Listener>();
    thread::Builder::new().spawn(move || {
        let Ok(listener) = listener.recv() else { return };
        loop {
            match listener.receive() {
                Ok(call) => {
                    let outcome = Request::read(&call).and_then(|request| request.carry_out(&writable));
                    listener.answer(&call, outcome.map_err(|error| Errno::try_from(error).unwrap_or(Errno::EPERM)));
                }
                Err(Errno::EINTR | Errno::ENOENT) => {}
                // With the listener closed, the calls fail.
                Err(_) => return,
            }
        }
    })?;
    let refused = |error| io::Error::other(format!("the sandbox cannot install its seccomp filter: {error}"));
    send.send(Listener::divert(CALLS).map_err(refused)?).map_err(|_| io::ErrorKind::BrokenPipe.into())
}

struct Request {
    /// Opened once, so that what is checked is what is changed.
    file: OwnedFd,
    change: Change,
}

enum Change {
    Mode(u32),
    Owner(u32, u32),
    Times([TimeSpec; 2]),
}

impl Request {
    fn read(call: &libc::seccomp_notif) -> io::Result<Self> {
        #[cfg(target_arch = "x86_64")]
        const HERE: u64 = libc::AT_FDCWD as u64;
        let caller = Caller(format!("/proc/{}", call.pid).into());
        let [a, b, c, d, e, _] = call.data.args;
        let mode = |mode| Change::Mode(mode as u32);
        let owner = |user, group| Change::Owner(user as u32, group as u32);
        let (file, change) = match i64::from(call.data.nr) {
            libc::SYS_fchmod => (caller.open(a, None, 0)?, mode(b)),
            libc::SYS_fchmodat => (caller.open(a, Some(b), 0)?, mode(c)),
            SYS_FCHMODAT2 => (caller.open(a, Some(b), d)?, mode(c)),
            libc::SYS_fchown => (caller.open(a, None, 0)?, owner(b, c)),
            libc::SYS_fchownat => (caller.open(a, Some(b), e)?, owner(c, d)),
            libc::SYS_utimensat => (caller.open(a, (b != 0).then_some(b), d)?, Change::Times(caller.times(c)?)),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_chmod => (caller.open(HERE, Some(a), 0)?, mode(b)),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_chown => (caller.open(HERE, Some(a), 0)?, owner(b, c)),
            #[cfg(target_arch = "x86_64")]
            libc::SYS_lchown => (caller.open(HERE, Some(a), libc::AT_SYMLINK_NOFOLLOW as u64)?, owner(b, c)),
            _ => return Err(Errno::ENOSYS.into()),
        };
        Ok(Self { file, change })
    }

    fn carry_out(self, writable: &[PathBuf]) -> io::Result<()> {
        let file = by_descriptor(&self.file);
        let place = fs::read_link(&file)?;
        if !writable.iter().any(|path| place.starts_with(path)) {
            return Err(Errno::EACCES.into());
        }
        match self.change {
            // A program that runs as its owner would be a way out for whoever starts it later.
            Change::Mode(mode) if !file.is_dir() => fs::set_permissions(file, Permissions::from_mode(mode & 0o1777)),
            Change::Mode(mode) => fs::set_permissions(file, Permissions::from_mode(mode)),
            Change::Owner(user, group) => chown(file, Some(user), Some(group)),
            Change::Times([read, written]) => {
                Ok(utimensat(AT_FDCWD, &file, &read, &written, UtimensatFlags::FollowSymlink)?)
            }
        }
    }
}

/// A waiting thread, by its folder in `/proc`.
struct Caller(PathBuf);

impl Caller {
    /// Opens what the caller means by a descriptor and the address of a path, as the calls that end in `at` do.
    fn open(&self, descriptor: u64, path: Option<u64>, flags: u64) -> io::Result<OwnedFd> {
        let base = match descriptor as i32 {
            libc::AT_FDCWD => self.0.join("cwd"),
            descriptor => self.0.join(format!("fd/{descriptor}")),
        };
        let has = |flag| flags as i32 & flag != 0;
        let (target, follow) = match path.map(|address| self.path(address)).transpose()? {
            Some(path) if !path.as_os_str().is_empty() => (base.join(path), !has(libc::AT_SYMLINK_NOFOLLOW)),
            Some(_) if !has(libc::AT_EMPTY_PATH) => return Err(Errno::ENOENT.into()),
            _ => (base, true),
        };
        let links = if follow { OFlag::empty() } else { OFlag::O_NOFOLLOW };
        Ok(open(&target, OFlag::O_PATH | OFlag::O_CLOEXEC | links, Mode::empty())?)
    }

    fn path(&self, address: u64) -> io::Result<PathBuf> {
        let mut bytes = [0; libc::PATH_MAX as usize];
        let read = self.memory()?.read_at(&mut bytes, address).map_err(|_| Errno::EFAULT)?;
        let end = bytes[..read].iter().position(|byte| *byte == 0).ok_or(Errno::ENAMETOOLONG)?;
        let path = Path::new(OsStr::from_bytes(&bytes[..end]));
        // The C library names open files in this way.
        Ok(path.strip_prefix("/proc/self").map_or_else(|_| path.to_owned(), |rest| self.0.join(rest)))
    }

    fn times(&self, address: u64) -> io::Result<[TimeSpec; 2]> {
        if address == 0 {
            return Ok([TimeSpec::UTIME_NOW; 2]);
        }
        let mut words = [[0; 8]; 4];
        self.memory()?.read_exact_at(words.as_flattened_mut(), address).map_err(|_| Errno::EFAULT)?;
        let [a, b, c, d] = words.map(i64::from_ne_bytes);
        Ok([TimeSpec::new(a, b), TimeSpec::new(c, d)])
    }

    fn memory(&self) -> io::Result<File> {
        File::open(self.0.join("mem"))
    }
}
