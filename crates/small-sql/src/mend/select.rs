//! One `SELECT`, split into its clauses.

use crate::tokens::{Token, flatten};

pub(super) type Expression = Vec<Token>;

#[derive(Default)]
pub(super) struct Select {
    pub(super) is_distinct: bool,
    pub(super) items: Vec<Item>,
    pub(super) from: Vec<Token>,
    pub(super) filter: Expression,
    pub(super) groups: Vec<Expression>,
    pub(super) having: Expression,
    pub(super) order: Vec<Sort>,
    pub(super) limit: Expression,
}

pub(super) struct Item {
    pub(super) value: Expression,
    pub(super) label: Option<String>,
}

pub(super) struct Sort {
    pub(super) key: Expression,
    pub(super) is_descending: bool,
}

impl Select {
    pub(super) fn read(tokens: &[Token]) -> Option<Self> {
        let opens_clause =
            |token: &Token| ["FROM", "WHERE", "GROUP", "HAVING", "ORDER", "LIMIT"].iter().any(|word| token.is(word));
        let mut select = Self::default();
        for clause in tokens.chunk_by(|_, next| !opens_clause(next)) {
            let (Token::Word(keyword), rest) = clause.split_first()? else { return None };
            let list = rest.split_first().filter(|(first, _)| first.is("BY") || first.is("DISTINCT"));
            let parts = list.map_or(rest, |(_, list)| list).split(|token| token.is(","));
            match &**keyword {
                "SELECT" => (select.is_distinct, select.items) = (list.is_some(), parts.map(Item::read).collect()),
                "FROM" => select.from = rest.into(),
                "WHERE" => select.filter = rest.into(),
                "GROUP" => select.groups = parts.map(Vec::from).collect(),
                "HAVING" => select.having = rest.into(),
                "ORDER" => select.order = parts.map(Sort::read).collect(),
                "LIMIT" => select.limit = rest.into(),
                _ => return None,
            }
        }
        Some(select)
    }

    pub(super) fn expressions(&mut self) -> impl Iterator<Item = &mut Expression> {
        (self.items.iter_mut().map(|item| &mut item.value))
            .chain([&mut self.filter, &mut self.having])
            .chain(&mut self.groups)
            .chain(self.order.iter_mut().map(|sort| &mut sort.key))
    }

    /// Whether it has `*` or `COUNT(*)`, whose meaning depends on which tables are read.
    pub(super) fn uses_whole_rows(&mut self) -> bool {
        let is_star = |tokens: &[Token]| matches!(tokens, [only] if only.is("*"));
        let counts_rows = |token: &Token| matches!(token, Token::Call(_, inner) if is_star(inner));
        self.expressions().any(|tokens| is_star(tokens) || flatten(tokens).into_iter().any(counts_rows))
    }
}

impl Item {
    fn read(tokens: &[Token]) -> Self {
        match tokens {
            [value @ .., keyword, Token::Word(label)] if keyword.is("AS") => {
                Self { value: value.into(), label: Some(label.clone()) }
            }
            _ => Self { value: tokens.into(), label: None },
        }
    }
}

impl Sort {
    fn read(tokens: &[Token]) -> Self {
        match tokens {
            [key @ .., way] if way.is("ASC") || way.is("DESC") => {
                Self { key: key.into(), is_descending: way.is("DESC") }
            }
            _ => Self { key: tokens.into(), is_descending: false },
        }
    }
}
