//! A runtime's unreliable way to the real store.

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use cogwheel_store::*;
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::time::{Instant, sleep};
use uuid::Uuid;

use crate::world::{Lost, Process, World};

/// A bug to plant in the store, to show that the simulation would find it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Defect {
    None,
    SkipsEpochCheck,
    GrantsEveryCall,
    /// It says that an offer is void while its commit may yet come.
    VoidsOffersEarly,
    /// A clear or a delete only says that it has happened.
    ErasesNothing,
    /// A repeat of one erases again.
    ErasesAnyVersion,
    /// A call that has its answer takes another.
    TakesEveryAnswer,
    /// A message that has joined a run also starts its own.
    LeavesJoinedMessagesQueued,
    /// A message that was made from another run's work starts two runs.
    ContinuesTwice,
    /// It loses that work, and is only the user's text.
    ContinuesFromNothing,
    /// It is taken even if that run has been erased.
    ContinuesErasedRuns,
    /// A fork has its source's messages, but its model starts without them.
    ForksNoState,
}

pub(crate) struct Connection {
    pub(crate) world: Arc<World>,
    pub(crate) process: Arc<Process>,
}

impl Connection {
    /// A request that is a step of the history, and so may be struck by a fault.
    async fn step<T: Send + 'static>(
        &self,
        what: &str,
        request: impl Fn(Arc<World>) -> BoxFuture<'static, Result<T>>,
    ) -> Result<T> {
        let deliver = || {
            let (world, request) = (self.world.clone(), request(self.world.clone()));
            async move { if is_up(&world) { request.await } else { Err(away()) } }.boxed()
        };
        self.world.exchange(&self.process, what, deliver).await.unwrap_or_else(|Lost| Err(away()))
    }

    /// A plain read, or a routine one. A fault there would only repeat what one at a neighbouring step does.
    async fn read<T>(&self, request: impl Future<Output = Result<T>>) -> Result<T> {
        self.process.awake().await;
        sleep(Duration::from_millis(1)).await;
        let reply = if is_up(&self.world) { request.await } else { Err(away()) };
        sleep(Duration::from_millis(1)).await;
        self.process.awake().await;
        reply
    }
}

fn is_up(world: &World) -> bool {
    world.state.lock().outage_ends <= Instant::now()
}

fn away() -> Error {
    Error::Unavailable("simulated".into())
}

fn note_claim(world: &World, claim: Claim) {
    world.state.lock().epochs.insert(claim.thread, claim.epoch);
}

async fn append(world: Arc<World>, mut append: Append) -> Result<Appended> {
    let latest = world.state.lock().epochs[&append.claim.thread];
    let is_stale = append.claim.epoch < latest;
    if world.defect == Defect::SkipsEpochCheck {
        append.claim.epoch = latest;
    }
    if world.defect == Defect::LeavesJoinedMessagesQueued {
        append.joins.clear();
    }
    let appended = world.ask("append", |store| store.append(append.clone())).await?;
    if is_stale && appended != Appended::Fenced {
        world.violation("promise 2: a replica wrote to a thread that another had claimed since");
    }
    Ok(appended)
}

async fn accept(world: Arc<World>, mut accept: Accept) -> Result<Accepted> {
    match world.defect {
        _ if accept.follows.is_none() => {}
        Defect::ContinuesTwice => {
            let twin = Accept { run: world.new_id(), claimant: None, ..accept.clone() };
            world.ask("accept", |store| store.accept(twin.clone())).await?;
        }
        Defect::ContinuesFromNothing => {
            (accept.message, accept.claimant) = (world.state.lock().said[0].clone().into(), None);
        }
        Defect::ContinuesErasedRuns => accept.follows = None,
        _ => {}
    }
    let accepted = world.ask("accept", |store| store.accept(accept.clone())).await?;
    if let Accepted::Started(claim) | Accepted::Claimed(claim) = accepted {
        note_claim(&world, claim);
    }
    let mut state = world.state.lock();
    if matches!(accepted, Accepted::Started(_) | Accepted::Claimed(_) | Accepted::Queued(_)) {
        state.accepted.insert(accept.run);
    }
    Ok(accepted)
}

