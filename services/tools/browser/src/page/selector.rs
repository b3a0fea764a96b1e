//! Selectors, such as `role=button text~'Pay'`. A term that cannot be understood is an error, and is never dropped.

use std::{cmp::Ordering, fmt, str::FromStr};

use serde::{Deserialize, Deserializer};

use super::{Element, Page, role};
use crate::text::{cut, suggest};

const MAX_BYTES: usize = 2000;
const NEAREST: usize = 3;
/// Likeness is judged on the start of a text, so that its cost does not grow with the text.
const COMPARED_CHARACTERS: usize = 60;

type TextOf = for<'a> fn(&'a Page, &'a Element) -> Option<&'a str>;

#[derive(Clone, Copy)]
enum Field {
    Role,
    Text(TextOf),
    Flag(fn(&Element) -> Option<bool>),
    Number(fn(&Element) -> i64),
}

const FIELDS: &[(&str, Field)] = &[
    ("id", Field::Number(|element| element.id.cast_signed())),
    ("role", Field::Role),
    ("text", Field::Text(|_, element| Some(&element.text))),
    ("name", Field::Text(|_, element| Some(element.name()))),
    ("value", Field::Text(|_, element| element.value.as_deref())),
    ("href", Field::Text(|_, element| element.href.as_deref())),
    ("within", Field::Text(|page, element| Some(&page.parent_of(element)?.text))),
    ("clickable", Field::Flag(|element| Some(element.clickable))),
    ("visible", Field::Flag(|element| Some(element.is_visible()))),
    ("in_viewport", Field::Flag(|element| Some(element.in_viewport))),
    ("covered", Field::Flag(|element| Some(element.covered))),
    ("checked", Field::Flag(|element| element.checked)),
    ("disabled", Field::Flag(|element| Some(element.disabled))),
    ("expanded", Field::Flag(|element| element.expanded)),
    ("importance", Field::Number(Element::importance)),
    ("z_index", Field::Number(|element| element.z_index)),
    ("bbox.x", Field::Number(|element| element.bbox[0])),
    ("bbox.y", Field::Number(|element| element.bbox[1])),
    ("bbox.width", Field::Number(|element| element.bbox[2])),
    ("bbox.height", Field::Number(|element| element.bbox[3])),
];

/// The longer ones come first, since some begin with others.
const OPERATORS: [&str; 9] = ["!=", "^=", "$=", "<=", ">=", "=", "~", "<", ">"];

#[derive(Clone)]
enum Term {
    Role { role: &'static str, is: bool },
    Text { of: TextOf, test: fn(&str, &str) -> bool, wanted: String },
    Flag { of: fn(&Element) -> Option<bool>, wanted: bool },
    Number { of: fn(&Element) -> i64, test: fn(Ordering) -> bool, bound: f64 },
}

#[derive(Clone)]
pub(crate) struct Selector {
    source: String,
    terms: Vec<Term>,
    finds_groups: bool,
}

impl Selector {
    pub(crate) fn find<'a>(&self, page: &'a Page) -> Vec<&'a Element> {
        self.candidates(page).filter(|element| self.terms.iter().all(|term| term.holds(page, element))).collect()
    }

    /// The elements that come closest to matching.
    pub(crate) fn nearest<'a>(&self, page: &'a Page) -> Vec<&'a Element> {
        let likeness = |element| self.terms.iter().map(|term| term.likeness(page, element)).sum::<f64>();
        let worth_naming = |element: &&Element| !element.group || self.terms.iter().any(|term| term.names(element));
        let mut scored: Vec<_> =
            self.candidates(page).filter(worth_naming).map(|each| (likeness(each), each)).collect();
        scored.sort_by(|(a, first), (b, second)| b.total_cmp(a).then(second.importance().cmp(&first.importance())));
        scored.into_iter().take(NEAREST).map(|(_, element)| element).collect()
    }

    fn candidates<'a>(&self, page: &'a Page) -> impl Iterator<Item = &'a Element> {
        page.elements.iter().filter(|element| self.finds_groups || !element.group)
    }
}

