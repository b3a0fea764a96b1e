//! `cogwheel send`

use super::message::Message;
use crate::client::ClientArgs;
use crate::exit::Exit;
use crate::terminal;

const EXAMPLES: &str = "\
Example:
  run=$(cogwheel send \"How many orders are there?\")
  cogwheel result \"$run\" --wait 60";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Send {
    #[command(flatten)]
    message: Message,

    #[command(flatten)]
    client: ClientArgs,
}

impl Send {
    pub(crate) async fn run(self) -> anyhow::Result<Exit> {
        let run = self.client.connect()?.send(self.message.into_request()?).await?;
        self.client.output.print(&run.json, || terminal::print_line(&run.value.run_id))?;
        Ok(Exit::Success)
    }
}
