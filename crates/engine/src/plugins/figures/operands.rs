//! A calculation is only as good as the numbers that went into it.

use bigdecimal::{BigDecimal, One};
use cogwheel_figures::Sources;
use serde_json::Value;

/// Besides the small counts and the powers of ten: those of the calendar and the clock, and of common units.
const CONSTANTS: [&str; 23] = [
    "0.25", "0.5", "0.75", "1.8", "2.54", "3.14", "3.14159", "3.1416", "24", "30", "31", "32", "52", "60", "180",
    "360", "365", "365.25", "366", "1024", "1440", "3600", "86400",
];
const LARGEST_SMALL_COUNT: u8 = 12;

/// Whether each operand has a source or is an ordinary constant. Constants alone could make any number.
pub(super) fn have_sources(args: &str, sources: &Sources) -> bool {
    let args: Value = serde_json::from_str(args).unwrap_or_default();
    // Otherwise a reference filled it in, from a result.
    let Some(expression) = args["expression"].as_str() else { return true };
    let numbers = expression.split(|c: char| !c.is_ascii_digit() && !matches!(c, '.' | 'e' | 'E'));
    let (sourced, others): (Vec<_>, Vec<_>) =
        numbers.filter_map(|number| number.parse::<BigDecimal>().ok()).partition(|it| has_source(it, sources));
    !sourced.is_empty() && others.iter().all(is_constant)
}

fn has_source(number: &BigDecimal, sources: &Sources) -> bool {
    let is_found = |text: String| sources.check(&text).iter().any(|finding| finding.source.is_some());
    let as_percent = |share: BigDecimal| is_found(format!("{}%", (share * 100u8).normalized().to_plain_string()));
    // 19% goes into a calculation as 0.19, 1.19 or 0.81.
    is_found(number.to_plain_string())
        || (!number.is_integer() && (as_percent(number.clone()) || as_percent((number - BigDecimal::one()).abs())))
}

fn is_constant(number: &BigDecimal) -> bool {
    let number = number.normalized();
    (number.is_integer() && number <= LARGEST_SMALL_COUNT)
        || number.as_bigint_and_scale().0.is_one()
        || CONSTANTS.contains(&number.to_plain_string().as_str())
}
