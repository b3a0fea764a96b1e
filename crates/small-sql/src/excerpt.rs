//! The tables that a model is shown for a question. It reads slowly, and is led astray by tables that it does not need.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use crate::links::Links;
use crate::prompt::definition;
use crate::question::Question;
use crate::schema::{Column, Dialect, Schema, Table};
use crate::words::{mentions, stems};

/// About 450 tokens.
const MAX_BYTES: usize = 1800;
const MAX_COLUMNS: usize = 40;
/// The likeliest tables, through which joins may lead although they are not shown.
const MAX_JOINABLE: usize = 60;
/// A table's name counts as much as this many of its columns.
const NAME_WEIGHT: usize = 3;

pub struct Excerpt<'a> {
    pub(crate) dialect: Dialect,
    pub(crate) shown: Vec<Shown<'a>>,
    /// The most relevant comes first.
    pub(crate) joinable: Vec<&'a Table>,
    pub(crate) links: Links<'a>,
    pub(crate) question: Question,
    is_mentioned: bool,
}

pub(crate) struct Shown<'a> {
    pub(crate) table: &'a Table,
    pub(crate) columns: Vec<&'a Column>,
}

impl<'a> Excerpt<'a> {
    pub fn new(schema: &'a Schema, question: &str) -> Self {
        let question = Question::new(question);
        let mut ranked: Vec<_> =
            schema.tables.iter().map(|table| relevance(table, &question.stems)).enumerate().collect();
        ranked.sort_by_key(|&(_, relevance)| Reverse(relevance));
        ranked.truncate(MAX_JOINABLE);

        let (mut shown, mut bytes) = (Vec::new(), 0);
        for &(index, _) in &ranked {
            let table = Shown::of(&schema.tables[index], &question.stems);
            bytes += definition(&table).len();
            if bytes > MAX_BYTES && !shown.is_empty() {
                break;
            }
            shown.push((index, table));
        }
        // In the database's order, a small schema gives the same prompt for every question, and is read only once.
        shown.sort_by_key(|&(index, _)| index);
        let joinable: Vec<_> = ranked.iter().map(|&(index, _)| &schema.tables[index]).collect();
        Self {
            dialect: schema.dialect,
            shown: shown.into_iter().map(|(_, table)| table).collect(),
            links: Links::among(&joinable),
            joinable,
            question,
            is_mentioned: ranked.iter().any(|&(_, relevance)| relevance > 0),
        }
    }

    /// A condition may also take its value from `text`.
    #[must_use]
    pub fn with_instructions(mut self, text: &str) -> Self {
        self.question.add_background(text);
        self
    }

    /// Whether each word of `text` is in the name of a table or a column, as no value is likely to be.
    pub(crate) fn is_made_of_names(&self, text: &str) -> bool {
        let words = stems(text);
        let names = |shown: &Shown<'_>| {
            let columns = shown.columns.iter().flat_map(|column| stems(&column.name));
            columns.chain(stems(&shown.table.name)).collect::<Vec<_>>()
        };
        !words.is_empty() && words.is_subset(&self.shown.iter().flat_map(names).collect())
    }

    /// Whether the question has a word of a table's or a column's name.
    pub fn is_mentioned(&self) -> bool {
        self.is_mentioned
    }
}

impl<'a> Shown<'a> {
    /// Of a wide table, the columns that the question mentions, and then the first ones.
    fn of(table: &'a Table, question: &BTreeSet<String>) -> Self {
        let mut columns: Vec<_> = table.columns.iter().enumerate().collect();
        columns.sort_by_cached_key(|(_, column)| !mentions(question, &column.name));
        columns.truncate(MAX_COLUMNS);
        columns.sort_by_key(|&(index, _)| index);
        Self { table, columns: columns.into_iter().map(|(_, column)| column).collect() }
    }
}

/// Each word of the question counts once, so that a wide table does not win by its width.
fn relevance(table: &Table, question: &BTreeSet<String>) -> usize {
    let columns = table.columns.iter().map(|column| &*column.name).collect::<Vec<_>>().join(" ");
    let (lower, own) = (columns.to_lowercase(), stems(&columns));
    let in_columns = question.iter().filter(|&stem| own.contains(stem) || (stem.len() > 4 && lower.contains(stem)));
    let name = table.short_name();
    let is_named_in_full = stems(name).iter().all(|stem| question.contains(stem));
    in_columns.count() + usize::from(mentions(question, name)) * if is_named_in_full { NAME_WEIGHT } else { 1 }
}
