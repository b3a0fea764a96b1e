-- Runs that wait for days stay in `work`. With this, nobody reads them until they are due.
create index work_by_wake on cogwheel.work (wake_at);

-- The next three functions make the commonest writes for many threads at once, so that those share a round trip, each
-- statement's start and a flush. Their parameters are columns: one write has the same place in each.
--
-- Each makes only the writes that are plain, and returns their places. The caller makes the others one by one, with the
-- function that knows every case. None waits for a thread's lock, so a busy thread holds up no other. Called in this
-- order, and with new threads sorted by name, they cannot deadlock.
--
-- No table is joined, so no statistics can lead to a plan that reads more than these rows. `offset 0` keeps it so.

-- `accept_2`, for messages that start a run on an idle thread. Gives the place, thread and epoch of each.
create function cogwheel.start_many(
    _namespaces text[], _identities text[], _end_users text[], _names text[], _agents text[], _keys text[],
    _trace_contexts text[], _agents_are_assumed boolean[], _runs uuid[], _replicas uuid[],
    _journal_versions bigint[], _needs_versions bigint[], _threads bigint[], _afters bigint[],
    _entries bytea[], _digests bytea[], _epilogues bytea[]
) returns bigint[] language plpgsql as $$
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

-- `append`, for entries of an active run whose thread has no mail, and nothing queued if the run ends.
-- A call names its append by place. One without an attempt has been answered, and one with an attempt is opened.
create function cogwheel.append_many(
    _threads bigint[], _epochs bigint[], _afters bigint[], _journal_versions bigint[],
    _call_places bigint[], _call_numbers bigint[], _call_attempts bigint[], _entries bytea[], _ends text[],
    _grant_deadline bigint
) returns bigint[] language plpgsql as $$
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

-- Grants calls that are open.
create function cogwheel.grant_many(_runs uuid[], _proxies uuid[], _numbers bigint[], _attempts bigint[], _leases bigint[])
returns bigint[] language plpgsql as $$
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

-- A function keeps its plans. One that was made while a table was nearly empty would go on reading all of it.
declare
    writer regprocedure;
begin
    for writer in
        select oid from pg_proc where pronamespace = 'cogwheel'::regnamespace and proname in (
            'start_many', 'append_many', 'grant_many', 'accept_2', 'append', 'append_with_ties', 'deliver', 'cancel',
            'settle', 'tell')
    loop
        execute format('alter function %s set enable_seqscan = off set enable_bitmapscan = off set jit = off
                        set plan_cache_mode = force_generic_plan', writer);
    end loop;
end;
