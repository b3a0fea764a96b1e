//! `cogwheel delete`

use anyhow::{bail, ensure};
use cogwheel_resources::check_name;
use serde_json::json;

use super::apply::label;
use super::noun::Noun;
use crate::client::ClientArgs;
use crate::exit::Exit;
use crate::terminal::{self, Format};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  cogwheel delete agent support\n  cogwheel delete threads ticket-7 ticket-8")]
pub(crate) struct Delete {
    /// What to delete. A run goes with its thread
    #[arg(value_enum, ignore_case = true)]
    kind: Noun,

    /// Which ones
    #[arg(value_name = "NAME", required = true)]
    names: Vec<String>,

    #[command(flatten)]
    client: ClientArgs,
}

impl Delete {
    pub(crate) async fn run(self) -> anyhow::Result<Exit> {
        let kind = match self.kind.kind() {
            Some(kind) => kind.as_str(),
            None if self.kind == Noun::Threads => "Thread",
            None if self.kind == Noun::Approvals => bail!("an approval cannot be deleted; use `cogwheel deny`"),
            None if self.kind == Noun::Audit => bail!("the audit log cannot be deleted"),
            None => bail!("a run cannot be deleted alone; stop it with `cogwheel cancel`, or delete its thread"),
        };
        for name in &self.names {
            if self.kind == Noun::Threads {
                // A URL drops these segments, and would then name something else.
                ensure!(!["", ".", ".."].contains(&name.as_str()), "a URL cannot name a thread `{name}`");
            } else {
                check_name(name).map_err(anyhow::Error::msg)?;
            }
        }

        let client = self.client.connect()?;
        let mut deleted = Vec::new();
        for name in &self.names {
            if self.kind == Noun::Threads {
                client.delete_thread(name).await?;
            } else {
                client.delete(&["resources", kind, name.as_str()]).await?;
            }
            // At once, so that a later failure does not hide what is gone.
            if self.client.output == Format::Text {
                terminal::print_line(&format!("{} deleted", label(kind, name)))?;
            }
            deleted.push(json!({"kind": kind, "name": name, "change": "deleted"}));
        }
        self.client.output.print(&json!({"items": deleted}), || Ok(()))?;
        Ok(Exit::Success)
    }
}
