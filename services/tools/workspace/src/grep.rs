//! `grep_files`.

use std::{
    io::{self, ErrorKind},
    num::NonZeroUsize,
    ops::ControlFlow,
    path::Path,
};

use globset::Glob;
use regex::{Regex, RegexBuilder};
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use crate::{
    Outcome,
    files::MAX_REPLY_BYTES,
    folder::{Folder, explain, or_dot},
    text,
    walk::{MAX_ENTRIES, Walked, shown, walk},
};

const DEFAULT_MATCHES: usize = 100;
const MAX_LINE_BYTES: usize = 400;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct GrepFiles {
    pattern: String,
    path: Option<String>,
    include: Option<String>,
    ignore_case: Option<bool>,
    limit: Option<NonZeroUsize>,
}

impl GrepFiles {
    pub(crate) fn run(self, folder: &Folder, cancel: &CancellationToken) -> Outcome {
        let pattern = RegexBuilder::new(&self.pattern).case_insensitive(self.ignore_case == Some(true)).build();
        let pattern = pattern.map_err(|error| format!("\"pattern\" is not a regular expression: {error}"))?;
        let include = self.include.filter(|glob| !glob.is_empty()).map(|glob| Glob::new(&format!("**/{glob}")));
        let include = include.transpose().map_err(|error| format!("\"include\" is not a glob: {}.", error.kind()))?;
        let include = include.map(|glob| glob.compile_matcher());
        let start = folder.resolve(self.path.as_deref().unwrap_or("."))?;

        let room = self.limit.map_or(DEFAULT_MATCHES, usize::from);
        let mut found = Matches { pattern, lines: String::new(), room, has_more: false };
        let mut unread = 0;
        let walked = if folder.dir.is_dir(or_dot(&start)) {
            walk(folder, &start, usize::MAX, cancel, |entry| {
                let is_included = include.as_ref().is_none_or(|glob| glob.is_match(&entry.path));
                if entry.kind.is_file() && !entry.is_ignored && is_included {
                    let searched = found.search(folder, &entry.path);
                    unread += usize::from(searched.is_err_and(|error| error.kind() != ErrorKind::InvalidData));
                }
                if found.has_more { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
            })
        } else {
            found.search(folder, &start).map(|()| Walked::All)
        };
        let walked = walked.map_err(|error| explain(&start, &error))?;

        let mut reply = if found.lines.is_empty() { "[No matches.]\n".to_owned() } else { found.lines };
        if found.has_more {
            reply += "[There are more matches. Narrow the search, or raise \"limit\".]\n";
        } else if walked == Walked::Part {
            reply += &format!("[The search stopped after {MAX_ENTRIES} files. Give a \"path\".]\n");
        }
        if unread > 0 {
            reply += &format!("[Files that were too large or could not be read: {unread}.]\n");
        }
        Ok(reply)
    }
}

struct Matches {
    pattern: Regex,
    lines: String,
    room: usize,
    has_more: bool,
}

impl Matches {
    fn search(&mut self, folder: &Folder, path: &Path) -> io::Result<()> {
        let file = folder.read_text(path)?;
        for (number, line) in (1_usize..).zip(text::lines(&file.content)) {
            let Some(found) = self.pattern.find(line.text) else { continue };
            if self.room == 0 || self.lines.len() > MAX_REPLY_BYTES {
                self.has_more = true;
                break;
            }
            self.room -= 1;
            self.lines += &format!("{}:{number}:{}\n", shown(path), excerpt(line.text, found.start()));
        }
        Ok(())
    }
}

/// A minified file is one line, and the match may be anywhere in it.
fn excerpt(line: &str, at: usize) -> String {
    if line.len() <= MAX_LINE_BYTES {
        return line.to_owned();
    }
    let from = line.floor_char_boundary(at.saturating_sub(MAX_LINE_BYTES / 4));
    let part = text::start(&line[from..], MAX_LINE_BYTES);
    let mark = |is_cut| if is_cut { "…" } else { "" };
    format!("{}{part}{}", mark(from > 0), mark(from + part.len() < line.len()))
}
