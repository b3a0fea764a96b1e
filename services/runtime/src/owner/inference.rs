//! One try at a model call, whose text readers see as it arrives.

use std::sync::Arc;

use cogwheel_chat::{ErrorKind, Message, ModelError, Reply, Request};
use cogwheel_engine::ModelCall;
use cogwheel_engine::state::Run;
use cogwheel_models::Origin;
use cogwheel_server::trace::Span;
use cogwheel_store::Store;
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::time::Instant;

use super::{Live, Scheduler, model_span};
use crate::metrics::METRICS;
use crate::stored;

/// Dropping it closes the request.
pub(super) type Inference = BoxFuture<'static, Result<Reply, ModelError>>;

pub(super) fn start(
    scheduler: Arc<Scheduler>,
    live: Arc<Live>,
    namespace: String,
    run: &Run,
    call: ModelCall,
    node_span: &Span,
) -> Inference {
    let run_id = run.turn.run_id.to_string();
    let ModelCall { node, model, mut request, mut filter } = call;
    let node_span = node_span.clone();
    async move {
        let (client, _permit) = scheduler.catalogue.models.admit(&namespace, &model).await?;
        // After the wait, so that only the calls in progress hold their files.
        load_files(scheduler.host.store.as_ref(), &mut request).await?;
        let mut on_text = |piece: &str| live.write(|shown| filter.push(piece, shown));
        let name = if model.id.is_empty() { &model.resource } else { &model.id };
        let provider = || scheduler.catalogue.models.provider(&namespace, &model.resource);
        let (span, began) = (model_span::start(&node_span, name, provider, &request), Instant::now());
        let origin = Origin { run_id: &run_id, node: &node, trace: &span.fields() };
        let reply = client.complete(&request, origin, &mut on_text).await;
        model_span::end(&span, &reply);
        count(&reply, began);
        reply.inspect_err(|error| {
            tracing::warn!(run = run_id, model = model.resource, error = error.message, "a model call failed")
        })
    }
    .boxed()
}

async fn load_files(store: &dyn Store, request: &mut Request) -> Result<(), ModelError> {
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
}
