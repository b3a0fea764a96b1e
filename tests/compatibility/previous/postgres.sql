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
CREATE FUNCTION cogwheel.append(_thread bigint, _epoch bigint, _after bigint, _entry bytea, _journal_version bigint, _starts uuid, _ends text, _release_for bigint, _grant_deadline bigint, _consumed bigint[], _answered bigint[], _closed bigint[], _opened bigint[], _attempts bigint[]) RETURNS text
    LANGUAGE plpgsql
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
CREATE FUNCTION cogwheel.cancel(_run uuid) RETURNS SETOF cogwheel.disturbed
    LANGUAGE plpgsql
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
    delete from cogwheel.work where thread_id = _thread;
end $$;
CREATE FUNCTION cogwheel.expire(_age bigint, _max_threads bigint) RETURNS bigint
    LANGUAGE plpgsql
    AS $$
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
CREATE FUNCTION cogwheel.now_ms() RETURNS bigint
    LANGUAGE sql STABLE
    RETURN ((EXTRACT(epoch FROM statement_timestamp()) * (1000)::numeric))::bigint;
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
ALTER TABLE cogwheel.threads ALTER COLUMN id ADD GENERATED ALWAYS AS IDENTITY (
    SEQUENCE NAME cogwheel.threads_id_seq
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
INSERT INTO cogwheel.calls (run_id, number, attempt, thread_id, proxy, closed, due_at) VALUES ('01a2add0-50f9-70cc-ab3f-f18935c3fafb', 1, 1, 3, '99983c0f-526b-496d-8ec5-1bae4b8c5979', false, 1798212444534);
INSERT INTO cogwheel.catalogue (revision) VALUES (1);
INSERT INTO cogwheel.journal (thread_id, "position", entry) VALUES (1, 1, '\x08c29ac1eeaa341a7a0a780a1001a2add04bca772c89a8b7aa0445055b120c57686f20697320c38573613f1a560a0764656661756c741217596f752068656c70207769746820696e766f696365732e1a0f6469726563746f722d647269766573220462616e6b32003a190a046d61696e12016d18d5ecdad1baa4c3fe1d2080e80730051a0912070a05696e7075741a0c120a0a086469726563746f721a021a00');
INSERT INTO cogwheel.journal (thread_id, "position", entry) VALUES (1, 2, '\x08c39cc1eeaa3412086469726563746f721a062204080b10071a8101627f0a09706572636569766564126b7b22616e616c79736973223a7b2277686f223a22222c226c616e6775616765223a22656e222c22696e74656e74223a2272657175657374222c22746f706963223a22222c22746f6e65223a2263617375616c222c22636f6d706c6578697479223a2273696d706c65227d7d1a05696e7075741a0b62090a07646563696465641a4c5a4a0a0c6d656d6f72792e6e6f746573123a5b7b226669656c6473223a7b7d2c226661637473223a5b22c3857361206973206120637573746f6d6572225d2c22666f72676574223a5b5d7d5d1a3442320a25121262616e6b5f5f6765745f637573746f6d65721a0f7b226e616d65223a22c3857361227d1209120773756d6d6172791a0b12090a077468696e6b65721a3f4a3d10011a1262616e6b5f5f6765745f637573746f6d6572220f7b226e616d65223a22c3857361227d2a140a0462616e6b120c6765745f637573746f6d6572');
INSERT INTO cogwheel.journal (thread_id, "position", entry) VALUES (1, 3, '\x08829ec1eeaa3412077468696e6b65721a3752350801121262616e6b5f5f6765745f637573746f6d65721801221b7b226964223a22632d3137222c226e616d65223a22c3857361227d1a0f120d0a0b696e7465727072657465721a021a00');
INSERT INTO cogwheel.journal (thread_id, "position", entry) VALUES (1, 4, '\x08879fc1eeaa34120b696e7465727072657465721a10320e0a0c53686520697320632d31372e1a062204080b10071a6e626c0a0f666967757265735f636865636b656412597b2266696775726573223a5b7b2274657874223a22632d3137222c22736f75726365223a2230316132616464303462636137373263383961386237616130343435303535622d31227d5d2c22756e736f7572636564223a307d1a2662240a0b696e74657270726574656412157b22776f726465645f6279223a226d6f64656c227d1a0a12080a066f75747075741a0d120b0a096d656d6f72697a65721a2e5a2c0a066d656d6f727912207b226661637473223a5b22c3857361206973206120637573746f6d6572225d7d18011a326a3008011a0a08021016180e2001280122207b226661637473223a5b22c3857361206973206120637573746f6d6572225d7d');
INSERT INTO cogwheel.journal (thread_id, "position", entry) VALUES (2, 1, '\x089aa0c1eeaa341a740a720a1001a2add04fe2769db549781c9c72bdef120d54656c6c20612073746f72792e1a4f0a066c6f6f7065721217596f752068656c70207769746820696e766f696365732e1a09746f6f6c2d6c6f6f70220462616e6b32003a190a046d61696e12016d18d5ecdad1baa4c3fe1d2080e80730051a0912070a05696e7075741a0912070a056167656e741a021a00');
INSERT INTO cogwheel.journal (thread_id, "position", entry) VALUES (3, 1, '\x0886a2c1eeaa341a790a770a1001a2add050f970ccab3ff18935c3fafb120b436861726765206865722e1a560a0764656661756c741217596f752068656c70207769746820696e766f696365732e1a0f6469726563746f722d647269766573220462616e6b32003a190a046d61696e12016d18d5ecdad1baa4c3fe1d2080e80730051a0912070a05696e7075741a0c120a0a086469726563746f721a021a00');
INSERT INTO cogwheel.journal (thread_id, "position", entry) VALUES (3, 2, '\x089fa3c1eeaa3412086469726563746f721a062204080b10071a8101627f0a09706572636569766564126b7b22616e616c79736973223a7b2277686f223a22222c226c616e6775616765223a22656e222c22696e74656e74223a2272657175657374222c22746f706963223a22222c22746f6e65223a2263617375616c222c22636f6d706c6578697479223a2273696d706c65227d7d1a05696e7075741a0b62090a07646563696465641a3e423c0a2f120c62616e6b5f5f6368617267651a1f7b22637573746f6d6572223a22632d3137222c2263656e7473223a3530307d1209120773756d6d6172791a0b12090a077468696e6b65721a434a4110011a0c62616e6b5f5f636861726765221f7b22637573746f6d6572223a22632d3137222c2263656e7473223a3530307d2a0e0a0462616e6b1206636861726765');
INSERT INTO cogwheel.migrations (version, readable_by, applied_at) VALUES (1, 1, '2026-12-25 15:30:34.74961+00');
INSERT INTO cogwheel.replicas (id, kind, address, version, expires_at) VALUES ('397dcbeb-dddc-4d3a-a755-9333dbf9f6ec', 'runtime', '127.0.0.1:28412', '0.1.0', 1798212442890);
INSERT INTO cogwheel.replicas (id, kind, address, version, expires_at) VALUES ('99983c0f-526b-496d-8ec5-1bae4b8c5979', 'proxy', '', '', 1798212444890);
INSERT INTO cogwheel.resources (namespace, kind, name, manager, revision, sealed, observed) VALUES ('default', 'Model', 'main', 'api', 1, '\x01e31b0e9ff63ddfb2854d4f4a5266862f4bac6230e924a186fd85306f961d6b3482517e87157848e81c5f88f52da99b9d3a86a19608e66295651b765ed802a6e52b338855b1403cdf48b2d54f85f76481e1b5088ff92acc63a7dd91fc7bc6019c9f03ab47c1ce097e85d0780fb2df56f9cd97a1e75b59bf2caa50c0db105bb8b6d2f7186b61751c8a002463bd7ff4267c850baeec1dc3df43c71b8d1ade1e8ed32983092e3ea6f11029bfbbebf4c1ad0ec4644a55340d17146e3cb35fa5f70bf54a40f23f0a0d90c5b09049abd2fc45b00e8c44f85c401b7a06bdeb9caf34d641', NULL);
INSERT INTO cogwheel.resources (namespace, kind, name, manager, revision, sealed, observed) VALUES ('default', 'Agent', 'default', 'api', 1, '\x01ac24bedddb36c138ea5e08cae8cbd36e62baa9b624c0393e26920cbe781f83f7e0298b70bab236a458123f1cc089684853b543d7440ae2ea5260e14bb8f75ad981ae32b8e6a30156054ad25d0b87bf3ff97aa3f63b7d253add79fd00fe397de231fe5fdb529f0005a8e721d1aad0e72e57944f701178d9f7fa867fb9a2509bd25adddb93c6d8625728f5e24b19cfb7df2d7c2b8341c1f0f68b115bff92044724e8404293dda5ebdc9868ef0f6a0d54bd09a2b49b00f9c8a885a8da3af5d6b8913f', NULL);
INSERT INTO cogwheel.resources (namespace, kind, name, manager, revision, sealed, observed) VALUES ('default', 'Agent', 'looper', 'api', 1, '\x0128bcad7cbbaf4b724f400b4aebdaf9aabd4ee629d210eccf4d25bb41ed82c715e2de8f9609d1c1852e7e8a158c125775cda98e26338d18ce5a596e6936c85f337b79a008498588f968c8f0ba58d3c24824f1593432cdf9ba455080a4cd155a5856287fd381bdf43bb5e23f526feda10c3c0623278e04923d83825b4af1e872612d8a42a36d3a1ec487edabc6e5483767973c24b46957b33c2a98163edf318c378488daf6a670d5cf870107b050ce030a81ed39f2f830882fb4069dfdf292f35b541707b4a85f680677f830afa37a42a9b956ccb2', NULL);
INSERT INTO cogwheel.resources (namespace, kind, name, manager, revision, sealed, observed) VALUES ('default', 'ToolServer', 'bank', 'api', 1, '\x01165d7673d2d04b3c55ec604c9e31a7f23b6b3496b59fdffd8adad1729c8c4b5857baf2db6b8b587d14b513412632153c96af8f395d84b8911a9cea22089820c3ee09eb6ae154ba41481e21d8284fa808e29dd2e232e26a6e728ce6fc3a1a64f922afbd20a1e799054fc3457338ab808746c948c49daf67e45b6d27d629f1888b4b809424b394e32b12294cfdb81c4757b5d72eb5794bc758b58b3a76da', '\x229b010a0663686172676512175468652062616e6b27732063686172676520746f6f6c2e1a787b2274797065223a226f626a656374222c2270726f70657274696573223a7b22637573746f6d6572223a7b2274797065223a22737472696e67227d2c2263656e7473223a7b2274797065223a22696e7465676572227d7d2c227265717569726564223a5b22637573746f6d6572222c2263656e7473225d7d22600a0d636c6f73655f6163636f756e74121e5468652062616e6b277320636c6f73655f6163636f756e7420746f6f6c2e1a2f7b2274797065223a226f626a656374222c2270726f70657274696573223a7b7d2c227265717569726564223a5b5d7d22610a046563686f12155468652062616e6b2773206563686f20746f6f6c2e1a407b2274797065223a226f626a656374222c2270726f70657274696573223a7b2276616c7565223a7b7d7d2c227265717569726564223a5b2276616c7565225d7d200122520a066578706f727412175468652062616e6b2773206578706f727420746f6f6c2e1a2f7b2274797065223a226f626a656374222c2270726f70657274696573223a7b7d2c227265717569726564223a5b5d7d2284010a0b6765745f62616c616e6365121c5468652062616e6b2773206765745f62616c616e636520746f6f6c2e1a557b2274797065223a226f626a656374222c2270726f70657274696573223a7b22637573746f6d6572223a7b2274797065223a22737472696e67227d7d2c227265717569726564223a5b22637573746f6d6572225d7d2001227e0a0c6765745f637573746f6d6572121d5468652062616e6b2773206765745f637573746f6d657220746f6f6c2e1a4d7b2274797065223a226f626a656374222c2270726f70657274696573223a7b226e616d65223a7b2274797065223a22737472696e67227d7d2c227265717569726564223a5b226e616d65225d7d200122580a086765745f7261746512195468652062616e6b2773206765745f7261746520746f6f6c2e1a2f7b2274797065223a226f626a656374222c2270726f70657274696573223a7b7d2c227265717569726564223a5b5d7d2001');
INSERT INTO cogwheel.runs (id, serial, thread_id, first_position, last_position, created_at, ended_at, status, namespace, identity, end_user, agent, idempotency_key, request_digest, trace_context, message) OVERRIDING SYSTEM VALUE VALUES ('01a2add0-4bca-772c-89a8-b7aa0445055b', 1, 1, 1, 4, 1798212439106, 1798212439950, 'done', 'default', 'admin', '', 'default', 'first', '\x23add580b9cbee725924812c5e0346a6', NULL, NULL);
INSERT INTO cogwheel.runs (id, serial, thread_id, first_position, last_position, created_at, ended_at, status, namespace, identity, end_user, agent, idempotency_key, request_digest, trace_context, message) OVERRIDING SYSTEM VALUE VALUES ('01a2add0-4fe2-769d-b549-781c9c72bdef', 2, 2, 1, NULL, 1798212440154, NULL, 'running', 'default', 'admin', '', 'looper', NULL, NULL, NULL, NULL);
INSERT INTO cogwheel.runs (id, serial, thread_id, first_position, last_position, created_at, ended_at, status, namespace, identity, end_user, agent, idempotency_key, request_digest, trace_context, message) OVERRIDING SYSTEM VALUE VALUES ('01a2add0-50b6-7521-bf4d-c9f5525d15f2', 3, 2, NULL, NULL, 1798212440266, NULL, 'queued', 'default', 'admin', '', 'looper', NULL, NULL, NULL, '\x416e6420616e6f746865722e');
INSERT INTO cogwheel.runs (id, serial, thread_id, first_position, last_position, created_at, ended_at, status, namespace, identity, end_user, agent, idempotency_key, request_digest, trace_context, message) OVERRIDING SYSTEM VALUE VALUES ('01a2add0-50f9-70cc-ab3f-f18935c3fafb', 4, 3, 1, NULL, 1798212440364, NULL, 'running', 'default', 'admin', '', 'default', NULL, NULL, NULL, NULL);
INSERT INTO cogwheel.threads (id, namespace, identity, end_user, name, agent, "position", epoch, journal_version, active_run, cancelling, queued, started_through, cleared_through, clears, updated_at) OVERRIDING SYSTEM VALUE VALUES (1, 'default', 'admin', '', 'finished', 'default', 4, 2, 1, NULL, false, 0, 1, 0, 0, 1798212439950);
INSERT INTO cogwheel.threads (id, namespace, identity, end_user, name, agent, "position", epoch, journal_version, active_run, cancelling, queued, started_through, cleared_through, clears, updated_at) OVERRIDING SYSTEM VALUE VALUES (2, 'default', 'admin', '', 'looper', 'looper', 1, 1, 1, '01a2add0-4fe2-769d-b549-781c9c72bdef', false, 1, 2, 0, 0, 1798212440266);
INSERT INTO cogwheel.threads (id, namespace, identity, end_user, name, agent, "position", epoch, journal_version, active_run, cancelling, queued, started_through, cleared_through, clears, updated_at) OVERRIDING SYSTEM VALUE VALUES (3, 'default', 'admin', '', 'default', 'default', 2, 1, 1, '01a2add0-50f9-70cc-ab3f-f18935c3fafb', false, 0, 4, 0, 0, 1798212440486);
INSERT INTO cogwheel.work (thread_id, owner, wake_at) VALUES (2, '397dcbeb-dddc-4d3a-a755-9333dbf9f6ec', 1798212440154);
INSERT INTO cogwheel.work (thread_id, owner, wake_at) VALUES (3, '397dcbeb-dddc-4d3a-a755-9333dbf9f6ec', 1798212440364);
SELECT pg_catalog.setval('cogwheel.inbox_id_seq', 1, false);
SELECT pg_catalog.setval('cogwheel.runs_serial_seq', 5, true);
SELECT pg_catalog.setval('cogwheel.threads_id_seq', 4, true);
ALTER TABLE ONLY cogwheel.calls
    ADD CONSTRAINT calls_pkey PRIMARY KEY (run_id, number);
ALTER TABLE ONLY cogwheel.inbox
    ADD CONSTRAINT inbox_pkey PRIMARY KEY (thread_id, id);
ALTER TABLE ONLY cogwheel.journal
    ADD CONSTRAINT journal_pkey PRIMARY KEY (thread_id, "position");
ALTER TABLE ONLY cogwheel.migrations
    ADD CONSTRAINT migrations_pkey PRIMARY KEY (version);
ALTER TABLE ONLY cogwheel.replicas
    ADD CONSTRAINT replicas_pkey PRIMARY KEY (id);
ALTER TABLE ONLY cogwheel.resources
    ADD CONSTRAINT resources_pkey PRIMARY KEY (namespace, kind, name);
ALTER TABLE ONLY cogwheel.runs
    ADD CONSTRAINT runs_pkey PRIMARY KEY (id);
ALTER TABLE ONLY cogwheel.snapshots
    ADD CONSTRAINT snapshots_pkey PRIMARY KEY (thread_id);
ALTER TABLE ONLY cogwheel.threads
    ADD CONSTRAINT threads_namespace_identity_end_user_name_key UNIQUE (namespace, identity, end_user, name);
ALTER TABLE ONLY cogwheel.threads
    ADD CONSTRAINT threads_pkey PRIMARY KEY (id);
ALTER TABLE ONLY cogwheel.work
    ADD CONSTRAINT work_pkey PRIMARY KEY (thread_id);
CREATE UNIQUE INDEX runs_by_key ON cogwheel.runs USING btree (namespace, identity, end_user, idempotency_key) WHERE (idempotency_key IS NOT NULL);
CREATE INDEX runs_by_namespace ON cogwheel.runs USING btree (namespace, serial);
CREATE INDEX runs_by_owner ON cogwheel.runs USING btree (namespace, identity, end_user, serial);
CREATE INDEX runs_by_thread ON cogwheel.runs USING btree (thread_id, serial);
CREATE INDEX threads_by_owner ON cogwheel.threads USING btree (namespace, identity, end_user, id);
