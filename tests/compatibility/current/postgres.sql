SET statement_timeout = 0;
SET lock_timeout = 0;
SET idle_in_transaction_session_timeout = 0;
SET client_encoding = 'UTF8';
SET standard_conforming_strings = on;
SELECT pg_catalog.set_config('search_path', '', false);
SET check_function_bodies = false;
SET xmloption = content;
SET client_min_messages = warning;
SET row_security = off;
CREATE SCHEMA cogwheel;
CREATE TYPE cogwheel.disturbed AS (
	thread_id bigint,
	owner uuid,
	stop_run uuid,
	stop_numbers bigint[]
);
CREATE FUNCTION cogwheel.accept(_namespace text, _identity text, _end_user text, _name text, _run uuid, _agent text, _agent_is_assumed boolean, _message bytea, _key text, _digest bytea, _when_busy text, _max_queued bigint, _replica uuid, _journal_version bigint, _opening_thread bigint, _opening_after bigint, _opening bytea, _trace_context text, OUT outcome text, OUT epoch bigint, OUT run uuid, OUT agent text, OUT disturbed cogwheel.disturbed) RETURNS record
    LANGUAGE plpgsql
    AS $$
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
                               created_at, trace_context, status, first_position, message)
    values (_run, t.id, _namespace, _identity, _end_user, _agent, _key, _digest, cogwheel.now_ms(), _trace_context,
            case when starts then 'running' else 'queued' end, case when starts then t.position + 1 end,
            case when not starts then _message end)
    returning serial into new_serial;
    if starts then
        insert into cogwheel.journal values (t.id, t.position + 1, _opening);
        update cogwheel.threads
        set agent = _agent, updated_at = cogwheel.now_ms(), epoch = t.epoch + 1, position = t.position + 1,
            journal_version = _journal_version, active_run = _run, started_through = new_serial
        where id = t.id;
    else
        update cogwheel.threads
        set agent = _agent, updated_at = cogwheel.now_ms(), epoch = t.epoch + claims::int, queued = t.queued + 1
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
CREATE FUNCTION cogwheel.accept_2(_namespace text, _identity text, _end_user text, _name text, _run uuid, _agent text, _agent_is_assumed boolean, _message bytea, _key text, _digest bytea, _when_busy text, _max_queued bigint, _replica uuid, _journal_version bigint, _opening_thread bigint, _opening_after bigint, _opening bytea, _trace_context text, _needs_version bigint, _epilogue bytea, OUT outcome text, OUT epoch bigint, OUT run uuid, OUT agent text, OUT disturbed cogwheel.disturbed) RETURNS record
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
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
CREATE FUNCTION cogwheel.append(_thread bigint, _epoch bigint, _after bigint, _entry bytea, _journal_version bigint, _starts uuid, _ends text, _release_for bigint, _grant_deadline bigint, _consumed bigint[], _answered bigint[], _closed bigint[], _opened bigint[], _attempts bigint[]) RETURNS text
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
declare
    t cogwheel.threads;
    has_mail boolean;
    idle boolean;
begin
    select * into t from cogwheel.threads where id = _thread and epoch = _epoch for update;
    if not found then
        return 'fenced';
    elsif _entry is not null and t.position = _after + 1 then
        -- Only this epoch's holder can have written it: this is a repeat of a commit whose reply was lost.
        return 'mail';
    elsif t.position <> _after then
        return 'fenced';
    end if;
    if _starts is not null then
        update cogwheel.runs set status = 'running', first_position = _after + 1, message = null
        where id = _starts and status = 'queued' returning serial into t.started_through;
        if not found then
            return 'run_gone';
        end if;
        t.active_run := _starts;
        t.queued := t.queued - 1;
    end if;
    if _entry is not null then
        t.position := _after + 1;
        insert into cogwheel.journal values (_thread, t.position, _entry);
    end if;
    if _consumed <> '{}' then
        delete from cogwheel.inbox where thread_id = _thread and id = any(_consumed);
    end if;
    if _answered <> '{}' then
        delete from cogwheel.calls where run_id = t.active_run and number = any(_answered);
    end if;
    if _opened <> '{}' then
        insert into cogwheel.calls
        select t.active_run, number, attempt, _thread, null, t.cancelling, cogwheel.now_ms() + _grant_deadline
        from unnest(_opened, _attempts) as opened (number, attempt)
        on conflict (run_id, number) do update
        set attempt = excluded.attempt, proxy = null, closed = excluded.closed, due_at = excluded.due_at;
    end if;
    if _closed <> '{}' then
        -- One that a proxy has stays for a day, so that its late result finds its thread.
        update cogwheel.calls set closed = true, due_at = cogwheel.now_ms() + 86400000
        where run_id = t.active_run and number = any(_closed);
        delete from cogwheel.calls where run_id = t.active_run and number = any(_closed) and proxy is null;
    end if;
    if _ends is not null then
        update cogwheel.runs set status = _ends, last_position = t.position, ended_at = cogwheel.now_ms()
        where id = t.active_run;
        t.active_run := null;
        t.cancelling := false;
    end if;
    has_mail := t.cancelling or exists (select from cogwheel.inbox where thread_id = _thread);
    idle := not has_mail and t.active_run is null and t.queued = 0;
    if idle then
        delete from cogwheel.work where thread_id = _thread;
    elsif _release_for is not null then
        update cogwheel.work set owner = null, wake_at = cogwheel.now_ms() + case when has_mail then 0 else _release_for end
        where thread_id = _thread;
    end if;
    update cogwheel.threads
    set position = t.position, active_run = t.active_run, cancelling = t.cancelling, queued = t.queued,
        started_through = t.started_through, journal_version = greatest(t.journal_version, _journal_version),
        epoch = _epoch + (idle or _release_for is not null)::int, updated_at = cogwheel.now_ms()
    where id = _thread;
    return case when idle or _release_for is not null then 'released'
                when has_mail or t.active_run is null then 'mail' else 'kept' end;
end $$;
CREATE FUNCTION cogwheel.append_many(_threads bigint[], _epochs bigint[], _afters bigint[], _journal_versions bigint[], _call_places bigint[], _call_numbers bigint[], _call_attempts bigint[], _entries bytea[], _ends text[], _grant_deadline bigint) RETURNS bigint[]
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
declare
    now bigint := cogwheel.now_ms();
    held bigint[];
    held_runs uuid[];
    written bigint[];
    ended bigint[];
    ended_runs uuid[];
begin
    select array_agg(id), array_agg(active_run) into held, held_runs
    from generate_subscripts(_threads, 1) i, lateral (
        select id, active_run from cogwheel.threads
        where id = _threads[i] and epoch = _epochs[i] and position = _afters[i] and active_run is not null
          and not cancelling and (_ends[i] is null or queued = 0)
        for update skip locked) t
    where array_position(_threads, _threads[i]) = i;
    with advanced as (
        update cogwheel.threads t
        set (journal_version, active_run, epoch) = (
                select greatest(t.journal_version, _journal_versions[i]), case when _ends[i] is null then t.active_run end,
                       t.epoch + (_ends[i] is not null)::int
                from array_position(_threads, id) i),
            position = position + 1, updated_at = now
        where id = any(held) and not exists (select from cogwheel.inbox where thread_id = t.id offset 0)
        returning array_position(_threads, id) i, id, position, active_run is null as has_ended
    ), journalled as (
        insert into cogwheel.journal select id, position, _entries[i] from advanced
    )
    select coalesce(array_agg(i), '{}'), array_agg(id) filter (where has_ended),
           array_agg(held_runs[array_position(held, id)]) filter (where has_ended)
    into written, ended, ended_runs from advanced;
    if array_position(_call_attempts, null) is not null then
        delete from cogwheel.calls c
        where run_id = any(held_runs) and exists (
            select from unnest(array_positions(_call_places, array_position(_threads, c.thread_id)::bigint)) i
            where _call_places[i] = any(written) and _call_numbers[i] = c.number and _call_attempts[i] is null offset 0);
    end if;
    if array_remove(_call_attempts, null) <> '{}' then
        insert into cogwheel.calls
        select held_runs[array_position(held, _threads[place])], number, attempt, _threads[place], null, false, now + _grant_deadline
        from unnest(_call_places, _call_numbers, _call_attempts) as opened (place, number, attempt)
        where attempt is not null and place = any(written)
        on conflict (run_id, number) do update
        set attempt = excluded.attempt, proxy = null, closed = false, due_at = excluded.due_at;
    end if;
    if ended is not null then
        update cogwheel.runs
        set status = _ends[array_position(_threads, thread_id)], last_position = _afters[array_position(_threads, thread_id)] + 1,
            ended_at = now
        where id = any(ended_runs);
        delete from cogwheel.work where thread_id = any(ended);
    end if;
    return written;
