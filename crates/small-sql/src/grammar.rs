//! A grammar, in llguidance's Lark, of the queries that use only real tables, columns and functions.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::excerpt::Excerpt;
use crate::prompt::OPENING;
use crate::schema::Dialect;

const LEVEL: &str = include_str!("query.lark");

const SHARED: &str = r#"
table: TABLE (S ("AS" S)? ALIAS)?
column: (QUALIFIER ".")? COLUMN
literal: NUMBER | TEXT | "NULL" | "TRUE" | "FALSE" | "CURRENT_DATE"
limit: S "LIMIT" S /[1-9][0-9]{0,3}/
not: "NOT" S
comma: "," S?
S: /[ \n]{1,9}/
ALIAS: /[a-z]{1,3}[0-9]?|[A-Z][0-9]?/ & ~/as|on|or|and|not|in|is|by|to|do|end|all|any|asc|for|set|add/
LABEL: /[a-zA-Z][a-zA-Z0-9_]{0,39}/ & ~/(?i:select|distinct|from|where|group|having|order|limit|case|not|null)/
NUMBER: /[0-9]{1,12}(\.[0-9]{1,6})?/
TEXT: /'([^'\n`]|''){0,80}'/
COMPARISON: "=" | "<>" | "!=" | "<" | "<=" | ">" | ">="
OPERATOR: "+" | "-" | "*" | "/" | "||"
"#;

const POSTGRES: &str = r#"special@: "EXTRACT" "(" /YEAR|QUARTER|MONTH|WEEK|DAY|DOW|HOUR|EPOCH/ S "FROM" S value@ ")"
    | "INTERVAL" S TEXT | "NOW" "(" ")"
"#;
const POSTGRES_WORDS: &str = r#"LIKE: "LIKE" | "ILIKE"
TYPE: /INTEGER|FLOAT|REAL|NUMERIC|DECIMAL|TEXT|DATE/
"#;
const SQLITE: &str = "special@: \"CURRENT_TIMESTAMP\"\n";
const SQLITE_WORDS: &str = "LIKE: \"LIKE\"\nTYPE: /INTEGER|FLOAT|REAL|TEXT/\n";

pub(crate) const AGGREGATES: [&str; 5] = ["COUNT", "SUM", "AVG", "MIN", "MAX"];
const FUNCTIONS: [&str; 8] = ["ROUND", "ABS", "LOWER", "UPPER", "LENGTH", "SUBSTR", "COALESCE", "NULLIF"];
const POSTGRES_FUNCTIONS: [&str; 4] = ["DATE", "DATE_TRUNC", "TO_CHAR", "AGE"];
const SQLITE_FUNCTIONS: [&str; 5] = ["DATE", "date", "STRFTIME", "strftime", "julianday"];

/// A query that the database refused.
pub struct Failure {
    pub query: String,
    pub error: String,
}

impl Failure {
    /// Later lines of an error are hints, which name what is right.
    fn blames(&self, name: &str) -> bool {
        let has = |text: &str| {
            let mut words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
            words.any(|word| word.eq_ignore_ascii_case(name))
        };
        has(&self.query) && self.error.lines().next().is_some_and(has)
    }
}

impl Excerpt<'_> {
    /// Of a whole reply. A model that is only shown an error writes the same query again, so
    /// the functions and columns that an error blames are left out.
    pub fn grammar(&self, failures: &[Failure]) -> String {
        let (special, words, functions) = match self.dialect {
            Dialect::Postgres => (POSTGRES, POSTGRES_WORDS, &POSTGRES_FUNCTIONS[..]),
            Dialect::Sqlite => (SQLITE, SQLITE_WORDS, &SQLITE_FUNCTIONS[..]),
        };
        let mut grammar = format!("start: {} select0 S? (\";\" | \"```\")\n", Value::from(OPENING));
        // Offered one that it does not need, the model loses its way in it.
        let levels = if self.question.may_need_a_subquery() { 2 } else { 1 };
        for depth in 0..levels {
            let inner = if depth + 1 < levels { format!("select{}", depth + 1) } else { "NUMBER".into() };
            grammar += &format!("{LEVEL}{special}subquery@: {inner}\n").replace('@', &depth.to_string());
        }
        let unblamed = |names: Vec<&str>| {
            let kept = names.iter().copied().filter(|name| !failures.iter().any(|failure| failure.blames(name)));
            Some(choice(kept)).filter(|kept| !kept.is_empty()).unwrap_or_else(|| choice(names))
        };
        let columns = self.shown.iter().flat_map(|shown| &shown.columns).map(|column| &*column.name);
        // Where there is a column `date`, the model would wrap another column in the function of that name.
        let mut functions = [&FUNCTIONS, functions].concat();
        functions.retain(|function| !columns.clone().any(|column| column == *function));
        format!(
            "{grammar}{SHARED}{words}AGGREGATE: {}\nFUNCTION: {}\nTABLE: {}\nQUALIFIER: ALIAS | {}\nCOLUMN: {}\n",
            unblamed(AGGREGATES.into()),
            unblamed(functions),
            choice(self.shown.iter().map(|shown| &*shown.table.name)),
            choice(self.shown.iter().map(|shown| shown.table.short_name())),
            unblamed(columns.collect()),
        )
    }
}

fn choice<'a>(names: impl IntoIterator<Item = &'a str>) -> String {
    let names: BTreeSet<_> = names.into_iter().map(|name| Value::from(name).to_string()).collect();
    Vec::from_iter(names).join(" | ")
}
