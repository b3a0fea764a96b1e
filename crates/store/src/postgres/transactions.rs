//! Each transaction is one call of a function in `migrations/postgres`.

use std::time::Duration;

use async_trait::async_trait;
use bytes::Bytes;
use tokio_postgres::types::Type;
use uuid::Uuid;

use super::batch::{Grant, Start, Step};
use super::{Postgres, RENEWAL_TIMEOUT, batched_or_alone, execute};
use crate::queries::{CLUSTER, all, claim_posts, first, grant, owned_by, read_claimed, read_cluster};
use crate::sql::{Row, Sql, milliseconds, mismatch, values};
use crate::*;

/// A `cogwheel.disturbed` named `d`, as one row for each call to stop, or one row if there is none.
const DISTURBED: &str = "(d).thread_id, (d).owner, (d).stop_run, stop_number";
const EACH_STOP: &str = "left join unnest((d).stop_numbers) stop_number on true";

#[async_trait]
impl Transactions for Postgres {
    async fn accept(&self, accept: Accept) -> Result<Accepted> {
        let start = Start::of(&accept);
        let batched = async { self.batches.start(start?).await.map(Accepted::Started) };
        batched_or_alone(batched, self.accept_alone(accept)).await
    }

    async fn append(&self, append: Append) -> Result<Appended> {
        let step = Step::of(&append);
        let outcome = if append.ends.is_some() { Appended::Released } else { Appended::Kept { has_mail: false } };
        let batched = async { self.batches.step(step?).await.map(|()| outcome) };
        batched_or_alone(batched, self.append_alone(append)).await
    }

    async fn grant(&self, call: CallAttempt, proxy: ReplicaId, lease: Duration) -> Result<bool> {
        let batched = async { self.batches.grant(Grant { call, proxy, lease }).await.map(|()| true) };
        batched_or_alone(batched, grant(self, call, proxy, lease)).await
    }

    async fn save_snapshot(&self, thread: ThreadId, snapshot: StoredEntry) -> Result<()> {
        let sql = "select from cogwheel.save_snapshot($1, $2, $3)";
        self.query(sql, values![thread, snapshot.position, snapshot.bytes]).await.map(drop)
    }

    async fn cancel(&self, run: Uuid) -> Result<Option<Disturbed>> {
        read_disturbed(
            self.query(&format!("select {DISTURBED} from cogwheel.cancel($1) d {EACH_STOP}"), values![run]).await?,
        )
    }

    async fn erase(&self, thread: &ThreadKey, id: ThreadId, how: Erase) -> Result<Option<Disturbed>> {
        let clears = match how {
            Erase::Clear { after } => Some(after),
            Erase::Delete => None,
        };
        let sql = format!("select {DISTURBED} from cogwheel.erase($1, $2, $3, $4, $5, $6) d {EACH_STOP}");
        read_disturbed(self.query(&sql, owned_by(&thread.owner, values![&thread.name, id, clears])).await?)
    }

    async fn deliver(&self, Delivery { call, from, signal }: Delivery) -> Result<Option<Disturbed>> {
        let (proxy, overdue) = match from {
            Reporter::Proxy(proxy) => (Some(proxy), false),
            Reporter::Overdue(proxy) => (proxy, true),
        };
        let sql = format!("select {DISTURBED} from cogwheel.deliver($1, $2, $3, $4, $5, $6) d {EACH_STOP}");
        read_disturbed(self.query(&sql, values![call.run, call.number, call.attempt, proxy, overdue, signal]).await?)
    }

    async fn settle(&self, Settlement { run, number, id, signal }: Settlement) -> Result<Option<Disturbed>> {
        let sql = format!("select {DISTURBED} from cogwheel.settle($1, $2, $3, $4) d {EACH_STOP}");
        read_disturbed(self.query(&sql, values![run, number, id, signal]).await?)
    }

    async fn tell(&self, run: Uuid, signal: Bytes) -> Result<Option<Disturbed>> {
        let sql = format!("select {DISTURBED} from cogwheel.tell($1, $2) d {EACH_STOP}");
        read_disturbed(self.query(&sql, values![run, signal]).await?)
    }