end $$;
CREATE FUNCTION cogwheel.append_with_ties(_thread bigint, _epoch bigint, _after bigint, _entry bytea, _journal_version bigint, _starts uuid, _ends text, _release_for bigint, _grant_deadline bigint, _consumed bigint[], _answered bigint[], _closed bigint[], _opened bigint[], _attempts bigint[], _waits_ended bigint[], _numbers bigint[], _timeouts bigint[], _roots uuid[], _kinds text[], _requests bytea[], _farewells bytea[], _posts bytea[]) RETURNS text
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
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
CREATE FUNCTION cogwheel.cancel(_run uuid) RETURNS SETOF cogwheel.disturbed
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
declare
    t cogwheel.threads;
begin
    select * into t from cogwheel.threads where id = (select thread_id from cogwheel.runs where id = _run) for update;
    if t.active_run = _run then
        perform cogwheel.request_cancel(t);
        return next cogwheel.disturbed(t, true);
        return;
    end if;
    update cogwheel.runs set status = 'cancelled', ended_at = cogwheel.now_ms() where id = _run and status = 'queued';
    if found then
        update cogwheel.threads set queued = queued - 1 where id = t.id;
        return next cogwheel.disturbed(t, false);
    end if;
end $$;
CREATE FUNCTION cogwheel.change_catalogue(_based_on bigint, _namespaces text[], _kinds text[], _names text[], _managers text[], _sealed bytea[]) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
begin
    update cogwheel.catalogue set revision = revision + 1 where revision = _based_on;
    if not found then
        return false;
    end if;
    delete from cogwheel.resources where (namespace, kind, name) in (select * from unnest(_namespaces, _kinds, _names));
    insert into cogwheel.resources (namespace, kind, name, manager, sealed, revision)
    select *, _based_on + 1 from unnest(_namespaces, _kinds, _names, _managers, _sealed) as r (a, b, c, d, sealed)
    where r.sealed is not null;
    return true;
end $$;
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE cogwheel.threads (
    id bigint NOT NULL,
    namespace text NOT NULL COLLATE pg_catalog."C",
    identity text NOT NULL COLLATE pg_catalog."C",
    end_user text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    agent text NOT NULL,
    "position" bigint DEFAULT 0 NOT NULL,
    epoch bigint DEFAULT 0 NOT NULL,
    journal_version bigint DEFAULT 0 NOT NULL,
    active_run uuid,
    cancelling boolean DEFAULT false NOT NULL,
    queued bigint DEFAULT 0 NOT NULL,
    started_through bigint DEFAULT 0 NOT NULL,
    cleared_through bigint DEFAULT 0 NOT NULL,
    clears bigint DEFAULT 0 NOT NULL,
    updated_at bigint NOT NULL
)
WITH (fillfactor='80');
CREATE FUNCTION cogwheel.claim(_replica uuid, _journal_version bigint, _limit bigint, _except text[], _strays bigint[], _stray_epochs bigint[]) RETURNS SETOF cogwheel.threads
    LANGUAGE plpgsql
    AS $$
declare
    t cogwheel.threads;
    stray boolean;
begin
    -- A replica with no lease would take threads only for the next claimant to take them from it.
    if not exists (select from cogwheel.replicas where id = _replica) then
        return;
    end if;
    for t in
        select threads.* from cogwheel.work w join cogwheel.threads on threads.id = w.thread_id
        where journal_version <= _journal_version and namespace <> all(_except) and w.wake_at <= cogwheel.now_ms()
          and (w.thread_id = any(_strays) or not exists (select from cogwheel.replicas r where r.id = w.owner))
        order by w.wake_at limit _limit for update of threads skip locked
    loop
        -- The row may have changed hands between that statement's start and its lock.
        stray := (t.id, t.epoch) in (select * from unnest(_strays, _stray_epochs));
        update cogwheel.work w set owner = _replica
        where thread_id = t.id and (stray or not exists (select from cogwheel.replicas r where r.id = w.owner));
        if found then
            return query update cogwheel.threads set epoch = epoch + 1 where id = t.id returning *;
        end if;
    end loop;
end $$;
CREATE FUNCTION cogwheel.deliver(_run uuid, _number bigint, _attempt bigint, _proxy uuid, _overdue boolean, _signal bytea) RETURNS SETOF cogwheel.disturbed
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
declare
    t cogwheel.threads;
begin
    select * into t from cogwheel.threads
    where id = (select thread_id from cogwheel.calls where run_id = _run and number = _number) for update;
    if _overdue then
        update cogwheel.calls set closed = true, due_at = cogwheel.now_ms() + 86400000
        where run_id = _run and number = _number and attempt = _attempt and proxy is not distinct from _proxy
          and not closed and due_at < cogwheel.now_ms() and not exists (select from cogwheel.replicas where id = _proxy);
    else
        delete from cogwheel.calls where run_id = _run and number = _number and attempt = _attempt and proxy = _proxy;
    end if;
    if found then
        insert into cogwheel.inbox (thread_id, signal) values (t.id, _signal);
        perform cogwheel.wake(t.id);
        return next cogwheel.disturbed(t, false);
    end if;
end $$;
CREATE FUNCTION cogwheel.disturbed(t cogwheel.threads, stop boolean) RETURNS cogwheel.disturbed
    LANGUAGE plpgsql
    AS $$
begin
    return (t.id, (select owner from cogwheel.work where thread_id = t.id), t.active_run,
            array(select number from cogwheel.calls where stop and run_id = t.active_run and proxy is not null));
end $$;
CREATE FUNCTION cogwheel.erase(_namespace text, _identity text, _end_user text, _name text, _id bigint, _clears bigint) RETURNS SETOF cogwheel.disturbed
    LANGUAGE plpgsql
    AS $$
declare
    t cogwheel.threads;
begin
    select * into t from cogwheel.threads
    where namespace = _namespace and identity = _identity and end_user = _end_user and name = _name for update;
    if not found or t.id <> _id or t.clears <> _clears then
        return;
    end if;
    perform cogwheel.request_cancel(t);
    return next cogwheel.disturbed(t, true);
    perform cogwheel.erase_contents(t.id);
    if _clears is null then
        delete from cogwheel.runs where thread_id = t.id;
        delete from cogwheel.threads where id = t.id;
        return;
    end if;
    update cogwheel.runs
    set message = null, ended_at = coalesce(ended_at, cogwheel.now_ms()),
        status = case when ended_at is null then 'cancelled' else status end
    where thread_id = t.id and serial > t.cleared_through and (ended_at is null or message is not null);
    -- An empty snapshot, past every entry, replaces whatever a replica still has in memory.
    insert into cogwheel.snapshots values (t.id, t.position + 1, '');
    update cogwheel.threads
    set position = t.position + 1, epoch = t.epoch + 1, active_run = null, cancelling = false, queued = 0,
        clears = t.clears + 1,
        cleared_through = (select coalesce(max(serial), 0) from cogwheel.runs where thread_id = t.id),
        updated_at = cogwheel.now_ms()
    where id = t.id;
