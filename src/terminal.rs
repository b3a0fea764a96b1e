//! All that the command line prints: data on stdout, and everything else on stderr.
//!
//! Much of it was written by a model or a tool, so control characters are spelt out. That goes for pipes too, which
//! often end in a terminal. JSON and single lines, which is how a call's arguments are shown, hide no character at all.

use std::fmt::Write as _;
use std::io::{self, Write as _};

use anstyle::{AnsiColor, Style};
use cogwheel_api::invisible::spelt_out;
use serde_json::Value;
use unicode_width::UnicodeWidthStr;

/// Whoever read stdout has had enough, as `head` does. That is no fault, so it is not reported.
#[derive(Debug, thiserror::Error)]
#[error("standard output is closed")]
pub(crate) struct ClosedPipe;

pub(crate) fn print_line(text: &str) -> anyhow::Result<()> {
    print_part(&format!("{text}\n"))
}

pub(crate) fn print_part(text: &str) -> anyhow::Result<()> {
    let mut stdout = io::stdout().lock();
    match stdout.write_all(harmless(text).as_bytes()).and_then(|()| stdout.flush()) {
        Ok(()) => Ok(()),
        Err(error) if error.kind() == io::ErrorKind::BrokenPipe => Err(ClosedPipe.into()),
        Err(error) => Err(anyhow::Error::new(error).context("cannot write to standard output")),
    }
}

/// `{:#}` and `{}` of a value both fit, since the escapes are JSON's own.
pub(crate) fn print_json(json: &str) -> anyhow::Result<()> {
    print_line(&spelt_out(json))
}

pub(crate) fn print_table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> anyhow::Result<()> {
    print_part(&table(header, rows))
}

/// Something that the user should read.
pub(crate) fn note(text: &str) {
    write_stderr(Style::new(), "", &format!("{text}\n"));
}

/// Something that the user may skip, such as a step on the way to an answer.
pub(crate) fn aside(text: &str) {
    write_stderr(Style::new().dimmed(), text, "\n");
}

pub(crate) fn prompt(text: &str) {
    write_stderr(Style::new().bold(), text, "");
}

pub(crate) fn warning(text: &str) {
    write_stderr(AnsiColor::Yellow.on_default().bold(), "warning:", &format!(" {text}\n"));
}

pub(crate) fn error(text: &str) {
    write_stderr(AnsiColor::Red.on_default().bold(), "error:", &format!(" {text}\n"));
}

/// anstream drops the style unless stderr is a terminal and `NO_COLOR` is unset.
fn write_stderr(style: Style, styled: &str, plain: &str) {
    let text = format!("{style}{}{style:#}{}", harmless(styled), harmless(plain));
    let _nowhere_left_to_complain = anstream::stderr().write_all(text.as_bytes());
}

/// Spells out whatever could drive a terminal. The escapes are JSON's, so JSON keeps its meaning.
fn harmless(text: &str) -> String {
    const DIRECTION_OVERRIDES: [char; 2] = ['\u{202d}', '\u{202e}'];
    let mut shown = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        if character.is_control() && !matches!(character, '\n' | '\t') || DIRECTION_OVERRIDES.contains(&character) {
            let _infallible = write!(shown, "\\u{:04x}", u32::from(character));
        } else {
            shown.push(character);
        }
    }
    shown
}

/// At most `max_chars` of `text`, on one line, so that it cannot pass for a line of ours.
pub(crate) fn one_line(text: &str, max_chars: usize) -> String {
    let text = spelt_out(text);
    let mut characters = text.split_whitespace().flat_map(|word| [" ", word]).skip(1).flat_map(str::chars);
    let mut line: String = characters.by_ref().take(max_chars).collect();
    if characters.next().is_some() {
        line.push_str("...");
    }
    line
}

/// A word as a shell must be given it, for a command that we suggest.
pub(crate) fn quoted(word: &str) -> String {
    shlex::try_quote(word).map_or_else(|_| word.to_owned(), Into::into)
}

fn table(header: &[&str], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let cell = |text: &str| if text.is_empty() { "-".to_owned() } else { one_line(text, 256) };
    let mut lines: Vec<Vec<_>> = vec![header.iter().map(|title| cell(title)).collect()];
    lines.extend(rows.into_iter().map(|row| row.iter().map(|text| cell(text)).collect()));
    aligned(lines, &[]).iter().map(|line| format!("{line}\n")).collect()
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Align {
    Left,
    Right,
}

/// A line for each row, with the cells in columns. Those beyond `aligns` are set to the left.
pub(crate) fn aligned(mut rows: Vec<Vec<String>>, aligns: &[Align]) -> Vec<String> {
    let mut widths = vec![0; rows.iter().map(Vec::len).max().unwrap_or_default()];
    for (column, cell) in rows.iter_mut().flat_map(|row| row.iter_mut().enumerate()) {
        // Spelling a character out makes it wider.
        *cell = harmless(cell);
        widths[column] = cell.width().max(widths[column]);
    }
    let pad = |(column, cell): (usize, &String)| {
        let gap = " ".repeat(widths[column] - cell.width());
        if aligns.get(column) == Some(&Align::Right) { gap + cell } else { format!("{cell}{gap}") }
    };
    rows.iter().map(|row| row.iter().enumerate().map(pad).collect::<Vec<_>>().join("   ").trim_end().into()).collect()
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub(crate) enum Format {
    #[default]
    Text,
    Json,
    Jsonl,
}

impl Format {
    /// Prints the server's reply as it came, with fields that this client does not know, or else calls `as_text`.
    pub(crate) fn print(self, reply: &Value, as_text: impl FnOnce() -> anyhow::Result<()>) -> anyhow::Result<()> {
        match (self, reply["items"].as_array()) {
            (Self::Text, _) => as_text(),
            (Self::Json, _) => print_json(&format!("{reply:#}")),
            (Self::Jsonl, Some(items)) => items.iter().try_for_each(|item| print_json(&item.to_string())),
            (Self::Jsonl, None) => print_json(&reply.to_string()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOSTILE: &str = "é\x1b]0;title\x07\r\u{9b}2J\u{202e}\x7f\tone\r\ntwo";

    #[test]
    fn text_cannot_drive_a_terminal() {
        assert_eq!(harmless(HOSTILE), "é\\u001b]0;title\\u0007\\u000d\\u009b2J\\u202e\\u007f\tone\ntwo");
    }

    #[test]
    fn json_stays_exact() {
        let printed = harmless(&Value::from(HOSTILE).to_string());
        assert!(!printed.contains(char::is_control), "{printed}");
        assert_eq!(serde_json::from_str::<String>(&printed).unwrap(), HOSTILE);
    }

    #[test]
    fn a_cell_stays_in_its_row_and_column() {
        let rows = [vec!["two\nlines".to_owned(), String::new()], vec!["é".to_owned(), "x".to_owned()]];
        assert_eq!(table(&["NAME", "B"], rows), "NAME        B\ntwo lines   -\né           x\n");
        assert_eq!(one_line(" ééé\n ééé ", 5), "ééé é...");
        assert_eq!(one_line("a\u{200b}b\u{2028}c", 20), r"a\u200bb\u2028c");
    }
}
