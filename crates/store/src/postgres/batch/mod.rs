//! Group commit. The writes that come in while one batch is being committed form the next, so a lone write waits for
//! nothing, and under load many share a statement and a flush.
//!
//! A batch is only a short cut. Whatever it does not make is then tried alone, which is safe as every write may be repeated.

mod columns;
mod writes;

use std::time::Duration;

use deadpool_postgres::Pool;
use tokio::sync::{mpsc, oneshot};
use tokio::time::timeout;

use self::columns::Statement;
pub(super) use self::writes::{Grant, Start, Step};
use super::{STATEMENT_TIMEOUT, request};
use crate::{Claim, ThreadId};

const MAX_WRITES: usize = 128;
const QUEUE_LENGTH: usize = 4096;
/// After this long the next batch goes ahead on another connection, so that a dead one does not hold up everybody.
const PATIENCE: Duration = Duration::from_millis(20);

/// Its sender is dropped if the write was not made, or may not have been.
type Queued<W, R = ()> = (W, oneshot::Sender<R>);

enum Write {
    Start(Queued<Box<Start>, Claim>),
    Step(Queued<Step>),
    Grant(Queued<Grant>),
}

pub(super) struct Batches(mpsc::Sender<Write>);

impl Batches {
    pub(super) fn new(pool: Pool) -> Self {
        let (queue, queued) = mpsc::channel(QUEUE_LENGTH);
        tokio::spawn(commit_all(pool, queued));
        Self(queue)
    }

    pub(super) async fn start(&self, start: Start) -> Option<Claim> {
        self.ask(|made| Write::Start((start.into(), made))).await
    }

    pub(super) async fn step(&self, step: Step) -> Option<()> {
        self.ask(|made| Write::Step((step, made))).await
    }

    pub(super) async fn grant(&self, grant: Grant) -> Option<()> {
        self.ask(|made| Write::Grant((grant, made))).await
    }

    async fn ask<R>(&self, write: impl FnOnce(oneshot::Sender<R>) -> Write) -> Option<R> {
        let (made, reply) = oneshot::channel();
        self.0.send(write(made)).await.ok()?;
        reply.await.ok()
    }
}

async fn commit_all(pool: Pool, mut queued: mpsc::Receiver<Write>) {
    let mut writes = Vec::new();
    while queued.recv_many(&mut writes, MAX_WRITES).await > 0 {
        let is_full = writes.len() == MAX_WRITES;
        let mut commit = Box::pin(Batch::of(writes.drain(..)).commit(pool.clone()));
        if is_full || timeout(PATIENCE, &mut commit).await.is_err() {
            tokio::spawn(commit);
        }
    }
}

#[derive(Default)]
struct Batch {
    starts: Vec<Queued<Box<Start>, Claim>>,
    steps: Vec<Queued<Step>>,
    grants: Vec<Queued<Grant>>,
}

impl Batch {
    fn of(writes: impl Iterator<Item = Write>) -> Self {
        let mut batch = Self::default();
        for write in writes {
            match write {
                Write::Start(start) => batch.starts.push(start),
                Write::Step(step) => batch.steps.push(step),
                Write::Grant(grant) => batch.grants.push(grant),
            }
        }
        batch.starts.sort_by(|(one, _), (other, _)| one.thread().cmp(other.thread()));
        batch
    }

    async fn commit(self, pool: Pool) -> Option<()> {
        let row = {
            let mut statement = Statement::default();
            Start::call(&mut statement, &self.starts.iter().map(|(start, _)| &**start).collect::<Vec<_>>());
            Step::call(&mut statement, &self.steps.iter().map(|(step, _)| step).collect::<Vec<_>>());
            Grant::call(&mut statement, &self.grants.iter().map(|(grant, _)| grant).collect::<Vec<_>>());
            request(&pool, STATEMENT_TIMEOUT, statement.sql(), &statement.params()).await.ok()?.pop()?
        };
        let [started, stepped, granted] =
            [0, 1, 2].map(|column| row.try_get::<_, Option<Vec<i64>>>(column).ok().flatten().unwrap_or_default());
        let (places, claims) = started.split_at(started.len() / 3);
        let (threads, epochs) = claims.split_at(places.len());
        let claims = threads.iter().zip(epochs).map(|(&thread, &epoch)| Claim { thread: ThreadId(thread), epoch });
        answer(self.grants, granted.into_iter().map(|place| (place, ())));
        answer(self.steps, stepped.into_iter().map(|place| (place, ())));
        answer(self.starts, places.iter().copied().zip(claims));
        Some(())
    }
}

/// Places count from 1.
fn answer<W, R>(queued: Vec<Queued<W, R>>, made: impl Iterator<Item = (i64, R)>) {
    let mut waiting: Vec<_> = queued.into_iter().map(|(_, waiter)| Some(waiter)).collect();
    for (place, reply) in made {
        if let Some(waiter) = usize::try_from(place - 1).ok().and_then(|index| waiting.get_mut(index)?.take()) {
            _ = waiter.send(reply);
        }
    }
}
