//! The statements that both back ends share.

use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use uuid::Uuid;

use crate::records::*;
use crate::sql::{Row, Sql, Value, mismatch, values};
use crate::ties::*;
use crate::{Queries, Result};

const PAGE_BYTES: i64 = 4 << 20;
const PAGE_ENTRIES: u32 = 512;

const THREADS: &str = "
    select id, name, agent, position, active_run, queued, clears, updated_at from cogwheel.threads
    where namespace = $1 and identity = $2 and end_user = $3";

const RUN_COLUMNS: &str = "
    r.id, r.serial, r.thread_id, t.namespace, t.identity, t.end_user, t.name, r.agent, r.status,
    case when r.serial > t.cleared_through then r.first_position end, coalesce(r.last_position, t.position),
    r.created_at, r.ended_at, w.owner, r.trace_context";
const RUN_TABLES: &str = "
    cogwheel.runs r join cogwheel.threads t on t.id = r.thread_id left join cogwheel.work w on w.thread_id = r.thread_id";
const AWAITS_PERSON: &str = "(r.status = 'running' and not t.cancelling and exists (
    select 1 from cogwheel.waits a where a.root_run = r.id and a.settled_by is null and a.kind <> 'agent'))";

const WAIT_COLUMNS: &str = "
    v.run_id, v.number, v.serial, v.kind, v.root_run, v.created_at,
    v.settled_by is null and v.deadline > cogwheel.now_ms() and not t.cancelling, v.request";

/// One statement, so that a result is never missed between being in `calls` and being in `inbox`.
const MAIL: &str = "
    with thread as (select * from cogwheel.threads where id = $1 and epoch = $2)
    select 'thread', position, cancelling, cast(null as uuid), '', cast(null as bytea) from thread
    union all select * from (
        select 'signal', i.id, false, cast(null as uuid), '', i.signal
        from thread join cogwheel.inbox i on i.thread_id = thread.id order by i.id limit $3) signals
    union all
        select 'granted', c.number, false, c.run_id, '', null
        from thread join cogwheel.calls c on c.run_id = thread.active_run where c.proxy is not null
    union all select * from (
        select 'run', r.serial, false, r.id, r.agent, r.message from cogwheel.runs r
        where r.thread_id = $1 and r.status = 'queued'
          and r.serial > (select started_through from thread where active_run is null and queued > 0)
        order by r.serial limit 1) next_run";

#[async_trait]
impl<T: Sql> Queries for T {
    async fn thread(&self, key: &ThreadKey) -> Result<Option<ThreadRecord>> {
        let params = owned_by(&key.owner, values![&key.name]);
        first(self.query(&format!("{THREADS} and name = $4"), params).await?, read_thread)
    }

    async fn threads(&self, owner: &Owner, before: Option<ThreadId>, limit: u32) -> Result<Vec<ThreadRecord>> {
        let params = owned_by(owner, values![before.unwrap_or(ThreadId(i64::MAX)), limit]);
        all(self.query(&format!("{THREADS} and id < $4 order by id desc limit $5"), params).await?, read_thread)
    }

    async fn run(&self, id: Uuid) -> Result<Option<RunRecord>> {
        let sql = format!("select {RUN_COLUMNS}, {AWAITS_PERSON} from {RUN_TABLES} where r.id = $1");
        first(self.query(&sql, values![id]).await?, read_run)
    }

