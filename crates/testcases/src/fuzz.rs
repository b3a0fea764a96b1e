//! Damaged cases, and how the work grows with their size.

use cogwheel_fuzz::assert_linear;
use serde_json::json;

use crate::check::tests::event;
use crate::{Case, Command, Turn};

const CASES: [&str; 4] = [
    include_str!("../../../tests/testcases/counter.md"),
    include_str!("../../../tests/testcases/dashboard.md"),
    include_str!("../../../tests/testcases/failed_query.md"),
    include_str!("../../../tests/testcases/german.md"),
];

#[test]
fn fuzz_reading_and_judging_a_case() {
    let result = json!({"call_id": "c", "tool": "shop__query_db", "status": "ok", "content": ""});
    let turn = Turn {
        response: "Grüß dich, İpek: 3.".into(),
        controls: vec![json!({"type": "button", "label": "+", "action": "plus"}).into()],
        memorizer: json!({"language": "de", "facts": ["ß"]}),
        events: vec![event("tool_result", "thinker", result)],
    };
    cogwheel_fuzz::bytes(1500, &CASES, move |bytes| match Case::parse("file", bytes) {
        Ok(case) => {
            for bullet in case.steps.iter().flat_map(|step| &step.bullets) {
                if let Command::Expect(check) = &bullet.command {
                    assert_ne!(check.judge(&turn), Err(String::new()));
                }
            }
            true
        }
        Err(mistakes) => {
            let lines = 1..=bytes.split(|byte| b"\r\n".contains(byte)).count();
            assert!(!mistakes.is_empty() && mistakes.iter().all(|mistake| lines.contains(&mistake.line)));
            false
        }
    });
}

#[test]
#[ignore = "it measures processor time"]
fn growth_of_reading_a_case() {
    for unit in ["\n### Step\n- send: Hello", "\n  and more", " or \"b\"", "\n```\n", "\n- unknown"] {
        let case = |count| format!("- send: Hello\n- expect_response: contains \"a\"{}", unit.repeat(count));
        assert_linear(&format!("a case of {unit:?}"), 2000, case, |case| _ = Case::parse("file", case.as_bytes()));
    }
}
