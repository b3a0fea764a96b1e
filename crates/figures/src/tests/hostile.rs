//! Text that is huge or malformed. Quadratic work on these sizes would not end within any test's patience.

use super::{missing, sources};
use crate::Holdback;

#[test]
fn a_figure_is_found_at_the_end_of_a_large_result() {
    let rows: Vec<_> = (0..100_000).map(|row| format!("[{},{row}.25]", row * 7)).collect();
    let answer = "100,000 rows end with 699,993 and 99999.25, not 699,994";
    assert_eq!(missing(&format!("[{}]", rows.join(",")), answer), ["699,994"]);
}

#[test]
fn endless_repetition_is_read_and_streamed_in_linear_time() {
    for unit in [
        "9", "1,", "1.", "1-", "111 ", "a", "a-", "a@", "[", "{\"", "\\", " ", "$", "ten-", "1e999 ", "٣", "1万",
        "4月", "क", "1 h ",
    ] {
        let text = unit.repeat(12_000 / unit.len()) + "\n\nthe end\n\n";
        let sources = sources(&text);
        let (mut holdback, mut shown) = (Holdback::default(), String::new());
        let pieces: Vec<_> = text.chars().collect();
        pieces.chunks(16).for_each(|piece| holdback.push(&String::from_iter(piece), || &sources, &mut shown));
        assert!(shown == text, "{unit:?} is not its own source");
    }
}

#[test]
fn deeply_nested_json_does_not_exhaust_the_stack() {
    assert_eq!(missing(&format!("{}77{}", "[".repeat(50_000), "]".repeat(50_000)), "77 78"), ["78"]);
}

#[test]
fn any_text_is_its_own_source() {
    let mut random = fastrand::Rng::with_seed(6);
    let parts: Vec<_> =
        "0|1|12|000|2025|99999999999999999999|.|,|-|+|/|:| |\n|%|$|e|e-|T|k|v|@|\"|\\|\\u|{\"|[|]|İ|ß|٣|万|\
                         \u{a0}|March |Mai| pm|about |over |million|hundert|three |_|'|\
                         年|月|日|時|分|午後|億|만| h | de |set|avril|tháng |क|ב|\u{200f}|，|９"
            .split('|')
            .collect();
    for _ in 0..20_000 {
        let text: String = (0..random.usize(1..12)).map(|_| parts[random.usize(..parts.len())]).collect();
        assert_eq!(missing(&text, &text), [""; 0], "{text:?}");
    }
}
