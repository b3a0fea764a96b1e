//! Removes what nobody asked for. Left alone, a small model answers "How many orders are there?" with the completed
//! orders of 2022, and cuts any list at ten rows.

use super::grouping::aggregates;
use super::names::is_column;
use super::select::{Expression, Item, Select};
use super::sources::Mention;
use crate::excerpt::Excerpt;
use crate::question::Question;
use crate::tokens::{self, Token, flatten};

/// Keeps the conditions whose values come from the question.
pub(super) fn remove_conditions(select: &mut Select, excerpt: &Excerpt<'_>, whole: &[Token]) {
    let query = tokens::write(whole, None);
    let mut may_stand_for_a_name = excerpt.question.has_name_missing_from(&query);
    let mut may_stand_for_a_number = excerpt.question.has_number_missing_from(&query);
    for clause in [&mut select.filter, &mut select.having] {
        let mut kept = conjuncts(clause);
        kept.retain(|condition| {
            let is_a_name = |text: &str| text.trim_start_matches(['\'', '%']).starts_with(char::is_uppercase) && !text.contains(char::is_numeric);
            let compares_a_name = matches!(condition.last(), Some(Token::Text(text)) if is_a_name(text));
            let compares_a_number = matches!(condition.last(), Some(Token::Word(word)) if word != "0" && word.starts_with(char::is_numeric));
            is_asked_for(condition, excerpt)
                || (compares_a_name && std::mem::take(&mut may_stand_for_a_name))
                || (compares_a_number && std::mem::take(&mut may_stand_for_a_number))
        });
        *clause = kept.join(&Token::word("AND"));
    }
}

/// The parts that must all hold.
fn conjuncts(condition: &[Token]) -> Vec<Expression> {
    if condition.iter().any(|token| token.is("OR") || token.is("CASE")) {
        return vec![condition.into()];
    }
    let mut in_between = false;
    let parts = condition.split(|token| {
        in_between |= token.is("BETWEEN");
        token.is("AND") && !std::mem::take(&mut in_between)
    });
    parts.map(Vec::from).collect()
}

fn is_asked_for(condition: &[Token], excerpt: &Excerpt<'_>) -> bool {
    let (tokens, question) = (flatten(condition), &excerpt.question);
    let is_now = |token: &&Token| match token {
        Token::Word(word) | Token::Call(word, _) => matches!(&**word, "CURRENT_DATE" | "CURRENT_TIMESTAMP" | "NOW"),
        Token::Text(text) => text == "'now'",
        _ => false,
    };
    if tokens.iter().any(|token| token.is_subquery()) {
        return true;
    }
    if tokens.iter().any(is_now) {
        return question.has_relative_time();
    }
    let names_a_column = tokens
        .iter()
        .filter_map(|token| Mention::of(token))
        .filter(|word| is_column(excerpt, word.name))
        .any(|column| question.mentions(column.name) || question.is_in_background(column.name));
    let is_a_mere_name = |text: &str| !question.has_proper_name(text) && excerpt.is_made_of_names(text);
    let verdict = |token: &&Token| match token {
        Token::Word(word) if word == "TRUE" || word == "FALSE" => Some(names_a_column),
        // "Out of stock" and "with stops" name no number.
        Token::Word(word) if word == "0" => Some(names_a_column || question.has_number(word)),
        Token::Word(word) if word.starts_with(|c: char| c.is_ascii_digit()) => {
            Some(question.has_number(word) || question.is_in_background(word))
        }
        Token::Text(text) if !text.contains(char::is_alphanumeric) => None,
        Token::Text(text) => {
            Some(question.is_in_background(text) || (question.has_text(text) && !is_a_mere_name(text)))
        }
        _ => None,
    };
    let verdicts: Vec<_> = tokens.iter().filter_map(verdict).collect();
    // Two bare columns tie tables together.
    let is_a_link = matches!(condition, [_, sign, Token::Path(..) | Token::Word(_)] if sign.is("="));
    let is_absence = matches!(condition, [.., is, null] if is.is("IS") && null.is("NULL"));
    let needs_no_value = names_a_column || is_a_link || is_absence;
    verdicts.contains(&true) || (verdicts.is_empty() && needs_no_value)
}

pub(super) fn remove_limit(select: &mut Select, question: &Question) {
    let [Token::Word(count)] = &select.limit[..] else { return };
    if question.has_number(count) {
        return;
    }
    if count != "1" || select.order.is_empty() || !question.asks_for_one() {
        select.limit.clear();
    }
}

/// Figures alone are either one total, or need their groups beside them.
pub(super) fn settle_groups(select: &mut Select, question: &Question) {
    if select.items.iter().any(|item| aggregates(&item.value).is_empty()) {
        return;
    }
    let wants_groups = question.asks_for_groups() || question.asks_for_an_extreme() || !select.having.is_empty();
    if wants_groups && !select.groups.is_empty() {
        select.items.splice(..0, select.groups.iter().map(|key| Item { value: key.clone(), label: None }));
    } else {
        (select.groups, select.order, select.limit) = Default::default();
    }
}
