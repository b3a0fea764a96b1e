//! `cogwheel cancel`

use anyhow::Context;
use cogwheel_api::RunStatus;

use crate::client::ClientArgs;
use crate::exit::Exit;
use crate::terminal;

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  cogwheel cancel \"$run\"\n  cogwheel cancel --thread ticket-7")]
pub(crate) struct Cancel {
    /// The run [default: the one that the thread is busy with]
    #[arg(value_parser = clap::builder::NonEmptyStringValueParser::new())]
    run_id: Option<String>,

    /// The thread, if no run is named
    #[arg(short, long, env = "COGWHEEL_THREAD", value_name = "NAME", default_value = "default")]
    thread: String,

    #[command(flatten)]
    client: ClientArgs,
}

impl Cancel {
    pub(crate) async fn run(self) -> anyhow::Result<Exit> {
        let client = self.client.connect()?;
        let run_id = match self.run_id {
            Some(run_id) => run_id,
            None => {
                let state = client.thread(&self.thread).await?;
                state.active_run_id.with_context(|| format!("thread `{}` has no run to cancel", self.thread))?
            }
        };
        let run = client.cancel(&run_id).await?;
        let outcome = match run.value.status {
            RunStatus::Cancelled => "cancelled",
            RunStatus::Done => "was already done",
            RunStatus::Failed => "had already failed",
            RunStatus::Queued | RunStatus::Running | RunStatus::Waiting => "is being cancelled",
        };
        self.client.output.print(&run.json, || terminal::print_line(&format!("run/{run_id} {outcome}")))?;
        Ok(Exit::Success)
    }
}
