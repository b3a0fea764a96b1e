//! Corrects the mistakes that a small model makes again and again, and that a grammar cannot rule out.

mod grouping;
mod names;
mod operators;
mod select;
mod sources;
mod unasked;
mod widening;

use self::select::{Item, Select, Sort};
use self::sources::Sources;
use crate::excerpt::Excerpt;
use crate::schema::Dialect;
use crate::tokens::{self, Token, flatten};

const MAX_QUERY_BYTES: usize = 4000;

impl Excerpt<'_> {
    /// Gives `None` for a query that is past mending, or whose result would be the model's own words.
    pub fn mend(&self, query: &str) -> Option<String> {
        mend_select(self, &tokens::read(Some(query).filter(|query| query.len() <= MAX_QUERY_BYTES)?)?, None)
    }

    /// For a mended query that found nothing: one that looks for its text values in the tables' other columns too.
    pub fn widen(&self, query: &str) -> Option<String> {
        let mut select = Select::read(&tokens::read(query)?)?;
        names::expand_labels(&mut select, self);
        let sources = names::resolve(&mut select, self, None)?;
        widening::widen(&mut select.filter, &sources.text_columns(), &self.question).then(|| {
            select.expressions().for_each(|tokens| operators::mend(tokens, self.dialect));
            write(&select, &sources, self.dialect)
        })
    }
}

fn mend_select(excerpt: &Excerpt<'_>, tokens: &[Token], outer: Option<&Sources<'_, '_>>) -> Option<String> {
    let mut select = Select::read(tokens)?;
    names::expand_labels(&mut select, excerpt);
    unasked::remove_conditions(&mut select, excerpt, tokens);
    if outer.is_none() {
        unasked::remove_limit(&mut select, &excerpt.question);
        unasked::settle_groups(&mut select, &excerpt.question);
    }
    let mut sources = names::resolve(&mut select, excerpt, outer)?;
    if outer.is_none() {
        select.items.retain(reads_the_database);
    }
    // Subqueries alone would give the same figure once for each row.
    if outer.is_none() && select.items.iter().all(is_the_same_for_all_rows) {
        (select.order, select.limit) = (Vec::new(), vec![Token::word("1")]);
    }
    sources.remove_unused(&mut select);
    select.expressions().for_each(|tokens| operators::mend(tokens, excerpt.dialect));
    grouping::complete(&mut select, excerpt.dialect);
    (!select.items.is_empty()).then(|| write(&select, &sources, excerpt.dialect))
}

/// `SELECT 4 FROM rooms` would pass an invented figure off as a result.
fn reads_the_database(item: &Item) -> bool {
    let is_star = |tokens: &[Token]| matches!(tokens, [Token::Word(star) | Token::Path(_, star)] if star == "*");
    let reads = |token: &Token| match token {
        Token::Column(_) | Token::Subquery(_) => true,
        Token::Call(function, _) => function == "COUNT",
        _ => false,
    };
    is_star(&item.value) || flatten(&item.value).into_iter().any(reads)
}

fn is_the_same_for_all_rows(item: &Item) -> bool {
    let tokens = flatten(&item.value);
    let is_uncorrelated = |token: &&Token| matches!(token, Token::Subquery(query) if !query.contains('.'));
    let varies = |token: &&Token| {
        matches!(token, Token::Column(_)) || (matches!(token, Token::Subquery(_)) && !is_uncorrelated(token))
    };
    tokens.iter().any(is_uncorrelated) && !tokens.iter().any(varies) && grouping::aggregates(&item.value).is_empty()
}

fn write(select: &Select, sources: &Sources<'_, '_>, dialect: Dialect) -> String {
    let text = |tokens: &Vec<Token>| tokens::write(tokens, sources.sole_label());
    let item = |Item { value, label }: &Item| match label {
        Some(label) => format!("{} AS {label}", text(value)),
        None => text(value),
    };
    let labelled = |key: &Vec<Token>| {
        select
            .items
            .iter()
            .find(|item| item.value == *key)
            .and_then(|item| item.label.clone())
            .unwrap_or_else(|| text(key))
    };
    let sort = |Sort { key, is_descending }: &Sort| match (is_descending, dialect) {
        (false, _) => labelled(key),
        // Postgres takes a missing value for the greatest.
        (true, Dialect::Postgres) => labelled(key) + " DESC NULLS LAST",
        (true, Dialect::Sqlite) => labelled(key) + " DESC",
    };
    let opening = if select.is_distinct { "SELECT DISTINCT" } else { "SELECT" };
    let clauses = [
        (opening, select.items.iter().map(item).collect::<Vec<_>>().join(", ")),
        ("FROM", sources.write()),
        ("WHERE", text(&select.filter)),
        ("GROUP BY", select.groups.iter().map(text).collect::<Vec<_>>().join(", ")),
        ("HAVING", text(&select.having)),
        ("ORDER BY", select.order.iter().map(sort).collect::<Vec<_>>().join(", ")),
        ("LIMIT", text(&select.limit)),
    ];
    let present = clauses.into_iter().filter(|(_, body)| !body.is_empty());
    present.map(|(keyword, body)| format!("{keyword} {body}")).collect::<Vec<_>>().join(" ")
}
