//! Group commit. The writes that come in while one batch is being committed form the next, so a lone write waits for
//! nothing, and under load many share a statement and a flush.
//!
//! A write that its batch leaves unanswered is then a batch of one, which may wait for locks. Any write may be repeated.

use std::time::Duration;

use bytes::Bytes;
use tokio::sync::{mpsc, oneshot};
use tokio::task::yield_now;
use tokio::time::{Instant, timeout};

use super::pool::Pool;
use super::wire::read_array;
use super::{STATEMENT_TIMEOUT, timed_out};
use crate::sql::{Column, Value, mismatch};
use crate::{Error, Result, ThreadKey};

const MAX_WRITES: usize = 128;
/// A larger write goes alone, so that it delays nobody else.
pub(super) const MAX_WRITE_BYTES: usize = 128 << 10;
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

    /// Whether the function has made a write that it was given alone.
    fn is_made(&self) -> &'static str {
        match self {
            Self::Accept(_) => "(answers[1]).outcome in ('started', 'claimed', 'queued')",
            Self::Append => "answers[1] in ('kept', 'mail', 'released')",
            Self::Grant => "answers[1]",
        }
    }
}

/// A call that follows a write in its statement, if that is made. It brings a large part as a parameter of its own.
pub(super) struct Rider {
    pub(super) function: &'static str,
    pub(super) arguments: Vec<Value>,
}

impl Rider {
    /// Adds its arguments to `params`.
    pub(super) fn into_call(self, params: &mut Vec<Value>) -> String {
        let first = params.len() + 1;
        params.extend(self.arguments);
        let places: Vec<_> = (first..=params.len()).map(|place| format!("${place}")).collect();
        format!("cogwheel.{}({})", self.function, places.join(", "))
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

    pub(super) async fn write<T: Column>(&self, kind: Kind, mut row: Value, riders: Vec<Rider>) -> Result<T> {
        let (function, is_made, began, bytes) = (kind.function(), kind.is_made(), Instant::now(), size(&row));
        if riders.is_empty() && bytes <= MAX_WRITE_BYTES {
            row = row.encoded(bytes).map_err(|_| mismatch())?;
            let (answered, reply) = oneshot::channel();
            let batched = async {
                self.queue.send((kind, row.clone(), answered)).await.ok()?;
                reply.await.ok()
            };
            if let Some(answer) = timeout(STATEMENT_TIMEOUT, batched).await.map_err(|_| timed_out())? {
                return T::of(answer).ok_or_else(mismatch);
            }
        }
        let mut params = vec![Value::Array(vec![row])];
        let ride = |rider: Rider| format!(", case when {is_made} then {} end", rider.into_call(&mut params));
        let riders: String = riders.into_iter().map(ride).collect();
        let sql = format!("select array_send(answers){riders} from cogwheel.{function}($1, true) answers");
        // A database that did not answer is not asked again.
        for _ in (0..TRIES_ALONE).take_while(|_| began.elapsed() < STATEMENT_TIMEOUT) {
            if let Some(answer) = answers_to(&self.pool, &sql, &params).await?.pop().flatten() {
                return T::of(answer).ok_or_else(mismatch);
            }
        }
        Err(Error::Unavailable("it did not get to the write in time".into()))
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
    let mut batch = Vec::new();
    while queued.recv_many(&mut batch, MAX_WRITES).await > 0 {
        // Other tasks may be about to write. Letting them run first waits for nothing outside this process.
        while let room @ 1.. = MAX_WRITES - batch.len() {
            yield_now().await;
            if queued.is_empty() {
                break;
            }
            queued.recv_many(&mut batch, room).await;
        }
        let (is_full, pool) = (batch.len() == MAX_WRITES, pool.clone());
        batch.sort_by(|(one, ..), (other, ..)| one.cmp(other));
        let (writes, waiters): (Vec<_>, Vec<_>) =
            batch.drain(..).map(|(kind, row, waiter)| ((kind.function(), row), waiter)).unzip();
        let mut committed = Box::pin(async move {
            for (waiter, answer) in waiters.into_iter().zip(commit(&pool, &writes).await.unwrap_or_default()) {
                _ = answer.map(|answer| waiter.send(answer));
            }
        });
        if is_full || timeout(PATIENCE, &mut committed).await.is_err() {
            tokio::spawn(committed);
        }
    }
}

/// One statement, which calls each function that has writes. The answers are in the order of the writes.
async fn commit(pool: &Pool, writes: &[(&str, Value)]) -> Result<Vec<Option<Value>>> {
    let (mut calls, mut params) = (Vec::new(), Vec::new());
    for group in writes.chunk_by(|(one, _), (other, _)| one == other) {
        params.push(Value::Array(group.iter().map(|(_, row)| row.clone()).collect()));
        // As bytes, so that the driver need not know the answers' type.
        calls.push(format!("array_send(cogwheel.{}(${}, false))", group[0].0, params.len()));
    }
    answers_to(pool, &format!("select {}", calls.join(", ")), &params).await
}

/// Each array of writes among `params` has a column with their answers.
async fn answers_to(pool: &Pool, sql: &str, params: &[Value]) -> Result<Vec<Option<Value>>> {
    let mut row = pool.request(STATEMENT_TIMEOUT, sql, params).await?.pop().ok_or_else(mismatch)?;
    let mut answers = Vec::new();
    for _ in params.iter().filter(|param| matches!(param, Value::Array(_))) {
        answers.extend(read_array(&row.take::<Bytes>()?).map_err(|_| mismatch())?);
    }
    Ok(answers.into_iter().map(|answer| (!matches!(answer, Value::Null)).then_some(answer)).collect())
}
