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
CREATE TYPE cogwheel.open_call AS (
	number bigint,
	attempt bigint,
	awaits text,
	root_run uuid,
	timeout bigint,
	proxy uuid,
	request bytea,
	farewell bytea,
	is_undo boolean
);
CREATE TYPE cogwheel.accept AS (
	namespace text,
	identity text,
	end_user text,
	name text,
	run uuid,
	agent text,
	agent_is_assumed boolean,
	needs_version bigint,
	when_busy text,
	max_queued bigint,
	key text,
	digest bytea,
	trace_context text,
	epilogue bytea,
	replica uuid,
	journal_version bigint,
	opening_thread bigint,
	opening_after bigint,
	opening bytea,
	opened cogwheel.open_call[],
	message bytea,
	parent uuid,
	root uuid,
	max_sub_agents bigint,
	timer uuid,
	timer_due_at bigint,
	timer_revision bigint,
	timer_next_at bigint,
	follows uuid,
	steering bytea,
	revision text,
	stand_in text,
	trial text,
	is_owed boolean,
	held bigint,
	scopes uuid[],
	has_new_id boolean
);
CREATE TYPE cogwheel.disturbed AS (
	thread_id bigint,
	owner uuid,
	stop_run uuid,
	stop_numbers bigint[]
);
CREATE TYPE cogwheel.accepted AS (
	outcome text,
	run uuid,
	agent text,
	thread bigint,
	epoch bigint,
	disturbed cogwheel.disturbed
);
CREATE TYPE cogwheel.charge AS (
	namespace text,
	identity text,
	end_user text,
	day bigint,
	month bigint,
	path text,
	agent text,
	model text,
	model_runs bigint,
	runs bigint,
	model_calls bigint,
	input_tokens bigint,
	cached_tokens bigint,
	output_tokens bigint,
	cost bigint,
	estimated_calls bigint,
	estimated_tokens bigint
);
CREATE TYPE cogwheel.new_memory AS (
	id uuid,
	is_note boolean,
	from_user boolean,
	digest bytea,
	words bytea,
	text text
);
CREATE TYPE cogwheel.append AS (
	thread bigint,
	epoch bigint,
	after bigint,
	journal_version bigint,
	starts uuid,
	ends text,
	release_for bigint,
	entry bytea,
	consumed bigint[],
	answered bigint[],
	closed bigint[],
	opened cogwheel.open_call[],
	posts bytea[],
	takes_cancel boolean,
	joins uuid[],
	drops_messages boolean,
	forgotten uuid[],
	memories cogwheel.new_memory[],
	revision text,
	charges cogwheel.charge[],
	settles boolean,
	tally bytea,
	has_problems boolean
);
CREATE TYPE cogwheel.copied AS (
	id uuid,
	origin uuid,
	run uuid
);
CREATE TYPE cogwheel."grant" AS (
	run uuid,
	number bigint,
	attempt bigint,
	proxy uuid,
	lease bigint
);
CREATE TYPE cogwheel.trigger_change AS (
	namespace text,
	name text,
	manager text,
	sealed bytea,
	timer uuid,
	due_at bigint,
	as_of bigint
);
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
CREATE FUNCTION cogwheel.accept_all(_accepts cogwheel.accept[], _wait boolean) RETURNS cogwheel.accepted[]
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET default_toast_compression TO 'lz4'
    AS $$
declare
    now bigint := cogwheel.now_ms();
    answers cogwheel.accepted[] := array_fill(null::cogwheel.accepted, array[cardinality(_accepts)]);
    a cogwheel.accept;
    t cogwheel.threads;
    ids bigint[];
    run_ids uuid[];
    key_lock bigint;
    key_locks bigint[];
    held cogwheel.threads[];
    root cogwheel.threads;
    parent cogwheel.threads;
    working bigint[];
    known_runs uuid[];
    erasable uuid[];
    stones cogwheel.tombstones[];
    earlier uuid;
    is_repeat boolean;
    refusal text;
    claims boolean;
    starts boolean;
    new_serial bigint;
    changed cogwheel.threads[];
    new_runs cogwheel.runs[];
    new_work cogwheel.work[];
    entries cogwheel.journal[];
    call cogwheel.open_call;
    opened cogwheel.calls[];
begin
    for i in 1..cardinality(_accepts) loop
        a := _accepts[i];
        run_ids[i] := a.run;
        erasable := erasable || a.scopes || a.run;
        continue when a.key is null;
        -- A key spans threads, so the thread's lock alone would let two requests with one key both pass.
        key_lock := hashtextextended(concat_ws('/', a.namespace, a.identity, a.end_user, a.key), 0);
        if _wait then
            perform pg_advisory_xact_lock(key_lock);
        end if;
        if array_position(key_locks, key_lock) is null and pg_try_advisory_xact_lock(key_lock) then
            key_locks[i] := key_lock;
        end if;
    end loop;
    -- With no statistics, `name = n.name` may be looked for among all of an owner's threads. The order rules that out.
    ids := array(select (
        select id from cogwheel.threads
        where (namespace, identity, end_user) = (n.namespace, n.identity, n.end_user) and name between n.name and n.name
        order by name) from unnest(_accepts) n);
    foreach t in array cogwheel.lock_threads(ids, _wait) loop
        held[array_position(ids, t.id)] := t;
    end loop;
    select array(select thread_id from cogwheel.work where thread_id = any(ids)), array(select id from cogwheel.runs where id = any(run_ids)),
           array(select s from cogwheel.tombstones s where id = any(erasable))
    into working, known_runs, stones;
    for i in 1..cardinality(_accepts) loop
        a := _accepts[i];
        t := held[i];
        continue when t.id is distinct from ids[i] or a.key is not null and key_locks[i] is null;
        is_repeat := a.run = any(known_runs);
        earlier := case when is_repeat then a.run end;
        if a.key is not null and not is_repeat then
            select id, request_digest = a.digest into earlier, is_repeat from cogwheel.runs
            where (namespace, identity, end_user, idempotency_key) = (a.namespace, a.identity, a.end_user, a.key);
        end if;
        if a.parent is not null and not is_repeat then
            -- With these locks, a cancel or an erasure above it either comes first or finds the new thread.
            root := (cogwheel.lock_threads(array(select thread_id from cogwheel.runs where id = a.root), _wait))[1];
            parent := (cogwheel.lock_threads(array(select thread_id from cogwheel.runs where id = a.parent), _wait))[1];
            continue when (root.id is null or parent.id is null) and not _wait;
        end if;
        refusal := case
            when is_repeat then 'repeat'
            when earlier is not null then 'key_reused'
            when a.parent is not null and ((a.parent, a.root) is distinct from (parent.active_run, root.active_run)
                                           or parent.cancelling or root.cancelling) then 'parent_gone'
            when a.agent_is_assumed and a.agent <> coalesce(t.agent, 'default') then 'other_agent'
            when a.when_busy = 'reject' and (t.active_run is not null or t.queued > 0) then 'busy'
            when a.when_busy in ('enqueue', 'steer') and coalesce(t.queued, 0) >= a.max_queued then 'queue_full' end;
        if refusal is null and cardinality(stones) > 0 then
            select 'erased' into refusal from unnest(stones) s
            where s.id = a.run and a.has_new_id or s.id = any(a.scopes) and s.erased_at > now - a.held;
            if found then
                -- An earlier try may still be on its way, and would seem younger.
                insert into cogwheel.tombstones values (a.run, now) on conflict do nothing;
            end if;
        end if;
        if refusal is null and a.follows is not null then
            select 'parent_gone' into refusal
            where not exists (select from cogwheel.runs where id = a.follows and thread_id = t.id and serial > t.cleared_through);
        end if;
        if refusal is null and a.max_sub_agents is not null then
            select 'tree_full' into refusal from cogwheel.branches where ancestor = a.root having count(*) >= a.max_sub_agents;
        end if;
        if refusal is null and a.timer is not null then
            if _wait then
                perform from cogwheel.timers where id = a.timer for update;
            end if;
            perform from cogwheel.timers where id = a.timer and (due_at, revision) = (a.timer_due_at, a.timer_revision)
            for update skip locked;
            continue when not found and not _wait;
            refusal := case when not found then 'timer_moved' end;
        end if;
        if refusal is not null then
            answers[i] := (refusal, earlier, coalesce(t.agent, 'default'), null, null, null)::cogwheel.accepted;
            continue;
        elsif t.id is null then
            insert into cogwheel.threads (namespace, identity, end_user, name, agent, updated_at)
            values (a.namespace, a.identity, a.end_user, a.name, a.agent, now) on conflict do nothing returning * into t;
            continue when not found;
        elsif a.when_busy = 'interrupt' and t.id = any(working) then
            with dropped as (
                update cogwheel.runs set status = 'cancelled', ended_at = now
                where thread_id = t.id and serial > t.started_through and status = 'queued' and is_owed is not true returning id)
            select t.queued - count(*) into t.queued from dropped;
            perform cogwheel.request_cancel(t) where t.active_run is not null;
        elsif a.steering is not null and t.active_run is not null then
            perform cogwheel.receive(t, a.steering);
        end if;
        claims := t.id <> all(working) and a.replica is not null and t.journal_version <= a.journal_version;
        starts := claims and a.opening is not null and a.opening_after = t.position and a.opening_thread is not distinct from ids[i];
        new_serial := nextval('cogwheel.runs_serial_seq');
        t.agent := a.agent;
        t.epoch := t.epoch + claims::int;
        t.journal_version := greatest(t.journal_version, a.needs_version);
        if starts then
            t.position := t.position + 1;
            t.active_run := a.run;
            t.started_through := new_serial;
            entries := entries || (t.id, t.position, a.opening)::cogwheel.journal;
            foreach call in array a.opened loop
                opened := opened || cogwheel.call_row(t, call, now);
            end loop;
        else
            t.queued := t.queued + 1;
        end if;
        changed := changed || t;
        new_runs := new_runs || (
            a.run, new_serial, t.id, case when starts then t.position end, null, now, null,
            case when starts then 'running' else 'queued' end, a.namespace, a.identity, a.end_user,
            coalesce(a.stand_in, a.agent), a.key, a.digest, a.trace_context, case when not starts then a.message end, a.epilogue, null,
            case when starts then a.revision end, case when a.stand_in is not null then a.agent end, a.trial, null, null,
            a.is_owed)::cogwheel.runs;
        if t.id <> all(working) then
            new_work := new_work || (t.id, case when claims then a.replica end, now)::cogwheel.work;
        end if;
        if a.max_sub_agents is not null then
            insert into cogwheel.branches values (a.root, a.run, 0) on conflict do nothing;
        end if;
        if a.timer_next_at is not null then
            update cogwheel.timers set due_at = a.timer_next_at, wake_at = a.timer_next_at, last_run = a.run where id = a.timer;
        elsif a.timer is not null then
            delete from cogwheel.timers where id = a.timer;
        end if;
        answers[i] := (case when starts then 'started' when claims then 'claimed' else 'queued' end, null, null, t.id, t.epoch,
                       case when not claims then cogwheel.disturbed(t, a.when_busy = 'interrupt') end)::cogwheel.accepted;
    end loop;
    with recorded as (insert into cogwheel.runs overriding system value select * from unnest(new_runs)),
         owned as (insert into cogwheel.work select * from unnest(new_work)),
         journalled as (insert into cogwheel.journal select * from unnest(entries))
    insert into cogwheel.threads overriding system value select * from unnest(changed)
    on conflict (id) do update
    set (agent, position, epoch, journal_version, active_run, queued, started_through, updated_at) = (
        excluded.agent, excluded.position, excluded.epoch, excluded.journal_version, excluded.active_run, excluded.queued,
        excluded.started_through, now);
    if opened is not null then
        insert into cogwheel.calls select * from unnest(opened);
    end if;
    return answers;
