//! `cogwheel download`

use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, ensure};
use cogwheel_api::{ResultRequest, RunResult, safe_file_name};
use serde_json::json;

use crate::client::ClientArgs;
use crate::exit::Exit;
use crate::terminal;

const EXAMPLES: &str = "\
Examples:
  cogwheel download
  cogwheel download \"$run\" --to reports";
const MAX_NAMESAKES: u32 = 10_000;

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Download {
    /// The run [default: the thread's latest]
    run_id: Option<String>,

    /// The thread, if no run is named
    #[arg(short, long, env = "COGWHEEL_THREAD", value_name = "NAME", default_value = "default")]
    thread: String,

    /// The folder to save in. A file whose name is taken gets a number
    #[arg(long, env = "COGWHEEL_TO", value_name = "DIR", default_value = "downloads")]
    to: PathBuf,

    #[command(flatten)]
    client: ClientArgs,
}

impl Download {
    pub(crate) async fn run(self) -> anyhow::Result<Exit> {
        let client = self.client.connect()?;
        let request = ResultRequest { run_id: self.run_id, thread: Some(self.thread), ..ResultRequest::default() };
        let run = client.result(request, Duration::ZERO).await?.value;
        ensure!(
            run.status.has_ended(),
            "the run is {}; `cogwheel result --follow` waits for its end",
            run.status.as_str()
        );
        let files = run.files.iter().map(|file| (file.name.clone(), "files", file.id.clone()));
        let tables = run.tables().enumerate().map(|(index, table)| (table.file_name(), "tables", index.to_string()));
        let mut saved = Vec::new();
        for (name, kind, key) in files.chain(tables).collect::<Vec<_>>() {
            let data = client.get_bytes(&["runs", &run.run_id, kind, &key]).await?;
            let path = save(&self.to, &name, &data).with_context(|| format!("cannot save in {}", self.to.display()))?;
            saved.push(path.display().to_string());
        }
        if saved.is_empty() {
            terminal::note("The run has no files and no tables.");
        }
        let as_text = || saved.iter().try_for_each(|path| terminal::print_line(path));
        self.client.output.print(&json!({ "items": saved }), as_text)?;
        Ok(Exit::Success)
    }
}

/// Only ever makes a new file, so it follows no link and replaces nothing.
fn save(folder: &Path, name: &str, data: &[u8]) -> io::Result<PathBuf> {
    fs::create_dir_all(folder)?;
    let name = Some(safe_file_name(name)).filter(|name| !name.is_empty()).unwrap_or_else(|| "file".into());
    let (stem, extension) = name.split_at(name.rfind('.').unwrap_or(name.len()));
    for number in 1..=MAX_NAMESAKES {
        let path = folder.join(if number == 1 { name.clone() } else { format!("{stem}-{number}{extension}") });
        match File::create_new(&path) {
            Err(error) if error.kind() == ErrorKind::AlreadyExists => {}
            file => return file?.write_all(data).map(|()| path),
        }
    }
    Err(ErrorKind::AlreadyExists.into())
}

/// Says what there is to save beyond what was shown.
pub(super) fn mention(run: &RunResult) {
    for file in &run.files {
        terminal::note(&format!("File: {} ({}, {} bytes)", safe_file_name(&file.name), file.media_type, file.bytes));
    }
    if !run.files.is_empty() || run.tables().any(|table| table.truncated && !table.call_id.is_empty()) {
        terminal::note(&format!("To save files and whole tables: cogwheel download {}", run.run_id));
    }
}
