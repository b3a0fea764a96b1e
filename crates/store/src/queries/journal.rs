//! A thread's entries, and what its owner needs to go on from them.

use async_trait::async_trait;

use super::{Lookup, listed};
use crate::sql::{Sql, mismatch, read_all, records, values};
use crate::*;

records! {
    Claim { thread, epoch }
    Claimed { claim, key }
    StoredEntry { position, bytes }
    Survey { position, bytes, deaths, was_loaded }
    Mark { position, epoch, queued }
}

const PAGE_BYTES: i64 = 4 << 20;
const PAGE_ENTRIES: u32 = 512;
/// A [`Lookup`] copies its rows a few more times than a plain statement does.
const MAX_LOOKUP_BYTES: u64 = 256 << 10;

/// One statement, so that a result is never missed between being in `calls` and being in `inbox`.
pub(super) const MAIL: &str = "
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
        order by r.serial limit 1) next_run";

pub(super) const SURVEY: &str = "
    select t.position,
           coalesce(length(s.entry), 0) + (select coalesce(sum(length(entry)), 0) from cogwheel.journal
                                           where thread_id = t.id and position > coalesce(s.position, 0)),
           coalesce(d.deaths, 0), coalesce(d.was_loaded, true)
    from cogwheel.threads t left join cogwheel.snapshots s on s.thread_id = t.id
    left join cogwheel.suspects d on d.thread_id = t.id and d.position = t.position
    where t.id = $1 and t.epoch = $2";

#[async_trait]
pub trait JournalQueries: Send + Sync {
    /// The first entries in `from..=to` that fit into `room` together. The page also ends after a few megabytes.
    async fn entries(&self, thread: ThreadId, from: u64, to: u64, room: u64) -> Result<Vec<StoredEntry>>;
    /// Without those that are larger than `room`.
    async fn entries_at(&self, thread: ThreadId, positions: &[u64], room: u64) -> Result<Vec<StoredEntry>>;
    /// The thread's snapshot, if it is newer than `after`. A clear leaves an empty one.
    async fn snapshot(&self, thread: ThreadId, after: u64) -> Result<Option<StoredEntry>>;
    /// That of the oldest entry which is still stored.
    async fn first_position(&self, thread: ThreadId) -> Result<Option<u64>>;
    /// Overwrites an entry, if it is still there.
    async fn rewrite_entry(&self, thread: ThreadId, entry: StoredEntry) -> Result<()>;
    /// What waits for the thread's owner, as of one instant and as far as it fits into `room`. `None` if the claim is lost.
    async fn mail(&self, claim: Claim, room: u64) -> Result<Option<Mail>>;
    /// `None` if the claim is lost.
    async fn survey(&self, claim: Claim) -> Result<Option<Survey>>;
    /// Sets what the next [`Survey`] says, should this owner die too.
    async fn suspect(&self, thread: ThreadId, deaths: u32, was_loaded: bool) -> Result<()>;
    /// Without the threads that have been deleted.
    async fn marks(&self, threads: &[ThreadId]) -> Result<Vec<(ThreadId, Mark)>>;
}

#[async_trait]
impl<T: Sql> JournalQueries for T {
    async fn entries(&self, thread: ThreadId, from: u64, to: u64, room: u64) -> Result<Vec<StoredEntry>> {
        let sql = "
            select position, entry from (
                select position, entry, sum(length(entry)) over (order by position) as bytes_through
                from cogwheel.journal where thread_id = $1 and position between $2 and $3) page
            where bytes_through - length(entry) < $4 and bytes_through <= $5 order by position";
        self.all(sql, values![thread, from, to.min(from.saturating_add(PAGE_ENTRIES.into())), PAGE_BYTES, room]).await
    }

    async fn entries_at(&self, thread: ThreadId, positions: &[u64], room: u64) -> Result<Vec<StoredEntry>> {
        let (list, params) = listed(values![thread, room], positions);
        let sql = format!(
            "select position, entry from cogwheel.journal where thread_id = $1 and position in (0{list}) and length(entry) <= $2
             order by position"
        );
        self.all(&sql, params).await
    }

    async fn snapshot(&self, thread: ThreadId, after: u64) -> Result<Option<StoredEntry>> {
        let sql = "select position, entry from cogwheel.snapshots where thread_id = $1 and position > $2";
        self.first(sql, values![thread, after]).await
    }

    async fn first_position(&self, thread: ThreadId) -> Result<Option<u64>> {
        let sql = "select position from cogwheel.journal where thread_id = $1 order by position limit 1";
        self.first(sql, values![thread]).await
    }

    async fn rewrite_entry(&self, thread: ThreadId, entry: StoredEntry) -> Result<()> {
        let sql = "update cogwheel.journal set entry = $3 where thread_id = $1 and position = $2";
        self.execute(sql, values![thread, entry.position, entry.bytes]).await
    }

    async fn mail(&self, claim: Claim, room: u64) -> Result<Option<Mail>> {
        let params = values![claim.thread, claim.epoch, Mail::MAX_SIGNALS as u64, room];
        let rows = if room <= MAX_LOOKUP_BYTES { self.look_up(Lookup::Mail, params) } else { self.query(MAIL, params) }
            .await?;
        let mut mail: Option<Mail> = None;
        for mut row in rows {
            let (kind, number, flag): (String, i64, bool) = (row.take()?, row.take()?, row.take()?);
            let (id, agent, bytes, size) = (row.take()?, row.take()?, row.take()?, row.take()?);
            let mail = mail.get_or_insert_default();
            match (kind.as_str(), id, bytes) {
                ("thread", ..) => (mail.position, mail.cancelling) = (number.unsigned_abs(), flag),
                ("signal", _, Some(bytes)) => mail.signals.push(StoredSignal { id: number, bytes }),
                ("granted", ..) => mail.granted.extend(u32::try_from(number).ok()),
                ("run", Some(id), Some(message)) => mail.next_run = Some(QueuedRun { id, agent, message }),
                ("signal" | "run", _, None) if mail.unread_bytes == 0 => mail.unread_bytes = size,
                ("signal" | "run", _, None) => {}
                _ => return Err(mismatch()),
            }
        }
        Ok(mail)
    }

    async fn survey(&self, claim: Claim) -> Result<Option<Survey>> {
        Ok(read_all(self.look_up(Lookup::Survey, values![claim.thread, claim.epoch]).await?)?.pop())
    }

    async fn suspect(&self, thread: ThreadId, deaths: u32, was_loaded: bool) -> Result<()> {
        let sql = "update cogwheel.suspects set deaths = $2, was_loaded = $3 where thread_id = $1";
        self.execute(sql, values![thread, deaths, was_loaded]).await
    }

    async fn marks(&self, threads: &[ThreadId]) -> Result<Vec<(ThreadId, Mark)>> {
        let (list, params) = listed(Vec::new(), threads);
        self.all(
            &format!("select id, position, epoch, queued from cogwheel.threads where id in (0{list}) order by id"),
            params,
        )
        .await
    }
}
