//! The folder that a call works in. Every file is opened through its handle, so no path or link leads out of it.

use std::{
    fmt::Write,
    io::{self, ErrorKind, Read},
    path::{Component, Path, PathBuf},
};

use aws_lc_rs::digest;
use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};
use cogwheel_tool_host::Caller;

use crate::{Config, Error, Outcome, text::Text};

const MAX_FILE_BYTES: u64 = 16 << 20;
const MAX_PATH_BYTES: usize = 4096;
/// Beside the threads' folders. For each, it has a file of the same name that holds the caller's tag.
pub(crate) const OWNERS: &str = ".owners";

pub(crate) struct Root {
    pub(crate) dir: Dir,
    /// With no links in it.
    pub(crate) path: PathBuf,
    pub(crate) per_thread: bool,
}

impl Root {
    pub(crate) fn open(config: &Config) -> Result<Self, Error> {
        let open = || {
            if config.create_root {
                std::fs::create_dir_all(&config.root)?;
            }
            let path = config.root.canonicalize()?;
            let dir = Dir::open_ambient_dir(&path, cap_std::ambient_authority())?;
            Ok(Self { dir, path, per_thread: config.per_thread })
        };
        open().map_err(|error: io::Error| {
            let remedy = if error.kind() == ErrorKind::NotFound { ". Create it, or add --create-root" } else { "" };
            Error(format!("--root: cannot open the folder {}: {error}{remedy}", config.root.display()))
        })
    }

    pub(crate) fn folder(&self, caller: &Caller) -> Outcome<Folder> {
        let open = || {
            if !self.per_thread {
                return Ok(Folder { dir: self.dir.try_clone()?, path: self.path.clone() });
            }
            let name = folder_name(caller);
            self.claim(&name, caller)?;
            self.dir.create_dir_all(&name)?;
            Ok(Folder { dir: self.dir.open_dir(&name)?, path: self.path.join(name) })
        };
        open().map_err(|error: io::Error| format!("The workspace cannot be opened: {error}."))
    }

    /// Records whose the folder is before it holds anything, so that erasing a user finds it.
    fn claim(&self, name: &str, caller: &Caller) -> io::Result<()> {
        let (record, tag) = (Path::new(OWNERS).join(name), caller.tag());
        if self.dir.read_to_string(&record).is_ok_and(|recorded| recorded == tag) {
            return Ok(());
        }
        if let Some(former) = self.former_name(caller) {
            // It fails if there is no such folder, or another call has just moved it.
            _ = self.dir.rename(former, &self.dir, name);
        }
        self.dir.create_dir_all(OWNERS)?;
        self.dir.write(record, tag)
    }

    /// Release 0.1 took an app that named no user for a user of its own name, and recorded no owners.
    pub(crate) fn former_name(&self, caller: &Caller) -> Option<String> {
        let name = folder_name(&Caller { user: caller.identity.clone(), ..caller.clone() });
        let has_no_user = caller.user.is_empty() && !caller.identity.is_empty();
        (has_no_user && !self.dir.exists(Path::new(OWNERS).join(&name))).then_some(name)
    }
}

/// The start of the thread's name is for people, and the hash tells callers apart. Folders on disk depend on both.
pub(crate) fn folder_name(Caller { namespace, identity, user, thread }: &Caller) -> String {
    let mut hash = digest::Context::new(&digest::SHA256);
    for part in [namespace, identity, user, thread] {
        hash.update(&(part.len() as u64).to_be_bytes());
        hash.update(part.as_bytes());
    }
    let plain = thread.chars().take(32).map(|c| if c.is_ascii_alphanumeric() { c } else { '_' });
    hash.finish().as_ref().iter().take(16).fold(plain.chain(['-']).collect(), |mut name: String, byte| {
        _ = write!(name, "{byte:02x}");
        name
    })
}

pub(crate) struct Folder {
    pub(crate) dir: Dir,
    pub(crate) path: PathBuf,
}

impl Folder {
    /// Where `path` leads, relative to the folder and with no links in it. Its last parts need not exist.
    pub(crate) fn resolve(&self, path: &str) -> Outcome<PathBuf> {
        self.follow(self.relative(path)?).map_err(|error| explain(path, &error))
    }

    /// Like [`Self::resolve`], but a link at the end stands for itself.
    pub(crate) fn entry(&self, path: &str) -> Outcome<PathBuf> {
        let relative = self.relative(path)?;
        match (relative.parent(), relative.file_name()) {
            (Some(parent), Some(name)) => Ok(self.follow(parent).map_err(|error| explain(path, &error))?.join(name)),
            _ => self.resolve(path),
        }
    }

    /// Commands print absolute paths, so those are understood too.
    fn relative<'a>(&self, path: &'a str) -> Outcome<&'a Path> {
        if path.len() > MAX_PATH_BYTES || path.contains('\0') {
            return Err(format!("A path has at most {MAX_PATH_BYTES} bytes, and no NUL."));
        }
        Ok(Path::new(path).strip_prefix(&self.path).unwrap_or(Path::new(path)))
    }

    fn follow(&self, path: &Path) -> io::Result<PathBuf> {
        for existing in path.ancestors() {
            match self.dir.canonicalize(or_dot(existing)) {
                Ok(real) => {
                    let missing = path.strip_prefix(existing).map_err(io::Error::other)?;
                    if missing.components().any(|part| part == Component::ParentDir) {
                        break;
                    }
                    let parts = real.components().chain(missing.components());
                    return Ok(parts.filter(|part| *part != Component::CurDir).collect());
                }
                Err(error) if error.kind() != ErrorKind::NotFound => return Err(error),
                Err(_) if self.dir.symlink_metadata(existing).is_ok() => {
                    return Err(io::Error::other("it is a link to something that does not exist"));
                }
                Err(_) => {}
            }
        }
        Err(ErrorKind::NotFound.into())
    }

    pub(crate) fn read(&self, path: &Path) -> io::Result<Vec<u8>> {
        // Opening a named pipe would otherwise wait for its writer.
        let options = OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).clone();
        let file = self.dir.open_with(or_dot(path), &options)?;
        let metadata = file.metadata()?;
        if metadata.is_dir() {
            return Err(ErrorKind::IsADirectory.into());
        }
        if !metadata.is_file() {
            return Err(io::Error::other("it is not a regular file"));
        }
        if metadata.len() > MAX_FILE_BYTES {
            let reason = format!("it is larger than {} MiB; use shell_command", MAX_FILE_BYTES >> 20);
            return Err(io::Error::new(ErrorKind::FileTooLarge, reason));
        }
        let mut bytes = Vec::new();
        file.take(metadata.len()).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    pub(crate) fn read_text(&self, path: &Path) -> io::Result<Text> {
        Text::decode(&self.read(path)?)
    }
}

/// The folder itself is the empty path, which the system calls `.`.
pub(crate) fn or_dot(path: &Path) -> &Path {
    if path.as_os_str().is_empty() { Path::new(".") } else { path }
}

pub(crate) fn explain(path: impl AsRef<Path>, error: &io::Error) -> String {
    let path = or_dot(path.as_ref());
    match error.kind() {
        ErrorKind::NotFound => format!("{path:?} does not exist. list_dir shows what does."),
        ErrorKind::IsADirectory => format!("{path:?} is a folder, not a file."),
        // This is how cap-std, rather than the system, refuses.
        ErrorKind::PermissionDenied if error.raw_os_error().is_none() => {
            format!("{path:?} leads outside the workspace, or through an absolute link. Give a path inside it.")
        }
        _ => format!("{path:?}: {error}."),
    }
}
