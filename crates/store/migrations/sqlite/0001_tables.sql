-- The same tables as on Postgres, where the columns are explained.
create table threads (
    id              integer primary key autoincrement,
    namespace       text not null,
    identity        text not null,
    end_user        text not null,
    name            text not null,
    agent           text not null,
    position        integer not null default 0,
    epoch           integer not null default 0,
    journal_version integer not null default 0,
    active_run      blob,
    cancelling      integer not null default false,
    queued          integer not null default 0,
    started_through integer not null default 0,
    cleared_through integer not null default 0,
    clears          integer not null default 0,
    updated_at      integer not null,
    unique (namespace, identity, end_user, name)
) strict;
create index threads_by_owner on threads (namespace, identity, end_user, id);

create table journal (
    thread_id integer not null,
    position  integer not null,
    entry     blob not null,
    primary key (thread_id, position)
) strict;

create table snapshots (
    thread_id integer primary key,
    position  integer not null,
    entry     blob not null
) strict;

create table runs (
    serial          integer primary key autoincrement,
    id              blob not null unique,
    thread_id       integer not null,
    first_position  integer,
    last_position   integer,
    created_at      integer not null,
    ended_at        integer,
    status          text not null check (status in ('queued', 'running', 'done', 'failed', 'cancelled')),
    namespace       text not null,
    identity        text not null,
    end_user        text not null,
    agent           text not null,
    idempotency_key text,
    request_digest  blob,
    trace_context   text,
    message         blob
) strict;
create index runs_by_thread on runs (thread_id, serial);
create index runs_by_owner on runs (namespace, identity, end_user, serial);
create index runs_by_namespace on runs (namespace, serial);
create unique index runs_by_key on runs (namespace, identity, end_user, idempotency_key) where idempotency_key is not null;

create table work (
    thread_id integer primary key,
    owner     blob,
    wake_at   integer not null
) strict;

create table inbox (
    id        integer primary key autoincrement,
    thread_id integer not null,
    signal    blob not null
) strict;
create index inbox_by_thread on inbox (thread_id, id);

create table calls (
    run_id    blob not null,
    number    integer not null,
    attempt   integer not null,
    thread_id integer not null,
    proxy     blob,
    closed    integer not null,
    due_at    integer not null,
    primary key (run_id, number)
) strict;

create table replicas (
    id         blob primary key,
    kind       text not null check (kind in ('runtime', 'proxy')),
    address    text not null,
    version    text not null,
    expires_at integer not null
) strict;

create table catalogue (revision integer not null) strict;
insert into catalogue values (0);

create table resources (
    namespace text not null,
    kind      text not null,
    name      text not null,
    manager   text not null,
    revision  integer not null,
    sealed    blob not null,
    observed  blob,
    primary key (namespace, kind, name)
) strict;
