//! A query as nested tokens. Only what the grammar allows has to be read.

use std::iter::Peekable;
use std::str::Chars;

use crate::schema::Kind;

const MAX_DEPTH: usize = 16;
/// A bracket after one of these is not a function's.
const BEFORE_BRACKETS: [&str; 15] = [
    "SELECT", "DISTINCT", "WHERE", "HAVING", "BY", "AND", "OR", "NOT", "IN", "EXISTS", "BETWEEN", "WHEN", "THEN",
    "ELSE", "ON",
];

/// They are passed over, so that a mended query can be mended again.
const ADDED_BY_MENDING: [&str; 4] = ["COLLATE", "NOCASE", "NULLS", "LAST"];

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Token {
    /// A keyword, a number, a sign, or a name that is not yet resolved.
    Word(String),
    /// `a.b`, not yet resolved.
    Path(String, String),
    /// With its quotes.
    Text(String),
    Call(String, Vec<Token>),
    Brackets(Vec<Token>),
    Column(Resolved),
    /// Mended, and without its brackets.
    Subquery(String),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Resolved {
    /// What the query calls its table.
    pub(crate) source: String,
    pub(crate) name: String,
    pub(crate) kind: Kind,
}

impl Token {
    pub(crate) fn word(text: &str) -> Self {
        Self::Word(text.into())
    }

    pub(crate) fn is(&self, word: &str) -> bool {
        matches!(self, Self::Word(own) if own == word)
    }

    pub(crate) fn is_subquery(&self) -> bool {
        matches!(self, Self::Brackets(inner) if inner.first().is_some_and(|first| first.is("SELECT")))
    }
}

/// These tokens and those within them, but not those of subqueries.
pub(crate) fn flatten(tokens: &[Token]) -> Vec<&Token> {
    let mut all = Vec::new();
    for token in tokens {
        all.push(token);
        if let Token::Call(_, inner) | Token::Brackets(inner) = token
            && !token.is_subquery()
        {
            all.extend(flatten(inner));
        }
    }
    all
}

pub(crate) fn read(query: &str) -> Option<Vec<Token>> {
    read_level(&mut query.chars().peekable(), 0)
}

fn read_level(rest: &mut Peekable<Chars<'_>>, depth: usize) -> Option<Vec<Token>> {
    let mut tokens = Vec::new();
    let inner = |rest: &mut Peekable<Chars<'_>>| (depth < MAX_DEPTH).then(|| read_level(rest, depth + 1))?;
    while let Some(first) = rest.next() {
        tokens.push(match first {
            ' ' | '\n' => continue,
            '(' => Token::Brackets(inner(rest)?),
            ')' => return (depth > 0).then_some(tokens),
            '\'' => Token::Text(quoted(first, rest)?),
            '0'..='9' => Token::Word(run(first, rest, |c| c.is_ascii_digit() || c == '.')),
            '<' | '>' | '!' | '|' => Token::Word(run(first, rest, |c| matches!(c, '=' | '>' | '|'))),
            _ if first == '"' || is_of_name(first) => {
                let word = name(first, rest)?;
                if ADDED_BY_MENDING.contains(&&*word) {
                    continue;
                } else if rest.next_if_eq(&'.').is_some() {
                    Token::Path(word, name(rest.next()?, rest)?)
                } else if !BEFORE_BRACKETS.contains(&&*word) && rest.next_if_eq(&'(').is_some() {
                    Token::Call(word, inner(rest)?)
                } else {
                    Token::Word(word)
                }
            }
            _ => Token::Word(first.into()),
        });
    }
    (depth == 0).then_some(tokens)
}

fn is_of_name(c: char) -> bool {
    c.is_alphanumeric() || c == '_' || c == '$'
}

fn name(first: char, rest: &mut Peekable<Chars<'_>>) -> Option<String> {
    if first == '"' { quoted(first, rest) } else { Some(run(first, rest, is_of_name)) }
}

fn run(first: char, rest: &mut Peekable<Chars<'_>>, belongs: impl Fn(char) -> bool) -> String {
    std::iter::once(first).chain(std::iter::from_fn(|| rest.next_if(|&c| belongs(c)))).collect()
}

/// A doubled quote stands for one.
fn quoted(quote: char, rest: &mut Peekable<Chars<'_>>) -> Option<String> {
    let mut text = run(quote, rest, |c| c != quote);
    text.push(rest.next()?);
    while rest.next_if_eq(&quote).is_some() {
        text += &run(quote, rest, |c| c != quote);
        text.push(rest.next()?);
    }
    Some(text)
}

/// The columns of `sole_source` need no qualifier.
pub(crate) fn write(tokens: &[Token], sole_source: Option<&str>) -> String {
    let mut text = String::new();
    for token in tokens {
        if !text.is_empty() && !token.is(",") {
            text.push(' ');
        }
        text += &match token {
            Token::Word(word) | Token::Text(word) => word.clone(),
            Token::Path(qualifier, name) => format!("{qualifier}.{name}"),
            Token::Call(function, inner) => format!("{function}({})", write(inner, sole_source)),
            Token::Brackets(inner) => format!("({})", write(inner, sole_source)),
            Token::Column(Resolved { source, name, .. }) if sole_source == Some(source) => name.clone(),
            Token::Column(Resolved { source, name, .. }) => format!("{source}.{name}"),
            Token::Subquery(query) => format!("({query})"),
        };
    }
    text
}
