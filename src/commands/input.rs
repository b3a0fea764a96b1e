//! Lines from standard input, for messages and for decisions.

use std::io::{self, BufRead, IsTerminal, Read};

use anyhow::Context;
use tokio::task::{JoinHandle, spawn_blocking};

use super::message::{READ_LIMIT, decode};
use crate::terminal;

type Line = anyhow::Result<Option<String>>;

#[derive(Default)]
pub(crate) struct Input {
    /// A read cannot be cancelled, so one that was given up serves the next caller.
    reading: Option<JoinHandle<Line>>,
    put_back: Option<String>,
}

impl Input {
    pub(super) fn is_interactive(&self) -> bool {
        io::stdin().is_terminal()
    }

    /// `None` at the end of the input. Dropping the future loses no line.
    pub(super) async fn line(&mut self, prompt: &str) -> Line {
        if let Some(line) = self.put_back.take() {
            return Ok(Some(line));
        }
        if self.is_interactive() {
            terminal::prompt(prompt);
        }
        let line = self.reading.get_or_insert_with(|| spawn_blocking(read_line)).await;
        self.reading = None;
        line?
    }

    pub(super) fn put_back(&mut self, line: String) {
        self.put_back = Some(line);
    }

    /// Ends the line of a prompt that got no answer.
    pub(super) fn abandon_prompt(&self) {
        if self.is_interactive() {
            terminal::note("");
        }
    }
}

fn read_line() -> Line {
    let mut line = Vec::new();
    io::stdin().lock().take(READ_LIMIT).read_until(b'\n', &mut line).context("cannot read standard input")?;
    (!line.is_empty()).then(|| decode(&line)).transpose()
}
