//! Durations on the command line.

use std::time::Duration;

const WEEK: Duration = Duration::from_secs(7 * 24 * 3600);

/// A clap value parser for a number of seconds, such as `25` or `0.5`.
pub fn parse_seconds(text: &str) -> Result<Duration, String> {
    let seconds = text.trim().parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    seconds
        .filter(|seconds| *seconds <= WEEK)
        .ok_or_else(|| format!("expected a number of seconds from 0 to {}, such as 25 or 0.5", WEEK.as_secs()))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_sane_number_is_a_duration() {
        assert_eq!(parse_seconds("0.5"), Ok(Duration::from_millis(500)));
        assert_eq!(parse_seconds("604800"), Ok(WEEK));
        for text in ["", "-1", "NaN", "inf", "5s", "604801"] {
            assert!(parse_seconds(text).is_err(), "{text}");
        }
    }
}
