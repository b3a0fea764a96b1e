//! The mouse and the keyboard.

use std::{fmt, str::FromStr};

use futures::future::join_all;
use serde::{Deserialize, Deserializer};
use serde_json::{Value, json};

use super::Tab;
use crate::{
    failure::{Code, Result},
    text::{cut, suggest},
};

const SHIFT: u8 = 8;
const MODIFIERS: [(&str, u8); 5] = [("Alt", 1), ("Control", 2), ("Ctrl", 2), ("Meta", 4), ("Shift", SHIFT)];

/// Each with its Windows key code, which Chromium goes by on every system, and the text that it types.
const NAMED_KEYS: [(&str, u32, &str); 14] = [
    ("Enter", 13, "\r"),
    ("Tab", 9, ""),
    ("Escape", 27, ""),
    ("Space", 32, " "),
    ("Backspace", 8, ""),
    ("Delete", 46, ""),
    ("ArrowLeft", 37, ""),
    ("ArrowUp", 38, ""),
    ("ArrowRight", 39, ""),
    ("ArrowDown", 40, ""),
    ("PageUp", 33, ""),
    ("PageDown", 34, ""),
    ("End", 35, ""),
    ("Home", 36, ""),
];

/// A key with its modifiers, such as `Control+a`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(crate) struct Key {
    source: String,
    key: String,
    code: String,
    number: u32,
    text: String,
    modifiers: u8,
}

impl FromStr for Key {
    type Err = String;

    fn from_str(source: &str) -> Result<Self, String> {
        let (mut name, mut modifiers) = (source, 0);
        while let Some((first, rest)) = name.split_once('+')
            && let Some((_, bit)) = MODIFIERS.iter().find(|(modifier, _)| modifier.eq_ignore_ascii_case(first))
        {
            (name, modifiers) = (rest, modifiers | bit);
        }
        let named = NAMED_KEYS.iter().find(|(known, ..)| known.eq_ignore_ascii_case(name));
        let (key, code, number, text) = match (named, name.parse::<char>()) {
            (Some(&(code, number, text)), _) => (if text == " " { text } else { code }, code.to_owned(), number, text),
            (None, Ok(character)) => match character.to_ascii_uppercase() {
                letter @ 'A'..='Z' => (name, format!("Key{letter}"), letter.into(), name),
                digit @ '0'..='9' => (name, format!("Digit{digit}"), digit.into(), name),
                _ => (name, String::new(), 0, name),
            },
            (None, Err(_)) => {
                let advice = suggest(name, NAMED_KEYS.iter().map(|key| key.0));
                return Err(format!("`{}` is neither one character nor a key's name. {advice}", cut(name, 40)));
            }
        };
        let text = if modifiers & !SHIFT == 0 { text } else { "" };
        Ok(Self { source: cut(source, 40), key: key.to_owned(), code, number, text: text.to_owned(), modifiers })
    }
}

impl<'de> Deserialize<'de> for Key {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source)
    }
}

impl Tab<'_> {
    pub(crate) async fn hover(&self, x: f64, y: f64) -> Result<()> {
        self.dispatch("Input.dispatchMouseEvent", [json!({"type": "mouseMoved", "x": x, "y": y})]).await
    }

    pub(crate) async fn click(&self, x: f64, y: f64) -> Result<()> {
        let button = |kind| json!({"type": kind, "x": x, "y": y, "button": "left", "clickCount": 1});
        let events = [json!({"type": "mouseMoved", "x": x, "y": y}), button("mousePressed"), button("mouseReleased")];
        self.dispatch("Input.dispatchMouseEvent", events).await
    }

    pub(crate) async fn press(&self, Key { key, code, number, text, modifiers, .. }: &Key) -> Result<()> {
        let event = |kind, text: &str| json!({"type": kind, "key": key, "code": code, "windowsVirtualKeyCode": number, "text": text, "modifiers": modifiers});
        let down = if text.is_empty() { "rawKeyDown" } else { "keyDown" };
        self.dispatch("Input.dispatchKeyEvent", [event(down, text), event("keyUp", "")]).await
    }

    pub(crate) async fn insert_text(&self, text: &str) -> Result<()> {
        self.dispatch("Input.insertText", [json!({"text": text})]).await
    }

    /// All are sent before any reply is awaited, so that a cancelled call never leaves a key or a button down.
    async fn dispatch(&self, method: &str, events: impl IntoIterator<Item = Value>) -> Result<()> {
        let replies = join_all(events.into_iter().map(|event| self.call(method, event))).await;
        // A button may close its own tab.
        replies.into_iter().filter_map(Result::err).find(|failure| failure.code != Code::TabClosed).map_or(Ok(()), Err)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_is_a_name_or_a_character_after_any_modifiers() {
        for (source, expected) in [
            ("enter", ("Enter", 13, "\r", 0)),
            ("Space", (" ", 32, " ", 0)),
            ("Control+a", ("a", 65, "", 2)),
            ("ctrl+Shift+Tab", ("Tab", 9, "", 10)),
            ("Shift++", ("+", 0, "+", 8)),
            ("é", ("é", 0, "é", 0)),
        ] {
            let Key { key, number, text, modifiers, .. } = source.parse().unwrap();
            assert_eq!((key.as_str(), number, text.as_str(), modifiers), expected);
        }
        assert!("Entr".parse::<Key>().unwrap_err().contains("Did you mean Enter?"));
    }
}
