-- The functions of the Postgres back end. The latest migration ends by applying this file, so a change here needs a new
-- migration. Two releases run side by side: a function whose callers would notice a change gets a new name instead.
--
-- Each write is one statement, so no lock is held while the database waits for a client, and nothing depends on the
-- connection. A function locks its thread first. Its later statements then see all earlier commits.

if to_regtype('cogwheel.disturbed') is null then
    -- A thread that someone other than its owner changed, and the calls that should now stop.
    create type cogwheel.disturbed as (thread_id bigint, owner uuid, stop_run uuid, stop_numbers bigint[]);
end if;
if to_regtype('cogwheel.accept') is null then
    -- `writes.rs` explains these, and `postgres/transactions.rs` fills them in this order.
    create type cogwheel.open_call as (
        number bigint, attempt bigint, awaits text, root_run uuid, timeout bigint, proxy uuid, request bytea, farewell bytea,
        is_undo boolean);
    create type cogwheel.accept as (
        namespace text, identity text, end_user text, name text, run uuid, agent text, agent_is_assumed boolean,
        needs_version bigint, when_busy text, max_queued bigint, key text, digest bytea, trace_context text, epilogue bytea,
        replica uuid, journal_version bigint, opening_thread bigint, opening_after bigint, opening bytea,
        opened cogwheel.open_call[], message bytea, parent uuid, root uuid, max_sub_agents bigint,
        timer uuid, timer_due_at bigint, timer_revision bigint, timer_next_at bigint, follows uuid, steering bytea,
        revision text, stand_in text, trial text, is_owed boolean, held bigint, scopes uuid[], has_new_id boolean);
    create type cogwheel.accepted as (outcome text, run uuid, agent text, thread bigint, epoch bigint, disturbed cogwheel.disturbed);
    create type cogwheel.new_memory as (id uuid, is_note boolean, from_user boolean, digest bytea, words bytea, text text);
    create type cogwheel.charge as (
        namespace text, identity text, end_user text, day bigint, month bigint, path text, agent text, model text,
        model_runs bigint, runs bigint, model_calls bigint, input_tokens bigint, cached_tokens bigint, output_tokens bigint,
        cost bigint, estimated_calls bigint, estimated_tokens bigint);
    create type cogwheel.append as (
        thread bigint, epoch bigint, after bigint, journal_version bigint, starts uuid, ends text, release_for bigint,
        entry bytea, consumed bigint[], answered bigint[], closed bigint[], opened cogwheel.open_call[], posts bytea[],
        takes_cancel boolean, joins uuid[], drops_messages boolean, forgotten uuid[], memories cogwheel.new_memory[],
        revision text, charges cogwheel.charge[], settles boolean, tally bytea, has_problems boolean);
    create type cogwheel.copied as (id uuid, origin uuid, run uuid);
    create type cogwheel.grant as (run uuid, number bigint, attempt bigint, proxy uuid, lease bigint);
    create type cogwheel.trigger_change as (
        namespace text, name text, manager text, sealed bytea, timer uuid, due_at bigint, as_of bigint);
end if;

-- The batches draw these numbers themselves. Unlike an insert, that takes a right which no grant on a table gives.
grant usage on sequence cogwheel.runs_serial_seq, cogwheel.calls_serial_seq to public;

-- Times are milliseconds since 1970 on the database's clock, so replicas' clocks need not agree.
create or replace function cogwheel.now_ms() returns bigint language sql stable
return (extract(epoch from statement_timestamp()) * 1000)::bigint;

create or replace function cogwheel.lock_thread_of(_run uuid, out t cogwheel.threads) language plpgsql as $$
begin
    select * into t from cogwheel.threads where id = (select thread_id from cogwheel.runs where id = _run) for update;
end $$;

create or replace function cogwheel.lock_threads(_ids bigint[], _wait boolean) returns cogwheel.threads[] language plpgsql as $$
begin
    if _wait then
        return array(select t from cogwheel.threads t where id = any(_ids) for update);
    end if;
    return array(select t from cogwheel.threads t where id = any(_ids) for update skip locked);
