-- One row a column. Tables on the search path come first, since they are the likeliest to be asked about.
SELECT c.oid::regclass::text AS "table",
       c.relkind IN ('v', 'm') AS is_view,
       left(obj_description(c.oid, 'pg_class'), 500) AS table_comment,
       quote_ident(a.attname) AS "column",
       -- A model cannot guess an enum's labels.
       format_type(a.atttypid, a.atttypmod) || coalesce(
           (SELECT ' (' || string_agg(quote_literal(e.enumlabel), ' | ' ORDER BY e.enumsortorder) || ')'
            FROM pg_enum e WHERE e.enumtypid = a.atttypid HAVING count(*) <= 20), '') AS "type",
       NOT a.attnotnull AS nullable,
       EXISTS (SELECT FROM pg_constraint k
               WHERE k.conrelid = c.oid AND k.contype = 'p' AND a.attnum = ANY (k.conkey)) AS primary_key,
       (SELECT k.confrelid::regclass::text || '.' || quote_ident(target.attname)
        FROM pg_constraint k
        JOIN pg_attribute target
          ON target.attrelid = k.confrelid AND target.attnum = k.confkey[array_position(k.conkey, a.attnum)]
        WHERE k.conrelid = c.oid AND k.contype = 'f' AND k.conparentid = 0
        ORDER BY k.oid LIMIT 1) AS "references",
       left(col_description(c.oid, a.attnum), 500) AS column_comment
FROM pg_class c
JOIN pg_namespace n ON n.oid = c.relnamespace
JOIN pg_attribute a ON a.attrelid = c.oid AND a.attnum > 0 AND NOT a.attisdropped
WHERE c.relkind IN ('r', 'p', 'v', 'm', 'f') AND NOT c.relispartition
  AND n.nspname !~ '^pg_' AND n.nspname <> 'information_schema'
  AND has_schema_privilege(n.oid, 'USAGE') AND has_column_privilege(c.oid, a.attnum, 'SELECT')
ORDER BY pg_table_is_visible(c.oid) DESC, n.nspname, c.relname, a.attnum
LIMIT $1
