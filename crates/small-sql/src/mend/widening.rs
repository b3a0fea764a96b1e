//! The model has seen no rows, so it can only guess which column holds "Station Kiosk".

use crate::question::Question;
use crate::tokens::{Resolved, Token};

const MAX_COLUMNS: usize = 10;

/// Compares each text value with all of `columns`, unless the question names its column. Says whether any was.
pub(super) fn widen(filter: &mut Vec<Token>, columns: &[Resolved], question: &Question) -> bool {
    if !(2..=MAX_COLUMNS).contains(&columns.len()) {
        return false;
    }
    let mut is_wider = false;
    for token in std::mem::take(filter) {
        filter.push(token);
        if let [.., Token::Column(guess), operator, value @ Token::Text(text)] = &filter[..]
            && ["=", "LIKE", "ILIKE"].iter().any(|word| operator.is(word))
            && text.contains(char::is_alphabetic)
            && columns.contains(guess)
            && !question.mentions(&guess.name)
        {
            let test = |column: &Resolved| [Token::Column(column.clone()), operator.clone(), value.clone()];
            let any = columns.iter().map(test).collect::<Vec<_>>().join(&Token::word("OR"));
            filter.splice(filter.len() - 3.., [Token::Brackets(any)]);
            is_wider = true;
        }
    }
    is_wider
}