end $$;
CREATE FUNCTION cogwheel.erase_contents(_thread bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
begin
    delete from cogwheel.journal where thread_id = _thread;
    delete from cogwheel.snapshots where thread_id = _thread;
    delete from cogwheel.inbox where thread_id = _thread;
    delete from cogwheel.calls where thread_id = _thread;
    delete from cogwheel.waits where thread_id = _thread;
    delete from cogwheel.work where thread_id = _thread;
end $$;
CREATE FUNCTION cogwheel.expire(_age bigint, _max_threads bigint) RETURNS bigint
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    AS $$
declare
    cutoff bigint := greatest(cogwheel.now_ms() - _age, 0);
    at_namespace text collate "C" := '';
    at_serial bigint := 0;
    is_old boolean;
    due bigint[] := '{}';
    thread bigint;
    touched bigint := 0;
begin
    while cardinality(due) < _max_threads loop
        select namespace, serial, thread_id, ended_at < cutoff into at_namespace, at_serial, thread, is_old
        from cogwheel.runs
        where (namespace, serial) > (at_namespace, at_serial) and (ended_at < cutoff or created_at >= cutoff)
        order by namespace, serial limit 1;
        exit when not found;
        if is_old then
            due := due || thread;
        else
            at_serial := 9223372036854775807;
        end if;
    end loop;
    for thread in select id from cogwheel.threads where id = any(due) for update skip locked loop
        delete from cogwheel.runs where thread_id = thread and ended_at < cutoff;
        if exists (select from cogwheel.runs where thread_id = thread) then
            -- What the snapshot does not cover is still needed to load the thread.
            delete from cogwheel.journal where thread_id = thread
              and position <= (select position from cogwheel.snapshots where thread_id = thread)
              and position < (select coalesce(min(first_position), 9223372036854775807) from cogwheel.runs where thread_id = thread);
        else
            perform cogwheel.erase_contents(thread);
            delete from cogwheel.threads where id = thread;
        end if;
        touched := touched + 1;
    end loop;
    return touched;
end $$;
CREATE FUNCTION cogwheel.grant_many(_runs uuid[], _proxies uuid[], _numbers bigint[], _attempts bigint[], _leases bigint[]) RETURNS bigint[]
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
declare
    places bigint[] := '{}';
begin
    for i in 1..cardinality(_runs) loop
        update cogwheel.calls set proxy = _proxies[i], due_at = cogwheel.now_ms() + _leases[i]
        where run_id = _runs[i] and number = (
            select number from cogwheel.calls
            where run_id = _runs[i] and number = _numbers[i] and attempt = _attempts[i] and not closed and proxy is null
            for update skip locked);
        if found then
            places := places || i;
        end if;
    end loop;
    return places;
end $$;
CREATE FUNCTION cogwheel.now_ms() RETURNS bigint
    LANGUAGE sql STABLE
    RETURN ((EXTRACT(epoch FROM statement_timestamp()) * (1000)::numeric))::bigint;
CREATE FUNCTION cogwheel.post_epilogue() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
begin
    insert into cogwheel.outbox (run_id, namespace, post) values (old.id, old.namespace, old.epilogue);
    return null;
end $$;
CREATE FUNCTION cogwheel.post_farewell() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
begin
    insert into cogwheel.outbox (run_id, namespace, post) values (old.run_id, old.namespace, old.farewell);
    return null;
end $$;
CREATE FUNCTION cogwheel.renew(_replica uuid, _address text, _version text, _lease bigint, _proxy_lease bigint, _reap_runtimes boolean, _reap_proxies boolean, _proxies uuid[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
declare
    -- A request that was stuck in an outage must not reap those who were stuck with it.
    punctual boolean := exists (select from cogwheel.replicas where id = _replica and expires_at > cogwheel.now_ms() + _lease / 2);
begin
    -- In one order, so that runtimes which renew the same proxies cannot deadlock.
    insert into cogwheel.replicas
    select _replica, 'runtime', _address, _version, cogwheel.now_ms() + _lease
    union all select id, 'proxy', '', '', cogwheel.now_ms() + _proxy_lease from unnest(_proxies) id
    order by 1
    on conflict (id) do update set expires_at = excluded.expires_at;
    delete from cogwheel.replicas where id in (
        select id from cogwheel.replicas
        where punctual and expires_at < cogwheel.now_ms()
          and case kind when 'runtime' then _reap_runtimes else _reap_proxies end
        for update skip locked);
    delete from cogwheel.calls where (run_id, number) in (
        select run_id, number from cogwheel.calls
        where _reap_proxies and closed and due_at < cogwheel.now_ms() for update skip locked);
end $$;
CREATE FUNCTION cogwheel.request_cancel(t cogwheel.threads) RETURNS void
    LANGUAGE plpgsql
    AS $$
begin
    update cogwheel.threads set cancelling = true where id = t.id;
    update cogwheel.calls set closed = true, due_at = cogwheel.now_ms() + 86400000 where run_id = t.active_run;
    perform cogwheel.wake(t.id);
end $$;
CREATE FUNCTION cogwheel.save_snapshot(_thread bigint, _position bigint, _entry bytea) RETURNS void
    LANGUAGE plpgsql
    AS $$
begin
    perform from cogwheel.threads where id = _thread for update;
    insert into cogwheel.snapshots as s
    select thread_id, position, _entry from cogwheel.journal where thread_id = _thread and position = _position
    on conflict (thread_id) do update set position = excluded.position, entry = excluded.entry
    where s.position < excluded.position;
end $$;
CREATE FUNCTION cogwheel.settle(_run uuid, _number bigint, _id uuid, _signal bytea) RETURNS SETOF cogwheel.disturbed
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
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
CREATE FUNCTION cogwheel.start_many(_namespaces text[], _identities text[], _end_users text[], _names text[], _agents text[], _keys text[], _trace_contexts text[], _agents_are_assumed boolean[], _runs uuid[], _replicas uuid[], _journal_versions bigint[], _needs_versions bigint[], _threads bigint[], _afters bigint[], _entries bytea[], _digests bytea[], _epilogues bytea[]) RETURNS bigint[]
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
declare
    now bigint := cogwheel.now_ms();
    is_new boolean;
    created bigint;
    held bigint[];
    claims bigint[];
begin
    for i in 1..cardinality(_runs) loop
        is_new := array_position(_runs, _runs[i]) = i and not exists (select from cogwheel.runs where id = _runs[i]);
        if is_new and _keys[i] is not null then
            is_new := array_position(_keys, _keys[i]) = i and pg_try_advisory_xact_lock(
                hashtextextended(concat_ws('/', _namespaces[i], _identities[i], _end_users[i], _keys[i]), 0));
            is_new := is_new and not exists (
                select from cogwheel.runs
                where namespace = _namespaces[i] and identity = _identities[i] and end_user = _end_users[i]
                  and idempotency_key = _keys[i]);
        end if;
        if not is_new then
            _threads[i] := null;
        elsif _threads[i] is null and (_agents[i] = 'default' or not _agents_are_assumed[i]) then
            insert into cogwheel.threads (namespace, identity, end_user, name, agent, updated_at)
            select _namespaces[i], _identities[i], _end_users[i], _names[i], _agents[i], now
            -- The conflict alone would wait for whoever is changing that thread.
            where not exists (
                select from cogwheel.threads
                where namespace = _namespaces[i] and identity = _identities[i] and end_user = _end_users[i] and name = _names[i])
            on conflict do nothing returning id into created;
            _threads[i] := created;
        end if;
    end loop;
    held := array(
        select id from generate_subscripts(_threads, 1) i, lateral (
            select id from cogwheel.threads
            -- After a restore, an id that a runtime has cached may have gone to another thread.
            where namespace = _namespaces[i] and identity = _identities[i] and end_user = _end_users[i] and name = _names[i]
              and id = _threads[i] and position = _afters[i] and journal_version <= _journal_versions[i]
              and (agent = _agents[i] or not _agents_are_assumed[i])
            for update skip locked) t
        where array_position(_threads, _threads[i]) = i);
    with started as (
        update cogwheel.threads t
        set (agent, active_run, journal_version) = (
                select _agents[i], _runs[i], greatest(t.journal_version, _needs_versions[i]) from array_position(_threads, id) i),
            updated_at = now, epoch = epoch + 1, position = position + 1, started_through = nextval('cogwheel.runs_serial_seq')
        where id = any(held) and not exists (select from cogwheel.work where thread_id = t.id offset 0)
        returning array_position(_threads, id) i, t.*
    ), owned as (
        insert into cogwheel.work select id, _replicas[i], now from started
    ), journalled as (
        insert into cogwheel.journal select id, position, _entries[i] from started
    ), recorded as (
        insert into cogwheel.runs (id, serial, thread_id, namespace, identity, end_user, agent, idempotency_key,
                                   request_digest, created_at, trace_context, epilogue, status, first_position)
        overriding system value
        select active_run, started_through, id, namespace, identity, end_user, agent, _keys[i],
               _digests[i], now, _trace_contexts[i], _epilogues[i], 'running', position
        from started
    )
    select array_agg(i::bigint) || array_agg(id) || array_agg(epoch) into claims from started;
    return coalesce(claims, '{}');
end $$;
CREATE FUNCTION cogwheel.tell(_run uuid, _signal bytea) RETURNS SETOF cogwheel.disturbed
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $$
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
CREATE FUNCTION cogwheel.wake(thread bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
begin
    insert into cogwheel.work as w values (thread, null, cogwheel.now_ms())
    on conflict (thread_id) do update set wake_at = excluded.wake_at where w.wake_at > excluded.wake_at;
end $$;
CREATE TABLE cogwheel.calls (
    run_id uuid NOT NULL,
    number bigint NOT NULL,
    attempt bigint NOT NULL,
    thread_id bigint NOT NULL,
    proxy uuid,
    closed boolean NOT NULL,
    due_at bigint NOT NULL
)
WITH (fillfactor='70', autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='1000');
CREATE TABLE cogwheel.catalogue (
    revision bigint NOT NULL
);
CREATE TABLE cogwheel.inbox (
    thread_id bigint NOT NULL,
    id bigint NOT NULL,
    signal bytea NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='1000');
ALTER TABLE cogwheel.inbox ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME cogwheel.inbox_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE cogwheel.journal (
    thread_id bigint NOT NULL,
    "position" bigint NOT NULL,
    entry bytea NOT NULL
);
CREATE TABLE cogwheel.migrations (
    version bigint NOT NULL,
    readable_by bigint NOT NULL,
    applied_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE cogwheel.outbox (
    id bigint NOT NULL,
    run_id uuid NOT NULL,
    due_at bigint DEFAULT 0 NOT NULL,
    attempt bigint DEFAULT 0 NOT NULL,
    namespace text NOT NULL COLLATE pg_catalog."C",
    post bytea NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='1000');
ALTER TABLE cogwheel.outbox ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME cogwheel.outbox_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE cogwheel.replicas (
    id uuid NOT NULL,
    kind text NOT NULL,
    address text NOT NULL,
    version text NOT NULL,
    expires_at bigint NOT NULL,
    CONSTRAINT replicas_kind_check CHECK ((kind = ANY (ARRAY['runtime'::text, 'proxy'::text])))
)
WITH (fillfactor='50');
CREATE TABLE cogwheel.resources (
    namespace text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    manager text NOT NULL,
    revision bigint NOT NULL,
    sealed bytea NOT NULL,
    observed bytea
);
CREATE TABLE cogwheel.runs (
    id uuid NOT NULL,
    serial bigint NOT NULL,
    thread_id bigint NOT NULL,
    first_position bigint,
    last_position bigint,
    created_at bigint NOT NULL,
    ended_at bigint,
    status text NOT NULL,
    namespace text NOT NULL COLLATE pg_catalog."C",
    identity text NOT NULL COLLATE pg_catalog."C",
    end_user text NOT NULL COLLATE pg_catalog."C",
    agent text NOT NULL,
    idempotency_key text COLLATE pg_catalog."C",
    request_digest bytea,
    trace_context text,
    message bytea,
    epilogue bytea,
    CONSTRAINT runs_status_check CHECK ((status = ANY (ARRAY['queued'::text, 'running'::text, 'done'::text, 'failed'::text, 'cancelled'::text])))
)
WITH (fillfactor='90');
ALTER TABLE cogwheel.runs ALTER COLUMN serial ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME cogwheel.runs_serial_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE cogwheel.snapshots (
    thread_id bigint NOT NULL,
    "position" bigint NOT NULL,
    entry bytea NOT NULL
);
CREATE TABLE cogwheel.test_reports (
    serial bigint NOT NULL,
    id uuid NOT NULL,
    created_at bigint NOT NULL,
    namespace text NOT NULL COLLATE pg_catalog."C",
    identity text NOT NULL COLLATE pg_catalog."C",
    end_user text NOT NULL COLLATE pg_catalog."C",
    report bytea NOT NULL
);
ALTER TABLE cogwheel.test_reports ALTER COLUMN serial ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME cogwheel.test_reports_serial_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
ALTER TABLE cogwheel.threads ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME cogwheel.threads_id_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE cogwheel.waits (
    run_id uuid NOT NULL,
    number bigint NOT NULL,
    serial bigint NOT NULL,
    root_run uuid NOT NULL,
    thread_id bigint NOT NULL,
    created_at bigint NOT NULL,
    deadline bigint NOT NULL,
    settled_by uuid,
    namespace text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL,
    request bytea NOT NULL,
    farewell bytea,
    CONSTRAINT waits_kind_check CHECK ((kind = ANY (ARRAY['owner'::text, 'admin'::text, 'agent'::text])))
);
ALTER TABLE cogwheel.waits ALTER COLUMN serial ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME cogwheel.waits_serial_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE cogwheel.work (
    thread_id bigint NOT NULL,
    owner uuid,
    wake_at bigint NOT NULL
)
WITH (fillfactor='70', autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='1000');
INSERT INTO cogwheel.calls (run_id, number, attempt, thread_id, proxy, closed, due_at) VALUES ('01a2cf16-dfc5-7069-a594-aa7ae1b1cc76', 1, 1, 4, '792bab87-9793-4ae2-af10-5c39e63baef0', false, 1798770716536);
INSERT INTO cogwheel.catalogue (revision) VALUES (1);
INSERT INTO cogwheel.journal (thread_id, "position", entry) VALUES (1, 1, '\x0893bddbf8ac341a8b010a88010a1001a2cf16de7d725897624cc94007c711120c57686f20697320c38573613f1a660a0764656661756c741217596f752068656c70207769746820696e766f696365732e1a0f6469726563746f722d647269766573220462616e6b32003a1d0a046d61696e12016d18d5ecdad1baa4c3fe1d2080e807300540014801400248ffffffff0f5080a3051a0912070a05696e7075741a0c120a0a086469726563746f721a021a00');
INSERT INTO cogwheel.journal (thread_id, "position", entry) VALUES (1, 2, '\x08c4bddbf8ac3412086469726563746f721a4c5a4a0a0c6d656d6f72792e6e6f746573123a5b7b226669656c6473223a7b7d2c226661637473223a5b22c3857361206973206120637573746f6d6572225d2c22666f72676574223a5b5d7d5d1a062204080b10071a8101627f0a09706572636569766564126b7b22616e616c79736973223a7b2277686f223a22222c226c616e6775616765223a22656e222c22696e74656e74223a2272657175657374222c22746f706963223a22222c22746f6e65223a2263617375616c222c22636f6d706c6578697479223a2273696d706c65227d7d1a05696e7075741a0b62090a07646563696465641a3442320a25121262616e6b5f5f6765745f637573746f6d65721a0f7b226e616d65223a22c3857361227d1209120773756d6d6172791a0b12090a077468696e6b65721a3f4a3d10011a1262616e6b5f5f6765745f637573746f6d6572220f7b226e616d65223a22c3857361227d2a140a0462616e6b120c6765745f637573746f6d6572');
INSERT INTO cogwheel.journal (thread_id, "position", entry) VALUES (1, 3, '\x08debddbf8ac3412077468696e6b65721a3752350801121262616e6b5f5f6765745f637573746f6d65721801221b7b226964223a22632d3137222c226e616d65223a22c3857361227d1a0f120d0a0b696e7465727072657465721a021a00');
INSERT INTO cogwheel.journal (thread_id, "position", entry) VALUES (1, 4, '\x08a7bedbf8ac34120b696e7465727072657465721a10320e0a0c53686520697320632d31372e1a062204080b10071a6e626c0a0f666967757265735f636865636b656412597b2266696775726573223a5b7b2274657874223a22632d3137222c22736f75726365223a2230316132636631366465376437323538393736323463633934303037633731312d31227d5d2c22756e736f7572636564223a307d1a2662240a0b696e74657270726574656412157b22776f726465645f6279223a226d6f64656c227d1a0a12080a066f75747075741a0d120b0a096d656d6f72697a65721a2e5a2c0a066d656d6f727912207b226661637473223a5b22c3857361206973206120637573746f6d6572225d7d18011a326a3008011a0a08021016180e2001280122207b226661637473223a5b22c3857361206973206120637573746f6d6572225d7d');
INSERT INTO cogwheel.journal (thread_id, "position", entry) VALUES (2, 1, '\x08b2bedbf8ac341aec010ae9010a1001a2cf16df3174daab278d3f34e42a53120c436f756e742074686573652e1a660a0764656661756c741217596f752068656c70207769746820696e766f696365732e1a0f6469726563746f722d647269766573220462616e6b32003a1d0a046d61696e12016d18d5ecdad1baa4c3fe1d2080e807300540014801400248ffffffff0f5080a305225f0a2f0a086e6f74652e747874120a746578742f706c61696e2215c38573612070617973206f6e20467269646179732e28150a2c0a07646f742e706e671209696d6167652f706e671a1489504e470d0a1a0a20616e64206e6f206d6f726528141a0912070a05696e7075741a0c120a0a086469726563746f721a021a00');
INSERT INTO cogwheel.journal (thread_id, "position", entry) VALUES (2, 2, '\x08c4bedbf8ac3412086469726563746f721a062204080b10071a8101627f0a09706572636569766564126b7b22616e616c79736973223a7b2277686f223a22222c226c616e6775616765223a22656e222c22696e74656e74223a2272657175657374222c22746f706963223a22222c22746f6e65223a2263617375616c222c22636f6d706c6578697479223a2273696d706c65227d7d1a05696e7075741a0b62090a07646563696465641a83024280020abe01120c656d69745f616374696f6e731aad017b22616374696f6e73223a5b7b226c6162656c223a225570222c22616374696f6e223a22696e63222c227061796c6f6164223a7b22766172223a22636f756e74222c226f70223a22696e63222c22696e697469616c223a357d7d2c7b226c6162656c223a22446f776e222c22616374696f6e223a22646563222c227061796c6f6164223a7b22766172223a22636f756e74222c226f70223a22646563222c22696e697469616c223a357d7d5d7d0a32120a62616e6b5f5f6563686f1a247b2276616c7565223a312c22726f7773223a5b7b226e223a317d2c7b226e223a327d5d7d1209120773756d6d6172791a0b12090a077468696e6b65721ac3014ac00110011a0c656d69745f616374696f6e7322ad017b22616374696f6e73223a5b7b226c6162656c223a225570222c22616374696f6e223a22696e63222c227061796c6f6164223a7b22766172223a22636f756e74222c226f70223a22696e63222c22696e697469616c223a357d7d2c7b226c6162656c223a22446f776e222c22616374696f6e223a22646563222c227061796c6f6164223a7b22766172223a22636f756e74222c226f70223a22646563222c22696e697469616c223a357d7d5d7d1a464a44080110021a0a62616e6b5f5f6563686f22247b2276616c7565223a312c22726f7773223a5b7b226e223a317d2c7b226e223a327d5d7d2a0c0a0462616e6b12046563686f1af1015aee010a10636f6e74726f6c732e656d697474656412d7015b7b22627574746f6e223a7b2274797065223a22627574746f6e222c226c6162656c223a225570222c22616374696f6e223a22696e63222c227061796c6f6164223a7b22766172223a22636f756e74222c226f70223a22696e63222c22696e697469616c223a357d7d7d2c7b22627574746f6e223a7b2274797065223a22627574746f6e222c226c6162656c223a22446f776e222c22616374696f6e223a22646563222c227061796c6f6164223a7b22766172223a22636f756e74222c226f70223a22646563222c22696e697469616c223a357d7d7d5d18011a255a230a12636f6e74726f6c732e7661726961626c6573120b7b22636f756e74223a357d18011a215a1f0a11636f6e74726f6c732e70726f6772657373120a22656d697474696e67221a7a52780801120c656d69745f616374696f6e73180122647b2273686f776e223a22627574746f6e205c2255705c222028616374696f6e205c22696e635c22292c20627574746f6e205c22446f776e5c222028616374696f6e205c226465635c2229222c227661726961626c6573223a7b22636f756e74223a357d7d');
INSERT INTO cogwheel.journal (thread_id, "position", entry) VALUES (2, 3, '\x08f1bedbf8ac3412077468696e6b65721a3852360802120a62616e6b5f5f6563686f180122247b2276616c7565223a312c22726f7773223a5b7b226e223a317d2c7b226e223a327d5d7d1a0f120d0a0b696e7465727072657465721a021a00');
INSERT INTO cogwheel.journal (thread_id, "position", entry) VALUES (2, 4, '\x08f9bedbf8ac34120b696e7465727072657465721a0932070a05486572652e1a062204080b10071a8f015a8c010a0f636f6e74726f6c732e7461626c657312775b7b2274797065223a227461626c65222c227469746c65223a224e222c22636f6c756d6e73223a5b226e225d2c2264617461223a5b7b226e223a317d2c7b226e223a327d5d2c2272756e5f6964223a2230316132636631362d646633312d373464612d616232372d386433663334653432613533227d5d18011a2662240a0b696e74657270726574656412157b22776f726465645f6279223a226d6f64656c227d1a0a12080a066f75747075741a0d120b0a096d656d6f72697a65721af502ba01f1020aee025b7b2274797065223a227461626c65222c227469746c65223a224e222c22636f6c756d6e73223a5b226e225d2c2264617461223a5b7b226e223a317d2c7b226e223a327d5d2c2272756e5f6964223a2230316132636631362d646633312d373464612d616232372d386433663334653432613533227d2c7b2274797065223a226c6162656c222c226964223a22636f756e74222c2274657874223a22636f756e74222c2276616c7565223a357d2c7b2274797065223a22627574746f6e222c226c6162656c223a225570222c22616374696f6e223a22696e63222c227061796c6f6164223a7b22766172223a22636f756e74222c226f70223a22696e63222c22696e697469616c223a357d7d2c7b2274797065223a22627574746f6e222c226c6162656c223a22446f776e222c22616374696f6e223a22646563222c227061796c6f6164223a7b22766172223a22636f756e74222c226f70223a22646563222c22696e697469616c223a357d7d5d1a106a0e08011a0a08021016180e20022802');
INSERT INTO cogwheel.journal (thread_id, "position", entry) VALUES (2, 5, '\x089bbfdbf8ac341a210a1f0a1001a2cf16df8170f6918c798f6e6795af120b414354494f4e3a20696e631a0912070a05696e7075741a255a230a12636f6e74726f6c732e7661726961626c6573120b7b22636f756e74223a367d18011a205a1e0a11636f6e74726f6c732e70726f67726573731209226368616e676564221a1332110a0f636f756e74206973206e6f7720362e1a0a12080a066f75747075741a0d120b0a096d656d6f72697a65721af502ba01f1020aee025b7b2274797065223a227461626c65222c227469746c65223a224e222c22636f6c756d6e73223a5b226e225d2c2264617461223a5b7b226e223a317d2c7b226e223a327d5d2c2272756e5f6964223a2230316132636631362d646633312d373464612d616232372d386433663334653432613533227d2c7b2274797065223a226c6162656c222c226964223a22636f756e74222c2274657874223a22636f756e74222c2276616c7565223a367d2c7b2274797065223a22627574746f6e222c226c6162656c223a225570222c22616374696f6e223a22696e63222c227061796c6f6164223a7b22766172223a22636f756e74222c226f70223a22696e63222c22696e697469616c223a357d7d2c7b2274797065223a22627574746f6e222c226c6162656c223a22446f776e222c22616374696f6e223a22646563222c227061796c6f6164223a7b22766172223a22636f756e74222c226f70223a22646563222c22696e697469616c223a357d7d5d1a066a0408011a00');
INSERT INTO cogwheel.journal (thread_id, "position", entry) VALUES (3, 1, '\x08aabfdbf8ac341a85010a82010a1001a2cf16dfa7742e9660738a1a526c56120d54656c6c20612073746f72792e1a5f0a066c6f6f7065721217596f752068656c70207769746820696e766f696365732e1a09746f6f6c2d6c6f6f70220462616e6b32003a1d0a046d61696e12016d18d5ecdad1baa4c3fe1d2080e807300540014801400148ffffffff0f5080a3051a0912070a05696e7075741a0912070a056167656e741a021a00');
INSERT INTO cogwheel.journal (thread_id, "position", entry) VALUES (4, 1, '\x08ccbfdbf8ac341a8a010a87010a1001a2cf16dfc57069a594aa7ae1b1cc76120b436861726765206865722e1a660a0764656661756c741217596f752068656c70207769746820696e766f696365732e1a0f6469726563746f722d647269766573220462616e6b32003a1d0a046d61696e12016d18d5ecdad1baa4c3fe1d2080e807300540014801400248ffffffff0f5080a3051a0912070a05696e7075741a0c120a0a086469726563746f721a021a00');
INSERT INTO cogwheel.journal (thread_id, "position", entry) VALUES (4, 2, '\x08d3bfdbf8ac3412086469726563746f721a062204080b10071a8101627f0a09706572636569766564126b7b22616e616c79736973223a7b2277686f223a22222c226c616e6775616765223a22656e222c22696e74656e74223a2272657175657374222c22746f706963223a22222c22746f6e65223a2263617375616c222c22636f6d706c6578697479223a2273696d706c65227d7d1a05696e7075741a0b62090a07646563696465641a3e423c0a2f120c62616e6b5f5f6368617267651a1f7b22637573746f6d6572223a22632d3137222c2263656e7473223a3530307d1209120773756d6d6172791a0b12090a077468696e6b65721a434a4110011a0c62616e6b5f5f636861726765221f7b22637573746f6d6572223a22632d3137222c2263656e7473223a3530307d2a0e0a0462616e6b1206636861726765');
INSERT INTO cogwheel.journal (thread_id, "position", entry) VALUES (5, 1, '\x08dfbfdbf8ac341a730a710a1001a2cf16dfde73df937f65b794c30559120c4c6f6f6b206865722075702e1a4f0a076361726566756c1a0f6469726563746f722d64726976657322057661756c7432003a1d0a046d61696e12016d18d5ecdad1baa4c3fe1d2080e807300540014801400248ffffffff0f5080e7840f1a0912070a05696e7075741a0c120a0a086469726563746f721a021a00');
INSERT INTO cogwheel.journal (thread_id, "position", entry) VALUES (5, 2, '\x08f2bfdbf8ac3412086469726563746f721a495a470a0c6d656d6f72792e6e6f74657312375b7b226669656c6473223a7b7d2c226661637473223a5b2241736b732061626f757420c3857361225d2c22666f72676574223a5b5d7d5d1a062204080b10071a8101627f0a09706572636569766564126b7b22616e616c79736973223a7b2277686f223a22222c226c616e6775616765223a22656e222c22696e74656e74223a2272657175657374222c22746f706963223a22222c22746f6e65223a2263617375616c222c22636f6d706c6578697479223a2273696d706c65227d7d1a05696e7075741a0b62090a07646563696465641a3542330a2612137661756c745f5f6765745f637573746f6d65721a0f7b226e616d65223a22c3857361227d1209120773756d6d6172791a0b12090a077468696e6b65721a414a3f10011a137661756c745f5f6765745f637573746f6d6572220f7b226e616d65223a22c3857361227d2a150a057661756c74120c6765745f637573746f6d65721a3292012f080118f297a0b6a23522137661756c745f5f6765745f637573746f6d65722a0f7b226e616d65223a22c3857361227d1a03820100');
INSERT INTO cogwheel.migrations (version, readable_by, applied_at) VALUES (1, 1, '2027-01-01 02:31:51.670412+00');
INSERT INTO cogwheel.migrations (version, readable_by, applied_at) VALUES (2, 1, '2027-01-01 02:31:51.728722+00');
INSERT INTO cogwheel.migrations (version, readable_by, applied_at) VALUES (3, 1, '2027-01-01 02:31:51.751012+00');
INSERT INTO cogwheel.migrations (version, readable_by, applied_at) VALUES (4, 1, '2027-01-01 02:31:51.759074+00');
INSERT INTO cogwheel.replicas (id, kind, address, version, expires_at) VALUES ('792bab87-9793-4ae2-af10-5c39e63baef0', 'proxy', '', '', 1798770716433);
INSERT INTO cogwheel.replicas (id, kind, address, version, expires_at) VALUES ('ffb4c428-2206-4a96-96e2-6ae66768755b', 'runtime', '127.0.0.1:20543', '0.1.0', 1798770714433);
INSERT INTO cogwheel.resources (namespace, kind, name, manager, revision, sealed, observed) VALUES ('default', 'Model', 'main', 'api', 1, '\x01276dca66bc90ae6a5dd0dff5cb5ce8a2c7a4e1428a003c022185ef7826064e206511e6089be7c284c3792d065a7fc922219b213bea14d31a1eecd26b7ce1689376d9332d3755aae565aa2e74e8f697bff0458d931b9af9db6d3a4b37a0746c9a7510bd0ca6b9bcbbd2f948208d87192fc53aa036a5b5e2c0a1a6114f764b1d9d6f13141bc54b398282dda8409c0d06166283677f190d657ef219618a9c6cb978b7aedb3ac47c9442b1d938ddfa36a6ce81b8434cd2bfa505fbb95425c903d29bded92e9e41d669a9a0a8a363919fcd8b5e4998d2068b5aa0b3d2aac29ed63a57', NULL);
INSERT INTO cogwheel.resources (namespace, kind, name, manager, revision, sealed, observed) VALUES ('default', 'Agent', 'default', 'api', 1, '\x01fcb78fa2f9d8ae105c49da264413df37a2fcaf738e5daad2d199644c3b9407f6f7f26587eda3455fa244345087d5cafe5e35ad697c9567314a332789679b085c06eef8f2ca38e484260806303c36c38f2e49b1f78af0c33b052ecd49b5a196d310d88b7c3653da8989b0b4c10d79b41054174ee5d7f31b719e154e7d2f0d3b26ca860ec2a57b67ad9f20770ec9371be63cba3c91bc52aa53604ed6078013ea5bcda24da4601cead1bd361e3cd50bd79b6d8d8ac4caf816e3655360bcc8e3ec0347', NULL);
INSERT INTO cogwheel.resources (namespace, kind, name, manager, revision, sealed, observed) VALUES ('default', 'Agent', 'looper', 'api', 1, '\x013241eff7a50bce8b8f44193508a1694eea6c1980e713de43fb4e3af5d8e18faa5b4bb938a0709ee6e95aed773ed349ee5245053625fbadff3cfb4c9a79f1334a404eee41ee80c4fdda2d2a257268b2ed91e2e33f952f6235a3984cb07408361e91a2dff47508095d638f943679dab88b1d1b07a834e7dcf35650eb1d6a7e7e40052682942e3b36c05a10fbe3212191d71b257c39b9ca5b18cde7fd3bc99396bf4895b5fc849544187ca96eb4ca39cefbc8b3b7d21ff3f194fac11c8254fbb726cd71d3287b708c06aa3b9c0c70d7b843f5ab7330', NULL);
INSERT INTO cogwheel.resources (namespace, kind, name, manager, revision, sealed, observed) VALUES ('default', 'Agent', 'careful', 'api', 1, '\x01c05d206c6bffb20be2649acad879bc69c1dc9da6b3793e7f64f75eedaf0c8512502083393d66378c7d3d7e44df684c0c9424113567688fbdd5a94434387cc706cb0af9f6b1fc69d2a4632897181a1a71e1d600c9f38b45aa169d5bd673cad81c86a1a9e3e94d2ba1a8518d0c24f8f0efd7695f6786a8f8205ee82c1949cc3f7dffa8ca17071773832142d2f60643ae05b12d7902fa0d989567b867436d6cb2d63fad67f2b92dcd2b40f06af6a1affaa8efe41c28b8f4c97d1d996cf9a692192be7', NULL);
INSERT INTO cogwheel.resources (namespace, kind, name, manager, revision, sealed, observed) VALUES ('default', 'ToolServer', 'bank', 'api', 1, '\x01b09a94db3f9af6ff57e76ef1dc2e35553c000d843383f400e42ae1057d74f2ba82d063b57aac7bcb3ae9aed03c03d73d35ec1f194c59d96943da427587c6ddd0e2c9e13b8cf1ee95d5ab09e2c7974b1950c5dd633265d0bc2914f827f01764d38d9d46be3565626debb514e0aff8efd36067617d284ef028e64fca0b9234891565e08a501c23f2af0cc0899f66de034ab22fa1c2c21e9c59619fa514d0', '\x229b010a0663686172676512175468652062616e6b27732063686172676520746f6f6c2e1a787b2274797065223a226f626a656374222c2270726f70657274696573223a7b22637573746f6d6572223a7b2274797065223a22737472696e67227d2c2263656e7473223a7b2274797065223a22696e7465676572227d7d2c227265717569726564223a5b22637573746f6d6572222c2263656e7473225d7d22600a0d636c6f73655f6163636f756e74121e5468652062616e6b277320636c6f73655f6163636f756e7420746f6f6c2e1a2f7b2274797065223a226f626a656374222c2270726f70657274696573223a7b7d2c227265717569726564223a5b5d7d22610a046563686f12155468652062616e6b2773206563686f20746f6f6c2e1a407b2274797065223a226f626a656374222c2270726f70657274696573223a7b2276616c7565223a7b7d7d2c227265717569726564223a5b2276616c7565225d7d200122520a066578706f727412175468652062616e6b2773206578706f727420746f6f6c2e1a2f7b2274797065223a226f626a656374222c2270726f70657274696573223a7b7d2c227265717569726564223a5b5d7d2284010a0b6765745f62616c616e6365121c5468652062616e6b2773206765745f62616c616e636520746f6f6c2e1a557b2274797065223a226f626a656374222c2270726f70657274696573223a7b22637573746f6d6572223a7b2274797065223a22737472696e67227d7d2c227265717569726564223a5b22637573746f6d6572225d7d200122ce010a0c6765745f637573746f6d6572121d5468652062616e6b2773206765745f637573746f6d657220746f6f6c2e1a4d7b2274797065223a226f626a656374222c2270726f70657274696573223a7b226e616d65223a7b2274797065223a22737472696e67227d7d2c227265717569726564223a5b226e616d65225d7d20013a4e7b2274797065223a226f626a656374222c2270726f70657274696573223a7b226964223a7b226465736372697074696f6e223a22546865206964206f662074686520637573746f6d6572227d7d7d22580a086765745f7261746512195468652062616e6b2773206765745f7261746520746f6f6c2e1a2f7b2274797065223a226f626a656374222c2270726f70657274696573223a7b7d2c227265717569726564223a5b5d7d2001322a4c6f6f6b206120637573746f6d6572207570206265666f726520796f7520636861726765207468656d2e');
INSERT INTO cogwheel.resources (namespace, kind, name, manager, revision, sealed, observed) VALUES ('default', 'ToolServer', 'vault', 'api', 1, '\x01ca381f46a332c5bf4be3edc1f3ffda3513b598ea619adfcfda2f151b027716554b0fd0e9cbcce03d1f37f6346a17e57d1b75fd45c1eaa4e5d39327ab9e29027bf09f6f01b9c82987ef3361ab3abdddaaee32f2e752d402f13a0474ef5eed8e5392220642e8c5137a6bb544e3b424d07caa00509b4578e778ab74ef0b304a41aaec588b074f1e54a395e32ea4ff92ff899171083da39b6d57f3f4c293633f595ce9abc5cb74846e0eded6fb749274f9f987f982dd245885a62a2c676b8960d7c31dca668e0702', '\x229b010a0663686172676512175468652062616e6b27732063686172676520746f6f6c2e1a787b2274797065223a226f626a656374222c2270726f70657274696573223a7b22637573746f6d6572223a7b2274797065223a22737472696e67227d2c2263656e7473223a7b2274797065223a22696e7465676572227d7d2c227265717569726564223a5b22637573746f6d6572222c2263656e7473225d7d22600a0d636c6f73655f6163636f756e74121e5468652062616e6b277320636c6f73655f6163636f756e7420746f6f6c2e1a2f7b2274797065223a226f626a656374222c2270726f70657274696573223a7b7d2c227265717569726564223a5b5d7d22610a046563686f12155468652062616e6b2773206563686f20746f6f6c2e1a407b2274797065223a226f626a656374222c2270726f70657274696573223a7b2276616c7565223a7b7d7d2c227265717569726564223a5b2276616c7565225d7d200122520a066578706f727412175468652062616e6b2773206578706f727420746f6f6c2e1a2f7b2274797065223a226f626a656374222c2270726f70657274696573223a7b7d2c227265717569726564223a5b5d7d2284010a0b6765745f62616c616e6365121c5468652062616e6b2773206765745f62616c616e636520746f6f6c2e1a557b2274797065223a226f626a656374222c2270726f70657274696573223a7b22637573746f6d6572223a7b2274797065223a22737472696e67227d7d2c227265717569726564223a5b22637573746f6d6572225d7d200122ce010a0c6765745f637573746f6d6572121d5468652062616e6b2773206765745f637573746f6d657220746f6f6c2e1a4d7b2274797065223a226f626a656374222c2270726f70657274696573223a7b226e616d65223a7b2274797065223a22737472696e67227d7d2c227265717569726564223a5b226e616d65225d7d20013a4e7b2274797065223a226f626a656374222c2270726f70657274696573223a7b226964223a7b226465736372697074696f6e223a22546865206964206f662074686520637573746f6d6572227d7d7d22580a086765745f7261746512195468652062616e6b2773206765745f7261746520746f6f6c2e1a2f7b2274797065223a226f626a656374222c2270726f70657274696573223a7b7d2c227265717569726564223a5b5d7d2001322a4c6f6f6b206120637573746f6d6572207570206265666f726520796f7520636861726765207468656d2e');
INSERT INTO cogwheel.runs (id, serial, thread_id, first_position, last_position, created_at, ended_at, status, namespace, identity, end_user, agent, idempotency_key, request_digest, trace_context, message, epilogue) OVERRIDING SYSTEM VALUE VALUES ('01a2cf16-de7d-7258-9762-4cc94007c711', 1, 1, 1, 4, 1798770712195, 1798770712364, 'done', 'default', 'admin', '', 'default', 'first', '\x23add580b9cbee725924812c5e0346a6', NULL, NULL, NULL);
INSERT INTO cogwheel.runs (id, serial, thread_id, first_position, last_position, created_at, ended_at, status, namespace, identity, end_user, agent, idempotency_key, request_digest, trace_context, message, epilogue) OVERRIDING SYSTEM VALUE VALUES ('01a2cf16-df31-74da-ab27-8d3f34e42a53', 2, 2, 1, 4, 1798770712372, 1798770712445, 'done', 'default', 'admin', '', 'default', NULL, NULL, NULL, NULL, NULL);
INSERT INTO cogwheel.runs (id, serial, thread_id, first_position, last_position, created_at, ended_at, status, namespace, identity, end_user, agent, idempotency_key, request_digest, trace_context, message, epilogue) OVERRIDING SYSTEM VALUE VALUES ('01a2cf16-df81-70f6-918c-798f6e6795af', 3, 2, 5, 5, 1798770712455, 1798770712477, 'done', 'default', 'admin', '', 'default', NULL, NULL, NULL, NULL, NULL);
INSERT INTO cogwheel.runs (id, serial, thread_id, first_position, last_position, created_at, ended_at, status, namespace, identity, end_user, agent, idempotency_key, request_digest, trace_context, message, epilogue) OVERRIDING SYSTEM VALUE VALUES ('01a2cf16-dfa7-742e-9660-738a1a526c56', 4, 3, 1, NULL, 1798770712493, NULL, 'running', 'default', 'admin', '', 'looper', NULL, NULL, NULL, NULL, NULL);
INSERT INTO cogwheel.runs (id, serial, thread_id, first_position, last_position, created_at, ended_at, status, namespace, identity, end_user, agent, idempotency_key, request_digest, trace_context, message, epilogue) OVERRIDING SYSTEM VALUE VALUES ('01a2cf16-dfba-72d1-b40b-743d985e1ff0', 5, 3, NULL, NULL, 1798770712513, NULL, 'queued', 'default', 'admin', '', 'looper', NULL, NULL, NULL, '\x416e6420616e6f746865722e', NULL);
INSERT INTO cogwheel.runs (id, serial, thread_id, first_position, last_position, created_at, ended_at, status, namespace, identity, end_user, agent, idempotency_key, request_digest, trace_context, message, epilogue) OVERRIDING SYSTEM VALUE VALUES ('01a2cf16-dfc5-7069-a594-aa7ae1b1cc76', 6, 4, 1, NULL, 1798770712525, NULL, 'running', 'default', 'admin', '', 'default', NULL, NULL, NULL, NULL, NULL);
INSERT INTO cogwheel.runs (id, serial, thread_id, first_position, last_position, created_at, ended_at, status, namespace, identity, end_user, agent, idempotency_key, request_digest, trace_context, message, epilogue) OVERRIDING SYSTEM VALUE VALUES ('01a2cf16-dfde-73df-937f-65b794c30559', 7, 5, 1, NULL, 1798770712544, NULL, 'running', 'default', 'admin', '', 'careful', NULL, NULL, NULL, NULL, NULL);
INSERT INTO cogwheel.threads (id, namespace, identity, end_user, name, agent, "position", epoch, journal_version, active_run, cancelling, queued, started_through, cleared_through, clears, updated_at) OVERRIDING SYSTEM VALUE VALUES (1, 'default', 'admin', '', 'finished', 'default', 4, 2, 1, NULL, false, 0, 1, 0, 0, 1798770712364);
INSERT INTO cogwheel.threads (id, namespace, identity, end_user, name, agent, "position", epoch, journal_version, active_run, cancelling, queued, started_through, cleared_through, clears, updated_at) OVERRIDING SYSTEM VALUE VALUES (2, 'default', 'admin', '', 'shown', 'default', 5, 4, 2, NULL, false, 0, 3, 0, 0, 1798770712477);
INSERT INTO cogwheel.threads (id, namespace, identity, end_user, name, agent, "position", epoch, journal_version, active_run, cancelling, queued, started_through, cleared_through, clears, updated_at) OVERRIDING SYSTEM VALUE VALUES (3, 'default', 'admin', '', 'looper', 'looper', 1, 1, 1, '01a2cf16-dfa7-742e-9660-738a1a526c56', false, 1, 4, 0, 0, 1798770712513);
INSERT INTO cogwheel.threads (id, namespace, identity, end_user, name, agent, "position", epoch, journal_version, active_run, cancelling, queued, started_through, cleared_through, clears, updated_at) OVERRIDING SYSTEM VALUE VALUES (4, 'default', 'admin', '', 'default', 'default', 2, 1, 1, '01a2cf16-dfc5-7069-a594-aa7ae1b1cc76', false, 0, 6, 0, 0, 1798770712532);
INSERT INTO cogwheel.threads (id, namespace, identity, end_user, name, agent, "position", epoch, journal_version, active_run, cancelling, queued, started_through, cleared_through, clears, updated_at) OVERRIDING SYSTEM VALUE VALUES (5, 'default', 'admin', '', 'careful', 'careful', 2, 2, 2, '01a2cf16-dfde-73df-937f-65b794c30559', false, 0, 7, 0, 0, 1798770712563);
INSERT INTO cogwheel.waits (run_id, number, serial, root_run, thread_id, created_at, deadline, settled_by, namespace, kind, request, farewell) OVERRIDING SYSTEM VALUE VALUES ('01a2cf16-dfde-73df-937f-65b794c30559', 1, 1, '01a2cf16-dfde-73df-937f-65b794c30559', 5, 1798770712563, 1830306712563, NULL, 'default', 'owner', '\x080118f297a0b6a23522137661756c745f5f6765745f637573746f6d65722a0f7b226e616d65223a22c3857361227d', NULL);
INSERT INTO cogwheel.work (thread_id, owner, wake_at) VALUES (3, 'ffb4c428-2206-4a96-96e2-6ae66768755b', 1798770712493);
INSERT INTO cogwheel.work (thread_id, owner, wake_at) VALUES (4, 'ffb4c428-2206-4a96-96e2-6ae66768755b', 1798770712525);
INSERT INTO cogwheel.work (thread_id, owner, wake_at) VALUES (5, NULL, 1830306712563);
SELECT pg_catalog.setval('cogwheel.inbox_id_seq', 1, false);
SELECT pg_catalog.setval('cogwheel.outbox_id_seq', 1, false);
SELECT pg_catalog.setval('cogwheel.runs_serial_seq', 7, true);
SELECT pg_catalog.setval('cogwheel.test_reports_serial_seq', 1, false);
SELECT pg_catalog.setval('cogwheel.threads_id_seq', 5, true);
SELECT pg_catalog.setval('cogwheel.waits_serial_seq', 1, true);
ALTER TABLE ONLY cogwheel.calls
    ADD CONSTRAINT calls_pkey PRIMARY KEY (run_id, number);
ALTER TABLE ONLY cogwheel.inbox
    ADD CONSTRAINT inbox_pkey PRIMARY KEY (thread_id, id);
ALTER TABLE ONLY cogwheel.journal
    ADD CONSTRAINT journal_pkey PRIMARY KEY (thread_id, "position");
ALTER TABLE ONLY cogwheel.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY cogwheel.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (id);
ALTER TABLE ONLY cogwheel.replicas
    ADD CONSTRAINT replicas_pkey PRIMARY KEY (id);
ALTER TABLE ONLY cogwheel.resources
    ADD CONSTRAINT resources_pkey PRIMARY KEY (namespace, kind, name);
ALTER TABLE ONLY cogwheel.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY cogwheel.snapshots
    ADD CONSTRAINT snapshots_pkey PRIMARY KEY (thread_id);
ALTER TABLE ONLY cogwheel.test_reports
    ADD CONSTRAINT test_reports_pkey PRIMARY KEY (id);
ALTER TABLE ONLY cogwheel.threads
    ADD CONSTRAINT threads_namespace_identity_end_user_name_key UNIQUE (namespace, identity, end_user, name);
ALTER TABLE ONLY cogwheel.threads
    ADD CONSTRAINT threads_pkey PRIMARY KEY (id);
ALTER TABLE ONLY cogwheel.waits
    ADD CONSTRAINT waits_pkey PRIMARY KEY (run_id, number);
ALTER TABLE ONLY cogwheel.work
    ADD CONSTRAINT work_pkey PRIMARY KEY (thread_id);
CREATE INDEX approvals_by_namespace ON cogwheel.waits USING btree (namespace, serial) WHERE ((settled_by IS NULL) AND (kind <> 'agent'::text));
CREATE INDEX approvals_by_root ON cogwheel.waits USING btree (root_run) WHERE ((settled_by IS NULL) AND (kind <> 'agent'::text));
CREATE INDEX outbox_by_due ON cogwheel.outbox USING btree (due_at);
CREATE UNIQUE INDEX runs_by_key ON cogwheel.runs USING btree (namespace, identity, end_user, idempotency_key) WHERE (idempotency_key IS NOT NULL);
CREATE INDEX runs_by_namespace ON cogwheel.runs USING btree (namespace, serial);
CREATE INDEX runs_by_owner ON cogwheel.runs USING btree (namespace, identity, end_user, serial);
CREATE INDEX runs_by_thread ON cogwheel.runs USING btree (thread_id, serial);
CREATE INDEX test_reports_by_namespace ON cogwheel.test_reports USING btree (namespace, serial);
CREATE INDEX threads_by_owner ON cogwheel.threads USING btree (namespace, identity, end_user, id);
CREATE INDEX waits_by_thread ON cogwheel.waits USING btree (thread_id);
CREATE INDEX work_by_wake ON cogwheel.work USING btree (wake_at);
CREATE TRIGGER run_ended AFTER DELETE OR UPDATE OF ended_at ON cogwheel.runs FOR EACH ROW WHEN (((old.epilogue IS NOT NULL) AND (old.ended_at IS NULL))) EXECUTE FUNCTION cogwheel.post_epilogue();
CREATE TRIGGER wait_abandoned AFTER DELETE ON cogwheel.waits FOR EACH ROW WHEN (((old.farewell IS NOT NULL) AND (old.settled_by IS NULL))) EXECUTE FUNCTION cogwheel.post_farewell();
ALTER TABLE ONLY cogwheel.waits
    ADD CONSTRAINT waits_run_id_fkey FOREIGN KEY (run_id) REFERENCES cogwheel.runs(id) ON DELETE CASCADE;
