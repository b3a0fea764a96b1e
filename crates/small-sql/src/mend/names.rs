//! Finds what each name in a query stands for.

use super::grouping::aggregates;
use super::select::Select;
use super::sources::{Mention, Sources};
use crate::excerpt::Excerpt;
use crate::tokens::{Token, flatten};

/// Puts an item's value wherever its label is used, since not every clause may use labels.
pub(super) fn expand_labels(select: &mut Select, excerpt: &Excerpt<'_>) {
    let Select { items, groups, having, order, .. } = select;
    let labelled = |token: &Token| {
        let Token::Word(word) = token else { return None };
        items.iter().find(|item| item.label.as_ref().is_some_and(|label| label.eq_ignore_ascii_case(word)))
    };
    if let Some(item) = having.first().and_then(labelled) {
        having.splice(..1, [Token::Brackets(item.value.clone())]);
    }
    for key in groups.iter_mut().chain(order.iter_mut().map(|sort| &mut sort.key)) {
        let [token @ Token::Word(word)] = &key[..] else { continue };
        let by_position = word.parse::<usize>().ok().and_then(|position| items.get(position.checked_sub(1)?));
        // A label that was never given is meant for the figure.
        let figure = || items.iter().rfind(|item| !aggregates(&item.value).is_empty() && !is_column(excerpt, word));
        if let Some(item) = labelled(token).or(by_position).or_else(figure) {
            key.clone_from(&item.value);
        }
    }
}

/// Gives `None` if a column is in no table that can be joined.
pub(super) fn resolve<'e, 'a>(
    select: &mut Select,
    excerpt: &'e Excerpt<'a>,
    outer: Option<&Sources<'_, '_>>,
) -> Option<Sources<'e, 'a>> {
    let mut sources = Sources::read(excerpt, &select.from)?;
    if outer.is_none() && !select.uses_whole_rows() {
        let tokens = select.expressions().flat_map(|tokens| flatten(tokens));
        let names = tokens.filter_map(Mention::of).map(|mention| mention.name).filter(|name| is_column(excerpt, name));
        sources.exchange_for_owner_of(&names.map(str::to_owned).collect::<Vec<_>>());
    }
    select.expressions().try_for_each(|tokens| resolve_in(tokens, excerpt, &mut sources, outer))?;
    Some(sources)
}

fn resolve_in(
    tokens: &mut [Token],
    excerpt: &Excerpt<'_>,
    sources: &mut Sources<'_, '_>,
    outer: Option<&Sources<'_, '_>>,
) -> Option<()> {
    // A type follows `AS`, and a part of a date goes before `FROM`. Either may be spelt like a column.
    let start = usize::from(tokens.get(1).is_some_and(|second| second.is("FROM")));
    for token in tokens.iter_mut().skip(start).take_while(|token| !token.is("AS")) {
        let is_subquery = token.is_subquery();
        match token {
            Token::Brackets(inner) if is_subquery => {
                *token = Token::Subquery(super::mend_select(excerpt, inner, Some(sources))?);
            }
            Token::Call(_, inner) | Token::Brackets(inner) => resolve_in(inner, excerpt, sources, outer)?,
            _ => {
                let Some(mention) = Mention::of(token).filter(|mention| is_column(excerpt, mention.name)) else {
                    continue;
                };
                let as_written = sources.as_written(mention).or_else(|| outer?.as_written(mention));
                *token = Token::Column(as_written.or_else(|| sources.find_or_join(mention))?);
            }
        }
    }
    Some(())
}

pub(super) fn is_column(excerpt: &Excerpt<'_>, name: &str) -> bool {
    excerpt.shown.iter().flat_map(|shown| &shown.columns).any(|column| column.name == name)
}
