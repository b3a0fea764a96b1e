//! The words of a request, in the form that small models know best from their training.

use crate::excerpt::{Excerpt, Shown};

pub(crate) const OPENING: &str = "```sql\n";
const MAX_TYPE_BYTES: usize = 200;

impl Excerpt<'_> {
    pub fn definitions(&self) -> String {
        self.shown.iter().map(definition).collect::<Vec<_>>().join("\n")
    }

    pub fn task(&self, question: &str) -> String {
        format!("Write one {} query that answers: {question}", self.dialect.name())
    }
}

pub(crate) fn definition(Shown { table, columns }: &Shown<'_>) -> String {
    let columns = columns.iter().map(|column| {
        let target = column.references.as_ref().and_then(|target| target.rsplit_once('.'));
        let reference = target.map(|(table, column)| format!(" REFERENCES {table}({column})")).unwrap_or_default();
        format!("{} {}", column.name, short_type(&column.type_name)).trim_end().to_owned() + &reference
    });
    format!("CREATE TABLE {} ({});", table.name, columns.collect::<Vec<_>>().join(", ")).replace(char::is_control, " ")
}

/// Lengths and time zones cost tokens and change no query. An enum's labels do.
fn short_type(name: &str) -> &str {
    match name.split(['(', ' ']).next().unwrap_or_default() {
        _ if name.contains('\'') && name.len() <= MAX_TYPE_BYTES => name,
        "character" => "text",
        first => &first[..first.floor_char_boundary(MAX_TYPE_BYTES)],
    }
}

/// A query as the model would have written it.
pub fn as_reply(query: &str) -> String {
    format!("{OPENING}{};\n```", query.trim_end_matches(';'))
}

/// The query, if the reply is one.
pub fn query_in(reply: &str) -> Option<&str> {
    Some(reply.strip_prefix(OPENING)?.trim_end_matches(['`', ';', ' ', '\n']))
}
