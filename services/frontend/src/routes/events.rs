//! Opens a run's event stream.

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use cogwheel_api::{Download, Event, Problem, ResultRequest};
use cogwheel_gateway::{EventStream, RunPass};
use futures::{StreamExt, stream};
use http::header::AUTHORIZATION;
use http::{HeaderMap, StatusCode, Uri};
use serde::Deserialize;
use tokio::time::timeout;
use utoipa::IntoParams;

use super::LAST_EVENT_ID;
use crate::extract::{Path, Query, header};
use crate::{Api, sse};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct EventsQuery {
    /// Start after the event with this id. `Last-Event-ID` goes before it.
    after: Option<String>,
    /// Part of a result's `events_url`. It stands in for the token.
    signature: Option<String>,
    /// Part of an `events_url` that shows every event. Without it, a `signature` shows only the answer.
    all: Option<String>,
}

/// Follow a run
#[utoipa::path(get, path = "/api/runs/{id}/events", security(("token" = []), ()),
    params(("id" = String, Path, description = "The run."), EventsQuery,
        ("Last-Event-ID" = Option<String>, Header, nullable = false, description = "Start after this event.")),
    responses(
        (status = OK, description = "Server-sent events, each with this object as its `data`.", body = Event,
            content_type = "text/event-stream"),
        (status = NO_CONTENT, description = "With a `signature`: the client has had the last event.")))]
pub(super) async fn events(
    State(api): State<Api>,
    Path(id): Path<String>,
    Query(query): Query<EventsQuery>,
    uri: Uri,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    let mut pass = admit(&api, &id, None, query.signature.as_deref(), &uri, &headers).await?;
    if let Some(signature) = &query.signature {
        pass.shows = api.gateway.shown_by_link(signature, query.all.as_deref());
    }
    // An `EventSource` keeps its URL when it reconnects, so the header is the newer of the two.
    let after = [header(&headers, LAST_EVENT_ID)?, query.after].into_iter().flatten().find(|id| !id.is_empty());
    // Only an `EventSource` needs a signature. It reconnects for ever unless told not to, and gives up on any error.
    let is_event_source = query.signature.is_some();

    let events = match timeout(sse::HEARTBEAT, open(&api, &pass, after.clone(), is_event_source)).await {
        Ok(Ok(Some(events))) => events,
        Ok(Ok(None)) => return Ok(StatusCode::NO_CONTENT.into_response()),
        Ok(Err(problem)) if !(is_event_source && problem.is_unavailable()) => return Err(problem),
        // No runtime is up. Heartbeats keep the client and its proxies waiting for one.
        Ok(Err(_)) | Err(_) => api.gateway.follow_later(&pass, after)?,
    };
    Ok(sse::respond(events, api.drain))
}

/// Takes the signature of the link to `download`, or else to the run's events, in place of a token.
pub(super) async fn admit(
    api: &Api,
    run_id: &str,
    download: Option<&Download>,
    signature: Option<&str>,
    uri: &Uri,
    headers: &HeaderMap,
) -> Result<RunPass, Problem> {
    // `dev` has a new cluster token at each start, which voids its links. It needs none, so their streams go on.
    let has_other_leave = api.access.is_local() || headers.contains_key(AUTHORIZATION);
    match signature.map(|signature| api.gateway.verify_pass(run_id, download, signature)) {
        Some(Ok(pass)) => api.access.readmit(&pass.caller).map(|()| pass),
        Some(Err(problem)) if !has_other_leave => Err(problem),
        _ => api.gateway.pass(&api.access.authenticate(uri, headers).await?, run_id),
    }
}

/// `None` if an `EventSource` has come back after the last event.
async fn open(
    api: &Api,
    pass: &RunPass,
    after: Option<String>,
    is_event_source: bool,
) -> Result<Option<EventStream>, Problem> {
    let may_be_finished = is_event_source && after.is_some() && {
        let request = ResultRequest { run_id: Some(pass.run_id.clone()), ..ResultRequest::default() };
        api.gateway.result(&pass.caller, request).await?.status.has_ended()
    };
    let mut events = api.gateway.follow_pass(pass, after).await?;
    if !may_be_finished {
        return Ok(Some(events));
    }
    // The rest of a run that has ended comes at once, so looking ahead delays nothing.
    let first = events.next().await.transpose()?;
    Ok(first.map(|first| stream::iter([Ok(first)]).chain(events).boxed()))
}
