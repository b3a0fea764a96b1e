//! The writes to one thread. Each mirrors its function in `schema/functions.sql`.

use std::time::Duration;

use bytes::Bytes;
use uuid::Uuid;

use super::Db;
use crate::erasing::TOMBSTONES_KEPT;
use crate::sql::{Value, mismatch, owned_by, records, values};
use crate::*;

/// How long a call that was given up still takes a late result.
const LATE_RESULT_WINDOW: Duration = Duration::from_secs(24 * 3600);
const NAMED: &str = "(namespace, identity, end_user, name) = (?1, ?2, ?3, ?4)";

/// A thread's row. An accept and an append change it in memory, and then save it.
struct Thread {
    id: ThreadId,
    agent: String,
    position: u64,
    epoch: i64,
    version: u32,
    active_run: Option<Uuid>,
    cancelling: bool,
    queued: u32,
    started_through: i64,
}

records!(Thread { id, agent, position, epoch, version, active_run, cancelling, queued, started_through });

impl Thread {
    fn find(db: Db<'_>, filter: &str, params: Vec<Value>) -> Result<Option<Self>> {
        let columns = "id, agent, position, epoch, journal_version, active_run, cancelling, queued, started_through";
        db.first(&format!("select {columns} from threads where {filter}"), params)
    }

    fn named(db: Db<'_>, key: &ThreadKey) -> Result<Option<Self>> {
        Self::find(db, NAMED, owned_by(&key.owner, values![&key.name]))
    }

    fn of_run(db: Db<'_>, run: Uuid) -> Result<Option<Self>> {
        Self::find(db, "id = (select thread_id from runs where id = ?1)", values![run])
    }

    fn create(db: Db<'_>, key: &ThreadKey) -> Result<Self> {
        let sql = "insert into threads (namespace, identity, end_user, name, agent, updated_at) values (?1, ?2, ?3, ?4, '', 0)";
        db.execute(sql, owned_by(&key.owner, values![&key.name]))?;
        Self::named(db, key)?.ok_or_else(mismatch)
    }

    fn save(self, db: Db<'_>) -> Result<()> {
        let sql = "
            update threads set agent = ?2, position = ?3, epoch = ?4, journal_version = ?5, active_run = ?6, cancelling = ?7,
                queued = ?8, started_through = ?9, updated_at = now_ms()
            where id = ?1";
        let Self { id, agent, position, epoch, version, active_run, cancelling, queued, started_through } = self;
        let params = values![id, &agent, position, epoch, version, active_run, cancelling, queued, started_through];
        db.execute(sql, params).map(drop)
    }

    fn receive(&self, db: Db<'_>, signal: Bytes) -> Result<Disturbed> {
        db.execute("insert into inbox (thread_id, signal) values (?1, ?2)", values![self.id, signal])?;
        self.wake(db)?;
        self.disturbed(db, false)
    }

    fn disturbed(&self, db: Db<'_>, stop: bool) -> Result<Disturbed> {
        let sql = "select run_id, number from calls where ?2 and run_id = ?1 and proxy is not null and not is_undo";
        let owner = db.first("select owner from work where thread_id = ?1", values![self.id])?.flatten();
        Ok(Disturbed { thread: self.id, owner, stop: db.all(sql, values![self.active_run, stop])? })
    }

    fn wake(&self, db: Db<'_>) -> Result<()> {
        let sql = "insert into work values (?1, null, now_ms()) on conflict do update set wake_at = min(wake_at, excluded.wake_at)";
        db.execute(sql, values![self.id]).map(drop)
    }

    fn request_cancel(&mut self, db: Db<'_>) -> Result<()> {
        self.cancelling = true;
        db.execute("update threads set cancelling = true where id = ?1", values![self.id])?;
        let sql = "update calls set closed = true, due_at = now_ms() + ?2 where run_id = ?1 and awaits = 'proxy' and not is_undo";
        db.execute(sql, values![self.active_run, LATE_RESULT_WINDOW])?;
        self.wake(db)
    }

    /// Says whether the run was still queued.
    fn start(&mut self, db: Db<'_>, run: Uuid, revision: Option<&String>) -> Result<bool> {
        let sql = "
            update runs set status = 'running', first_position = ?2, message = null, revision = ?3
            where id = ?1 and status = 'queued' returning serial";
        let Some(serial) = db.first(sql, values![run, self.position + 1, revision])? else { return Ok(false) };
        (self.started_through, self.active_run, self.queued) = (serial, Some(run), self.queued.saturating_sub(1));
        Ok(true)
    }

