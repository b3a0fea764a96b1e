//! What clients see of a reply while it streams.

use crate::content::plan::ResponseScanner;
use crate::plugin::Screen;

/// Picks the part of a model's streamed text that clients may see.
pub struct TextFilter {
    pub(crate) part: Part,
    pub(crate) screens: Vec<Box<dyn Screen>>,
}

/// Where in a reply the answer is.
#[derive(Debug)]
pub(crate) enum Part {
    Everything,
    DirectorResponse(ResponseScanner),
    Nothing,
}

impl TextFilter {
    /// Appends what may be shown of the next piece.
    pub fn push(&mut self, piece: &str, shown: &mut String) {
        if matches!(self.part, Part::Everything) && self.screens.is_empty() {
            return shown.push_str(piece);
        }
        let mut text = String::new();
        match &mut self.part {
            Part::Everything => text.push_str(piece),
            Part::DirectorResponse(scanner) => scanner.push(piece, &mut text),
            Part::Nothing => {}
        }
        for screen in &mut self.screens {
            screen.push(&std::mem::take(&mut text), &mut text);
        }
        shown.push_str(&text);
    }
}

impl std::fmt::Debug for TextFilter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{:?} through {} screens", self.part, self.screens.len())
    }
}
