//! What a case expects of a turn.

mod trace;
mod value;

use cogwheel_api::controls::ControlType;
use cogwheel_api::{Control, Event, EventKind};
use serde_json::{Value, json};

use self::trace::Pattern;
use self::value::{Bound, Test};
use crate::controls::{find_button, shows};
use crate::words::{Words, refuse_misspelling, shown};

const MEMORY: [&str; 9] = [
    "user_name",
    "user_mood",
    "topic",
    "topic_history",
    "situation",
    "language",
    "style_hint",
    "facts",
    "user_expectation",
];
const ANALYSIS: [&str; 7] = ["who", "language", "intent", "topic", "tone", "complexity", "context"];

/// What the latest message led to. It holds nothing of earlier runs but what the thread still shows and remembers.
#[derive(Clone, Debug, Default)]
pub struct Turn {
    pub response: String,
    pub controls: Vec<Control>,
    pub memorizer: Value,
    pub events: Vec<Event>,
}

impl Turn {
    fn analysis(&self) -> Option<Value> {
        self.events.iter().find_map(|event| match &event.kind {
            EventKind::Perceived { analysis } => Some(json!(analysis)),
            _ => None,
        })
    }
}

#[derive(Clone, Debug)]
pub struct Check(Kind);

#[derive(Clone, Debug)]
enum Kind {
    Response(Test),
    ControlCount(Bound),
    ControlType(Vec<String>),
    Button(Vec<String>),
    ControlText(Vec<String>),
    Memory(String, Test),
    Analysis(String, Test),
    Event { any_of: Vec<Pattern>, is_wanted: bool },
}

impl Check {
    pub(crate) fn response(text: &str) -> Result<Self, String> {
        Self::read(text, |words| Test::read(words).map(Kind::Response))
    }

    pub(crate) fn controls(text: &str) -> Result<Self, String> {
        let control_type = |words: &mut Words| {
            words.take("has");
            let name = words.text()?.to_lowercase();
            refuse_misspelling(&name, &ControlType::names()).map(|()| name)
        };
        Self::read(text, |words| {
            if words.take("length") {
                Bound::read(words).map(Kind::ControlCount)
            } else if words.take("has") {
                words.alternatives(control_type).map(Kind::ControlType)
            } else if words.take("any action contains") {
                words.parts().map(Kind::Button)
            } else if words.take("any control contains") {
                words.parts().map(Kind::ControlText)
            } else {
                Err(words.expected("`length`, `has`, `any action contains` or `any control contains`"))
            }
        })
    }

    pub(crate) fn memory(text: &str) -> Result<Self, String> {
        Self::read(text, |words| {
            let field = words.name().ok_or_else(|| words.expected("a field of the memory"))?.to_lowercase();
            refuse_misspelling(&field, &MEMORY)?;
            words.take("any");
            Ok(Kind::Memory(field, Test::read(words)?))
        })
    }

    pub(crate) fn trace(text: &str) -> Result<Self, String> {
        let analysis_field =
            |words: &mut Words| Some(words.name()?.to_lowercase().strip_prefix("input.analysis.")?.to_owned());
        Self::read(text, |words| {
            if let Some(field) = words.attempt(analysis_field) {
                refuse_misspelling(&field, &ANALYSIS)?;
                return Ok(Kind::Analysis(field, Test::read(words)?));
            }
            let is_wanted = !words.take("no");
            if is_wanted && !words.take("has") && !Pattern::starts_with_field(words) {
                return Err(words.expected("`has`, `no`, `input.analysis.FIELD` or `EVENT FIELD=\"VALUE\"`"));
            }
            Ok(Kind::Event { any_of: Pattern::read_alternatives(words, is_wanted)?, is_wanted })
        })
    }

    fn read(text: &str, read: impl FnOnce(&mut Words) -> Result<Kind, String>) -> Result<Self, String> {
        let mut words = Words::new(text);
        let kind = read(&mut words)?;
        words.end().map(|()| Self(kind))
    }