    async fn runs(
        &self,
        of: RunsOf<'_>,
        filter: RunFilter<'_>,
        before: Option<i64>,
        limit: u32,
    ) -> Result<Vec<RunRecord>> {
        let (scope, params) = match of {
            RunsOf::Thread(key) => (
                "r.thread_id = (select id from cogwheel.threads where namespace = $3 and identity = $4 and end_user = $5 and name = $6)",
                owned_by(&key.owner, values![&key.name]),
            ),
            RunsOf::Owner(owner) => {
                ("r.namespace = $3 and r.identity = $4 and r.end_user = $5", owned_by(owner, Vec::new()))
            }
            RunsOf::Namespace(namespace) => ("r.namespace = $3", values![namespace]),
        };
        let mut params = [values![before.unwrap_or(i64::MAX), limit], params].concat();
        let mut sql = format!("select {RUN_COLUMNS}, {AWAITS_PERSON} from {RUN_TABLES} where {scope}");
        let conditions = [
            ("r.status", filter.status.map(Value::from)),
            ("r.agent", filter.agent.map(Value::from)),
            (AWAITS_PERSON, filter.awaits_person.map(Value::from)),
        ];
        for (expression, value) in conditions {
            if let Some(value) = value {
                params.push(value);
                sql += &format!(" and {expression} = ${}", params.len());
            }
        }
        sql += " and r.serial < $1 and r.serial > t.cleared_through order by r.serial desc limit $2";
        all(self.query(&sql, params).await?, read_run)
    }

    async fn unstarted_message(&self, run: Uuid) -> Result<Option<Bytes>> {
        let sql = "select message from cogwheel.runs where id = $1 and message is not null";
        first(self.query(sql, values![run]).await?, Row::take)
    }

    async fn entries(&self, thread: ThreadId, from: u64, to: u64) -> Result<Vec<StoredEntry>> {
        let sql = "
            select position, entry from (
                select position, entry, sum(length(entry)) over (order by position) - length(entry) as bytes_before
                from cogwheel.journal where thread_id = $1 and position between $2 and $3) page
            where bytes_before < $4 order by position";
        let to = to.min(from.saturating_add(PAGE_ENTRIES.into()));
        all(self.query(sql, values![thread, from, to, PAGE_BYTES]).await?, read_entry)
    }

    async fn entries_at(&self, thread: ThreadId, positions: &[u64]) -> Result<Vec<StoredEntry>> {
        let list: String = (2..positions.len() + 2).map(|index| format!(", ${index}")).collect();
        let sql = format!(
            "select position, entry from cogwheel.journal where thread_id = $1 and position in (0{list}) order by position"
        );
        let params = [thread.into()].into_iter().chain(positions.iter().map(|&position| Value::from(position)));
        all(self.query(&sql, params.collect()).await?, read_entry)
    }

    async fn snapshot(&self, thread: ThreadId, after: u64) -> Result<Option<StoredEntry>> {
        let sql = "select position, entry from cogwheel.snapshots where thread_id = $1 and position > $2";
        first(self.query(sql, values![thread, after]).await?, read_entry)
    }

    async fn mail(&self, claim: Claim) -> Result<Option<Mail>> {
        let rows = self.query(MAIL, values![claim.thread, claim.epoch, Mail::MAX_SIGNALS as u64]).await?;
        let mut mail = (!rows.is_empty()).then(Mail::default);
        for mut row in rows {
            let (kind, number, flag): (String, i64, bool) = (row.take()?, row.take()?, row.take()?);
            let (id, agent, bytes) = (row.optional()?, row.take()?, row.optional()?);
            let mail = mail.get_or_insert_default();
            match (kind.as_str(), id, bytes) {
                ("thread", ..) => (mail.position, mail.cancelling) = (number.unsigned_abs(), flag),
                ("signal", _, Some(bytes)) => mail.signals.push(StoredSignal { id: number, bytes }),
                ("granted", ..) => mail.granted.extend(u32::try_from(number).ok()),
                ("run", Some(id), Some(message)) => mail.next_run = Some(QueuedRun { id, agent, message }),
                _ => return Err(mismatch()),
            }
        }
        Ok(mail)
    }

    async fn overdue_calls(&self) -> Result<Vec<OverdueCall>> {
        let sql = "
            select run_id, number, attempt, proxy from cogwheel.calls c
            where not closed and due_at < cogwheel.now_ms()
              and not exists (select 1 from cogwheel.replicas r where r.id = c.proxy)
            limit 1000";
        all(self.query(sql, Vec::new()).await?, |row| {
            let call = CallAttempt { run: row.take()?, number: row.take()?, attempt: row.take()? };
            Ok(OverdueCall { call, proxy: row.optional()? })
        })
    }

