//! Times of day.

use super::cldr::clock::{CLOCK, DayPeriod, HourMark};
use super::context::Lead;
use super::cursor::{Cursor, is_alphanumeric, is_digit, is_hangul, is_ideograph, is_letter};
use super::dates::{Found, ends};
use crate::claim::{Claim, Key, Reading};

/// `14:30`, `14:30:05.2+01:00`, `2:30 pm`, `2pm`, `14.30 Uhr`, `14 h 30` or `14時30分`.
pub(super) fn at_digit(cursor: &mut Cursor, lead: Lead) -> Option<Found> {
    read(cursor, lead, None)
}

/// `午後2時` or `오후 2:30`.
pub(super) fn at_day_period(cursor: &mut Cursor, lead: Lead) -> Option<Vec<Reading>> {
    let period = *CLOCK.periods.read(cursor)?;
    cursor.space();
    read(cursor, lead, Some(period))?.certain()
}

fn read(cursor: &mut Cursor, lead: Lead, period: Option<DayPeriod>) -> Option<Found> {
    let sixtieths = |ahead: &mut Cursor, separator| ahead.one_of(separator).and_then(|_| ahead.integer(2..=2));
    let hour = cursor.integer(1..=2)?;
    let with_colon = cursor.attempt(|ahead| sixtieths(ahead, ":"));
    let minute = with_colon.or_else(|| cursor.attempt(|ahead| sixtieths(ahead, ".")));
    let second = with_colon.and_then(|_| cursor.attempt(|ahead| sixtieths(ahead, ":")));
    if second.is_some() {
        cursor.attempt(|ahead| ahead.one_of(".").and_then(|_| ahead.integer(1..=9)));
        cursor.attempt(zone_offset);
    }
    let mark = cursor.attempt(|ahead| {
        CLOCK.after_hour.read_spaced(ahead).copied().filter(|&mark| mark != HourMark::Count && hour <= 24)
    });
    let spelled = mark.filter(|_| minute.is_none()).and_then(|_| cursor.attempt(Minutes::read));
    let (minute, second) = spelled.map_or((minute, second), |spelled| (Some(spelled.minute), spelled.second));

    let is_clocklike = with_colon.is_some() || mark.is_some();
    let on_dial = cursor.attempt(half_of_day).filter(|_| (1..=12).contains(&hour)).map(|start| hour % 12 + start);
    let on_dial = on_dial.or_else(|| {
        let period = period.filter(|_| is_clocklike);
        let period = period.or_else(|| cursor.attempt(|ahead| period_after(ahead, is_clocklike)))?;
        (hour <= 12).then(|| period.hour_of_day(hour))
    });
    cursor.one_of("Z");
    (!cursor.sees(is_digit)).then_some(())?;

    let time = |minute, second| Claim::Key(Key::Time { hour: on_dial.unwrap_or(hour), minute, second });
    let mut readings = vec![vec![time(minute.unwrap_or(0), second)]];
    if let Some(Minutes { minute, may_count: true, .. }) = spelled {
        readings.push(vec![time(0, None), Claim::whole(minute)]);
    }
    let may_be_count = mark == Some(HourMark::TimeOrCount) && on_dial.is_none();
    if spelled.is_some_and(|spelled| spelled.may_be_duration) && may_be_count {
        readings.push([hour].into_iter().chain(minute).chain(second).map(Claim::whole).collect());
    }
    if with_colon.is_some() || on_dial.is_some() || spelled.is_some() || mark == Some(HourMark::Time) {
        Some(Found::Certain(readings))
    } else {
        (may_be_count || lead.clock && minute.is_some()).then_some(Found::Possible(readings))
    }
}

/// What follows the hour's mark.
#[derive(Clone, Copy)]
struct Minutes {
    minute: u32,
    second: Option<u32>,
    /// As in "um 14 Uhr 25 Bestellungen".
    may_count: bool,
    /// As "2 h 30 min" may, and "2時30分" may not.
    may_be_duration: bool,
}

impl Minutes {
    fn read(cursor: &mut Cursor) -> Option<Self> {
        let plain = Self { minute: 30, second: None, may_count: false, may_be_duration: false };
        let spaced = cursor.space().is_some();
        // Korean has many words that start as "half" does.
        if cursor.one_of("半").is_some()
            || cursor.one_of("반").is_some() && !cursor.sees(|next| "품영환납".contains(next))
        {
            return Some(plain);
        }
        let padded = { *cursor }.digits().len() == 2;
        let minute = cursor.integer(1..=2).filter(|&minute| minute < 60)?;
        let mut ahead = *cursor;
        ahead.space();
        let word_follows = ahead.sees(is_letter);
        if CLOCK.after_minute.read_spaced(cursor).is_none() {
            ends(*cursor).filter(|()| padded)?;
            return Some(Self { minute, may_count: spaced && word_follows, may_be_duration: true, ..plain });
        }
        let second = cursor.attempt(|ahead| {
            ahead.space();
            let second = ahead.integer(1..=2)?;
            CLOCK.after_second.read_spaced(ahead).map(|()| second)
        });
        Some(Self { minute, second, may_be_duration: word_follows, ..plain })
    }
}

/// A phrase such as "de la tarde" makes a time of a bare number. One word does not: "12 abends" counts something.
fn period_after(cursor: &mut Cursor, is_clocklike: bool) -> Option<DayPeriod> {
    cursor.space();
    // In Chinese, Japanese and Korean, the period belongs to the time after it.
    (!cursor.sees(|next| is_ideograph(next) || is_hangul(next))).then_some(())?;
    let mut name = *cursor;
    let period = *CLOCK.periods.read(cursor)?;
    let is_phrase = std::iter::from_fn(|| (name.at < cursor.at).then(|| name.take())?).any(|next| next == ' ');
    (is_clocklike || is_phrase).then_some(period)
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
    if dotted {
        cursor.space();
    }
    cursor.one_of("mM")?;
    // German "12 am 5. März" and "12 am Montag" hold no time.
    let mut ahead = *cursor;
    let german = start == 0
        && !dotted
        && ahead.space().is_some()
        && (ahead.sees(is_digit) || ahead.sees(char::is_uppercase) && ahead.word().len() > 4);
    (!german && !cursor.sees(is_alphanumeric)).then_some(start)
}
