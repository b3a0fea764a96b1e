//! The writes to one thread. Each mirrors the Postgres function of the same name.

use std::time::Duration;

use bytes::Bytes;
use uuid::Uuid;

use super::Db;
use crate::queries::{all, first, owned_by};
use crate::sql::{Row, Value, mismatch, values};
use crate::*;

/// How long a call that was given up still takes a late result.
const LATE_RESULT_WINDOW: Duration = Duration::from_secs(24 * 3600);

/// A thread's row, changed in memory and then saved.
struct Thread {
    id: ThreadId,
    agent: String,
    position: u64,
    epoch: i64,
    journal_version: u32,
    active_run: Option<Uuid>,
    cancelling: bool,
    queued: u32,
    started_through: i64,
    cleared_through: i64,
}

impl Thread {
    fn find(db: Db<'_>, filter: &str, params: Vec<Value>) -> Result<Option<Self>> {
        let sql = format!(
            "select id, agent, position, epoch, journal_version, active_run, cancelling, queued, started_through, cleared_through
             from threads where {filter}"
        );
        first(db.query(&sql, params)?, |row| {
            Ok(Self {
                id: row.take()?,
                agent: row.take()?,
                position: row.take()?,
                epoch: row.take()?,
                journal_version: row.take()?,
                active_run: row.optional()?,
                cancelling: row.take()?,
                queued: row.take()?,
                started_through: row.take()?,
                cleared_through: row.take()?,
            })
        })
    }

    fn named(db: Db<'_>, key: &ThreadKey) -> Result<Option<Self>> {
        Self::find(
            db,
            "namespace = ?1 and identity = ?2 and end_user = ?3 and name = ?4",
            owned_by(&key.owner, values![&key.name]),
        )
    }

    fn of_run(db: Db<'_>, run: Uuid) -> Result<Option<Self>> {
        Self::find(db, "id = (select thread_id from runs where id = ?1)", values![run])
    }

    fn receive(&self, db: Db<'_>, signal: Bytes) -> Result<Disturbed> {
        db.execute("insert into inbox (thread_id, signal) values (?1, ?2)", values![self.id, signal])?;
        self.wake(db)?;
        self.disturbed(db, false)
    }

    fn save(&self, db: Db<'_>) -> Result<()> {
        let sql = "
            update threads set agent = ?2, position = ?3, epoch = ?4, journal_version = ?5, active_run = ?6, cancelling = ?7,
                queued = ?8, started_through = ?9, cleared_through = ?10, updated_at = now_ms()
            where id = ?1";
        let Self {
            id,
            position,
            epoch,
            journal_version,
            active_run,
            cancelling,
            queued,
            started_through,
            cleared_through,
            ..
        } = *self;
        let params = values![
            id,
            &self.agent,
            position,
            epoch,
            journal_version,
            active_run,
            cancelling,
            queued,
            started_through,
            cleared_through
        ];
        db.execute(sql, params).map(drop)
    }

    fn disturbed(&self, db: Db<'_>, stop: bool) -> Result<Disturbed> {
        let calls = db.query(
            "select run_id, number from calls where ?2 and run_id = ?1 and proxy is not null",
            values![self.active_run, stop],
        )?;
        let owner = db.value("select owner from work where thread_id = ?1", values![self.id])?;
        Ok(Disturbed { thread: self.id, owner, stop: all(calls, |row| Ok((row.take()?, row.take()?)))? })
    }

    fn wake(&self, db: Db<'_>) -> Result<()> {
        let sql = "insert into work values (?1, null, now_ms()) on conflict do update set wake_at = min(wake_at, excluded.wake_at)";
        db.execute(sql, values![self.id]).map(drop)
    }

    fn request_cancel(&mut self, db: Db<'_>) -> Result<()> {
        self.cancelling = true;
        db.execute(
            "update calls set closed = true, due_at = now_ms() + ?2 where run_id = ?1",
            values![self.active_run, LATE_RESULT_WINDOW],
        )?;
        self.wake(db)
    }

    /// Says whether the run was still queued.
    fn start(&mut self, db: Db<'_>, run: Uuid) -> Result<bool> {
        let sql = "update runs set status = 'running', first_position = ?2, message = null where id = ?1 and status = 'queued' returning serial";
        let Some(serial) = db.value(sql, values![run, self.position + 1])? else { return Ok(false) };
        (self.started_through, self.active_run, self.queued) = (serial, Some(run), self.queued.saturating_sub(1));
        Ok(true)
    }

