//! A service's budget of bytes in flight: what requests, replies and tool results take while they pass through it.
//!
//! Each piece of work has a [`Hold`], and adds to it before it takes memory. Small amounts are not counted, so a small
//! request never waits here.

mod delivery;
pub mod grpc;
mod ledger;
mod pace;
pub mod requests;

use std::fmt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use axum::extract::{Request, State};
use axum::middleware::Next;
use axum::response::Response;
use parking_lot::Mutex;
use tokio::time::{Instant, timeout};

use self::ledger::{HoldId, Ledger};
use crate::{Problem, Throttle, heavy};

/// What takes no more than this costs about as much as its connection does.
pub const SMALL_BYTES: usize = 256 << 10;
/// How long work that can be refused waits for room.
pub const PATIENCE: Duration = Duration::from_secs(5);
pub(crate) const BUSY: &str = "too_much_in_flight";
/// How long a payload waits for its turn if other messages are stuck behind it.
const SHORT_PATIENCE: Duration = Duration::from_secs(1);
/// A second of heavy work on a payload is charged as this many bytes more.
const BYTES_PER_HEAVY_SECOND: f64 = 64.0 * 1024.0 * 1024.0;
/// Each message of a history is charged as this many bytes more, as it is handled apart at every hop.
const BYTES_PER_MESSAGE: usize = 2 << 10;

tokio::task_local! {
    static CURRENT: Hold;
}

/// Clones share one budget.
#[derive(Clone)]
pub struct Budget {
    ledger: Arc<Mutex<Ledger>>,
    throttle: Arc<Throttle>,
}

impl Budget {
    /// Two pieces of work of any size, from different namespaces, may go on besides `bytes`.
    pub fn new(bytes: usize) -> Self {
        Self { ledger: Arc::new(Mutex::new(Ledger::new(bytes))), throttle: Arc::default() }
    }

    /// For a service that keeps little else in its `memory`. The rest is for the two that may go on besides the budget,
    /// for connections, and for what the allocator has not yet given back.
    pub fn within(memory: usize) -> Self {
        Self::new(memory / 4)
    }

    /// It is empty at first.
    pub fn hold(&self, namespace: &str) -> Hold {
        let hold = self.hold_for_nobody();
        hold.belongs_to(namespace);
        hold
    }

    fn hold_for_nobody(&self) -> Hold {
        let (namespace, id, waits, has_turn, has_payload) = Default::default();
        Hold(Arc::new(Held { budget: self.clone(), namespace, id, waits, has_turn, has_payload }))
    }
}

impl Default for Budget {
    fn default() -> Self {
        Self::within(crate::memory_limit())
    }
}

impl fmt::Debug for Budget {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Budget(..)")
    }
}

/// The memory that one piece of work may take. Clones share it, and it is given back with the last.
#[derive(Clone)]
pub struct Hold(Arc<Held>);

struct Held {
    budget: Budget,
    namespace: OnceLock<Arc<str>>,
    /// Absent until it first takes something, so that small work never locks the ledger.
    id: OnceLock<HoldId>,
    waits: Mutex<Waits>,
    /// Whether the [`Throttle`] has let its payload in. The rest of that is charged, but does not wait again.
    has_turn: AtomicBool,
    /// Whether something large has come in, and not only been given room.
    has_payload: AtomicBool,
}

#[derive(Default)]
struct Waits {
    over: Duration,
    since: Option<Instant>,
}

impl Hold {
    /// That of the request that is being served. Outside one, it is part of no budget.
    pub fn current() -> Self {
        CURRENT.try_with(Self::clone).unwrap_or_default()
    }

    /// Makes this the current one while `work` runs. While it has a large payload, any step of `work` may copy
    /// megabytes, so the worker's other tasks go on without it.
    pub fn scope<F: Future>(&self, work: F) -> impl Future<Output = F::Output> + use<F> {
        let hold = self.clone();
        heavy::in_place_while(
            move || hold.0.has_payload.load(Ordering::Relaxed),
            Box::pin(CURRENT.scope(self.clone(), work)),
        )
    }

    /// Only the first call counts. A name in brackets stands for a namespace that is not known, so it is nobody's
    /// neighbour.
    pub fn belongs_to(&self, namespace: &str) {
        self.0.namespace.get_or_init(|| namespace.into());
        if !namespace.is_empty() && !namespace.starts_with('(') {
            self.0.budget.throttle.note(namespace);
            Throttle::of_reads().note(namespace);
        }
    }

    pub fn namespace(&self) -> &str {
        self.0.namespace.get().map_or("", |namespace| namespace)
    }

    /// An empty one, for other work of the same namespace.
    #[must_use]
    pub fn another(&self) -> Self {
        self.0.budget.hold(self.namespace())
    }

    /// Waits for as long as it takes. This is for work that has been accepted.
    pub async fn add(&self, bytes: usize) {
        if self.try_add(bytes) {
            return;
        }
        let id = self.id();
        let (ticket, granted) = self.0.budget.ledger.lock().enqueue(id, bytes);
        let _waiting = Waiting::begin(self, Some(ticket));
        _ = granted.await;
    }

    /// Waits until the [`Throttle`] lets `bytes` of a tool's result come in.
    pub async fn take_turn(&self, bytes: usize) {
        if self.has_turn() {
            return self.charge(bytes);
        }
        let _waiting = Waiting::begin(self, None);
        self.0.budget.throttle.pass(self.namespace(), bytes).await;
        self.begin_turn();
    }

    /// As [`Hold::take_turn`], on a stream that calls share. Their time runs on meanwhile, so the wait is short.
    pub async fn take_turn_soon(&self, bytes: usize) {
        if timeout(SHORT_PATIENCE, self.take_turn(bytes)).await.is_err() {
            self.begin_turn();
            self.charge(bytes);
        }
    }