    async fn evict(&self, replica: ReplicaId) -> Result<()> {
        self.query("delete from cogwheel.replicas where id = $1", values![replica]).await.map(drop)
    }

    async fn replicas(&self) -> Result<Vec<ReplicaRecord>> {
        let sql = "
            select r.id, r.kind, r.version, count(w.owner) from cogwheel.replicas r left join cogwheel.work w on w.owner = r.id
            group by r.id, r.kind, r.version order by r.kind desc, r.id";
        all(self.query(sql, Vec::new()).await?, |row| {
            Ok(ReplicaRecord { id: row.take()?, kind: row.take()?, version: row.take()?, threads: row.take()? })
        })
    }

    async fn wait(&self, run: Uuid, number: u32) -> Result<Option<Wait>> {
        let sql = format!(
            "select {WAIT_COLUMNS} from cogwheel.waits v join cogwheel.threads t on t.id = v.thread_id
             where v.run_id = $1 and v.number = $2"
        );
        first(self.query(&sql, values![run, number]).await?, read_wait)
    }

    async fn close_wait(&self, run: Uuid, number: u32) -> Result<()> {
        let sql = "update cogwheel.waits set deadline = 0 where run_id = $1 and number = $2 and settled_by is null";
        self.query(sql, values![run, number]).await.map(drop)
    }

    async fn approvals(&self, of: ApprovalsOf<'_>, after: i64, limit: u32) -> Result<Vec<Approval>> {
        let (scope, params) = match of {
            ApprovalsOf::Run(run) => ("v.root_run = $3", values![run]),
            ApprovalsOf::Owner(owner) => {
                ("v.namespace = $3 and r.identity = $4 and r.end_user = $5", owned_by(owner, Vec::new()))
            }
            ApprovalsOf::Namespace(namespace) => ("v.namespace = $3", values![namespace]),
        };
        let sql = format!(
            "select {WAIT_COLUMNS}, {RUN_COLUMNS}, true from {RUN_TABLES} join cogwheel.waits v on v.root_run = r.id
             where {scope} and v.settled_by is null and v.kind <> 'agent' and r.status = 'running' and not t.cancelling
               and v.serial > $1
             order by v.serial limit $2"
        );
        let rows = self.query(&sql, [values![after, limit], params].concat()).await?;
        all(rows, |row| Ok(Approval { wait: read_wait(row)?, root: read_run(row)? }))
    }

    async fn reschedule_post(&self, ticket: Ticket, delay: Duration, replacement: Option<Bytes>) -> Result<bool> {
        let sql = "
            update cogwheel.outbox set due_at = cogwheel.now_ms() + $3, post = coalesce($4, post)
            where id = $1 and attempt = $2 returning id";
        Ok(!self.query(sql, values![ticket.id, ticket.attempt, delay, replacement]).await?.is_empty())
    }

    async fn finish_post(&self, ticket: Ticket) -> Result<()> {
        let sql = "delete from cogwheel.outbox where id = $1 and attempt = $2";
        self.query(sql, values![ticket.id, ticket.attempt]).await.map(drop)
    }

    async fn add_test_report(&self, id: Uuid, by: &Owner, report: Bytes, keep: u32) -> Result<()> {
        let sql = "
            insert into cogwheel.test_reports (namespace, identity, end_user, id, report, created_at)
            values ($1, $2, $3, $4, $5, cogwheel.now_ms()) on conflict do nothing";
        self.query(sql, owned_by(by, values![id, report])).await?;
        let sql = "
            delete from cogwheel.test_reports where namespace = $1 and serial <= (
                select serial from cogwheel.test_reports where namespace = $1 order by serial desc limit 1 offset $2)";
        self.query(sql, values![&by.namespace, keep]).await.map(drop)
    }

