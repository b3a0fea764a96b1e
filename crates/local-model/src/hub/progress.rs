//! Shows a download on stderr: a bar on a terminal, and plain lines anywhere else.

use std::fmt::Arguments;
use std::io::{Write, stderr};

use indicatif::{DecimalBytes, ProgressBar, ProgressStyle};

/// Smaller files arrive before anyone wonders.
const MIN_SHOWN_BYTES: u64 = 8_000_000;
const BAR: &str = "{wide_bar} {decimal_bytes}/{decimal_total_bytes}, {decimal_bytes_per_sec}, {eta} left";

pub(super) struct Progress {
    label: String,
    size: u64,
    display: Display,
}

enum Display {
    NotStarted,
    Bar(ProgressBar),
    Lines { tenths: u64 },
}

impl Progress {
    pub(super) fn new(label: String, size: u64) -> Self {
        Self { label, size, display: Display::NotStarted }
    }

    pub(super) fn set(&mut self, bytes: u64) {
        if self.size < MIN_SHOWN_BYTES {
            return;
        }
        let reached = bytes / (self.size / 10);
        match &mut self.display {
            Display::NotStarted => {
                say(format_args!("Downloading {} ({}). This happens once.", self.label, DecimalBytes(self.size)));
                let style = ProgressStyle::with_template(BAR).unwrap_or_else(|_| ProgressStyle::default_bar());
                let bar = ProgressBar::new(self.size).with_style(style).with_position(bytes);
                self.display = if bar.is_hidden() { Display::Lines { tenths: reached } } else { Display::Bar(bar) };
            }
            Display::Bar(bar) => bar.set_position(bytes),
            Display::Lines { tenths } if reached > *tenths => {
                *tenths = reached;
                say(format_args!("Downloaded {}% of {}", reached * 10, self.label));
            }
            Display::Lines { .. } => {}
        }
    }
}

/// Unlike `eprintln!`, this survives a closed stderr.
pub(super) fn say(line: Arguments<'_>) {
    let _ = writeln!(stderr(), "{line}");
}
