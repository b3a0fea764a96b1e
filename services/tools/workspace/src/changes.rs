//! Changes several files, all or none.

use std::{
    io::{self, ErrorKind, Write},
    path::{Path, PathBuf},
};

use cap_std::fs::{Dir, OpenOptions, Permissions};
use uuid::Uuid;

use crate::{
    Outcome,
    folder::{Folder, explain, or_dot},
};

pub(crate) enum Change {
    Write { bytes: Vec<u8>, permissions: Option<Permissions> },
    Remove,
}

/// Whatever needs room on the disk comes first, so that only renames are left when the first file changes.
pub(crate) fn commit(folder: &Folder, changes: &[(PathBuf, Change)]) -> Outcome<()> {
    let mut work = Work { dir: &folder.dir, undo: Vec::new(), spares: Vec::new() };
    let mut prepared = Vec::new();
    for (path, change) in changes {
        prepared.push(work.prepare(path, change).map_err(|error| explain(path, &error))?);
    }
    for ((path, _), prepared) in changes.iter().zip(prepared) {
        work.swap(path, prepared).map_err(|error| explain(path, &error))?;
    }
    work.undo.clear();
    Ok(())
}

/// Dropping it takes back what is left in `undo`.
struct Work<'a> {
    dir: &'a Dir,
    undo: Vec<Undo>,
    spares: Vec<PathBuf>,
}

enum Undo {
    RemoveFolder(PathBuf),
    RemoveFile(PathBuf),
    Restore { backup: PathBuf, path: PathBuf },
}

enum Prepared {
    Create { draft: PathBuf },
    Replace { draft: PathBuf, backup: PathBuf },
    Remove,
}

impl Work<'_> {
    fn prepare(&mut self, path: &Path, change: &Change) -> io::Result<Prepared> {
        let old = self.dir.symlink_metadata(or_dot(path)).ok();
        if old.as_ref().is_some_and(|old| old.is_dir()) {
            return Err(ErrorKind::IsADirectory.into());
        }
        let Change::Write { bytes, permissions } = change else { return Ok(Prepared::Remove) };

        let missing: Vec<_> = path.ancestors().skip(1).take_while(|parent| !self.dir.exists(or_dot(parent))).collect();
        for parent in missing.into_iter().rev() {
            self.dir.create_dir(parent)?;
            self.undo.push(Undo::RemoveFolder(parent.to_owned()));
        }
        let draft = self.spare_beside(path);
        let mut file = self.dir.open_with(&draft, OpenOptions::new().write(true).create_new(true))?;
        if let Some(permissions) = permissions {
            file.set_permissions(permissions.clone())?;
        }
        file.write_all(bytes)?;
        file.sync_all()?;

        let Some(old) = old else { return Ok(Prepared::Create { draft }) };
        let backup = self.spare_beside(path);
        match self.dir.hard_link(path, self.dir, &backup) {
            // Not every file system has hard links.
            Err(_) if old.is_file() => self.dir.copy(path, self.dir, &backup).map(drop)?,
            linked => linked?,
        }
        Ok(Prepared::Replace { draft, backup })
    }

    fn swap(&mut self, path: &Path, prepared: Prepared) -> io::Result<()> {
        let undo = match prepared {
            Prepared::Create { draft } => {
                self.dir.rename(draft, self.dir, path)?;
                Undo::RemoveFile(path.to_owned())
            }
            Prepared::Replace { draft, backup } => {
                self.dir.rename(draft, self.dir, path)?;
                Undo::Restore { backup, path: path.to_owned() }
            }
            Prepared::Remove => {
                let backup = self.spare_beside(path);
                self.dir.rename(path, self.dir, &backup)?;
                Undo::Restore { backup, path: path.to_owned() }
            }
        };
        self.undo.push(undo);
        Ok(())
    }

    fn spare_beside(&mut self, path: &Path) -> PathBuf {
        let spare = path.with_file_name(format!(".cogwheel-{}", Uuid::new_v4().simple()));
        self.spares.push(spare.clone());
        spare
    }
}

impl Drop for Work<'_> {
    fn drop(&mut self) {
        let mut folders = Vec::new();
        for step in self.undo.drain(..).rev() {
            match step {
                Undo::RemoveFolder(path) => folders.push(path),
                Undo::RemoveFile(path) => _ = self.dir.remove_file(path),
                Undo::Restore { backup, path } => {
                    if let Err(error) = self.dir.rename(&backup, self.dir, &path) {
                        tracing::error!(?path, ?backup, %error, "cannot restore a file, so its backup stays");
                        self.spares.retain(|spare| *spare != backup);
                    }
                }
            }
        }
        self.spares.iter().for_each(|spare| _ = self.dir.remove_file(spare));
        folders.iter().for_each(|folder| _ = self.dir.remove_dir(folder));
    }
}
