//! Threads and their runs, as lists and look-ups give them.

use async_trait::async_trait;
use bytes::Bytes;
use uuid::Uuid;

use super::{Lookup, listed};
use crate::sql::{Record, Row, Sql, Value, owned_by, read_all, records, values};
use crate::*;

records! {
    Owner { namespace, identity, end_user }
    ThreadKey { owner, name }
    ThreadRecord { id, name, agent, position, active_run, queued, clears, updated_at_ms }
    RunRecord {
        id, serial, thread, key, agent, status, entries, created_at_ms, ended_at_ms, replica, trace_context, joined,
        revision, canary_of, trial, tally, has_problems, awaits_person
    }
    Blob { id, name, media_type, data }
}

impl Record for Option<EntryRange> {
    fn read(row: &mut Row) -> Result<Self> {
        let (first, last): (Option<_>, _) = row.take()?;
        Ok(first.map(|first| EntryRange { first, last }))
    }
}

const THREADS: &str = "
    select id, name, agent, position, active_run, queued, clears, updated_at from cogwheel.threads t
    where namespace = $1 and identity = $2 and end_user = $3";
/// Its name is `AGENT/RUN-NUMBER`, with the run's id in 32 hexadecimal digits.
const IS_SUB_AGENTS: &str = "(t.name like '%/________________________________-%'
    and rtrim(rtrim(rtrim(t.name, '0123456789'), '-'), '0123456789abcdef') like '%/')";

pub(crate) const RUN_COLUMNS: &str = "
    r.id, r.serial, r.thread_id, t.namespace, t.identity, t.end_user, t.name, r.agent, r.status,
    case when r.serial > t.cleared_through then r.first_position end, coalesce(r.last_position, t.position),
    r.created_at, r.ended_at, w.owner, r.trace_context, case when r.first_position is null then r.origin end,
    r.revision, r.canary_of, r.trial, r.tally, r.has_problems is true";
pub(crate) const RUN_TABLES: &str = "
    cogwheel.runs r join cogwheel.threads t on t.id = r.thread_id left join cogwheel.work w on w.thread_id = r.thread_id";
/// SQLite uses a partial index only if its condition is spelt out.
const AWAITS_PERSON: &str = "(r.status = 'running' and not t.cancelling and exists (
    select 1 from cogwheel.calls a where a.root_run = r.id and a.awaits <> 'proxy' and a.awaits in ('owner', 'admin')))";

pub(super) fn run_by_id() -> String {
    format!("select {RUN_COLUMNS}, {AWAITS_PERSON} from {RUN_TABLES} where r.id = $1")
}

#[async_trait]
pub trait ThreadQueries: Send + Sync {
    async fn thread(&self, key: &ThreadKey) -> Result<Option<ThreadRecord>>;
    /// Newest first.
    async fn threads(&self, owner: &Owner, filter: ThreadFilter<'_>, limit: u32) -> Result<Vec<ThreadRecord>>;
    async fn run(&self, id: Uuid) -> Result<Option<RunRecord>>;
    /// Newest first, without those that a clear erased or that joined another. Only its own thread lists a fork's copy.
    /// `before` is a [`RunRecord::serial`].
    async fn runs(
        &self,
        of: RunsOf<'_>,
        filter: RunFilter<'_>,
        before: Option<i64>,
        limit: u32,
    ) -> Result<Vec<RunRecord>>;
    /// The text of a run that never started. Once it starts, the journal has it.
    async fn unstarted_message(&self, run: Uuid) -> Result<Option<Bytes>>;
    /// With the run that it belongs to.
    async fn blob(&self, id: Uuid) -> Result<Option<(Blob, Uuid)>>;
    /// Gives the run's thread a title, unless the run has been cleared. The title goes when the run does.
    async fn set_title(&self, run: Uuid, title: &str) -> Result<()>;
    async fn titles(&self, threads: &[ThreadId]) -> Result<Vec<(ThreadId, String)>>;
}

#[async_trait]
impl<T: Sql> ThreadQueries for T {
    async fn thread(&self, key: &ThreadKey) -> Result<Option<ThreadRecord>> {
        self.first(&format!("{THREADS} and name = $4"), owned_by(&key.owner, values![&key.name])).await
    }

