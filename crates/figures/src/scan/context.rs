//! What the text so far says about the next figure.

use super::cursor::{Cursor, is_digit, is_hangul, is_ideograph};
use super::{homographs, vocabulary};
use crate::claim::Hedge;

#[derive(Clone, Copy, Default)]
pub(super) struct Context {
    pub(super) lead: Lead,
    /// Right after a word or a figure, a hyphen is not a minus.
    pub(super) attached: bool,
    /// Two words were joined by a bare comma, as in CSV, so `65,12` may be two numbers.
    pub(super) comma_separated: bool,
    /// The sentence has had a word that is neither English nor German.
    pub(super) follows_foreign: bool,
    /// The last step took a Chinese or Korean character, so the next may be the middle of a word.
    within_word: bool,
    line: Line,
    last_item: u32,
    /// The number of the last row, in a table whose first column numbers the rows.
    last_rank: Option<u32>,
    json_depth: usize,
    pub(super) in_json_string: bool,
}

/// What the words just before a figure announce.
#[derive(Clone, Copy, Default)]
pub(super) struct Lead {
    pub(super) hedge: Option<Hedge>,
    pub(super) money: bool,
    pub(super) minus: bool,
    /// "In March 12 orders came" has no date in it.
    pub(super) period: bool,
    /// "Am 5.3." is a date, and "5.3." elsewhere ends a sentence.
    pub(super) day: bool,
    /// "Klo 14.30" is a time.
    pub(super) clock: bool,
    /// Turkish writes "%12".
    pub(super) percent: bool,
    item: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Line {
    #[default]
    Start,
    FirstCell,
    Rest,
}

impl Context {
    /// Here a comma separates values, and a point is the decimal point.
    pub(super) fn between_json_strings(&self) -> bool {
        self.json_depth > 0 && !self.in_json_string
    }

    /// Takes the number of a list item or a row. It must continue the count, or "37. " would go unchecked.
    pub(super) fn numbering(&mut self, cursor: &mut Cursor) -> Option<()> {
        if self.between_json_strings() {
            return None;
        }
        let number = cursor.integer(1..=4).filter(|&number| number > 0)?;
        if self.line == Line::FirstCell {
            cursor.take_while(|next| matches!(next, ' ' | '*' | '.'));
            (self.last_rank? + 1 == number && cursor.sees(|next| next == '|')).then_some(())?;
            self.last_rank = Some(number);
            return Some(());
        }
        let mut ahead = *cursor;
        let marks_item = match (self.lead.item, self.line) {
            (true, _) => ahead.one_of(":.)").is_some() && !ahead.sees(is_digit),
            (_, Line::Start) => ahead.one_of(".)").is_some() && ahead.one_of(" *\t").is_some(),
            _ => false,
        };
        (marks_item && number <= self.last_item + 1).then(|| self.last_item = self.last_item.max(number))
    }

    pub(super) fn after_figure(&mut self) {
        (self.lead, self.attached, self.line) = (Lead::default(), true, Line::Rest);
        self.within_word = false;
    }

    pub(super) fn after_word(&mut self, word: &str, mut ahead: Cursor) {
        if self.line == Line::FirstCell && matches!(word, "rank" | "rang" | "platz" | "no" | "nr") {
            self.last_rank = Some(0);
        }
        self.comma_separated |= self.json_depth == 0 && ahead.one_of(",").is_some() && ahead.sees(char::is_alphabetic);
        let before = self.lead;
        self.after_figure();
        self.lead = match word {
            "than" | "als" | "a" | "to" | "zu" | "us" | "de" | "di" => Lead { hedge: before.hedge, ..Lead::default() },
            _ if vocabulary::is_currency(word) => Lead { money: true, ..before },
            _ => Lead {
                hedge: vocabulary::hedge(word)
                    .or_else(|| vocabulary::hedge_before_of(word).filter(|_| ahead.keyword(&["de", "di"]).is_some())),
                money: false,
                minus: word == "negative",
                period: matches!(word, "in" | "im" | "for" | "during" | "since" | "i"),
                day: vocabulary::BEFORE_DAY.contains(&word),
                clock: matches!(word, "kl" | "klo" | "kello" | "klokken" | "pukul" | "jam" | "ore" | "alle" | "saat"),
                percent: false,
                item: matches!(word, "step" | "schritt" | "option"),
            },
        };
    }

    pub(super) fn after_space(&mut self) {
        (self.attached, self.within_word) = (false, false);
    }

    /// `escaped` tells a quote within a JSON string from the one that ends it.
    pub(super) fn after_symbol(&mut self, symbol: char, escaped: bool, ahead: Cursor) {
        self.follow_json(symbol, escaped, ahead);
        self.follows_foreign &= !homographs::ends_sentence(symbol);
        let (attached, within_word) = (self.attached, self.within_word);
        self.within_word = symbol != '大' && (is_ideograph(symbol) || is_hangul(symbol));
        self.attached = matches!(symbol, '-' | ')' | '%');
        match symbol {
            '\u{a0}' | '*' | '_' | '.' => {}
            '~' | '≈' => self.lead.hedge = Some(Hedge::About),
            // Not the end of "予約" or "계약".
            '約' | '约' | '약' if !within_word => self.lead.hedge = Some(Hedge::About),
            '%' if !attached && ahead.sees(is_digit) => self.lead.percent = true,
            _ if vocabulary::is_currency_symbol(symbol) => self.lead.money = true,
            _ => self.lead = Lead::default(),
        }
        if self.line == Line::Start && symbol == '\n' {
            self.last_rank = None;
        }
        self.line = match (self.line, symbol) {
            (_, '\n') => Line::Start,
            (_, '"') if self.in_json_string && !escaped => Line::Start,
            (Line::Start, '|') => Line::FirstCell,
            (Line::Start, '\t' | '#' | '>' | '-' | '(' | '\u{feff}') | (_, '*') => self.line,
            (Line::FirstCell, '#') => {
                self.last_rank = Some(0);
                Line::Rest
            }
            _ => Line::Rest,
        };
    }

    fn follow_json(&mut self, symbol: char, escaped: bool, mut ahead: Cursor) {
        match symbol {
            '"' if self.json_depth > 0 && !escaped => self.in_json_string = !self.in_json_string,
            '{' | '[' if self.between_json_strings() => self.json_depth += 1,
            '}' | ']' if self.between_json_strings() => self.json_depth -= 1,
            '{' | '[' if self.json_depth == 0 => {
                ahead.take_while(char::is_whitespace);
                let starts_array = symbol == '[' && self.line == Line::Start;
                let opens = ahead.sees(|next| next == '"' || starts_array && (is_digit(next) || "{[-".contains(next)));
                self.json_depth = usize::from(opens);
            }
            _ => {}
        }
    }
}
