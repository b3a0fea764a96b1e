//! Gives each request a span while `serve` answers it.
//!
//! A span ends with the reply's headers, so a stream that stays open holds none.

use axum::extract::{MatchedPath, Request};
use axum::response::Response;
use http::{HeaderMap, Method};
use tonic::{Code, Status};

use super::{Span, SpanKind, names};

pub(super) fn parent(headers: &HeaderMap) -> Span {
    Span::received(|name| headers.get(name)?.to_str().ok())
}

/// It records the route's pattern and not the URL, which may hold a thread's name or a signature.
pub async fn http<F: Future<Output = Response>>(request: Request, serve: impl FnOnce(Request) -> F) -> Response {
    let Some(route) = request.extensions().get::<MatchedPath>().filter(|_| super::is_on()) else {
        return serve(request).await;
    };
    let known = [Method::GET, Method::HEAD, Method::POST, Method::PUT, Method::PATCH, Method::DELETE, Method::OPTIONS];
    let method = if known.contains(request.method()) { request.method().as_str() } else { "_OTHER" };
    let span = parent(request.headers()).child(SpanKind::Server, format_args!("{method} {}", route.as_str()));
    span.set(names::HTTP_METHOD, method).set(names::HTTP_ROUTE, route.as_str());

    let response = span.scope(serve(request)).await;
    span.set_number(names::HTTP_STATUS, response.status().as_u16());
    if response.status().is_server_error() {
        span.fail(response.status().as_str());
    }
    span.end();
    response
}

/// It only continues traces. Heartbeats, probes and hints would otherwise each start one.
pub async fn grpc<F: Future<Output = Response>>(request: Request, serve: impl FnOnce(Request) -> F) -> Response {
    let parent = parent(request.headers());
    if parent.is_none() {
        return serve(request).await;
    }
    let method = request.uri().path().trim_start_matches('/');
    let span = parent.child(SpanKind::Server, method);
    span.set(names::RPC_SYSTEM, "grpc").set(names::RPC_METHOD, method);

    let response = span.scope(serve(request)).await;
    // Other codes are the client's fault, which is no error of the server's span.
    match Status::from_header_map(response.headers()).map(|status| status.code()) {
        Some(Code::Unavailable) => span.fail("UNAVAILABLE"),
        Some(Code::Internal) => span.fail("INTERNAL"),
        _ => {}
    }
    span.end();
    response
}
