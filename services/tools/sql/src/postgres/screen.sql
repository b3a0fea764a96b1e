-- What the text $1 may name, and that is not known to be harmless: its fault, or else more SQL that it would run.
-- Objects from 16384 on are the database's own or an extension's. `kind` says how the name must stand in the text.
WITH relations AS (
    SELECT c.oid, c.relname, c.relkind, n.nspname ~ '^pg_|^information_schema$' AS is_system
    FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
    WHERE strpos($1, lower(c.relname::text COLLATE "C")) > 0 AND c.relkind NOT IN ('i', 'I', 'c')
)
SELECT p.proname::text AS name, CASE p.provolatile WHEN 'v' THEN 'volatile' ELSE 'function' END AS kind,
       CASE WHEN p.prokind = 'a' OR l.lanname IN ('sql', 'plpgsql') THEN NULL
            WHEN l.lanname NOT IN ('c', 'internal') THEN 'is written in a language that cannot be checked'
            ELSE 'may do more than read' END AS fault,
       CASE WHEN p.prokind = 'a' THEN
                (SELECT string_agg(f.proname || '()', ' ') FROM pg_aggregate a JOIN pg_proc f ON f.oid IN
                     (a.aggtransfn, a.aggfinalfn, a.aggcombinefn, a.aggmtransfn, a.aggminvtransfn, a.aggmfinalfn)
                 WHERE a.aggfnoid = p.oid)
            WHEN l.lanname IN ('sql', 'plpgsql') THEN
                concat_ws(' ', pg_get_expr(p.proargdefaults, 0),
                          coalesce(nullif(p.prosrc, ''), replace(pg_get_functiondef(p.oid), ' SET search_path ', ' ')),
                          (SELECT string_agg('set_config()', ' ') FROM unnest(p.proconfig) setting
                           WHERE setting ~* '^(role|session_authorization|transaction_read_only)='))
       END AS body
FROM pg_proc p JOIN pg_language l ON l.oid = p.prolang
WHERE strpos($1, lower(p.proname::text COLLATE "C")) > 0
  -- No query can call these.
  AND p.prorettype NOT IN ('trigger'::regtype, 'event_trigger'::regtype) AND 'internal'::regtype <> ALL (p.proargtypes::oid[])
  AND CASE WHEN p.prokind = 'a' THEN p.oid >= 16384
           WHEN l.lanname NOT IN ('c', 'internal') THEN true
           -- Of compiled functions, only a volatile one may have effects. These few have none.
           WHEN p.provolatile = 'v' THEN p.proname !~ ('^(random|random_normal|array_sample|array_shuffle|clock_timestamp'
               || '|timeofday|gen_random_(uuid|bytes)|uuidv[47]|uuid_generate_v(1|1mc|4)|pg_sleep|current_query'
               || '|pg_(database|tablespace|table|indexes|relation|total_relation)_size|pg_is_in_recovery'
               || '|pg_partition_(tree|ancestors)|pg_sequence_last_value|pg_lock_status|pg_blocking_pids'
               || '|pg_stat_statements(_info)?)$')
           -- These are not volatile, but run SQL that they are given as a value, or read files.
           ELSE p.proname ~ '_to_xml|^(crosstab|connectby|xpath_table|xslt_process|ts_stat|ts_rewrite|dblink)'
                OR p.prosrc ~ '^(crosstab|connectby|dblink|pg_read_|pg_ls_)' END
UNION ALL
SELECT relname::text, 'word',
       CASE WHEN is_system THEN 'is for administrators' END,
       CASE WHEN relkind = 'v' AND NOT is_system THEN pg_get_viewdef(oid) END
FROM relations WHERE CASE WHEN is_system THEN NOT has_any_column_privilege('public', oid, 'SELECT') ELSE relkind = 'v' END
UNION ALL
SELECT r.relname::text, 'word', 'reads a file or a program of the server', NULL
FROM relations r JOIN pg_foreign_table f ON f.ftrelid = r.oid
WHERE EXISTS (SELECT FROM unnest(f.ftoptions) option WHERE option ~ '^(filename|program)=')
UNION ALL
SELECT r.relname::text, 'word', NULL, child.relname::text
FROM relations r JOIN pg_inherits i ON i.inhparent = r.oid JOIN pg_class child ON child.oid = i.inhrelid
WHERE child.relkind = 'f' OR child.relhassubclass
UNION ALL
SELECT r.relname::text, 'word', NULL, pg_get_expr(p.polqual, p.polrelid)
FROM relations r JOIN pg_policy p ON p.polrelid = r.oid WHERE p.polcmd IN ('r', '*') AND row_security_active(r.oid)
UNION ALL
SELECT t.typname::text, 'word', NULL,
       concat_ws(' ', format_type(t.typbasetype, NULL),
                 (SELECT string_agg(pg_get_constraintdef(k.oid), ' ') FROM pg_constraint k WHERE k.contypid = t.oid))
FROM pg_type t WHERE t.typtype = 'd' AND t.oid >= 16384 AND strpos($1, lower(t.typname::text COLLATE "C")) > 0
UNION ALL
SELECT o.oprname::text, 'symbol', NULL, f.proname || '()'
FROM pg_operator o JOIN pg_proc f ON f.oid = o.oprcode JOIN pg_language l ON l.oid = f.prolang
WHERE o.oid >= 16384 AND strpos($1, o.oprname::text) > 0 AND (f.provolatile = 'v' OR l.lanname NOT IN ('c', 'internal'))
UNION ALL
-- An implicit cast needs no mention.
SELECT CASE k.castcontext WHEN 'i' THEN '' ELSE mention END, 'symbol', NULL, f.proname || '()'
FROM pg_cast k JOIN pg_proc f ON f.oid = k.castfunc JOIN pg_language l ON l.oid = f.prolang,
     unnest(ARRAY['::', 'cast']) mention
WHERE k.oid >= 16384 AND (f.provolatile = 'v' OR l.lanname NOT IN ('c', 'internal'))
