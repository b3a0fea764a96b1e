//! Finds figures from left to right, in steps that each look a bounded way ahead.
//!
//! A step that never looked at the end of the text is the same whatever follows. That is all that streaming needs.

mod amounts;
pub(crate) mod cldr;
mod context;
mod cursor;
mod dates;
mod homographs;
mod identifiers;
mod lexicon;
mod marked_dates;
mod named_dates;
mod numeral;
mod prose;
mod scales;
mod times;
mod vocabulary;
mod words;

use std::borrow::Cow;
use std::cell::Cell;
use std::ops::Range;

use self::context::{Context, Lead};
use self::cursor::{Cursor, in_lower_case, is_digit, is_letter, is_word_part};
use self::dates::Found;
use self::prose::Prose;
use crate::claim::Reading;

pub(crate) struct Figure {
    pub(crate) range: Range<usize>,
    pub(crate) readings: Vec<Reading>,
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Scanner {
    pub(crate) at: usize,
    context: Context,
}

/// One figure, word or symbol.
pub(crate) struct Step {
    pub(crate) figure: Option<Figure>,
    /// More text could change this step.
    pub(crate) provisional: bool,
}

pub(crate) fn figures(text: &str) -> impl Iterator<Item = Figure> {
    let (mut scanner, mut prose) = (Scanner::default(), Prose::ending(text));
    let next_step = move || if prose.is_all_from(scanner.at) { None } else { scanner.step(text) };
    std::iter::from_fn(next_step).filter_map(|step| step.figure)
}

/// Whether the unfinished end of a text gives any of a figure's value away. "INV-" and "March" do not.
pub(crate) fn suggests_figure(tail: &str) -> bool {
    tail.contains(|next: char| next.is_numeric() || next == '@')
        || tail.to_lowercase().split(|next| !is_letter(next)).any(words::suggests_number)
        || figures(tail).next().is_some()
}

impl Scanner {
    pub(crate) fn step(&mut self, text: &str) -> Option<Step> {
        let saw_end = Cell::new(false);
        let mut cursor = Cursor::new(text, self.at, self.context.in_json_string, &saw_end);
        let first = cursor.peek()?;
        let readings = self.read(&mut cursor, first);
        let range = self.at..cursor.at;
        self.at = cursor.at;
        Some(Step { figure: readings.map(|readings| Figure { range, readings }), provisional: saw_end.get() })
    }

    /// Always moves the cursor.
    fn read(&mut self, cursor: &mut Cursor, first: char) -> Option<Vec<Reading>> {
        let context = &mut self.context;
        if first == ' ' {
            cursor.take();
            context.after_space();
            return None;
        }
        let is_layout = is_digit(first) && cursor.attempt(|ahead| context.numbering(ahead)).is_some()
            || context.in_json_string && cursor.attempt(identifiers::field_name).is_some();
        if !is_layout && is_letter(first) {
            return at_letter(cursor, context);
        }
        let readings = if is_layout { None } else { figure(cursor, first, context) };
        if is_layout || readings.is_some() {
            context.after_figure();
        } else if is_digit(first) {
            let token = cursor.token();
            after_token(token, *cursor, context);
        } else if is_word_part(first) {
            let word = cursor.take_while(|next| is_word_part(next) && !is_letter(next));
            context.after_word(&word, *cursor);
        } else {
            cursor.take();
            context.after_symbol(first, cursor.at - self.at > first.len_utf8(), *cursor);
        }
        readings
    }
}

/// Most steps are words, so each is read once, and offered only to the readers that could take it.
fn at_letter(cursor: &mut Cursor, context: &mut Context) -> Option<Vec<Reading>> {
    let mut past = *cursor;
    let token = past.token();
    let mut readings = None;
    if token.bytes().any(|byte| byte.is_ascii_digit() || byte == b'@') {
        readings = cursor.attempt(|ahead| amounts::in_digits(ahead, context));
        readings = readings.or_else(|| cursor.attempt(identifiers::read));
    }
    readings = readings.or_else(|| named(cursor, context.lead));
    if readings.is_none() && words::may_start_number(&token) {
        readings = cursor.attempt(|ahead| amounts::in_words(ahead, context));
    }
    if readings.is_some() {
        context.after_figure();
    } else {
        *cursor = past;
        after_token(token, past, context);
    }
    readings
}

fn after_token(token: Cow<'_, str>, ahead: Cursor, context: &mut Context) {
    context.follows_foreign = context.follows_foreign || homographs::is_foreign(&token);
    context.after_word(&in_lower_case(token), ahead);
}

fn named(cursor: &mut Cursor, lead: Lead) -> Option<Vec<Reading>> {
    cursor
        .attempt(|ahead| named_dates::month_first(ahead, lead))
        .or_else(|| cursor.attempt(|ahead| times::at_day_period(ahead, lead)))
}

fn figure(cursor: &mut Cursor, first: char, context: &Context) -> Option<Vec<Reading>> {
    let lead = context.lead;
    let amount = |cursor: &mut Cursor| cursor.attempt(|ahead| amounts::in_digits(ahead, context));
    if is_digit(first) {
        let mut ahead = *cursor;
        let possible = match dates::at_digit(&mut ahead, lead) {
            Some(Found::Certain(readings)) => {
                *cursor = ahead;
                return Some(readings);
            }
            Some(Found::Possible(readings)) => readings,
            None => Vec::new(),
        };
        let number = amount(cursor).map(|readings| readings.into_iter().chain(possible).collect());
        number.or_else(|| cursor.attempt(identifiers::read))
    } else if first.is_alphabetic() {
        named(cursor, lead)
    } else if matches!(first, '-' | '+' | '.') || vocabulary::is_currency_symbol(first) {
        amount(cursor)
    } else {
        None
    }
}