end $$;
CREATE FUNCTION cogwheel.add_usage(_charges cogwheel.charge[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
begin
    insert into cogwheel.usage as u
    select namespace, day, path, model, cogwheel.take_lane(namespace), agent, sum(model_runs),
           sum(runs), sum(model_calls), sum(input_tokens), sum(cached_tokens),
           sum(output_tokens), sum(cost), sum(estimated_calls), sum(estimated_tokens)
    from unnest(_charges) group by namespace, day, path, model, agent
    on conflict (namespace, day, path, model, lane) do update
    set model_runs = u.model_runs + excluded.model_runs,
        runs = u.runs + excluded.runs, model_calls = u.model_calls + excluded.model_calls,
        input_tokens = u.input_tokens + excluded.input_tokens, cached_tokens = u.cached_tokens + excluded.cached_tokens,
        output_tokens = u.output_tokens + excluded.output_tokens, cost = least(u.cost + excluded.cost, 2000000000000000000),
        estimated_calls = u.estimated_calls + excluded.estimated_calls, estimated_tokens = u.estimated_tokens + excluded.estimated_tokens;
    insert into cogwheel.user_usage as u
    select namespace, is_month, since, identity, end_user, path, cogwheel.take_lane(concat_ws('/', namespace, identity, end_user)),
           sum(runs), sum(model_calls), sum(input_tokens), sum(cached_tokens),
           sum(output_tokens), sum(cost), sum(estimated_calls), sum(estimated_tokens)
    from unnest(_charges), lateral (values (false, day), (true, month)) period (is_month, since)
    group by namespace, is_month, since, identity, end_user, path
    on conflict (namespace, is_month, day, identity, end_user, path, lane) do update
    set runs = u.runs + excluded.runs, model_calls = u.model_calls + excluded.model_calls,
        input_tokens = u.input_tokens + excluded.input_tokens, cached_tokens = u.cached_tokens + excluded.cached_tokens,
        output_tokens = u.output_tokens + excluded.output_tokens, cost = least(u.cost + excluded.cost, 2000000000000000000),
        estimated_calls = u.estimated_calls + excluded.estimated_calls, estimated_tokens = u.estimated_tokens + excluded.estimated_tokens;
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
CREATE FUNCTION cogwheel.append_all(_appends cogwheel.append[], _wait boolean) RETURNS text[]
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET default_toast_compression TO 'lz4'
    AS $$
declare
    now bigint := cogwheel.now_ms();
    answers text[] := array_fill(case when _wait then 'fenced' end, array[cardinality(_appends)]);
    a cogwheel.append;
    t cogwheel.threads;
    i int;
    call cogwheel.open_call;
    ids bigint[];
    held cogwheel.threads[];
    with_signals bigint[];
    has_mail boolean;
    changed cogwheel.threads[];
    entries cogwheel.journal[];
    opened cogwheel.calls[];
    idle bigint[];
    charges cogwheel.charge[];
    settled uuid[];
    -- These have each run at the place of its write.
    answering uuid[];
    ending uuid[];
begin
    foreach a in array _appends loop
        ids := ids || a.thread;
    end loop;
    held := cogwheel.lock_threads(ids, _wait);
    with_signals := array(select thread_id from cogwheel.inbox where thread_id = any(ids));
    foreach t in array held loop
        i := array_position(ids, t.id);
        a := _appends[i];
        if t.epoch <> a.epoch or t.position <> a.after then
            -- Only this epoch's holder can have written the next entry: this is a repeat of a commit whose reply was lost.
            answers[i] := case when t.epoch = a.epoch and t.position = a.after + 1 and a.entry is not null then 'mail' else 'fenced' end;
            continue;
        elsif a.starts is not null then
            update cogwheel.runs set status = 'running', first_position = a.after + 1, message = null, revision = a.revision
            where id = a.starts and status = 'queued' returning id, serial, t.queued - 1 into t.active_run, t.started_through, t.queued;
            answers[i] := 'run_gone';
            continue when not found;
        elsif cardinality(a.joins) > 0 then
            answers[i] := 'run_gone';
            continue when cardinality(a.joins) > (select count(*) from cogwheel.runs where id = any(a.joins) and status = 'queued');
            -- In two steps, so that no epilogue is posted.
            update cogwheel.runs set epilogue = null, message = null, origin = t.active_run where id = any(a.joins);
            update cogwheel.runs set status = 'done', ended_at = now where id = any(a.joins);
            t.queued := t.queued - cardinality(a.joins);
        end if;
        if a.entry is not null then
            t.position := t.position + 1;
            t.journal_version := greatest(t.journal_version, a.journal_version);
            entries := entries || (t.id, t.position, a.entry)::cogwheel.journal;
        end if;
        has_mail := t.id = any(with_signals);
        if cardinality(a.consumed) > 0 then
            delete from cogwheel.inbox where thread_id = t.id and id = any(a.consumed);
            has_mail := exists (select from cogwheel.inbox where thread_id = t.id);
        end if;
        if cardinality(a.answered) > 0 then
            answering[i] := t.active_run;
        end if;
        if not a.closed <@ a.answered then
            -- One that a proxy has stays for a day, so that its late result finds its thread.
            update cogwheel.calls set closed = true, due_at = now + 86400000 where run_id = t.active_run and number = any(a.closed);
            delete from cogwheel.calls where run_id = t.active_run and number = any(a.closed) and proxy is null;
        end if;
        t.cancelling := t.cancelling and not a.takes_cancel;
        foreach call in array a.opened loop
            opened := opened || cogwheel.call_row(t, call, now);
        end loop;
        if cardinality(a.posts) > 0 then
            insert into cogwheel.outbox (run_id, namespace, post) select t.active_run, t.namespace, unnest(a.posts);
        end if;
        if a.drops_messages or cardinality(a.forgotten) + cardinality(a.memories) > 0 then
            perform cogwheel.change_memory(t, a);
        end if;
        charges := charges || a.charges;
        if a.settles then
            settled := settled || t.active_run;
        end if;
        if a.ends is not null then
            ending[i] := t.active_run;
            t.active_run := null;
            t.cancelling := false;
        end if;
        has_mail := has_mail or t.cancelling;
        if not has_mail and t.active_run is null and t.queued = 0 then
            idle := idle || t.id;
            t.epoch := t.epoch + 1;
        elsif a.release_for is not null then
            update cogwheel.work set owner = null, wake_at = now + case when has_mail then 0 else a.release_for end where thread_id = t.id;
            t.epoch := t.epoch + 1;
        end if;
        changed[i] := t;
        answers[i] := case when t.epoch > a.epoch then 'released' when has_mail or t.active_run is null then 'mail' else 'kept' end;
    end loop;
    with journalled as (insert into cogwheel.journal select * from unnest(entries))
    insert into cogwheel.threads overriding system value select * from unnest(changed) where id is not null
    on conflict (id) do update
    set (position, epoch, journal_version, active_run, cancelling, queued, started_through, updated_at) = (
        excluded.position, excluded.epoch, excluded.journal_version, excluded.active_run, excluded.cancelling, excluded.queued,
        excluded.started_through, now);
    if answering is not null then
        delete from cogwheel.calls where run_id = any(answering) and number = any((_appends[array_position(answering, run_id)]).answered);
    end if;
    if opened is not null then
        insert into cogwheel.calls select * from unnest(opened)
        on conflict (run_id, number) do update
        set (attempt, proxy, closed, due_at, awaits, serial, created_at, root_run, namespace, request, farewell, is_undo) = (
            excluded.attempt, excluded.proxy, excluded.closed, excluded.due_at, excluded.awaits, excluded.serial, now, excluded.root_run,
            excluded.namespace, excluded.request, excluded.farewell, excluded.is_undo);
    end if;
    if ending is not null then
        update cogwheel.runs
        set status = (_appends[array_position(ending, id)]).ends, ended_at = now, tally = (_appends[array_position(ending, id)]).tally,
            has_problems = (_appends[array_position(ending, id)]).has_problems,
            last_position = (changed[array_position(ids, thread_id)]).position
        where id = any(ending);
    end if;
    if settled is not null then
        delete from cogwheel.reservations where id = any(settled);
    end if;
    if cardinality(charges) > 0 then
        perform cogwheel.add_usage(charges);
    end if;
    if idle is not null then
        delete from cogwheel.work where thread_id = any(idle);
    end if;
    return answers;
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
SET default_tablespace = '';
SET default_table_access_method = heap;
CREATE TABLE cogwheel.calls (
    run_id uuid NOT NULL,
    number bigint NOT NULL,
    attempt bigint NOT NULL,
    thread_id bigint NOT NULL,
    proxy uuid,
    closed boolean NOT NULL,
    due_at bigint NOT NULL,
    awaits text DEFAULT 'proxy'::text NOT NULL,
    serial bigint NOT NULL,
    created_at bigint DEFAULT 0 NOT NULL,
    root_run uuid,
    namespace text COLLATE pg_catalog."C",
    request bytea DEFAULT '\x'::bytea NOT NULL,
    farewell bytea,
    is_undo boolean DEFAULT false NOT NULL
)
WITH (fillfactor='70', autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='1000');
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
    updated_at bigint NOT NULL,
    forked_from bigint
)
WITH (fillfactor='80');
CREATE FUNCTION cogwheel.call_row(t cogwheel.threads, c cogwheel.open_call, now bigint) RETURNS cogwheel.calls
    LANGUAGE plpgsql
    AS $$
declare
    closed boolean := t.cancelling and not c.is_undo or c.awaits <> 'proxy';
begin
    return (t.active_run, c.number, c.attempt, t.id, case when not closed then c.proxy end, closed, now + c.timeout, c.awaits,
            nextval('cogwheel.calls_serial_seq'), now, c.root_run, t.namespace, c.request, c.farewell, c.is_undo)::cogwheel.calls;
end $$;
CREATE FUNCTION cogwheel.cancel(_run uuid) RETURNS SETOF cogwheel.disturbed
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET default_toast_compression TO 'lz4'
    AS $$
declare
    t cogwheel.threads := cogwheel.lock_thread_of(_run);
    child bigint;
begin
    if t.active_run = _run then
        perform cogwheel.request_cancel(t);
        return next cogwheel.disturbed(t, true);
        foreach child in array cogwheel.children(t, array[_run::text]) loop
            return query select * from cogwheel.cancel((select id from cogwheel.runs where thread_id = child order by serial limit 1));
        end loop;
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
    delete from cogwheel.revisions where (namespace, agent) in (
        select namespace, name from unnest(_namespaces, _kinds, _names, _sealed) given (namespace, kind, name, sealed)
        where kind = 'Agent' and sealed is null);
    delete from cogwheel.resources where (namespace, kind, name) in (select * from unnest(_namespaces, _kinds, _names));
    insert into cogwheel.resources (namespace, kind, name, manager, sealed, revision)
    select *, _based_on + 1 from unnest(_namespaces, _kinds, _names, _managers, _sealed) as r (a, b, c, d, sealed)
    where r.sealed is not null;
    return true;
end $$;
CREATE FUNCTION cogwheel.change_memory(t cogwheel.threads, a cogwheel.append) RETURNS void
    LANGUAGE plpgsql
    AS $$
begin
    if a.drops_messages then
        delete from cogwheel.memories where run_id = any(array(select id from cogwheel.runs where thread_id = t.id)) and not is_note;
    end if;
    if cardinality(a.forgotten) > 0 then
        -- As `is true`, so that no index by owner is used.
        delete from cogwheel.memories
        where id = any(a.forgotten) and ((namespace, identity, end_user) = (t.namespace, t.identity, t.end_user)) is true;
    end if;
    -- A note that is said again no longer goes with the thread that first had it.
    update cogwheel.memories set run_id = t.active_run
    where digest = any(array(select digest from unnest(a.memories) where digest is not null)) and run_id is not null;
    insert into cogwheel.memories (namespace, identity, end_user, run_id, created_at, id, is_note, from_user, digest, words, text)
    select t.namespace, t.identity, t.end_user, t.active_run, cogwheel.now_ms(), * from unnest(a.memories) on conflict do nothing;
end $$;
CREATE FUNCTION cogwheel.change_triggers(_revision bigint, _changes cogwheel.trigger_change[]) RETURNS boolean
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET default_toast_compression TO 'lz4'
    AS $$
declare
    c cogwheel.trigger_change;
begin
    foreach c in array _changes loop
        if c.sealed is null then
            delete from cogwheel.triggers where (namespace, name) = (c.namespace, c.name);
        else
            insert into cogwheel.triggers values (c.namespace, c.name, c.manager, _revision, c.sealed)
            on conflict (namespace, name) do update set (manager, revision, sealed) = (c.manager, _revision, c.sealed);
        end if;
        if c.due_at is null then
            delete from cogwheel.timers where id = c.timer;
        else
            insert into cogwheel.timers as t (id, namespace, due_at, wake_at, revision, trigger_name)
            values (c.timer, c.namespace, c.due_at, c.due_at, _revision, c.name)
            on conflict (id) do update
            set due_at = case when t.due_at <= c.as_of then t.due_at else c.due_at end,
                wake_at = case when t.due_at <= c.as_of then t.due_at else c.due_at end, revision = _revision;
        end if;
    end loop;
    return true;
end $$;
CREATE FUNCTION cogwheel.change_wait() RETURNS trigger
    LANGUAGE plpgsql
    AS $$
begin
    if tg_op = 'INSERT' then
        insert into cogwheel.calls values (new.run_id, new.number, 1, new.thread_id, null, true, new.deadline, new.kind,
                                           default, new.created_at, new.root_run, new.namespace, new.request, new.farewell);
    elsif tg_op = 'DELETE' then
        delete from cogwheel.calls where run_id = old.run_id and number = old.number;
    elsif new.settled_by is null then
        update cogwheel.calls set due_at = new.deadline where run_id = old.run_id and number = old.number and serial = old.serial;
    elsif not cogwheel.take_answer(old.run_id, old.number, old.kind, new.settled_by) then
        return null;
    end if;
    return coalesce(new, old);
end $$;
CREATE FUNCTION cogwheel.children(t cogwheel.threads, _runs text[]) RETURNS bigint[]
    LANGUAGE plpgsql
    AS $_$
begin
    return array(
        select id from cogwheel.threads
        where substr(name, strpos(name, '/') + 1, 32) = any(array(select replace(unnest(_runs), '-', ''))) and name like '%/%-%'
          -- As `is true`, so that no index by owner is used.
          and (name ~ '^[^/]+/[0-9a-f]{32}-[0-9]+$' and (namespace, identity, end_user) = (t.namespace, t.identity, t.end_user)) is true
        order by id + 0);
end $_$;
CREATE FUNCTION cogwheel.claim(_replica uuid, _journal_version bigint, _limit bigint, _except text[], _strays bigint[], _stray_epochs bigint[]) RETURNS SETOF cogwheel.threads
    LANGUAGE plpgsql
    AS $$
declare
    t cogwheel.threads;
    stray boolean;
    former uuid;
begin
    -- A replica with no lease would take threads only for the next claimant to take them from it.
    if not exists (select from cogwheel.replicas where id = _replica) then
        return;
    end if;
    for t in
        select threads.* from cogwheel.work w join cogwheel.threads on threads.id = w.thread_id
        where journal_version <= _journal_version and namespace <> all(_except) and w.wake_at <= cogwheel.now_ms()
          and (w.thread_id = any(_strays) or not exists (select from cogwheel.replicas r where r.id = w.owner))
        order by w.wake_at, w.thread_id limit _limit for update of threads skip locked
    loop
        -- The row may have changed hands between that statement's start and its lock.
        stray := (t.id, t.epoch) in (select * from unnest(_strays, _stray_epochs));
        select owner into former from cogwheel.work w
        where thread_id = t.id and (stray or not exists (select from cogwheel.replicas r where r.id = w.owner));
        continue when not found;
        update cogwheel.work set owner = _replica where thread_id = t.id;
        insert into cogwheel.suspects as s select t.id, t.position, 1, true where former is not null
        on conflict (thread_id) do update
        set position = t.position, deaths = case when s.position = t.position then greatest(s.deaths, 2) else 1 end;
        return query update cogwheel.threads set epoch = epoch + 1 where id = t.id returning *;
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
            array(select number from cogwheel.calls where stop and run_id = t.active_run and proxy is not null and not is_undo));
end $$;
CREATE FUNCTION cogwheel.erase(_namespace text, _identity text, _end_user text, _name text, _id bigint, _clears bigint) RETURNS SETOF cogwheel.disturbed
    LANGUAGE plpgsql
    AS $$
