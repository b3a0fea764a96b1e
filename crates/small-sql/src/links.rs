//! How tables can be joined: by their foreign keys, and, since many databases declare none, by their columns' names.

use std::collections::{HashMap, VecDeque};
use std::ptr;

use crate::schema::{Column, Table};

/// A longer chain of joins is more likely a misunderstanding than an answer.
const MAX_PATH: usize = 3;
const MAX_COLUMNS: usize = 100;
const KEY_ENDINGS: [&str; 4] = ["id", "_code", "_key", "_name"];

#[derive(Clone, Copy)]
pub(crate) struct End<'a> {
    pub(crate) table: &'a Table,
    pub(crate) column: &'a Column,
}

#[derive(Clone, Copy)]
pub(crate) struct Link<'a> {
    pub(crate) from: End<'a>,
    pub(crate) to: End<'a>,
}

/// Each is here in both directions, and the surest come first.
pub(crate) struct Links<'a>(Vec<Link<'a>>);

impl<'a> Links<'a> {
    pub(crate) fn among(tables: &[&'a Table]) -> Self {
        let columns =
            |&table: &&'a Table| table.columns.iter().take(MAX_COLUMNS).map(move |column| End { table, column });
        let ends: Vec<_> = tables.iter().flat_map(columns).collect();
        let by_full_name: HashMap<_, _> =
            ends.iter().map(|&end| (format!("{}.{}", end.table.name, end.column.name), end)).collect();
        let mut by_meaning: HashMap<String, Vec<End<'a>>> = HashMap::new();
        let (mut declared, mut guessed) = (Vec::new(), Vec::new());
        for &from in &ends {
            if let Some(target) = &from.column.references {
                declared.extend(by_full_name.get(target).map(|&to| Link { from, to }));
            } else if let Some(meaning) = from.meaning() {
                let alike = by_meaning.entry(meaning).or_default();
                let fitting = alike.iter().filter(|to| to.column.is_text() == from.column.is_text());
                guessed.extend(fitting.map(|&to| Link { from, to }));
                alike.push(from);
            }
        }
        // Two tables that share a key are best joined through the table whose key it is.
        guessed.sort_by_cached_key(|link| !(link.from.is_own_key() || link.to.is_own_key()));
        let links = declared.into_iter().chain(guessed).filter(|link| !ptr::eq(link.from.table, link.to.table));
        Self(links.flat_map(|link| [link, Link { from: link.to, to: link.from }]).collect())
    }

    pub(crate) fn joins(&self, one: &Column, other: &Column) -> bool {
        self.0.iter().any(|link| ptr::eq(link.from.column, one) && ptr::eq(link.to.column, other))
    }

    /// The shortest chain from any of `starts` to a table that is wanted.
    pub(crate) fn path(&self, starts: &[&'a Table], is_wanted: impl Fn(&Table) -> bool) -> Option<Vec<Link<'a>>> {
        let mut seen = starts.to_vec();
        let mut queue: VecDeque<_> = starts.iter().map(|&table| (table, Vec::new())).collect();
        while let Some((table, path)) = queue.pop_front().filter(|(_, path)| path.len() < MAX_PATH) {
            for &link in self.0.iter().filter(|link| ptr::eq(link.from.table, table)) {
                if seen.iter().any(|&table| ptr::eq(table, link.to.table)) {
                    continue;
                }
                let path = [&path[..], &[link]].concat();
                if is_wanted(link.to.table) {
                    return Some(path);
                }
                seen.push(link.to.table);
                queue.push_back((link.to.table, path));
            }
        }
        None
    }
}

impl Link<'_> {
    /// False for keys of different things, such as `author_id` and `paper_id`.
    pub(crate) fn could_be_meant(self) -> bool {
        let meanings = self.from.meaning().zip(self.to.meaning());
        self.from.column.is_text() == self.to.column.is_text()
            && meanings.is_none_or(|(one, other)| one.ends_with(&other) || other.ends_with(&one))
    }
}

impl End<'_> {
    /// What a key identifies: `customers.id` and `orders.customer_id` both give `customerid`.
    fn meaning(self) -> Option<String> {
        let name = self.column.name.trim_matches('"').to_lowercase();
        match &*name {
            "id" => Some(self.entity() + "id"),
            _ => KEY_ENDINGS.iter().any(|ending| name.ends_with(ending)).then(|| name.replace('_', "")),
        }
    }

    fn is_own_key(self) -> bool {
        let is_first = self.table.columns.first().is_some_and(|first| ptr::eq(first, self.column));
        is_first || self.meaning().is_some_and(|meaning| meaning.starts_with(&self.entity()))
    }

    fn entity(self) -> String {
        let name = self.table.short_name().trim_matches('"').to_lowercase().replace('_', "");
        name.strip_suffix("ies")
            .map_or_else(|| name.strip_suffix('s').unwrap_or(&name).into(), |root| format!("{root}y"))
    }
}
