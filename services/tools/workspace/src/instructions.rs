//! `read_instructions` and `load_skill`: what a repository tells an agent, in `AGENTS.md` and `SKILL.md` files.

use std::{
    ops::ControlFlow,
    path::{Path, PathBuf},
};

use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use crate::{
    Outcome,
    files::MAX_REPLY_BYTES,
    folder::{Folder, explain},
    text,
    walk::{shown, walk},
};

const MAX_GUIDE_BYTES: usize = 32 << 10;
const MAX_DEPTH: usize = 6;
const MAX_SKILLS: usize = 100;
const MAX_NAME_BYTES: usize = 64;
const MAX_DESCRIPTION_BYTES: usize = 1024;

/// The same files give the same text, so that a provider can cache the prompt that holds it.
pub(crate) fn read(folder: &Folder, shell: &str, cancel: &CancellationToken) -> Outcome {
    let found = Found::in_folder(folder, cancel)?;
    let mut sections = guides(folder, &found.guides);
    let (path, system) = (shown(&folder.path), std::env::consts::OS);
    sections.push(format!("# Environment\nThe workspace is {path}, on {system}. Paths are relative to it.\n{shell}"));

    if !found.skills.is_empty() {
        let lines = found.skills.iter().take(MAX_SKILLS).map(|path| match Skill::read(folder, path) {
            Ok(skill) => format!("- {}: {}", skill.name, skill.description),
            Err(reason) => format!("- ({} cannot be loaded: {reason})", shown(path)),
        });
        let mut lines: Vec<_> = lines.collect();
        if found.skills.len() > MAX_SKILLS {
            lines.push(format!("[Skills past the first {MAX_SKILLS} are left out.]"));
        }
        sections
            .push(format!("# Skills\nBefore a task that one of these fits, call load_skill.\n{}", lines.join("\n")));
    }
    Ok(sections.join("\n\n"))
}

fn guides(folder: &Folder, paths: &[PathBuf]) -> Vec<String> {
    let (mut sections, mut room) = (Vec::new(), MAX_GUIDE_BYTES);
    for path in paths {
        let content = match folder.read_text(path) {
            Ok(file) => text::lines(&file.content).flat_map(|line| [line.text, "\n"]).collect(),
            Err(error) => format!("[{}]", explain(path, &error)),
        };
        if content.trim().is_empty() {
            continue;
        }
        let scope = match path.parent().filter(|parent| *parent != Path::new("")) {
            Some(parent) => format!(", for the files under {}/", shown(parent)),
            None => String::new(),
        };
        let section = format!("# Instructions from {}{scope}\n{}", shown(path), content.trim());
        let Some(left) = room.checked_sub(section.len()) else {
            let (start, limit) = (text::start(&section, room), MAX_GUIDE_BYTES >> 10);
            sections.push(format!("{start}\n[Cut at {limit} KiB, in {}. Read the rest with read_file.]", shown(path)));
            break;
        };
        room = left;
        sections.push(section);
    }
    sections
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct LoadSkill {
    name: String,
}

impl LoadSkill {
    pub(crate) fn run(self, folder: &Folder, cancel: &CancellationToken) -> Outcome {
        let mut names = Vec::new();
        for path in Found::in_folder(folder, cancel)?.skills.iter().take(MAX_SKILLS) {
            let Ok(Skill { name, body, .. }) = Skill::read(folder, path) else { continue };
            if name.eq_ignore_ascii_case(self.name.trim()) {
                let cut = if body.len() > MAX_REPLY_BYTES { "\n[Cut. Read the rest with read_file.]" } else { "" };
                let (path, body) = (shown(path), text::start(&body, MAX_REPLY_BYTES));
                return Ok(format!("[From {path}. Paths in it are relative to that file.]\n{body}{cut}"));
            }
            names.push(name);
        }
        let known = if names.is_empty() { "none".to_owned() } else { names.join(", ") };
        Err(format!("There is no such skill. The workspace has: {known}."))
    }
}

/// The shallowest first.
#[derive(Default)]
struct Found {
    guides: Vec<PathBuf>,
    skills: Vec<PathBuf>,
}

impl Found {
    fn in_folder(folder: &Folder, cancel: &CancellationToken) -> Outcome<Self> {
        let mut found = Self::default();
        let walked = walk(folder, Path::new(""), MAX_DEPTH, cancel, |entry| {
            match entry.path.file_name().filter(|_| !entry.kind.is_dir()) {
                Some(name) if name.eq_ignore_ascii_case("AGENTS.md") => found.guides.push(entry.path),
                Some(name) if name.eq_ignore_ascii_case("SKILL.md") => found.skills.push(entry.path),
                _ => {}
            }
            ControlFlow::Continue(())
        });
        walked.map(|_| found).map_err(|error| explain(".", &error))
    }
}

#[derive(Deserialize)]
struct Skill {
    name: String,
    description: String,
    #[serde(skip)]
    body: String,
}

impl Skill {
    fn read(folder: &Folder, path: &Path) -> Outcome<Self> {
        let file = folder.read_text(path).map_err(|error| explain(path, &error))?;
        let lines: Vec<_> = text::lines(file.content.trim_start()).map(|line| line.text).collect();
        let mut parts = lines.splitn(3, |line| line.trim_end() == "---");
        let (Some([]), Some(front), Some(body)) = (parts.next(), parts.next(), parts.next()) else {
            return Err("it must start with `name` and `description` between two lines of `---`".to_owned());
        };
        let Self { name, description, .. } = serde_saphyr::from_str(&front.join("\n"))
            .map_err(|error| one_line(error.to_string().lines().next().unwrap_or_default(), 200))?;
        Ok(Self {
            name: one_line(&name, MAX_NAME_BYTES),
            description: one_line(&description, MAX_DESCRIPTION_BYTES),
            body: body.join("\n").trim().to_owned(),
        })
    }
}

fn one_line(text: &str, bytes: usize) -> String {
    text::start(text, bytes).split_whitespace().collect::<Vec<_>>().join(" ")
}