    /// Says whether all the runs were still queued. If not, none has joined.
    fn join(&mut self, db: Db<'_>, runs: &[Uuid]) -> Result<bool> {
        for &run in runs {
            if db.first("select status from runs where id = ?1", values![run])? != Some(RunStatus::Queued) {
                return Ok(false);
            }
        }
        for &run in runs {
            let sql = "update runs set epilogue = null, message = null, origin = ?2 where id = ?1";
            db.execute(sql, values![run, self.active_run])?;
            db.execute("update runs set status = 'done', ended_at = now_ms() where id = ?1", values![run])?;
            self.queued = self.queued.saturating_sub(1);
        }
        Ok(true)
    }

    fn open_calls(&self, db: Db<'_>, calls: Vec<OpenCall>) -> Result<()> {
        for OpenCall { number, attempt, awaits, root_run, timeout, proxy, request, farewell, is_undo } in calls {
            let sql = "
                insert into calls (run_id, thread_id, namespace, created_at, number, attempt, awaits, root_run, due_at, request,
                                   farewell, closed, proxy, is_undo)
                select id, thread_id, namespace, now_ms(), ?2, ?3, ?4, ?5, now_ms() + ?6, ?7, ?8, ?9, iif(?9, null, ?10), ?11
                from runs where id = ?1";
            let is_closed = self.cancelling && !is_undo || awaits != Awaits::Proxy;
            let call = values![self.active_run, number, attempt, awaits, root_run, timeout, request, farewell];
            db.execute(sql, [call, values![is_closed, proxy, is_undo]].concat())?;
        }
        Ok(())
    }

    fn write(&mut self, db: Db<'_>, entry: Bytes, version: u32) -> Result<()> {
        (self.position, self.version) = (self.position + 1, self.version.max(version));
        db.execute("insert into journal values (?1, ?2, ?3)", values![self.id, self.position, entry]).map(drop)
    }
}

