//! Reads a call's arguments. One that is not known is an error, since a misspelt `expect` would skip the check.

use std::time::Duration;

use rmcp::model::JsonObject;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::catalogue::{self, Entry, Kind};
use crate::{
    context::DialogAnswer,
    failure::{Code, Result},
    page::{
        predicate::Predicate,
        selector::Selector,
        snapshot::{MAX_LIMIT, Order},
    },
    session::{Check, Step},
    text::{cut, suggest},
};

const DEFAULT_PATIENCE: Duration = Duration::from_secs(10);
const MAX_PATIENCE: Duration = Duration::from_secs(120);
const MAX_ARGUMENT_BYTES: usize = 100_000;

pub(super) enum Request {
    Step(Box<Step>),
    Query(Query),
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(super) enum Query {
    Snapshot(SnapshotOptions),
    Screenshot {},
    ListTabs {},
    Downloads { read: Option<String> },
    Capabilities {},
    CloseBrowser {},
}

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct SnapshotOptions {
    pub selector: Option<Selector>,
    pub limit: Option<usize>,
    pub order: Order,
    pub sampled: bool,
    pub format: Format,
}

#[derive(Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(super) enum Format {
    #[default]
    Text,
    Json,
}

/// What every action takes beside its own arguments.
#[derive(Deserialize)]
struct Shared {
    expect: Option<Predicate>,
    goal: Option<String>,
    within_seconds: Option<f64>,
    dialog: Option<Dialog>,
    dialog_text: Option<String>,
}

