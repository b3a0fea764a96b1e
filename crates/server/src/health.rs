//! `/healthz`, `/readyz` and `/metrics`.

use std::sync::LazyLock;
use std::time::Instant;

use axum::Router;
use axum::extract::{MatchedPath, Request};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use http::StatusCode;
use http::header::CONTENT_TYPE;
use prometheus::{HistogramVec, TextEncoder};

pub(crate) const PATHS: [&str; 3] = ["/healthz", "/readyz", "/metrics"];

/// The three routes. `readiness` gives the reason why this replica should get no traffic, if there is one.
pub fn routes(readiness: impl Fn() -> Result<(), String> + Clone + Send + Sync + 'static) -> Router {
    let ready = move || match readiness() {
        Ok(()) => (StatusCode::OK, "ready\n".to_owned()),
        Err(reason) => (StatusCode::SERVICE_UNAVAILABLE, format!("not ready: {reason}\n")),
    };
    Router::new()
        .route("/healthz", get(async || "ok\n"))
        .route("/readyz", get(move || std::future::ready(ready())))
        .route("/metrics", get(metrics))
}

async fn metrics() -> Response {
    match TextEncoder::new().encode_to_string(&prometheus::gather()) {
        Ok(text) => ([(CONTENT_TYPE, prometheus::TEXT_FORMAT)], text).into_response(),
        Err(error) => crate::Problem::new(500, "internal", format!("Cannot encode metrics: {error}.")).into_response(),
    }
}

/// Middleware that hides `/metrics` from whoever comes through a reverse proxy. Prometheus asks each pod itself.
pub async fn keep_metrics_private(request: Request, next: Next) -> Response {
    let is_forwarded =
        ["forwarded", "x-forwarded-for", "x-real-ip"].iter().any(|name| request.headers().contains_key(*name));
    if is_forwarded && request.uri().path() == "/metrics" {
        let detail = "Metrics are not served through a proxy. Ask the service itself.";
        return crate::Problem::new(404, "not_found", detail).into_response();
    }
    next.run(request).await
}

static REQUESTS: LazyLock<prometheus::Result<HistogramVec>> = LazyLock::new(|| {
    prometheus::register_histogram_vec!(
        "cogwheel_http_request_duration_seconds",
        "Time until a reply's headers, including any wait that the client asked for.",
        &["route", "status"],
        vec![0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10.0, 60.0]
    )
});

/// Middleware that counts and times requests: `router.layer(axum::middleware::from_fn(measure))`.
///
/// The label is the route's pattern, never its path, so that clients cannot add labels.
pub async fn measure(request: Request, next: Next) -> Response {
    measured(request, |request| next.run(request)).await
}

/// As [`measure`], for one step of a larger middleware.
pub async fn measured<F: Future<Output = Response>>(request: Request, serve: impl FnOnce(Request) -> F) -> Response {
    let route = request.extensions().get::<MatchedPath>().cloned();
    let start = Instant::now();
    let response = serve(request).await;
    if let Ok(requests) = &*REQUESTS {
        let route = route.as_ref().map_or("unknown", MatchedPath::as_str);
        requests.with_label_values(&[route, response.status().as_str()]).observe(start.elapsed().as_secs_f64());
    }
    response
}

#[cfg(test)]
mod tests {
    use axum::body::{Body, to_bytes};
    use tower::ServiceExt;

    use super::*;

    #[tokio::test]
    async fn requests_are_counted_by_route_and_never_by_path() {
        let app = routes(|| Ok(())).route("/things/{name}", get(async || ())).layer(axum::middleware::from_fn(measure));
        let fetch = |path| app.clone().oneshot(Request::get(path).body(Body::empty()).unwrap());
        for path in ["/things/private-1", "/things/private-2", "/private-3"] {
            fetch(path).await.unwrap();
        }
        let text = to_bytes(fetch("/metrics").await.unwrap().into_body(), usize::MAX).await.unwrap();
        let text = str::from_utf8(&text).unwrap();
        assert!(text.contains(r#"_count{route="/things/{name}",status="200"} 2"#), "{text}");
        assert!(text.contains(r#"_count{route="unknown",status="404"} 1"#) && !text.contains("private"), "{text}");
    }
}
