//! `cogwheel send`

use cogwheel_api::SendRequest;

use super::message::{LinkArgs, Message};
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
    link: LinkArgs,

    #[command(flatten)]
    client: ClientArgs,
}

impl Send {
    pub(crate) async fn run(self) -> anyhow::Result<Exit> {
        let client = self.client.connect()?;
        let run = client.send(SendRequest { events: self.link.events, ..self.message.into_request()? }).await?;
        self.client.output.print(&run.json, || terminal::print_line(&run.value.run_id))?;
        Ok(Exit::Success)
    }
}
