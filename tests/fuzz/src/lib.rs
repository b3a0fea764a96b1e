//! Seeded mutations and a measure of growth, for the tests of our parsers.
//!
//! `FUZZ_SCALE` multiplies the number of inputs, and `FUZZ_SEED` gives other ones.
#![allow(clippy::unwrap_used, clippy::panic, reason = "a helper fails its test by panicking")]

mod growth;
mod mutate;

use std::sync::mpsc::{self, RecvTimeoutError};
use std::time::Duration;

pub use growth::assert_linear;

/// For one input. It only turns a hang into a message, so it is generous.
const PATIENCE: Duration = Duration::from_secs(60);

/// Gives `parse` this many mutations of `samples`, and fails with the input on which it panics or hangs.
///
/// `parse` says whether it accepted its input. It must accept the samples, and both accept and refuse some mutations:
/// otherwise they test little.
pub fn bytes(count: u64, samples: &[impl AsRef<[u8]>], mut parse: impl FnMut(&[u8]) -> bool + Send + 'static) {
    let (inputs, received) = mpsc::channel::<Vec<u8>>();
    let (verdict, verdicts) = mpsc::channel();
    std::thread::spawn(move || received.iter().try_for_each(|input| verdict.send(parse(&input))));
    let accepts = |input: &[u8]| {
        inputs.send(input.to_vec()).unwrap();
        verdicts.recv_timeout(PATIENCE).unwrap_or_else(|error| {
            let fault = if error == RecvTimeoutError::Timeout { "hangs" } else { "panics" };
            panic!("it {fault} on b\"{}\"", input.escape_ascii())
        })
    };

    let samples: Vec<&[u8]> = samples.iter().map(AsRef::as_ref).collect();
    for sample in &samples {
        assert!(accepts(sample), "it refuses the sample b\"{}\"", sample.escape_ascii());
    }
    let (count, mut random) = (count * setting("FUZZ_SCALE"), fastrand::Rng::with_seed(setting("FUZZ_SEED")));
    let accepted = (0..count).filter(|_| accepts(&mutate::one_of(&samples, &mut random))).count() as u64;
    println!("{accepted} of {count} mutations were accepted");
    assert!(0 < accepted && accepted < count);
}

/// As [`bytes`], for a parser that is given only valid UTF-8.
pub fn text(count: u64, samples: &[impl AsRef<[u8]>], mut parse: impl FnMut(&str) -> bool + Send + 'static) {
    bytes(count, samples, move |input| parse(&String::from_utf8_lossy(input)));
}

fn setting(name: &str) -> u64 {
    std::env::var(name).map_or(1, |value| value.parse().unwrap_or_else(|_| panic!("{name} must be a number")))
}

#[cfg(test)]
mod tests {
    #[test]
    #[should_panic(expected = "it panics on")]
    fn it_finds_a_slice_through_a_character() {
        super::text(1000, &["key=value"], |input| input.len() > 4 && &input[..4] == "key=");
    }
}