    fn write(&mut self, db: Db<'_>, entry: Bytes, journal_version: u32) -> Result<()> {
        (self.position, self.journal_version) = (self.position + 1, self.journal_version.max(journal_version));
        db.execute("insert into journal values (?1, ?2, ?3)", values![self.id, self.position, entry]).map(drop)
    }
}

pub(super) fn accept(db: Db<'_>, accept: Accept) -> Result<Accepted> {
    let Accept {
        thread: key, run, agent, agent_is_assumed, message, idempotency, when_busy, max_queued, claimant, ..
    } = accept;
    let (idempotency_key, digest) = idempotency.map(|idempotency| (idempotency.key, idempotency.digest)).unzip();
    let sql = "select id, id = ?5 or request_digest is ?6 from runs
               where id = ?5 or (namespace = ?1 and identity = ?2 and end_user = ?3 and idempotency_key = ?4)";
    let earlier = db.query(sql, owned_by(&key.owner, values![idempotency_key.as_ref(), run, digest.clone()]))?;
    if let Some((earlier, same)) = first(earlier, |row| Ok((row.take()?, row.take::<bool>()?)))? {
        return Ok(if same { Accepted::Repeat(earlier) } else { Accepted::KeyReused });
    }

    let existing = Thread::named(db, &key)?;
    let last_agent = existing.as_ref().map_or(DEFAULT_AGENT, |thread| &thread.agent);
    if agent_is_assumed && last_agent != agent {
        return Ok(Accepted::OtherAgent(last_agent.into()));
    }
    let existing_id = existing.as_ref().map(|thread| thread.id);
    let mut thread = existing.map_or_else(|| create(db, &key), Ok)?;
    match when_busy {
        WhenBusy::Reject if thread.active_run.is_some() || thread.queued > 0 => return Ok(Accepted::Busy),
        WhenBusy::Enqueue if thread.queued >= max_queued => return Ok(Accepted::QueueFull),
        WhenBusy::Reject | WhenBusy::Enqueue => {}
        WhenBusy::Interrupt => {
            let sql = "update runs set status = 'cancelled', ended_at = now_ms() where thread_id = ?1 and serial > ?2 and status = 'queued'";
            db.execute(sql, values![thread.id, thread.started_through])?;
            thread.queued = 0;
            if thread.active_run.is_some() {
                thread.request_cancel(db)?;
            }
        }
    }

    let sql = "insert into runs (namespace, identity, end_user, id, thread_id, agent, idempotency_key, request_digest, message, trace_context, epilogue, status, created_at)
               values (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, 'queued', now_ms())";
    db.execute(
        sql,
        owned_by(
            &key.owner,
            values![
                run,
                thread.id,
                &agent,
                idempotency_key.as_ref(),
                digest,
                message,
                accept.trace_context.as_ref(),
                accept.epilogue
            ],
        ),
    )?;
    (thread.agent, thread.queued) = (agent, thread.queued + 1);

    let claimant = claimant.filter(|claimant| thread.journal_version <= claimant.journal_version);
    thread.journal_version = thread.journal_version.max(accept.needs_version);
    let replica = claimant.as_ref().map(|claimant| claimant.replica);
    let was_idle = db.execute("insert or ignore into work values (?1, ?2, now_ms())", values![thread.id, replica])?;
    let accepted = match claimant.filter(|_| was_idle) {
        None => Accepted::Queued(thread.disturbed(db, when_busy == WhenBusy::Interrupt)?),
        Some(Claimant { opening, .. }) => {
            thread.epoch += 1;
            let claim = Claim { thread: thread.id, epoch: thread.epoch };
            match opening.filter(|opening| opening.thread == existing_id && opening.after == thread.position) {
                None => Accepted::Claimed(claim),
                Some(opening) => {
                    thread.start(db, run)?;
                    thread.write(db, opening.entry, accept.needs_version)?;
                    Accepted::Started(claim)
                }
            }
        }
    };
    thread.save(db).map(|()| accepted)
}

fn create(db: Db<'_>, key: &ThreadKey) -> Result<Thread> {
    let sql = "insert into threads (namespace, identity, end_user, name, agent, updated_at) values (?1, ?2, ?3, ?4, '', now_ms())";
    db.execute(sql, owned_by(&key.owner, values![&key.name]))?;
    Thread::named(db, key)?.ok_or_else(mismatch)
}

