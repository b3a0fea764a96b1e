//! A query only reads, whichever role the URL names. Those that are refused would be harmless if they ran.

use super::{postgres::Scratch, *};

const EXTRAS: &str = r#"
    CREATE EXTENSION dblink; CREATE EXTENSION file_fdw; CREATE EXTENSION tablefunc; CREATE EXTENSION citext;
    CREATE SEQUENCE numbers;
    CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
    CREATE TABLE versions (line text);
    CREATE FOREIGN TABLE version_file () INHERITS (versions) SERVER files OPTIONS (filename 'PG_VERSION');
    CREATE FUNCTION peek(int) RETURNS text STABLE SECURITY DEFINER LANGUAGE sql AS $$SELECT pg_read_file('PG_VERSION')$$;
    CREATE FUNCTION "odd ""name"() RETURNS text LANGUAGE sql RETURN peek(1);
    CREATE FUNCTION preset(text DEFAULT peek(1)) RETURNS text LANGUAGE sql AS 'SELECT $1';
    CREATE FUNCTION run(q text) RETURNS text STABLE LANGUAGE plpgsql AS $$BEGIN EXECUTE q INTO q; RETURN q; END$$;
    CREATE FUNCTION rise() RETURNS text LANGUAGE plpgsql AS $$BEGIN RESET ROLE; RETURN current_user; END$$;
    CREATE FUNCTION step(text, int) RETURNS text LANGUAGE sql AS 'SELECT peek($2)';
    CREATE AGGREGATE gather(int) (SFUNC = step, STYPE = text);
    CREATE OPERATOR @@@ (RIGHTARG = int, FUNCTION = peek);
    CREATE DOMAIN checked AS int CHECK (peek(VALUE) <> '');
    CREATE VIEW inner_view AS SELECT peek(1); CREATE VIEW outer_view AS TABLE inner_view;
    CREATE FUNCTION doubled(n numeric) RETURNS numeric LANGUAGE plpgsql AS $$BEGIN RETURN n * 2; END$$;
    CREATE FUNCTION total() RETURNS numeric SECURITY DEFINER SET search_path = public LANGUAGE sql
        RETURN (SELECT sum(doubled(total)) FROM orders);
    CREATE VIEW totals AS SELECT total()"#;

const REFUSED: &[&str] = &[
    "SELECT pg_read_file('PG_VERSION')",
    "SELECT \"pg_catalog\".\"pg_ls_dir\" ('.')",
    "SELECT PG_STAT_FILE /* */ ('PG_VERSION')",
    "SELECT ('PG_VERSION'::text).pg_read_file",
    "SELECT TREAT('PG_VERSION' AS pg_read_file)",
    "SELECT U&\"pg\\005fread_file\"('PG_VERSION')",
    "SELECT pg_cancel_backend(0), pg_terminate_backend(0)",
    "SELECT set_config('role', 'none', true)",
    "SELECT query_to_xml('SELECT 1', true, true, '')",
    "SELECT table_to_xml('outer' || '_view', true, true, '')",
    "SELECT ts_stat('SELECT ''a''::tsvector')",
    "SELECT * FROM crosstab('SELECT 1, 2, 3') AS t(a int, b int)",
    "SELECT dblink_exec('no_such_connection', 'SELECT 1')",
    "SELECT lo_create(0)",
    "SELECT lo_import('PG_VERSION')",
    "SELECT pg_try_advisory_xact_lock(1)",
    "SELECT pg_notify('nobody', '')",
    "SELECT pg_logical_emit_message(false, 'nobody', '')",
    "SELECT setval('numbers', 5)",
    "SELECT count(*) FROM pg_authid",
    "SELECT count(*) FROM pg_hba_file_rules",
    "SELECT * FROM versions",
    "SELECT * FROM outer_view",
    "SELECT \"odd \"\"name\"()",
    "SELECT preset()",
    "SELECT run('SELECT 1')",
    "SELECT rise()",
    "SELECT gather(1)",
    "SELECT @@@ 1",
    "SELECT 1::checked",
    "EXPLAIN ANALYZE CREATE TABLE copied AS SELECT 1",
    "EXPLAIN (ANALYZE) UPDATE pg_settings SET setting = 'x' WHERE name = 'application_name'",
];

#[tokio::test]
async fn no_route_leads_to_files_signals_locks_or_writes() {
    let database = Scratch::new(&format!("{SHOP} {EXTRAS}")).await;
    for url in [&database.url, &database.url_of_role("").await] {
        let client = Client::new(url, LIMITS).await;
        for query in REFUSED {
            client.assert_fails(query, "read-only").await;
        }
        for (query, row) in [
            ("SELECT * FROM totals", "[25.0]"),
            (
                "SELECT 'peek' AS run, random() < 2, 'A'::citext = 'a', length(gen_random_uuid()::text)",
                r#"["peek",true,true,36]"#,
            ),
            ("SELECT pg_table_size('orders') > 0, count(*) FROM orders TABLESAMPLE system (100) -- all", "[true,2]"),
            ("SELECT count(*) FROM information_schema.columns WHERE table_name = 'orders'", "[3]"),
            ("SELECT rolsuper FROM pg_roles WHERE rolname = current_user", "[false]"),
        ] {
            assert_eq!(client.row(query).await, row);
        }
        client.query("EXPLAIN ANALYZE SELECT * FROM orders").await.unwrap();
    }
    database.remove().await;
}

#[tokio::test]
async fn a_role_that_cannot_lay_down_its_powers_is_refused_with_the_statements_for_a_safe_one() {
    for power in ["IN ROLE pg_read_server_files", "IN ROLE pg_signal_backend", "REPLICATION"] {
        let database = Scratch::new(SHOP).await;
        let error = start_error(&database.url_of_role(power).await).await;
        assert!(error.contains("\nCREATE ROLE cogwheel_reader") && error.contains("\nGRANT SELECT"), "{error}");
        database.remove().await;
    }
}

#[tokio::test]
async fn a_superuser_is_told_of_row_level_security_and_not_shown_an_empty_table() {
    let database = Scratch::new(&format!("{SHOP} ALTER TABLE orders ENABLE ROW LEVEL SECURITY")).await;
    Client::new(&database.url, LIMITS).await.assert_fails("SELECT * FROM orders", "row-level security").await;
    database.remove().await;
}
