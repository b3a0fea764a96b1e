-- Each write is one call of one function, so a lock is never held while the database waits for a client, and nothing
-- depends on the connection. After a function has locked its thread, its later statements see all earlier commits.
--
-- Two releases run side by side, so a released function is never changed in a way that its callers would notice:
-- a migration adds one under a new name.

-- A thread that someone other than its owner changed, and the calls that should now stop.
create type cogwheel.disturbed as (thread_id bigint, owner uuid, stop_run uuid, stop_numbers bigint[]);

create function cogwheel.disturbed(t cogwheel.threads, stop boolean) returns cogwheel.disturbed language plpgsql as $$
begin
    return (t.id, (select owner from cogwheel.work where thread_id = t.id), t.active_run,
            array(select number from cogwheel.calls where stop and run_id = t.active_run and proxy is not null));
end $$;

create function cogwheel.wake(thread bigint) returns void language plpgsql as $$
begin
    insert into cogwheel.work as w values (thread, null, cogwheel.now_ms())
    on conflict (thread_id) do update set wake_at = excluded.wake_at where w.wake_at > excluded.wake_at;
end $$;

-- Closing the rows settles any race with a grant: from here on, `proxy` says whether each call started.
create function cogwheel.request_cancel(t cogwheel.threads) returns void language plpgsql as $$
begin
    update cogwheel.threads set cancelling = true where id = t.id;
    update cogwheel.calls set closed = true, due_at = cogwheel.now_ms() + 86400000 where run_id = t.active_run;
    perform cogwheel.wake(t.id);
end $$;

create function cogwheel.accept(
    _namespace text, _identity text, _end_user text, _name text, _run uuid, _agent text, _agent_is_assumed boolean,
    _message bytea, _key text, _digest bytea, _when_busy text, _max_queued bigint,
    _replica uuid, _journal_version bigint, _opening_thread bigint, _opening_after bigint, _opening bytea, _trace_context text,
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

create function cogwheel.append(
    _thread bigint, _epoch bigint, _after bigint, _entry bytea, _journal_version bigint, _starts uuid, _ends text,
    _release_for bigint, _grant_deadline bigint,
    _consumed bigint[], _answered bigint[], _closed bigint[], _opened bigint[], _attempts bigint[]
) returns text language plpgsql as $$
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

-- The entry that it stands for must still exist, or it would bring back what a clear or a delete erased.
create function cogwheel.save_snapshot(_thread bigint, _position bigint, _entry bytea) returns void language plpgsql as $$
begin
    perform from cogwheel.threads where id = _thread for update;
    insert into cogwheel.snapshots as s
    select thread_id, position, _entry from cogwheel.journal where thread_id = _thread and position = _position
    on conflict (thread_id) do update set position = excluded.position, entry = excluded.entry
    where s.position < excluded.position;
end $$;

create function cogwheel.cancel(_run uuid) returns setof cogwheel.disturbed language plpgsql as $$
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

create function cogwheel.erase_contents(_thread bigint) returns void language plpgsql as $$
begin
    delete from cogwheel.journal where thread_id = _thread;
    delete from cogwheel.snapshots where thread_id = _thread;
    delete from cogwheel.inbox where thread_id = _thread;
    delete from cogwheel.calls where thread_id = _thread;
    delete from cogwheel.work where thread_id = _thread;
end $$;

-- A null in `_clears` deletes the thread.
create function cogwheel.erase(_namespace text, _identity text, _end_user text, _name text, _id bigint, _clears bigint)
returns setof cogwheel.disturbed language plpgsql as $$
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

create function cogwheel.deliver(_run uuid, _number bigint, _attempt bigint, _proxy uuid, _overdue boolean, _signal bytea)
returns setof cogwheel.disturbed language plpgsql as $$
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

create function cogwheel.renew(
    _replica uuid, _address text, _version text, _lease bigint, _proxy_lease bigint, _reap_runtimes boolean,
    _reap_proxies boolean, _proxies uuid[]
) returns void language plpgsql as $$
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

create function cogwheel.claim(
    _replica uuid, _journal_version bigint, _limit bigint, _except text[], _strays bigint[], _stray_epochs bigint[]
) returns setof cogwheel.threads language plpgsql as $$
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

-- Run ids start with their time, so the primary key finds old runs.
create function cogwheel.expire(_age bigint, _max_threads bigint) returns bigint language plpgsql as $$
declare
    cutoff bigint := greatest(cogwheel.now_ms() - _age, 0);
    ids_before uuid := rpad(lpad(to_hex(cutoff), 12, '0'), 32, 'f');
    thread bigint;
    touched bigint := 0;
begin
    for thread in
        select id from cogwheel.threads
        where id in (select thread_id from cogwheel.runs where id < ids_before and ended_at < cutoff limit _max_threads)
        for update skip locked
    loop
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

-- A null in `_sealed` deletes that resource.
create function cogwheel.change_catalogue(
    _based_on bigint, _namespaces text[], _kinds text[], _names text[], _managers text[], _sealed bytea[]
) returns boolean language plpgsql as $$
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
