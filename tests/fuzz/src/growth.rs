//! How work grows with its input. It is measured in processor time, so its tests run only with `--ignored`.

/// Between the 10 of linear growth and the 100 of quadratic growth.
const MAX_RATIO: f64 = 30.0;
/// Of a hundredth of a second each.
const MIN_TICKS: u64 = 15;

/// Fails if `work` on `input(10 * size)` takes much more than ten times as long as on `input(size)`.
pub fn assert_linear<T>(what: &str, size: usize, input: impl Fn(usize) -> T, mut work: impl FnMut(&T)) {
    let mut cost = |input: T| {
        let (start, mut rounds) = (ticks(), 0);
        while ticks() - start < MIN_TICKS {
            work(&input);
            rounds += 1;
        }
        (ticks() - start) as f64 / f64::from(rounds)
    };
    let ratio = cost(input(10 * size)) / cost(input(size));
    println!("{what}: {ratio:.1} times the cost for ten times the size");
    assert!(ratio < MAX_RATIO, "{what}");
}

/// This thread's time in user and kernel mode.
fn ticks() -> u64 {
    let status = std::fs::read_to_string("/proc/thread-self/stat").unwrap();
    let after_name = status.rsplit_once(')').unwrap().1;
    after_name.split_whitespace().skip(11).take(2).map(|field| field.parse::<u64>().unwrap()).sum()
}