begin
    return query select * from cogwheel.erase_tree(_namespace, _identity, _end_user, _name, _id, _clears, null);
end $$;
CREATE FUNCTION cogwheel.erase_contents(_thread bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
declare
    its_runs uuid[] := array(select id from cogwheel.runs where thread_id = _thread);
begin
    insert into cogwheel.erasures select id, position, cogwheel.now_ms() from cogwheel.threads where id = _thread;
    delete from cogwheel.journal where thread_id = _thread;
    delete from cogwheel.snapshots where thread_id = _thread;
    delete from cogwheel.inbox where thread_id = _thread;
    delete from cogwheel.work where thread_id = _thread;
    delete from cogwheel.timers where thread_id = _thread;
    delete from cogwheel.calls where run_id = any(its_runs);
    delete from cogwheel.receipts where run_id = any(its_runs);
    delete from cogwheel.blobs where run_id = any(its_runs);
    delete from cogwheel.titles where run_id = any(its_runs);
    delete from cogwheel.feedback where run_id = any(its_runs);
    delete from cogwheel.chats where run_id = any(its_runs);
    delete from cogwheel.memories where run_id = any(its_runs);
end $$;
CREATE FUNCTION cogwheel.erase_thread(t cogwheel.threads, _deletes boolean, _notice bytea) RETURNS SETOF cogwheel.disturbed
    LANGUAGE plpgsql
    AS $$
declare
    its_runs text[] := array(select id::text from cogwheel.runs where thread_id = t.id);
    children bigint[] := cogwheel.children(t, its_runs);
    child bigint;
begin
    perform cogwheel.request_cancel(t);
    return next cogwheel.disturbed(t, true);
    perform cogwheel.erase_contents(t.id);
    insert into cogwheel.outbox (run_id, namespace, post, thread)
    select '00000000-0000-0000-0000-000000000000', t.namespace, _notice, t.name where _notice is not null;
    delete from cogwheel.test_reports
    where (namespace, identity, end_user) = (t.namespace, t.identity, t.end_user) and (
        _deletes and position(convert_to('"thread":' || to_json(t.name), 'UTF8') in report) > 0
        or its_runs && array(select (regexp_matches(encode(report, 'escape'), '"run_id":"([^"]*)', 'g'))[1]));
    if _deletes then
        insert into cogwheel.tombstones select id, cogwheel.now_ms() from cogwheel.runs
        where thread_id = t.id and created_at > cogwheel.now_ms() - 3600000 on conflict do nothing;
        delete from cogwheel.runs where thread_id = t.id;
        delete from cogwheel.threads where id = t.id;
    else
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
    end if;
    foreach child in array children loop
        select * into t from cogwheel.threads where id = child for update;
        if found then
            return query select * from cogwheel.erase_thread(t, _deletes, _notice);
        end if;
    end loop;
end $$;
CREATE FUNCTION cogwheel.erase_tree(_namespace text, _identity text, _end_user text, _name text, _id bigint, _clears bigint, _notice bytea) RETURNS SETOF cogwheel.disturbed
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET default_toast_compression TO 'lz4'
    AS $$
declare
    t cogwheel.threads := (cogwheel.lock_threads(array[_id], true))[1];
begin
    if (t.namespace, t.identity, t.end_user, t.name, t.clears) = (_namespace, _identity, _end_user, _name, coalesce(_clears, t.clears)) then
        return query select * from cogwheel.erase_thread(t, _clears is null, _notice);
    end if;
end $$;
CREATE FUNCTION cogwheel.expire(_age bigint, _max_threads bigint, _post bytea DEFAULT NULL::bytea, _notice bytea DEFAULT NULL::bytea) RETURNS bigint
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET default_toast_compression TO 'lz4'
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
        delete from cogwheel.calls where run_id = any(array(select id from cogwheel.runs where thread_id = thread and ended_at < cutoff));
        delete from cogwheel.runs where thread_id = thread and ended_at < cutoff;
        if exists (select from cogwheel.runs where thread_id = thread) then
            -- What the snapshot does not cover is still needed to load the thread.
            delete from cogwheel.journal where thread_id = thread
              and position <= (select position from cogwheel.snapshots where thread_id = thread)
              and position < (select coalesce(min(first_position), 9223372036854775807) from cogwheel.runs where thread_id = thread);
            insert into cogwheel.outbox (run_id, namespace, post)
            select id, namespace, _post from cogwheel.runs where thread_id = thread and _post is not null
            order by serial desc limit 1;
        else
            insert into cogwheel.outbox (run_id, namespace, post, thread, identity, end_user)
            select '00000000-0000-0000-0000-000000000000', namespace, _notice, name, identity, end_user
            from cogwheel.threads where id = thread and _notice is not null;
            perform cogwheel.erase_contents(thread);
            delete from cogwheel.threads where id = thread;
        end if;
        touched := touched + 1;
    end loop;
    return touched;
end $$;
CREATE FUNCTION cogwheel.fill_entry(_thread bigint, _position bigint, _entry bytea) RETURNS boolean
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET default_toast_compression TO 'lz4'
    AS $$
begin
    update cogwheel.journal set entry = _entry where thread_id = _thread and position = _position;
    return found;
end $$;
CREATE FUNCTION cogwheel.fill_message(_run uuid, _message bytea) RETURNS boolean
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET default_toast_compression TO 'lz4'
    AS $$
begin
    update cogwheel.runs set message = _message where id = _run and status = 'queued';
    return found;
end $$;
CREATE FUNCTION cogwheel.fork(_source bigint, _clears bigint, _name text, _agent text, _position bigint, _snapshot bytea, _runs cogwheel.copied[], _blobs cogwheel.copied[], _positions bigint[], _entries bytea[]) RETURNS text
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET default_toast_compression TO 'lz4'
    AS $$
declare
    source cogwheel.threads := (cogwheel.lock_threads(array[_source], true))[1];
    t cogwheel.threads;
    copy cogwheel.copied;
begin
    if source.clears is distinct from _clears then
        return 'source_gone';
    end if;
    insert into cogwheel.threads (namespace, identity, end_user, name, agent, position, journal_version, updated_at, forked_from)
    values (source.namespace, source.identity, source.end_user, _name, _agent, _position, source.journal_version, cogwheel.now_ms(),
            coalesce(source.forked_from, source.id))
    on conflict do nothing returning * into t;
    if not found then
        select * into t from cogwheel.threads
        where (namespace, identity, end_user, name) = (source.namespace, source.identity, source.end_user, _name);
        return case when _position = 0 and t.position + t.queued = 0
                      or exists (select from cogwheel.runs where id = (_runs[cardinality(_runs)]).id and serial > t.cleared_through)
                    then 'done' else 'name_taken' end;
    end if;
    foreach copy in array _runs loop
        insert into cogwheel.runs (id, thread_id, first_position, last_position, created_at, ended_at, status, namespace, identity,
                                   end_user, agent, origin, revision, canary_of, trial, tally, has_problems)
        select copy.id, t.id, first_position, last_position, created_at, ended_at, status, namespace, identity, end_user, agent, id,
               revision, canary_of, trial, tally, has_problems
        from cogwheel.runs where id = copy.origin;
    end loop;
    foreach copy in array _blobs loop
        insert into cogwheel.blobs select copy.id, copy.run, name, media_type, data from cogwheel.blobs
        where id = copy.origin and exists (select from cogwheel.runs where id = copy.run);
    end loop;
    insert into cogwheel.journal select t.id, * from unnest(_positions, _entries);
    insert into cogwheel.snapshots select t.id, _position, _snapshot where _position > 0;
    return 'done';
end $$;
CREATE FUNCTION cogwheel.grant_all(_grants cogwheel."grant"[], _wait boolean) RETURNS boolean[]
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET default_toast_compression TO 'lz4'
    AS $$
declare
    held tid[];
    answers boolean[];
begin
    if _wait then
        perform from cogwheel.calls where run_id = (_grants[1]).run and number = (_grants[1]).number for update;
    end if;
    held := array(select (
        select ctid from cogwheel.calls
        where run_id = g.run and number = g.number and attempt = g.attempt and not closed and (proxy is null or proxy = g.proxy)
        for update skip locked) from unnest(_grants) g);
    update cogwheel.calls
    set proxy = (_grants[array_position(held, ctid)]).proxy, due_at = cogwheel.now_ms() + (_grants[array_position(held, ctid)]).lease
    where ctid = any(held);
    for i in 1..cardinality(held) loop
        answers[i] := case when held[i] is not null and array_position(held, held[i]) = i then true when _wait then false end;
    end loop;
    return answers;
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
CREATE FUNCTION cogwheel.lock_thread_of(_run uuid, OUT t cogwheel.threads) RETURNS cogwheel.threads
    LANGUAGE plpgsql
    AS $$
begin
    select * into t from cogwheel.threads where id = (select thread_id from cogwheel.runs where id = _run) for update;
end $$;
CREATE FUNCTION cogwheel.lock_threads(_ids bigint[], _wait boolean) RETURNS cogwheel.threads[]
    LANGUAGE plpgsql
    AS $$
begin
    if _wait then
        return array(select t from cogwheel.threads t where id = any(_ids) for update);
    end if;
    return array(select t from cogwheel.threads t where id = any(_ids) for update skip locked);
end $$;
CREATE FUNCTION cogwheel.lookup_0d45109001073aa5(bigint, bigint) RETURNS bytea
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $_$ begin return array_send(array(select answer from (
    select t.position,
           coalesce(length(s.entry), 0) + (select coalesce(sum(length(entry)), 0) from cogwheel.journal
                                           where thread_id = t.id and position > coalesce(s.position, 0)),
           coalesce(d.deaths, 0), coalesce(d.was_loaded, true)
    from cogwheel.threads t left join cogwheel.snapshots s on s.thread_id = t.id
    left join cogwheel.suspects d on d.thread_id = t.id and d.position = t.position
    where t.id = $1 and t.epoch = $2) answer)); end $_$;
CREATE FUNCTION cogwheel.lookup_6ba67293a18659ae(uuid) RETURNS bytea
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $_$ begin return array_send(array(select answer from (select 
    r.id, r.serial, r.thread_id, t.namespace, t.identity, t.end_user, t.name, r.agent, r.status,
    case when r.serial > t.cleared_through then r.first_position end, coalesce(r.last_position, t.position),
    r.created_at, r.ended_at, w.owner, r.trace_context, case when r.first_position is null then r.origin end,
    r.revision, r.canary_of, r.trial, r.tally, r.has_problems is true, (r.status = 'running' and not t.cancelling and exists (
    select 1 from cogwheel.calls a where a.root_run = r.id and a.awaits <> 'proxy' and a.awaits in ('owner', 'admin'))) from 
    cogwheel.runs r join cogwheel.threads t on t.id = r.thread_id left join cogwheel.work w on w.thread_id = r.thread_id where r.id = $1) answer)); end $_$;
CREATE FUNCTION cogwheel.lookup_b2a3994dec0f02bd(bigint, bigint, bigint, bigint) RETURNS bytea
    LANGUAGE plpgsql STABLE
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    AS $_$ begin return array_send(array(select answer from (
    with thread as (select * from cogwheel.threads where id = $1 and epoch = $2)
    select 'thread', position, cancelling, cast(null as uuid), '', cast(null as bytea), cast(0 as bigint) from thread
    union all select * from (
        select 'signal', i.id, false, cast(null as uuid), '',
               case when sum(length(i.signal)) over (order by i.id) <= $4 then i.signal end, length(i.signal)
        from thread join cogwheel.inbox i on i.thread_id = thread.id order by i.id limit $3) signals
    union all
        select 'granted', c.number, false, c.run_id, '', null, 0
        from thread join cogwheel.calls c on c.run_id = thread.active_run where c.proxy is not null
    union all select * from (
        select 'run', r.serial, false, r.id, r.agent, case when length(r.message) <= $4 then r.message end, length(r.message)
        from cogwheel.runs r
        where r.thread_id = $1 and r.status = 'queued'
          and r.serial > (select started_through from thread where active_run is null and queued > 0)
        order by r.serial limit 1) next_run) answer)); end $_$;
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
CREATE FUNCTION cogwheel.put_blob(_run uuid, _id uuid, _name text, _media_type text, _data bytea) RETURNS boolean
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET default_toast_compression TO 'lz4'
    AS $$
declare
    t cogwheel.threads := cogwheel.lock_thread_of(_run);
begin
    if not exists (select from cogwheel.runs where id = _run and serial > t.cleared_through) then
        return false;
    end if;
    insert into cogwheel.blobs values (_id, _run, _name, _media_type, _data) on conflict do nothing;
    return true;
end $$;
CREATE FUNCTION cogwheel.receive(t cogwheel.threads, _signal bytea) RETURNS cogwheel.disturbed
    LANGUAGE plpgsql
    AS $$
begin
    insert into cogwheel.inbox (thread_id, signal) values (t.id, _signal);
    perform cogwheel.wake(t.id);
    return cogwheel.disturbed(t, false);
end $$;
CREATE FUNCTION cogwheel.renew(_replica uuid, _address text, _version text, _lease bigint, _proxy_lease bigint, _reap_runtimes boolean, _reap_proxies boolean, _proxies uuid[]) RETURNS void
    LANGUAGE plpgsql
    AS $$
declare
    -- A request that was stuck in an outage must not reap those who were stuck with it.
    punctual boolean := exists (select from cogwheel.replicas where id = _replica and expires_at > cogwheel.now_ms() + _lease / 2);
begin
    insert into cogwheel.outages select 1, cogwheel.now_ms()
    where not exists (select from cogwheel.replicas where kind = 'runtime' and expires_at > cogwheel.now_ms() + _lease / 2)
    on conflict (id) do update set ended_at = excluded.ended_at;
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
        where _reap_proxies and awaits = 'proxy' and closed and due_at < cogwheel.now_ms() for update skip locked);
    delete from cogwheel.erasures where ctid = any(array(
        select ctid from cogwheel.erasures where erased_at < cogwheel.now_ms() - 30000 for update skip locked));
    delete from cogwheel.tombstones where id = any(array(
        select id from cogwheel.tombstones where erased_at < (select cogwheel.now_ms() - 3600000)
        order by erased_at limit 1000 for update skip locked));
