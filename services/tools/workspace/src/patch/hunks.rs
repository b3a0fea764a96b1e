//! Applies hunks to a text. Lines that stay keep their bytes, and new ones end as their neighbours do.

use std::{cell::OnceCell, collections::HashMap};

use super::parse::{Hunk, HunkLine};
use crate::{
    Outcome,
    text::{self, Line},
};

/// How lines are compared, the strictest way first.
const LIKENESSES: [fn(&str) -> &str; 3] = [|line| line, str::trim_end, str::trim];

pub(super) fn apply(content: &str, hunks: &[Hunk<'_>]) -> Outcome {
    let file = File { lines: text::lines(content).collect(), views: Default::default() };
    let mut result: Vec<Line<'_>> = Vec::new();
    let mut done = 0;
    for (number, hunk) in (1..).zip(hunks) {
        let start = file.place(hunk, done).map_err(|reason| format!("hunk {number} does not fit: {reason}"))?;
        result.extend(&file.lines[done..start]);
        done = start;
        for line in &hunk.lines {
            match *line {
                HunkLine::Add(text) => result.push(Line { text, ending: file.ending_near(done) }),
                HunkLine::Keep(_) => {
                    result.push(file.lines[done]);
                    done += 1;
                }
                HunkLine::Remove(_) => done += 1,
            }
        }
    }
    result.extend(&file.lines[done..]);

    // A file that ended without a line break still does, whichever line is now its last.
    for line in result.iter_mut().filter(|line| line.ending.is_empty()) {
        line.ending = file.ending_near(file.lines.len());
    }
    if let Some(last) = result.last_mut().filter(|_| file.lines.last().is_some_and(|line| line.ending.is_empty())) {
        last.ending = "";
    }
    Ok(result.iter().flat_map(|line| [line.text, line.ending]).collect())
}

struct File<'a> {
    lines: Vec<Line<'a>>,
    views: [OnceCell<View<'a>>; LIKENESSES.len()],
}

impl<'a> File<'a> {
    /// The ending for a line that is put in before the line `index`.
    fn ending_near(&self, index: usize) -> &'a str {
        let nearest_first = self.lines.iter().take(index.max(1)).rev();
        nearest_first.map(|line| line.ending).find(|ending| !ending.is_empty()).unwrap_or("\n")
    }

    /// The line at which `hunk` starts, at or after `from`.
    fn place(&self, hunk: &Hunk<'_>, mut from: usize) -> Outcome<usize> {
        let mut anchored = None;
        for anchor in &hunk.anchors {
            let holding = || Some(from + self.lines[from..].iter().position(|line| line.text.contains(anchor))?);
            let found = self.view(2).find(&[anchor], from).or_else(holding);
            let found = found.ok_or_else(|| format!("there is no line {anchor:?} from line {} on.", from + 1))?;
            (anchored, from) = (Some(found), found + 1);
        }
        let old = hunk.lines.iter().filter_map(|line| match *line {
            HunkLine::Keep(text) | HunkLine::Remove(text) => Some(text),
            HunkLine::Add(_) => None,
        });
        let old: Vec<_> = old.collect();
        if old.is_empty() {
            return Ok(if anchored.is_some() && !hunk.ends_file { from } else { self.lines.len() });
        }

        // The hunk may repeat its anchor as its first line.
        let from = anchored.unwrap_or(from);
        let from = if hunk.ends_file { from.max(self.lines.len().saturating_sub(old.len())) } else { from };
        (0..LIKENESSES.len()).find_map(|level| self.view(level).find(&old, from)).ok_or_else(|| {
            format!("these lines are not there, from line {} on. Read the file again.\n{}", from + 1, old.join("\n"))
        })
    }

    fn view(&self, level: usize) -> &View<'a> {
        self.views[level].get_or_init(|| View::new(self.lines.iter().map(|line| line.text), LIKENESSES[level]))
    }
}

/// Lines as one string, each between line feeds. A search in it takes linear time, however alike the lines are.
struct View<'a> {
    likeness: fn(&str) -> &str,
    joined: String,
    starts: Vec<usize>,
    /// Where each line occurs last. Without it, every hunk that needs a laxer view would be sought to the file's end.
    last: HashMap<&'a str, usize>,
}

impl<'a> View<'a> {
    fn new(lines: impl Iterator<Item = &'a str>, likeness: fn(&str) -> &str) -> Self {
        let (mut joined, mut starts, mut last) = ("\n".to_owned(), Vec::new(), HashMap::new());
        for line in lines {
            last.insert(likeness(line), starts.len());
            starts.push(joined.len() - 1);
            joined.extend([likeness(line), "\n"]);
        }
        Self { likeness, joined, starts, last }
    }

    fn find(&self, lines: &[&str], from: usize) -> Option<usize> {
        if lines.iter().any(|line| self.last.get((self.likeness)(line)).is_none_or(|last| *last < from)) {
            return None;
        }
        let wanted = View::new(lines.iter().copied(), self.likeness).joined;
        let from = *self.starts.get(from)?;
        self.starts.binary_search(&(from + self.joined[from..].find(&wanted)?)).ok()
    }
}
