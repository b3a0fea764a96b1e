//! Predicates, such as `{"exists": "role=button"}`: what a check asks of a page.

use regex::{Regex, RegexBuilder};
use serde::{Deserialize, Deserializer};
use serde_json::Value;

use super::{Element, Page, Sensitivity, selector::Selector};
use crate::{
    failure::{Code, Result},
    text::{cut, quoted, suggest},
};

const MAX_PARTS: usize = 50;
const MAX_BYTES: usize = 16_000;
const MAX_REGEX_BYTES: usize = 1 << 20;
const NAMED_ELEMENTS: usize = 3;

/// A state's predicate, its name in a message, and its test.
type State = (&'static str, &'static str, fn(&Element) -> bool);

const STATES: [State; 6] = [
    ("is_enabled", "enabled", |element| !element.disabled),
    ("is_disabled", "disabled", |element| element.disabled),
    ("is_checked", "checked", |element| element.checked == Some(true)),
    ("is_unchecked", "unchecked", |element| element.checked == Some(false)),
    ("is_expanded", "expanded", |element| element.expanded == Some(true)),
    ("is_collapsed", "collapsed", |element| element.expanded == Some(false)),
];

const OTHERS: [&str; 10] = [
    "url_matches",
    "url_contains",
    "exists",
    "not_exists",
    "element_count",
    "value_equals",
    "value_contains",
    "download_completed",
    "all_of",
    "any_of",
];

pub(crate) fn names() -> impl Iterator<Item = &'static str> + Clone {
    OTHERS.into_iter().chain(STATES.map(|state| state.0))
}

/// What a predicate is judged on.
#[derive(Clone, Copy)]
pub(crate) struct Evidence<'a> {
    pub page: &'a Page,
    /// The names of the downloads that have completed.
    pub downloads: &'a [String],
}

pub(crate) struct Predicate {
    /// As it was given, for the record of a step.
    pub source: Value,
    test: Test,
}

enum Test {
    UrlMatches(Regex),
    UrlContains(String),
    Exists(Selector),
    NotExists(Selector),
    Count { selector: Selector, min: usize, max: usize },
    State(Selector, State),
    Value { selector: Selector, wanted: String, exactly: bool },
    Download(String),
    All(Vec<Test>),
    Any(Vec<Test>),
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = r#"{"selector", "min"?, "max"?} or {"selector", "count"}"#)]
struct CountArguments {
    selector: Selector,
    count: Option<usize>,
    min: Option<usize>,
    max: Option<usize>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = r#"{"selector", "value"}"#)]
struct ValueArguments {
    selector: Selector,
    value: String,
}

impl Predicate {
    pub(crate) fn parse(source: Value) -> Result<Self, String> {
        if source.to_string().len() > MAX_BYTES {
            return Err(format!("A predicate may have {MAX_BYTES} bytes."));
        }
        Ok(Self { test: Test::parse(&source, &mut 0)?, source })
    }

    /// Cheaper than [`Self::judge`], which also explains.
    pub(crate) fn holds(&self, evidence: Evidence<'_>) -> bool {
        self.test.judge(evidence, false).is_ok()
    }

