//! The words within times of day.

use std::sync::LazyLock;

use icu_datetime::NoCalendarFormatter;
use icu_datetime::fieldsets::T;
use icu_datetime::fieldsets::enums::TimeFieldSet;
use icu_datetime::input::Time;
use icu_datetime::options::TimePrecision;
use icu_datetime::pattern::FixedCalendarDateTimeNames;
use icu_locale_core::Locale;
use writeable::TryWriteable;

use super::pattern;
use crate::scan::lexicon::Lexicon;
use crate::scan::vocabulary;

pub(in crate::scan) static CLOCK: LazyLock<Clock> = LazyLock::new(Clock::derive);

#[derive(Default)]
pub(in crate::scan) struct Clock {
    pub(in crate::scan) periods: Lexicon<DayPeriod>,
    pub(in crate::scan) after_hour: Lexicon<HourMark>,
    pub(in crate::scan) after_minute: Lexicon<()>,
    pub(in crate::scan) after_second: Lexicon<()>,
}

/// What a word makes of the number before it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(in crate::scan) enum HourMark {
    Time,
    TimeOrCount,
    Count,
}

/// A part of the day, such as "午後" or "abends".
#[derive(Clone, Copy, Default)]
pub(in crate::scan) struct DayPeriod {
    /// One bit for each hour.
    hours: u32,
}

impl DayPeriod {
    /// The hour of the day that a 12-hour clock shows as `hour`. People stretch a period, so the nearer one counts.
    pub(in crate::scan) fn hour_of_day(self, hour: u32) -> u32 {
        let distance = |hour: u32| {
            let own = (0..24).filter(|own| self.hours >> own & 1 == 1);
            own.map(|own| hour.abs_diff(own).min(24 - hour.abs_diff(own))).min()
        };
        let early = hour % 12;
        if distance(early) <= distance(early + 12) { early } else { early + 12 }
    }
}

impl Clock {
    fn derive() -> Self {
        let mut clock = Self::default();
        for locale in super::locales() {
            for precision in [TimePrecision::Hour, TimePrecision::Second] {
                clock.learn_marks(&locale, precision);
            }
            for symbols in ["a", "BBBB"] {
                clock.learn_periods(&locale, symbols);
            }
        }
        for (names, hours) in vocabulary::MORE_DAY_PERIODS {
            names.iter().for_each(|name| hours.clone().for_each(|hour| clock.add_period(name, hour % 24)));
        }
        clock.after_hour.set(&vocabulary::MORE_HOUR_MARKS, HourMark::Time);
        clock.after_hour.set(&vocabulary::HOURS_OR_COUNTS, HourMark::TimeOrCount);
        clock.after_hour.set(&vocabulary::NOT_HOUR_MARKS, HourMark::Count);
        clock.after_minute.set(&vocabulary::MORE_MINUTE_MARKS, ());
        clock.after_second.set(&vocabulary::MORE_SECOND_MARKS, ());
        clock
    }

    fn learn_marks(&mut self, locale: &Locale, precision: TimePrecision) -> Option<()> {
        let formatter = NoCalendarFormatter::try_new(locale.into(), T::short().with_time_precision(precision)).ok()?;
        for field in pattern::fields(&formatter.format(&Time::try_new(14, 30, 5, 0).ok()?).pattern()) {
            match (field.symbol, field.word()) {
                ('H' | 'h' | 'K', Some(word)) => self.after_hour.set(&[word], HourMark::Time),
                ('m', Some(word)) => self.after_minute.set(&[word], ()),
                ('s', Some(word)) => self.after_second.set(&[word], ()),
                _ => {}
            }
        }
        Some(())
    }

    fn learn_periods(&mut self, locale: &Locale, symbols: &str) -> Option<()> {
        let pattern = symbols.parse().ok()?;
        let mut names = FixedCalendarDateTimeNames::<(), TimeFieldSet>::try_new(locale.into()).ok()?;
        let formatter = names.include_for_pattern(&pattern).ok()?;
        for hour in 0..24 {
            let name = formatter.format(&Time::try_new(hour, 30, 0, 0).ok()?).try_write_to_string().ok()?.into_owned();
            // Swedish "em" and Hungarian "de" are prepositions elsewhere. "am" and "pm" have a reader of their own.
            let letters = || name.chars().filter(|next| next.is_alphabetic());
            if letters().count() > 2 || !letters().all(|next| next.is_ascii()) {
                self.add_period(name.trim_end_matches('.'), hour.into());
            }
        }
        Some(())
    }

    fn add_period(&mut self, name: &str, hour: u32) {
        self.periods.entry(name).get_or_insert_default().hours |= 1 << hour;
    }
}
