//! Lets an answer stream without showing a figure before it is checked.

use crate::Sources;
use crate::scan::{self, Scanner};

/// Follows one answer. When that ends, [`Sources::check`] decides about what is still held.
#[derive(Default)]
pub struct Holdback {
    text: String,
    /// Everything before it is settled and has a source.
    scanner: Scanner,
    shown: usize,
    missed: bool,
}

impl Holdback {
    /// Appends to `shown` what clients may see. That is a prefix of all pieces so far, which never holds a figure
    /// without a source, or one that may still grow: "12" may become "12,900" or "12 million".
    ///
    /// After a miss nothing more is shown. Text with no figure passes at once, so the letters that start a figure, such
    /// as "INV-" or "March", may be shown before it is known to be one. `sources` is called only to look a figure up.
    pub fn push<'a>(&mut self, piece: &str, sources: impl Fn() -> &'a Sources, shown: &mut String) {
        if self.missed {
            return;
        }
        self.text.push_str(piece);
        let mut ahead = self.scanner;
        while let Some(step) = ahead.step(&self.text).filter(|step| !step.provisional) {
            if step.figure.is_some_and(|figure| sources().label(&figure.readings).is_none()) {
                self.missed = true;
                break;
            }
            self.scanner = ahead;
        }
        let settled = self.scanner.at;
        let end = if self.missed || scan::suggests_figure(&self.text[settled..]) { settled } else { self.text.len() };
        if end > self.shown {
            shown.push_str(&self.text[self.shown..end]);
            self.shown = end;
        }
    }
}