    async fn claim_posts(&self, limit: u32, lease: Duration) -> Result<Vec<Post>> {
        claim_posts(self, "for update skip locked", limit, lease).await
    }

    async fn renew(&self, renewal: Renewal) -> Result<Cluster> {
        let Renewal { replica, address, version, lease, proxies, proxy_lease, reap_runtimes, reap_proxies } = renewal;
        let proxies: Vec<_> = proxies.iter().map(|proxy| proxy.0).collect();
        let params = values![replica, &address, &version, lease, proxy_lease, reap_runtimes, reap_proxies];
        let sql = "select from cogwheel.renew($1, $2, $3, $4, $5, $6, $7, $8)";
        execute(&self.renewals, RENEWAL_TIMEOUT, sql, &params, &[(&proxies, Type::UUID_ARRAY)]).await?;
        read_cluster(execute(&self.renewals, RENEWAL_TIMEOUT, CLUSTER, &[replica.into()], &[]).await?)
    }

    async fn claim(&self, request: ClaimRequest) -> Result<Vec<Claimed>> {
        let (strays, epochs): (Vec<_>, Vec<_>) =
            request.strays.iter().map(|claim| (claim.thread.0, claim.epoch)).unzip();
        let params = values![request.replica, request.journal_version, request.limit];
        let lists = [
            (&request.except_namespaces as _, Type::TEXT_ARRAY),
            (&strays as _, Type::INT8_ARRAY),
            (&epochs as _, Type::INT8_ARRAY),
        ];
        let sql = "select id, epoch, namespace, identity, end_user, name from cogwheel.claim($1, $2, $3, $4, $5, $6)";
        all(self.run(sql, &params, &lists).await?, read_claimed)
    }

    async fn expire(&self, age: Duration, max_threads: u32) -> Result<u32> {
        first(self.query("select cogwheel.expire($1, $2)", values![age, max_threads]).await?, Row::take)?
            .ok_or_else(mismatch)
    }

    async fn change_catalogue(&self, change: CatalogueChange) -> Result<bool> {
        let puts = change.put.iter().map(|put| (&put.key, put.manager.as_str(), Some(put.sealed.as_ref())));
        let rows = puts.chain(change.delete.iter().map(|key| (key, "", None)));
        let (namespaces, kinds, names, managers, sealed): (Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<Option<&[u8]>>) =
            rows.map(|(key, manager, sealed)| (&*key.namespace, &*key.kind, &*key.name, manager, sealed)).collect();
        let texts = [&namespaces, &kinds, &names, &managers].map(|list| (list as _, Type::TEXT_ARRAY));
        let lists = [&texts[..], &[(&sealed as _, Type::BYTEA_ARRAY)]].concat();
        let sql = "select cogwheel.change_catalogue($1, $2, $3, $4, $5, $6)";
        first(self.run(sql, &[change.based_on.into()], &lists).await?, Row::take)?.ok_or_else(mismatch)
    }
}

impl Postgres {
    async fn accept_alone(&self, accept: Accept) -> Result<Accepted> {
        let Accept {
            thread, run, agent, agent_is_assumed, message, idempotency, when_busy, max_queued, claimant, ..
        } = accept;
        let when_busy = match when_busy {
            WhenBusy::Enqueue => "enqueue",
            WhenBusy::Reject => "reject",
            WhenBusy::Interrupt => "interrupt",
        };
        let (key, digest) = idempotency.map(|idempotency| (idempotency.key, idempotency.digest)).unzip();
        let (replica, version) = claimant.as_ref().map(|claimant| (claimant.replica, claimant.journal_version)).unzip();
        let opening = claimant.and_then(|claimant| claimant.opening);
        let opening_thread = opening.as_ref().and_then(|opening| opening.thread);
        let (after, entry) = opening.map(|opening| (opening.after, opening.entry)).unzip();
        let params = [
            owned_by(
                &thread.owner,
                values![&thread.name, run, &agent, agent_is_assumed, message, key.as_ref(), digest],
            ),
            values![
                when_busy,
                max_queued,
                replica,
                version,
                opening_thread,
                after,
                entry,
                accept.trace_context.as_ref(),
                accept.needs_version,
                accept.epilogue
            ],
        ];
        let sql = format!(
            "select outcome, epoch, run, agent, {DISTURBED}
             from cogwheel.accept_2($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20)
                 as accepted (outcome, epoch, run, agent, d) {EACH_STOP}"
        );
        let mut rows = self.query(&sql, params.concat()).await?;
        let mut head = None;
        for row in &mut rows {
            head = Some((row.take::<String>()?, row.optional()?, row.optional()?, row.optional()?));
        }
        let (outcome, epoch, run, agent) = head.ok_or_else(mismatch)?;
        let disturbed = read_disturbed(rows)?;
        let claim = disturbed.as_ref().zip(epoch).map(|(disturbed, epoch)| Claim { thread: disturbed.thread, epoch });
        let accepted = match outcome.as_str() {
            "started" => claim.map(Accepted::Started),
            "claimed" => claim.map(Accepted::Claimed),
            "queued" => disturbed.map(Accepted::Queued),
            "repeat" => run.map(Accepted::Repeat),
            "other_agent" => agent.map(Accepted::OtherAgent),
            "key_reused" => Some(Accepted::KeyReused),
            "busy" => Some(Accepted::Busy),
            "queue_full" => Some(Accepted::QueueFull),
            _ => None,
        };
        accepted.ok_or_else(mismatch)
    }

