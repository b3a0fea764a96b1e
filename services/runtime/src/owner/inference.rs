//! One try at a model call, whose text readers see as it arrives.

use std::sync::Arc;

use cogwheel_chat::{ModelError, Reply};
use cogwheel_engine::ModelCall;
use cogwheel_engine::state::Run;
use cogwheel_models::Origin;
use futures::FutureExt;
use futures::future::BoxFuture;

use super::Live;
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
) -> Inference {
    let (run_id, model) = (run.turn.run_id.to_string(), run.agent.model.clone().unwrap_or_default());
    let ModelCall { node, request, mut filter } = call;
    async move {
        let (client, _permit) =
            replica.catalogue.models.admit(replica.parts.models.as_ref(), &namespace, &model).await?;
        let mut on_text = |piece: &str| live.write(|shown| filter.push(piece, shown));
        let reply = client.complete(&request, Origin { run_id: &run_id, node }, &mut on_text).await;
        METRICS.model_calls.with_label_values(&[if reply.is_ok() { "ok" } else { "error" }]).inc();
        reply.inspect_err(|error| {
            tracing::warn!(run = run_id, model = model.resource, error = error.message, "a model call failed")
        })
    }
    .boxed()
}
