//! A query's `FROM`: its joins are corrected, and tables whose columns the query needs are added.

use std::ptr;

use super::select::Select;
use crate::excerpt::Excerpt;
use crate::links::{End, Link};
use crate::schema::Table;
use crate::tokens::{Resolved, Token, flatten};

pub(super) struct Sources<'e, 'a> {
    excerpt: &'e Excerpt<'a>,
    list: Vec<Source<'a>>,
}

struct Source<'a> {
    table: &'a Table,
    /// Its alias, or else its name.
    label: String,
    is_optional: bool,
    /// An earlier source's column and its own. The first source has none.
    on: Option<[Resolved; 2]>,
}

/// A column as the model wrote it.
#[derive(Clone, Copy)]
pub(super) struct Mention<'t> {
    pub(super) qualifier: Option<&'t str>,
    pub(super) name: &'t str,
}

impl<'t> Mention<'t> {
    pub(super) fn of(token: &'t Token) -> Option<Self> {
        match token {
            Token::Word(name) => Some(Self { qualifier: None, name }),
            Token::Path(qualifier, name) => Some(Self { qualifier: Some(qualifier), name }),
            _ => None,
        }
    }
}

impl<'a> Source<'a> {
    fn plain(table: &'a Table) -> Self {
        Self { table, label: table.short_name().into(), is_optional: false, on: None }
    }

    /// Reads `TABLE [[AS] ALIAS]`.
    fn read(excerpt: &Excerpt<'a>, tokens: &[Token]) -> Option<Self> {
        let name = crate::tokens::write(tokens.get(..1)?, None);
        let source = Self::plain(excerpt.joinable.iter().find(|table| table.name == name)?);
        match &tokens[1..] {
            [.., Token::Word(alias)] => Some(Self { label: alias.clone(), ..source }),
            _ => Some(source),
        }
    }

    fn is_called(&self, qualifier: &str) -> bool {
        self.label.eq_ignore_ascii_case(qualifier) || self.table.short_name() == qualifier
    }

    fn resolve(&self, name: &str) -> Option<Resolved> {
        let column = self.table.column(name)?;
        Some(Resolved { source: self.label.clone(), name: column.name.clone(), kind: column.kind() })
    }

    /// In `orders`, `order_id` is meant for `id`, and `customer_id` for `customer`.
    fn own_key_called(&self, name: &str) -> Option<Resolved> {
        let entity = name.strip_suffix("_id")?;
        self.resolve("id").filter(|_| self.table.short_name().starts_with(entity)).or_else(|| self.resolve(entity))
    }

    fn end(&self, mention: Mention<'_>) -> Option<End<'a>> {
        let column = self.table.column(mention.name).filter(|_| mention.qualifier.is_none_or(|q| self.is_called(q)))?;
        Some(End { table: self.table, column })
    }
}

impl<'e, 'a> Sources<'e, 'a> {
    pub(super) fn read(excerpt: &'e Excerpt<'a>, from: &[Token]) -> Option<Self> {
        let mut written = Vec::new();
        let mut is_optional = false;
        for part in from.split(|token| token.is("JOIN")) {
            let next_kind = part.last().filter(|last| last.is("LEFT") || last.is("INNER"));
            let mut halves = part[..part.len() - usize::from(next_kind.is_some())].split(|token| token.is("ON"));
            written.push((Source { is_optional, ..Source::read(excerpt, halves.next()?)? }, halves.next()));
            is_optional = next_kind.is_some_and(|kind| kind.is("LEFT"));
        }
        let mut sources = Self { excerpt, list: Vec::new() };
        for (source, condition) in written {
            sources.add(source, condition.unwrap_or_default())?;
        }
        Some(sources)
    }

    fn add(&mut self, mut source: Source<'a>, condition: &[Token]) -> Option<()> {
        if self.list.iter().any(|other| other.label.eq_ignore_ascii_case(&source.label)) {
            source.label = source.table.short_name().into();
        }
        // A join that was corrected may have brought this table in already.
        let same = |other: &Source<'_>| ptr::eq(other.table, source.table) && other.label == other.table.short_name();
        if let Some(index) = self.list.iter().position(same) {
            self.relabel(index, &source.label);
            return Some(());
        }
        if !self.list.is_empty() {
            let written = self.written_link(&source, condition);
            let path = self.path_to(|table| ptr::eq(table, source.table));
            let is_plausible = |link: &Link<'_>| {
                self.excerpt.links.joins(link.from.column, link.to.column)
                    || path.as_ref().is_none_or(|path| path.len() > 1 && link.could_be_meant())
            };
            match written.filter(|(_, link)| is_plausible(link)) {
                Some((on, _)) => source.on = Some(on),
                None => {
                    self.follow(&path?, source.is_optional)?;
                    self.relabel(self.list.len() - 1, &source.label);
                    return Some(());
                }
            }
        }
        self.list.push(source);
        Some(())
    }