pub(super) fn accept(db: Db<'_>, accept: Accept) -> Result<Accepted> {
    let Accept { thread: name, run, agent, when_busy, message, trace_context, epilogue, .. } = accept;
    let (key, digest) = accept.idempotency.map(|idempotency| (idempotency.key, idempotency.digest)).unzip();
    let request = owned_by(&name.owner, values![key.as_ref(), run, digest]);
    let sql = "select id, id = ?5 or request_digest is ?6 from runs
               where id = ?5 or (namespace = ?1 and identity = ?2 and end_user = ?3 and idempotency_key = ?4)";
    if let Some((earlier, is_same)) = db.first(sql, request.clone())? {
        return Ok(if is_same { Accepted::Repeat(earlier) } else { Accepted::KeyReused });
    }

    if let Some(Ancestry { parent, root, max_sub_agents }) = accept.ancestry {
        for above in [root, parent] {
            if Thread::of_run(db, above)?.is_none_or(|thread| thread.active_run != Some(above) || thread.cancelling) {
                return Ok(Accepted::ParentGone);
            }
        }
        if max_sub_agents.is_some()
            && db.first("select count(*) from branches where ancestor = ?1", values![root])? >= max_sub_agents
        {
            return Ok(Accepted::TreeFull);
        }
    }
    let existing = Thread::named(db, &name)?;
    let last_agent = existing.as_ref().map_or(DEFAULT_AGENT, |thread| &thread.agent);
    let (is_running, queued) = existing.as_ref().map_or((false, 0), |it| (it.active_run.is_some(), it.queued));
    match when_busy {
        _ if accept.agent_is_assumed && last_agent != agent => return Ok(Accepted::OtherAgent(last_agent.into())),
        WhenBusy::Reject if is_running || queued > 0 => return Ok(Accepted::Busy),
        WhenBusy::Enqueue | WhenBusy::Steer if queued >= accept.max_queued => return Ok(Accepted::QueueFull),
        _ => {}
    }
    if let Some(arrival) = &accept.arrival
        && is_overtaken(db, run, arrival)?
    {
        db.execute("insert or ignore into tombstones values (?1, now_ms())", values![run])?;
        return Ok(Accepted::Erased);
    }
    let known_id = existing.as_ref().map(|thread| thread.id);
    let sql = "select r.serial > t.cleared_through from runs r, threads t where r.id = ?1 and r.thread_id = t.id and t.id = ?2";
    if accept.follows.is_some() && db.first(sql, values![accept.follows, known_id])? != Some(true) {
        return Ok(Accepted::ParentGone);
    }
    if let Some(step) = accept.timer
        && !super::triggers::fire(db, step, run)?
    {
        return Ok(Accepted::TimerMoved);
    }
    let mut thread = existing.map_or_else(|| Thread::create(db, &name), Ok)?;
    if when_busy == WhenBusy::Interrupt {
        let sql = "
            update runs set status = 'cancelled', ended_at = now_ms()
            where thread_id = ?1 and serial > ?2 and status = 'queued' and is_owed is not true returning id";
        let dropped: Vec<Uuid> = db.all(sql, values![thread.id, thread.started_through])?;
        thread.queued = thread.queued.saturating_sub(dropped.len() as u32);
        if is_running {
            thread.request_cancel(db)?;
        }
    } else if let Some(signal) = accept.steering.filter(|_| is_running) {
        thread.receive(db, signal)?;
    }

    let sql = "
        insert into runs (namespace, identity, end_user, idempotency_key, id, request_digest, thread_id, agent, message,
                          trace_context, epilogue, status, created_at, canary_of, trial, is_owed)
        values (?1, ?2, ?3, ?4, ?5, ?6, ?7, coalesce(?12, ?8), ?9, ?10, ?11, 'queued', now_ms(), iif(?12 is null, null, ?8), ?13, ?14)";
    let rest = values![accept.stand_in.as_ref(), accept.trial.as_ref(), accept.is_owed];
    db.execute(sql, [request, values![thread.id, &agent, message, trace_context.as_ref(), epilogue], rest].concat())?;
    put_blobs(db, run, accept.blobs)?;
    if let Some(ancestry) = accept.ancestry.filter(|it| it.max_sub_agents.is_some()) {
        db.execute("insert or ignore into branches values (?1, ?2, 0)", values![ancestry.root, run])?;
    }

    let claimant = accept.claimant.filter(|claimant| thread.version <= claimant.journal_version);
    (thread.agent, thread.queued, thread.version) =
        (agent, thread.queued + 1, thread.version.max(accept.needs_version));
    let replica = claimant.as_ref().map(|claimant| claimant.replica);
    let was_idle = db.execute("insert or ignore into work values (?1, ?2, now_ms())", values![thread.id, replica])?;
    let accepted = match claimant.filter(|_| was_idle) {
        None => Accepted::Queued(thread.disturbed(db, when_busy == WhenBusy::Interrupt)?),
        Some(Claimant { opening, .. }) => {
            thread.epoch += 1;
            let claim = Claim { thread: thread.id, epoch: thread.epoch };
            match opening.filter(|opening| opening.thread == known_id && opening.after == thread.position) {
                None => Accepted::Claimed(claim),
                Some(opening) => {
                    thread.start(db, run, accept.revision.as_ref())?;
                    thread.write(db, opening.entry, accept.needs_version)?;
                    thread.open_calls(db, opening.opened)?;
                    Accepted::Started(claim)
                }
            }
        }
    };
    thread.save(db).map(|()| accepted)
}

fn is_overtaken(db: Db<'_>, run: Uuid, arrival: &Arrival) -> Result<bool> {
    let sql = "select erased_at from tombstones where id = ?1 and erased_at > now_ms() - ?2";
    let scopes = arrival.scopes.iter().map(|scope| (*scope, arrival.held));
    for (id, since) in scopes.chain(arrival.has_new_id.then_some((run, Duration::MAX))) {
        if db.first::<i64>(sql, values![id, since])?.is_some() {
            return Ok(true);
        }
    }
    Ok(false)
}

