//! Each query here is of a kind that the built-in model writes.

use serde_json::json;

use crate::{Column, Dialect, Excerpt, Failure, Schema, Table, follows_up};

fn table(name: &str, columns: &str) -> Table {
    let column = |text: &str| {
        let mut words = text.split(' ').map(str::to_owned);
        Column { name: words.next().unwrap(), type_name: words.next().unwrap(), references: words.next() }
    };
    Table { name: name.into(), columns: columns.split(", ").map(column).collect() }
}

/// Only `loans.reader` has a declared key.
fn library(dialect: Dialect) -> Schema {
    let tables = [
        table("authors", "id integer, name text, country text"),
        table("books", "id integer, title text, genre text, pages integer, year integer"),
        table("wrote", "author_id integer, book_id integer"),
        table("members", "card integer, \"Nick\" text"),
        table("loans", "reader integer members.card, book_id integer, due date"),
    ];
    Schema::new(dialect, tables)
}

#[track_caller]
fn check(question: &str, written: &str, expected: &str) {
    assert_eq!(Excerpt::new(&library(Dialect::Postgres), question).mend(written).as_deref(), Some(expected));
}

#[test]
fn conditions_stay_only_if_the_question_gives_their_values() {
    let count = |question, written: &str, expected: &str| {
        let query = |condition| format!("SELECT COUNT(*) FROM books {condition}");
        check(question, &query(written), query(expected).trim_end());
    };
    count("How many books?", "WHERE genre = 'crime' AND year BETWEEN 2022 AND 2023 AND pages > 0", "");
    count("How many books?", "WHERE genre = 'book' OR genre = 'novel'", "");
    count(
        "Crime books of 2020?",
        "WHERE genre = 'crime' AND pages > 9 AND year = 2020",
        "WHERE genre ILIKE 'crime' AND year = 2020",
    );
    count("Books over ten pages?", "WHERE pages > 10", "WHERE pages > 10");
    count("Books over a thousand pages?", "WHERE pages > 1000 AND year > 1900", "WHERE pages > 1000");
    count("Books over 1,500 pages?", "WHERE pages > 1500 AND genre IS NOT NULL", "WHERE pages > 1500");
    count("Books without pages?", "WHERE pages = 0", "WHERE pages = 0");
    count("有多少本小说", "WHERE genre = '小说'", "WHERE genre ILIKE '小说'");
    check(
        "List French authors",
        "SELECT name FROM authors WHERE country = 'France' AND name = 'Blue'",
        "SELECT name FROM authors WHERE country ILIKE 'France'",
    );
    let (march, lately) = ("due >= '2025-03-01' AND due < '2026-01-01'", "due > CURRENT_DATE - INTERVAL '7 days'");
    let loans = |condition| format!("SELECT * FROM loans WHERE {condition}");
    check("Due from March 2025", &loans(march), &loans(march));
    check("Due in the last week", &loans(lately), &loans(lately));
    check("All loans", &loans(&format!("{march} AND {lately}")), "SELECT * FROM loans");

    let schema = library(Dialect::Sqlite);
    let excerpt = Excerpt::new(&schema, "Which books?").with_instructions("Show only crime.");
    let mended = excerpt.mend("SELECT title FROM books WHERE genre = 'crime'").unwrap();
    assert_eq!(mended, "SELECT title FROM books WHERE genre = 'crime' COLLATE NOCASE");
}

#[test]
fn a_limit_stays_only_if_the_question_asks_for_it() {
    let sorted = "SELECT title FROM books ORDER BY pages";
    for (question, written, expected) in [
        ("The shortest book?", " LIMIT 1", " LIMIT 1"),
        ("The three shortest books?", " LIMIT 3", " LIMIT 3"),
        ("Books from shortest to longest", " LIMIT 1", ""),
        ("List the books", " LIMIT 10", ""),
    ] {
        check(question, &format!("{sorted}{written}"), &format!("{sorted}{expected}"));
    }
}

#[test]
fn joins_follow_declared_keys_and_keys_of_the_same_name() {
    check(
        "Who wrote what?",
        "SELECT a.name, b.title FROM authors AS a JOIN books b ON a.id = b.id",
        "SELECT a.name, b.title FROM authors a JOIN wrote ON a.id = wrote.author_id JOIN books b ON wrote.book_id = b.id",
    );
    check(
        "Who must return when?",
        "SELECT l.\"Nick\", due FROM loans l",
        "SELECT members.\"Nick\", l.due FROM loans l JOIN members ON l.reader = members.card",
    );
    check("The genres?", "SELECT genre FROM authors", "SELECT genre FROM books");
    check("The genres?", "SELECT genre FROM books JOIN loans ON id = book_id", "SELECT genre FROM books");
    check(
        "Books never lent",
        "SELECT b.book_id, title FROM books b WHERE NOT EXISTS (SELECT 1 FROM loans l WHERE l.book_id = b.id)",
        "SELECT id, title FROM books b WHERE NOT EXISTS (SELECT 1 FROM loans l WHERE book_id = b.id)",
    );
}