async fn grant(world: Arc<World>, call: CallAttempt, proxy: ReplicaId, lease: Duration) -> Result<bool> {
    let is_granted = world.ask("grant", |store| store.grant(call, proxy, lease)).await?;
    let is_erased = world.state.lock().erased.contains(&call.run);
    if is_granted && is_erased {
        world.violation(format!("an erasure: {call:?} was granted after it"));
    }
    Ok(is_granted || world.defect == Defect::GrantsEveryCall)
}

async fn resolve(world: Arc<World>, resolution: Resolution) -> Result<Option<Disturbed>> {
    match world.ask("resolve", |store| store.resolve(resolution.clone())).await? {
        None if world.defect == Defect::TakesEveryAnswer => {
            world.ask("tell", |store| store.tell(resolution.run, resolution.signal.clone())).await
        }
        disturbed => Ok(disturbed),
    }
}

async fn fork(world: Arc<World>, mut fork: Fork) -> Result<Forked> {
    if world.defect == Defect::ForksNoState {
        fork.snapshot.bytes.clear();
    }
    let forked = world.ask("fork", |store| store.fork(fork.clone())).await?;
    let copies_erased_runs = {
        let state = world.state.lock();
        fork.runs.iter().any(|run| state.erased.contains(&run.origin))
    };
    if forked == Forked::Done && copies_erased_runs {
        world.violation("an erasure: its thread was forked after it");
    }
    Ok(forked)
}

async fn erase(
    world: Arc<World>,
    key: ThreadKey,
    mut id: ThreadId,
    mut how: Erase,
    notice: Option<bytes::Bytes>,
) -> Result<Vec<Disturbed>> {
    match (world.defect, world.ask("thread", |store| store.thread(&key)).await?) {
        (Defect::ErasesNothing, _) => return Ok(Vec::new()),
        (Defect::ErasesAnyVersion, Some(thread)) if how == Erase::Delete => id = thread.id,
        (Defect::ErasesAnyVersion, Some(thread)) => how = Erase::Clear { after: thread.clears },
        _ => {}
    }
    world.ask("erase", |store| store.erase(&key, id, how, notice.clone())).await
}

/// Implements a store trait: first the methods that are plain reads, and then the others as they are written.
macro_rules! forward {
    ($trait:ident { $(fn $name:ident($($arg:ident: $type:ty),*) -> $output:ty;)* } { $($others:tt)* }) => {
        #[async_trait]
        impl $trait for Connection {
            $(async fn $name(&self, $($arg: $type),*) -> Result<$output> {
                self.read(self.world.ask(stringify!($name), |store| store.$name($(Clone::clone(&$arg)),*))).await
            })*
            $($others)*
        }
    };
}

