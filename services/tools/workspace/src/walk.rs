//! Visits a tree, the shallowest entries first and each folder in order of name. Links are not followed.

use std::{
    collections::VecDeque,
    io,
    ops::ControlFlow,
    path::{Path, PathBuf},
    rc::Rc,
};

use cap_std::fs::FileType;
use ignore::gitignore::{Gitignore, GitignoreBuilder};
use tokio_util::sync::CancellationToken;

use crate::{
    folder::{Folder, or_dot},
    text,
};

pub(crate) const MAX_ENTRIES: usize = 200_000;

pub(crate) struct Entry {
    pub(crate) path: PathBuf,
    pub(crate) kind: FileType,
    /// It is `.git` or `node_modules`, or a `.gitignore` names it. Such a folder is not entered.
    pub(crate) is_ignored: bool,
}

#[derive(PartialEq)]
pub(crate) enum Walked {
    All,
    /// The visitor, a cancellation or [`MAX_ENTRIES`] ended the walk.
    Part,
}

pub(crate) fn walk(
    folder: &Folder,
    start: &Path,
    depth: usize,
    cancel: &CancellationToken,
    mut visit: impl FnMut(Entry) -> ControlFlow<()>,
) -> io::Result<Walked> {
    let above: Vec<_> = start.ancestors().skip(1).collect();
    let rules = above.into_iter().rev().fold(Rules::default(), |rules, path| rules.within(folder, path));
    let mut waiting = VecDeque::from([(start.to_owned(), 1, rules)]);
    let mut room = MAX_ENTRIES;

    while let Some((parent, level, rules)) = waiting.pop_front() {
        let entries = match folder.dir.read_dir(or_dot(&parent)) {
            Ok(entries) => entries,
            Err(error) if level == 1 => return Err(error),
            // A command may have removed it meanwhile.
            Err(_) => continue,
        };
        let named =
            entries.map_while(Result::ok).filter_map(|entry| Some((entry.file_name(), entry.file_type().ok()?)));
        let mut entries: Vec<_> = named.take(room + 1).collect();
        entries.sort_by(|(a, _), (b, _)| a.cmp(b));
        let rules = rules.within(folder, &parent);

        for (name, kind) in entries {
            let path = parent.join(&name);
            let is_ignored = name == ".git" || name == "node_modules" || rules.ignore(&path, kind.is_dir());
            if kind.is_dir() && !is_ignored && level < depth {
                waiting.push_back((path.clone(), level + 1, rules.clone()));
            }
            if room == 0 || cancel.is_cancelled() || visit(Entry { path, kind, is_ignored }).is_break() {
                return Ok(Walked::Part);
            }
            room -= 1;
        }
    }
    Ok(Walked::All)
}

/// The `.gitignore` files that apply in a folder, the outermost first.
#[derive(Clone, Default)]
struct Rules(Vec<Rc<(PathBuf, Gitignore)>>);

impl Rules {
    fn within(mut self, folder: &Folder, path: &Path) -> Self {
        if let Ok(file) = folder.read_text(&path.join(".gitignore")) {
            let mut builder = GitignoreBuilder::new(".");
            for line in text::lines(&file.content) {
                // Like git, pass over a line that is no pattern.
                _ = builder.add_line(None, line.text);
            }
            self.0.extend(builder.build().map(|rules| Rc::new((path.to_owned(), rules))));
        }
        self
    }

    fn ignore(&self, path: &Path, is_dir: bool) -> bool {
        let mut verdicts =
            self.0.iter().rev().filter_map(|file| Some(file.1.matched(path.strip_prefix(&file.0).ok()?, is_dir)));
        verdicts.find(|verdict| !verdict.is_none()).is_some_and(|verdict| verdict.is_ignore())
    }
}

/// A path for one line of a listing. A name with a line break must not pose as two.
pub(crate) fn shown(path: &Path) -> String {
    let text = or_dot(path).to_string_lossy();
    if text.contains(char::is_control) { format!("{text:?}") } else { text.into_owned() }
}