end $$;
CREATE FUNCTION cogwheel.replace_state(_thread bigint, _position bigint, _entry bytea) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
begin
    perform from cogwheel.threads where id = _thread and position = _position for update;
    if not found or exists (select from cogwheel.work where thread_id = _thread) then
        return false;
    end if;
    update cogwheel.threads set position = _position + 1 where id = _thread;
    insert into cogwheel.erasures values (_thread, _position, cogwheel.now_ms());
    insert into cogwheel.snapshots values (_thread, _position + 1, _entry)
    on conflict (thread_id) do update set position = excluded.position, entry = excluded.entry;
    delete from cogwheel.journal where thread_id = _thread
      and position < (select coalesce(min(first_position), _position + 1) from cogwheel.runs where thread_id = _thread);
    return true;
end $$;
CREATE FUNCTION cogwheel.request_cancel(t cogwheel.threads) RETURNS void
    LANGUAGE plpgsql
    AS $$
begin
    update cogwheel.threads set cancelling = true where id = t.id;
    update cogwheel.calls set closed = true, due_at = cogwheel.now_ms() + 86400000
    where run_id = t.active_run and awaits = 'proxy' and not is_undo;
    perform cogwheel.wake(t.id);
end $$;
CREATE FUNCTION cogwheel.resolve(_run uuid, _number bigint, _signal bytea, _needs_version bigint, _by text, _id uuid, _attempt bigint) RETURNS SETOF cogwheel.disturbed
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET default_toast_compression TO 'lz4'
    AS $$
declare
    t cogwheel.threads := cogwheel.lock_thread_of(_run);
begin
    if _by = 'proxy' then
        delete from cogwheel.calls where run_id = _run and number = _number and attempt = _attempt and proxy = _id;
    elsif _by = 'overdue' then
        update cogwheel.calls set closed = true, due_at = cogwheel.now_ms() + 86400000
        where run_id = _run and number = _number and attempt = _attempt and proxy is not distinct from _id
          and not closed and due_at < cogwheel.now_ms() and not exists (select from cogwheel.replicas where id = _id);
    elsif t.active_run = _run and not t.cancelling then
        found := cogwheel.take_answer(_run, _number, _by, _id);
    end if;
    if found then
        update cogwheel.threads set journal_version = _needs_version where id = t.id and journal_version < _needs_version;
        return next cogwheel.receive(t, _signal);
    elsif exists (select from cogwheel.receipts where (run_id, number, id) = (_run, _number, _id)) then
        return next cogwheel.disturbed(t, false);
    end if;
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
CREATE FUNCTION cogwheel.settle_alone(_id uuid, _charge cogwheel.charge) RETURNS boolean
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET default_toast_compression TO 'lz4'
    AS $$
begin
    delete from cogwheel.reservations where id = _id returning identity, end_user into _charge.identity, _charge.end_user;
    if not found then
        return false;
    end if;
    perform cogwheel.add_usage(array[_charge]);
    return true;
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
CREATE FUNCTION cogwheel.take_answer(_run uuid, _number bigint, _awaits text, _id uuid) RETURNS boolean
    LANGUAGE plpgsql
    AS $$
begin
    with answered as (
        update cogwheel.calls set farewell = null
        where run_id = _run and number = _number and awaits = _awaits and due_at > cogwheel.now_ms()
          and not exists (select from cogwheel.receipts where (run_id, number, id) = (_run, _number, _id))
        returning *)
    insert into cogwheel.receipts (run_id, number, id, awaits, root_run, thread_id)
    select run_id, number, _id, awaits, root_run, thread_id from answered;
    delete from cogwheel.calls where found and run_id = _run and number = _number;
    return found;
end $$;
CREATE FUNCTION cogwheel.take_lane(_key text) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
declare
    lane int := 0;
begin
    while not pg_try_advisory_xact_lock(hashtext(_key), lane) loop
        lane := lane + 1;
    end loop;
    return lane;
end $$;
CREATE FUNCTION cogwheel.tell(_run uuid, _signal bytea) RETURNS SETOF cogwheel.disturbed
    LANGUAGE plpgsql
    SET enable_seqscan TO 'off'
    SET enable_bitmapscan TO 'off'
    SET jit TO 'off'
    SET plan_cache_mode TO 'force_generic_plan'
    SET default_toast_compression TO 'lz4'
    AS $$
declare
    t cogwheel.threads := cogwheel.lock_thread_of(_run);
begin
    if t.active_run = _run then
        return next cogwheel.receive(t, _signal);
    end if;
end $$;
CREATE FUNCTION cogwheel.wake(thread bigint) RETURNS void
    LANGUAGE plpgsql
    AS $$
begin
    insert into cogwheel.work as w values (thread, null, cogwheel.now_ms())
    on conflict (thread_id) do update set wake_at = excluded.wake_at where w.wake_at > excluded.wake_at;