    async fn threads(&self, owner: &Owner, filter: ThreadFilter<'_>, limit: u32) -> Result<Vec<ThreadRecord>> {
        let (id, updated_at) = filter.after.unwrap_or((ThreadId(i64::MAX), i64::MAX));
        let (mut sql, mut params) = (THREADS.to_owned(), owned_by(owner, values![limit, id]));
        let order = if filter.by_update {
            params.push(updated_at.into());
            sql += " and (updated_at < $6 or updated_at = $6 and id < $5)";
            "updated_at desc, id desc"
        } else {
            sql += " and id < $5";
            "id desc"
        };
        if filter.without_sub_agents {
            sql += &format!(" and not {IS_SUB_AGENTS}");
        }
        sql.extend(filter.query.map(|query| and_thread_holds(query, &mut params)));
        self.all(&format!("{sql} order by {order} limit $4"), params).await
    }

    async fn run(&self, id: Uuid) -> Result<Option<RunRecord>> {
        Ok(read_all(self.look_up(Lookup::Run, values![id]).await?)?.pop())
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
        // A first half lets a partial index serve.
        let conditions = [
            (
                if filter.status == Some(RunStatus::Done) { "r.status" } else { "r.status <> 'done' and r.status" },
                filter.status.map(Value::from),
            ),
            ("r.agent <> '' and r.agent", filter.agent.map(Value::from)),
            ("r.canary_of", filter.canary_of.map(Value::from)),
            ("r.end_user <> '' and r.end_user", filter.end_user.map(Value::from)),
            (AWAITS_PERSON, filter.awaits_person.map(Value::from)),
        ];
        for (expression, value) in conditions {
            if let Some(value) = value {
                params.push(value);
                sql += &format!(" and {expression} = ${}", params.len());
            }
        }
        if filter.only_with_problems {
            sql += " and r.has_problems";
        }
        sql.extend(filter.query.map(|query| and_thread_holds(query, &mut params)));
        sql += match of {
            RunsOf::Thread(_) => " and (r.origin is null or r.first_position is not null)",
            RunsOf::Owner(_) | RunsOf::Namespace(_) => " and r.origin is null",
        };
        sql += " and r.serial < $1 and r.serial > t.cleared_through order by r.serial desc limit $2";
        self.all(&sql, params).await
    }

    async fn unstarted_message(&self, run: Uuid) -> Result<Option<Bytes>> {
        self.first("select message from cogwheel.runs where id = $1 and message is not null", values![run]).await
    }

    async fn blob(&self, id: Uuid) -> Result<Option<(Blob, Uuid)>> {
        self.first("select id, name, media_type, data, run_id from cogwheel.blobs where id = $1", values![id]).await
    }

    async fn set_title(&self, run: Uuid, title: &str) -> Result<()> {
        let sql = format!(
            "insert into cogwheel.titles select t.id, r.id, $2 from cogwheel.runs r join cogwheel.threads t on t.id = r.thread_id
             where r.id = $1 and r.serial > t.cleared_through {}
             on conflict (thread_id) do update set run_id = excluded.run_id, title = excluded.title",
            Self::LOCK_THREAD
        );
        self.execute(&sql, values![run, title]).await
    }

    async fn titles(&self, threads: &[ThreadId]) -> Result<Vec<(ThreadId, String)>> {
        let (list, params) = listed(Vec::new(), threads);
        self.all(&format!("select thread_id, title from cogwheel.titles where thread_id in (0{list})"), params).await
    }
}

/// A condition on the thread `t`, whose parameter it adds. The name's collation makes Postgres lower only ASCII, as
/// SQLite does.
fn and_thread_holds(text: &str, params: &mut Vec<Value>) -> String {
    let literal = text.to_ascii_lowercase().replace('!', "!!").replace('%', "!%").replace('_', "!_");
    params.push(Value::Text(format!("%{literal}%")));
    let title = "coalesce((select title from cogwheel.titles where thread_id = t.id), '')";
    format!(" and lower(t.name || ' ' || {title}) like ${} escape '!'", params.len())
}
