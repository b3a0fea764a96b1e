//! Damages a valid input a little, so that it gets past a parser's first checks.

use std::ops::Range;

use fastrand::Rng;

const MAX_BYTES: usize = 16 << 10;

/// Delimiters, extreme numbers, and characters that are wide, invisible, or change their length with their case.
const TROUBLE: &str = "\0¦\n¦\r¦\r\n¦\t¦ ¦\"¦'¦\\¦`¦{¦}¦[¦]¦(¦)¦<¦>¦:¦,¦.¦-¦+¦*¦/¦#¦&¦|¦=¦~¦$¦${¦%¦@¦^¦0¦-1¦1e999¦\
    4294967296¦18446744073709551615¦99999999999999999999999999999999999999999¦null¦\\ud83d¦\\u0000¦é¦İ¦ß¦ẞ¦\u{212a}¦٣¦万¦😀¦“¦\
    \u{a0}¦\u{85}¦\u{301}¦\u{2028}¦\u{3000}¦\u{feff}";

pub(crate) fn one_of(samples: &[&[u8]], random: &mut Rng) -> Vec<u8> {
    let trouble: Vec<_> = TROUBLE.split('¦').collect();
    let mut input = random.choice(samples).unwrap().to_vec();
    for _ in 0..1 << random.u8(..4) {
        let part = part_of(&input, random);
        let (place, replacement) = match random.u8(..12) {
            0 => (part.start..input.len(), Vec::new()),
            1 | 2 => (part, Vec::new()),
            3 => (part, vec![random.u8(..)]),
            4 => (part.clone(), input[part].repeat(1 << random.u8(1..9))),
            5 => (part.clone(), input[part].to_ascii_uppercase()),
            6 | 7 => {
                let other = random.choice(samples).unwrap();
                (part, other[part_of(other, random)].to_vec())
            }
            8 => (part, random.choice(&trouble).unwrap().as_bytes().to_vec()),
            _ => (part.start..part.start, random.choice(&trouble).unwrap().as_bytes().to_vec()),
        };
        input.splice(place, replacement);
        input.truncate(MAX_BYTES);
    }
    input
}

/// Mostly a short one.
fn part_of(input: &[u8], random: &mut Rng) -> Range<usize> {
    let (start, longest) = (random.usize(..=input.len()), 1 << random.u8(..7));
    start..input.len().min(start + random.usize(1..=longest))
}
