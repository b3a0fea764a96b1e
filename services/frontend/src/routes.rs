//! Every route. A handler only unpacks HTTP: the checks and the work are the gateway's.

mod canaries;
mod connections;
mod downloads;
mod events;
mod feedback;
mod hooks;
mod memory;
mod oversight;
mod past;
mod resources;
mod runs;
mod threads;
mod triggers;
mod usage;

use std::sync::{Arc, LazyLock};

use axum::Router;
use axum::extract::{Request, State};
use axum::middleware::{Next, from_fn_with_state};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use cogwheel_api::Problem;
use http::Method;
use http::header::CONTENT_TYPE;
use utoipa_axum::router::OpenApiRouter;
use utoipa_axum::routes;

use crate::parameters::Parameters;
use crate::{Api, a2a, agui, browsers, callback, openai, openapi};

pub(crate) const IDEMPOTENCY_KEY: &str = "idempotency-key";
pub(crate) const LAST_EVENT_ID: &str = "last-event-id";

/// It is made when it is first asked for: that takes megabytes, and most replicas never are.
static DOCUMENT: LazyLock<String> = LazyLock::new(|| openapi::complete(documented().split_for_parts().1).to_string());

pub(crate) fn all(api: Api) -> Router {
    let (routes, declared) = documented().split_for_parts();
    let parameters = Arc::new(Parameters::of(&declared, api.clone()));
    drop(declared);
    routes
        .route("/api/openapi.json", get(async || ([(CONTENT_TYPE, "application/json")], DOCUMENT.as_str())))
        .merge(a2a::routes())
        .merge(agui::routes())
        .merge(openai::routes())
        .method_not_allowed_fallback(wrong_method)
        .merge(callback::routes())
        .route_layer(from_fn_with_state(parameters, admit))
        .fallback(no_route)
        .with_state(api)
}

fn documented() -> OpenApiRouter<Api> {
    OpenApiRouter::new()
        .routes(routes!(runs::check))
        .routes(routes!(runs::send))
        .routes(routes!(runs::result))
        .routes(routes!(runs::cancel))
        .routes(routes!(runs::decide))
        .routes(routes!(runs::answer))
        .routes(routes!(runs::retry))
        .routes(routes!(runs::trace))
        .routes(routes!(runs::list_runs))
        .routes(routes!(events::events))
        .routes(routes!(past::list_model_requests))
        .routes(routes!(past::conversation))
        .routes(routes!(past::replay))
        .routes(routes!(past::judge))
        .routes(routes!(downloads::file))
        .routes(routes!(downloads::table))
        .routes(routes!(threads::state))
        .routes(routes!(threads::clear))
        .routes(routes!(threads::compact))
        .routes(routes!(threads::import))
        .routes(routes!(threads::fork))
        .routes(routes!(threads::list_threads))
        .routes(routes!(threads::delete_thread))
        .routes(routes!(threads::erase_user))
        .routes(routes!(threads::erase_namespace))
        .routes(routes!(threads::list_agents))
        .routes(routes!(threads::graph))
        .routes(routes!(canaries::list_revisions))
        .routes(routes!(canaries::revision))
        .routes(routes!(canaries::compare_with_canary))
        .routes(routes!(feedback::list_feedback, feedback::give_feedback, feedback::withdraw_feedback))
        .routes(routes!(memory::list_memory, memory::add_note))
        .routes(routes!(memory::forget_memory))
        .routes(routes!(connections::list_connections))
        .routes(routes!(connections::delete_connection))
        .routes(routes!(oversight::list_approvals))
        .routes(routes!(oversight::timeline))
        .routes(routes!(oversight::list_replicas))
        .routes(routes!(oversight::list_audit))
        .routes(routes!(usage::get_usage))
        .routes(routes!(oversight::report_test, oversight::list_test_reports))
        .routes(routes!(resources::apply))
        .routes(routes!(resources::list_resources))
        .routes(routes!(resources::delete_resource))
        .routes(routes!(triggers::fire))
        .routes(routes!(triggers::suspend))
        .routes(routes!(triggers::resume))
        .routes(routes!(triggers::erase_trigger_threads))
        .routes(routes!(triggers::list_reminders))
        .routes(routes!(triggers::cancel_reminder))
        .routes(routes!(hooks::deliver))
}

async fn admit(State(parameters): State<Arc<Parameters>>, request: Request, next: Next) -> Response {
    let (mut parts, body) = request.into_parts();
    browsers::keep_as_data(match parameters.refuse_unknown(&mut parts).await {
        Ok(()) => next.run(Request::from_parts(parts, body)).await,
        Err(problem) => problem.into_response(),
    })
}

async fn no_route() -> Response {
    let problem = Problem::new(404, "route_not_found", "No such route. See /api/openapi.json.");
    browsers::keep_as_data(problem.into_response())
}

async fn wrong_method(method: Method) -> Problem {
    Problem::new(405, "method_not_allowed", format!("This route does not take {method}. See the Allow header."))
}
