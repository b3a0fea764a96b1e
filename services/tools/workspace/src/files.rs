//! `read_file`, `list_dir` and `write_file`.

use std::{num::NonZeroUsize, ops::ControlFlow};

use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use crate::{
    Outcome,
    changes::{self, Change},
    folder::{Folder, explain},
    text::{self, Encoding},
    walk::{Walked, shown, walk},
};

/// The most text that a tool for files gives at once.
pub(crate) const MAX_REPLY_BYTES: usize = 64 << 10;
const DEFAULT_LINES: usize = 2000;
const MAX_LISTED: usize = 1000;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ReadFile {
    path: String,
    offset: Option<usize>,
    limit: Option<NonZeroUsize>,
}

impl ReadFile {
    pub(crate) fn run(self, folder: &Folder) -> Outcome {
        let file = folder.read_text(&folder.resolve(&self.path)?).map_err(|error| explain(&self.path, &error))?;
        let (first, total) = (self.offset.unwrap_or(1).max(1), text::lines(&file.content).count());
        if total == 0 {
            return Ok("[The file is empty.]".to_owned());
        }
        if first > total {
            return Err(format!("{:?} has only {total} lines.", self.path));
        }

        let (mut window, mut notes, mut last) = (String::new(), Vec::new(), first - 1);
        for line in text::lines(&file.content).skip(last).take(self.limit.map_or(DEFAULT_LINES, usize::from)) {
            if !window.is_empty() && window.len() + line.text.len() > MAX_REPLY_BYTES {
                break;
            }
            last += 1;
            if line.text.len() > MAX_REPLY_BYTES {
                notes.push(format!("Line {last} has {} bytes, and is cut.", line.text.len()));
            }
            window.extend([text::start(line.text, MAX_REPLY_BYTES), line.ending]);
        }
        if last < total {
            notes.push(format!("Lines {first} to {last} of {total}. Go on with offset {}.", last + 1));
        }
        if file.encoding == Encoding::Unknown {
            notes.push(
                "The file is not UTF-8, so its bytes are shown as Latin-1. A patch can add only ASCII to it."
                    .to_owned(),
            );
        }
        Ok(if notes.is_empty() { window } else { format!("{window}\n[{}]", notes.join(" ")) })
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct ListDir {
    path: Option<String>,
    depth: Option<NonZeroUsize>,
}

impl ListDir {
    pub(crate) fn run(self, folder: &Folder, cancel: &CancellationToken) -> Outcome {
        let start = folder.resolve(self.path.as_deref().unwrap_or("."))?;
        let (mut entries, mut bytes) = (Vec::new(), 0);
        let walked = walk(folder, &start, self.depth.map_or(1, usize::from), cancel, |entry| {
            bytes += entry.path.as_os_str().len();
            if entries.len() == MAX_LISTED || bytes > MAX_REPLY_BYTES {
                return ControlFlow::Break(());
            }
            entries.push(entry);
            ControlFlow::Continue(())
        });
        let walked = walked.map_err(|error| explain(&start, &error))?;

        entries.sort_by(|a, b| a.path.cmp(&b.path));
        let lines = entries.iter().map(|entry| match entry.kind {
            kind if kind.is_dir() => shown(&entry.path) + "/",
            kind if kind.is_symlink() => shown(&entry.path) + "@",
            _ => shown(&entry.path),
        });
        let mut lines: Vec<_> = lines.collect();
        if walked == Walked::Part {
            lines.push("[There is more. List a folder further down, or with less depth.]".to_owned());
        }
        Ok(if lines.is_empty() { "[The folder is empty.]".to_owned() } else { lines.join("\n") })
    }
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct WriteFile {
    path: String,
    content: String,
}

impl WriteFile {
    pub(crate) fn run(self, folder: &Folder) -> Outcome {
        let path = folder.resolve(&self.path)?;
        let report = format!("Wrote {} bytes to {}.", self.content.len(), shown(&path));
        let permissions = folder.dir.metadata(&path).ok().map(|old| old.permissions());
        changes::commit(folder, &[(path, Change::Write { bytes: self.content.into_bytes(), permissions })])?;
        Ok(report)
    }
}