end $$;

create or replace function cogwheel.disturbed(t cogwheel.threads, stop boolean) returns cogwheel.disturbed language plpgsql as $$
begin
    return (t.id, (select owner from cogwheel.work where thread_id = t.id), t.active_run,
            array(select number from cogwheel.calls where stop and run_id = t.active_run and proxy is not null and not is_undo));
end $$;

create or replace function cogwheel.wake(thread bigint) returns void language plpgsql as $$
begin
    insert into cogwheel.work as w values (thread, null, cogwheel.now_ms())
    on conflict (thread_id) do update set wake_at = excluded.wake_at where w.wake_at > excluded.wake_at;
end $$;

create or replace function cogwheel.call_row(t cogwheel.threads, c cogwheel.open_call, now bigint) returns cogwheel.calls
language plpgsql as $$
declare
    closed boolean := t.cancelling and not c.is_undo or c.awaits <> 'proxy';
begin
    return (t.active_run, c.number, c.attempt, t.id, case when not closed then c.proxy end, closed, now + c.timeout, c.awaits,
            nextval('cogwheel.calls_serial_seq'), now, c.root_run, t.namespace, c.request, c.farewell, c.is_undo)::cogwheel.calls;
end $$;

-- Closing the rows settles any race with a grant: from here on, `proxy` says whether each call started.
create or replace function cogwheel.request_cancel(t cogwheel.threads) returns void language plpgsql as $$
begin
    update cogwheel.threads set cancelling = true where id = t.id;
    update cogwheel.calls set closed = true, due_at = cogwheel.now_ms() + 86400000
    where run_id = t.active_run and awaits = 'proxy' and not is_undo;
    perform cogwheel.wake(t.id);
end $$;

create or replace function cogwheel.change_memory(t cogwheel.threads, a cogwheel.append) returns void language plpgsql as $$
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

-- The first lane of `_key` that no other commit is in. It stays this one's until its end, so adding to the usage never
-- waits for another commit, and cannot deadlock with one.
create or replace function cogwheel.take_lane(_key text) returns bigint language plpgsql as $$
declare
    lane int := 0;
begin
    while not pg_try_advisory_xact_lock(hashtext(_key), lane) loop
        lane := lane + 1;
    end loop;
    return lane;
end $$;

create or replace function cogwheel.add_usage(_charges cogwheel.charge[]) returns void language plpgsql as $$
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

create or replace function cogwheel.settle_alone(_id uuid, _charge cogwheel.charge) returns boolean language plpgsql as $$
begin
    delete from cogwheel.reservations where id = _id returning identity, end_user into _charge.identity, _charge.end_user;
    if not found then
        return false;
    end if;
    perform cogwheel.add_usage(array[_charge]);
    return true;
end $$;

-- The next three commit a batch. They judge each write in memory, and then write each table once for all of them. Only
-- what is rare, such as an interrupt, takes a statement of its own.
--
-- Each answer has the place of its write. It is null if the thread is locked, or the write has a rival in the batch. Its
-- sender then passes it alone, with `_wait`. So a batch waits only for another's new thread. Called in this order, with
-- accepts sorted by name, the three cannot deadlock. No table is joined, so no statistics lead to a plan that reads more.

create or replace function cogwheel.accept_all(_accepts cogwheel.accept[], _wait boolean)
returns cogwheel.accepted[] language plpgsql as $$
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

create or replace function cogwheel.append_all(_appends cogwheel.append[], _wait boolean) returns text[] language plpgsql as $$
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

create or replace function cogwheel.grant_all(_grants cogwheel.grant[], _wait boolean) returns boolean[] language plpgsql as $$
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

-- The entry that it stands for must still exist, or it would bring back what a clear or a delete erased.
create or replace function cogwheel.save_snapshot(_thread bigint, _position bigint, _entry bytea) returns void language plpgsql as $$
begin
    perform from cogwheel.threads where id = _thread for update;
    insert into cogwheel.snapshots as s
    select thread_id, position, _entry from cogwheel.journal where thread_id = _thread and position = _position
    on conflict (thread_id) do update set position = excluded.position, entry = excluded.entry
    where s.position < excluded.position;
