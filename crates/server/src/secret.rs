//! Text that must not reach a log, and lists of keys that can be rotated.

use std::convert::Infallible;
use std::fmt;
use std::str::FromStr;

use crate::StartError;

/// Text that is never printed.
///
/// Parsing cannot fail, because clap repeats a value that it refuses. Check a secret after parsing the command line.
#[derive(Clone)]
pub struct Secret(String);

impl Secret {
    pub fn new(text: impl Into<String>) -> Self {
        Self(text.into())
    }

    /// 256 random bits, as 64 hexadecimal digits.
    pub fn random() -> Result<Self, StartError> {
        let mut bytes = [0; 32];
        aws_lc_rs::rand::fill(&mut bytes).map_err(|_| StartError("the system gives no random numbers".into()))?;
        Ok(Self(bytes.iter().map(|byte| format!("{byte:02x}")).collect()))
    }

    pub fn expose(&self) -> &str {
        &self.0
    }

    /// The entries of a comma list. A secret that was read from a file often ends in a line break.
    pub fn entries(&self) -> impl Iterator<Item = &str> {
        self.0.trim_start_matches('\u{feff}').split([',', '\n']).map(str::trim).filter(|entry| !entry.is_empty())
    }
}

impl FromStr for Secret {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(Self::new(text))
    }
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Secret(..)")
    }
}

/// One or more keys. The first signs or seals, and all are accepted, so that a key can be replaced in a rollout.
#[derive(Debug, Clone)]
pub struct KeyList {
    first: Secret,
    others: Vec<Secret>,
}

impl KeyList {
    pub const MIN_CHARACTERS: usize = 32;

    /// Reads a comma list. `setting` is its name in errors, such as `COGWHEEL_SEALING_KEY`.
    pub fn parse(setting: &str, list: Option<&Secret>) -> Result<Self, StartError> {
        const REMEDY: &str = "Make one with `openssl rand -hex 32`, and give every replica the same one.";
        let keys: Vec<_> = list.into_iter().flat_map(Secret::entries).collect();
        if let Some(index) = keys.iter().position(|key| key.chars().count() < Self::MIN_CHARACTERS) {
            let (position, min) = (index + 1, Self::MIN_CHARACTERS);
            return Err(StartError(format!("key {position} of {setting} has fewer than {min} characters. {REMEDY}")));
        }
        let mut keys = keys.into_iter().map(Secret::new);
        let first = keys.next().ok_or_else(|| StartError(format!("{setting} is not set. {REMEDY}")))?;
        Ok(Self { first, others: keys.collect() })
    }

    pub fn first(&self) -> &Secret {
        &self.first
    }

    /// Every key, starting with the first.
    pub fn iter(&self) -> impl Iterator<Item = &Secret> {
        std::iter::once(&self.first).chain(&self.others)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_list_is_read_as_people_save_it() {
        let (new, old) = ("n".repeat(32), "o".repeat(32));
        let keys = KeyList::parse("KEY", Some(&Secret::new(format!("\u{feff}{new} , {old},\r\n")))).unwrap();
        assert_eq!(keys.iter().map(Secret::expose).collect::<Vec<_>>(), [&new, &old]);
        assert!(!format!("{keys:?}").contains("nnn"));
    }

    #[test]
    fn a_short_or_missing_key_is_named_but_not_shown() {
        let list = Secret::new(format!("{},{}", "n".repeat(32), "x".repeat(31)));
        let error = KeyList::parse("KEY", Some(&list)).unwrap_err().0;
        assert!(error.starts_with("key 2 of KEY has fewer than 32") && !error.contains("xxx"), "{error}");
        for list in [None, Some(&Secret::new(" ,"))] {
            assert!(KeyList::parse("KEY", list).unwrap_err().0.starts_with("KEY is not set"));
        }
    }
}
