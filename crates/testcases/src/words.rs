//! Reads the words and quoted texts of one bullet. Its errors say what was expected.

use unicode_normalization::UnicodeNormalization;

/// Word processors and phones replace straight quotes.
const QUOTES: [(char, &[char]); 5] =
    [('"', &['"']), ('\'', &['\'']), ('“', &['”', '"']), ('„', &['“', '”']), ('‘', &['’'])];

pub(crate) struct Words<'a>(&'a str);

impl<'a> Words<'a> {
    pub(crate) fn new(text: &'a str) -> Self {
        Self(text.trim())
    }

    pub(crate) fn rest(&mut self) -> &'a str {
        std::mem::take(&mut self.0)
    }

    fn advance(&mut self, bytes: usize) {
        self.0 = self.0[bytes..].trim_start();
    }

    /// The next name, such as `tool_call` or `input.analysis.tone`.
    pub(crate) fn name(&mut self) -> Option<&'a str> {
        let is_part = |character: char| character.is_alphanumeric() || "_-.".contains(character);
        let name = self.0.split(|character| !is_part(character)).next().filter(|name| !name.is_empty())?;
        self.advance(name.len());
        Some(name)
    }

    /// Takes the words of `phrase` if they come next, in any letter case.
    pub(crate) fn take(&mut self, phrase: &str) -> bool {
        self.attempt(|words| {
            phrase.split(' ').all(|word| words.name().is_some_and(|name| name.eq_ignore_ascii_case(word))).then_some(())
        })
        .is_some()
    }

    pub(crate) fn take_sign(&mut self, sign: &str) -> bool {
        let is_next = self.0.starts_with(sign);
        if is_next {
            self.advance(sign.len());
        }
        is_next
    }

    /// Moves on only if `read` succeeds.
    pub(crate) fn attempt<T>(&mut self, read: impl FnOnce(&mut Self) -> Option<T>) -> Option<T> {
        let mut ahead = Self(self.0);
        read(&mut ahead).inspect(|_| *self = ahead)
    }

    /// A text in quotes, in which `\"` is a quote, or a single word.
    pub(crate) fn text(&mut self) -> Result<String, String> {
        let Some((opening, closing)) = QUOTES.into_iter().find(|(opening, _)| self.0.starts_with(*opening)) else {
            return self.name().map(str::to_owned).ok_or_else(|| self.expected("a text in quotes"));
        };
        let mut text = String::new();
        let mut characters = self.0[opening.len_utf8()..].chars();
        while let Some(character) = characters.next() {
            if closing.contains(&character) {
                self.0 = characters.as_str().trim_start();
                return Ok(text);
            }
            if character == '\\' && characters.as_str().starts_with([closing[0], '\\']) {
                text.extend(characters.next());
            } else {
                text.push(character);
            }
        }
        Err("a quote is not closed".to_owned())
    }

    /// `"A" or "B"`, [`folded`].
    pub(crate) fn texts(&mut self) -> Result<Vec<String>, String> {
        self.alternatives(|words| Ok(folded(&words.text()?)))
    }

    /// As [`Words::texts`], for texts to look for.
    pub(crate) fn parts(&mut self) -> Result<Vec<String>, String> {
        let parts = self.texts()?;
        if parts.iter().any(String::is_empty) {
            return Err("every text contains \"\"; name something to look for".to_owned());
        }
        Ok(parts)
    }

    pub(crate) fn alternatives<T>(
        &mut self,
        mut read: impl FnMut(&mut Self) -> Result<T, String>,
    ) -> Result<Vec<T>, String> {
        let mut all = vec![read(self)?];
        while self.take("or") {
            all.push(read(self)?);
        }
        Ok(all)
    }

    pub(crate) fn end(&self) -> Result<(), String> {
        if self.0.is_empty() { Ok(()) } else { Err(self.expected("the end of the bullet")) }
    }

    pub(crate) fn expected(&self, what: &str) -> String {
        match self.0 {
            "" => format!("expected {what} at the end"),
            rest => format!("expected {what}, but found {}", shown(rest)),
        }
    }
}

/// The same for texts that differ only in letter case, in how their accents are encoded, or in their kind of space.
pub(crate) fn folded(text: &str) -> String {
    text.to_lowercase().replace(['\u{a0}', '\u{2009}', '\u{202f}'], " ").nfc().collect()
}

/// The start of a text, quoted and on one line.
pub(crate) fn shown(text: &str) -> String {
    const MAX_BYTES: usize = 300;
    let start = &text[..text.floor_char_boundary(MAX_BYTES)];
    let words: Vec<_> = start.split_whitespace().collect();
    format!("`{}{}`", words.join(" "), if start.len() < text.len() { "..." } else { "" })
}

/// Refuses a name that is nearly a known one. Others pass, since a newer server may know them.
pub(crate) fn refuse_misspelling(name: &str, known: &[&str]) -> Result<(), String> {
    let is_close =
        |known: &&&str| name.len() < 64 && strsim::damerau_levenshtein(name, known) <= known.len().div_ceil(6).min(2);
    // The first letter is the one that is least often mistyped.
    match known.iter().filter(is_close).min_by_key(|known| known.chars().next() != name.chars().next()) {
        Some(meant) if !known.contains(&name) => Err(format!("there is no `{name}`; did you mean `{meant}`?")),
        _ => Ok(()),
    }
}
