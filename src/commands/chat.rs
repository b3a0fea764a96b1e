//! `cogwheel chat`: `ask`, once for each line of input.

use std::io::{self, BufRead, IsTerminal, Read};

use anyhow::{Context, bail};
use cogwheel_api::{CheckReply, CheckRequest, ThreadRequest};
use serde::de::IgnoredAny;
use tokio::task::spawn_blocking;

use super::ask::{converse, ctrl_c};
use super::message::{READ_LIMIT, Recipient, decode};
use super::view::{View, ViewArgs};
use crate::client::{Client, ClientArgs};
use crate::exit::Exit;
use crate::terminal;

const HELP: &str = "/clear erases this thread. Ctrl-C cancels an answer. Ctrl-D or /exit leaves.";

#[derive(clap::Args)]
#[command(after_help = format!("{HELP}\n\nExample:\n  cogwheel chat --agent support --thread ticket-7"))]
pub(crate) struct Chat {
    #[command(flatten)]
    recipient: Recipient,

    #[command(flatten)]
    view: ViewArgs,

    #[command(flatten)]
    client: ClientArgs,
}

impl Chat {
    pub(crate) async fn run(self) -> anyhow::Result<Exit> {
        let client = self.client.connect()?;
        self.check(&client).await?;
        // Piped lines are all messages, and the first that fails ends the chat: later ones may depend on it.
        let is_interactive = io::stdin().is_terminal();
        if is_interactive {
            terminal::aside(&format!("Thread `{}`. {HELP}", self.recipient.thread));
        }
        let mut ctrl_c = ctrl_c()?;
        loop {
            if is_interactive {
                terminal::prompt("> ");
            }
            let (line, exit) = tokio::select! {
                line = read_line() => (line?, Exit::Success),
                _ = ctrl_c.recv() => (None, Exit::Interrupted),
            };
            let Some(line) = line else {
                terminal::prompt(if is_interactive { "\n" } else { "" });
                return Ok(exit);
            };
            let outcome = match line.trim() {
                "" => continue,
                "/exit" | "/quit" if is_interactive => return Ok(Exit::Success),
                "/clear" if is_interactive => self.clear(&client).await,
                _ => {
                    let view = View::new(self.view, self.client.output);
                    converse(&client, self.recipient.request(line), view, &mut ctrl_c).await
                }
            };
            let exit = outcome.unwrap_or_else(|error| Exit::report(&error));
            if exit == Exit::ClosedPipe || exit != Exit::Success && !is_interactive {
                return Ok(exit);
            }
        }
    }

    /// Finds a wrong address, token or agent before anything has been typed.
    async fn check(&self, client: &Client) -> anyhow::Result<()> {
        let (thread, agent) = (Some(self.recipient.thread.clone()), self.recipient.agent.clone());
        let request = CheckRequest { thread, agent, ..CheckRequest::default() };
        let check: CheckReply = client.post(&["send", "check"], &request).await?.value;
        if !check.ready {
            bail!(check.detail.unwrap_or_else(|| "the agent is not ready".to_owned()));
        }
        Ok(())
    }

    async fn clear(&self, client: &Client) -> anyhow::Result<Exit> {
        client.post::<IgnoredAny>(&["clear"], &ThreadRequest { thread: Some(self.recipient.thread.clone()) }).await?;
        terminal::aside("The thread is empty.");
        Ok(Exit::Success)
    }
}

async fn read_line() -> anyhow::Result<Option<String>> {
    let read = || {
        let mut line = Vec::new();
        io::stdin().lock().take(READ_LIMIT).read_until(b'\n', &mut line).context("cannot read standard input")?;
        (!line.is_empty()).then(|| decode(&line)).transpose()
    };
    spawn_blocking(read).await?
}
