-- A sub-agent's run has a hash for an id, so ids do not find old runs. Serials rise with time, so this reads each
-- namespace in `runs_by_namespace` up to its first run that is too young. The settings keep the plan on that index.
create or replace function cogwheel.expire(_age bigint, _max_threads bigint) returns bigint language plpgsql
set enable_seqscan = off set enable_bitmapscan = off set jit = off as $$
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