    pub(crate) fn judge(&self, evidence: Evidence<'_>) -> Result<()> {
        self.test.judge(evidence, true)
    }
}

impl<'de> Deserialize<'de> for Predicate {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::parse(Value::deserialize(deserializer)?).map_err(serde::de::Error::custom)
    }
}

impl Test {
    fn parse(source: &Value, parts: &mut usize) -> Result<Self, String> {
        *parts += 1;
        if *parts > MAX_PARTS {
            return Err(format!("A predicate may have {MAX_PARTS} parts."));
        }
        let only_field = source.as_object().filter(|fields| fields.len() == 1).and_then(|fields| fields.iter().next());
        let Some((name, argument)) = only_field else {
            return Err(r#"A predicate is an object with one key, such as {"exists": "role=button text~'Pay'"}. Join several with {"all_of": [...]}."#.into());
        };
        let invalid = |error: serde_json::Error| format!("{name}: {error}");
        let selector = || Selector::deserialize(argument).map_err(invalid);
        let text = || argument.as_str().filter(|text| !text.is_empty()).ok_or(format!("{name} takes some text."));
        let mut list = || match argument.as_array().filter(|list| !list.is_empty()) {
            Some(list) => list.iter().map(|part| Self::parse(part, parts)).collect::<Result<Vec<_>, _>>(),
            None => Err(format!("{name} takes a list of one or more predicates.")),
        };
        Ok(match name.as_str() {
            "url_matches" => {
                let regex = RegexBuilder::new(text()?).size_limit(MAX_REGEX_BYTES).build();
                Self::UrlMatches(regex.map_err(|error| format!("url_matches takes a regular expression: {error}"))?)
            }
            "url_contains" => Self::UrlContains(text()?.to_owned()),
            "exists" => Self::Exists(selector()?),
            "not_exists" => Self::NotExists(selector()?),
            "element_count" => match CountArguments::deserialize(argument).map_err(invalid)? {
                CountArguments { selector, count: Some(count), min: None, max: None } => {
                    Self::Count { selector, min: count, max: count }
                }
                CountArguments { selector, count: None, min, max }
                    if (min > Some(0) || max.is_some()) && min.unwrap_or(0) <= max.unwrap_or(usize::MAX) =>
                {
                    Self::Count { selector, min: min.unwrap_or(0), max: max.unwrap_or(usize::MAX) }
                }
                _ => return Err("element_count takes either count, or a min and max that some counts miss.".into()),
            },
            "value_equals" | "value_contains" => {
                let ValueArguments { selector, value } = ValueArguments::deserialize(argument).map_err(invalid)?;
                if value.is_empty() && name == "value_contains" {
                    return Err("value_contains with an empty value would always pass.".into());
                }
                Self::Value { selector, wanted: value, exactly: name == "value_equals" }
            }
            "download_completed" => match argument {
                Value::Bool(true) => Self::Download(String::new()),
                Value::String(part) => Self::Download(part.to_lowercase()),
                _ => return Err("download_completed takes true, or a part of the file's name.".into()),
            },
            "all_of" => Self::All(list()?),
            "any_of" => Self::Any(list()?),
            _ => match STATES.into_iter().find(|state| state.0 == name) {
                Some(state) => Self::State(selector()?, state),
                None => return Err(format!("There is no predicate `{}`. {}", cut(name, 40), suggest(name, names()))),
            },
        })
    }

    fn judge(&self, evidence: Evidence<'_>, explain: bool) -> Result<()> {
        let Evidence { page, downloads } = evidence;
        let lines = |elements: &[&Element]| elements.iter().take(NAMED_ELEMENTS).map(|each| page.line(each)).collect();
        let nearest = |selector: &Selector| if explain { lines(&selector.nearest(page)) } else { Vec::new() };
        let find_some = |selector: &Selector| match selector.find(page) {
            found if found.is_empty() => {
                Err(Code::NoMatch.because(format!("Nothing matches `{selector}`.")).near(nearest(selector)))
            }
            found => Ok(found),
        };
        // Every match must be in the state. Otherwise some other element could make the check pass.
        let all_are = |selector: &Selector, what: &str, test: &dyn Fn(&Element) -> bool| {
            let others: Vec<_> = find_some(selector)?.into_iter().filter(|element| !test(element)).collect();
            let message = format!("`{selector}` matches an element that is not {what}.");
            if others.is_empty() { Ok(()) } else { Err(Code::StateMismatch.because(message).near(lines(&others))) }
        };

        let nothing_more_comes = || match page.loading {
            true => Err(Code::StateMismatch.because("The page is still loading, so more may yet match.")),
            false => Ok(()),
        };

        match self {
            Self::UrlMatches(regex) if regex.is_match(&page.url) => Ok(()),
            Self::UrlContains(part) if page.url.contains(part) => Ok(()),
            Self::UrlMatches(_) | Self::UrlContains(_) => {
                Err(Code::NoMatch.because(format!("The URL is {}", page.shown_url())))
            }
            Self::Exists(selector) => find_some(selector).map(drop),
            Self::NotExists(selector) => match selector.find(page) {
                found if found.is_empty() => nothing_more_comes(),
                found => {
                    let message = format!("`{selector}` should match nothing, but matches {}.", found.len());
                    Err(Code::UnexpectedMatch.because(message).near(lines(&found)))
                }
            },
            Self::Count { selector, min, max } => {
                let found = selector.find(page);
                let message = |bound| format!("`{selector}` matches {}, but should match {bound}.", found.len());
                if found.len() < *min {
                    Err(Code::NoMatch.because(message(format!("at least {min}"))).near(nearest(selector)))
                } else if found.len() > *max {
                    Err(Code::UnexpectedMatch.because(message(format!("at most {max}"))).near(lines(&found)))
                } else if *max < usize::MAX {
                    nothing_more_comes()
                } else {
                    Ok(())
                }
            }
            Self::State(selector, (_, what, test)) => all_are(selector, what, test),
            Self::Value { selector, wanted, exactly } => {
                let fits = |value: &str| match exactly {
                    true => value == wanted,
                    false => value.to_lowercase().contains(&wanted.to_lowercase()),
                };
                // The value of a password is a stand-in, so all that can be said is whether it is empty.
                let is_known =
                    |element: &Element| element.sensitivity != Some(Sensitivity::Secret) || wanted.is_empty();
                let verb = if *exactly { "set to" } else { "holding" };
                all_are(selector, &format!("{verb} {}", quoted(&page.show(wanted, 200))), &|element| {
                    let chosen = page.options_of(element).filter(|option| option.checked == Some(true));
                    is_known(element) && chosen.chain([element]).filter_map(|each| each.value.as_deref()).any(fits)
                })
            }
            Self::Download(part) if downloads.iter().any(|name| name.to_lowercase().contains(part)) => Ok(()),
            Self::Download(_) if downloads.is_empty() => Err(Code::NoMatch.because("No download has completed.")),
            Self::Download(_) => Err(Code::NoMatch.because(format!("The completed downloads are {downloads:?}."))),
            Self::All(parts) => parts.iter().try_for_each(|part| part.judge(evidence, explain)),
            Self::Any(parts) => {
                let failures: Option<Vec<_>> = parts.iter().map(|part| part.judge(evidence, explain).err()).collect();
                let joined = failures.into_iter().flatten().reduce(|mut first, next| {
                    first.message = format!("{} {}", first.message, next.message);
                    if first.nearest.is_empty() { first.near(next.nearest) } else { first }
                });
                joined.map_or(Ok(()), Err)
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn judge(predicate: &Value) -> Result<()> {
        let page = Page::of(json!([
            {"role": "button", "text": "Pay"},
            {"role": "button", "text": "Refund", "disabled": true, "expanded": false},
            {"role": "checkbox", "text": "Gift", "checked": true},
            {"role": "textbox", "text": "City", "value": "Malmö"},
            {"role": "textbox", "text": "Password", "value": "[hidden]", "sensitivity": "secret"},
            {"role": "combobox", "text": "Country", "value": "Sweden"},
            {"role": "option", "text": "Norway", "value": "no", "checked": false, "group": true},
            {"role": "option", "text": "Sweden", "value": "se", "checked": true, "group": true},
        ]));
        let (predicate, downloads) = (Predicate::parse(predicate.clone()).unwrap(), ["Receipt.csv".to_owned()]);
        let evidence = Evidence { page: &page, downloads: &downloads };
        assert_eq!(predicate.holds(evidence), predicate.judge(evidence).is_ok());
        predicate.judge(evidence)
    }

    #[test]
    fn each_predicate_passes_or_gives_its_reason() {
        let value = |selector, value| json!({"selector": selector, "value": value});
        let (yes, no) = (json!({"exists": "text=Pay"}), json!({"not_exists": "text=Pay"}));
        for (predicate, expected) in [
            (json!({"url_matches": r"/cart\?step=\d$"}), Code::Ok),
            (json!({"url_matches": "^/cart"}), Code::NoMatch),
            (json!({"url_contains": "/cart"}), Code::Ok),
            (json!({"url_contains": "/done"}), Code::NoMatch),
            (yes.clone(), Code::Ok),
            (json!({"exists": "text=Paid"}), Code::NoMatch),
            (json!({"not_exists": "text=Paid"}), Code::Ok),
            (no.clone(), Code::UnexpectedMatch),
            (json!({"element_count": {"selector": "role=button", "count": 2}}), Code::Ok),
            (json!({"element_count": {"selector": "role=button", "min": 3}}), Code::NoMatch),
            (json!({"element_count": {"selector": "role=button", "max": 1}}), Code::UnexpectedMatch),
            (json!({"is_enabled": "text=Pay"}), Code::Ok),
            (json!({"is_enabled": "role=button"}), Code::StateMismatch),
            (json!({"is_disabled": "text=Refund"}), Code::Ok),
            (json!({"is_disabled": "text=Paid"}), Code::NoMatch),
            (json!({"is_checked": "text=Gift"}), Code::Ok),
            (json!({"is_unchecked": "text=Gift"}), Code::StateMismatch),
            (json!({"is_unchecked": "text=Pay"}), Code::StateMismatch),
            (json!({"is_collapsed": "text=Refund"}), Code::Ok),
            (json!({"is_expanded": "text=Refund"}), Code::StateMismatch),
            (json!({"value_equals": value("name=City", "Malmö")}), Code::Ok),
            (json!({"value_equals": value("name=City", "malmö")}), Code::StateMismatch),
            (json!({"value_contains": value("name=City", "MÖ")}), Code::Ok),
            (json!({"value_equals": value("name=Country", "Sweden")}), Code::Ok),
            (json!({"value_equals": value("name=Country", "se")}), Code::Ok),
            (json!({"value_equals": value("name=Country", "no")}), Code::StateMismatch),
            (json!({"value_contains": value("name=Password", "hidden")}), Code::StateMismatch),
            (json!({"download_completed": true}), Code::Ok),
            (json!({"download_completed": "receipt"}), Code::Ok),
            (json!({"download_completed": ".pdf"}), Code::NoMatch),
            (json!({"all_of": [yes, {"any_of": [no, yes]}]}), Code::Ok),
            (json!({"all_of": [yes, no]}), Code::UnexpectedMatch),
            (json!({"any_of": [no, no]}), Code::UnexpectedMatch),
        ] {
            assert_eq!(judge(&predicate).err().map_or(Code::Ok, |failure| failure.code), expected, "{predicate}");
        }
    }

    #[test]
    fn half_a_document_proves_what_is_there_but_not_what_is_absent() {
        let page = Page { loading: true, ..Page::of(json!([{"role": "button", "text": "Pay"}])) };
        for (predicate, expected) in [
            (json!({"exists": "text=Pay"}), true),
            (json!({"element_count": {"selector": "text=Pay", "min": 1}}), true),
            (json!({"element_count": {"selector": "text=Pay", "count": 1}}), false),
            (json!({"not_exists": "role=alert"}), false),
        ] {
            let holds = Predicate::parse(predicate.clone()).unwrap().holds(Evidence { page: &page, downloads: &[] });
            assert_eq!(holds, expected, "{predicate}");
        }
    }

    #[test]
    fn a_failure_names_three_elements() {
        let nearest = judge(&json!({"exists": "role=button text='Pay now'"})).unwrap_err().nearest;
        assert_eq!((nearest.len(), nearest[0].as_str()), (3, r#"1 button "Pay" offscreen"#));
    }

    #[test]
    fn a_predicate_that_is_misspelt_or_cannot_fail_is_refused() {
        let yes = json!({"exists": "text=Pay"});
        for (predicate, advice) in [
            (json!({"exist": "text=Pay"}), "Did you mean exists?"),
            (json!({}), "one key"),
            (json!("text=Pay"), "one key"),
            (json!({"exists": "text=Pay", "url_contains": "/"}), "all_of"),
            (json!({"any_of": [yes, {"not_exists": "txt=Pay"}]}), "Did you mean text?"),
            (json!({"all_of": []}), "one or more"),
            (json!({"all_of": vec![yes; 50]}), "50 parts"),
            (json!({"url_contains": ""}), "some text"),
            (json!({"url_matches": "("}), "regular expression"),
            (json!({"element_count": {"selector": "role=link", "min": 0}}), "some counts miss"),
            (json!({"element_count": {"selector": "role=link", "minimum": 1}}), "unknown field `minimum`"),
            (json!({"value_equals": "name=City"}), r#"{"selector", "value"}"#),
            (json!({"value_contains": {"selector": "name=City", "value": ""}}), "always pass"),
            (json!({"download_completed": false}), "takes true"),
        ] {
            let error = Predicate::parse(predicate.clone()).err().unwrap_or_else(|| panic!("{predicate} was accepted"));
            assert!(error.contains(advice), "{predicate}: {error}");
        }
    }
}