pub(super) fn append(db: Db<'_>, append: Append) -> Result<Appended> {
    let Some(mut thread) =
        Thread::find(db, "id = ?1 and epoch = ?2", values![append.claim.thread, append.claim.epoch])?
    else {
        return Ok(Appended::Fenced);
    };
    if append.entry.is_some() && thread.position == append.after + 1 {
        // Only this epoch's holder can have written it: this is a repeat of a commit whose reply was lost.
        return Ok(Appended::Kept { has_mail: true });
    } else if thread.position != append.after {
        return Ok(Appended::Fenced);
    }

    if let Some(run) = append.starts
        && !thread.start(db, run)?
    {
        return Ok(Appended::RunGone);
    }
    update_calls(db, &thread, &append)?;
    update_ties(db, &thread, &append)?;
    if let Some(entry) = append.entry {
        thread.write(db, entry, append.journal_version)?;
    }
    for signal in append.consumed_signals {
        db.execute("delete from inbox where id = ?1", values![signal])?;
    }
    if let Some(status) = append.ends {
        let sql = "update runs set status = ?2, last_position = ?3, ended_at = now_ms() where id = ?1";
        db.execute(sql, values![thread.active_run.take(), status, thread.position])?;
        thread.cancelling = false;
    }

    let has_mail = thread.cancelling
        || db.value::<i64>("select id from inbox where thread_id = ?1 limit 1", values![thread.id])?.is_some();
    let released = if !has_mail && thread.active_run.is_none() && thread.queued == 0 {
        db.execute("delete from work where thread_id = ?1", values![thread.id])?
    } else if let Release::For(time) = append.release {
        let time = if has_mail { Duration::ZERO } else { time };
        db.execute(
            "update work set owner = null, wake_at = now_ms() + ?2 where thread_id = ?1",
            values![thread.id, time],
        )?
    } else {
        false
    };
    thread.epoch += i64::from(released);
    thread.save(db)?;
    Ok(if released { Appended::Released } else { Appended::Kept { has_mail: has_mail || thread.active_run.is_none() } })
}

fn update_calls(db: Db<'_>, thread: &Thread, append: &Append) -> Result<()> {
    let run = thread.active_run;
    for &number in &append.answered {
        db.execute("delete from calls where run_id = ?1 and number = ?2", values![run, number])?;
    }
    for &(number, attempt) in &append.opened {
        let sql = "insert or replace into calls values (?1, ?2, ?3, ?4, null, ?5, now_ms() + ?6)";
        db.execute(sql, values![run, number, attempt, thread.id, thread.cancelling, GRANT_DEADLINE])?;
    }
    for &number in &append.closed {
        db.execute("delete from calls where run_id = ?1 and number = ?2 and proxy is null", values![run, number])?;
        let sql = "update calls set closed = true, due_at = now_ms() + ?3 where run_id = ?1 and number = ?2";
        db.execute(sql, values![run, number, LATE_RESULT_WINDOW])?;
    }
    Ok(())
}

fn update_ties(db: Db<'_>, thread: &Thread, append: &Append) -> Result<()> {
    let run = thread.active_run;
    for NewWait { number, kind, root_run, timeout, request, farewell } in append.waits.iter().cloned() {
        let sql = "
            insert into waits (run_id, thread_id, namespace, created_at, number, deadline, root_run, kind, request, farewell)
            select id, thread_id, namespace, now_ms(), ?2, now_ms() + ?3, ?4, ?5, ?6, ?7 from runs where id = ?1";
        db.execute(sql, values![run, number, timeout, root_run, kind.as_str(), request, farewell])?;
    }
    for post in &append.posts {
        let sql = "insert into outbox (run_id, namespace, post) select id, namespace, ?2 from runs where id = ?1";
        db.execute(sql, values![run, post.clone()])?;
    }
    for &number in &append.waits_ended {
        db.execute("delete from waits where run_id = ?1 and number = ?2 and settled_by is null", values![run, number])?;
    }
    Ok(())
}

pub(super) fn cancel(db: Db<'_>, run: Uuid) -> Result<Option<Disturbed>> {
    let Some(mut thread) = Thread::of_run(db, run)? else { return Ok(None) };
    let active = thread.active_run == Some(run);
    if active {
        thread.request_cancel(db)?;
    } else if db.execute(
        "update runs set status = 'cancelled', ended_at = now_ms() where id = ?1 and status = 'queued'",
        values![run],
    )? {
        thread.queued = thread.queued.saturating_sub(1);
    } else {
        return Ok(None);
    }
    thread.save(db)?;
    thread.disturbed(db, active).map(Some)
}

