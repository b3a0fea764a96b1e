-- As on Postgres, where the columns are explained.
create table waits (
    serial     integer primary key autoincrement,
    run_id     blob not null,
    number     integer not null,
    root_run   blob not null,
    thread_id  integer not null,
    created_at integer not null,
    deadline   integer not null,
    settled_by blob,
    namespace  text not null,
    kind       text not null check (kind in ('owner', 'admin', 'agent')),
    request    blob not null,
    farewell   blob,
    unique (run_id, number)
) strict;
create index waits_by_thread on waits (thread_id);
create index approvals_by_root on waits (root_run) where settled_by is null and kind <> 'agent';
create index approvals_by_namespace on waits (namespace, serial) where settled_by is null and kind <> 'agent';

create table outbox (
    id        integer primary key autoincrement,
    run_id    blob not null,
    due_at    integer not null default 0,
    attempt   integer not null default 0,
    namespace text not null,
    post      blob not null
) strict;
create index outbox_by_due on outbox (due_at);

create table test_reports (
    serial     integer primary key autoincrement,
    id         blob not null unique,
    created_at integer not null,
    namespace  text not null,
    identity   text not null,
    end_user   text not null,
    report     blob not null
) strict;
create index test_reports_by_namespace on test_reports (namespace, serial);

alter table runs add column epilogue blob;

create trigger run_ended after update of ended_at on runs when old.epilogue is not null and old.ended_at is null
begin
    insert into outbox (run_id, namespace, post) values (old.id, old.namespace, old.epilogue);
end;

create trigger run_deleted after delete on runs
begin
    insert into outbox (run_id, namespace, post)
    select old.id, old.namespace, old.epilogue where old.epilogue is not null and old.ended_at is null;
    delete from waits where run_id = old.id;
end;

create trigger wait_abandoned after delete on waits when old.farewell is not null and old.settled_by is null
begin
    insert into outbox (run_id, namespace, post) values (old.run_id, old.namespace, old.farewell);
end;
