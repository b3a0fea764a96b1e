-- A call that waits for a person or for another agent. A settled row stays, so that a repeat is known for one.
create table cogwheel.waits (
    run_id     uuid not null references cogwheel.runs on delete cascade,
    number     bigint not null,
    serial     bigint generated always as identity,
    root_run   uuid not null,  -- the run that a client started, which shows the approvals of its sub-agents
    thread_id  bigint not null,
    created_at bigint not null,
    deadline   bigint not null,
    settled_by uuid,
    namespace  text collate "C" not null,
    kind       text not null check (kind in ('owner', 'admin', 'agent')),
    request    bytea not null,
    farewell   bytea,          -- posted if the row goes unsettled
    primary key (run_id, number)
);
create index waits_by_thread on cogwheel.waits (thread_id);
create index approvals_by_root on cogwheel.waits (root_run) where settled_by is null and kind <> 'agent';
create index approvals_by_namespace on cogwheel.waits (namespace, serial) where settled_by is null and kind <> 'agent';

-- What must reach someone outside its thread. A row is written with its cause, and goes when it is done.
create table cogwheel.outbox (
    id        bigint generated always as identity primary key,
    run_id    uuid not null,
    due_at    bigint not null default 0,
    attempt   bigint not null default 0,  -- the fence: it rises with each claim
    namespace text collate "C" not null,
    post      bytea not null
) with (autovacuum_vacuum_scale_factor = 0, autovacuum_vacuum_threshold = 1000);
create index outbox_by_due on cogwheel.outbox (due_at);

create table cogwheel.test_reports (
    serial     bigint generated always as identity,
    id         uuid primary key,
    created_at bigint not null,
    namespace  text collate "C" not null,
    identity   text collate "C" not null,
    end_user   text collate "C" not null,
    report     bytea not null
);
create index test_reports_by_namespace on cogwheel.test_reports (namespace, serial);

-- Posted when the run ends. Triggers do that, because runs end in many ways, some of them in an older release's code.
alter table cogwheel.runs add column epilogue bytea;

create function cogwheel.post_epilogue() returns trigger language plpgsql as $$
begin
    insert into cogwheel.outbox (run_id, namespace, post) values (old.id, old.namespace, old.epilogue);
    return null;
end $$;
create trigger run_ended after update of ended_at or delete on cogwheel.runs for each row
when (old.epilogue is not null and old.ended_at is null) execute function cogwheel.post_epilogue();

create function cogwheel.post_farewell() returns trigger language plpgsql as $$
begin
    insert into cogwheel.outbox (run_id, namespace, post) values (old.run_id, old.namespace, old.farewell);
    return null;
end $$;
create trigger wait_abandoned after delete on cogwheel.waits for each row
when (old.farewell is not null and old.settled_by is null) execute function cogwheel.post_farewell();

create or replace function cogwheel.erase_contents(_thread bigint) returns void language plpgsql as $$
begin
    delete from cogwheel.journal where thread_id = _thread;
    delete from cogwheel.snapshots where thread_id = _thread;
    delete from cogwheel.inbox where thread_id = _thread;
    delete from cogwheel.calls where thread_id = _thread;
    delete from cogwheel.waits where thread_id = _thread;
    delete from cogwheel.work where thread_id = _thread;
end $$;

-- `accept`, with an epilogue. It marks the thread with the version that the message needs, not the claimant's own.
create function cogwheel.accept_2(
    _namespace text, _identity text, _end_user text, _name text, _run uuid, _agent text, _agent_is_assumed boolean,
    _message bytea, _key text, _digest bytea, _when_busy text, _max_queued bigint,
    _replica uuid, _journal_version bigint, _opening_thread bigint, _opening_after bigint, _opening bytea, _trace_context text,
    _needs_version bigint, _epilogue bytea,
    out outcome text, out epoch bigint, out run uuid, out agent text, out disturbed cogwheel.disturbed
) language plpgsql as $$
#variable_conflict use_column
declare
    t cogwheel.threads;
    earlier record;
    created boolean := false;
    claims boolean;
    starts boolean;
    new_serial bigint;
