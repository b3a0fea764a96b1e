//! What forms do to threads and runs. The script then fetches the page again, so these have no reply.

use axum::extract::Path;
use axum::response::NoContent;
use cogwheel_api::{DecisionRequest, Problem, SendRequest, ThreadRequest};

use crate::visit::{Body, Visit};

type Done = Result<NoContent, Problem>;

pub(crate) async fn send(visit: Visit, Body(request): Body<SendRequest>) -> Done {
    visit.gateway.send(&visit.caller, request).await.map(|_| NoContent)
}

pub(crate) async fn cancel(visit: Visit, Path(run): Path<String>) -> Done {
    visit.gateway.cancel(&visit.caller, &run).await.map(|_| NoContent)
}

pub(crate) async fn decide(visit: Visit, Path(run): Path<String>, Body(request): Body<DecisionRequest>) -> Done {
    visit.gateway.decide(&visit.caller, &run, request).await.map(|_| NoContent)
}

pub(crate) async fn clear(visit: Visit, Body(request): Body<ThreadRequest>) -> Done {
    visit.gateway.clear(&visit.caller, request).await.map(|_| NoContent)
}

pub(crate) async fn compact(visit: Visit, Body(request): Body<ThreadRequest>) -> Done {
    visit.gateway.compact(&visit.caller, request).await.map(|_| NoContent)
}

pub(crate) async fn delete(visit: Visit, Body(request): Body<ThreadRequest>) -> Done {
    visit.gateway.delete_thread(&visit.caller, request.thread.unwrap_or_default()).await.map(|()| NoContent)
}

#[derive(serde::Deserialize)]
pub(crate) struct EndUser {
    end_user: String,
}

pub(crate) async fn erase_user(visit: Visit, Body(request): Body<EndUser>) -> Done {
    if !visit.is_admin() {
        return Err(Problem::new(403, "forbidden", "This needs a token with the role admin."));
    }
    visit.gateway.erase_user(&visit.caller, request.end_user).await.map(|()| NoContent)
}