    /// The condition, if it compares a real column of `new` with one of an earlier source.
    fn written_link(&self, new: &Source<'a>, condition: &[Token]) -> Option<([Resolved; 2], Link<'a>)> {
        let [left, _, right] = condition else { return None };
        [(left, right), (right, left)].into_iter().find_map(|(earlier, own)| {
            let (earlier, to) = (Mention::of(earlier)?, new.end(Mention::of(own)?)?);
            let (old, from) = self.list.iter().find_map(|old| Some((old, old.end(earlier)?)))?;
            Some(([old.resolve(&from.column.name)?, new.resolve(&to.column.name)?], Link { from, to }))
        })
    }

    fn relabel(&mut self, index: usize, label: &str) {
        let old = std::mem::replace(&mut self.list[index].label, label.into());
        let columns = self.list.iter_mut().flat_map(|source| source.on.iter_mut().flatten());
        columns.filter(|column| column.source == old).for_each(|column| column.source = label.into());
    }

    fn path_to(&self, is_wanted: impl Fn(&Table) -> bool) -> Option<Vec<Link<'a>>> {
        self.excerpt.links.path(&self.list.iter().map(|source| source.table).collect::<Vec<_>>(), is_wanted)
    }

    fn follow(&mut self, path: &[Link<'a>], is_optional: bool) -> Option<()> {
        for Link { from, to } in path {
            let earlier = self.list.iter().find(|source| ptr::eq(source.table, from.table))?;
            let source = Source::plain(to.table);
            let on = Some([earlier.resolve(&from.column.name)?, source.resolve(&to.column.name)?]);
            self.list.push(Source { on, is_optional, ..source });
        }
        Some(())
    }

    /// If the only table lacks some of the columns and another has them all, the model named the wrong one.
    pub(super) fn exchange_for_owner_of(&mut self, names: &[String]) {
        let has_all = |table: &Table| names.iter().all(|name| table.column(name).is_some());
        if let [only] = &mut self.list[..]
            && !names.iter().all(|name| only.table.column(name).is_some() || only.own_key_called(name).is_some())
            && let Some(owner) = self.excerpt.joinable.iter().find(|table| has_all(table))
        {
            *only = Source::plain(owner);
        }
    }

    /// The column, if its qualifier names a source that has it.
    pub(super) fn as_written(&self, Mention { qualifier, name }: Mention<'_>) -> Option<Resolved> {
        let qualifier = qualifier?;
        self.list.iter().filter(|source| source.is_called(qualifier)).find_map(|source| source.resolve(name))
    }

    /// The column in the table that its qualifier suggests, or in any source, or in the nearest table that has it.
    pub(super) fn find_or_join(&mut self, Mention { qualifier, name }: Mention<'_>) -> Option<Resolved> {
        let has_it = |table: &Table| table.column(name).is_some();
        let path = match self.path_to(|table| has_it(table) && qualifier == Some(table.short_name())) {
            Some(path) => path,
            None => {
                match self.list.iter().find_map(|source| source.resolve(name).or_else(|| source.own_key_called(name))) {
                    Some(found) => return Some(found),
                    None => self.path_to(has_it)?,
                }
            }
        };
        self.follow(&path, false)?;
        self.list.last()?.resolve(name)
    }

    /// A join that serves nothing still repeats or drops rows. One that the question mentions may be meant to.
    pub(super) fn remove_unused(&mut self, select: &mut Select) {
        let tokens: Vec<_> = select.expressions().flat_map(|tokens| flatten(tokens)).collect();
        let is_used = |label: &str| {
            tokens.iter().any(|token| match token {
                Token::Column(Resolved { source, .. }) | Token::Path(source, _) => source == label,
                Token::Subquery(query) => query.contains(&format!("{label}.")),
                _ => false,
            })
        };
        for index in (1..self.list.len()).rev() {
            let Source { table, label, .. } = &self.list[index];
            let leads_on =
                self.list.iter().any(|other| other.on.as_ref().is_some_and(|[from, _]| from.source == *label));
            if !leads_on && !is_used(label) && !self.excerpt.question.mentions(table.short_name()) {
                self.list.remove(index);
            }
        }
    }

    pub(super) fn text_columns(&self) -> Vec<Resolved> {
        let of_source = |source: &Source<'_>| {
            let columns = source.table.columns.iter().filter(|column| column.is_text());
            columns.filter_map(|column| source.resolve(&column.name)).collect::<Vec<_>>()
        };
        self.list.iter().flat_map(of_source).collect()
    }

    pub(super) fn sole_label(&self) -> Option<&str> {
        if let [only] = &self.list[..] { Some(&only.label) } else { None }
    }

    pub(super) fn write(&self) -> String {
        let source = |Source { table, label, is_optional, on }: &Source<'_>| {
            let named =
                if label == table.short_name() { table.name.clone() } else { format!("{} {label}", table.name) };
            let Some([a, b]) = on else { return named };
            let kind = if *is_optional { "LEFT JOIN" } else { "JOIN" };
            format!("{kind} {named} ON {}.{} = {}.{}", a.source, a.name, b.source, b.name)
        };
        self.list.iter().map(source).collect::<Vec<_>>().join(" ")
    }
}