end $$;
CREATE TABLE cogwheel.accounts (
    namespace text NOT NULL COLLATE pg_catalog."C",
    identity text NOT NULL COLLATE pg_catalog."C",
    end_user text NOT NULL COLLATE pg_catalog."C",
    server text NOT NULL COLLATE pg_catalog."C",
    id uuid NOT NULL,
    target uuid NOT NULL,
    created_at bigint NOT NULL,
    serial bigint NOT NULL,
    sealed bytea,
    locked_until bigint NOT NULL,
    failure text,
    tools_digest uuid,
    tools bytea
);
CREATE TABLE cogwheel.audit (
    serial bigint NOT NULL,
    created_at bigint NOT NULL,
    id uuid NOT NULL,
    namespace text NOT NULL COLLATE pg_catalog."C",
    identity text NOT NULL,
    action text NOT NULL,
    target text NOT NULL,
    detail text
);
ALTER TABLE cogwheel.audit ALTER COLUMN serial ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME cogwheel.audit_serial_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE cogwheel.blobs (
    id uuid NOT NULL,
    run_id uuid NOT NULL,
    name text NOT NULL,
    media_type text NOT NULL,
    data bytea NOT NULL
);
CREATE TABLE cogwheel.branches (
    ancestor uuid NOT NULL,
    run_id uuid NOT NULL,
    tokens bigint NOT NULL
);
ALTER TABLE cogwheel.calls ALTER COLUMN serial ADD GENERATED BY DEFAULT AS IDENTITY (
    SEQUENCE NAME cogwheel.calls_serial_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE cogwheel.catalogue (
    revision bigint NOT NULL
);
CREATE TABLE cogwheel.chats (
    run_id uuid NOT NULL,
    digest bytea NOT NULL,
    began_at bigint NOT NULL
);
CREATE TABLE cogwheel.consents (
    id uuid NOT NULL,
    run_id uuid NOT NULL,
    number bigint NOT NULL,
    expires_at bigint NOT NULL,
    sealed bytea NOT NULL
);
CREATE TABLE cogwheel.ended_sessions (
    id text NOT NULL COLLATE pg_catalog."C",
    expires_at bigint NOT NULL
);
CREATE TABLE cogwheel.erasures (
    thread_id bigint NOT NULL,
    "position" bigint NOT NULL,
    erased_at bigint NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='1000');
CREATE TABLE cogwheel.feedback (
    run_id uuid NOT NULL,
    identity text NOT NULL COLLATE pg_catalog."C",
    end_user text NOT NULL COLLATE pg_catalog."C",
    created_at bigint NOT NULL,
    is_up boolean NOT NULL,
    comment text
);
CREATE TABLE cogwheel.identities (
    id uuid NOT NULL,
    vouched_at bigint NOT NULL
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
CREATE TABLE cogwheel.memories (
    serial bigint NOT NULL,
    created_at bigint NOT NULL,
    id uuid NOT NULL,
    run_id uuid,
    is_note boolean NOT NULL,
    from_user boolean NOT NULL,
    namespace text NOT NULL COLLATE pg_catalog."C",
    identity text NOT NULL COLLATE pg_catalog."C",
    end_user text NOT NULL COLLATE pg_catalog."C",
    digest bytea,
    words bytea NOT NULL,
    text text NOT NULL,
    embedder text,
    embedding bytea
)
WITH (autovacuum_vacuum_insert_scale_factor='0.01', autovacuum_vacuum_scale_factor='0.02');
ALTER TABLE cogwheel.memories ALTER COLUMN serial ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME cogwheel.memories_serial_seq
    START WITH 1
    INCREMENT BY 1
    NO MINVALUE
    NO MAXVALUE
    CACHE 1
);
CREATE TABLE cogwheel.migrations (
    version bigint NOT NULL,
    readable_by bigint NOT NULL,
    applied_at timestamp with time zone DEFAULT now() NOT NULL
);
CREATE TABLE cogwheel.misses (
    namespace text NOT NULL COLLATE pg_catalog."C",
    trigger_name text NOT NULL COLLATE pg_catalog."C",
    id uuid NOT NULL,
    missed_at bigint NOT NULL,
    is_failure boolean NOT NULL,
    reason text NOT NULL
);
CREATE TABLE cogwheel.namespaces (
    name text NOT NULL COLLATE pg_catalog."C",
    owner text NOT NULL,
    claimant text
);
CREATE TABLE cogwheel.outages (
    id bigint NOT NULL,
    ended_at bigint NOT NULL
);
CREATE TABLE cogwheel.outbox (
    id bigint NOT NULL,
    run_id uuid NOT NULL,
    due_at bigint DEFAULT 0 NOT NULL,
    attempt bigint DEFAULT 0 NOT NULL,
    namespace text NOT NULL COLLATE pg_catalog."C",
    post bytea NOT NULL,
    thread text,
    identity text,
    end_user text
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
CREATE TABLE cogwheel.receipts (
    run_id uuid NOT NULL,
    number bigint NOT NULL,
    serial bigint NOT NULL,
    root_run uuid NOT NULL,
    thread_id bigint NOT NULL,
    id uuid NOT NULL,
    awaits text NOT NULL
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
CREATE TABLE cogwheel.reservations (
    id uuid NOT NULL,
    replica uuid NOT NULL,
    thread_id bigint,
    created_at bigint NOT NULL,
    namespace text NOT NULL COLLATE pg_catalog."C",
    identity text NOT NULL COLLATE pg_catalog."C",
    end_user text NOT NULL COLLATE pg_catalog."C",
    path text NOT NULL,
    cost bigint NOT NULL,
    tokens bigint NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='1000');
CREATE TABLE cogwheel.resources (
    namespace text NOT NULL COLLATE pg_catalog."C",
    kind text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    manager text NOT NULL,
    revision bigint NOT NULL,
    sealed bytea NOT NULL,
    observed bytea
);
CREATE TABLE cogwheel.revisions (
    namespace text NOT NULL COLLATE pg_catalog."C",
    agent text NOT NULL COLLATE pg_catalog."C",
    revision text NOT NULL COLLATE pg_catalog."C",
    since bigint NOT NULL,
    definition bytea NOT NULL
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
    origin uuid,
    revision text,
    canary_of text,
    trial text,
    tally bytea,
    has_problems boolean,
    is_owed boolean,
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
CREATE TABLE cogwheel.suspects (
    thread_id bigint NOT NULL,
    "position" bigint NOT NULL,
    deaths bigint NOT NULL,
    was_loaded boolean NOT NULL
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
CREATE TABLE cogwheel.timers (
    id uuid NOT NULL,
    namespace text NOT NULL COLLATE pg_catalog."C",
    due_at bigint NOT NULL,
    wake_at bigint NOT NULL,
    revision bigint DEFAULT 0 NOT NULL,
    last_run uuid,
    trigger_name text COLLATE pg_catalog."C",
    thread_id bigint,
    slot bigint,
    reminder bytea
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='5000');
CREATE TABLE cogwheel.titles (
    thread_id bigint NOT NULL,
    run_id uuid NOT NULL,
    title text NOT NULL
);
CREATE TABLE cogwheel.tombstones (
    id uuid NOT NULL,
    erased_at bigint NOT NULL
)
WITH (autovacuum_vacuum_scale_factor='0', autovacuum_vacuum_threshold='1000');
CREATE TABLE cogwheel.triggers (
    namespace text NOT NULL COLLATE pg_catalog."C",
    name text NOT NULL COLLATE pg_catalog."C",
    manager text NOT NULL,
    revision bigint NOT NULL,
    sealed bytea NOT NULL
);
CREATE TABLE cogwheel.usage (
    namespace text NOT NULL COLLATE pg_catalog."C",
    day bigint NOT NULL,
    path text NOT NULL COLLATE pg_catalog."C",
    model text NOT NULL COLLATE pg_catalog."C",
    lane bigint NOT NULL,
    agent text NOT NULL COLLATE pg_catalog."C",
    model_runs bigint NOT NULL,
    runs bigint NOT NULL,
    model_calls bigint NOT NULL,
    input_tokens bigint NOT NULL,
    cached_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    cost bigint NOT NULL,
    estimated_calls bigint NOT NULL,
    estimated_tokens bigint NOT NULL
)
WITH (fillfactor='70');
CREATE TABLE cogwheel.user_usage (
    namespace text NOT NULL COLLATE pg_catalog."C",
    is_month boolean NOT NULL,
    day bigint NOT NULL,
    identity text NOT NULL COLLATE pg_catalog."C",
    end_user text NOT NULL COLLATE pg_catalog."C",
    path text NOT NULL COLLATE pg_catalog."C",
    lane bigint NOT NULL,
    runs bigint NOT NULL,
    model_calls bigint NOT NULL,
    input_tokens bigint NOT NULL,
    cached_tokens bigint NOT NULL,
    output_tokens bigint NOT NULL,
    cost bigint NOT NULL,
    estimated_calls bigint NOT NULL,
    estimated_tokens bigint NOT NULL
)
WITH (fillfactor='90');
CREATE VIEW cogwheel.waits AS
 SELECT calls.run_id,
    calls.number,
    calls.serial,
    calls.root_run,
    calls.thread_id,
    calls.created_at,
    calls.due_at AS deadline,
    NULL::uuid AS settled_by,
    calls.namespace,
    calls.awaits AS kind,
    calls.request,
    calls.farewell
   FROM cogwheel.calls
  WHERE (calls.awaits = ANY (ARRAY['owner'::text, 'admin'::text, 'agent'::text]))
UNION ALL
 SELECT receipts.run_id,
    receipts.number,
    receipts.serial,
    receipts.root_run,
    receipts.thread_id,
    (0)::bigint AS created_at,
    (0)::bigint AS deadline,
    receipts.id AS settled_by,
    NULL::text AS namespace,
    receipts.awaits AS kind,
    '\x'::bytea AS request,
    NULL::bytea AS farewell
   FROM cogwheel.receipts;
ALTER TABLE cogwheel.receipts ALTER COLUMN serial ADD GENERATED ALWAYS AS IDENTITY (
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
INSERT INTO cogwheel.audit (serial, created_at, id, namespace, identity, action, target, detail) OVERRIDING SYSTEM VALUE VALUES (1, 1798900637345, 'c8d502f8-2fca-895c-bb21-af7cf3fa0b51', 'default', 'admin', 'resource.created', 'Model/main', NULL);
INSERT INTO cogwheel.audit (serial, created_at, id, namespace, identity, action, target, detail) OVERRIDING SYSTEM VALUE VALUES (2, 1798900637345, 'd801b233-1d77-88c7-b25b-a00c218d9606', 'default', 'admin', 'resource.created', 'ToolServer/bank', NULL);
INSERT INTO cogwheel.audit (serial, created_at, id, namespace, identity, action, target, detail) OVERRIDING SYSTEM VALUE VALUES (3, 1798900637345, '969a6ec6-818e-888f-a12d-462d72a5f961', 'default', 'admin', 'resource.created', 'Agent/default', NULL);
INSERT INTO cogwheel.audit (serial, created_at, id, namespace, identity, action, target, detail) OVERRIDING SYSTEM VALUE VALUES (4, 1798900637345, '8c391814-21bd-87b7-8f74-3a819df29f94', 'default', 'admin', 'resource.created', 'Agent/looper', NULL);
INSERT INTO cogwheel.audit (serial, created_at, id, namespace, identity, action, target, detail) OVERRIDING SYSTEM VALUE VALUES (5, 1798900637345, '20676c93-bac7-8c1e-9bef-f7d2263a8b68', 'default', 'admin', 'resource.created', 'ToolServer/vault', NULL);
INSERT INTO cogwheel.audit (serial, created_at, id, namespace, identity, action, target, detail) OVERRIDING SYSTEM VALUE VALUES (6, 1798900637345, 'c9c55fd6-15a4-8526-a976-b847690c8c5a', 'default', 'admin', 'resource.created', 'Agent/careful', NULL);
INSERT INTO cogwheel.blobs (id, run_id, name, media_type, data) VALUES ('b856be6e-e601-83c5-bff7-18a4ece0e10e', '01a2d6d5-5f14-71a9-a8d1-469cc4de016e', 'dot.png', 'image/png', '\x89504e470d0a1a0a20616e64206e6f206d6f7265');
INSERT INTO cogwheel.calls (run_id, number, attempt, thread_id, proxy, closed, due_at, awaits, serial, created_at, root_run, namespace, request, farewell, is_undo) VALUES ('01a2d6d5-5f55-732f-915c-cd99f7808939', 1, 1, 4, 'd4a09c8c-2ee9-4738-af6a-1b7284164766', false, 1798900641534, 'proxy', 4, 1798900637534, '01a2d6d5-5f55-732f-915c-cd99f7808939', 'default', '\x', NULL, false);
INSERT INTO cogwheel.calls (run_id, number, attempt, thread_id, proxy, closed, due_at, awaits, serial, created_at, root_run, namespace, request, farewell, is_undo) VALUES ('01a2d6d5-5f63-7347-aebd-70f6d0d7c369', 1, 1, 5, NULL, true, 1830436637550, 'owner', 5, 1798900637550, '01a2d6d5-5f63-7347-aebd-70f6d0d7c369', 'default', '\x080118ec969af4a23522137661756c745f5f6765745f637573746f6d65722a0f7b226e616d65223a22c3857361227d', NULL, false);
INSERT INTO cogwheel.catalogue (revision) VALUES (1);
INSERT INTO cogwheel.identities (id, vouched_at) VALUES ('1f508fb2-b4a5-8e6d-b548-a86d30b23e94', 1798900637317);
INSERT INTO cogwheel.identities (id, vouched_at) VALUES ('59fbf2c9-1e7e-8ace-8598-7d907d33eeb5', 1798900637317);
INSERT INTO cogwheel.identities (id, vouched_at) VALUES ('700a7afe-1262-8a6c-9b0c-bd3bb4cb9012', 1798900637317);
INSERT INTO cogwheel.identities (id, vouched_at) VALUES ('cb6a2dbc-c8c0-83fa-9392-30edd0371860', 1798900637317);
INSERT INTO cogwheel.identities (id, vouched_at) VALUES ('df1b52df-e1db-8b88-9d06-64926c7e16f5', 1798900637317);
INSERT INTO cogwheel.identities (id, vouched_at) VALUES ('fc562b9e-cbac-8b37-83df-8eb97e14fc97', 1798900637317);
INSERT INTO cogwheel.identities (id, vouched_at) VALUES ('ffffffff-ffff-ffff-ffff-ffffffffffff', 1798900637317);
INSERT INTO cogwheel.journal (thread_id, "position", entry) VALUES (1, 1, '\x08d3bdd5b6ad341a99020a96020a1001a2d6d55eb275a6ab89817713c14509120c57686f20697320c38573613f1af3010a0764656661756c741217596f752068656c70207769746820696e766f696365732e1a0f6469726563746f722d647269766573220462616e6b32003a210a046d61696e12016d18d5ecdad1baa4c3fe1d2080e80730ffffffff0f40014801400248ffffffff0f5080a3059a0185010a110a05696e7075741a04080410011a0208010a1c0a086469726563746f7210011a04080410011a04080210021a0208030a1b0a077468696e6b657210031a04080110031a04080110041a0208030a130a0b696e74657270726574657210041a0208040a0e0a066f757470757410061a0208050a0d0a096d656d6f72697a6572100710ce011a0912070a05696e7075741a0c120a0a086469726563746f721a061a0480058225');
INSERT INTO cogwheel.journal (thread_id, "position", entry) VALUES (1, 2, '\x08ebbdd5b6ad3412086469726563746f721a4c5a4a0a0c6d656d6f72792e6e6f746573123a5b7b226669656c6473223a7b7d2c226661637473223a5b22c3857361206973206120637573746f6d6572225d2c22666f72676574223a5b5d7d5d1a0a2208080b1007200528031a8101627f0a09706572636569766564126b7b22616e616c79736973223a7b2277686f223a22222c226c616e6775616765223a22656e222c22696e74656e74223a2272657175657374222c22746f706963223a22222c22746f6e65223a2263617375616c222c22636f6d706c6578697479223a2273696d706c65227d7d1a05696e7075741a0b62090a07646563696465641a3442320a25121262616e6b5f5f6765745f637573746f6d65721a0f7b226e616d65223a22c3857361227d1209120773756d6d6172791a0b12090a077468696e6b65721a5192024e0d3940c81e1a0a73637269707465642d325a3b720000001f7b5b00000f53001ef1077d5d2c226d656d6f7279223a7b226661637473223a5b7000f003206973206120637573746f6d6572225d7d7d1a3f4a3d10011a1262616e6b5f5f6765745f637573746f6d6572220f7b226e616d65223a22c3857361227d2a140a0462616e6b120c6765745f637573746f6d6572');
INSERT INTO cogwheel.journal (thread_id, "position", entry) VALUES (1, 3, '\x08f5bdd5b6ad3412077468696e6b65721a3752350801121262616e6b5f5f6765745f637573746f6d65721801221b7b226964223a22632d3137222c226e616d65223a22c3857361227d1a0f120d0a0b696e7465727072657465721a061a048005ec04');
INSERT INTO cogwheel.journal (thread_id, "position", entry) VALUES (1, 4, '\x0887bed5b6ad34120b696e7465727072657465721a10320e0a0c53686520697320632d31372e1a0a2208080b1007200528031a6e626c0a0f666967757265735f636865636b656412597b2266696775726573223a5b7b2274657874223a22632d3137222c22736f75726365223a2230316132643664353565623237356136616238393831373731336331343530392d31227d5d2c22756e736f7572636564223a307d1a2662240a0b696e74657270726574656412157b22776f726465645f6279223a226d6f64656c227d1a0a12080a066f75747075741a169202130dc043d5b61a0a73637269707465642d3228051a0d120b0a096d656d6f72697a65721a2e5a2c0a066d656d6f727912207b226661637473223a5b22c3857361206973206120637573746f6d6572225d7d18011a366a3408011a0e08021016180e20012801300a380622207b226661637473223a5b22c3857361206973206120637573746f6d6572225d7d');
INSERT INTO cogwheel.journal (thread_id, "position", entry) VALUES (2, 1, '\x0895bed5b6ad341af6020af3020a1001a2d6d55f1471a9a8d1469cc4de016e120c436f756e742074686573652e1af3010a0764656661756c741217596f752068656c70207769746820696e766f696365732e1a0f6469726563746f722d647269766573220462616e6b32003a210a046d61696e12016d18d5ecdad1baa4c3fe1d2080e80730ffffffff0f40014801400248ffffffff0f5080a3059a0185010a110a05696e7075741a04080410011a0208010a1c0a086469726563746f7210011a04080410011a04080210021a0208030a1b0a077468696e6b657210031a04080110031a04080110041a0208030a130a0b696e74657270726574657210041a0208040a0e0a066f757470757410061a0208050a0d0a096d656d6f72697a6572100710ce01225b0a2f0a086e6f74652e747874120a746578742f706c61696e2215c38573612070617973206f6e20467269646179732e28150a280a07646f742e706e671209696d6167652f706e6728143210b856be6ee60183c5bff718a4ece0e10e1a0912070a05696e7075741a0c120a0a086469726563746f721a061a048005b725');
INSERT INTO cogwheel.journal (thread_id, "position", entry) VALUES (2, 2, '\x089dbed5b6ad3412086469726563746f721a0a2208080b1007200528031a8101627f0a09706572636569766564126b7b22616e616c79736973223a7b2277686f223a22222c226c616e6775616765223a22656e222c22696e74656e74223a2272657175657374222c22746f706963223a22222c22746f6e65223a2263617375616c222c22636f6d706c6578697479223a2273696d706c65227d7d1a05696e7075741a0b62090a07646563696465641a83024280020abe01120c656d69745f616374696f6e731aad017b22616374696f6e73223a5b7b226c6162656c223a225570222c22616374696f6e223a22696e63222c227061796c6f6164223a7b22766172223a22636f756e74222c226f70223a22696e63222c22696e697469616c223a357d7d2c7b226c6162656c223a22446f776e222c22616374696f6e223a22646563222c227061796c6f6164223a7b22766172223a22636f756e74222c226f70223a22646563222c22696e697469616c223a357d7d5d7d0a32120a62616e6b5f5f6563686f1a247b2276616c7565223a312c22726f7773223a5b7b226e223a317d2c7b226e223a327d5d7d1209120773756d6d6172791a0b12090a077468696e6b65721a339202300d8890a7f91a0a73637269707465642d325a1d220100001f7b4801000f4001b6257d2ccd000f2d0121607d5d7d7d5d7d1ac3014ac00110011a0c656d69745f616374696f6e7322ad017b22616374696f6e73223a5b7b226c6162656c223a225570222c22616374696f6e223a22696e63222c227061796c6f6164223a7b22766172223a22636f756e74222c226f70223a22696e63222c22696e697469616c223a357d7d2c7b226c6162656c223a22446f776e222c22616374696f6e223a22646563222c227061796c6f6164223a7b22766172223a22636f756e74222c226f70223a22646563222c22696e697469616c223a357d7d5d7d1af1015aee010a10636f6e74726f6c732e656d697474656412d7015b7b22627574746f6e223a7b2274797065223a22627574746f6e222c226c6162656c223a225570222c22616374696f6e223a22696e63222c227061796c6f6164223a7b22766172223a22636f756e74222c226f70223a22696e63222c22696e697469616c223a357d7d7d2c7b22627574746f6e223a7b2274797065223a22627574746f6e222c226c6162656c223a22446f776e222c22616374696f6e223a22646563222c227061796c6f6164223a7b22766172223a22636f756e74222c226f70223a22646563222c22696e697469616c223a357d7d7d5d18011a255a230a12636f6e74726f6c732e7661726961626c6573120b7b22636f756e74223a357d18011a215a1f0a11636f6e74726f6c732e70726f6772657373120a22656d697474696e67221a7a52780801120c656d69745f616374696f6e73180122647b2273686f776e223a22627574746f6e205c2255705c222028616374696f6e205c22696e635c22292c20627574746f6e205c22446f776e5c222028616374696f6e205c226465635c2229222c227661726961626c6573223a7b22636f756e74223a357d7d1a464a44080110021a0a62616e6b5f5f6563686f22247b2276616c7565223a312c22726f7773223a5b7b226e223a317d2c7b226e223a327d5d7d2a0c0a0462616e6b12046563686f');
INSERT INTO cogwheel.journal (thread_id, "position", entry) VALUES (2, 3, '\x08a8bed5b6ad3412077468696e6b65721a3852360802120a62616e6b5f5f6563686f180122247b2276616c7565223a312c22726f7773223a5b7b226e223a317d2c7b226e223a327d5d7d1a0f120d0a0b696e7465727072657465721a061a048005e607');
INSERT INTO cogwheel.journal (thread_id, "position", entry) VALUES (2, 4, '\x08acbed5b6ad34120b696e7465727072657465721a0932070a05486572652e1a0a2208080b1007200528031ab0015aad010a0f636f6e74726f6c732e7461626c65731297015b7b227469746c65223a224e222c22636f6c756d6e73223a5b226e225d2c2264617461223a5b7b226e223a317d2c7b226e223a327d5d2c2272756e5f6964223a2230316132643664352d356631342d373161392d613864312d343639636334646530313665222c2263616c6c5f6964223a2230316132643664353566313437316139613864313436396363346465303136652d32227d5d18011a2662240a0b696e74657270726574656412157b22776f726465645f6279223a226d6f64656c227d1a0a12080a066f75747075741a169202130d575066841a0a73637269707465642d3228051a0d120b0a096d656d6f72697a65721aa403ba01a0030a9d035b7b2274797065223a227461626c65222c227469746c65223a224e222c22636f6c756d6e73223a5b226e225d2c2264617461223a5b7b226e223a317d2c7b226e223a327d5d2c2272756e5f6964223a2230316132643664352d356631342d373161392d613864312d343639636334646530313665222c2263616c6c5f6964223a2230316132643664353566313437316139613864313436396363346465303136652d32227d2c7b2274797065223a226c6162656c222c226964223a22636f756e74222c2274657874223a22636f756e74222c2276616c7565223a357d2c7b2274797065223a22627574746f6e222c226c6162656c223a225570222c22616374696f6e223a22696e63222c227061796c6f6164223a7b22766172223a22636f756e74222c226f70223a22696e63222c22696e697469616c223a357d7d2c7b2274797065223a22627574746f6e222c226c6162656c223a22446f776e222c22616374696f6e223a22646563222c227061796c6f6164223a7b22766172223a22636f756e74222c226f70223a22646563222c22696e697469616c223a357d7d5d1a146a1208011a0e08021016180e20022802300a3806');
INSERT INTO cogwheel.journal (thread_id, "position", entry) VALUES (2, 5, '\x08c0bed5b6ad341a210a1f0a1001a2d6d55f367408b92831d67f2c5d65120b414354494f4e3a20696e631a0912070a05696e7075741a255a230a12636f6e74726f6c732e7661726961626c6573120b7b22636f756e74223a367d18011a205a1e0a11636f6e74726f6c732e70726f67726573731209226368616e676564221a1332110a0f636f756e74206973206e6f7720362e1a0a12080a066f75747075741a0d120b0a096d656d6f72697a65721aa403ba01a0030a9d035b7b2274797065223a227461626c65222c227469746c65223a224e222c22636f6c756d6e73223a5b226e225d2c2264617461223a5b7b226e223a317d2c7b226e223a327d5d2c2272756e5f6964223a2230316132643664352d356631342d373161392d613864312d343639636334646530313665222c2263616c6c5f6964223a2230316132643664353566313437316139613864313436396363346465303136652d32227d2c7b2274797065223a226c6162656c222c226964223a22636f756e74222c2274657874223a22636f756e74222c2276616c7565223a367d2c7b2274797065223a22627574746f6e222c226c6162656c223a225570222c22616374696f6e223a22696e63222c227061796c6f6164223a7b22766172223a22636f756e74222c226f70223a22696e63222c22696e697469616c223a357d7d2c7b2274797065223a22627574746f6e222c226c6162656c223a22446f776e222c22616374696f6e223a22646563222c227061796c6f6164223a7b22766172223a22636f756e74222c226f70223a22646563222c22696e697469616c223a357d7d5d1a066a0408011a00');
INSERT INTO cogwheel.journal (thread_id, "position", entry) VALUES (3, 1, '\x08c9bed5b6ad341ad3010ad0010a1001a2d6d55f47745184cb0451e656a0c6120d54656c6c20612073746f72792e1aac010a066c6f6f7065721217596f752068656c70207769746820696e766f696365732e1a09746f6f6c2d6c6f6f70220462616e6b32003a210a046d61696e12016d18d5ecdad1baa4c3fe1d2080e80730ffffffff0f40014801400148ffffffff0f5080a3059a01460a110a05696e7075741a04080310011a0208010a130a056167656e7410021a04080210021a0208030a0d0a05746f6f6c7310031a0208010a0a0a066f7574707574100610cc011a0912070a05696e7075741a0912070a056167656e741a061a048005f113');
INSERT INTO cogwheel.journal (thread_id, "position", entry) VALUES (4, 1, '\x08d6bed5b6ad341a98020a95020a1001a2d6d55f55732f915ccd99f7808939120b436861726765206865722e1af3010a0764656661756c741217596f752068656c70207769746820696e766f696365732e1a0f6469726563746f722d647269766573220462616e6b32003a210a046d61696e12016d18d5ecdad1baa4c3fe1d2080e80730ffffffff0f40014801400248ffffffff0f5080a3059a0185010a110a05696e7075741a04080410011a0208010a1c0a086469726563746f7210011a04080410011a04080210021a0208030a1b0a077468696e6b657210031a04080110031a04080110041a0208030a130a0b696e74657270726574657210041a0208040a0e0a066f757470757410061a0208050a0d0a096d656d6f72697a6572100710ce011a0912070a05696e7075741a0c120a0a086469726563746f721a061a0480058125');
INSERT INTO cogwheel.journal (thread_id, "position", entry) VALUES (4, 2, '\x08dbbed5b6ad3412086469726563746f721a0a2208080b1007200528031a8101627f0a09706572636569766564126b7b22616e616c79736973223a7b2277686f223a22222c226c616e6775616765223a22656e222c22696e74656e74223a2272657175657374222c22746f706963223a22222c22746f6e65223a2263617375616c222c22636f6d706c6578697479223a2273696d706c65227d7d1a05696e7075741a0b62090a07646563696465641a3e423c0a2f120c62616e6b5f5f6368617267651a1f7b22637573746f6d6572223a22632d3137222c2263656e7473223a3530307d1209120773756d6d6172791a0b12090a077468696e6b65721a2a9202270d3a6aa7d41a0a73637269707465642d325a14520000001f7b6500000f5d00256030307d7d5d7d1a434a4110011a0c62616e6b5f5f636861726765221f7b22637573746f6d6572223a22632d3137222c2263656e7473223a3530307d2a0e0a0462616e6b1206636861726765');
INSERT INTO cogwheel.journal (thread_id, "position", entry) VALUES (5, 1, '\x08e4bed5b6ad341a82020aff010a1001a2d6d55f637347aebd70f6d0d7c369120c4c6f6f6b206865722075702e1adc010a076361726566756c1a0f6469726563746f722d64726976657322057661756c7432003a210a046d61696e12016d18d5ecdad1baa4c3fe1d2080e80730ffffffff0f40014801400248ffffffff0f5080e7840f9a0185010a110a05696e7075741a04080410011a0208010a1c0a086469726563746f7210011a04080410011a04080210021a0208030a1b0a077468696e6b657210031a04080110031a04080110041a0208030a130a0b696e74657270726574657210041a0208040a0e0a066f757470757410061a0208050a0d0a096d656d6f72697a6572100710ce011a0912070a05696e7075741a0c120a0a086469726563746f721a061a048005f824');
INSERT INTO cogwheel.journal (thread_id, "position", entry) VALUES (5, 2, '\x08ecbed5b6ad3412086469726563746f721a495a470a0c6d656d6f72792e6e6f74657312375b7b226669656c6473223a7b7d2c226661637473223a5b2241736b732061626f757420c3857361225d2c22666f72676574223a5b5d7d5d1a0a2208080b1007200528031a8101627f0a09706572636569766564126b7b22616e616c79736973223a7b2277686f223a22222c226c616e6775616765223a22656e222c22696e74656e74223a2272657175657374222c22746f706963223a22222c22746f6e65223a2263617375616c222c22636f6d706c6578697479223a2273696d706c65227d7d1a05696e7075741a0b62090a07646563696465641a3542330a2612137661756c745f5f6765745f637573746f6d65721a0f7b226e616d65223a22c3857361227d1209120773756d6d6172791a0b12090a077468696e6b65721a4f92024c0d2c7b7d981a0a73637269707465642d325a39700000001f7b5c00000f54001ff01b7d5d2c226d656d6f7279223a7b226661637473223a5b2241736b732061626f757420c3857361225d7d7d1a414a3f10011a137661756c745f5f6765745f637573746f6d6572220f7b226e616d65223a22c3857361227d2a150a057661756c74120c6765745f637573746f6d65721a3292012f080118ec969af4a23522137661756c745f5f6765745f637573746f6d65722a0f7b226e616d65223a22c3857361227d1a03820100');
INSERT INTO cogwheel.migrations (version, readable_by, applied_at) VALUES (1, 1, '2027-01-02 14:37:17.026649+00');
INSERT INTO cogwheel.migrations (version, readable_by, applied_at) VALUES (2, 1, '2027-01-02 14:37:17.045317+00');
INSERT INTO cogwheel.migrations (version, readable_by, applied_at) VALUES (3, 1, '2027-01-02 14:37:17.051466+00');
INSERT INTO cogwheel.migrations (version, readable_by, applied_at) VALUES (4, 1, '2027-01-02 14:37:17.053811+00');
INSERT INTO cogwheel.migrations (version, readable_by, applied_at) VALUES (5, 4, '2027-01-02 14:37:17.055385+00');
INSERT INTO cogwheel.outages (id, ended_at) VALUES (1, 1798900637238);
INSERT INTO cogwheel.replicas (id, kind, address, version, expires_at) VALUES ('902b366e-fc91-492a-8496-bb2ed4277dde', 'runtime', '127.0.0.1:29252', '0.1.0', 1798900639238);
INSERT INTO cogwheel.resources (namespace, kind, name, manager, revision, sealed, observed) VALUES ('default', 'Agent', 'default', 'api', 1, '\x01b6a6e5fd049d920dc76d6ef646d847b511d8b937dd514f75094207a1c463935d53f08566afba33d41f27ef601edf728898d6d4ea2aecb619b5555a40de1add03644c1960df94676288d3a042cfb0d979935681977876abff1e5a7d9ad9da11f48480a51416f2f2033dc119d88ebfff011f6a8f0d89f6a31fab014559557c1586ad43c897cc4f3617ae5f407cf3ee53e5d0a8b1d9bf5c1335bd6b823d9c9059ab67583910b85e6aeea187562225b3598bf66598f2e0dd0e40d3109d4631b8183915', NULL);
INSERT INTO cogwheel.resources (namespace, kind, name, manager, revision, sealed, observed) VALUES ('default', 'Agent', 'looper', 'api', 1, '\x014514794182a1b3b62e8bcad9bfb3c04fd6d3d7efe59be5b48874930cc9340fb621b2207f959cf6f7e8eff376b04978d6e4246ab1dedccbca876f61655dcefbb85b27a6aa28c2b83573cb4be0e10be545e50ef006cb6ff8182b37335b74080563b54c642820ea854194acf8b13f37bfe433896eb6ac622b38aa4d5d98abab32d567d6bed8a28def6b9ee2784dbf4acb1cfae3b90c5472be889788fd745632c47301c5d0b39b4120e15b4887c1edd4bb3c8a95a71a4e1c222c1fe783ef76dec275a79e14defc070053a9507bc8691f9133e93783b5', NULL);
INSERT INTO cogwheel.resources (namespace, kind, name, manager, revision, sealed, observed) VALUES ('default', 'Agent', 'careful', 'api', 1, '\x0157d9b6de514b5f1f4ce939a54b558cbd8dd2e451c01e9a1aad97785cd9e9088eda084d57137087d6e8265386fff51ed93cf3ac722d8a77f19b2ba0df998a3c71f919e705b00251d831b700a3adfab9ef9e3166c385d8a8a6b7b9748b427eac684d4eb1a067b3048b314aaa7a01ee8c1609375181e0e40a41ad4d94f3be9cbb7357b637f4e0427b1a7a590f1cdd70ac10252ee496299e212b2bbb47628bd1a48ef217d60f338d6d78aad854febcff35716c42b3beb0042e69250889c1262bbb5c12', NULL);
INSERT INTO cogwheel.resources (namespace, kind, name, manager, revision, sealed, observed) VALUES ('default', 'ToolServer', 'bank', 'api', 1, '\x014dab38f4d1079156c2fa12124698603eef8b670cc4991d8b18d7ca40d4faf3bafe5203822e3963a5db6066c0ea2a29eedcbb5213e6071b328627c6b84f85527e307b0cf8f571830ee242fdf96dd56ce53d84c0e3aa1862dfe0fe04defc8f01da02ecc33835a86db99f5c059112d21bf47dcb8267dbc436ad63c33681f6411487a4f0370d1996aa29be87817baf48f7d22155f93339d73a5caa9b3ca356', '\x229b010a0663686172676512175468652062616e6b27732063686172676520746f6f6c2e1a787b2274797065223a226f626a656374222c2270726f70657274696573223a7b22637573746f6d6572223a7b2274797065223a22737472696e67227d2c2263656e7473223a7b2274797065223a22696e7465676572227d7d2c227265717569726564223a5b22637573746f6d6572222c2263656e7473225d7d22600a0d636c6f73655f6163636f756e74121e5468652062616e6b277320636c6f73655f6163636f756e7420746f6f6c2e1a2f7b2274797065223a226f626a656374222c2270726f70657274696573223a7b7d2c227265717569726564223a5b5d7d22610a046563686f12155468652062616e6b2773206563686f20746f6f6c2e1a407b2274797065223a226f626a656374222c2270726f70657274696573223a7b2276616c7565223a7b7d7d2c227265717569726564223a5b2276616c7565225d7d200122520a066578706f727412175468652062616e6b2773206578706f727420746f6f6c2e1a2f7b2274797065223a226f626a656374222c2270726f70657274696573223a7b7d2c227265717569726564223a5b5d7d2284010a0b6765745f62616c616e6365121c5468652062616e6b2773206765745f62616c616e636520746f6f6c2e1a557b2274797065223a226f626a656374222c2270726f70657274696573223a7b22637573746f6d6572223a7b2274797065223a22737472696e67227d7d2c227265717569726564223a5b22637573746f6d6572225d7d200122ce010a0c6765745f637573746f6d6572121d5468652062616e6b2773206765745f637573746f6d657220746f6f6c2e1a4d7b2274797065223a226f626a656374222c2270726f70657274696573223a7b226e616d65223a7b2274797065223a22737472696e67227d7d2c227265717569726564223a5b226e616d65225d7d20013a4e7b2274797065223a226f626a656374222c2270726f70657274696573223a7b226964223a7b226465736372697074696f6e223a22546865206964206f662074686520637573746f6d6572227d7d7d22580a086765745f7261746512195468652062616e6b2773206765745f7261746520746f6f6c2e1a2f7b2274797065223a226f626a656374222c2270726f70657274696573223a7b7d2c227265717569726564223a5b5d7d2001322a4c6f6f6b206120637573746f6d6572207570206265666f726520796f7520636861726765207468656d2e');
INSERT INTO cogwheel.resources (namespace, kind, name, manager, revision, sealed, observed) VALUES ('default', 'ToolServer', 'vault', 'api', 1, '\x0128403b135480d9740333cff66ea9daef584f89e76b1d88fb798a143e0f2011067a4db0e1873f64269122698abeb3a11aba661fda3c479c1d549f7ddc94d422aea20c39e6ff69d08b93fcbd405d47227ca0131fccddec784821807e155f47cf7a696ba625bf04f30719de26ad927a449c169dcb6c05645cec47c023aa18f8daec35cede36170034501cc085dd959e76e7e53c05c9ea6aaaf5a4adae23aa155eebdd8e13981ad1245d174f88956e0d12db84a439678e80b1ce3840dad2ab40036702165e545027', '\x229b010a0663686172676512175468652062616e6b27732063686172676520746f6f6c2e1a787b2274797065223a226f626a656374222c2270726f70657274696573223a7b22637573746f6d6572223a7b2274797065223a22737472696e67227d2c2263656e7473223a7b2274797065223a22696e7465676572227d7d2c227265717569726564223a5b22637573746f6d6572222c2263656e7473225d7d22600a0d636c6f73655f6163636f756e74121e5468652062616e6b277320636c6f73655f6163636f756e7420746f6f6c2e1a2f7b2274797065223a226f626a656374222c2270726f70657274696573223a7b7d2c227265717569726564223a5b5d7d22610a046563686f12155468652062616e6b2773206563686f20746f6f6c2e1a407b2274797065223a226f626a656374222c2270726f70657274696573223a7b2276616c7565223a7b7d7d2c227265717569726564223a5b2276616c7565225d7d200122520a066578706f727412175468652062616e6b2773206578706f727420746f6f6c2e1a2f7b2274797065223a226f626a656374222c2270726f70657274696573223a7b7d2c227265717569726564223a5b5d7d2284010a0b6765745f62616c616e6365121c5468652062616e6b2773206765745f62616c616e636520746f6f6c2e1a557b2274797065223a226f626a656374222c2270726f70657274696573223a7b22637573746f6d6572223a7b2274797065223a22737472696e67227d7d2c227265717569726564223a5b22637573746f6d6572225d7d200122ce010a0c6765745f637573746f6d6572121d5468652062616e6b2773206765745f637573746f6d657220746f6f6c2e1a4d7b2274797065223a226f626a656374222c2270726f70657274696573223a7b226e616d65223a7b2274797065223a22737472696e67227d7d2c227265717569726564223a5b226e616d65225d7d20013a4e7b2274797065223a226f626a656374222c2270726f70657274696573223a7b226964223a7b226465736372697074696f6e223a22546865206964206f662074686520637573746f6d6572227d7d7d22580a086765745f7261746512195468652062616e6b2773206765745f7261746520746f6f6c2e1a2f7b2274797065223a226f626a656374222c2270726f70657274696573223a7b7d2c227265717569726564223a5b5d7d2001322a4c6f6f6b206120637573746f6d6572207570206265666f726520796f7520636861726765207468656d2e');
INSERT INTO cogwheel.resources (namespace, kind, name, manager, revision, sealed, observed) VALUES ('default', 'Model', 'main', 'api', 1, '\x0149b52845b7d712afbb1510968371a76796c0ad3975053d945734c42ab514533493a047cb787b8a92a9714e448d6d18adf013beb84c2688c92083a3c177c770c7406a1c848be9769429145fe2abcbd5dc88d3adf995466ba1cbf6e34e5eb2e7b63aa4b75a10ddec45e95714f002b3109bc0cc499170e64f28726f1385d6baa3d0af84197125edf1fd9ef7c543f403dbd36f130d169b7920d47834c4d54afadc65e3d94da580ab08a027af6a25c061f330658c2a36eb6910a48a0f9c89f961898586a9c43700ccaed95dcb07c8061297823aabafe212cb320e1b12a896987aceed', '\x55b636aa230dfd1d');
INSERT INTO cogwheel.revisions (namespace, agent, revision, since, definition) VALUES ('default', 'default', '1f980219296c', 1798900637410, '\x0a0764656661756c741217596f752068656c70207769746820696e766f696365732e1a0f6469726563746f722d647269766573220462616e6b32003a210a046d61696e12016d18d5ecdad1baa4c3fe1d2080e80730ffffffff0f40014801400248ffffffff0f5080a3059a0185010a110a05696e7075741a04080410011a0208010a1c0a086469726563746f7210011a04080410011a04080210021a0208030a1b0a077468696e6b657210031a04080110031a04080110041a0208030a130a0b696e74657270726574657210041a0208040a0e0a066f757470757410061a0208050a0d0a096d656d6f72697a6572100710ce01');
INSERT INTO cogwheel.revisions (namespace, agent, revision, since, definition) VALUES ('default', 'looper', '30850281d911', 1798900637514, '\x0a066c6f6f7065721217596f752068656c70207769746820696e766f696365732e1a09746f6f6c2d6c6f6f70220462616e6b32003a210a046d61696e12016d18d5ecdad1baa4c3fe1d2080e80730ffffffff0f40014801400148ffffffff0f5080a3059a01460a110a05696e7075741a04080310011a0208010a130a056167656e7410021a04080210021a0208030a0d0a05746f6f6c7310031a0208010a0a0a066f7574707574100610cc01');
INSERT INTO cogwheel.revisions (namespace, agent, revision, since, definition) VALUES ('default', 'careful', '604e0fbdf0dd', 1798900637542, '\x0a076361726566756c1a0f6469726563746f722d64726976657322057661756c7432003a210a046d61696e12016d18d5ecdad1baa4c3fe1d2080e80730ffffffff0f40014801400248ffffffff0f5080e7840f9a0185010a110a05696e7075741a04080410011a0208010a1c0a086469726563746f7210011a04080410011a04080210021a0208030a1b0a077468696e6b657210031a04080110031a04080110041a0208030a130a0b696e74657270726574657210041a0208040a0e0a066f757470757410061a0208050a0d0a096d656d6f72697a6572100710ce01');
INSERT INTO cogwheel.runs (id, serial, thread_id, first_position, last_position, created_at, ended_at, status, namespace, identity, end_user, agent, idempotency_key, request_digest, trace_context, message, epilogue, origin, revision, canary_of, trial, tally, has_problems, is_owed) OVERRIDING SYSTEM VALUE VALUES ('01a2d6d5-5eb2-75a6-ab89-817713c14509', 1, 1, 1, 4, 1798900637372, 1798900637449, 'done', 'default', 'admin', '', 'default', 'first', '\x23add580b9cbee725924812c5e0346a6', NULL, NULL, NULL, NULL, '1f980219296c', NULL, NULL, '\x08021016180e20012801300a3806', false, false);
INSERT INTO cogwheel.runs (id, serial, thread_id, first_position, last_position, created_at, ended_at, status, namespace, identity, end_user, agent, idempotency_key, request_digest, trace_context, message, epilogue, origin, revision, canary_of, trial, tally, has_problems, is_owed) OVERRIDING SYSTEM VALUE VALUES ('01a2d6d5-5f14-71a9-a8d1-469cc4de016e', 2, 2, 1, 4, 1798900637463, 1798900637488, 'done', 'default', 'admin', '', 'default', NULL, NULL, NULL, NULL, NULL, NULL, '1f980219296c', NULL, NULL, '\x08021016180e20022802300a3806', false, false);
INSERT INTO cogwheel.runs (id, serial, thread_id, first_position, last_position, created_at, ended_at, status, namespace, identity, end_user, agent, idempotency_key, request_digest, trace_context, message, epilogue, origin, revision, canary_of, trial, tally, has_problems, is_owed) OVERRIDING SYSTEM VALUE VALUES ('01a2d6d5-5f36-7408-b928-31d67f2c5d65', 3, 2, 5, 5, 1798900637498, 1798900637505, 'done', 'default', 'admin', '', 'default', NULL, NULL, NULL, NULL, NULL, NULL, '1f980219296c', NULL, NULL, '\x', false, false);
INSERT INTO cogwheel.runs (id, serial, thread_id, first_position, last_position, created_at, ended_at, status, namespace, identity, end_user, agent, idempotency_key, request_digest, trace_context, message, epilogue, origin, revision, canary_of, trial, tally, has_problems, is_owed) OVERRIDING SYSTEM VALUE VALUES ('01a2d6d5-5f47-7451-84cb-0451e656a0c6', 4, 3, 1, NULL, 1798900637515, NULL, 'running', 'default', 'admin', '', 'looper', NULL, NULL, NULL, NULL, NULL, NULL, '30850281d911', NULL, NULL, NULL, NULL, false);
INSERT INTO cogwheel.runs (id, serial, thread_id, first_position, last_position, created_at, ended_at, status, namespace, identity, end_user, agent, idempotency_key, request_digest, trace_context, message, epilogue, origin, revision, canary_of, trial, tally, has_problems, is_owed) OVERRIDING SYSTEM VALUE VALUES ('01a2d6d5-5f4f-7407-991e-eece2b33bef0', 5, 3, NULL, NULL, 1798900637523, NULL, 'queued', 'default', 'admin', '', 'looper', NULL, NULL, NULL, '\xff120c416e6420616e6f746865722e', NULL, NULL, NULL, NULL, NULL, NULL, NULL, false);
INSERT INTO cogwheel.runs (id, serial, thread_id, first_position, last_position, created_at, ended_at, status, namespace, identity, end_user, agent, idempotency_key, request_digest, trace_context, message, epilogue, origin, revision, canary_of, trial, tally, has_problems, is_owed) OVERRIDING SYSTEM VALUE VALUES ('01a2d6d5-5f55-732f-915c-cd99f7808939', 6, 4, 1, NULL, 1798900637527, NULL, 'running', 'default', 'admin', '', 'default', NULL, NULL, NULL, NULL, NULL, NULL, '1f980219296c', NULL, NULL, NULL, NULL, false);
INSERT INTO cogwheel.runs (id, serial, thread_id, first_position, last_position, created_at, ended_at, status, namespace, identity, end_user, agent, idempotency_key, request_digest, trace_context, message, epilogue, origin, revision, canary_of, trial, tally, has_problems, is_owed) OVERRIDING SYSTEM VALUE VALUES ('01a2d6d5-5f63-7347-aebd-70f6d0d7c369', 7, 5, 1, NULL, 1798900637543, NULL, 'running', 'default', 'admin', '', 'careful', NULL, NULL, NULL, NULL, NULL, NULL, '604e0fbdf0dd', NULL, NULL, NULL, NULL, false);
INSERT INTO cogwheel.threads (id, namespace, identity, end_user, name, agent, "position", epoch, journal_version, active_run, cancelling, queued, started_through, cleared_through, clears, updated_at, forked_from) OVERRIDING SYSTEM VALUE VALUES (1, 'default', 'admin', '', 'finished', 'default', 4, 2, 2, NULL, false, 0, 1, 0, 0, 1798900637449, NULL);
INSERT INTO cogwheel.threads (id, namespace, identity, end_user, name, agent, "position", epoch, journal_version, active_run, cancelling, queued, started_through, cleared_through, clears, updated_at, forked_from) OVERRIDING SYSTEM VALUE VALUES (2, 'default', 'admin', '', 'shown', 'default', 5, 4, 3, NULL, false, 0, 3, 0, 0, 1798900637505, NULL);
INSERT INTO cogwheel.threads (id, namespace, identity, end_user, name, agent, "position", epoch, journal_version, active_run, cancelling, queued, started_through, cleared_through, clears, updated_at, forked_from) OVERRIDING SYSTEM VALUE VALUES (3, 'default', 'admin', '', 'looper', 'looper', 1, 1, 2, '01a2d6d5-5f47-7451-84cb-0451e656a0c6', false, 1, 4, 0, 0, 1798900637523, NULL);
INSERT INTO cogwheel.threads (id, namespace, identity, end_user, name, agent, "position", epoch, journal_version, active_run, cancelling, queued, started_through, cleared_through, clears, updated_at, forked_from) OVERRIDING SYSTEM VALUE VALUES (4, 'default', 'admin', '', 'default', 'default', 2, 1, 2, '01a2d6d5-5f55-732f-915c-cd99f7808939', false, 0, 6, 0, 0, 1798900637534, NULL);
INSERT INTO cogwheel.threads (id, namespace, identity, end_user, name, agent, "position", epoch, journal_version, active_run, cancelling, queued, started_through, cleared_through, clears, updated_at, forked_from) OVERRIDING SYSTEM VALUE VALUES (5, 'default', 'admin', '', 'careful', 'careful', 2, 2, 2, '01a2d6d5-5f63-7347-aebd-70f6d0d7c369', false, 0, 7, 0, 0, 1798900637550, NULL);
INSERT INTO cogwheel.usage (namespace, day, path, model, lane, agent, model_runs, runs, model_calls, input_tokens, cached_tokens, output_tokens, cost, estimated_calls, estimated_tokens) VALUES ('default', 20820, '/default/', '', 0, 'default', 1, 1, 0, 0, 0, 0, 0, 0, 0);
INSERT INTO cogwheel.usage (namespace, day, path, model, lane, agent, model_runs, runs, model_calls, input_tokens, cached_tokens, output_tokens, cost, estimated_calls, estimated_tokens) VALUES ('default', 20820, '/default/', 'main', 0, 'default', 3, 3, 5, 55, 25, 35, 0, 0, 0);
INSERT INTO cogwheel.usage (namespace, day, path, model, lane, agent, model_runs, runs, model_calls, input_tokens, cached_tokens, output_tokens, cost, estimated_calls, estimated_tokens) VALUES ('default', 20820, '/careful/', 'main', 0, 'careful', 1, 1, 1, 11, 5, 7, 0, 0, 0);
INSERT INTO cogwheel.user_usage (namespace, is_month, day, identity, end_user, path, lane, runs, model_calls, input_tokens, cached_tokens, output_tokens, cost, estimated_calls, estimated_tokens) VALUES ('default', false, 20820, 'admin', '', '/default/', 0, 4, 5, 55, 25, 35, 0, 0, 0);
INSERT INTO cogwheel.user_usage (namespace, is_month, day, identity, end_user, path, lane, runs, model_calls, input_tokens, cached_tokens, output_tokens, cost, estimated_calls, estimated_tokens) VALUES ('default', true, 20819, 'admin', '', '/default/', 0, 4, 5, 55, 25, 35, 0, 0, 0);
INSERT INTO cogwheel.user_usage (namespace, is_month, day, identity, end_user, path, lane, runs, model_calls, input_tokens, cached_tokens, output_tokens, cost, estimated_calls, estimated_tokens) VALUES ('default', true, 20819, 'admin', '', '/careful/', 0, 1, 1, 11, 5, 7, 0, 0, 0);
INSERT INTO cogwheel.user_usage (namespace, is_month, day, identity, end_user, path, lane, runs, model_calls, input_tokens, cached_tokens, output_tokens, cost, estimated_calls, estimated_tokens) VALUES ('default', false, 20820, 'admin', '', '/careful/', 0, 1, 1, 11, 5, 7, 0, 0, 0);
INSERT INTO cogwheel.work (thread_id, owner, wake_at) VALUES (3, '902b366e-fc91-492a-8496-bb2ed4277dde', 1798900637515);
INSERT INTO cogwheel.work (thread_id, owner, wake_at) VALUES (4, '902b366e-fc91-492a-8496-bb2ed4277dde', 1798900637527);
INSERT INTO cogwheel.work (thread_id, owner, wake_at) VALUES (5, NULL, 1830436637550);
SELECT pg_catalog.setval('cogwheel.audit_serial_seq', 6, true);
SELECT pg_catalog.setval('cogwheel.calls_serial_seq', 5, true);
SELECT pg_catalog.setval('cogwheel.inbox_id_seq', 1, false);
SELECT pg_catalog.setval('cogwheel.memories_serial_seq', 1, false);
SELECT pg_catalog.setval('cogwheel.outbox_id_seq', 1, false);
SELECT pg_catalog.setval('cogwheel.runs_serial_seq', 7, true);
SELECT pg_catalog.setval('cogwheel.test_reports_serial_seq', 1, false);
SELECT pg_catalog.setval('cogwheel.threads_id_seq', 5, true);
SELECT pg_catalog.setval('cogwheel.waits_serial_seq', 1, true);
ALTER TABLE ONLY cogwheel.accounts
    ADD CONSTRAINT accounts_pkey PRIMARY KEY (namespace, identity, end_user, server);
ALTER TABLE ONLY cogwheel.audit
    ADD CONSTRAINT audit_pkey PRIMARY KEY (id);
ALTER TABLE ONLY cogwheel.blobs
    ADD CONSTRAINT blobs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY cogwheel.branches
    ADD CONSTRAINT branches_pkey PRIMARY KEY (ancestor, run_id);
ALTER TABLE ONLY cogwheel.calls
    ADD CONSTRAINT calls_pkey PRIMARY KEY (run_id, number);
ALTER TABLE ONLY cogwheel.chats
    ADD CONSTRAINT chats_pkey PRIMARY KEY (run_id);
ALTER TABLE ONLY cogwheel.consents
    ADD CONSTRAINT consents_pkey PRIMARY KEY (id);
ALTER TABLE ONLY cogwheel.ended_sessions
    ADD CONSTRAINT ended_sessions_pkey PRIMARY KEY (id);
ALTER TABLE ONLY cogwheel.feedback
    ADD CONSTRAINT feedback_pkey PRIMARY KEY (run_id, identity, end_user);
ALTER TABLE ONLY cogwheel.identities
    ADD CONSTRAINT identities_pkey PRIMARY KEY (id);
ALTER TABLE ONLY cogwheel.inbox
    ADD CONSTRAINT inbox_pkey PRIMARY KEY (thread_id, id);
ALTER TABLE ONLY cogwheel.journal
    ADD CONSTRAINT journal_pkey PRIMARY KEY (thread_id, "position");
ALTER TABLE ONLY cogwheel.memories
    ADD CONSTRAINT memories_pkey PRIMARY KEY (id);
ALTER TABLE ONLY cogwheel.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY cogwheel.misses
    ADD CONSTRAINT misses_pkey PRIMARY KEY (namespace, trigger_name, id);
ALTER TABLE ONLY cogwheel.namespaces
    ADD CONSTRAINT namespaces_pkey PRIMARY KEY (name);
ALTER TABLE ONLY cogwheel.outages
    ADD CONSTRAINT outages_pkey PRIMARY KEY (id);
ALTER TABLE ONLY cogwheel.outbox
    ADD CONSTRAINT outbox_pkey PRIMARY KEY (id);
ALTER TABLE ONLY cogwheel.receipts
    ADD CONSTRAINT receipts_pkey PRIMARY KEY (run_id, number, id);
ALTER TABLE ONLY cogwheel.replicas
    ADD CONSTRAINT replicas_pkey PRIMARY KEY (id);
ALTER TABLE ONLY cogwheel.reservations
    ADD CONSTRAINT reservations_pkey PRIMARY KEY (id);
ALTER TABLE ONLY cogwheel.resources
    ADD CONSTRAINT resources_pkey PRIMARY KEY (namespace, kind, name);
ALTER TABLE ONLY cogwheel.revisions
    ADD CONSTRAINT revisions_pkey PRIMARY KEY (namespace, agent, revision);
ALTER TABLE ONLY cogwheel.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY cogwheel.snapshots
    ADD CONSTRAINT snapshots_pkey PRIMARY KEY (thread_id);
ALTER TABLE ONLY cogwheel.suspects
    ADD CONSTRAINT suspects_pkey PRIMARY KEY (thread_id);
ALTER TABLE ONLY cogwheel.test_reports
    ADD CONSTRAINT test_reports_pkey PRIMARY KEY (id);
ALTER TABLE ONLY cogwheel.threads
    ADD CONSTRAINT threads_namespace_identity_end_user_name_key UNIQUE (namespace, identity, end_user, name);
ALTER TABLE ONLY cogwheel.threads
    ADD CONSTRAINT threads_pkey PRIMARY KEY (id);
ALTER TABLE ONLY cogwheel.timers
    ADD CONSTRAINT timers_pkey PRIMARY KEY (id);
ALTER TABLE ONLY cogwheel.titles
    ADD CONSTRAINT titles_pkey PRIMARY KEY (thread_id);
ALTER TABLE ONLY cogwheel.tombstones
    ADD CONSTRAINT tombstones_pkey PRIMARY KEY (id);
ALTER TABLE ONLY cogwheel.triggers
    ADD CONSTRAINT triggers_pkey PRIMARY KEY (namespace, name);
ALTER TABLE ONLY cogwheel.usage
    ADD CONSTRAINT usage_pkey PRIMARY KEY (namespace, day, path, model, lane);
ALTER TABLE ONLY cogwheel.user_usage
    ADD CONSTRAINT user_usage_pkey PRIMARY KEY (namespace, is_month, day, identity, end_user, path, lane);
ALTER TABLE ONLY cogwheel.work
    ADD CONSTRAINT work_pkey PRIMARY KEY (thread_id);
CREATE UNIQUE INDEX accounts_by_id ON cogwheel.accounts USING btree (id);
CREATE INDEX audit_by_namespace ON cogwheel.audit USING btree (namespace, serial);
CREATE INDEX blobs_by_run ON cogwheel.blobs USING btree (run_id);
CREATE INDEX calls_by_namespace ON cogwheel.calls USING btree (namespace, serial) WHERE (awaits <> 'proxy'::text);
CREATE INDEX calls_by_root ON cogwheel.calls USING btree (root_run) WHERE (awaits <> 'proxy'::text);
CREATE INDEX calls_of_proxies ON cogwheel.calls USING btree (run_id) WHERE (awaits = 'proxy'::text);
CREATE INDEX chats_by_digest ON cogwheel.chats USING btree (digest, began_at);
CREATE INDEX consents_by_run ON cogwheel.consents USING btree (run_id);
CREATE INDEX memories_by_owner ON cogwheel.memories USING btree (namespace, identity, end_user, is_note, serial, words);
CREATE INDEX memories_by_run ON cogwheel.memories USING btree (run_id);
CREATE UNIQUE INDEX notes_by_digest ON cogwheel.memories USING btree (digest) WHERE (digest IS NOT NULL);
CREATE INDEX outbox_by_due ON cogwheel.outbox USING btree (due_at);
CREATE INDEX receipts_by_root ON cogwheel.receipts USING btree (root_run) WHERE (awaits = 'admin'::text);
CREATE INDEX reminders_by_namespace ON cogwheel.timers USING btree (namespace, due_at) WHERE (thread_id IS NOT NULL);
CREATE UNIQUE INDEX reminders_by_thread ON cogwheel.timers USING btree (thread_id, slot) WHERE (thread_id IS NOT NULL);
CREATE INDEX reservations_by_namespace ON cogwheel.reservations USING btree (namespace);
CREATE INDEX runs_by_agent ON cogwheel.runs USING btree (namespace, agent, serial) WHERE (agent <> ''::text);
CREATE INDEX runs_by_canary ON cogwheel.runs USING btree (namespace, canary_of, serial) WHERE (canary_of IS NOT NULL);
CREATE INDEX runs_by_end_user ON cogwheel.runs USING btree (namespace, end_user, serial) WHERE (end_user <> ''::text);
CREATE UNIQUE INDEX runs_by_key ON cogwheel.runs USING btree (namespace, identity, end_user, idempotency_key) WHERE (idempotency_key IS NOT NULL);
CREATE INDEX runs_by_namespace ON cogwheel.runs USING btree (namespace, serial);
CREATE INDEX runs_by_owner ON cogwheel.runs USING btree (namespace, identity, end_user, serial);
CREATE INDEX runs_by_status ON cogwheel.runs USING btree (namespace, status, serial) WHERE (status <> 'done'::text);
CREATE INDEX runs_by_thread ON cogwheel.runs USING btree (thread_id, serial);
CREATE INDEX runs_with_problems ON cogwheel.runs USING btree (namespace, serial) WHERE has_problems;
CREATE INDEX test_reports_by_namespace ON cogwheel.test_reports USING btree (namespace, serial);
CREATE INDEX threads_by_owner ON cogwheel.threads USING btree (namespace, identity, end_user, id);
CREATE INDEX threads_by_parent ON cogwheel.threads USING btree (substr(name, (strpos(name, '/'::text) + 1), 32)) WHERE (name ~~ '%/%-%'::text);
CREATE INDEX timers_by_trigger ON cogwheel.timers USING btree (namespace, trigger_name) WHERE (trigger_name IS NOT NULL);
CREATE INDEX timers_by_wake ON cogwheel.timers USING btree (wake_at);
CREATE INDEX titles_by_run ON cogwheel.titles USING btree (run_id);
CREATE INDEX tombstones_by_age ON cogwheel.tombstones USING btree (erased_at);
CREATE INDEX user_usage_by_end_user ON cogwheel.user_usage USING btree (end_user, namespace) WHERE (end_user <> ''::text);
CREATE INDEX work_by_wake ON cogwheel.work USING btree (wake_at);
CREATE TRIGGER call_abandoned AFTER DELETE OR UPDATE OF attempt ON cogwheel.calls FOR EACH ROW WHEN ((old.farewell IS NOT NULL)) EXECUTE FUNCTION cogwheel.post_farewell();
CREATE TRIGGER changed INSTEAD OF INSERT OR DELETE OR UPDATE ON cogwheel.waits FOR EACH ROW EXECUTE FUNCTION cogwheel.change_wait();
CREATE TRIGGER run_ended AFTER DELETE OR UPDATE OF ended_at ON cogwheel.runs FOR EACH ROW WHEN (((old.epilogue IS NOT NULL) AND (old.ended_at IS NULL))) EXECUTE FUNCTION cogwheel.post_epilogue();
ALTER TABLE ONLY cogwheel.blobs
    ADD CONSTRAINT blobs_run_id_fkey FOREIGN KEY (run_id) REFERENCES cogwheel.runs(id) ON DELETE CASCADE;
ALTER TABLE ONLY cogwheel.branches
    ADD CONSTRAINT branches_ancestor_fkey FOREIGN KEY (ancestor) REFERENCES cogwheel.runs(id) ON DELETE CASCADE;
ALTER TABLE ONLY cogwheel.chats
    ADD CONSTRAINT chats_run_id_fkey FOREIGN KEY (run_id) REFERENCES cogwheel.runs(id) ON DELETE CASCADE;
ALTER TABLE ONLY cogwheel.consents
    ADD CONSTRAINT consents_run_id_fkey FOREIGN KEY (run_id) REFERENCES cogwheel.runs(id) ON DELETE CASCADE;
ALTER TABLE ONLY cogwheel.feedback
    ADD CONSTRAINT feedback_run_id_fkey FOREIGN KEY (run_id) REFERENCES cogwheel.runs(id) ON DELETE CASCADE;
ALTER TABLE ONLY cogwheel.memories
    ADD CONSTRAINT memories_run_id_fkey FOREIGN KEY (run_id) REFERENCES cogwheel.runs(id) ON DELETE CASCADE;
ALTER TABLE ONLY cogwheel.misses
    ADD CONSTRAINT misses_namespace_trigger_name_fkey FOREIGN KEY (namespace, trigger_name) REFERENCES cogwheel.triggers(namespace, name) ON DELETE CASCADE;
ALTER TABLE ONLY cogwheel.suspects
    ADD CONSTRAINT suspects_thread_id_fkey FOREIGN KEY (thread_id) REFERENCES cogwheel.threads(id) ON DELETE CASCADE;
ALTER TABLE ONLY cogwheel.titles
    ADD CONSTRAINT titles_run_id_fkey FOREIGN KEY (run_id) REFERENCES cogwheel.runs(id) ON DELETE CASCADE;
ALTER TABLE ONLY cogwheel.receipts
    ADD CONSTRAINT waits_run_id_fkey FOREIGN KEY (run_id) REFERENCES cogwheel.runs(id) ON DELETE CASCADE;
