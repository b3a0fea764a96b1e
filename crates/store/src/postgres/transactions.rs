//! Each transaction is one call of a function in `schema/functions.sql`.

use std::mem::take;
use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use uuid::Uuid;

use super::batch::{Kind, MAX_WRITE_BYTES, Rider};
use super::{Postgres, RENEWAL_TIMEOUT};
use crate::queries::{CLUSTER, read_cluster};
use crate::sql::{Record, Row, Sql, Value, joined, mismatch, owned_by, values};
use crate::*;

#[async_trait]
impl Transactions for Postgres {
    async fn accept(&self, mut accept: Accept) -> Result<Accepted> {
        let mut riders: Vec<_> = accept.blobs.drain(..).map(|blob| put_blob(accept.run, blob)).collect();
        if accept.message.len() > MAX_WRITE_BYTES {
            riders.push(Rider { function: "fill_message", arguments: values![accept.run, take(&mut accept.message)] });
        }
        let mut row: Row = self.batches.write(Kind::Accept(accept.thread.clone()), accept.into(), riders).await?;
        let (outcome, run, agent): (String, Option<_>, Option<_>) = (row.take()?, row.take()?, row.take()?);
        Ok(match (outcome.as_str(), run, agent) {
            ("started", ..) => Accepted::Started(row.take()?),
            ("claimed", ..) => Accepted::Claimed(row.take()?),
            ("queued", ..) => Accepted::Queued(row.take::<(Claim, Row)>()?.1.take()?),
            ("repeat", Some(run), _) => Accepted::Repeat(run),
            ("other_agent", _, Some(agent)) => Accepted::OtherAgent(agent),
            ("key_reused", ..) => Accepted::KeyReused,
            ("parent_gone", ..) => Accepted::ParentGone,
            ("tree_full", ..) => Accepted::TreeFull,
            ("timer_moved", ..) => Accepted::TimerMoved,
            ("erased", ..) => Accepted::Erased,
            ("busy", ..) => Accepted::Busy,
            ("queue_full", ..) => Accepted::QueueFull,
            _ => return Err(mismatch()),
        })
    }

    async fn append(&self, mut append: Append) -> Result<Appended> {
        let large = append.entry.as_mut().filter(|entry| entry.len() > MAX_WRITE_BYTES).map(take);
        let fill =
            |entry| Rider { function: "fill_entry", arguments: values![append.claim.thread, append.after + 1, entry] };
        let riders = Vec::from_iter(large.map(fill));
        match self.batches.write::<String>(Kind::Append, append.into(), riders).await?.as_str() {
            "kept" => Ok(Appended::Kept { has_mail: false }),
            "mail" => Ok(Appended::Kept { has_mail: true }),
            "released" => Ok(Appended::Released),
            "fenced" => Ok(Appended::Fenced),
            "run_gone" => Ok(Appended::RunGone),
            _ => Err(mismatch()),
        }
    }

    async fn grant(&self, call: CallAttempt, proxy: ReplicaId, lease: Duration) -> Result<bool> {
        let grant = Value::Composite(values![call.run, call.number, call.attempt, proxy, lease]);
        self.batches.write(Kind::Grant, grant, Vec::new()).await
    }

    async fn save_snapshot(&self, thread: ThreadId, snapshot: StoredEntry) -> Result<()> {
        let params = values![thread, snapshot.position, snapshot.bytes];
        self.execute("select from cogwheel.save_snapshot($1, $2, $3)", params).await
    }

    async fn put_blobs(&self, run: Uuid, blobs: Vec<Blob>) -> Result<bool> {
        let mut params = Vec::new();
        let calls: String =
            blobs.into_iter().map(|blob| format!(" and {}", put_blob(run, blob).into_call(&mut params))).collect();
        self.first(&format!("select true{calls}"), params).await?.ok_or_else(mismatch)
    }

    async fn fork(&self, Fork { source, clears, name, agent, snapshot, entries, runs, blobs }: Fork) -> Result<Forked> {
        let (positions, entries): (Vec<_>, Vec<_>) = entries.into_iter().map(|it| (it.position, it.bytes)).unzip();
        let params =
            values![source, clears, &name, &agent, snapshot.position, snapshot.bytes, runs, blobs, positions, entries];
        let sql = "select cogwheel.fork($1, $2, $3, $4, $5, $6, $7, $8, $9, $10)";
        match self.first::<String>(sql, params).await?.as_deref() {
            Some("done") => Ok(Forked::Done),
            Some("source_gone") => Ok(Forked::SourceGone),
            Some("name_taken") => Ok(Forked::NameTaken),
            _ => Err(mismatch()),
        }
    }

