//! `cogwheel chat`: `ask`, once for each line of input.

use anyhow::bail;
use cogwheel_api::{CheckReply, CheckRequest, ThreadRequest};
use serde::de::IgnoredAny;
use tokio::signal::unix::Signal;

use super::ask::{converse, ctrl_c, follow};
use super::controls::Drawing;
use super::input::Input;
use super::message::Recipient;
use super::view::{View, ViewArgs};
use crate::client::{Client, ClientArgs};
use crate::exit::Exit;
use crate::terminal::{self, Format};

const HELP: &str = "A number clicks that button. /compact summarises this thread, and /clear erases it.\n\
                    Ctrl-C cancels an answer. Ctrl-D or /exit leaves.";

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
        let (mut input, mut ctrl_c) = (Input::default(), ctrl_c()?);
        // Piped lines are never commands, and the first that fails ends the chat: later ones may depend on it.
        let is_interactive = input.is_interactive();
        if is_interactive {
            terminal::aside(&format!("Thread `{}`. {HELP}", self.recipient.thread));
        }
        let mut shown = tokio::select! {
            shown = self.resume(&client, &mut input) => shown?,
            _ = ctrl_c.recv() => return Ok(Exit::Interrupted),
        };
        loop {
            let (line, exit) = tokio::select! {
                line = input.line("> ") => (line?, Exit::Success),
                _ = ctrl_c.recv() => (None, Exit::Interrupted),
            };
            let Some(line) = line else {
                input.abandon_prompt();
                return Ok(exit);
            };
            let outcome = match line.trim() {
                "" => continue,
                "/exit" | "/quit" if is_interactive => return Ok(Exit::Success),
                "/clear" if is_interactive => {
                    let cleared = self.on_thread(&client, "clear", "The thread is empty.", &mut ctrl_c).await;
                    cleared.inspect(|_| shown = Drawing::default())
                }
                "/compact" if is_interactive => {
                    self.on_thread(&client, "compact", "The thread is compacted.", &mut ctrl_c).await
                }
                _ => {
                    let message = self.recipient.request(shown.click(line.trim_end()).unwrap_or(line));
                    let mut view = View::for_chat(self.view, self.client.output);
                    let outcome = converse(&client, message, &mut view, Some(&mut input), &mut ctrl_c).await;
                    shown = view.into_drawing().unwrap_or(shown);
                    outcome
                }
            };
            let exit = outcome.unwrap_or_else(|error| Exit::report(&error));
            if matches!(exit, Exit::ClosedPipe | Exit::RunUnfinished) || exit != Exit::Success && !is_interactive {
                return Ok(exit);
            }
        }
    }

    /// Shows a person where the thread was left: its controls, or the run that still waits for a decision.
    async fn resume(&self, client: &Client, input: &mut Input) -> anyhow::Result<Drawing> {
        let thread = client.thread(&self.recipient.thread).await?;
        let shown = Drawing::of(&thread.controls, false);
        if !input.is_interactive() {
            return Ok(shown);
        }
        if let Some(run_id) = thread.active_run_id
            && !client.run(&run_id).await?.pending.is_empty()
        {
            let mut view = View::for_chat(self.view, self.client.output);
            follow(client, &run_id, &mut view, Some(input)).await?;
            // A number may only click what is on the screen.
            return Ok(view.into_drawing().unwrap_or_default());
        }
        if self.client.output == Format::Text {
            terminal::print_part(&shown.text())?;
        }
        Ok(shown)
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

    async fn on_thread(&self, client: &Client, route: &str, done: &str, ctrl_c: &mut Signal) -> anyhow::Result<Exit> {
        let (path, request) = ([route], ThreadRequest { thread: Some(self.recipient.thread.clone()) });
        tokio::select! {
            reply = client.post::<IgnoredAny>(&path, &request) => reply?,
            _ = ctrl_c.recv() => bail!("stopped waiting; the server may still {route} the thread"),
        };
        terminal::aside(done);
        Ok(Exit::Success)
    }
}
