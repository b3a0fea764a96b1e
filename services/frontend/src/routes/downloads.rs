//! Serves a run's files and tables.

use axum::extract::State;
use axum::response::{IntoResponse, Response};
use cogwheel_api::{Download, Problem};
use http::{HeaderMap, Uri};
use serde::Deserialize;
use utoipa::IntoParams;

use super::events::admit;
use crate::Api;
use crate::extract::{Path, Query};

#[derive(Deserialize, IntoParams)]
#[into_params(parameter_in = Query)]
pub(super) struct Signed {
    /// Part of the path that a result gives. It stands in for the token.
    signature: Option<String>,
}

/// Download a file that a tool returned
#[utoipa::path(get, path = "/api/runs/{id}/files/{file}", security(("token" = []), ()),
    params(("id" = String, Path, description = "The run."),
        ("file" = String, Path, description = "The `id` of one of its `files`."), Signed),
    responses((status = OK, description = "The file's bytes.", content_type = "*/*")))]
pub(super) async fn file(
    State(api): State<Api>,
    Path((run, id)): Path<(String, String)>,
    Query(signed): Query<Signed>,
    uri: Uri,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    serve(&api, &run, Download::File(id), signed, &uri, &headers).await
}

/// Download all of a table's rows
#[utoipa::path(get, path = "/api/runs/{id}/tables/{index}", security(("token" = []), ()),
    params(("id" = String, Path, description = "The run."),
        ("index" = u32, Path, description = "The table's place among those that the run showed, from 0."), Signed),
    responses((status = OK, description = "CSV that is safe in a spreadsheet.", body = String, content_type = "text/csv")))]
pub(super) async fn table(
    State(api): State<Api>,
    Path((run, index)): Path<(String, usize)>,
    Query(signed): Query<Signed>,
    uri: Uri,
    headers: HeaderMap,
) -> Result<Response, Problem> {
    serve(&api, &run, Download::Table(index), signed, &uri, &headers).await
}

async fn serve(
    api: &Api,
    run_id: &str,
    download: Download,
    signed: Signed,
    uri: &Uri,
    headers: &HeaderMap,
) -> Result<Response, Problem> {
    let pass = admit(api, run_id, Some(&download), signed.signature.as_deref(), uri, headers).await?;
    let file = api.gateway.download(&pass.caller, &pass.run_id, download).await?;
    Ok((file.headers(), file.data).into_response())
}
