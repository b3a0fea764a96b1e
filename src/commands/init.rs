//! `cogwheel init`

use std::fs::{self, File};
use std::io::{ErrorKind, Write};
use std::path::PathBuf;

use anyhow::{Context, bail};

use crate::exit::Exit;
use crate::terminal;

const TEMPLATE: &str = include_str!("init.yaml");

#[derive(clap::Args)]
#[command(after_help = "Example:\n  cogwheel init my-agent && cogwheel dev -f my-agent")]
pub(crate) struct Init {
    /// Where to write it [default: the current folder]
    dir: Option<PathBuf>,
}

impl Init {
    pub(crate) fn run(self) -> anyhow::Result<Exit> {
        let folder = self.dir.unwrap_or_default();
        fs::create_dir_all(&folder).with_context(|| format!("cannot create the folder {}", folder.display()))?;
        let path = folder.join("agent.yaml");
        let shown = terminal::quoted(&path.to_string_lossy());
        match File::create_new(&path).and_then(|mut file| file.write_all(TEMPLATE.as_bytes())) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {
                bail!("{shown} already exists, and is left as it is; name another folder: `cogwheel init DIR`")
            }
            written => written.with_context(|| format!("cannot write {shown}"))?,
        }
        terminal::note(&format!(
            "Wrote {shown}. Try it:\n\n  \
             cogwheel dev -f {shown} --ask \"What is 19 * 23?\"\n\n\
             Without --ask it keeps running, and loads the file again whenever you save it."
        ));
        Ok(Exit::Success)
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
