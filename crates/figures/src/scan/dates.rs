//! Dates and times of day.

use super::context::Lead;
use super::cursor::{Cursor, is_alphanumeric, is_digit};
use super::vocabulary::{self, ORDINAL_ENDINGS};
use crate::claim::{Claim, Key, Reading};
use crate::decimal::Decimal;

/// A date or time that starts with a digit.
pub(super) fn at_digit(cursor: &mut Cursor, lead: Lead) -> Option<Vec<Reading>> {
    cursor
        .attempt(year_first)
        .or_else(|| cursor.attempt(year_last))
        .or_else(|| cursor.attempt(day_and_month_name))
        .or_else(|| cursor.attempt(time).map(|time| vec![vec![time]]))
        .or_else(|| cursor.attempt(|ahead| without_year(ahead, lead)))
}

/// `March 5, 2025`, `March 3–5` or `März 2025`.
pub(super) fn at_month_name(cursor: &mut Cursor, lead: Lead) -> Option<Vec<Reading>> {
    // In lower case, "may" and "march" are verbs.
    let capitalised = cursor.sees(char::is_uppercase);
    let name = cursor.word();
    let month =
        vocabulary::month(&name).filter(|_| capitalised || !matches!(name.as_str(), "may" | "march" | "mar"))?;
    if name.len() <= 4 && !matches!(name.as_str(), "may" | "mai" | "june" | "juni" | "july" | "juli") {
        cursor.one_of(".");
    }
    if let Some(year) = cursor.attempt(year_after_name) {
        return Some(vec![vec![Claim::date(Some(year), Some(month), None)]]);
    }
    cursor.space()?;
    let first = day(cursor)?;
    let last = cursor.attempt(|ahead| ahead.one_of("-–").and_then(|_| day(ahead)));
    let year = cursor.attempt(year_after_name);
    ends(*cursor)?;
    let mut readings = vec![days(year, month, first, last)];
    if lead.period && year.is_none() && last.is_none() {
        readings.push(vec![Claim::plain(Decimal::whole(first.into()))]);
    }
    Some(readings)
}

/// `2025-03-05`, with or without a time, or `2025-03`.
fn year_first(cursor: &mut Cursor) -> Option<Vec<Reading>> {
    let year = cursor.integer(4..=4)?;
    let separator = cursor.one_of("-/.")?;
    let padded = { *cursor }.digits().len() == 2;
    let month = cursor.integer(1..=2).filter(|month| (1..=12).contains(month))?;
    let day = cursor.attempt(|ahead| ahead.take_if(|next| next == separator).and_then(|_| day(ahead)));
    (day.is_some() || padded && separator != '.').then_some(())?;
    let mut reading = vec![Claim::date(Some(year), Some(month), day)];
    reading.extend(cursor.attempt(|ahead| ahead.one_of("T").and_then(|_| time(ahead))));
    ends_with_no_suffix(*cursor)?;
    Some(vec![reading])
}

/// `5.3.2025`, or `3/5/25` in either order.
fn year_last(cursor: &mut Cursor) -> Option<Vec<Reading>> {
    let start = *cursor;
    let first = cursor.integer(1..=2)?;
    let separator = cursor.one_of("./-")?;
    let second = cursor.integer(1..=2)?;
    cursor.take_if(|next| next == separator)?;
    let year = cursor.integer(4..=4).or_else(|| cursor.integer(2..=2).map(full_year))?;
    ends_with_no_suffix(*cursor)?;
    let mut readings = Vec::from_iter(valid(Some(year), second, first));
    if separator != '.' {
        readings.extend(valid(Some(year), first, second));
    }
    (!readings.is_empty()).then_some(())?;
    if separator != '/' {
        // It may be a version or a part number.
        readings.push(vec![Claim::identifier(&{ start }.token())]);
    }
    Some(readings)
}

/// `am 5.3.`, `on 3/5` or `03/2025`.
fn without_year(cursor: &mut Cursor, lead: Lead) -> Option<Vec<Reading>> {
    let first = cursor.integer(1..=2)?;
    let separator = cursor.one_of("./")?;
    if separator == '/'
        && (1..=12).contains(&first)
        && let Some(year) = cursor.attempt(year)
    {
        let fraction = [first, year].map(|part| Claim::plain(Decimal::whole(part.into())));
        return Some(vec![vec![Claim::date(Some(year), Some(first), None)], fraction.into()]);
    }
    let second = cursor.integer(1..=2).filter(|_| lead.day)?;
    let mut readings = Vec::from_iter(valid(None, second, first));
    match separator {
        '.' => drop(cursor.one_of(".")?),
        _ => readings.extend(valid(None, first, second)),
    }
    ends(*cursor)?;
    (!readings.is_empty()).then_some(readings)
}

