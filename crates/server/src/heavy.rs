//! Work that takes long because its input is large. It leaves the async workers, which serve everyone's small requests.

use std::future::poll_fn;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::LazyLock;
use std::thread;
use std::time::Duration;

use futures::FutureExt;
use rustix::time::{ClockId, clock_gettime};
use tokio::runtime::{Handle, RuntimeFlavor};
use tokio::sync::oneshot;
use tokio::task::block_in_place;

use crate::{Shares, Throttle};

/// Below this, handing the work to a thread would cost about as much as doing it.
pub const HEAVY_BYTES: usize = 256 << 10;

/// Beside another namespace, the next large read waits for this many times as long as the work took.
const RESTS: u32 = 2;

static CORES: LazyLock<Shares> = LazyLock::new(|| Shares::new(thread::available_parallelism().map_or(1, usize::from)));

/// Does `work`, which reads about `bytes`. Namespaces take turns, so at most a few such jobs hold memory at once.
pub async fn run<T: Send + 'static>(namespace: &str, bytes: usize, work: impl FnOnce() -> T + Send + 'static) -> T {
    if bytes < HEAVY_BYTES {
        return work();
    }
    let (turn, (done, outcome)) = (CORES.take(namespace, 1).await, oneshot::channel());
    // A thread of its own, because a priority that has been lowered cannot be raised again. The work goes on if its
    // caller leaves, so it keeps the turn.
    thread::spawn(move || {
        lower_priority();
        let (outcome, cpu_time) = timed(|| catch_unwind(AssertUnwindSafe(work)));
        Throttle::of_reads().lengthen_rest(turn.namespace(), cpu_time * RESTS);
        drop(turn);
        _ = done.send(outcome);
    });
    outcome.await.unwrap_or_else(|error| Err(Box::new(error))).unwrap_or_else(|panic| resume_unwind(panic))
}

/// Also gives the CPU time that it took. The time on the clock would charge one tenant for another's work.
pub(crate) fn timed<T>(work: impl FnOnce() -> T) -> (T, Duration) {
    let now = || Duration::try_from(clock_gettime(ClockId::ThreadCPUTime)).unwrap_or_default();
    let began = now();
    (work(), now().saturating_sub(began))
}

/// For work that borrows, and whose cost its size does not tell. Its own task waits, and the others move on.
pub fn in_place<T>(work: impl FnOnce() -> T) -> T {
    let has_workers = Handle::try_current().is_ok_and(|runtime| runtime.runtime_flavor() == RuntimeFlavor::MultiThread);
    if has_workers { block_in_place(work) } else { work() }
}

/// As [`in_place`] for each poll of `work`, any of which may copy megabytes, as long as it `is_heavy`.
pub fn in_place_while<F: Future + Unpin>(is_heavy: impl Fn() -> bool, mut work: F) -> impl Future<Output = F::Output> {
    poll_fn(move |context| if is_heavy() { in_place(|| work.poll_unpin(context)) } else { work.poll_unpin(context) })
}

/// Only on Linux is the priority the thread's, and not the whole process's.
fn lower_priority() {
    #[cfg(target_os = "linux")]
    let _ = rustix::process::nice(5);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test(flavor = "multi_thread", worker_threads = 1)]
    async fn work_in_place_does_not_stop_the_only_worker() {
        let (sender, receiver) = std::sync::mpsc::channel();
        let waiting = tokio::spawn(async move {
            tokio::spawn(async move { sender.send(()) });
            in_place(|| receiver.recv_timeout(std::time::Duration::from_secs(60)))
        });
        assert_eq!(waiting.await.unwrap(), Ok(()));
    }

    #[tokio::test]
    async fn only_heavy_work_leaves_the_worker() {
        let thread_for = |bytes| run("shop", bytes, || thread::current().id());
        assert_eq!(thread_for(HEAVY_BYTES - 1).await, thread::current().id());
        assert_ne!(thread_for(HEAVY_BYTES).await, thread::current().id());
    }
}