    /// Whether it looks at a run, and not just at the thread.
    pub(crate) fn needs_run(&self) -> bool {
        matches!(self.0, Kind::Response(_) | Kind::Analysis(..) | Kind::Event { .. })
    }

    /// The error says what there was instead.
    pub fn judge(&self, turn: &Turn) -> Result<(), String> {
        let require = |holds: bool, found: String| if holds { Ok(()) } else { Err(found) };
        let types: Vec<_> = turn.controls.iter().map(Control::type_name).collect();
        let controls = || {
            if types.is_empty() {
                "no control is shown".to_owned()
            } else {
                format!("the controls are {}", shown(&types.join(", ")))
            }
        };
        match &self.0 {
            Kind::Response(test) => test.judge("the response", &turn.response.as_str().into()),
            Kind::ControlCount(bound) => require(bound.admits(turn.controls.len()), controls()),
            Kind::ControlType(wanted) => require(wanted.iter().any(|one| types.contains(&one.as_str())), controls()),
            Kind::Button(parts) => find_button(&turn.controls, parts).map(drop),
            Kind::ControlText(parts) => require(
                turn.controls.iter().any(|control| shows(control, parts)),
                format!("the controls are {}", shown(&json!(turn.controls).to_string())),
            ),
            Kind::Memory(field, test) => test.judge(field, &turn.memorizer[field]),
            Kind::Analysis(field, test) => match turn.analysis() {
                Some(analysis) => test.judge(field, &analysis[field]),
                None => Err(format!("the run has no analysis; {}", trace::describe(&turn.events))),
            },
            Kind::Event { any_of, is_wanted } => {
                let is_found = turn.events.iter().any(|event| any_of.iter().any(|pattern| pattern.matches(event)));
                require(is_found == *is_wanted, trace::describe(&turn.events))
            }
        }
    }
}

#[cfg(test)]
pub(crate) mod tests {
    use cogwheel_api::events::Analysis;

    use super::*;
    use crate::{Case, Command};

    pub(crate) fn event(name: &str, node: &str, fields: Value) -> Event {
        let kind = EventKind::named(name, serde_json::from_value(fields).unwrap());
        assert!(!matches!(kind, EventKind::Other { .. }), "{kind:?}");
        Event { kind, node: node.into(), run_id: "r".into(), ts: Default::default() }
    }

    fn judge(bullet: &str) -> Result<(), String> {
        let card = json!({"title": "Acme", "fields": [], "actions": [{"label": "Open", "action": "open_acme"}]});
        let controls = [
            json!({"type": "button", "label": "Plus one", "action": "inc", "payload": {"step": 77}}),
            json!({"type": "table", "columns": ["name"], "data": [{"name": "Acme", "total": 310}], "run_id": "r"}),
            json!({"type": "list", "title": "", "items": [card]}),
        ];
        let analysis = Analysis { language: "de".into(), intent: "request".into(), ..Analysis::default() };
        let tool = "shop__query_db";
        let turn = Turn {
            response: "Über 12 \"Äpfel\" or pears.".into(),
            controls: controls.map(Control::from).into(),
            memorizer: json!({"user_name": "Nico", "topic": null, "facts": ["Likes tea", "Has a cat"]}),
            events: vec![
                event("perceived", "input", json!({ "analysis": analysis })),
                event("tool_call", "thinker", json!({"call_id": "c", "tool": tool, "args": {}})),
                event(
                    "tool_result",
                    "thinker",
                    json!({"call_id": "c", "tool": tool, "status": "error", "content": ""}),
                ),
                event("machine_created", "thinker", json!({"id": "nav", "state": "main"})),
            ],
        };
        let case = Case::parse("file", format!("- send: Hi\n- {bullet}").as_bytes()).unwrap();
        let Command::Expect(check) = &case.steps[0].bullets[1].command else { panic!("{bullet}") };
        check.judge(&turn)
    }

