//! Finds and reads the cases, and writes what comes of them.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use cogwheel_testcases::{Case, MAX_FILE_BYTES};

const MAX_CASES: usize = 10_000;
const MAX_MISTAKES_SHOWN: usize = 50;

pub(super) struct CaseFile {
    pub(super) path: PathBuf,
    pub(super) case: Case,
}

impl CaseFile {
    pub(super) fn name(&self) -> String {
        self.path.display().to_string()
    }
}

/// Every case, or the mistakes in all of them, before anything is sent.
pub(super) fn read(paths: &[PathBuf]) -> anyhow::Result<Vec<CaseFile>> {
    let mut found = Vec::new();
    for path in paths {
        let before = found.len();
        if path.is_dir() {
            search(path, &mut found)?;
        } else {
            found.push(path.clone());
        }
        ensure!(found.len() > before, "{} holds no .md file; `cogwheel init` writes an example", path.display());
    }
    let mut seen = HashSet::new();
    found.retain(|path| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())));

    let (mut cases, mut mistakes) = (Vec::new(), Vec::new());
    for path in found {
        let mut bytes = Vec::new();
        File::open(&path)
            .and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes))
            .with_context(|| format!("cannot read {}", path.display()))?;
        match Case::parse(&path.file_stem().unwrap_or_default().to_string_lossy(), &bytes) {
            Ok(case) => cases.push(CaseFile { path, case }),
            Err(all) => mistakes.extend(all.iter().map(|mistake| format!("{}:{mistake}", path.display()))),
        }
        mistakes.truncate(MAX_MISTAKES_SHOWN);
    }
    ensure!(mistakes.is_empty(), "no case was run, because of these lines:\n{}", mistakes.join("\n"));
    Ok(cases)
}

/// Links to folders are not followed, since they may lead in a circle.
fn search(folder: &Path, found: &mut Vec<PathBuf>) -> anyhow::Result<()> {
    let entries = fs::read_dir(folder).and_then(|entries| entries.collect::<Result<Vec<_>, _>>());
    let mut entries = entries.with_context(|| format!("cannot read {}", folder.display()))?;
    entries.sort_by_key(fs::DirEntry::file_name);
    for entry in entries {
        let name = entry.file_name().to_string_lossy().to_lowercase();
        if name.starts_with('.') || name == "readme.md" {
            continue;
        }
        if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
            search(&entry.path(), found)?;
        } else if name.ends_with(".md") || name.ends_with(".markdown") {
            found.push(entry.path());
        }
        ensure!(found.len() <= MAX_CASES, "there are more than {MAX_CASES} cases; run them in parts");
    }
    Ok(())
}

pub(super) fn write(path: &Path, text: &str) -> anyhow::Result<()> {
    let folder = path.parent().map_or(Ok(()), fs::create_dir_all);
    folder.and_then(|()| fs::write(path, text)).with_context(|| format!("cannot write {}", path.display()))
}