impl Term {
    fn new(name: &str, operator: &str, value: &str) -> Result<Self, String> {
        let Some((_, field)) = FIELDS.iter().find(|(known, _)| *known == name) else {
            return Err(format!("There is no field `{name}`. {}", suggest(name, FIELDS.iter().map(|field| field.0))));
        };
        let takes = |operators: &str| format!("`{name}` takes {operators}, not {operator}.");
        let is = || matches!(operator, "=" | "!=").then_some(operator == "=").ok_or_else(|| takes("= or !="));
        match *field {
            Field::Role => match role::all().find(|role| role.eq_ignore_ascii_case(value)) {
                Some(role) => Ok(Self::Role { role, is: is()? }),
                None => Err(format!("There is no role `{value}`. {}", suggest(value, role::all()))),
            },
            Field::Flag(of) => match value.to_lowercase().parse::<bool>() {
                Ok(flag) => Ok(Self::Flag { of, wanted: flag == is()? }),
                Err(_) => Err(format!("`{name}` is true or false, not `{value}`.")),
            },
            Field::Number(of) => {
                let test = match operator {
                    "=" => Ordering::is_eq,
                    "!=" => Ordering::is_ne,
                    "<" => Ordering::is_lt,
                    "<=" => Ordering::is_le,
                    ">" => Ordering::is_gt,
                    ">=" => Ordering::is_ge,
                    _ => return Err(takes("=, !=, <, <=, > or >=")),
                };
                let bound = value.parse().ok().filter(|bound: &f64| bound.is_finite());
                Ok(Self::Number { of, test, bound: bound.ok_or(format!("`{name}` is a number, not `{value}`."))? })
            }
            Field::Text(of) => {
                let test: fn(&str, &str) -> bool = match operator {
                    "=" => |text, wanted| text == wanted,
                    "!=" => |text, wanted| text != wanted,
                    "~" => |text, wanted| text.to_lowercase().contains(wanted),
                    "^=" => |text, wanted| text.to_lowercase().starts_with(wanted),
                    "$=" => |text, wanted| text.to_lowercase().ends_with(wanted),
                    _ => return Err(takes("=, !=, ~, ^= or $=")),
                };
                // A page's text has its white space collapsed, but a field's value is as it was typed.
                let spaced = if name == "value" { value.to_owned() } else { collapse_spaces(value) };
                match is() {
                    Ok(_) => Ok(Self::Text { of, test, wanted: spaced }),
                    Err(_) if value.is_empty() => Err(format!("`{name}{operator}''` would match anything.")),
                    Err(_) => Ok(Self::Text { of, test, wanted: spaced.to_lowercase() }),
                }
            }
        }
    }

    fn holds(&self, page: &Page, element: &Element) -> bool {
        match self {
            Self::Role { role, is } => (element.role == *role) == *is,
            Self::Text { of, test, wanted } => of(page, element).is_some_and(|text| test(text, wanted)),
            Self::Flag { of, wanted } => of(element) == Some(*wanted),
            Self::Number { of, test, bound } => (of(element) as f64).partial_cmp(bound).is_some_and(test),
        }
    }

    fn names(&self, element: &Element) -> bool {
        matches!(self, Self::Role { role, is: true } if element.role == *role)
    }

    /// Text counts double, because it says most about which element was meant.
    fn likeness(&self, page: &Page, element: &Element) -> f64 {
        let start = |text| cut(text, COMPARED_CHARACTERS).to_lowercase();
        match (self, self.holds(page, element)) {
            (Self::Text { .. }, true) => 2.0,
            (Self::Text { of, wanted, .. }, false) => {
                of(page, element).map_or(0.0, |text| 2.0 * strsim::sorensen_dice(&start(text), &start(wanted)))
            }
            (_, holds) => f64::from(holds),
        }
    }
}

fn collapse_spaces(text: &str) -> String {
    let mut characters: Vec<_> = text.chars().map(|each| if each.is_whitespace() { ' ' } else { each }).collect();
    characters.dedup_by(|a, b| *a == ' ' && *b == ' ');
    characters.into_iter().collect()
}

/// Splits a value, bare or in quotes, from the terms after it.
fn take_value(text: &str) -> Result<(String, &str), String> {
    let Some(quote @ ('\'' | '"')) = text.chars().next() else {
        let (value, rest) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        // Or `text~='Pay'` would look for ='Pay', and its absence would pass.
        if value.is_empty()
            || value.starts_with(['=', '~', '<', '>', '/'])
            || value.contains(['\'', '"', '‘', '“', '`'])
        {
            return Err(format!("Expected a word or 'quoted text' right after the operator, but found `{value}`."));
        }
        return Ok((value.to_owned(), rest));
    };
    let (mut value, mut characters) = (String::new(), text[1..].chars());
    while let Some(character) = characters.next() {
        let rest = characters.as_str();
        match character {
            '\\' if rest.starts_with([quote, '\\']) => value.extend(characters.next()),
            _ if character != quote => value.push(character),
            _ if rest.is_empty() || rest.starts_with(char::is_whitespace) => return Ok((value, rest)),
            _ => return Err(format!("A space must follow the closing quote. Write a quote in the text as \\{quote}.")),
        }
    }
    Err(format!("The closing {quote} is missing."))
}

fn parse(source: &str) -> Result<Selector, String> {
    if source.is_empty() || source.len() > MAX_BYTES {
        return Err(format!("It must have 1 to {MAX_BYTES} bytes."));
    }
    let mut selector = Selector { source: source.to_owned(), terms: Vec::new(), finds_groups: false };
    let mut rest = source;
    while !rest.is_empty() {
        let is_of_a_name = |each: char| each.is_ascii_alphanumeric() || each == '_' || each == '.';
        let (name, after_name) = rest.split_at(rest.find(|each| !is_of_a_name(each)).unwrap_or(rest.len()));
        let Some(operator) = OPERATORS.into_iter().find(|operator| after_name.starts_with(operator)) else {
            let rest = cut(rest, 40);
            return Err(format!("Expected a term such as role=button, text~'Pay' or id=7 at `{rest}`. It is not CSS."));
        };
        let (value, after_value) = take_value(&after_name[operator.len()..])?;
        selector.terms.push(Term::new(name, operator, &value)?);
        selector.finds_groups |= matches!((name, operator), ("role" | "id", "="));
        rest = after_value.trim_start();
    }
    Ok(selector)
}

