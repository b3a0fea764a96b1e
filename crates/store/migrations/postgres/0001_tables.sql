-- Times are milliseconds since 1970 on the database's clock, so replicas' clocks need not agree.
create function cogwheel.now_ms() returns bigint language sql stable
return (extract(epoch from statement_timestamp()) * 1000)::bigint;

-- Whoever changes anything of a thread locks this row first. No column that changes is indexed, so updates stay in
-- their page.
create table cogwheel.threads (
    id              bigint generated always as identity primary key,
    namespace       text collate "C" not null,
    identity        text collate "C" not null,
    end_user        text collate "C" not null,
    name            text collate "C" not null,
    agent           text not null,
    position        bigint not null default 0,  -- of the latest journal entry
    epoch           bigint not null default 0,  -- the fence: it rises with each claim, release and clear
    journal_version bigint not null default 0,  -- the lowest that can read this thread
    active_run      uuid,
    cancelling      boolean not null default false,
    queued          bigint not null default 0,
    started_through bigint not null default 0,  -- no run up to this serial is queued
    cleared_through bigint not null default 0,  -- runs up to this serial have been erased
    clears          bigint not null default 0,
    updated_at      bigint not null,
    unique (namespace, identity, end_user, name)
) with (fillfactor = 80);
create index threads_by_owner on cogwheel.threads (namespace, identity, end_user, id);

create table cogwheel.journal (
    thread_id bigint not null,
    position  bigint not null,
    entry     bytea not null,
    primary key (thread_id, position)
);

create table cogwheel.snapshots (
    thread_id bigint primary key,
    position  bigint not null,
    entry     bytea not null
);

create table cogwheel.runs (
    id              uuid primary key,
    serial          bigint generated always as identity,
    thread_id       bigint not null,
    first_position  bigint,
    last_position   bigint,
    created_at      bigint not null,
    ended_at        bigint,
    status          text not null check (status in ('queued', 'running', 'done', 'failed', 'cancelled')),
    namespace       text collate "C" not null,
    identity        text collate "C" not null,
    end_user        text collate "C" not null,
    agent           text not null,
    idempotency_key text collate "C",
    request_digest  bytea,
    trace_context   text,
    message         bytea  -- until the run starts, and the journal has it
) with (fillfactor = 90);
create index runs_by_thread on cogwheel.runs (thread_id, serial);
create index runs_by_owner on cogwheel.runs (namespace, identity, end_user, serial);
create index runs_by_namespace on cogwheel.runs (namespace, serial);
create unique index runs_by_key on cogwheel.runs (namespace, identity, end_user, idempotency_key)
    where idempotency_key is not null;

-- The next three hold only what is in flight. They churn, so they are vacuumed by count, not by share.
create table cogwheel.work (
    thread_id bigint primary key,
    owner     uuid,
    wake_at   bigint not null
) with (fillfactor = 70, autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);

create table cogwheel.inbox (
    thread_id bigint not null,
    id        bigint generated always as identity,
    signal    bytea not null,
    primary key (thread_id, id)
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);

-- A call is open with no proxy, and started with one. Its row goes when its result arrives.
create table cogwheel.calls (
    run_id    uuid not null,
    number    bigint not null,
    attempt   bigint not null,
    thread_id bigint not null,
    proxy     uuid,
    closed    boolean not null,  -- it can no longer be granted
    due_at    bigint not null,   -- when it may be given up or, if closed, forgotten
    primary key (run_id, number)
) with (fillfactor = 70, autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);

create table cogwheel.replicas (
    id         uuid primary key,
    kind       text not null check (kind in ('runtime', 'proxy')),
    address    text not null,
    version    text not null,
    expires_at bigint not null
) with (fillfactor = 50);

create table cogwheel.catalogue (revision bigint not null);
insert into cogwheel.catalogue values (0);

create table cogwheel.resources (
    namespace text collate "C" not null,
    kind      text collate "C" not null,
    name      text collate "C" not null,
    manager   text not null,
    revision  bigint not null,
    sealed    bytea not null,
    observed  bytea,
    primary key (namespace, kind, name)
);