end $$;

-- The next three take what may be megabytes. In a batch's arrays, that would be copied a dozen times.

create or replace function cogwheel.fill_entry(_thread bigint, _position bigint, _entry bytea) returns boolean language plpgsql as $$
begin
    update cogwheel.journal set entry = _entry where thread_id = _thread and position = _position;
    return found;
end $$;

create or replace function cogwheel.fill_message(_run uuid, _message bytea) returns boolean language plpgsql as $$
begin
    update cogwheel.runs set message = _message where id = _run and status = 'queued';
    return found;
end $$;

create or replace function cogwheel.put_blob(_run uuid, _id uuid, _name text, _media_type text, _data bytea)
returns boolean language plpgsql as $$
declare
    t cogwheel.threads := cogwheel.lock_thread_of(_run);
begin
    if not exists (select from cogwheel.runs where id = _run and serial > t.cleared_through) then
        return false;
    end if;
    insert into cogwheel.blobs values (_id, _run, _name, _media_type, _data) on conflict do nothing;
    return true;
end $$;

-- The source's lock keeps it from being erased half way.
create or replace function cogwheel.fork(
    _source bigint, _clears bigint, _name text, _agent text, _position bigint, _snapshot bytea, _runs cogwheel.copied[],
    _blobs cogwheel.copied[], _positions bigint[], _entries bytea[]
) returns text language plpgsql as $$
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

-- The threads of the sub-agents that these runs of `t` have asked.
create or replace function cogwheel.children(t cogwheel.threads, _runs text[]) returns bigint[] language plpgsql as $$
begin
    return array(
        select id from cogwheel.threads
        where substr(name, strpos(name, '/') + 1, 32) = any(array(select replace(unnest(_runs), '-', ''))) and name like '%/%-%'
          -- As `is true`, so that no index by owner is used.
          and (name ~ '^[^/]+/[0-9a-f]{32}-[0-9]+$' and (namespace, identity, end_user) = (t.namespace, t.identity, t.end_user)) is true
        order by id + 0);
end $$;

-- Then it cancels the run's sub-agents. So a parent is always locked before its children.
create or replace function cogwheel.cancel(_run uuid) returns setof cogwheel.disturbed language plpgsql as $$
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

create or replace function cogwheel.receive(t cogwheel.threads, _signal bytea) returns cogwheel.disturbed language plpgsql as $$
begin
    insert into cogwheel.inbox (thread_id, signal) values (t.id, _signal);
    perform cogwheel.wake(t.id);
    return cogwheel.disturbed(t, false);
end $$;

create or replace function cogwheel.tell(_run uuid, _signal bytea) returns setof cogwheel.disturbed language plpgsql as $$
declare
    t cogwheel.threads := cogwheel.lock_thread_of(_run);
begin
    if t.active_run = _run then
        return next cogwheel.receive(t, _signal);
    end if;
end $$;

-- Swaps a call's row for a receipt, if the call awaits that party and this is no repeat.
create or replace function cogwheel.take_answer(_run uuid, _number bigint, _awaits text, _id uuid) returns boolean language plpgsql as $$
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

-- `_by` is 'proxy', 'overdue', or the party that the call must await. `_id` is the proxy's, or tells a party's repeat.
create or replace function cogwheel.resolve(
    _run uuid, _number bigint, _signal bytea, _needs_version bigint, _by text, _id uuid, _attempt bigint
) returns setof cogwheel.disturbed language plpgsql as $$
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

create or replace function cogwheel.erase_contents(_thread bigint) returns void language plpgsql as $$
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

-- Then it does the same to the threads of its sub-agents. So a parent is always locked before its children.
create or replace function cogwheel.erase_thread(t cogwheel.threads, _deletes boolean, _notice bytea)
returns setof cogwheel.disturbed language plpgsql as $$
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

