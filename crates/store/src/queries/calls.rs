//! The calls that runs wait for, and what their sub-agents spend.

use async_trait::async_trait;
use bytes::Bytes;
use uuid::Uuid;

use super::{RUN_COLUMNS, RUN_TABLES};
use crate::sql::{Sql, mismatch, owned_by, records, values};
use crate::*;

records! {
    Call { run, number, serial, awaits, root_run, created_at_ms, is_open, is_answered, request }
    CallAttempt { run, number, attempt }
    OverdueCall { call, proxy }
    Approval { call, root }
}

/// The release before gave a proxy's call no root.
const CALL_COLUMNS: &str = "
    c.run_id, c.number, c.serial, c.awaits, coalesce(c.root_run, c.run_id), c.created_at,
    c.awaits <> 'proxy' and c.due_at > cogwheel.now_ms() and not t.cancelling, false as is_answered, c.request";

#[async_trait]
pub trait CallQueries: Send + Sync {
    async fn call(&self, run: Uuid, number: u32) -> Result<Option<Call>>;
    /// Ends the time of a wait for a party. Once this returns, an answer is either in the inbox or will be refused.
    async fn close_wait(&self, run: Uuid, number: u32) -> Result<()>;
    /// Every answer but [`Fate::Undecided`] is final, as the offer's commit has then been made or fenced.
    async fn fate(&self, offer: Offer, proxy: ReplicaId) -> Result<Fate>;
    /// Calls whose proxy has no lease, or that no proxy has taken in time.
    async fn overdue_calls(&self) -> Result<Vec<OverdueCall>>;
    /// The calls that wait for a person, oldest first. `after` is a [`Call::serial`].
    async fn approvals(&self, of: ApprovalsOf<'_>, after: i64, limit: u32) -> Result<Vec<Approval>>;
    /// Whether a call of the run, or of its sub-agents, awaits an admin or was answered by one.
    async fn concerns_staff(&self, run: Uuid) -> Result<bool>;
    /// Records the tokens that `run` has used so far, and gives those of all the runs below `ancestor`.
    async fn spend(&self, ancestor: Uuid, run: Uuid, tokens: u64) -> Result<u64>;
}

#[async_trait]
impl<T: Sql> CallQueries for T {
    async fn call(&self, run: Uuid, number: u32) -> Result<Option<Call>> {
        let sql = format!(
            "select {CALL_COLUMNS} from cogwheel.calls c join cogwheel.threads t on t.id = c.thread_id
             where c.run_id = $1 and c.number = $2
             union all
             select run_id, number, serial, awaits, root_run, 0, false, true, $3 from cogwheel.receipts
             where run_id = $1 and number = $2
             order by is_answered, 3 desc limit 1"
        );
        self.first(&sql, values![run, number, Bytes::new()]).await
    }

    async fn close_wait(&self, run: Uuid, number: u32) -> Result<()> {
        let sql = "update cogwheel.calls set due_at = 0 where run_id = $1 and number = $2 and awaits <> 'proxy'";
        self.execute(sql, values![run, number]).await
    }

    async fn fate(&self, Offer { call, claim, after }: Offer, proxy: ReplicaId) -> Result<Fate> {
        let sql = "
            select exists (select 1 from cogwheel.calls
                           where run_id = $1 and number = $2 and attempt = $3 and proxy = $4 and not closed),
                   (select position from cogwheel.threads where id = $5 and epoch = $6)";
        let params = values![call.run, call.number, call.attempt, proxy, claim.thread, claim.epoch];
        Ok(match self.first::<(bool, Option<u64>)>(sql, params).await?.ok_or_else(mismatch)? {
            (true, _) => Fate::Granted,
            (false, Some(position)) if position == after => Fate::Undecided,
            (false, Some(position)) if position > after => Fate::Open,
            (false, _) => Fate::Void,
        })
    }

    async fn overdue_calls(&self) -> Result<Vec<OverdueCall>> {
        let sql = "
            select run_id, number, attempt, proxy from cogwheel.calls c
            where awaits = 'proxy' and not closed and due_at < cogwheel.now_ms()
              and not exists (select 1 from cogwheel.replicas r where r.id = c.proxy)
            limit 1000";
        self.all(sql, Vec::new()).await
    }

    async fn approvals(&self, of: ApprovalsOf<'_>, after: i64, limit: u32) -> Result<Vec<Approval>> {
        let (scope, params) = match of {
            ApprovalsOf::Run(run) => ("c.root_run = $3", values![run]),
            ApprovalsOf::Owner(owner) => {
                ("c.namespace = $3 and r.identity = $4 and r.end_user = $5", owned_by(owner, Vec::new()))
            }
            ApprovalsOf::Approver(owner) => (
                "c.namespace = $3 and (c.awaits = 'admin' or r.identity = $4 and r.end_user = $5)",
                owned_by(owner, Vec::new()),
            ),
            ApprovalsOf::Namespace(namespace) => ("c.namespace = $3", values![namespace]),
        };
        let sql = format!(
            "select {CALL_COLUMNS}, {RUN_COLUMNS}, true from {RUN_TABLES} join cogwheel.calls c on c.root_run = r.id
             where {scope} and c.awaits <> 'proxy' and c.awaits in ('owner', 'admin') and c.serial > $1
               and r.status = 'running' and not t.cancelling
             order by c.serial limit $2"
        );
        self.all(&sql, [values![after, limit], params].concat()).await
    }

    async fn concerns_staff(&self, run: Uuid) -> Result<bool> {
        let sql = "
            select exists (select 1 from cogwheel.calls where root_run = $1 and awaits <> 'proxy' and awaits = 'admin')
                or exists (select 1 from cogwheel.receipts where root_run = $1 and awaits = 'admin')
                or exists (select 1 from cogwheel.calls where run_id = $1 and awaits = 'admin')
                or exists (select 1 from cogwheel.receipts where run_id = $1 and awaits = 'admin')";
        self.first(sql, values![run]).await?.ok_or_else(mismatch)
    }

    async fn spend(&self, ancestor: Uuid, run: Uuid, tokens: u64) -> Result<u64> {
        let sql = "
            insert into cogwheel.branches as b select id, $2, $3 from cogwheel.runs where id = $1
            on conflict (ancestor, run_id) do update set tokens = $3 where b.tokens < $3";
        // So that no sum of them overflows.
        self.execute(sql, values![ancestor, run, tokens.min(1 << 48)]).await?;
        let sql = "select cast(coalesce(sum(tokens), 0) as bigint) from cogwheel.branches where ancestor = $1";
        self.first(sql, values![ancestor]).await?.ok_or_else(mismatch)
    }
}
