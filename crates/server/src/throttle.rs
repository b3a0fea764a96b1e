//! Spaces out a namespace's large payloads while another namespace is at work in this process.
//!
//! Memory is not all that they take. Each is copied and parsed on the cores that serve everyone, and is written to or
//! read from the one database, so a steady flood would leave small requests waiting at every hop. A payload is paid for
//! afterwards, with a rest. So a namespace that is alone is never held back, and nor is a payload that follows no other.
//!
//! Requests, tool results and reads each have a throttle of their own, so that a payload does not wait for itself.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, LazyLock};
use std::time::Duration;

use clap::value_parser;
use parking_lot::Mutex;
use tokio::sync::{Mutex as Queue, OwnedMutexGuard};
use tokio::time::{Instant, sleep_until, timeout};

use crate::budget::PATIENCE;

const DEFAULT_MIB_PER_SECOND: u32 = 4;
const MODEST_BYTES: usize = 1 << 20;
/// A namespace counts as being at work for this long after a request of its own.
const PRESENCE: Duration = Duration::from_secs(10);
const LONGEST_REST: Duration = Duration::from_secs(30);

/// A tool server does not keep its reply for ever, so results that have waited this long follow each other closely.
const RESULT_PATIENCE: Duration = Duration::from_secs(30);
const OVERDUE_GAP: Duration = Duration::from_secs(1);

/// A read costs the database no log and no index.
const READS_PER_WRITE: usize = 2;
/// What has just been stored is often read twice, as an event and as a result.
const READ_CREDIT: Duration = Duration::from_secs(2);
/// The few reads that have room must all be served before their callers try another replica.
const LONGEST_READ_GAP: Duration = Duration::from_secs(2);

static MIB_PER_SECOND: AtomicU32 = AtomicU32::new(DEFAULT_MIB_PER_SECOND);
static READS: LazyLock<Throttle> = LazyLock::new(Throttle::default);

#[derive(Debug, Clone, Copy, clap::Args)]
pub struct ThrottleArgs {
    /// The MiB a second of large requests, and of large tool results, that a namespace may bring while another is at
    /// work. It may read twice as much
    #[arg(long, env = "COGWHEEL_PAYLOAD_RATE", value_name = "MIB")]
    #[arg(default_value_t = DEFAULT_MIB_PER_SECOND, value_parser = value_parser!(u32).range(1..))]
    pub payload_rate: u32,
}

impl ThrottleArgs {
    /// For the whole process.
    pub fn apply(self) {
        MIB_PER_SECOND.store(self.payload_rate.max(1), Ordering::Relaxed);
    }
}

fn rest_for(bytes: usize) -> Duration {
    let mib = bytes as f64 / f64::from(1_u32 << 20);
    Duration::from_secs_f64(mib / f64::from(MIB_PER_SECOND.load(Ordering::Relaxed)))
}

/// One that is modest, such as a long chat, passes each hop too quickly to hold anyone up by itself.
fn rest_after_request(bytes: usize) -> Duration {
    rest_for(if bytes < MODEST_BYTES { bytes / 4 } else { bytes })
}

#[derive(Default)]
pub struct Throttle {
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// The two namespaces that were seen last, the later first.
    seen: [Option<(Arc<str>, Instant)>; 2],
    /// Only those that rest or wait.
    accounts: HashMap<Arc<str>, Arc<Account>>,
}

struct Account {
    /// The first to ask is served first.
    queue: Arc<Queue<()>>,
    rests_until: Mutex<Instant>,
    /// The rests that will follow the requests in the queue.
    promised: Mutex<Duration>,
}

/// While it lasts, its namespace's next read waits.
pub struct Turn(Option<(Arc<Account>, OwnedMutexGuard<()>)>);

