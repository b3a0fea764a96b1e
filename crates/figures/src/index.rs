//! The figures of one text, indexed for looking up.

use std::collections::HashSet;
use std::ops::RangeInclusive;
use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::Offset;
use serde_json::value::RawValue;

use crate::claim::{Amount, Claim, Key, Sign, Unit};
use crate::decimal::{Decimal, Magnitude};
use crate::scan;

/// Tools often wrap JSON in a JSON string. Deeper than this, it is read as text.
const MAX_JSON_WRAPPINGS: usize = 3;
const REMEMBERED_STRINGS: usize = 4096;
/// From 2001 to 2039. A whole number in this range may be a Unix time.
const UNIX_SECONDS: RangeInclusive<i64> = 1_000_000_000..=2_200_000_000;

#[derive(Default)]
pub(crate) struct Index {
    /// Both are sorted.
    positive: Vec<Magnitude>,
    negative: Vec<Magnitude>,
    keys: HashSet<Key>,
}

struct Reader<'a> {
    index: Index,
    role: Role<'a>,
}

#[derive(Clone, Copy)]
enum Role<'a> {
    /// Figures that are in `echoed` are left out as they are read, so that nothing is derived from them.
    Source {
        echoed: &'a Index,
    },
    Echo,
}

impl Index {
    pub(crate) fn new(text: &str, echoes: &[Arc<str>]) -> Self {
        let echoed = Self::read(echoes.iter().map(|echo| &**echo), Role::Echo);
        Self::read([text], Role::Source { echoed: &echoed })
    }

    fn read<'a>(texts: impl IntoIterator<Item = &'a str>, role: Role) -> Self {
        let mut reader = Reader { index: Self::default(), role };
        texts.into_iter().for_each(|text| reader.read(text.trim_start_matches('\u{feff}'), 0));
        reader.index.sorted()
    }

    pub(crate) fn union<'a>(parts: impl Iterator<Item = &'a Self>) -> Self {
        let mut all = Self::default();
        for part in parts {
            all.positive.extend_from_slice(&part.positive);
            all.negative.extend_from_slice(&part.negative);
            all.keys.extend(part.keys.iter().cloned());
        }
        all.sorted()
    }

    fn sorted(mut self) -> Self {
        for numbers in [&mut self.positive, &mut self.negative] {
            numbers.sort_unstable();
            numbers.dedup();
            numbers.shrink_to_fit();
        }
        self
    }

    pub(crate) fn figures(&self) -> usize {
        self.positive.len() + self.negative.len() + self.keys.len()
    }

    pub(crate) fn has_key(&self, key: &Key) -> bool {
        self.keys.contains(key)
    }

    pub(crate) fn has_number(&self, sign: Option<Sign>, range: &RangeInclusive<Magnitude>) -> bool {
        let within = |numbers: &[Magnitude]| {
            numbers
                .get(numbers.partition_point(|number| number < range.start()))
                .is_some_and(|first| first <= range.end())
        };
        sign != Some(Sign::Minus) && within(&self.positive) || sign != Some(Sign::Plus) && within(&self.negative)
    }
}

