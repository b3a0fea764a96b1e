//! Removes the folders of threads that were erased.

use std::{
    ffi::OsString,
    io::{self, ErrorKind},
    path::Path,
};

use cap_std::fs::{Dir, Permissions, PermissionsExt};
use cogwheel_tool_host::Erasure;
use tokio_util::sync::CancellationToken;

use crate::folder::{OWNERS, Root, folder_name};

/// Only for a root that has a folder for each thread.
pub(crate) fn erase(root: &Root, erasure: &Erasure, cancel: &CancellationToken) -> io::Result<()> {
    let names = match erasure.caller() {
        Some(caller) => root.former_name(&caller).into_iter().chain([folder_name(&caller)]).map(Into::into).collect(),
        None => unless_gone(recorded(&root.dir, erasure))?,
    };
    for name in names {
        // The record goes last, so a try that fails halfway can be repeated.
        if root.dir.try_exists(&name)? {
            remove_tree(&root.dir, name.as_ref(), cancel)?;
        }
        unless_gone(root.dir.remove_file(Path::new(OWNERS).join(name)))?;
    }
    Ok(())
}

fn recorded(root: &Dir, erasure: &Erasure) -> io::Result<Vec<OsString>> {
    let (owners, mut names) = (root.open_dir(OWNERS)?, Vec::new());
    for entry in owners.entries()? {
        let name = entry?.file_name();
        if erasure.covers(&unless_gone(owners.read_to_string(&name))?) {
            names.push(name);
        }
    }
    Ok(names)
}

/// A command can leave folders that are locked, or nested deeper than a stack. So each is unlocked, and lifted to the
/// top to be emptied there. No link is followed.
fn remove_tree(root: &Dir, name: &Path, cancel: &CancellationToken) -> io::Result<()> {
    let unlock = |parent: &Dir, name: &Path| parent.set_permissions(name, Permissions::from_mode(0o700));
    unlock(root, name)?;
    let top = root.open_dir(name)?;
    let mut free_names = (0_u64..).map(|number| number.to_string()).filter(|name| top.symlink_metadata(name).is_err());
    // The empty path stands for the top, whose own folders need no lifting.
    let mut waiting = vec![OsString::new()];
    while let Some(next) = waiting.pop() {
        if cancel.is_cancelled() {
            return Err(ErrorKind::Interrupted.into());
        }
        let folder = if next.is_empty() { top.try_clone()? } else { top.open_dir(&next)? };
        for entry in folder.entries()? {
            let mut inner = entry?.file_name();
            if !folder.symlink_metadata(&inner)?.is_dir() {
                folder.remove_file(&inner)?;
                continue;
            }
            unlock(&folder, inner.as_ref())?;
            if !next.is_empty() {
                let lifted = free_names.next().unwrap_or_default();
                folder.rename(&inner, &top, &lifted)?;
                inner = lifted.into();
            }
            waiting.push(inner);
        }
        if !next.is_empty() {
            top.remove_dir(&next)?;
        }
    }
    root.remove_dir(name)
}

fn unless_gone<T: Default>(outcome: io::Result<T>) -> io::Result<T> {
    outcome.or_else(|error| if error.kind() == ErrorKind::NotFound { Ok(T::default()) } else { Err(error) })
}