begin
    -- A key spans threads, so the thread's lock alone would let two requests with one key both pass.
    if _key is not null then
        perform pg_advisory_xact_lock(hashtextextended(concat_ws('/', _namespace, _identity, _end_user, _key), 0));
    end if;
    loop
        select * into t from cogwheel.threads
        where namespace = _namespace and identity = _identity and end_user = _end_user and name = _name for update;

        select id, request_digest into earlier from cogwheel.runs where id = _run;
        if not found and _key is not null then
            select id, request_digest into earlier from cogwheel.runs
            where namespace = _namespace and identity = _identity and end_user = _end_user and idempotency_key = _key;
        end if;
        if found then
            outcome := case when earlier.id = _run or earlier.request_digest = _digest then 'repeat' else 'key_reused' end;
            run := earlier.id;
            return;
        end if;
        exit when t.id is not null;

        if _agent_is_assumed and _agent <> 'default' then
            outcome := 'other_agent';
            agent := 'default';
            return;
        end if;
        insert into cogwheel.threads (namespace, identity, end_user, name, agent, updated_at)
        values (_namespace, _identity, _end_user, _name, _agent, cogwheel.now_ms())
        on conflict do nothing returning * into t;
        created := found;
        exit when created;
    end loop;

    if _agent_is_assumed and t.agent <> _agent then
        outcome := 'other_agent';
        agent := t.agent;
        return;
    elsif _when_busy = 'reject' and (t.active_run is not null or t.queued > 0) then
        outcome := 'busy';
        return;
    elsif _when_busy = 'enqueue' and t.queued >= _max_queued then
        outcome := 'queue_full';
        return;
    elsif _when_busy = 'interrupt' then
        update cogwheel.runs set status = 'cancelled', ended_at = cogwheel.now_ms()
        where thread_id = t.id and serial > t.started_through and status = 'queued';
        t.queued := 0;
        if t.active_run is not null then
            perform cogwheel.request_cancel(t);
        end if;
    end if;

    insert into cogwheel.work values (t.id, case when t.journal_version <= _journal_version then _replica end, cogwheel.now_ms())
    on conflict do nothing;
    claims := found and coalesce(t.journal_version <= _journal_version, false);
    starts := claims and _opening is not null and _opening_after = t.position
        and (created and _opening_thread is null or _opening_thread is not distinct from t.id);

    insert into cogwheel.runs (id, thread_id, namespace, identity, end_user, agent, idempotency_key, request_digest,
                               created_at, trace_context, epilogue, status, first_position, message)
    values (_run, t.id, _namespace, _identity, _end_user, _agent, _key, _digest, cogwheel.now_ms(), _trace_context, _epilogue,
            case when starts then 'running' else 'queued' end, case when starts then t.position + 1 end,
            case when not starts then _message end)
    returning serial into new_serial;

    if starts then
        insert into cogwheel.journal values (t.id, t.position + 1, _opening);
        update cogwheel.threads
        set agent = _agent, updated_at = cogwheel.now_ms(), epoch = t.epoch + 1, position = t.position + 1,
            journal_version = greatest(t.journal_version, _needs_version), active_run = _run, started_through = new_serial
        where id = t.id;
    else
        update cogwheel.threads
        set agent = _agent, updated_at = cogwheel.now_ms(), epoch = t.epoch + claims::int, queued = t.queued + 1,
            journal_version = greatest(t.journal_version, _needs_version)
        where id = t.id;
    end if;
    outcome := case when starts then 'started' when claims then 'claimed' else 'queued' end;
    epoch := t.epoch + 1;
    if claims then
        disturbed := (t.id, _replica, null::uuid, '{}'::bigint[]);
    else
        disturbed := cogwheel.disturbed(t, _when_busy = 'interrupt');
    end if;
end $$;

-- `append`, for the few commits that also touch waits or the outbox.
create function cogwheel.append_with_ties(
    _thread bigint, _epoch bigint, _after bigint, _entry bytea, _journal_version bigint, _starts uuid, _ends text,
    _release_for bigint, _grant_deadline bigint,
    _consumed bigint[], _answered bigint[], _closed bigint[], _opened bigint[], _attempts bigint[],
    _waits_ended bigint[], _numbers bigint[], _timeouts bigint[], _roots uuid[], _kinds text[], _requests bytea[],
    _farewells bytea[], _posts bytea[]
) returns text language plpgsql as $$
declare
    t cogwheel.threads;
    run uuid;
    outcome text;
begin
    select * into t from cogwheel.threads where id = _thread for update;
    run := coalesce(_starts, t.active_run);
    outcome := cogwheel.append(_thread, _epoch, _after, _entry, _journal_version, _starts, _ends, _release_for,
                               _grant_deadline, _consumed, _answered, _closed, _opened, _attempts);
    if outcome in ('fenced', 'run_gone') or t.position <> _after then
        return outcome;
    end if;
    insert into cogwheel.waits (run_id, thread_id, namespace, created_at, number, deadline, root_run, kind, request, farewell)
    select run, _thread, t.namespace, cogwheel.now_ms(), number, cogwheel.now_ms() + timeout, root, kind, request, farewell
    from unnest(_numbers, _timeouts, _roots, _kinds, _requests, _farewells) as w (number, timeout, root, kind, request, farewell);
    insert into cogwheel.outbox (run_id, namespace, post) select run, t.namespace, post from unnest(_posts) post;
    delete from cogwheel.waits where run_id = run and number = any(_waits_ended) and settled_by is null;
    return outcome;
end $$;

-- Nothing is returned unless the run is active.
create function cogwheel.tell(_run uuid, _signal bytea) returns setof cogwheel.disturbed language plpgsql as $$
declare
    t cogwheel.threads;
begin
    select * into t from cogwheel.threads where id = (select thread_id from cogwheel.runs where id = _run) for update;
    if t.active_run = _run then
        insert into cogwheel.inbox (thread_id, signal) values (t.id, _signal);
        perform cogwheel.wake(t.id);
        return next cogwheel.disturbed(t, false);
    end if;
end $$;

-- Nothing is returned if it is too late. A repeat succeeds again, and sends no second signal.
create function cogwheel.settle(_run uuid, _number bigint, _id uuid, _signal bytea)
returns setof cogwheel.disturbed language plpgsql as $$
declare
    t cogwheel.threads;
begin
    select * into t from cogwheel.threads where id = (select thread_id from cogwheel.runs where id = _run) for update;
    update cogwheel.waits set settled_by = _id, request = '', farewell = null
    where run_id = _run and number = _number and settled_by is null and deadline > cogwheel.now_ms() and not t.cancelling;
    if found then
        return query select * from cogwheel.tell(_run, _signal);
    elsif exists (select from cogwheel.waits where run_id = _run and number = _number and settled_by = _id) then
        return next cogwheel.disturbed(t, false);
    end if;
end $$;