pub(super) fn erase(db: Db<'_>, key: &ThreadKey, id: ThreadId, how: Erase) -> Result<Option<Disturbed>> {
    let Some(mut thread) = Thread::named(db, key)?.filter(|thread| thread.id == id) else { return Ok(None) };
    let disturbed = thread.disturbed(db, true)?;
    let Erase::Clear { after } = how else { return delete(db, id).map(|()| Some(disturbed)) };
    if !db.execute("update threads set clears = clears + 1 where id = ?1 and clears = ?2", values![id, after])? {
        return Ok(None);
    }
    erase_contents(db, thread.id)?;
    let sql = "
        update runs set message = null, ended_at = coalesce(ended_at, now_ms()), status = iif(ended_at is null, 'cancelled', status)
        where thread_id = ?1 and serial > ?2 and (ended_at is null or message is not null)";
    db.execute(sql, values![thread.id, thread.cleared_through])?;
    thread.cleared_through =
        db.value("select max(serial) from runs where thread_id = ?1", values![thread.id])?.unwrap_or(0);
    (thread.position, thread.epoch) = (thread.position + 1, thread.epoch + 1);
    (thread.active_run, thread.cancelling, thread.queued) = (None, false, 0);
    db.execute("insert into snapshots values (?1, ?2, x'')", values![thread.id, thread.position])?;
    thread.save(db).map(|()| Some(disturbed))
}

fn erase_contents(db: Db<'_>, thread: ThreadId) -> Result<()> {
    ["journal", "snapshots", "inbox", "calls", "waits", "work"].iter().try_for_each(|table| {
        db.execute(&format!("delete from {table} where thread_id = ?1"), values![thread]).map(drop)
    })
}

fn delete(db: Db<'_>, thread: ThreadId) -> Result<()> {
    erase_contents(db, thread)?;
    db.execute("delete from runs where thread_id = ?1", values![thread])?;
    db.execute("delete from threads where id = ?1", values![thread]).map(drop)
}

pub(super) fn deliver(db: Db<'_>, Delivery { call, from, signal }: Delivery) -> Result<Option<Disturbed>> {
    let changed = match from {
        Reporter::Proxy(proxy) => db.value::<ThreadId>(
            "delete from calls where run_id = ?1 and number = ?2 and attempt = ?3 and proxy = ?4 returning thread_id",
            values![call.run, call.number, call.attempt, proxy],
        )?,
        Reporter::Overdue(proxy) => db.value(
            "update calls set closed = true, due_at = now_ms() + ?5
             where run_id = ?1 and number = ?2 and attempt = ?3 and proxy is ?4 and not closed and due_at < now_ms()
               and not exists (select 1 from replicas where id = ?4)
             returning thread_id",
            values![call.run, call.number, call.attempt, proxy, LATE_RESULT_WINDOW],
        )?,
    };
    let Some(thread) = Thread::find(db, "id = ?1", values![changed])? else { return Ok(None) };
    thread.receive(db, signal).map(Some)
}

pub(super) fn tell(db: Db<'_>, run: Uuid, signal: Bytes) -> Result<Option<Disturbed>> {
    let thread = Thread::of_run(db, run)?.filter(|thread| thread.active_run == Some(run));
    thread.map(|thread| thread.receive(db, signal)).transpose()
}

pub(super) fn settle(db: Db<'_>, Settlement { run, number, id, signal }: Settlement) -> Result<Option<Disturbed>> {
    let Some(thread) = Thread::of_run(db, run)? else { return Ok(None) };
    let sql = "
        update waits set settled_by = ?3, request = x'', farewell = null
        where run_id = ?1 and number = ?2 and settled_by is null and deadline > now_ms() and not ?4";
    if db.execute(sql, values![run, number, id, thread.cancelling])? {
        return tell(db, run, signal);
    }
    let settled_by =
        db.value("select settled_by from waits where run_id = ?1 and number = ?2", values![run, number])?;
    (settled_by == Some(id)).then(|| thread.disturbed(db, false)).transpose()
}

pub(super) fn expire(db: Db<'_>, age: Duration, max_threads: u32) -> Result<u32> {
    let cutoff: Option<i64> = db.value("select now_ms() - ?1", values![age])?;
    let threads =
        db.query("select distinct thread_id from runs where ended_at < ?1 limit ?2", values![cutoff, max_threads])?;
    let mut touched = 0;
    for thread in all(threads, Row::take::<ThreadId>)? {
        db.execute("delete from runs where thread_id = ?1 and ended_at < ?2", values![thread, cutoff])?;
        if db.value::<i64>("select serial from runs where thread_id = ?1 limit 1", values![thread])?.is_none() {
            delete(db, thread)?;
        }
        let sql = "
            delete from journal where thread_id = ?1
              and position <= (select position from snapshots where thread_id = ?1)
              and position < (select coalesce(min(first_position), ?2) from runs where thread_id = ?1)";
        db.execute(sql, values![thread, i64::MAX])?;
        touched += 1;
    }
    Ok(touched)
}
