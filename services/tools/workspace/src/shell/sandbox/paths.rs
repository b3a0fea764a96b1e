//! The Landlock rules: which files a command may open, and whom it may signal.

use std::{
    fs, io,
    os::fd::{AsFd, AsRawFd},
    path::PathBuf,
};

use landlock::{
    ABI, Access, AccessFs, CompatLevel, Compatible, PathBeneath, PathFd, Ruleset, RulesetAttr, RulesetCreated,
    RulesetCreatedAttr, RulesetError, Scope, path_beneath_rules,
};

/// Before this, any file could be truncated.
const OLDEST: ABI = ABI::V3;
/// What it adds is used where the kernel has it.
const NEWEST: ABI = ABI::V9;
const SINKS: [&str; 3] = ["/dev/null", "/dev/zero", "/dev/full"];

pub(super) fn check() -> io::Result<()> {
    empty_ruleset().map(drop)
}

/// Whether Landlock can tell a Unix socket outside the sandbox from one inside.
pub(super) fn confines_unix_sockets() -> bool {
    Ruleset::default().set_compatibility(CompatLevel::HardRequirement).handle_access(AccessFs::ResolveUnix).is_ok()
}

pub(super) fn ruleset(readable: &[PathBuf], writable: &[PathBuf]) -> io::Result<RulesetCreated> {
    let mut ruleset = empty_ruleset()?
        .add_rules(path_beneath_rules(readable, AccessFs::from_read(NEWEST)))
        .and_then(|rules| rules.add_rules(path_beneath_rules(SINKS, AccessFs::ReadFile | AccessFs::WriteFile)))
        .map_err(io::Error::other)?;

    for path in writable {
        let opened = PathFd::new(path).map_err(io::Error::other)?;
        // Another command may have put a link there since the path was checked.
        if fs::read_link(by_descriptor(&opened))? != *path {
            return Err(io::Error::other(format!("{path:?} now leads elsewhere")));
        }
        let all = AccessFs::from_all(NEWEST) & !(AccessFs::MakeChar | AccessFs::MakeBlock);
        let access = if path.is_dir() { all } else { AccessFs::from_file(NEWEST) };
        ruleset = ruleset.add_rule(PathBeneath::new(opened, access)).map_err(io::Error::other)?;
    }
    Ok(ruleset)
}

/// A name for the very file that is open, whatever becomes of its path.
pub(super) fn by_descriptor(file: &impl AsFd) -> PathBuf {
    format!("/proc/self/fd/{}", file.as_fd().as_raw_fd()).into()
}

fn empty_ruleset() -> io::Result<RulesetCreated> {
    let create = || {
        Ruleset::default()
            .set_compatibility(CompatLevel::HardRequirement)
            .handle_access(AccessFs::from_all(OLDEST))?
            .set_compatibility(CompatLevel::BestEffort)
            .handle_access(AccessFs::from_all(NEWEST))?
            .scope(Scope::from_all(NEWEST))?
            .create()
    };
    create().map_err(|_: RulesetError| {
        io::Error::other("the sandbox needs Linux 6.2 or later with Landlock turned on, and not blocked by a container")
    })
}
