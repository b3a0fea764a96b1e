//! The digits of every script.

use std::ops::RangeInclusive;
use std::sync::LazyLock;

use icu_properties::CodePointMapData;
use icu_properties::props::GeneralCategory;

/// Unicode encodes decimal digits only in whole runs from zero to nine.
static RUNS: LazyLock<Vec<RangeInclusive<u32>>> = LazyLock::new(|| {
    CodePointMapData::<GeneralCategory>::new().iter_ranges_for_value(GeneralCategory::DecimalNumber).collect()
});

pub(in crate::scan) fn in_ascii(digit: char) -> Option<char> {
    let code = digit.is_numeric().then_some(u32::from(digit))?;
    let run = RUNS.get(RUNS.partition_point(|run| *run.end() < code))?;
    char::from_digit(code.checked_sub(*run.start())? % 10, 10)
}