    async fn cancel(&self, run: Uuid) -> Result<Vec<Disturbed>> {
        self.all("select * from cogwheel.cancel($1)", values![run]).await
    }

    async fn erase(
        &self,
        thread: &ThreadKey,
        id: ThreadId,
        how: Erase,
        notice: Option<Bytes>,
    ) -> Result<Vec<Disturbed>> {
        let clears = match how {
            Erase::Clear { after } => Some(after),
            Erase::Delete => None,
        };
        let params = owned_by(&thread.owner, values![&thread.name, id, clears, notice]);
        self.all("select * from cogwheel.erase_tree($1, $2, $3, $4, $5, $6, $7)", params).await
    }

    async fn resolve(&self, resolution: Resolution) -> Result<Option<Disturbed>> {
        let by = match resolution.by {
            Resolver::Proxy { id, attempt } => values![Awaits::Proxy, id, attempt],
            Resolver::Overdue { proxy, attempt } => values!["overdue", proxy, attempt],
            Resolver::Party { id, answers } => values![answers, id, Value::Null],
        };
        let call = values![resolution.run, resolution.number, resolution.signal, resolution.needs_version];
        let (sql, params) =
            audited("select * from cogwheel.resolve($1, $2, $3, $4, $5, $6, $7)", [call, by].concat(), resolution.deed);
        self.first(&sql, params).await
    }

    async fn tell(&self, run: Uuid, signal: Bytes) -> Result<Option<Disturbed>> {
        self.first("select * from cogwheel.tell($1, $2)", values![run, signal]).await
    }

    async fn settle(&self, reservation: Uuid, charge: Charge) -> Result<bool> {
        self.first("select cogwheel.settle_alone($1, $2)", values![reservation, charge]).await?.ok_or_else(mismatch)
    }

    async fn renew(&self, renewal: Renewal) -> Result<Cluster> {
        let Renewal { replica, address, version, lease, proxies, proxy_lease, reap_runtimes, reap_proxies } = renewal;
        let params = values![replica, &address, &version, lease, proxy_lease, reap_runtimes, reap_proxies, proxies];
        let sql = "select from cogwheel.renew($1, $2, $3, $4, $5, $6, $7, $8)";
        self.renewals.request(RENEWAL_TIMEOUT, sql, &params).await?;
        read_cluster(self.renewals.request(RENEWAL_TIMEOUT, CLUSTER, &[replica.into()]).await?)
    }

    async fn claim(&self, request: ClaimRequest) -> Result<Vec<Claimed>> {
        let (strays, epochs): (Vec<_>, Vec<_>) = request.strays.iter().map(|claim| (claim.thread, claim.epoch)).unzip();
        let except = Vec::from_iter(&request.except_namespaces);
        let sql = "select id, epoch, namespace, identity, end_user, name from cogwheel.claim($1, $2, $3, $4, $5, $6)";
        self.all(sql, values![request.replica, request.journal_version, request.limit, except, strays, epochs]).await
    }

    async fn expire(&self, age: Duration, max_threads: u32, post: Bytes, notice: Option<Bytes>) -> Result<u32> {
        self.first("select cogwheel.expire($1, $2, $3, $4)", values![age, max_threads, post, notice])
            .await?
            .ok_or_else(mismatch)
    }

    async fn replace_state(&self, thread: ThreadId, snapshot: StoredEntry) -> Result<bool> {
        let params = values![thread, snapshot.position, snapshot.bytes];
        self.first("select cogwheel.replace_state($1, $2, $3)", params).await?.ok_or_else(mismatch)
    }

    async fn change_catalogue(&self, change: CatalogueChange) -> Result<bool> {
        let puts = change.put.iter().map(|put| (&put.key, put.manager.as_str(), Some(put.sealed.clone())));
        let rows = puts.chain(change.delete.iter().map(|key| (key, "", None)));
        let (namespaces, kinds, names, managers, sealed): (Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>) =
            rows.map(|(key, manager, sealed)| (&key.namespace, &key.kind, &key.name, manager, sealed)).collect();
        let params = values![change.based_on, namespaces, kinds, names, managers, sealed, change.triggers];
        let sql = "
            select true where case when cogwheel.change_catalogue($1, $2, $3, $4, $5, $6) then cogwheel.change_triggers($1 + 1, $7) end";
        let (sql, params) = audited(sql, params, change.deeds);
        Ok(self.first(&sql, params).await?.unwrap_or(false))
    }
}

fn put_blob(run: Uuid, Blob { id, name, media_type, data }: Blob) -> Rider {
    Rider { function: "put_blob", arguments: values![run, id, &name, &media_type, data] }
}

