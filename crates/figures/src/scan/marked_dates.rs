//! Dates that mark each number, as Chinese, Japanese and Korean do.

use std::ops::RangeInclusive;

use super::cldr::calendar::{CALENDAR, Part};
use super::cursor::Cursor;
use super::dates::{Found, YEARS, days};
use crate::claim::Claim;

/// `2026年4月17日`, `2026년 4월`, `4月17～19日`, `4月` or `17日`.
pub(super) fn read(cursor: &mut Cursor) -> Option<Found> {
    let year = marked(cursor, Part::Year, YEARS);
    let Some(month) = marked(cursor, Part::Month, 1..=12) else {
        // "17日" is seventeen days as well as the seventeenth. A year alone is read as any number is.
        let day = marked(cursor, Part::Day, 1..=31).filter(|_| year.is_none())?;
        return Some(Found::Possible(vec![vec![Claim::date(None, None, Some(day))]]));
    };
    let range = cursor.attempt(|ahead| {
        ahead.space();
        let first = ahead.integer(1..=2)?;
        ahead.one_of("-–~～〜至")?;
        Some((first, Some(marked(ahead, Part::Day, 1..=31)?)))
    });
    let reading = match range.or_else(|| Some((marked(cursor, Part::Day, 1..=31)?, None))) {
        Some((first, last)) => days(year, month, first, last),
        None => vec![Claim::date(year, Some(month), None)],
    };
    Some(Found::Certain(vec![reading]))
}

fn marked(cursor: &mut Cursor, part: Part, range: RangeInclusive<u32>) -> Option<u32> {
    cursor.attempt(|ahead| {
        ahead.space();
        let number = ahead.integer(1..=4).filter(|number| range.contains(number))?;
        (*CALENDAR.marks.read_spaced(ahead)? == part).then_some(number)
    })
}
