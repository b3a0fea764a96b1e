//! What a step can do.

use std::{fmt, time::Duration};

use serde::{Deserialize, Deserializer, Serialize};
use serde_json::{Value, json};
use url::Url;

use super::{
    Session,
    step::Attempt,
    target::{Target, Use},
};
use crate::{
    context::{Key, Tab},
    failure::{Code, Result},
    page::{Element, Sensitivity, selector::Selector},
    text::{cut, quoted},
};

const MAX_VALUE_CHARACTERS: usize = 10_000;

/// Each is a tool of that name, with these arguments.
#[derive(Deserialize)]
#[serde(rename_all = "snake_case", deny_unknown_fields)]
pub(crate) enum Action {
    Navigate {
        #[serde(deserialize_with = "address")]
        url: Url,
    },
    GoBack {},
    Click {
        selector: Selector,
    },
    Hover {
        selector: Selector,
    },
    Type {
        selector: Selector,
        text: String,
        #[serde(default)]
        submit: bool,
    },
    Select {
        selector: Selector,
        option: Choice,
    },
    Press {
        key: Key,
        selector: Option<Selector>,
    },
    Scroll {
        direction: Option<Direction>,
        selector: Option<Selector>,
    },
    OpenTab {
        #[serde(deserialize_with = "address")]
        url: Url,
    },
    SwitchTab {
        tab: u32,
    },
    CloseTab {
        tab: Option<u32>,
    },
    Evaluate {
        expression: String,
    },
}

#[derive(Debug, Deserialize)]
#[serde(untagged, expecting = "expected an option's text, or a list of them")]
pub(crate) enum Choice {
    One(String),
    Several(Vec<String>),
}

#[derive(Clone, Copy, Deserialize, Serialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Direction {
    Up,
    Down,
    Left,
    Right,
    Top,
    Bottom,
}

#[derive(Deserialize)]
#[serde(rename_all = "snake_case")]
enum Typing {
    Selected,
    Filled,
    Malformed,
    Unfocused,
}

/// Models often leave out the scheme.
fn address<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Url, D::Error> {
    let text = String::deserialize(deserializer)?;
    let url = match Url::parse(&text) {
        Err(url::ParseError::RelativeUrlWithoutBase) if text.starts_with(char::is_alphanumeric) => {
            Url::parse(&format!("https://{text}"))
        }
        parsed => parsed,
    };
    url.map_err(|error| serde::de::Error::custom(format!("{error}. Give a whole URL, such as https://example.com/a")))
}

impl Choice {
    fn options(&self) -> &[String] {
        match self {
            Self::One(option) => std::slice::from_ref(option),
            Self::Several(options) => options,
        }
    }
}

impl Action {
    pub(crate) fn destination(&self) -> Option<&Url> {
        match self {
            Self::Navigate { url } | Self::OpenTab { url } => Some(url),
            _ => None,
        }
    }

    /// The others work whatever state the page is in, so that there is always a way out of it.
    pub(super) fn is_within_page(&self) -> bool {
        use Action::*;
        !matches!(self, Navigate { .. } | GoBack {} | OpenTab { .. } | SwitchTab { .. } | CloseTab { .. })
    }
}

/// It leaves out what is typed, which may be a password.
impl fmt::Display for Action {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let place = |selector: &Option<Selector>| selector.as_ref().map(|it| format!(" at {it}")).unwrap_or_default();
        match self {
            Self::Navigate { url } => write!(f, "navigate to {url}"),
            Self::GoBack {} => write!(f, "go back"),
            Self::Click { selector } => write!(f, "click {selector}"),
            Self::Hover { selector } => write!(f, "hover over {selector}"),
            Self::Type { selector, submit: false, .. } => write!(f, "type into {selector}"),
            Self::Type { selector, submit: true, .. } => write!(f, "type into {selector} and submit"),
            Self::Select { selector, option } => write!(f, "select {} in {selector}", option.options().join(", ")),
            Self::Press { key, selector } => write!(f, "press {key}{}", place(selector)),
            Self::Scroll { direction: None, selector: Some(selector) } => write!(f, "scroll to {selector}"),
            Self::Scroll { direction, selector } => {
                f.write_str("scroll ")?;
                direction.unwrap_or(Direction::Down).serialize(&mut *f)?;
                f.write_str(&place(selector))
            }
            Self::OpenTab { url } => write!(f, "open {url} in a new tab"),
            Self::SwitchTab { tab } => write!(f, "switch to tab {tab}"),
            Self::CloseTab { tab: Some(tab) } => write!(f, "close tab {tab}"),
            Self::CloseTab { tab: None } => write!(f, "close the tab"),
            Self::Evaluate { .. } => write!(f, "evaluate a script"),
        }
    }
}

