//! What is wrong with a resource, and in which field.

use std::fmt;

/// Why a resource was refused. It names the field and the remedy, and never repeats a secret.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{field}{}{reason}", if field.0.is_empty() { "" } else { ": " })]
pub struct Invalid {
    pub(crate) field: Field,
    reason: String,
}

/// The way from a resource's root to one of its values, such as `spec.tools[0].name`.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Field(pub(crate) Vec<Step>);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Step {
    Key(String),
    Index(usize),
}

impl Invalid {
    /// The same fault, for a file that has what a resource calls `spec` at `place`.
    pub(crate) fn moved_from_spec_to(mut self, place: &Field) -> Self {
        self.field = Field(place.0.iter().chain(self.field.0.iter().skip(1)).cloned().collect());
        self
    }
}

impl Field {
    pub(crate) fn root() -> Self {
        Self::default()
    }

    pub(crate) fn spec(key: &str) -> Self {
        Self::root().key("spec").key(key)
    }

    pub(crate) fn key(&self, key: &str) -> Self {
        self.then(Step::Key(key.to_owned()))
    }

    pub(crate) fn index(&self, index: usize) -> Self {
        self.then(Step::Index(index))
    }

    fn then(&self, step: Step) -> Self {
        Self(self.0.iter().cloned().chain([step]).collect())
    }

    pub(crate) fn invalid(&self, reason: impl Into<String>) -> Invalid {
        Invalid { field: self.clone(), reason: reason.into() }
    }

    pub(crate) fn require(&self, holds: bool, reason: &str) -> Result<(), Invalid> {
        if holds { Ok(()) } else { Err(self.invalid(reason)) }
    }

    /// A setting that this version knows but cannot honour is refused, so that nobody relies on it unawares.
    pub(crate) fn unsupported(&self, what: &str, remedy: &str) -> Invalid {
        self.invalid(format!("{what} is not supported in this version; {remedy}"))
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for (position, step) in self.0.iter().enumerate() {
            match step {
                Step::Key(key) => {
                    // `apiKey:secret`, with no space, is all key.
                    let name = key.split_inclusive([':', '=']).next().unwrap_or_default();
                    write!(f, "{}{}", if position == 0 { "" } else { "." }, excerpt(name))?;
                }
                Step::Index(index) => write!(f, "[{index}]")?,
            }
        }
        Ok(())
    }
}

/// A user's word as a message may show it: short, on one line, and with invisible characters spelt out.
pub(crate) fn excerpt(word: &str) -> String {
    const LONGEST: usize = 64;
    let mut shown: String = word.chars().take(LONGEST).flat_map(char::escape_debug).collect();
    if word.chars().nth(LONGEST).is_some() {
        shown.push_str("...");
    }
    shown
}

/// Advice for a word that is not among `known`: the nearest one, or else all of them.
pub(crate) fn suggest(word: &str, known: &[&str]) -> String {
    // `base_url` and `BaseURL` are both `baseUrl` at distance 0.
    let fold = |text: &str| -> String {
        text.chars().take(64).filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
    };
    let word = fold(word);
    let nearest = known
        .iter()
        .map(|name| (strsim::jaro_winkler(&word, &fold(name)), name))
        .filter(|(likeness, _)| *likeness >= 0.8)
        .max_by(|a, b| a.0.total_cmp(&b.0));
    match nearest {
        Some((_, name)) => format!("did you mean `{name}`?"),
        None => format!("use one of: {}", known.join(", ")),
    }
}
