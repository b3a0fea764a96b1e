//! `cogwheel init`

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};

use crate::exit::Exit;
use crate::terminal;

const TEMPLATE: &str = include_str!("init.yaml");
const TEST_CASE: &str = include_str!("init.md");

#[derive(clap::Args)]
#[command(after_help = "Example:\n  cogwheel init my-agent && cogwheel dev -f my-agent")]
pub(crate) struct Init {
    /// Where to write them [default: the current folder]
    dir: Option<PathBuf>,
}

impl Init {
    pub(crate) fn run(self) -> anyhow::Result<Exit> {
        let folder = self.dir.unwrap_or_default();
        let (agent, tests) = (folder.join("agent.yaml"), folder.join("tests"));
        let case = tests.join("arithmetic.md");
        let shown = |path: &Path| terminal::quoted(&path.to_string_lossy());
        ensure!(
            write_new(&agent, TEMPLATE)?,
            "{} already exists, and is left as it is; name another folder: `cogwheel init DIR`",
            shown(&agent)
        );
        let also = if write_new(&case, TEST_CASE)? { format!(" and {}", shown(&case)) } else { String::new() };
        let (agent, case) = (shown(&agent), shown(&case));
        terminal::note(&format!(
            "Wrote {agent}{also}. Try it:\n\n  \
             cogwheel dev -f {agent} --ask \"What is 19 * 23?\"\n  \
             cogwheel test {case} -f {agent}\n\n\
             Without --ask, dev keeps running, and loads the file again whenever you save it."
        ));
        Ok(Exit::Success)
    }
}

/// False if the file exists.
fn write_new(path: &Path, text: &str) -> anyhow::Result<bool> {
    if let Some(folder) = path.parent() {
        fs::create_dir_all(folder).with_context(|| format!("cannot create the folder {}", folder.display()))?;
    }
    match File::create_new(path).and_then(|mut file| file.write_all(text.as_bytes())) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(false),
        written => written.map(|()| true).with_context(|| format!("cannot write {}", path.display())),
    }
}

#[cfg(test)]
mod tests {
    use cogwheel_resources::{Source, load};

    use super::TEMPLATE;

    #[test]
    fn the_template_is_valid_with_and_without_its_commented_settings() {
        let count = |text: &str| load(&[Source::new("agent.yaml", text)], |_| Some("key".into())).unwrap().len();
        assert_eq!(count(TEMPLATE), 2);

        // Settings are commented out with a bare `#`, and prose with `##`.
        let uncomment = |line: &str| if line.contains("##") { line.to_owned() } else { line.replacen("# ", "", 1) };
        let lines: Vec<_> = TEMPLATE.lines().filter(|line| line.trim() != "provider: local").map(uncomment).collect();
        assert_eq!(count(&lines.join("\n")), 3);
    }
}
