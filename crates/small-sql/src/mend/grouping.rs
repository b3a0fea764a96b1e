//! Completes `GROUP BY`. Postgres refuses a column that is neither grouped nor aggregated, and SQLite takes any row's.

use super::select::{Item, Select};
use crate::grammar::AGGREGATES;
use crate::schema::Dialect;
use crate::tokens::{Token, flatten};

pub(super) fn complete(select: &mut Select, dialect: Dialect) {
    select.groups.retain(|key| aggregates(key).is_empty());
    let sorted = select.order.iter().map(|sort| &sort.key);
    let values: Vec<_> = select.items.iter().map(|item| &item.value).chain(sorted).cloned().collect();
    let functions: Vec<_> = values.iter().flat_map(|value| aggregates(value)).collect();
    // There, the other columns come from the row that has the extreme, which is what was meant.
    let picks_a_row = dialect == Dialect::Sqlite && matches!(functions[..], ["MIN" | "MAX"]);
    if !picks_a_row && (!functions.is_empty() || !select.groups.is_empty()) {
        for key in values.iter().flat_map(|value| keys_for(value)) {
            if !select.groups.contains(&key) {
                select.groups.push(key);
            }
        }
    }
    // Distinct rows can be sorted only by what they show.
    for sort in select.order.iter().filter(|_| select.is_distinct) {
        if select.items.iter().all(|item| item.value != sort.key) {
            select.items.push(Item { value: sort.key.clone(), label: None });
        }
    }
}

fn aggregate(token: &Token) -> Option<&str> {
    match token {
        Token::Call(function, _) if AGGREGATES.contains(&&**function) => Some(function),
        _ => None,
    }
}

pub(super) fn aggregates(tokens: &[Token]) -> Vec<&str> {
    flatten(tokens).into_iter().filter_map(aggregate).collect()
}

/// What must be grouped by, for `value` to have one value in each group.
fn keys_for(value: &[Token]) -> Vec<Vec<Token>> {
    if aggregates(value).is_empty() {
        let has_column = flatten(value).iter().any(|token| matches!(token, Token::Column(_)));
        return has_column.then(|| value.to_vec()).into_iter().collect();
    }
    let of_token = |token: &Token| match token {
        Token::Column(_) => vec![vec![token.clone()]],
        Token::Call(_, inner) | Token::Brackets(inner) if aggregate(token).is_none() => {
            inner.iter().flat_map(|token| keys_for(std::slice::from_ref(token))).collect()
        }
        _ => Vec::new(),
    };
    value.iter().flat_map(of_token).collect()
}