const SHARED: [&str; 5] = ["expect", "goal", "within_seconds", "dialog", "dialog_text"];

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Dialog {
    Accept,
    Dismiss,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct CheckArguments {
    predicate: Predicate,
    label: Option<String>,
    goal: Option<String>,
    #[serde(default)]
    required: bool,
    within_seconds: Option<f64>,
}

impl Request {
    pub(super) fn parse(tool: &str, mut arguments: JsonObject, allow_evaluate: bool) -> Result<Self> {
        let offered = catalogue::offered(allow_evaluate);
        let Some(entry) = offered.clone().find(|entry| entry.name == tool) else {
            return Err(Code::UnsupportedCapability.because(match tool {
                "evaluate" => "Scripts are off. The server's --allow-evaluate turns them on.".to_owned(),
                _ => {
                    format!("There is no tool `{}`. {}", cut(tool, 40), suggest(tool, offered.map(|entry| entry.name)))
                }
            }));
        };
        // Models give null for what they mean to leave out.
        arguments.retain(|_, value| !value.is_null());
        Self::of(entry, arguments).map_err(|why| {
            Code::InvalidArguments.because(format!("{}\nThe tool is {}.", cut(&why, 1000), entry.usage()))
        })
    }

    fn of(entry: &Entry, mut arguments: JsonObject) -> Result<Self, String> {
        if json!(arguments).to_string().len() > MAX_ARGUMENT_BYTES {
            return Err(format!("The arguments may have {MAX_ARGUMENT_BYTES} bytes."));
        }
        let step = match entry.kind {
            Kind::Query => {
                return match read(json!({entry.name: arguments}))? {
                    Query::Snapshot(SnapshotOptions { limit: Some(limit), .. })
                        if !(1..=MAX_LIMIT).contains(&limit) =>
                    {
                        Err(format!("limit is from 1 to {MAX_LIMIT}. A selector can narrow the snapshot."))
                    }
                    query => Ok(Self::Query(query)),
                };
            }
            Kind::Check => {
                let CheckArguments { predicate, label, goal, required, within_seconds } = read(arguments.into())?;
                let finishes = entry.name == "finish";
                Step {
                    goal: goal.or_else(|| label.clone()),
                    action: None,
                    checks: vec![Check { label, predicate, required: required || finishes }],
                    patience: patience(within_seconds, if finishes { DEFAULT_PATIENCE } else { Duration::ZERO })?,
                    dialog_answer: DialogAnswer::Dismiss,
                    finishes,
                }
            }
            Kind::Action => {
                let shared: JsonObject = SHARED.into_iter().filter_map(|name| arguments.remove_entry(name)).collect();
                let Shared { expect, goal, within_seconds, dialog, dialog_text } = read(shared.into())?;
                Step {
                    goal,
                    action: Some(read(json!({entry.name: arguments}))?),
                    checks: expect
                        .map(|predicate| Check { label: None, predicate, required: true })
                        .into_iter()
                        .collect(),
                    patience: patience(within_seconds, DEFAULT_PATIENCE)?,
                    dialog_answer: match (dialog, dialog_text) {
                        (Some(Dialog::Dismiss), _) | (None, None) => DialogAnswer::Dismiss,
                        (_, text) => DialogAnswer::Accept { text },
                    },
                    finishes: false,
                }
            }
        };
        Ok(Self::Step(Box::new(step)))
    }
}

fn read<T: DeserializeOwned>(json: Value) -> Result<T, String> {
    serde_path_to_error::deserialize(json).map_err(|error| error.to_string())
}

fn patience(seconds: Option<f64>, default: Duration) -> Result<Duration, String> {
    let given = seconds.map_or(Ok(default), Duration::try_from_secs_f64).ok();
    given
        .filter(|given| *given <= MAX_PATIENCE)
        .ok_or(format!("within_seconds is from 0 to {}.", MAX_PATIENCE.as_secs()))
}

#[cfg(test)]
mod tests {
    use rmcp::model::object;

    use super::*;

    #[test]
    fn every_listed_argument_is_accepted() {
        for tool in catalogue::tools(true) {
            let example = |(name, schema): (&String, &Value)| {
                let value = match (name.as_str(), schema["type"].as_str()) {
                    _ if schema["enum"].is_array() => schema["enum"][1].clone(),
                    ("selector", _) => json!("id=1"),
                    (_, Some("object")) => json!({"exists": "id=1"}),
                    (_, Some("boolean")) => json!(true),
                    (_, Some("integer")) => json!(2),
                    (_, Some("number")) => json!(0.5),
                    _ => json!("a"),
                };
                (name.clone(), value)
            };
            let all: JsonObject = tool.input_schema["properties"].as_object().unwrap().iter().map(example).collect();
            let mut needed = all.clone();
            needed.retain(|name, _| tool.input_schema["required"].as_array().unwrap().contains(&json!(name)));
            for arguments in [all, needed] {
                assert_eq!(Request::parse(&tool.name, arguments, true).err(), None, "{}", tool.name);
            }
        }
    }

    #[test]
    fn a_wrong_call_is_refused_with_its_cause() {
        for (tool, arguments, words) in [
            ("click", json!({"selector": "id=1", "expects": {"exists": "id=2"}}), "unknown field `expects`"),
            ("click", json!({"selector": "id=1", "expect": {"exist": "id=2"}}), "Did you mean exists?"),
            ("click", json!({}), "The tool is click {selector, "),
            ("verify", json!({"predicate": {"exists": "id=2"}, "within_seconds": -1}), "from 0 to 120"),
            ("verify", json!({"predicate": {"exists": "id=2"}, "require": true}), "unknown field `require`"),
            ("snapshot", json!({"limit": 501}), "from 1 to 500"),
            ("navigate", json!({"url": "/cart"}), "Give a whole URL"),
            ("type", json!({"selector": "id=1", "text": "a".repeat(100_000)}), "100000 bytes"),
            ("evaluate", json!({"expression": "1"}), "unsupported_capability: Scripts are off"),
            ("upload", json!({}), "unsupported_capability: There is no tool"),
        ] {
            let refusal = Request::parse(tool, object(arguments), false).err().unwrap().to_string();
            assert!(refusal.contains(words), "{refusal}");
        }
    }
}