-- A null in `_clears` deletes the thread.
create or replace function cogwheel.erase_tree(
    _namespace text, _identity text, _end_user text, _name text, _id bigint, _clears bigint, _notice bytea
) returns setof cogwheel.disturbed language plpgsql as $$
declare
    t cogwheel.threads := (cogwheel.lock_threads(array[_id], true))[1];
begin
    if (t.namespace, t.identity, t.end_user, t.name, t.clears) = (_namespace, _identity, _end_user, _name, coalesce(_clears, t.clears)) then
        return query select * from cogwheel.erase_thread(t, _clears is null, _notice);
    end if;
end $$;

create or replace function cogwheel.renew(
    _replica uuid, _address text, _version text, _lease bigint, _proxy_lease bigint, _reap_runtimes boolean,
    _reap_proxies boolean, _proxies uuid[]
) returns void language plpgsql as $$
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

create or replace function cogwheel.claim(
    _replica uuid, _journal_version bigint, _limit bigint, _except text[], _strays bigint[], _stray_epochs bigint[]
) returns setof cogwheel.threads language plpgsql as $$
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

-- A sub-agent's run has a hash for an id, so ids do not find old runs. Serials rise with time, so this reads each
-- namespace in `runs_by_namespace` up to its first run that is too young.
create or replace function cogwheel.expire(_age bigint, _max_threads bigint, _post bytea default null, _notice bytea default null)
returns bigint language plpgsql as $$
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

-- As after a clear, a snapshot past every entry replaces whatever a replica still has in memory.
create or replace function cogwheel.replace_state(_thread bigint, _position bigint, _entry bytea) returns boolean
language plpgsql as $$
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

-- A null in `_sealed` deletes that resource.
create or replace function cogwheel.change_catalogue(
    _based_on bigint, _namespaces text[], _kinds text[], _names text[], _managers text[], _sealed bytea[]
) returns boolean language plpgsql as $$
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

-- The rest of a change of the catalogue, which has made it `_revision`.
create or replace function cogwheel.change_triggers(_revision bigint, _changes cogwheel.trigger_change[]) returns boolean
language plpgsql as $$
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

-- The database's own triggers call these two, because runs and calls end in many ways, some of them in an older release's code.
create or replace function cogwheel.post_epilogue() returns trigger language plpgsql as $$
begin
    insert into cogwheel.outbox (run_id, namespace, post) values (old.id, old.namespace, old.epilogue);
    return null;
end $$;
create or replace trigger run_ended after update of ended_at or delete on cogwheel.runs for each row
when (old.epilogue is not null and old.ended_at is null) execute function cogwheel.post_epilogue();

create or replace function cogwheel.post_farewell() returns trigger language plpgsql as $$
begin
    insert into cogwheel.outbox (run_id, namespace, post) values (old.run_id, old.namespace, old.farewell);
    return null;
end $$;
-- Only opening a call again sets its `attempt`.
create or replace trigger call_abandoned after update of attempt or delete on cogwheel.calls for each row
when (old.farewell is not null) execute function cogwheel.post_farewell();

-- A function keeps its plans. One that was made while a table was nearly empty would go on reading all of it.
declare
    writer regprocedure;
begin
    for writer in
        select oid from pg_proc where pronamespace = 'cogwheel'::regnamespace and proname in (
            'accept_all', 'append_all', 'grant_all', 'fill_entry', 'fill_message', 'put_blob', 'cancel', 'tell', 'resolve',
            'erase_tree', 'expire', 'change_triggers', 'fork', 'settle_alone')
    loop
        execute format('alter function %s set enable_seqscan = off set enable_bitmapscan = off set jit = off
                        set plan_cache_mode = force_generic_plan', writer);
        -- The default takes several times as long over a large entry. Not every server is built with this one.
        if exists (select from pg_settings where name = 'default_toast_compression' and 'lz4' = any(enumvals)) then
            execute format('alter function %s set default_toast_compression = lz4', writer);
        end if;
    end loop;
end;
