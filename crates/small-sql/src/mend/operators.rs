//! Makes operators mean what a question means by them.

use crate::schema::{Dialect, Kind};
use crate::tokens::Token;

pub(super) fn mend(tokens: &mut Vec<Token>, dialect: Dialect) {
    for mut token in std::mem::take(tokens) {
        if let Token::Call(_, inner) | Token::Brackets(inner) = &mut token {
            mend(inner, dialect);
        }
        tokens.push(without_needless_extraction(token));
        ignore_case(tokens, dialect);
        divide_exactly(tokens);
    }
}

/// A column such as `year` is already what `EXTRACT` would give, and is no date.
fn without_needless_extraction(token: Token) -> Token {
    match &token {
        Token::Call(function, inner) if function == "EXTRACT" => match &inner[..] {
            [_, _, number @ Token::Column(column)] if column.kind == Kind::WholeNumber => number.clone(),
            _ => token,
        },
        _ => token,
    }
}

/// The model has seen no rows, so it cannot know how a value is capitalised.
fn ignore_case(tokens: &mut Vec<Token>, dialect: Dialect) {
    let [.., Token::Column(column), operator, Token::Text(text)] = &mut tokens[..] else { return };
    if column.kind != Kind::Text || !text.contains(char::is_alphabetic) {
        return;
    }
    let is_equality = operator.is("=");
    match dialect {
        Dialect::Postgres if operator.is("LIKE") || (is_equality && !text.contains(['%', '_', '\\'])) => {
            *operator = Token::word("ILIKE");
        }
        Dialect::Sqlite if is_equality => tokens.push(Token::word("COLLATE NOCASE")),
        Dialect::Postgres | Dialect::Sqlite => {}
    }
}

/// Whole numbers would give a whole quotient, and one zero would fail the whole query.
fn divide_exactly(tokens: &mut [Token]) {
    let [.., dividend, operator, divisor] = &mut tokens[..] else { return };
    if !operator.is("/") {
        return;
    }
    if !matches!(dividend, Token::Word(number) if number.contains('.')) {
        *operator = Token::word("* 1.0 /");
    }
    if !matches!(divisor, Token::Word(_)) && !matches!(divisor, Token::Call(function, _) if function == "NULLIF") {
        *divisor = Token::Call("NULLIF".into(), vec![divisor.clone(), Token::word(","), Token::word("0")]);
    }
}