pub(super) fn append(db: Db<'_>, append: Append) -> Result<Appended> {
    let Claim { thread: id, epoch } = append.claim;
    let mut thread = match Thread::find(db, "id = ?1 and epoch = ?2", values![id, epoch])? {
        Some(thread) if thread.position == append.after => thread,
        // Only this epoch's holder can have written it: this is a repeat of a commit whose reply was lost.
        Some(thread) if append.entry.is_some() && thread.position == append.after + 1 => {
            return Ok(Appended::Kept { has_mail: true });
        }
        _ => return Ok(Appended::Fenced),
    };
    if let Some(run) = append.starts
        && !thread.start(db, run, append.revision.as_ref())?
    {
        return Ok(Appended::RunGone);
    }
    if !thread.join(db, &append.joins)? {
        return Ok(Appended::RunGone);
    }
    if let Some(entry) = append.entry {
        thread.write(db, entry, append.journal_version)?;
    }
    for signal in append.consumed_signals {
        db.execute("delete from inbox where thread_id = ?1 and id = ?2", values![id, signal])?;
    }

    let run = thread.active_run;
    for number in append.closed {
        db.execute("delete from calls where run_id = ?1 and number = ?2 and proxy is null", values![run, number])?;
        let sql = "update calls set closed = true, due_at = now_ms() + ?3 where run_id = ?1 and number = ?2";
        db.execute(sql, values![run, number, LATE_RESULT_WINDOW])?;
    }
    for post in append.posts {
        let sql = "insert into outbox (run_id, namespace, post) select id, namespace, ?2 from runs where id = ?1";
        db.execute(sql, values![run, post])?;
    }
    for number in append.answered.into_iter().chain(append.opened.iter().map(|call| call.number)) {
        db.execute("delete from calls where run_id = ?1 and number = ?2", values![run, number])?;
    }
    thread.cancelling &= !append.takes_cancel;
    thread.open_calls(db, append.opened)?;
    super::memories::change(db, id, run, append.memories)?;
    append.charges.iter().try_for_each(|charge| super::usage::add(db, charge))?;
    if append.settles {
        db.execute("delete from reservations where id = ?1", values![run])?;
    }
    if let Some(status) = append.ends {
        let sql = "update runs set status = ?2, last_position = ?3, tally = ?4, has_problems = ?5, ended_at = now_ms() where id = ?1";
        db.execute(sql, values![thread.active_run.take(), status, thread.position, append.tally, append.has_problems])?;
        thread.cancelling = false;
    }

    let has_signals = db.first::<i64>("select id from inbox where thread_id = ?1 limit 1", values![id])?.is_some();
    let (has_mail, has_run) = (thread.cancelling || has_signals, thread.active_run.is_some());
    let released = match append.release {
        _ if !has_mail && !has_run && thread.queued == 0 => {
            db.execute("delete from work where thread_id = ?1", values![id])?
        }
        Release::IfIdle => false,
        Release::For(time) => {
            let sql = "update work set owner = null, wake_at = now_ms() + iif(?2, 0, ?3) where thread_id = ?1";
            db.execute(sql, values![id, has_mail, time])?
        }
    };
    thread.epoch += i64::from(released);
    thread.save(db)?;
    Ok(if released { Appended::Released } else { Appended::Kept { has_mail: has_mail || !has_run } })
}

pub(super) fn put_blobs(db: Db<'_>, run: Uuid, blobs: Vec<Blob>) -> Result<bool> {
    let sql = "select r.serial > t.cleared_through from runs r join threads t on t.id = r.thread_id where r.id = ?1";
    let is_kept = db.first(sql, values![run])?.unwrap_or(false);
    for Blob { id, name, media_type, data } in blobs.into_iter().filter(|_| is_kept) {
        db.execute(
            "insert or ignore into blobs values (?1, ?2, ?3, ?4, ?5)",
            values![id, run, &name, &media_type, data],
        )?;
    }
    Ok(is_kept)
}

pub(super) fn cancel(db: Db<'_>, run: Uuid) -> Result<Vec<Disturbed>> {
    let Some(mut thread) = Thread::of_run(db, run)? else { return Ok(Vec::new()) };
    if thread.active_run == Some(run) {
        thread.request_cancel(db)?;
        let mut disturbed = vec![thread.disturbed(db, true)?];
        for (child, _) in children(db, thread.id, Some(run))? {
            let first = db.first("select id from runs where thread_id = ?1 order by serial limit 1", values![child])?;
            disturbed.extend(first.map_or(Ok(Vec::new()), |run| cancel(db, run))?);
        }
        return Ok(disturbed);
    }
    let sql = "update runs set status = 'cancelled', ended_at = now_ms() where id = ?1 and status = 'queued'";
    if !db.execute(sql, values![run])? {
        return Ok(Vec::new());
    }
    db.execute("update threads set queued = queued - 1 where id = ?1", values![thread.id])?;
    Ok(vec![thread.disturbed(db, false)?])
}

