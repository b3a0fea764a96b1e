//! One try at a model call, whose text readers see as it arrives.

use std::sync::Arc;

use cogwheel_chat::{ErrorKind, Message, ModelError, Reply, Request};
use cogwheel_engine::state::Run;
use cogwheel_engine::{Input, ModelCall};
use cogwheel_models::Origin;
use cogwheel_proto::journal::TokenCeiling;
use cogwheel_server::heavy;
use cogwheel_store::{Claim, Store};
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::time::Instant;
use uuid::Uuid;

use super::task::Task;
use super::{Scheduler, held_by, model_span};
use crate::error::Error;
use crate::host::Host;
use crate::metrics::METRICS;
use crate::retry::persist;
use crate::spending::{Denial, Meter};
use crate::stored;

/// Dropping it closes the request. It reaches the store only through [`Host::apart`].
pub(super) type Inference = BoxFuture<'static, Outcome>;

pub(super) enum Outcome {
    Ended(Box<Result<Reply, ModelError>>),
    /// The run's tree has no tokens left.
    OutOfTokens,
    OverBudget(String),
}

impl Outcome {
    pub(super) fn into_input(self, shown: String) -> Input {
        match self {
            Self::Ended(reply) => Input::ModelFinished { reply: *reply, shown },
            Self::OutOfTokens => Input::OutOfTokens,
            Self::OverBudget(detail) => Input::OverBudget(detail),
        }
    }
}

pub(super) fn start(task: &Task, run: &Run, call: ModelCall) -> (Inference, Arc<Meter>) {
    let (scheduler, live, namespace) = (task.scheduler.clone(), task.live.clone(), task.key.owner.namespace.clone());
    let (run_id, thread) = (run.turn.run_id.to_string(), task.observer.thread);
    let ModelCall { node, model, mut request, text_bytes, mut filter } = call;
    let (node_span, bulk) = (task.observer.node_span().clone(), task.slot.bulk.clone());
    bulk.expect(held_by(&task.loaded.state));
    let (host, ceilings) = (scheduler.host.clone(), Ceilings::above(run));
    let meter = Arc::new(scheduler.spending.meter(task.payer(run), &model, &request, text_bytes));
    let (reserving, tasks_meter) = (reserve(scheduler.clone(), meter.clone(), task.claim), meter.clone());
    let call = async move {
        let (client, _permit) = scheduler.catalogue.models.admit(&namespace, &model).await?;
        scheduler.await_turn(&namespace, &model).await?;
        // After the wait, so that only the calls in progress hold their files.
        request = with_files(&scheduler.host, request).await?;
        let name = if model.id.is_empty() { &model.resource } else { &model.id };
        let server = || scheduler.catalogue.models.describe(&namespace, &model, model_span::Server::of);
        let (span, began) = (model_span::start(&node_span, name, thread, server, &request), Instant::now());
        let mut on_text = |piece: &str| {
            bulk.expect(piece.len());
            meter.hear(piece);
            live.write(|shown| filter.push(piece, shown));
        };
        let origin = Origin { run_id: &run_id, node: &node, trace: &span.fields() };
        meter.send();
        let mut reply = client.complete_owned(request, origin, &mut on_text).await;
        model_span::end(&span, &reply);
        count(&reply, began);
        meter.end(&mut reply);
        scheduler.learn_from(&namespace, &model, reply).await.inspect_err(|error| {
            tracing::warn!(run = run_id, model = model.resource, error = error.message, "a model call failed")
        })
    };
    let inference = async move {
        if ceilings.spend(&host, 0).await.is_none() {
            return Outcome::OutOfTokens;
        }
        let reply = match reserving.await {
            Ok(()) => call.await,
            Err(Denial::OverBudget(detail)) => return Outcome::OverBudget(detail),
            Err(Denial::Failed(error)) => {
                Err(ModelError::new(ErrorKind::Unavailable, format!("The Budget cannot be read: {error}")))
            }
        };
        let (Ok(Reply { usage, .. }) | Err(ModelError { usage, .. })) = &reply;
        ceilings.spend(&host, usage.input_tokens.saturating_add(usage.output_tokens)).await;
        Outcome::Ended(reply.into())
    };
    (inference.boxed(), tasks_meter)
}

async fn reserve(scheduler: Arc<Scheduler>, meter: Arc<Meter>, claim: Claim) -> Result<(), Denial> {
    let spending = scheduler.spending.clone();
    if !spending.has_budget(&meter) {
        return Ok(());
    }
    let reserving = scheduler.host.apart(async move { spending.reserve(&meter, Some(claim)).await });
    reserving.await.unwrap_or_else(|| Err(Error::shutting_down().into()))
}

/// The limits on tokens that a sub-agent shares with the rest of its tree.
struct Ceilings {
    all: Vec<TokenCeiling>,
    run_id: Uuid,
    used: u64,
}

impl Ceilings {
    fn above(run: &Run) -> Self {
        let all = run.parent().map(|parent| parent.ceilings.clone()).unwrap_or_default();
        Self { all, run_id: run.turn.run_id, used: run.own_tokens() }
    }

    /// `None` if one of them is reached.
    async fn spend(&self, host: &Host, more: u64) -> Option<()> {
        let mut has_room = true;
        for TokenCeiling { run_id, tokens } in &self.all {
            let (store, ancestor) = (host.store.clone(), Uuid::from_slice(run_id).unwrap_or_default());
            let (run, used) = (self.run_id, self.used.saturating_add(more));
            let spent = host.apart(async move { persist(|| store.spend(ancestor, run, used)).await }).await;
            has_room &= !matches!(spent, Some(Ok(spent)) if spent >= *tokens);
        }
        has_room.then_some(())
    }
}

async fn with_files(host: &Host, mut request: Request) -> Result<Request, ModelError> {
    if !request.messages.iter().any(|message| matches!(message, Message::File(_))) {
        return Ok(request);
    }
    let store = host.store.clone();
    let loading = async move {
        let loaded = load_files(store.as_ref(), &mut request).await;
        loaded.map(|()| request)
    };
    let stopped = || ModelError::new(ErrorKind::Unavailable, "A file cannot be read: the runtime is stopping.");
    host.apart(heavy::in_place_while(|| true, Box::pin(loading))).await.ok_or_else(stopped)?
}

pub(crate) async fn load_files(store: &dyn Store, request: &mut Request) -> Result<(), ModelError> {
    let unreadable = |error| ModelError::new(ErrorKind::Unavailable, format!("A file cannot be read: {error}"));
    for message in &mut request.messages {
        if let Message::File(file) = message {
            file.data = stored::file(store, &file.id).await.map_err(unreadable)?.unwrap_or_default();
        }
    }
    Ok(())
}

fn count(reply: &Result<Reply, ModelError>, began: Instant) {
    let outcome = [if reply.is_ok() { "ok" } else { "error" }];
    METRICS.model_calls.with_label_values(&outcome).inc();
    METRICS.model_call_durations.with_label_values(&outcome).observe(began.elapsed().as_secs_f64());
    let (Ok(Reply { usage, .. }) | Err(ModelError { usage, .. })) = reply;
    METRICS.model_tokens.with_label_values(&["input"]).inc_by(usage.input_tokens);
    METRICS.model_tokens.with_label_values(&["output"]).inc_by(usage.output_tokens);
    METRICS.model_token_parts.with_label_values(&["cached"]).inc_by(usage.cached_tokens);
    METRICS.model_token_parts.with_label_values(&["reasoning"]).inc_by(usage.reasoning_tokens);
}