#[test]
fn groups_are_completed_or_dropped() {
    check(
        "Genres with more than 5 books",
        "SELECT genre, COUNT(*) AS n FROM books GROUP BY 1 HAVING n > 5 ORDER BY unheard_of DESC",
        "SELECT genre, COUNT(*) AS n FROM books GROUP BY genre HAVING (COUNT(*)) > 5 ORDER BY n DESC NULLS LAST",
    );
    let total = "SELECT (SELECT COUNT(*) FROM loans) FROM books";
    check("The share of loans", total, &format!("{total} LIMIT 1"));
    let by_genre = "SELECT genre, SUM(pages) FROM books GROUP BY genre";
    check("Pages per genre", "SELECT genre, SUM(pages) FROM books", by_genre);
    check("Pages per genre", "SELECT SUM(pages) FROM books GROUP BY genre", by_genre);
    check(
        "All pages",
        "SELECT SUM(pages) FROM books GROUP BY pages ORDER BY year LIMIT 1",
        "SELECT SUM(pages) FROM books",
    );
}

#[test]
fn division_is_exact_and_a_number_is_not_taken_for_a_date() {
    check(
        "Pages a year",
        "SELECT pages / EXTRACT(YEAR FROM year) FROM books",
        "SELECT pages * 1.0 / NULLIF(year, 0) FROM books",
    );
}

#[test]
fn a_wider_query_tries_other_columns_unless_the_question_names_one() {
    let (schema, query) = (library(Dialect::Sqlite), "SELECT pages FROM books WHERE genre = 'Emma' COLLATE NOCASE");
    let wider = "SELECT pages FROM books WHERE (title = 'Emma' COLLATE NOCASE OR genre = 'Emma' COLLATE NOCASE)";
    assert_eq!(Excerpt::new(&schema, "How long is Emma?").widen(query).unwrap(), wider);
    assert_eq!(Excerpt::new(&schema, "How long is the genre Emma?").widen(query), None);
}

#[test]
fn what_reads_nothing_or_is_no_query_is_refused() {
    let schema = library(Dialect::Postgres);
    let (excerpt, deep) = (Excerpt::new(&schema, "é"), format!("SELECT {}id FROM books", "(".repeat(3000)));
    for query in ["SELECT 4 AS rooms FROM books", "SELECT 'Emma' FROM books", "SELECT id FROM ships", "", &deep] {
        assert_eq!(excerpt.mend(query), None, "{query:.50}");
    }
    let whole =
        "SELECT DISTINCT a.name, 'é' || a.id AS x FROM authors a LEFT JOIN wrote w ON a.id = w.author_id ORDER BY x";
    for (cut, _) in whole.char_indices() {
        let _ = (excerpt.mend(&whole[..cut]), excerpt.mend(&whole[cut..]), excerpt.widen(&whole[..cut]));
    }
}

#[test]
fn of_a_huge_schema_the_model_sees_what_the_question_names() {
    let wide = (0..500).map(|index| format!("c{index} text")).collect::<Vec<_>>().join(", ");
    let others = (0..5000).map(|index| table(&format!("t{index}"), "id integer, a text, b text"));
    let wanted = table("invoices", &format!("{wide}, discount integer"));
    let schema = Schema::new(Dialect::Postgres, others.clone().take(900).chain([wanted]).chain(others));
    assert!(json!(schema).to_string().len() < 257 << 10);

    let excerpt = Excerpt::new(&schema, "What is the largest discount on an invoice?");
    let shown = excerpt.definitions();
    assert!(shown.len() < 2000 && shown.contains("discount integer);"), "{shown}");
    assert!(excerpt.is_mentioned() && !Excerpt::new(&schema, "Good morning").is_mentioned());
}

#[test]
fn the_grammar_has_the_dialects_functions_but_not_what_an_error_blames() {
    let grammar = |dialect, failures: &[Failure]| Excerpt::new(&library(dialect), "").grammar(failures);
    assert!(
        grammar(Dialect::Sqlite, &[]).contains("strftime") && !grammar(Dialect::Postgres, &[]).contains("strftime")
    );
    let failure =
        Failure { query: "SELECT AVG(title) FROM books".into(), error: "no function avg(text)\ntitle".into() };
    let narrowed = grammar(Dialect::Postgres, &[failure]);
    assert!(!narrowed.contains("\"AVG\"") && narrowed.contains("\"title\""));
}

#[test]
fn only_a_short_message_that_points_back_is_a_follow_up() {
    assert!(["And in France?", "What about 2024?", "Sort them by name"].into_iter().all(follows_up));
    assert!(!["How many books are there?", ""].into_iter().any(follows_up));
}
