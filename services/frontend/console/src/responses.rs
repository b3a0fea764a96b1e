//! What every response gets: the security headers and, for a person, a problem as a page.

use axum::body::to_bytes;
use axum::extract::{MatchedPath, Request, State};
use axum::http::header::{
    ACCEPT, CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, REFERRER_POLICY, WWW_AUTHENTICATE,
    X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderValue, Method, StatusCode, Uri};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Redirect, Response};
use cogwheel_api::Problem;

use crate::views::layout;
use crate::{Console, pages, visit};

const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
                      form-action 'self'; base-uri 'none'; frame-ancestors 'none'";
const MAX_PROBLEM_BYTES: usize = 64 << 10;

pub(crate) async fn finish(State(console): State<Console>, request: Request, next: Next) -> Response {
    let is_read = matches!(*request.method(), Method::GET | Method::HEAD);
    let (uri, wants_page) = (request.uri().clone(), is_read && !visit::is_from_script(request.headers()));
    let checked = if is_read { Ok(()) } else { visit::refuse_other_sites(&console.access, &uri, request.headers()) };
    let mut response = match checked {
        Ok(()) => next.run(request).await,
        Err(problem) => problem.into_response(),
    };
    if wants_page && is_problem(&response) {
        response = as_page(&console, &uri, response).await;
    } else if wants_page && response.status() == StatusCode::BAD_REQUEST {
        // A part of the path is not what its route takes.
        response = (response.status(), Html(layout::problem(&visit::wrong_address()).0)).into_response();
    }
    secured(response)
}

/// For the whole server: a browser that asks for a path which nothing serves gets a page, and not the API's JSON.
pub async fn guide_strays<F: Future<Output = Response>>(
    request: Request,
    serve: impl FnOnce(Request) -> F,
) -> Response {
    let accepted = request.headers().get(ACCEPT).and_then(|accepted| accepted.to_str().ok());
    if request.method() != Method::GET || !accepted.is_some_and(|accepted| accepted.starts_with("text/html")) {
        return serve(request).await;
    }
    let (uri, is_routed) = (request.uri().clone(), request.extensions().get::<MatchedPath>().is_some());
    let response = serve(request).await;
    if is_routed || response.status() != StatusCode::NOT_FOUND || uri.path().starts_with("/api/") {
        return response;
    }
    let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
    let missing = Problem::new(404, "route_not_found", "The console has no such page. Check the address.");
    secured(match uri.path().trim_end_matches('/') {
        "/console" => Redirect::to(&format!("/{query}")).into_response(),
        path if path != uri.path() && path.starts_with("/console/") => {
            Redirect::to(&format!("{path}{query}")).into_response()
        }
        _ => (StatusCode::NOT_FOUND, Html(layout::problem(&missing).0)).into_response(),
    })
}

fn is_problem(response: &Response) -> bool {
    response.headers().get(CONTENT_TYPE).is_some_and(|kind| kind == Problem::MEDIA_TYPE)
}

fn secured(mut response: Response) -> Response {
    let headers = response.headers_mut();
    headers.entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    headers.insert(CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY));
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.insert(REFERRER_POLICY, HeaderValue::from_static("same-origin"));
    response
}

async fn as_page(console: &Console, uri: &Uri, response: Response) -> Response {
    let status = response.status();
    let body = to_bytes(response.into_body(), MAX_PROBLEM_BYTES).await.unwrap_or_default();
    let Ok(problem) = serde_json::from_slice::<Problem>(&body) else { return status.into_response() };
    if status != StatusCode::UNAUTHORIZED {
        return (status, Html(layout::problem(&problem).0)).into_response();
    }
    // Load balancers probe `/`, and have no token.
    let status = if uri.path() == "/" { StatusCode::OK } else { status };
    (status, [(WWW_AUTHENTICATE, "Bearer")], Html(pages::sign_in::page(console, uri, &problem).0)).into_response()
}