/// Extends a statement so that it also records the deeds, if it gives a row.
fn audited(sql: &str, mut params: Vec<Value>, deeds: impl IntoIterator<Item = Deed>) -> (String, Vec<Value>) {
    let row = |deed: Deed| Value::Composite([vec![Value::Null; 2], deed.values()].concat());
    params.push(Value::Array(deeds.into_iter().map(row).collect()));
    let sql = format!(
        "with done as ({sql}), recorded as (
             insert into cogwheel.audit (created_at, id, namespace, identity, action, target, detail)
             select cogwheel.now_ms(), id, namespace, identity, action, target, detail from unnest(${}::cogwheel.audit[])
             where exists (select from done) on conflict do nothing)
         select * from done",
        params.len()
    );
    (sql, params)
}

impl From<Accept> for Value {
    fn from(accept: Accept) -> Self {
        let Accept { thread, run, agent, agent_is_assumed, needs_version, max_queued, claimant, .. } = accept;
        let when_busy = <&str>::from(accept.when_busy);
        let (key, digest) = accept.idempotency.map(|idempotency| (idempotency.key, idempotency.digest)).unzip();
        let (replica, version) = claimant.as_ref().map(|claimant| (claimant.replica, claimant.journal_version)).unzip();
        let opening = claimant.and_then(|claimant| claimant.opening);
        let known_id = opening.as_ref().and_then(|opening| opening.thread);
        let (after, entry, opened) = opening.map(|it| (Some(it.after), Some(it.entry), it.opened)).unwrap_or_default();
        let fields = [
            values![&thread.name, run, &agent, agent_is_assumed, needs_version, when_busy, max_queued],
            values![key.as_ref(), digest, accept.trace_context.as_ref(), accept.epilogue],
            values![replica, version, known_id, after, entry, opened, accept.message],
            accept.ancestry.map_or(vec![Value::Null; 3], |it| values![it.parent, it.root, it.max_sub_agents]),
            accept.timer.map_or(vec![Value::Null; 4], TimerStep::values),
            values![accept.follows, accept.steering],
            values![accept.revision.as_ref(), accept.stand_in.as_ref(), accept.trial.as_ref(), accept.is_owed],
            accept.arrival.map_or(vec![Value::Null; 3], |it| values![it.held, it.scopes, it.has_new_id]),
        ];
        Self::Composite(owned_by(&thread.owner, joined(fields)))
    }
}

impl From<Append> for Value {
    fn from(append: Append) -> Self {
        let Append { claim, after, journal_version, starts, ends, entry, answered, closed, opened, posts, .. } = append;
        let release_for = match append.release {
            Release::IfIdle => None,
            Release::For(time) => Some(time),
        };
        let run = values![claim.thread, claim.epoch, after, journal_version, starts, ends, release_for, entry];
        let calls =
            values![append.consumed_signals, answered, closed, opened, posts, append.takes_cancel, append.joins];
        let MemoryChanges { drops_messages, forgotten, added } = append.memories;
        let added = Self::Array(added.into_iter().map(|memory| Self::Composite(memory.values())).collect());
        let usage = values![append.charges, append.settles, append.tally, append.has_problems];
        Self::Composite(joined([
            run,
            calls,
            values![drops_messages, forgotten, added, append.revision.as_ref()],
            usage,
        ]))
    }
}

impl From<Charge> for Value {
    fn from(charge: Charge) -> Self {
        Self::Composite(charge.values())
    }
}

impl From<OpenCall> for Value {
    fn from(call: OpenCall) -> Self {
        let OpenCall { number, attempt, awaits, root_run, timeout, proxy, request, farewell, is_undo } = call;
        Self::Composite(values![number, attempt, awaits, root_run, timeout, proxy, request, farewell, is_undo])
    }
}

impl From<TriggerChange> for Value {
    fn from(TriggerChange { key, manager, sealed, timer, due_at_ms, as_of_ms }: TriggerChange) -> Self {
        Self::Composite(values![&key.namespace, &key.name, &manager, sealed, timer, due_at_ms, as_of_ms])
    }
}

impl From<Copied> for Value {
    fn from(Copied { id, origin, run }: Copied) -> Self {
        Self::Composite(values![id, origin, run])
    }
}

impl Record for Disturbed {
    fn read(row: &mut Row) -> Result<Self> {
        let (thread, owner) = row.take()?;
        let (run, numbers): (Option<Uuid>, Vec<u32>) = row.take()?;
        Ok(Self { thread, owner, stop: numbers.into_iter().filter_map(|number| Some((run?, number))).collect() })
    }
}
