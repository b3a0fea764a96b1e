-- As on Postgres.
create index work_by_wake on work (wake_at);