    #[test]
    fn every_form_passes_and_fails_as_it_should() {
        let forms = [
            ("response", r#"contains "plums" or "ÜBER""#, r#"contains "plums" or "figs""#),
            ("response", r#"contains "\"äpfel\" or pears""#, r#"contains "pears or über""#),
            ("response", r#"not contains "plums" or "figs""#, r#"not contains "plums" or "PEARS""#),
            ("response", r"matches \d+ .*s\.$", r"matches ^\d+"),
            ("response", r#"matches "Über \d""#, "matches `über`"),
            ("response", "length > 24", "length > 25"),
            ("response", "length<=25", "length < 25"),
            ("actions", "length >= 3", "length >= 4"),
            ("actions", "has table", "has card"),
            ("actions", "has card or list", "has card or has label"),
            ("actions", r#"any action contains "dec" or "PLUS""#, r#"any action contains "dec" or "minus""#),
            ("actions", r#"any action contains "open_acme""#, r#"any action contains "name""#),
            ("actions", r#"any control contains "310""#, r#"any control contains "77""#),
            ("state", r#"user_name is "Ann" or "nico""#, r#"user_name is "Nic""#),
            ("state", r#"user_name contains "nic""#, r#"topic contains "null""#),
            ("state", r#"topic is """#, r#"user_name is not "Nico""#),
            ("state", r#"facts any contains "dog" or "CAT""#, r#"facts any contains "dog""#),
            ("state", r#"facts not contains "dog""#, r#"facts not contains "cat""#),
            ("state", "facts length = 2", "facts length = 1"),
            ("trace", r#"input.analysis.language is "en" or "DE""#, "input.analysis.intent is social"),
            ("trace", "has perceived", "has reflex_path"),
            ("trace", "has reflex_path or tool_call or decided", "has reflex_path or has decided"),
            ("trace", "no interpreter", "no thinker"),
            ("trace", "no reflex_path or decided", "no decided or tool_call"),
            ("trace", "has tool_call query_db", "has tool_call db"),
            ("trace", "has tool_call shop__query_db", "has tool_call bank__query_db"),
            ("trace", "has tool_call emit_card or query_db", "has tool_call emit_card or emit_list"),
            ("trace", "no tool_call charge", "no tool_call query_db"),
            ("trace", r#"machine_created id="nav""#, r#"machine_created id="na""#),
            ("trace", r#"has tool_result query_db status="error""#, r#"has tool_result status="ok""#),
        ];
        for (subject, holds, fails) in forms {
            assert_eq!(judge(&format!("expect_{subject}: {holds}")), Ok(()), "{holds}");
            assert!(judge(&format!("expect_{subject}: {fails}")).is_err(), "{fails}");
        }
    }

    #[test]
    fn accents_and_spaces_match_however_they_are_encoded() {
        let spellings = ["Café 5 €", "CAFE\u{301} 5 €", "café\u{a0}5\u{202f}€"];
        for (wanted, response) in spellings.iter().flat_map(|wanted| spellings.map(|response| (wanted, response))) {
            let turn = Turn { response: response.into(), controls: vec![], memorizer: Value::Null, events: vec![] };
            let holds = |test| Check::response(&format!("{test} \"{wanted}\"")).unwrap().judge(&turn).is_ok();
            assert_eq!(["contains", "is", "not contains"].map(holds), [true, true, false], "{wanted:?} {response:?}");
        }
    }

    #[test]
    fn a_failure_says_what_there_was() {
        let found = |bullet| judge(bullet).unwrap_err();
        assert_eq!(found("expect_state: user_name is Ann"), "user_name is `Nico`");
        assert_eq!(
            found("expect_actions: any action contains x"),
            "the buttons are `Plus one (inc), Open (open_acme)`"
        );
        assert!(
            found("expect_trace: has decided").starts_with("the events are `perceived, tool_call shop__query_db, ")
        );
    }
}