    async fn test_reports(&self, by: &Owner, every: bool, before: Option<i64>, limit: u32) -> Result<Vec<TestReport>> {
        let sql = "
            select serial, identity, created_at, report from cogwheel.test_reports
            where namespace = $1 and ($4 or identity = $2 and end_user = $3) and serial < $5 order by serial desc limit $6";
        all(self.query(sql, owned_by(by, values![every, before.unwrap_or(i64::MAX), limit])).await?, |row| {
            Ok(TestReport {
                serial: row.take()?,
                identity: row.take()?,
                created_at_ms: row.take()?,
                report: row.take()?,
            })
        })
    }

    async fn catalogue_revision(&self) -> Result<i64> {
        first(self.query("select revision from cogwheel.catalogue", Vec::new()).await?, Row::take)?.ok_or_else(mismatch)
    }

    async fn catalogue(&self) -> Result<Catalogue> {
        let sql = "
            select c.revision, r.namespace, r.kind, r.name, r.manager, r.sealed, r.revision, r.observed
            from cogwheel.catalogue c left join cogwheel.resources r on true order by 2, 3, 4";
        let mut catalogue = Catalogue::default();
        for mut row in self.query(sql, Vec::new()).await? {
            catalogue.revision = row.take()?;
            let Some(namespace) = row.optional()? else { continue };
            catalogue.resources.push(StoredResource {
                key: ResourceKey { namespace, kind: row.take()?, name: row.take()? },
                manager: row.take()?,
                sealed: row.take()?,
                revision: row.take()?,
                observed: row.optional()?,
            });
        }
        Ok(catalogue)
    }

    async fn observe(&self, resource: &ResourceKey, revision: i64, observed: Bytes) -> Result<()> {
        let sql = "update cogwheel.resources set observed = $5 where namespace = $1 and kind = $2 and name = $3 and revision = $4";
        self.query(sql, values![&resource.namespace, &resource.kind, &resource.name, revision, observed])
            .await
            .map(drop)
    }
}

pub(crate) fn owned_by(owner: &Owner, then: Vec<Value>) -> Vec<Value> {
    [values![&owner.namespace, &owner.identity, &owner.end_user], then].concat()
}

pub(crate) fn all<T>(rows: Vec<Row>, read: impl Fn(&mut Row) -> Result<T>) -> Result<Vec<T>> {
    rows.into_iter().map(|mut row| read(&mut row)).collect()
}

pub(crate) fn first<T>(rows: Vec<Row>, read: impl Fn(&mut Row) -> Result<T>) -> Result<Option<T>> {
    rows.into_iter().next().map(|mut row| read(&mut row)).transpose()
}

pub(crate) fn read_key(row: &mut Row) -> Result<ThreadKey> {
    let owner = Owner { namespace: row.take()?, identity: row.take()?, end_user: row.take()? };
    Ok(ThreadKey { owner, name: row.take()? })
}

pub(crate) fn read_claimed(row: &mut Row) -> Result<Claimed> {
    Ok(Claimed { claim: Claim { thread: row.take()?, epoch: row.take()? }, key: read_key(row)? })
}

/// What a runtime learns when it renews, as rows for [`read_cluster`]. `$1` is the runtime.
/// An owned thread is always due, and saying so keeps the runs that wait from being read.
pub(crate) const CLUSTER: &str = "
    select 'catalogue', revision, cast(0 as bigint), cast(null as uuid), '', exists (
        select 1 from cogwheel.work w
        where w.wake_at <= cogwheel.now_ms() and not exists (select 1 from cogwheel.replicas r where r.id = w.owner))
    from cogwheel.catalogue
    union all
    select 'posts', 0, 0, null, '', exists (select 1 from cogwheel.outbox where due_at <= cogwheel.now_ms())
    union all
    select 'peer', 0, 0, id, address, false from cogwheel.replicas where kind = 'runtime' and id <> $1
    union all
    select 'owned', t.id, t.epoch, null, '', t.cancelling or exists (select 1 from cogwheel.inbox i where i.thread_id = t.id)
    from cogwheel.work w join cogwheel.threads t on t.id = w.thread_id
    where w.wake_at <= cogwheel.now_ms() and w.owner = $1";