/// `5 March`, `5th of March 2025`, `3. bis 5. März` or `05-Mar-2025`.
fn day_and_month_name(cursor: &mut Cursor) -> Option<Vec<Reading>> {
    let first = day(cursor)?;
    cursor.one_of(".");
    let last = cursor.attempt(|ahead| {
        if ahead.one_of("-–").is_none() {
            ahead.keyword(&["to", "and", "bis", "und"])?;
            ahead.keyword(&["zum", "dem"]);
            ahead.space()?;
        }
        let last = day(ahead)?;
        ahead.one_of(".");
        Some(last)
    });
    cursor.keyword(&["of"]);
    cursor.one_of(" \u{a0}-");
    let capitalised = cursor.sees(char::is_uppercase);
    let name = cursor.word();
    let month = vocabulary::month(&name).filter(|_| capitalised || name != "may")?;
    let year = cursor.attempt(|ahead| {
        if name.chars().count() <= 4 {
            ahead.one_of(".");
        }
        year_after_name(ahead)
    });
    // In "It was 12. March 5 was better", the month belongs to what follows.
    let mut ahead = *cursor;
    if year.is_none() && ahead.space().is_some() && day(&mut ahead).is_some() && !ahead.sees(|next| next == ':') {
        return None;
    }
    Some(vec![days(year, month, first, last)])
}

/// `14:30`, `14:30:05.2+01:00`, `2:30 pm`, `2pm`, `14 Uhr` or `14.30 Uhr`.
fn time(cursor: &mut Cursor) -> Option<Claim> {
    let sixtieths = |ahead: &mut Cursor, separator| ahead.one_of(separator).and_then(|_| ahead.integer(2..=2));
    let hour = cursor.integer(1..=2)?;
    let with_colon = cursor.attempt(|ahead| sixtieths(ahead, ":"));
    let minute = with_colon.or_else(|| cursor.attempt(|ahead| sixtieths(ahead, ".")));
    let second = with_colon.and_then(|_| cursor.attempt(|ahead| sixtieths(ahead, ":")));
    if second.is_some() {
        cursor.attempt(|ahead| ahead.one_of(".").and_then(|_| ahead.integer(1..=9)));
        cursor.attempt(zone_offset);
    }
    let hour = match cursor.attempt(half_of_day).filter(|_| (1..=12).contains(&hour)) {
        Some(start) => hour % 12 + start,
        None if cursor.keyword(&["uhr"]).is_some() => hour,
        None => with_colon.map(|_| hour)?,
    };
    cursor.one_of("Z");
    (!cursor.sees(is_digit)).then_some(Claim::Key(Key::Time { hour, minute: minute.unwrap_or(0), second }))
}

fn zone_offset(cursor: &mut Cursor) -> Option<()> {
    cursor.one_of("+-")?;
    cursor.integer(2..=4)?;
    cursor.attempt(|ahead| ahead.one_of(":").and_then(|_| ahead.integer(2..=2)));
    // With seconds, it is the end of a range.
    (!cursor.sees(|next| next == ':')).then_some(())
}

/// The hour at which "am" or "pm" starts.
fn half_of_day(cursor: &mut Cursor) -> Option<u32> {
    cursor.space();
    let start = if cursor.one_of("aApP")?.eq_ignore_ascii_case(&'a') { 0 } else { 12 };
    let dotted = cursor.one_of(".").is_some();
    cursor.one_of("mM")?;
    // German "12 am 5. März" and "12 am Montag" hold no time.
    let mut ahead = *cursor;
    let german = start == 0
        && !dotted
        && ahead.space().is_some()
        && (ahead.sees(is_digit) || ahead.sees(char::is_uppercase) && ahead.word().len() > 4);
    (!german && !cursor.sees(is_alphanumeric)).then_some(start)
}

fn day(cursor: &mut Cursor) -> Option<u32> {
    let day = cursor.integer(1..=2).filter(|day| (1..=31).contains(day))?;
    cursor.attempt(|ahead| ORDINAL_ENDINGS.contains(&ahead.word().as_str()).then_some(()));
    Some(day)
}

fn year(cursor: &mut Cursor) -> Option<u32> {
    let year = cursor.integer(4..=4).filter(|year| (1900..2200).contains(year))?;
    ends(*cursor).map(|()| year)
}

fn year_after_name(cursor: &mut Cursor) -> Option<u32> {
    cursor.one_of(",");
    cursor.keyword(&["of"]);
    cursor.one_of(" \u{a0}-")?;
    year(cursor)
}

fn full_year(short: u32) -> u32 {
    short + if short < 70 { 2000 } else { 1900 }
}

fn valid(year: Option<u32>, month: u32, day: u32) -> Option<Reading> {
    ((1..=12).contains(&month) && (1..=31).contains(&day)).then(|| days(year, month, day, None))
}

fn days(year: Option<u32>, month: u32, first: u32, last: Option<u32>) -> Reading {
    [first].into_iter().chain(last).map(|day| Claim::date(year, Some(month), Some(day))).collect()
}

/// Fails if the digits just read are only the start of a longer figure.
fn ends(mut ahead: Cursor) -> Option<()> {
    let goes_on =
        ahead.sees(|next| is_alphanumeric(next) || next == '%') || ahead.one_of(".,").is_some() && ahead.sees(is_digit);
    (!goes_on).then_some(())
}

/// Like `ends` for a date in digits, which a comma may follow in CSV, and which may start an identifier.
fn ends_with_no_suffix(mut ahead: Cursor) -> Option<()> {
    let goes_on = ahead.sees(is_alphanumeric) || ahead.one_of(".-").is_some() && ahead.sees(is_digit);
    (!goes_on).then_some(())
}
