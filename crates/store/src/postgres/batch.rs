//! Group commit. The writes that come in while one batch is being committed form the next, so a lone write waits for
//! nothing, and under load many share a statement and a flush.
//!
//! A write that its batch leaves unanswered is then a batch of one, which may wait for locks. Any write may be repeated.

use std::time::Duration;

use bytes::Bytes;
use tokio::sync::{mpsc, oneshot};
use tokio::time::{Instant, timeout};

use super::pool::Pool;
use super::wire::read_array;
use super::{STATEMENT_TIMEOUT, timed_out};
use crate::sql::{Column, Value, mismatch};
use crate::{Error, Result, ThreadKey};

const MAX_WRITES: usize = 128;
/// A larger write goes alone, so that it delays nobody else.
const MAX_WRITE_BYTES: usize = 128 << 10;
const QUEUE_LENGTH: usize = 4096;
/// After this long the next batch goes ahead on another connection, so that a dead one does not hold up everybody.
const PATIENCE: Duration = Duration::from_millis(20);
/// Even alone, an accept goes unanswered if its thread is created or deleted at that instant.
const TRIES_ALONE: usize = 3;

/// A batch is sorted by this, which keeps it from deadlocks.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Kind {
    Accept(ThreadKey),
    Append,
    Grant,
}

impl Kind {
    fn function(&self) -> &'static str {
        match self {
            Self::Accept(_) => "accept_all",
            Self::Append => "append_all",
            Self::Grant => "grant_all",
        }
    }
}

type Queued = (Kind, Value, oneshot::Sender<Value>);

pub(super) struct Batches {
    pool: Pool,
    queue: mpsc::Sender<Queued>,
}

impl Batches {
    pub(super) fn new(pool: Pool) -> Self {
        let (queue, queued) = mpsc::channel(QUEUE_LENGTH);
        tokio::spawn(commit_all(pool.clone(), queued));
        Self { pool, queue }
    }

    pub(super) async fn write<T: Column>(&self, kind: Kind, mut row: Value) -> Result<T> {
        let (function, began, bytes) = (kind.function(), Instant::now(), size(&row));
        let mut answer = None;
        if bytes <= MAX_WRITE_BYTES {
            row = row.encoded(bytes).map_err(|_| mismatch())?;
            let (answered, reply) = oneshot::channel();
            let batched = async {
                self.queue.send((kind, row.clone(), answered)).await.ok()?;
                reply.await.ok()
            };
            answer = timeout(STATEMENT_TIMEOUT, batched).await.map_err(|_| timed_out())?;
        }
        for _ in 0..TRIES_ALONE {
            // A database that did not answer is not asked again.
            if answer.is_none() && began.elapsed() < STATEMENT_TIMEOUT {
                answer = commit(&self.pool, &[(function, row.clone())], true).await?.pop().flatten();
            }
        }
        let answer = answer.ok_or_else(|| Error::Unavailable("it did not get to the write in time".into()))?;
        T::of(answer).ok_or_else(mismatch)
    }
}

/// At most what it takes in a statement.
fn size(value: &Value) -> usize {
    const FRAME_BYTES: usize = 28;
    FRAME_BYTES
        + match value {
            Value::Bytes(bytes) => bytes.len(),
            Value::Text(text) => text.len(),
            Value::Array(values) | Value::Composite(values) => values.iter().map(size).sum(),
            _ => 0,
        }
}

async fn commit_all(pool: Pool, mut queued: mpsc::Receiver<Queued>) {
    let tune = |name: &str, default: u64| std::env::var(name).ok().and_then(|it| it.parse().ok()).unwrap_or(default);
    let (crowd, linger, enough) = (tune("X_CROWD", 8) as usize, tune("X_LINGER", 1), tune("X_ENOUGH", 32) as usize);
    let (mut batch, mut last_length) = (Vec::new(), 0);
    while queued.recv_many(&mut batch, MAX_WRITES).await > 0 {
        if last_length >= crowd {
            let filling = async {
                while let room @ 1.. = enough.saturating_sub(batch.len()).min(1) * (MAX_WRITES - batch.len())
                    && queued.recv_many(&mut batch, room).await > 0
                {}
            };
            _ = timeout(Duration::from_micros(linger), filling).await;
        }
        last_length = batch.len();
        let (is_full, pool) = (batch.len() == MAX_WRITES, pool.clone());
        batch.sort_by(|(one, ..), (other, ..)| one.cmp(other));
        let (writes, waiters): (Vec<_>, Vec<_>) =
            batch.drain(..).map(|(kind, row, waiter)| ((kind.function(), row), waiter)).unzip();
        let mut committed = Box::pin(async move {
            for (waiter, answer) in waiters.into_iter().zip(commit(&pool, &writes, false).await.unwrap_or_default()) {
                _ = answer.map(|answer| waiter.send(answer));
            }
        });
        if is_full || timeout(PATIENCE, &mut committed).await.is_err() {
            tokio::spawn(committed);
        }
    }
}

/// One statement, which calls each function that has writes. The answers are in the order of the writes.
async fn commit(pool: &Pool, writes: &[(&str, Value)], may_wait: bool) -> Result<Vec<Option<Value>>> {
    let (mut calls, mut params) = (Vec::new(), Vec::new());
    for group in writes.chunk_by(|(one, _), (other, _)| one == other) {
        params.push(Value::Array(group.iter().map(|(_, row)| row.clone()).collect()));
        // As bytes, so that the driver need not know the answers' type.
        calls.push(format!("array_send(cogwheel.{}(${}, {may_wait}))", group[0].0, params.len()));
    }
    let sql = format!("select {}", calls.join(", "));
    let mut row = pool.request(STATEMENT_TIMEOUT, &sql, &params).await?.pop().ok_or_else(mismatch)?;
    let mut answers = Vec::new();
    for _ in &params {
        answers.extend(read_array(&row.take::<Bytes>()?).map_err(|_| mismatch())?);
    }
    Ok(answers.into_iter().map(|answer| (!matches!(answer, Value::Null)).then_some(answer)).collect())
}
