//! Damaged selectors and predicates, and how the work grows with a page. No browser is needed.

use serde_json::json;

use crate::page::{
    Page,
    predicate::{Evidence, Predicate},
    selector::Selector,
};

fn page(rows: usize) -> Page {
    let row = |number: usize| {
        [
            json!({"role": "row", "text": format!("Åsa's mug {number}"), "group": true}),
            json!({"role": "button", "text": "Pay İt", "value": "ß", "clickable": true, "parent": 2 * number}),
        ]
    };
    Page::of((0..rows).flat_map(row).collect())
}

#[test]
fn fuzz_selecting() {
    let samples = [r"role=button text~'Pay' within^='åsa\'s'", "bbox.x>=-1.5 id!=7 clickable=true", "value$=\"ß\""];
    let page = page(2);
    cogwheel_fuzz::text(5000, &samples, move |source| {
        let Ok(selector) = source.parse::<Selector>() else { return false };
        let again: Selector = selector.to_string().parse().unwrap();
        assert_eq!(selector.find(&page).len(), again.find(&page).len());
        assert!(!selector.nearest(&page).is_empty());
        true
    });
}

#[test]
fn fuzz_judging_a_predicate() {
    let samples = [
        r#"{"all_of": [{"exists": "role=button"}, {"any_of": [{"url_matches": "^https?://.*t"}, {"is_checked": "id=2"}]}]}"#,
        r#"{"element_count": {"selector": "text~mug", "min": 1, "max": 2}}"#,
        r#"{"value_contains": {"selector": "id=2", "value": "ß"}}"#,
    ];
    let page = page(2);
    cogwheel_fuzz::text(3000, &samples, move |source| {
        let Ok(predicate) = serde_json::from_str::<Predicate>(source) else { return false };
        let evidence = Evidence { page: &page, downloads: &[] };
        assert_eq!(predicate.holds(evidence), predicate.judge(evidence).is_ok());
        true
    });
}

#[test]
#[ignore = "it measures processor time"]
fn growth_of_selecting() {
    let selector: Selector = "role=button text~pay within~'mug 7'".parse().unwrap();
    cogwheel_fuzz::assert_linear("elements on a page", 500, page, |page| {
        assert!(!selector.find(page).is_empty() && !selector.nearest(page).is_empty());
    });
}
