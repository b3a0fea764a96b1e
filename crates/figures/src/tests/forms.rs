//! Each way to write a figure, beside its nearest wrong neighbours.

use super::languages::LANGUAGES;
use super::{missing, sources};
use crate::{Finding, Sources};

/// A source, answers that it supports, and answers that it does not. Answers are separated by " ¦ ".
pub(super) const FORMS: &[(&str, &str, &str)] = &[
    (
        "[1234567.5]",
        "1,234,567.50 ¦ 1.234.567,5 ¦ 1 234 567,50 € ¦ 1\u{202f}234\u{202f}567,5 ¦ 1’234’567.50 ¦ 12,34,567.5 ¦ 1,234,568 \
         ¦ 1.2 million ¦ 1,2 Mio. € ¦ $1.23M ¦ about 1,200,000 ¦ over 1.2m ¦ USD1234567.50 ¦ ١٢٣٤٥٦٧٫٥ ¦ 123万 ¦ 1.2345675e6",
        "1,234,567.6 ¦ 1,200,000 ¦ 1.3 million ¦ 1.2 billion ¦ 1.2 ¦ 234 ¦ 1 million ¦ nearly 1.2 million ¦ ١٢٣٤٥٦٩",
    ),
    (
        "{\"n\":1234}",
        "about 1.2k ¦ ~1,200 ¦ rund 1.200 ¦ 1,200+ ¦ 1234kg ¦ 共1234个",
        "1,200 ¦ about 1,000 ¦ $12 ¦ 12.34 ¦ $12.34",
    ),
    (r#"{"amount":1450,"currency":"usd"}"#, "$14.50 ¦ $1,450", "14.50 ¦ $14.5 ¦ $14.05"),
    (r#"{"amountMinor":1450}"#, "$14.50 ¦ about $15", "$145"),
    ("1450 is 3 per cent", "$1,450", "$14.50"),
    ("{\"total_cents\":120000}", "$1,200 ¦ 1.200,00 € ¦ EUR 1200 ¦ $1.2k", "1200 boxes ¦ $120"),
    ("{\"n\":0.1254}", "12.54% ¦ 12,5 % ¦ 13 percent ¦ .13 ¦ thirteen per cent", "12.6% ¦ 1.25% ¦ 12.5 ¦ 0"),
    ("[0.1,0.2,2100000,3400000]", "10–20% ¦ 2.1 to 3.4 million", "15–20% ¦ 2.2 to 3.4 million ¦ 2.1 to 3.4"),
    ("(415) 555-0142 on 2024-09-30", "415-555-0142 ¦ FY2024", "416-555-0142 ¦ FY2025"),
    ("up 12.5%", "0.125 ¦ +12.5%", "-12.5% ¦ 125%"),
    ("{\"n\":-42}", "-42 ¦ −$42 ¦ $-42 ¦ a loss of 42 ¦ negative 42", "+42 ¦ -43"),
    ("10 20", "10-20 ¦ 10–20 ¦ - 10 ¦ a 20-day wait ¦ 10x20 ¦ 10/20", "10-30 ¦ -10 ¦ 10f ¦ a 30-day wait"),
    ("{\"n\":4.6}", "about 5 ¦ over 4", "5 ¦ over 5"),
    ("{\"id\":9007199254740993}", "9007199254740993", "9007199254740992"),
    ("[[7,250],[8,1.234],[9,0]]", "3 rows ¦ three rows ¦ 250 ¦ 1,234", "7,250 ¦ 1234 ¦ four rows"),
    ("| a |\n|---|\n| x |\n| y |\n| z |", "3 rows", "5 rows"),
    ("name,price,stock\r\nKettle,65,12\r\n", "65 ¦ 12", "66"),
    (r#"{"text":"[11,250]","note":"a\n77\u00a0\u20ac"}"#, "11 ¦ 250 ¦ 77 €", "11,250 ¦ 20"),
    (
        "2025-03-05T14:30:07Z",
        "March 5, 2025 ¦ 5 March ¦ the 5th of March 2025 ¦ Mar. 5th ¦ am 5. März 2025 ¦ 05.03.2025 ¦ 3/5/25 ¦ 05/03/2025 \
         ¦ am 5.3. ¦ March 2025 ¦ 2025-03 ¦ in 2025 ¦ Q1 2025 ¦ on the 5th ¦ 14:30 ¦ 2:30 pm ¦ 14.30 Uhr ¦ 05-Mar-2025",
        "March 6 ¦ 5 April ¦ March 5, 2024 ¦ 03.05.2025 ¦ 2025-05-03 ¦ April 2025 ¦ Q2 ¦ 2:30 am ¦ 14:31 ¦ 2pm ¦ 14:30:08 \
         ¦ 5 orders ¦ 30 orders ¦ $2025 ¦ 3–5 March",
    ),
    ("2025-03-03 2025-03-05 12", "March 3–5 ¦ vom 3. bis 5. März ¦ In March 12 orders came", "March 3–6 ¦ on March 12"),
    ("{\"created\":1741185007}", "March 5, 2025 ¦ 14:30", "March 6, 2025"),
    (
        "INV-2041 INV-2042.pdf",
        "inv-2041. ¦ `INV‑2041` ¦ INV\\-2041 ¦ invoice #2041 ¦ INV-2042",
        "INV-2043 ¦ ORD-2041 ¦ INV-20411",
    ),
    (
        "550e8400-e29b-41d4-a716-446655440000",
        "550E8400-E29B-41D4-A716-446655440000",
        "550e8400-e29b-41d4-a716-446655440001 ¦ 550",
    ),
    ("ana.b+x@example.com", "<Ana.B+x@example.com>.", "ana@example.com ¦ ana.b+x@example.org"),
    (
        "v1.20.3 at 10.0.0.12, 2024-001 2025-002",
        "1.20.3 ¦ 10.0.0.12 ¦ 2024-001",
        "v1.2.3 ¦ 1.20.4 ¦ 10.0.0.13 ¦ 2024-002",
    ),
    (
        "324 21 3000000",
        "three hundred and twenty-four ¦ dreihundertvierundzwanzig ¦ Twenty-one ¦ einundzwanzig ¦ drei Millionen",
        "three hundred ¦ twenty ¦ zweiundzwanzig ¦ three ¦ two million",
    ),
    (
        "",
        "1. a\n2. b\n   1) c\n**3.** d ¦ Step 1: a ¦ | # | a |\n|-|-|\n| 1 | x |\n| 2 | y | ¦ one of the two, often in March",
        "37. That is all ¦ 1. a\n5. b ¦ 1. ¦ 1.5 a ¦ | n |\n|-|\n| 1 | ¦ you may 5",
    ),
    (
        "[7,250,1234]",
        r#"{"line1":[7,250],"s":"1,234\u20ac\n1. a\n2. \"b\"\t7"} ¦ [7,250] ¦ [all 1,234](x) ¦ [7] says 1,234"#,
        r#"{"a":1.234} ¦ {"a":"x\n8"} ¦ {"a":"\u0038"} ¦ {"INV-9":7} ¦ [1,234]"#,
    ),
];

#[test]
fn a_figure_is_found_however_it_is_written_and_its_neighbours_are_not() {
    let mut wrong = Vec::new();
    for (source, faithful, altered) in FORMS.iter().chain(LANGUAGES) {
        let stopped = |answer: &&str| !missing(source, answer).is_empty();
        wrong.extend(faithful.split(" ¦ ").filter(stopped).map(|answer| format!("stopped {answer:?}")));
        wrong.extend(altered.split(" ¦ ").filter(|answer| !stopped(answer)).map(|answer| format!("passed {answer:?}")));
    }
    assert!(wrong.is_empty(), "{wrong:#?}");
}

#[test]
fn the_text_of_a_finding_is_a_source_for_the_same_figure() {
    for answer in ["$1,450.50", "about 1.2 million", "12.5%", "le 17 avril 2026", "午後2時30分", "INV-2041", "-42"]
    {
        let texts: Vec<_> = Sources::default().check(answer).into_iter().map(|finding| finding.text).collect();
        assert_eq!(missing(&texts.join("\n"), answer), [""; 0]);
    }
}

#[test]
fn findings_give_each_figure_with_its_place_and_source() {
    let finding =
        |text: &str, range, source: Option<&str>| Finding { text: text.into(), range, source: source.map(Into::into) };
    assert_eq!(
        sources("1450").check("Für $1,450 am 5. März."),
        [finding("$1,450", 5..11, Some("source")), finding("5. März", 15..23, None)]
    );
}

#[test]
fn an_exact_source_beats_a_rounded_one_and_then_the_first_wins() {
    let mut sources = Sources::default();
    sources.add("first", "12.4 30.2 7");
    sources.add("second", "12 29.9 7");
    let labels: Vec<_> = sources.check("12, 30, 7").into_iter().filter_map(|finding| finding.source).collect();
    assert_eq!(labels, ["second", "first", "first"]);
}