/// The threads of the sub-agents that one run of a thread has asked, or all its runs.
fn children(db: Db<'_>, thread: ThreadId, run: Option<Uuid>) -> Result<Vec<(ThreadId, String)>> {
    let sql = "
        select id, name from threads indexed by threads_by_parent
        where substr(name, instr(name, '/') + 1, 32) in (select lower(hex(id)) from runs where thread_id = ?1 and id = coalesce(?2, id))
          and name like '%/%-%' and rtrim(substr(name, instr(name, '/') + 33), '0123456789') = '-'
          and (namespace, identity, end_user) = (select namespace, identity, end_user from threads where id = ?1)
        order by id";
    db.all(sql, values![thread, run])
}

pub(super) fn tell(db: Db<'_>, run: Uuid, signal: Bytes) -> Result<Option<Disturbed>> {
    let thread = Thread::of_run(db, run)?.filter(|thread| thread.active_run == Some(run));
    thread.map(|thread| thread.receive(db, signal)).transpose()
}

pub(super) fn resolve(db: Db<'_>, resolution: Resolution) -> Result<Option<Disturbed>> {
    let Resolution { run, number, by, signal, needs_version, deed } = resolution;
    let Some(thread) = Thread::of_run(db, run)? else { return Ok(None) };
    let is_resolved = match by {
        Resolver::Proxy { id, attempt } => {
            let sql = "delete from calls where run_id = ?1 and number = ?2 and attempt = ?3 and proxy = ?4";
            db.execute(sql, values![run, number, attempt, id])?
        }
        Resolver::Overdue { proxy, attempt } => {
            let sql = "
                update calls set closed = true, due_at = now_ms() + ?5
                where run_id = ?1 and number = ?2 and attempt = ?3 and proxy is ?4 and not closed and due_at < now_ms()
                  and not exists (select 1 from replicas where id = ?4)";
            db.execute(sql, values![run, number, attempt, proxy, LATE_RESULT_WINDOW])?
        }
        Resolver::Party { id, answers } => {
            let sql = "select serial from receipts where run_id = ?1 and number = ?2 and id = ?3";
            if db.first::<i64>(sql, values![run, number, id])?.is_some() {
                return thread.disturbed(db, false).map(Some);
            }
            let sql = "
                insert into receipts (run_id, number, id, awaits, root_run, thread_id)
                select run_id, number, ?3, awaits, root_run, thread_id from calls
                where run_id = ?1 and number = ?2 and awaits = ?4 and awaits <> 'proxy' and due_at > now_ms()";
            thread.active_run == Some(run)
                && !thread.cancelling
                && db.execute(sql, values![run, number, id, answers])?
                && db.execute(
                    "update calls set farewell = null where run_id = ?1 and number = ?2",
                    values![run, number],
                )?
                && db.execute("delete from calls where run_id = ?1 and number = ?2", values![run, number])?
        }
    };
    if !is_resolved {
        return Ok(None);
    }
    db.record(deed)?;
    db.execute(
        "update threads set journal_version = max(journal_version, ?2) where id = ?1",
        values![thread.id, needs_version],
    )?;
    thread.receive(db, signal).map(Some)
}

pub(super) fn erase(
    db: Db<'_>,
    key: ThreadKey,
    id: ThreadId,
    how: Erase,
    notice: Option<Bytes>,
) -> Result<Vec<Disturbed>> {
    let sql = format!("select clears from threads where {NAMED} and id = ?5");
    let clears = db.first(&sql, owned_by(&key.owner, values![&key.name, id]))?;
    let is_meant = clears.is_some_and(|after| how == Erase::Delete || how == Erase::Clear { after });
    let (owner, mut disturbed) = (key.owner, Vec::new());
    let mut due = Vec::from_iter(is_meant.then_some((id, key.name)));
    while let Some((id, name)) = due.pop() {
        due.extend(children(db, id, None)?.into_iter().rev());
        disturbed.push(Thread::find(db, "id = ?1", values![id])?.ok_or_else(mismatch)?.disturbed(db, true)?);
        let sql = "
            delete from test_reports where (namespace, identity, end_user) = (?1, ?2, ?3) and exists (
                select 1 from json_tree(iif(json_valid(cast(report as text)), cast(report as text), '{}')) field
                where field.key = 'thread' and field.atom = ?5 and ?6
                   or field.key = 'run_id' and unhex(field.atom, '-') in (select id from runs where thread_id = ?4))";
        db.execute(sql, owned_by(&owner, values![id, &name, how == Erase::Delete]))?;
        erase_contents(db, id)?;
        let sql =
            "insert into outbox (run_id, namespace, post, thread) select zeroblob(16), ?1, ?2, ?3 where ?2 is not null";
        db.execute(sql, values![&owner.namespace, notice.clone(), &name])?;
        let sql = "
            insert or ignore into tombstones select id, now_ms() from runs where ?2 and thread_id = ?1 and created_at > now_ms() - ?3";
        db.execute(sql, values![id, how == Erase::Delete, TOMBSTONES_KEPT])?;
        if how == Erase::Delete { delete(db, id) } else { clear(db, id) }?;
    }
    Ok(disturbed)
}