impl Reader<'_> {
    fn is_echoed(&self, claim: &Claim) -> bool {
        let Role::Source { echoed } = self.role else { return false };
        match claim {
            Claim::Key(key) => echoed.has_key(key),
            Claim::Amount(Amount { value, .. }) => echoed.has_number(None, &(value.magnitude()..=value.magnitude())),
        }
    }

    fn read(&mut self, text: &str, wrappings: usize) {
        let is_json = wrappings < MAX_JSON_WRAPPINGS
            && text.trim_start().starts_with(['{', '[', '"'])
            && serde_json::from_str::<&RawValue>(text).is_ok();
        if is_json { self.read_json(text, wrappings) } else { self.read_text(text) }
    }

    /// Walks valid JSON without building it, which could take fifty times the text's memory.
    fn read_json(&mut self, mut rest: &str, wrappings: usize) {
        // The commas so far in each open array or object.
        let mut commas: Vec<u32> = Vec::new();
        let mut previous = ' ';
        // Rows repeat their keys and many of their values, and a second reading would add nothing.
        let mut seen = HashSet::new();
        while let Some(next) = rest.chars().next() {
            let mut length = next.len_utf8();
            match next {
                '"' => {
                    length = string_length(rest);
                    if seen.len() == REMEMBERED_STRINGS {
                        seen.clear();
                    }
                    if seen.insert(&rest[..length]) {
                        self.read_json_string(&rest[..length], wrappings);
                    }
                }
                '-' | '0'..='9' => {
                    length = rest
                        .find(|next| !matches!(next, '0'..='9' | '-' | '+' | '.' | 'e' | 'E'))
                        .unwrap_or(rest.len());
                    self.read_json_number(&rest[..length]);
                }
                '[' | '{' => commas.push(0),
                ',' => commas.last_mut().into_iter().for_each(|count| *count = count.saturating_add(1)),
                '}' => drop(commas.pop()),
                ']' => self.add_count(commas.pop().unwrap_or(0) as usize + usize::from(previous != '[')),
                _ => {}
            }
            if !next.is_whitespace() {
                previous = next;
            }
            rest = &rest[length..];
        }
    }

    fn read_json_string(&mut self, quoted: &str, wrappings: usize) {
        if !quoted.contains('\\') {
            return self.read(quoted.trim_matches('"'), wrappings + 1);
        }
        match serde_json::from_str::<String>(quoted) {
            Ok(text) => self.read(&text, wrappings + 1),
            // Half a surrogate pair.
            Err(_) => self.read_text(&format!("[{quoted}]")),
        }
    }

    fn read_json_number(&mut self, text: &str) {
        let (digits, exponent) = text.split_once(['e', 'E']).unwrap_or((text, "0"));
        let (sign, digits) = digits.strip_prefix('-').map_or((None, digits), |digits| (Some(Sign::Minus), digits));
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        match Decimal::parse(whole, fraction).zip(exponent.parse::<i16>().ok()) {
            Some((value, exponent)) => {
                let value = value.shifted(exponent.into());
                self.add(Claim::Amount(Amount { value, sign, unit: Unit::Plain, hedge: None }));
            }
            None => self.add(Claim::identifier(digits)),
        }
    }

    fn read_text(&mut self, text: &str) {
        self.add_figures(text);
        match self.role {
            Role::Source { .. } => self.count_rows(text),
            // In code, as in `SELECT 7,250`, a comma separates two numbers.
            Role::Echo if text.contains(',') => self.add_figures(&text.replace(',', ", ")),
            Role::Echo => {}
        }
    }

    fn add_figures(&mut self, text: &str) {
        for figure in scan::figures(text) {
            if !figure.readings.iter().any(|reading| reading.iter().all(|claim| self.is_echoed(claim))) {
                figure.readings.into_iter().flatten().for_each(|claim| self.add(claim));
            }
        }
    }

    fn add(&mut self, claim: Claim) {
        match claim {
            _ if self.is_echoed(&claim) => {}
            Claim::Amount(amount) => self.add_amount(amount),
            Claim::Key(key) => self.add_key(key),
        }
    }

    /// Adds the length of each Markdown table and bulleted list.
    fn count_rows(&mut self, text: &str) {
        if !text.contains('\n') {
            return;
        }
        let (mut rows, mut items) = (0, 0);
        for line in text.lines().map(str::trim_start).chain([""]) {
            let (is_row, is_item) = (line.starts_with('|'), line.starts_with("- ") || line.starts_with("* "));
            if !is_row && rows >= 2 {
                self.add_count(rows - 2);
            }
            if !is_item && items >= 2 {
                self.add_count(items);
            }
            (rows, items) = (if is_row { rows + 1 } else { 0 }, if is_item { items + 1 } else { 0 });
        }
    }

    fn add_count(&mut self, count: usize) {
        if let Role::Source { .. } = self.role {
            self.index.positive.push(Decimal::whole(count as u128).magnitude());
        }
    }

    fn add_amount(&mut self, Amount { value, sign, unit, .. }: Amount) {
        let numbers = if sign == Some(Sign::Minus) { &mut self.index.negative } else { &mut self.index.positive };
        numbers.push(value.magnitude());
        if unit == Unit::Hundredths {
            numbers.push(value.shifted(-2).magnitude());
        }
        if let (Ok(whole), 0) = (i64::try_from(value.digits), value.exponent) {
            self.add_unix_time(whole);
            self.add_unix_time(whole / 1000);
        }
    }

    fn add_unix_time(&mut self, seconds: i64) {
        let Some(Ok(instant)) = UNIX_SECONDS.contains(&seconds).then(|| Timestamp::from_second(seconds)) else {
            return;
        };
        let time = Offset::UTC.to_datetime(instant);
        let [month, day, hour, minute, second] = [time.month(), time.day(), time.hour(), time.minute(), time.second()]
            .map(|part| part.unsigned_abs().into());
        self.add_key(Key::Date { year: Some(time.year().unsigned_abs().into()), month: Some(month), day: Some(day) });
        self.add_key(Key::Time { hour, minute, second: Some(second) });
    }

    /// Adds the shorter ways to say it too: "March 5" for a full date, and "invoice 2041" for `INV-2041`.
    fn add_key(&mut self, key: Key) {
        if self.index.keys.contains(&key) {
            return;
        }
        match key {
            Key::Date { year, month, day } => {
                let shorter = [
                    (year, month, None),
                    (None, month, day),
                    (year, None, None),
                    (None, month, None),
                    (None, None, day),
                ];
                self.index.keys.extend(shorter.map(|(year, month, day)| Key::Date { year, month, day }));
                self.index.keys.extend(month.map(|month| Key::Quarter(month.div_ceil(3))));
            }
            Key::Time { hour, minute, .. } => drop(self.index.keys.insert(Key::Time { hour, minute, second: None })),
            Key::Identifier(ref text) => self.add_parts(text),
            Key::Quarter(_) => {}
        }
        self.index.keys.insert(key);
    }

    fn add_parts(&mut self, identifier: &str) {
        // A file is named by its stem too.
        if let Some((stem, extension)) = identifier.rsplit_once('.')
            && extension.chars().all(char::is_alphabetic)
            && !identifier.contains('@')
        {
            self.index.keys.insert(Key::Identifier(stem.into()));
        }
        // The digits within a UUID or a version say nothing by themselves.
        let parts = identifier.split(['-', '_']);
        if parts.clone().count() <= 3 {
            self.index.positive.extend(parts.filter_map(|part| Decimal::parse(part, "")).map(Decimal::magnitude));
        }
    }
}

/// The length, with both quotes, of the JSON string that `text` starts with.
fn string_length(text: &str) -> usize {
    let is_escaped = |at: usize| text[..at].bytes().rev().take_while(|&byte| byte == b'\\').count() % 2 == 1;
    let mut quotes = text.match_indices('"').skip(1);
    quotes.find(|&(at, _)| !is_escaped(at)).map_or(text.len(), |(at, _)| at + 1)
}