forward!(ThreadQueries {
    fn thread(key: &ThreadKey) -> Option<ThreadRecord>;
    fn threads(owner: &Owner, filter: ThreadFilter<'_>, limit: u32) -> Vec<ThreadRecord>;
    fn run(id: Uuid) -> Option<RunRecord>;
    fn runs(of: RunsOf<'_>, filter: RunFilter<'_>, before: Option<i64>, limit: u32) -> Vec<RunRecord>;
    fn unstarted_message(run: Uuid) -> Option<bytes::Bytes>;
    fn blob(id: Uuid) -> Option<(Blob, Uuid)>;
    fn set_title(run: Uuid, title: &str) -> ();
    fn titles(threads: &[ThreadId]) -> Vec<(ThreadId, String)>;
} {});

forward!(JournalQueries {
    fn entries(thread: ThreadId, from: u64, to: u64, room: u64) -> Vec<StoredEntry>;
    fn entries_at(thread: ThreadId, positions: &[u64], room: u64) -> Vec<StoredEntry>;
    fn snapshot(thread: ThreadId, after: u64) -> Option<StoredEntry>;
    fn first_position(thread: ThreadId) -> Option<u64>;
    fn rewrite_entry(thread: ThreadId, entry: StoredEntry) -> ();
    fn survey(claim: Claim) -> Option<Survey>;
    fn suspect(thread: ThreadId, deaths: u32, was_loaded: bool) -> ();
    fn marks(threads: &[ThreadId]) -> Vec<(ThreadId, Mark)>;
} {
    async fn mail(&self, claim: Claim, room: u64) -> Result<Option<Mail>> {
        let mail = move |world: Arc<World>| async move { world.ask("mail", |store| store.mail(claim, room)).await };
        self.step(&format!("mail {claim:?}"), |world| mail(world).boxed()).await
    }
});

forward!(CallQueries {
    fn call(run: Uuid, number: u32) -> Option<Call>;
    fn close_wait(run: Uuid, number: u32) -> ();
    fn overdue_calls() -> Vec<OverdueCall>;
    fn approvals(of: ApprovalsOf<'_>, after: i64, limit: u32) -> Vec<Approval>;
    fn concerns_staff(run: Uuid) -> bool;
    fn spend(ancestor: Uuid, run: Uuid, tokens: u64) -> u64;
} {
    async fn fate(&self, offer: Offer, proxy: ReplicaId) -> Result<Fate> {
        let fate = self.read(self.world.ask("fate", |store| store.fate(offer, proxy))).await?;
        Ok(if fate == Fate::Undecided && self.world.defect == Defect::VoidsOffersEarly { Fate::Void } else { fate })
    }
});

forward!(ClusterQueries {
    fn evict(replica: ReplicaId) -> ();
    fn replicas() -> Vec<ReplicaRecord>;
    fn backlog() -> cogwheel_store::Backlog;
} {});

forward!(OutboxQueries {
    fn claim_posts(limit: u32, lease: Duration, except_namespaces: &[String]) -> Vec<Post>;
    fn reschedule_post(ticket: Ticket, delay: Duration, replacement: Option<bytes::Bytes>) -> bool;
    fn finish_post(ticket: Ticket) -> ();
} {});

forward!(ChatQueries {
    fn add_chat(run: Uuid, digest: bytes::Bytes, began_at_ms: i64) -> ();
    fn chats(digest: bytes::Bytes, limit: u32) -> Vec<(Uuid, i64)>;
    fn take_chat(run: Uuid) -> bool;
} {});

forward!(OversightQueries {
    fn add_deed(deed: &Deed) -> bool;
    fn audit(namespace: &str, before: Option<i64>, limit: u32) -> Vec<AuditRecord>;
    fn recent_deed(namespace: &str, target: &str) -> Option<Deed>;
    fn add_test_report(id: Uuid, by: &Owner, report: bytes::Bytes, keep: u32) -> ();
    fn test_reports(by: &Owner, all: bool, before: Option<i64>, limit: u32) -> Vec<TestReport>;
    fn end_session(id: &str, expires_at_ms: i64) -> ();
    fn has_session_ended(id: &str) -> bool;
} {});

forward!(ErasureQueries {
    fn threads_in(scope: &Scope, through: ThreadId, limit: u32) -> Vec<(ThreadId, ThreadKey)>;
    fn latest_thread() -> ThreadId;
    fn add_tombstone(scope: Uuid) -> ();
    fn finish_erasing(scope: &Scope, notice: Option<bytes::Bytes>) -> ();
    fn erasures() -> Vec<Erasure>;
    fn claim_namespace(namespace: &str, owner: &str, inherited: bool) -> bool;
} {});

forward!(CatalogueQueries {
    fn catalogue_revision() -> i64;
    fn catalogue() -> Catalogue;
    fn observe(resource: &ResourceKey, revision: i64, observed: bytes::Bytes) -> ();
    fn observed(resource: &ResourceKey) -> Option<bytes::Bytes>;
} {});

forward!(Memories {
    fn memory_words(owner: &Owner, limit: u32) -> Vec<bytes::Bytes>;
    fn memories(owner: &Owner, ids: &[Uuid]) -> Vec<StoredMemory>;
    fn latest_memories(owner: &Owner, below: Option<MemoryPlace>, limit: u32) -> Vec<StoredMemory>;
    fn add_note(owner: &Owner, note: NewMemory) -> Option<StoredMemory>;
    fn forget_memory(owner: &Owner, id: Uuid) -> ();
    fn embeddings(owner: &Owner, embedder: &str, limit: u32) -> Vec<(Uuid, Option<bytes::Bytes>)>;
    fn set_embeddings(embedder: &str, embeddings: &[(Uuid, bytes::Bytes)]) -> ();
} {});

forward!(Canaries {
    fn add_revision(agent: &ResourceKey, revision: &str, definition: bytes::Bytes, keep: u32) -> ();
    fn revisions(agent: &ResourceKey) -> Vec<RevisionRecord>;
    fn revision(agent: &ResourceKey, revision: &str) -> Option<bytes::Bytes>;
    fn latest_run_for(thread: &ThreadKey, agent: &str) -> Option<RunRecord>;
    fn trial_runs(side: TrialSide<'_>, limit: u32) -> Vec<RunRecord>;
} {});

forward!(Feedback {
    fn put_feedback(run: Uuid, by: &Owner, is_up: bool, comment: Option<&str>) -> Option<FeedbackRecord>;
    fn delete_feedback(run: Uuid, by: &Owner) -> ();
    fn feedback(runs: &[Uuid], by: Option<&Owner>) -> Vec<FeedbackRecord>;
} {});

forward!(Timers {
    fn triggers(filter: TriggerFilter<'_>, limit: u32) -> Vec<StoredResource>;
    fn trigger_states(filter: TriggerFilter<'_>, limit: u32) -> Vec<TriggerState>;
    fn add_miss(trigger: &ResourceKey, miss: Miss, timer: Option<TimerStep>) -> ();
    fn misses(trigger: &ResourceKey) -> Vec<Miss>;
    fn claim_timers(by: ReplicaId, lease: Duration, limit: u32, except: &[String]) -> Vec<DueTimer>;
    fn next_timer() -> Option<Duration>;
    fn move_timer(step: TimerStep) -> ();
    fn delay_timer(step: TimerStep, delay: Duration) -> ();
    fn add_reminder(run: Uuid, reminder: StoredReminder) -> bool;
    fn reminders(scope: &Scope, after: Option<(i64, Uuid)>, limit: u32) -> Vec<StoredReminder>;
    fn reminder(namespace: &str, id: Uuid) -> Option<StoredReminder>;
    fn delete_reminder(id: Uuid) -> ();
} {});

forward!(Accounts {
    fn account(owner: &Owner, server: &str) -> Option<StoredAccount>;
    fn accounts(owner: &Owner, after: &str, limit: u32) -> Vec<StoredAccount>;
    fn all_accounts(after: Uuid, limit: u32) -> Vec<StoredAccount>;
    fn put_account(account: NewAccount) -> bool;
    fn delete_account(id: Uuid) -> ();
    fn take_accounts(scope: &Scope, limit: u32) -> Vec<StoredAccount>;
    fn reseal_account(id: Uuid, old: bytes::Bytes, new: bytes::Bytes) -> ();
    fn begin_renewal(id: Uuid, serial: i64, lease: Duration) -> bool;
    fn end_renewal(id: Uuid, serial: i64, renewed: Renewed) -> ();
    fn account_tools(id: Uuid, digest: Uuid) -> Option<bytes::Bytes>;
    fn put_account_tools(id: Uuid, digest: Uuid, tools: bytes::Bytes) -> ();
    fn put_consent(consent: StoredConsent, lifetime: Duration) -> ();
    fn consent(id: Uuid) -> Option<StoredConsent>;
} {});

forward!(Identities {
    fn vouch(identities: &[Uuid]) -> ();
    fn is_withdrawn(identity: Uuid, grace: Duration) -> bool;
} {});

forward!(Ledger {
    fn usage(namespace: &str, by: UsageBy, days: std::ops::RangeInclusive<Day>, limit: u32) -> Vec<(String, Counts)>;
    fn outlays(namespace: &str, user: Option<&Owner>, since: Since, except: Uuid) -> Vec<Outlay>;
    fn top_user(namespace: &str, agents: &[String], since: Since) -> Amount;
    fn reserve(reservation: Reservation) -> bool;
    fn is_reserved(id: Uuid) -> bool;
    fn release(id: Uuid, replica: ReplicaId) -> ();
    fn sweep_reservations() -> ();
    fn was_accepted(owner: &Owner, run: Uuid, key: Option<&str>) -> bool;
} {});

forward!(Transactions {
    fn settle(reservation: Uuid, charge: Charge) -> bool;
    fn save_snapshot(thread: ThreadId, snapshot: StoredEntry) -> ();
    fn put_blobs(run: Uuid, blobs: Vec<Blob>) -> bool;
    fn tell(run: Uuid, signal: bytes::Bytes) -> Option<Disturbed>;
    fn renew(renewal: Renewal) -> Cluster;
    fn expire(age: Duration, max_threads: u32, post: bytes::Bytes, notice: Option<bytes::Bytes>) -> u32;
    fn replace_state(thread: ThreadId, snapshot: StoredEntry) -> bool;
    fn change_catalogue(change: CatalogueChange) -> bool;
} {
    async fn accept(&self, request: Accept) -> Result<Accepted> {
        self.step(&format!("accept {}", request.run), |world| accept(world, request.clone()).boxed()).await
    }

    async fn append(&self, request: Append) -> Result<Appended> {
        let what = format!("append {:?} after {}, ends: {:?}", request.claim, request.after, request.ends);
        self.step(&what, |world| append(world, request.clone()).boxed()).await
    }

    async fn grant(&self, call: CallAttempt, proxy: ReplicaId, lease: Duration) -> Result<bool> {
        self.step(&format!("grant {call:?}"), |world| grant(world, call, proxy, lease).boxed()).await
    }

    async fn fork(&self, request: Fork) -> Result<Forked> {
        self.step(&format!("fork {:?}", request.source), |world| fork(world, request.clone()).boxed()).await
    }

    async fn cancel(&self, run: Uuid) -> Result<Vec<Disturbed>> {
        let cancel = move |world: Arc<World>| async move { world.ask("cancel", |store| store.cancel(run)).await };
        self.step(&format!("cancel {run}"), |world| cancel(world).boxed()).await
    }

    async fn erase(&self, key: &ThreadKey, id: ThreadId, how: Erase, notice: Option<bytes::Bytes>) -> Result<Vec<Disturbed>> {
        self.step(&format!("erase {id:?} {how:?}"), |world| erase(world, key.clone(), id, how, notice.clone()).boxed()).await
    }

    async fn resolve(&self, request: Resolution) -> Result<Option<Disturbed>> {
        let what = format!("resolve {} {} {:?}", request.run, request.number, request.by);
        self.step(&what, |world| resolve(world, request.clone()).boxed()).await
    }

    async fn claim(&self, request: ClaimRequest) -> Result<Vec<Claimed>> {
        let claim = |world: Arc<World>, request: ClaimRequest| async move {
            let claimed = world.ask("claim", |store| store.claim(request.clone())).await?;
            claimed.iter().for_each(|claimed| note_claim(&world, claimed.claim));
            Ok(claimed)
        };
        self.step("claim", |world| claim(world, request.clone()).boxed()).await
    }
});