fn erase_contents(db: Db<'_>, thread: ThreadId) -> Result<()> {
    db.execute("insert into erasures select id, position, now_ms() from threads where id = ?1", values![thread])?;
    for table in ["journal", "snapshots", "inbox", "work", "timers"] {
        db.execute(&format!("delete from {table} where thread_id = ?1"), values![thread])?;
    }
    for table in ["calls", "receipts", "blobs", "titles", "feedback", "chats", "memories"] {
        let sql = format!("delete from {table} where run_id in (select id from runs where thread_id = ?1)");
        db.execute(&sql, values![thread])?;
    }
    Ok(())
}

fn clear(db: Db<'_>, thread: ThreadId) -> Result<()> {
    let statements = [
        "update runs set message = null, ended_at = coalesce(ended_at, now_ms()), status = iif(ended_at is null, 'cancelled', status)
         where thread_id = ?1 and (ended_at is null or message is not null)",
        "update threads set position = position + 1, epoch = epoch + 1, active_run = null, cancelling = false, queued = 0,
             clears = clears + 1, cleared_through = (select coalesce(max(serial), 0) from runs where thread_id = ?1), updated_at = now_ms()
         where id = ?1",
        "insert into snapshots select id, position, x'' from threads where id = ?1",
    ];
    statements.into_iter().try_for_each(|sql| db.execute(sql, values![thread]).map(drop))
}

fn delete(db: Db<'_>, thread: ThreadId) -> Result<()> {
    db.execute("delete from runs where thread_id = ?1", values![thread])?;
    db.execute("delete from threads where id = ?1", values![thread]).map(drop)
}

pub(super) fn replace_state(db: Db<'_>, thread: ThreadId, snapshot: StoredEntry) -> Result<bool> {
    let sql = "update threads set position = ?2 + 1 where id = ?1 and position = ?2 and id not in (select thread_id from work)";
    if !db.execute(sql, values![thread, snapshot.position])? {
        return Ok(false);
    }
    db.execute("insert into erasures values (?1, ?2, now_ms())", values![thread, snapshot.position])?;
    db.execute(
        "insert or replace into snapshots values (?1, ?2 + 1, ?3)",
        values![thread, snapshot.position, snapshot.bytes],
    )?;
    let sql = "
        delete from journal where thread_id = ?1
          and position < (select coalesce(min(first_position), ?2 + 1) from runs where thread_id = ?1)";
    db.execute(sql, values![thread, snapshot.position]).map(|_| true)
}

pub(super) fn expire(db: Db<'_>, age: Duration, max_threads: u32, post: &Bytes, notice: Option<Bytes>) -> Result<u32> {
    let cutoff: Option<i64> = db.first("select now_ms() - ?1", values![age])?;
    let sql = "select distinct thread_id from runs where ended_at < ?1 limit ?2";
    let threads: Vec<ThreadId> = db.all(sql, values![cutoff, max_threads])?;
    for &thread in &threads {
        db.execute("delete from runs where thread_id = ?1 and ended_at < ?2", values![thread, cutoff])?;
        if db.first::<i64>("select serial from runs where thread_id = ?1 limit 1", values![thread])?.is_none() {
            let sql = "
                insert into outbox (run_id, namespace, post, thread, identity, end_user)
                select zeroblob(16), namespace, ?2, name, identity, end_user from threads where id = ?1 and ?2 is not null";
            db.execute(sql, values![thread, notice.clone()])?;
            erase_contents(db, thread)?;
            delete(db, thread)?;
        }
        let sql = "
            delete from journal where thread_id = ?1
              and position <= (select position from snapshots where thread_id = ?1)
              and position < (select coalesce(min(first_position), ?2) from runs where thread_id = ?1)";
        db.execute(sql, values![thread, i64::MAX])?;
        let sql = "
            insert into outbox (run_id, namespace, post)
            select id, namespace, ?2 from runs where thread_id = ?1 order by serial desc limit 1";
        db.execute(sql, values![thread, post.clone()])?;
    }
    Ok(threads.len().try_into().unwrap_or(max_threads))
}