pub(crate) fn read_cluster(rows: Vec<Row>) -> Result<Cluster> {
    let mut cluster = Cluster::default();
    for mut row in rows {
        let (kind, number, epoch): (String, i64, i64) = (row.take()?, row.take()?, row.take()?);
        let (id, address, flag) = (row.optional()?, row.take()?, row.take()?);
        match (kind.as_str(), id) {
            ("catalogue", _) => (cluster.catalogue_revision, cluster.claimable) = (number, flag),
            ("posts", _) => cluster.posts_due = flag,
            ("peer", Some(id)) => cluster.peers.push(Peer { id, address }),
            ("owned", _) => {
                cluster.owned.push(Owned { claim: Claim { thread: ThreadId(number), epoch }, has_mail: flag })
            }
            _ => return Err(mismatch()),
        }
    }
    Ok(cluster)
}

fn read_thread(row: &mut Row) -> Result<ThreadRecord> {
    Ok(ThreadRecord {
        id: row.take()?,
        name: row.take()?,
        agent: row.take()?,
        position: row.take()?,
        active_run: row.optional()?,
        queued: row.take()?,
        clears: row.take()?,
        updated_at_ms: row.take()?,
    })
}

fn read_run(row: &mut Row) -> Result<RunRecord> {
    Ok(RunRecord {
        id: row.take()?,
        serial: row.take()?,
        thread: row.take()?,
        key: read_key(row)?,
        agent: row.take()?,
        status: row.take()?,
        entries: row.optional()?.zip(row.optional()?).map(|(first, last)| EntryRange { first, last }),
        created_at_ms: row.take()?,
        ended_at_ms: row.optional()?,
        replica: row.optional()?,
        trace_context: row.optional()?,
        awaits_person: row.take()?,
    })
}

fn read_wait(row: &mut Row) -> Result<Wait> {
    Ok(Wait {
        run: row.take()?,
        number: row.take()?,
        serial: row.take()?,
        kind: row.take()?,
        root_run: row.take()?,
        created_at_ms: row.take()?,
        is_open: row.take()?,
        request: row.take()?,
    })
}

pub(crate) async fn grant(sql: &impl Sql, call: CallAttempt, proxy: ReplicaId, lease: Duration) -> Result<bool> {
    let statement = "
        update cogwheel.calls set proxy = $4, due_at = cogwheel.now_ms() + $5
        where run_id = $1 and number = $2 and attempt = $3 and not closed and (proxy is null or proxy = $4)
        returning number";
    Ok(!sql.query(statement, values![call.run, call.number, call.attempt, proxy, lease]).await?.is_empty())
}

/// `lock` is how a back end keeps two claimants from waiting for each other.
pub(crate) async fn claim_posts(sql: &impl Sql, lock: &str, limit: u32, lease: Duration) -> Result<Vec<Post>> {
    let statement = format!(
        "with due as materialized (select id from cogwheel.outbox where due_at <= cogwheel.now_ms() order by due_at, id limit $1 {lock})
         update cogwheel.outbox set due_at = cogwheel.now_ms() + $2, attempt = attempt + 1 where id in (select id from due)
         returning id, attempt, run_id, namespace, post"
    );
    all(sql.query(&statement, values![limit, lease]).await?, |row| {
        let ticket = Ticket { id: row.take()?, attempt: row.take()? };
        Ok(Post { ticket, run: row.take()?, namespace: row.take()?, bytes: row.take()? })
    })
}

fn read_entry(row: &mut Row) -> Result<StoredEntry> {
    Ok(StoredEntry { position: row.take()?, bytes: row.take()? })
}