    /// Says that its large payload costs others as much as `bytes` more would. A small one is never charged.
    pub fn charge(&self, bytes: usize) {
        if self.has_turn() {
            self.0.budget.throttle.charge(self.namespace(), bytes);
        }
    }

    /// As [`Hold::charge`], for a payload that is a history.
    pub fn charge_for_messages(&self, count: usize) {
        self.charge(count * BYTES_PER_MESSAGE);
    }

    fn has_turn(&self) -> bool {
        self.0.has_turn.load(Ordering::Relaxed)
    }

    fn begin_turn(&self) {
        self.0.has_turn.store(true, Ordering::Relaxed);
        self.note_payload();
    }

    fn note_payload(&self) {
        self.0.has_payload.store(true, Ordering::Relaxed);
    }

    /// Waits for at most [`PATIENCE`], and is then refused with 429.
    pub async fn add_soon(&self, bytes: usize) -> Result<(), Problem> {
        timeout(PATIENCE, self.add(bytes)).await.map_err(|_| busy())
    }

    /// As [`Hold::add_soon`], for `copies` of `bytes` that are yet to come in. It is refused at once behind so much of
    /// its own namespace's work that a wait is in vain.
    async fn admit(&self, bytes: usize, copies: usize) -> Result<(), Problem> {
        if self.has_turn() {
            self.charge(bytes);
        } else if bytes > SMALL_BYTES {
            self.0.budget.throttle.admit(self.namespace(), bytes).await.map_err(too_fast)?;
            self.begin_turn();
        }
        if self.try_add(bytes * copies) {
            return Ok(());
        }
        if self.0.budget.ledger.lock().has_long_queue(self.namespace()) {
            return Err(busy());
        }
        self.add_soon(bytes * copies).await
    }

    pub fn try_add(&self, bytes: usize) -> bool {
        bytes <= SMALL_BYTES || {
            let id = self.id();
            self.0.budget.ledger.lock().try_add(id, bytes)
        }
    }

    /// Says what the work takes from now on. It never waits, so a rise is only for memory that is already taken.
    pub fn set(&self, bytes: usize) {
        if bytes > SMALL_BYTES || self.0.id.get().is_some() {
            let id = self.id();
            self.0.budget.ledger.lock().set(id, if bytes > SMALL_BYTES { bytes } else { 0 });
        }
    }

    /// For work that has let go of its memory, and may now wait for long.
    pub fn clear(&self) {
        self.set(0);
        self.0.has_payload.store(false, Ordering::Relaxed);
    }

    /// As [`Hold::clear`], between two payloads. The next needs a turn of its own.
    pub fn renew(&self) {
        self.clear();
        self.0.has_turn.store(false, Ordering::Relaxed);
    }

    /// How long it has waited for room so far.
    pub fn waited(&self) -> Duration {
        let waits = self.0.waits.lock();
        waits.over + waits.since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    /// As [`heavy::run`]. The work goes on if its caller leaves, so it keeps the hold.
    pub async fn heavy<T: Send + 'static>(&self, bytes: usize, work: impl FnOnce() -> T + Send + 'static) -> T {
        let kept = self.clone();
        let charged = move || {
            if !kept.has_turn() {
                return (work(), kept);
            }
            let (outcome, cpu_time) = heavy::timed(work);
            kept.charge((cpu_time.as_secs_f64() * BYTES_PER_HEAVY_SECOND) as usize);
            (outcome, kept)
        };
        heavy::run(self.namespace(), bytes, charged).await.0
    }

    /// Whether it holds something, while a namespace that holds no more than its own waits for room.
    fn is_wanted(&self) -> bool {
        self.0.id.get().is_some_and(|id| self.0.budget.ledger.lock().is_wanted(*id))
    }

    fn id(&self) -> HoldId {
        *self.0.id.get_or_init(|| self.0.budget.ledger.lock().open(self.namespace()))
    }
}

/// It is part of no budget, and never waits.
impl Default for Hold {
    fn default() -> Self {
        Budget::new(usize::MAX / 8).hold_for_nobody()
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        if let Some(id) = self.id.get() {
            self.budget.ledger.lock().close(*id);
        }
    }
}

struct Waiting<'a> {
    hold: &'a Hold,
    /// Its place in the ledger's queue, if that is what it waits in.
    ticket: Option<u64>,
}

impl<'a> Waiting<'a> {
    fn begin(hold: &'a Hold, ticket: Option<u64>) -> Self {
        hold.0.waits.lock().since.get_or_insert_with(Instant::now);
        Self { hold, ticket }
    }
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        if let Some(ticket) = self.ticket {
            self.hold.0.budget.ledger.lock().withdraw(ticket);
        }
        let over = self.hold.waited();
        *self.hold.0.waits.lock() = Waits { over, since: None };
    }
}

fn busy() -> Problem {
    let detail = "Too many large requests and replies are under way, so nothing was done. Try again shortly.";
    Problem::new(429, BUSY, detail).retry_after(1)
}

fn too_fast(wait: Duration) -> Problem {
    let seconds = (wait.as_secs_f64().ceil() as u32).max(1);
    let detail = format!(
        "This namespace has sent much while others are at work, so nothing was done. Try again in {seconds} s."
    );
    Problem::new(429, BUSY, detail).retry_after(seconds)
}

/// Middleware that gives each request a hold, and keeps it until the reply is sent. [`crate::Access`] says whose it is.
pub async fn keep(State(budget): State<Budget>, request: Request, next: Next) -> Response {
    let hold = budget.hold_for_nobody();
    let response = hold.scope(next.run(request)).await;
    response.map(|body| delivery::deliver(body, hold, pace::CLIENT_GRACE))
}

#[cfg(test)]
mod tests;