impl Session {
    /// Sets `attempt.acted` just before the page is first affected, since after that a failure proves nothing.
    pub(super) async fn act(&self, action: &Action, patience: Duration, attempt: &mut Attempt) -> Result<()> {
        let wanted = match action {
            Action::Click { selector } => Some((selector, Use::Click)),
            Action::Hover { selector } => Some((selector, Use::Hover)),
            Action::Type { selector, .. } => Some((selector, Use::Type)),
            Action::Select { selector, option } => Some((selector, Use::Select(option.options()))),
            Action::Press { selector, .. } => selector.as_ref().map(|selector| (selector, Use::Click)),
            Action::Scroll { selector, .. } => selector.as_ref().map(|selector| (selector, Use::Scroll)),
            _ => None,
        };
        let target = match wanted {
            Some((selector, purpose)) => Some(self.await_target(selector, purpose, patience, attempt).await?),
            None => None,
        };
        // Only now, because a CAPTCHA may have replaced the context during that wait.
        let context = self.context();
        match action {
            Action::Navigate { url } | Action::OpenTab { url } => {
                let tab = match context.current_tab() {
                    Ok(tab) if matches!(action, Action::Navigate { .. }) => tab,
                    _ => context.open_tab().await?,
                };
                attempt.acted = true;
                tab.navigate(url.as_str()).await?;
            }
            Action::SwitchTab { tab } => drop(context.switch_to(*tab, patience).await?),
            Action::CloseTab { tab } => context.close_tab(*tab).await?,
            Action::GoBack {} => context.current_tab()?.go_back().await?,
            _ => self.act_within(&context.current_tab()?, action, target, attempt).await?,
        }
        attempt.acted = true;
        match context.current_tab() {
            Ok(tab) => tab.settle().await,
            Err(_) => context.check_alive(),
        }
    }

    async fn act_within(
        &self,
        tab: &Tab<'_>,
        action: &Action,
        target: Option<Target>,
        attempt: &mut Attempt,
    ) -> Result<()> {
        let unusable = |why: &str| Err(Code::NotUsable.because(why));
        match (action, target) {
            (Action::Click { .. }, Some(Target { x, y, .. })) => {
                attempt.acted = true;
                tab.click(x, y).await
            }
            (Action::Hover { .. }, Some(Target { x, y, .. })) => tab.hover(x, y).await,
            (Action::Type { text, submit, .. }, Some(Target { element, .. })) => {
                self.type_into(tab, &element, text).await?;
                attempt.acted = true;
                if *submit { tab.press(&named_key("Enter")?).await } else { Ok(()) }
            }
            (Action::Select { .. }, Some(Target { element, options, .. })) => {
                let is_chosen = tab.script("choose", json!({"id": element.id, "options": options})).await?;
                if is_chosen { Ok(()) } else { unusable("This list takes only one option.") }
            }
            (Action::Press { key, .. }, target) => {
                if let Some(Target { element, .. }) = target
                    && !tab.script::<bool>("focusOn", element.id.into()).await?
                {
                    return unusable("The element does not take the keyboard's focus.");
                }
                attempt.acted = true;
                tab.press(key).await
            }
            (Action::Scroll { direction, .. }, target) => {
                let id = target.map(|target| target.element.id);
                let direction = direction.or(id.is_none().then_some(Direction::Down));
                tab.script::<Value>("scrollPage", json!({"id": id, "direction": direction})).await.map(drop)
            }
            (Action::Evaluate { expression }, _) => {
                attempt.acted = true;
                let value = tab.evaluate(expression, MAX_VALUE_CHARACTERS).await?;
                attempt.value = Some(self.show(&value, MAX_VALUE_CHARACTERS));
                Ok(())
            }
            _ => Ok(()),
        }
    }

    async fn type_into(&self, tab: &Tab<'_>, field: &Element, text: &str) -> Result<()> {
        match field.sensitivity {
            Some(Sensitivity::Secret) => self.memory.lock().secret.add(text),
            Some(Sensitivity::Personal) => self.memory.lock().personal.add(text),
            None => {}
        }
        match tab.script("beginTyping", json!({"id": field.id, "text": text})).await? {
            Typing::Selected if text.is_empty() => tab.press(&named_key("Delete")?).await,
            Typing::Selected => tab.insert_text(text).await,
            Typing::Filled => Ok(()),
            Typing::Malformed => Err(Code::NotUsable.because(format!(
                "The field does not take {}. Write a date as 2030-01-31, a time as 13:45 and a colour as #ff8800.",
                quoted(&cut(text, 40))
            ))),
            Typing::Unfocused => Err(Code::NotUsable.because("The field does not take the keyboard's focus.")),
        }
    }
}

fn named_key(name: &str) -> Result<Key> {
    name.parse().map_err(|why: String| Code::InvalidArguments.because(why))
}
