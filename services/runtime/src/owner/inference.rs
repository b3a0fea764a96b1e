//! One try at a model call, whose text readers see as it arrives.

use std::sync::Arc;

use cogwheel_chat::{ModelError, Reply};
use cogwheel_engine::ModelCall;
use cogwheel_engine::state::Run;
use cogwheel_models::Origin;
use cogwheel_server::trace::Span;
use futures::FutureExt;
use futures::future::BoxFuture;
use tokio::time::Instant;

use super::{Live, model_span};
use crate::Replica;
use crate::metrics::METRICS;

/// Dropping it closes the request.
pub(super) type Inference = BoxFuture<'static, Result<Reply, ModelError>>;

pub(super) fn start(
    replica: Arc<Replica>,
    live: Arc<Live>,
    namespace: String,
    run: &Run,
    call: ModelCall,
    node_span: &Span,
) -> Inference {
    let (run_id, model) = (run.turn.run_id.to_string(), run.agent.model.clone().unwrap_or_default());
    let ModelCall { node, request, mut filter } = call;
    let node_span = node_span.clone();
    async move {
        let (client, _permit) =
            replica.catalogue.models.admit(replica.parts.models.as_ref(), &namespace, &model).await?;
        let mut on_text = |piece: &str| live.write(|shown| filter.push(piece, shown));
        let name = if model.id.is_empty() { &model.resource } else { &model.id };
        let provider = || replica.catalogue.models.provider(&namespace, &model.resource);
        let (span, began) = (model_span::start(&node_span, name, provider, &request), Instant::now());
        let origin = Origin { run_id: &run_id, node, trace: &span.fields() };
        let reply = client.complete(&request, origin, &mut on_text).await;
        model_span::end(&span, &reply);
        count(&reply, began);
        reply.inspect_err(|error| {
            tracing::warn!(run = run_id, model = model.resource, error = error.message, "a model call failed")
        })
    }
    .boxed()
}

fn count(reply: &Result<Reply, ModelError>, began: Instant) {
    let outcome = [if reply.is_ok() { "ok" } else { "error" }];
    METRICS.model_calls.with_label_values(&outcome).inc();
    METRICS.model_call_durations.with_label_values(&outcome).observe(began.elapsed().as_secs_f64());
    if let Ok(Reply { usage, .. }) = reply {
        METRICS.model_tokens.with_label_values(&["input"]).inc_by(usage.input_tokens);
        METRICS.model_tokens.with_label_values(&["output"]).inc_by(usage.output_tokens);
    }
}