impl FromStr for Selector {
    type Err = String;

    fn from_str(source: &str) -> Result<Self, String> {
        parse(source.trim()).map_err(|why| format!("The selector `{}` is not valid. {why}", cut(source, 200)))
    }
}

impl<'de> Deserialize<'de> for Selector {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(serde::de::Error::custom)
    }
}

impl fmt::Display for Selector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.source)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn page() -> Page {
        Page::of(json!([
            {"role": "row", "text": "Åsa's mug Remove", "group": true},
            {"role": "button", "text": "Remove", "clickable": true, "parent": 0, "in_viewport": true, "covered": true},
            {"role": "button", "text": "Pay now", "clickable": true, "in_viewport": true, "bbox": [10, 20, 80, 30]},
            {"role": "link", "text": "Payment terms", "href": "https://shop.example/terms", "z_index": 5},
            {"role": "checkbox", "text": "Gift", "checked": false, "disabled": true},
            {"role": "textbox", "text": "Note", "name": "Your note", "value": "a  b", "expanded": true},
        ]))
    }

    fn ids(elements: Vec<&Element>) -> Vec<u64> {
        elements.into_iter().map(|element| element.id).collect()
    }

    #[test]
    fn every_term_narrows_the_match() {
        for (selector, expected) in [
            ("role=button", &[2, 3][..]),
            (" role=BUTTON \t text~PAY ", &[3]),
            ("role!=link text~'pay'", &[3]),
            ("text='Pay  now'", &[3]),
            ("text='pay now'", &[]),
            ("role=button text!=Remove", &[3]),
            ("text^=pay", &[3, 4]),
            ("text$=\"TERMS\"", &[4]),
            ("name~'your' value='a  b'", &[6]),
            ("value=''", &[]),
            ("href$='/terms'", &[4]),
            ("text~mug", &[]),
            (r"role=row text~'åsa\'s'", &[1]),
            ("within~mug", &[2]),
            ("id=1", &[1]),
            ("clickable=true visible=true", &[3]),
            ("covered=true in_viewport=true", &[2]),
            ("checked=false", &[5]),
            ("disabled=true checked!=true", &[5]),
            ("expanded=true", &[6]),
            ("importance>=800", &[3]),
            ("z_index>4.5", &[4]),
            ("bbox.x>9 bbox.y<=20 bbox.width=80 bbox.height<31", &[3]),
        ] {
            assert_eq!(ids(selector.parse::<Selector>().unwrap().find(&page())), expected, "{selector}");
        }
    }

    #[test]
    fn a_mistake_is_an_error_that_names_it() {
        for (selector, advice) in [
            ("", "1 to 2000 bytes"),
            ("rol=button", "Did you mean role?"),
            ("role=buton", "Did you mean button?"),
            ("role=button txet~'Pay'", "Did you mean text?"),
            ("role~button", "takes = or !="),
            ("#pay", "not CSS"),
            ("button[type=submit]", "not CSS"),
            ("text=Pay now", "at `now`"),
            ("text = 'Pay'", "Expected a term"),
            ("text~='Pay'", "found `='Pay'`"),
            ("text~/pay/i", "found `/pay/i`"),
            ("text~‘Pay’", "quoted text"),
            ("text~'Pay", "closing ' is missing"),
            ("text~'Åsa's'", "A space must follow"),
            ("text~''", "would match anything"),
            ("text>3", "takes =, !=, ~"),
            ("visible=yes", "true or false"),
            ("bbox.x>NaN", "is a number"),
            ("bbox.left>1", "no field `bbox.left`"),
        ] {
            let error = selector.parse::<Selector>().err().unwrap_or_else(|| panic!("{selector} was accepted"));
            assert!(error.contains(advice), "{selector}: {error}");
        }
    }

    #[test]
    fn no_text_makes_the_parser_panic() {
        let parts = ["text", "role", "id", "=", "~", "!", "'", "\"", "\\", " ", "é", "\u{a0}", "1", "button"];
        let (mut random, page) = (fastrand::Rng::with_seed(1), page());
        let accepted = (0..20_000)
            .map(|_| (0..random.usize(..8)).map(|_| parts[random.usize(..parts.len())]).collect::<String>())
            .filter_map(|source| source.parse::<Selector>().ok())
            .inspect(|selector| assert!(selector.nearest(&page).len() <= NEAREST));
        assert!(accepted.count() > 0);
    }

    #[test]
    fn the_nearest_elements_resemble_the_selector() {
        assert_eq!(ids("role=button text='Pay later'".parse::<Selector>().unwrap().nearest(&page())), [3, 2, 4]);
    }
}