    async fn append_alone(&self, append: Append) -> Result<Appended> {
        let Append { claim, after, entry, journal_version, starts, ends, .. } = append;
        let release_for = match append.release {
            Release::IfIdle => None,
            Release::For(time) => Some(time),
        };
        let widen = |numbers: Vec<u32>| numbers.into_iter().map(i64::from).collect::<Vec<_>>();
        let (opened, attempts) = append.opened.into_iter().unzip();
        let lists =
            [append.consumed_signals, widen(append.answered), widen(append.closed), widen(opened), widen(attempts)];
        let mut lists: Vec<_> = lists.iter().map(|list| (list as _, Type::INT8_ARRAY)).collect();
        let params = values![
            claim.thread,
            claim.epoch,
            after,
            entry,
            journal_version,
            starts,
            ends,
            release_for,
            GRANT_DEADLINE
        ];
        let (ended, posts): (_, Vec<&[u8]>) =
            (widen(append.waits_ended), append.posts.iter().map(AsRef::as_ref).collect());
        let (numbers, timeouts, roots, kinds, requests, farewells): (Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>, Vec<_>) =
            (append.waits.iter())
                .map(|NewWait { number, kind, root_run, timeout, request, farewell }| {
                    (
                        i64::from(*number),
                        milliseconds(*timeout),
                        *root_run,
                        kind.as_str(),
                        &request[..],
                        farewell.as_deref(),
                    )
                })
                .collect();
        let sql = if numbers.is_empty() && ended.is_empty() && posts.is_empty() {
            "select cogwheel.append($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14)"
        } else {
            lists.extend([&ended, &numbers, &timeouts].map(|list| (list as _, Type::INT8_ARRAY)));
            lists.extend([(&roots as _, Type::UUID_ARRAY), (&kinds as _, Type::TEXT_ARRAY)]);
            lists.extend([&requests as _, &farewells as _, &posts as _].map(|list| (list, Type::BYTEA_ARRAY)));
            "select cogwheel.append_with_ties($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14,
                                              $15, $16, $17, $18, $19, $20, $21, $22)"
        };
        match first(self.run(sql, &params, &lists).await?, Row::take::<String>)?.as_deref() {
            Some("kept") => Ok(Appended::Kept { has_mail: false }),
            Some("mail") => Ok(Appended::Kept { has_mail: true }),
            Some("released") => Ok(Appended::Released),
            Some("fenced") => Ok(Appended::Fenced),
            Some("run_gone") => Ok(Appended::RunGone),
            _ => Err(mismatch()),
        }
    }
}

fn read_disturbed(rows: Vec<Row>) -> Result<Option<Disturbed>> {
    let mut disturbed = None;
    for mut row in rows {
        let Some(thread) = row.optional()? else { continue };
        let owner = row.optional()?;
        let stop = row.optional()?.zip(row.optional()?);
        disturbed.get_or_insert(Disturbed { thread, owner, stop: Vec::new() }).stop.extend(stop);
    }
    Ok(disturbed)
}