impl Throttle {
    pub fn of_reads() -> &'static Self {
        &READS
    }

    /// Says that `namespace` has work here.
    pub(crate) fn note(&self, namespace: &str) {
        let (seen, now) = (&mut self.state.lock().seen, Instant::now());
        let is_at = |place: &Option<(Arc<str>, Instant)>| place.as_ref().is_some_and(|(name, _)| &**name == namespace);
        if !is_at(&seen[0]) {
            seen.swap(0, 1);
        }
        match &mut seen[0] {
            Some((name, at)) if &**name == namespace => *at = now,
            place => *place = Some((namespace.into(), now)),
        }
    }

    pub(crate) fn has_neighbour(&self, namespace: &str) -> bool {
        self.alone_at(namespace) > Instant::now()
    }

    /// For a request, which can be refused. The error tells how long all that is ahead of it will take.
    pub(crate) async fn admit(&self, namespace: &str, bytes: usize) -> Result<(), Duration> {
        let Some(account) = self.account(namespace) else { return Ok(()) };
        if account.backlog() > PATIENCE {
            return Err(account.backlog());
        }
        let waiting = async {
            let _promise = Promise::make(&account, rest_after_request(bytes));
            let _place = account.queue.lock().await;
            self.await_rest(namespace, || account.rest_ends()).await;
            account.rest(rest_after_request(bytes));
        };
        timeout(PATIENCE, waiting).await.map_err(|_| account.backlog())
    }

    /// For a tool's result, which cannot be refused. It is charged only once it has passed.
    pub(crate) async fn pass(&self, namespace: &str, bytes: usize) {
        let Some(account) = self.account(namespace) else { return };
        let overdue_at = Instant::now() + RESULT_PATIENCE;
        let _place = account.queue.lock().await;
        let latest = overdue_at.max(Instant::now() + OVERDUE_GAP);
        self.await_rest(namespace, || account.rest_ends().min(latest)).await;
        account.rest(rest_for(bytes));
    }

    /// For a read, whose size is known only afterwards.
    pub async fn turn(&self, namespace: &str) -> Turn {
        let Some(account) = self.account(namespace) else { return Turn(None) };
        let place = account.queue.clone().lock_owned().await;
        let until = Instant::now() + account.rest_left().saturating_sub(READ_CREDIT).min(LONGEST_READ_GAP);
        self.await_rest(namespace, || until).await;
        Turn(Some((account, place)))
    }

    /// What the namespace brings next waits as if it had brought `bytes` more.
    pub(crate) fn charge(&self, namespace: &str, bytes: usize) {
        self.lengthen_rest(namespace, rest_for(bytes));
    }

    pub(crate) fn lengthen_rest(&self, namespace: &str, time: Duration) {
        if let Some(account) = self.account(namespace) {
            account.rest(time);
        }
    }

    /// The rest may grow meanwhile. It also ends when the namespace is left alone.
    async fn await_rest(&self, namespace: &str, ends: impl Fn() -> Instant) {
        loop {
            let until = ends().min(self.alone_at(namespace));
            if until <= Instant::now() {
                return;
            }
            sleep_until(until).await;
        }
    }

    /// Unless another namespace comes by before.
    fn alone_at(&self, namespace: &str) -> Instant {
        let state = self.state.lock();
        let other = state.seen.iter().flatten().find(|(name, _)| &**name != namespace);
        other.map_or_else(Instant::now, |(_, at)| *at + PRESENCE)
    }

    /// Absent while the namespace is alone.
    fn account(&self, namespace: &str) -> Option<Arc<Account>> {
        if !self.has_neighbour(namespace) {
            return None;
        }
        let (accounts, now) = (&mut self.state.lock().accounts, Instant::now());
        accounts.retain(|_, account| Arc::strong_count(account) > 1 || account.rest_ends() > now);
        let new =
            || Arc::new(Account { queue: Arc::default(), rests_until: Mutex::new(now), promised: Mutex::default() });
        Some(accounts.entry(namespace.into()).or_insert_with(new).clone())
    }
}

impl Account {
    fn rest(&self, time: Duration) {
        let (mut until, now) = (self.rests_until.lock(), Instant::now());
        *until = ((*until).max(now) + time).min(now + LONGEST_REST);
    }

    fn rest_ends(&self) -> Instant {
        *self.rests_until.lock()
    }

    fn rest_left(&self) -> Duration {
        self.rest_ends().saturating_duration_since(Instant::now())
    }

    fn backlog(&self) -> Duration {
        self.rest_left() + *self.promised.lock()
    }
}

struct Promise<'a> {
    account: &'a Account,
    rest: Duration,
}

impl<'a> Promise<'a> {
    fn make(account: &'a Account, rest: Duration) -> Self {
        *account.promised.lock() += rest;
        Self { account, rest }
    }
}

impl Drop for Promise<'_> {
    fn drop(&mut self) {
        *self.account.promised.lock() -= self.rest;
    }
}

impl Turn {
    pub fn spend(self, bytes: usize) {
        if let Some((account, _place)) = self.0 {
            account.rest(rest_for(bytes / READS_PER_WRITE));
        }
    }
}

#[cfg(test)]
mod tests;
