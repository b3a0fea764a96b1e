//! The headers that tell browsers what they may do with the API.

use std::time::Duration;

use axum::Router;
use axum::response::Response;
use cogwheel_server::Access;
use cogwheel_server::access::{END_USER_HEADER, NAMESPACE_HEADER};
use http::header::{AUTHORIZATION, CACHE_CONTROL, CONTENT_TYPE, RETRY_AFTER, X_CONTENT_TYPE_OPTIONS};
use http::{HeaderName, HeaderValue, Method};
use tower_http::cors::{AllowOrigin, CorsLayer};

use crate::a2a::VERSION_HEADER;
use crate::adapter::RUN_HEADER;
use crate::routes::{IDEMPOTENCY_KEY, LAST_EVENT_ID};

/// Lets pages of the `--allow-origin` origins call `routes`.
pub(crate) fn allow_origins(routes: Router, access: &Access) -> Router {
    let allowed = access.allowed_origins().to_vec();
    if allowed.is_empty() {
        return routes;
    }
    let own_headers = [IDEMPOTENCY_KEY, LAST_EVENT_ID, END_USER_HEADER, NAMESPACE_HEADER, VERSION_HEADER]
        .map(HeaderName::from_static);
    routes.layer(
        CorsLayer::new()
            .allow_origin(AllowOrigin::predicate(move |origin, _| allowed.iter().any(|one| one.matches(origin))))
            .allow_methods([Method::GET, Method::POST, Method::PUT, Method::DELETE])
            .allow_headers(
                [AUTHORIZATION, CONTENT_TYPE, CACHE_CONTROL].into_iter().chain(own_headers).collect::<Vec<_>>(),
            )
            .expose_headers([RETRY_AFTER, HeaderName::from_static(RUN_HEADER)])
            .max_age(Duration::from_secs(3600)),
    )
}

/// Replies are private and hold text from users and models: no cache may keep one, and no browser take it for a page.
pub(crate) fn keep_as_data(mut response: Response) -> Response {
    let headers = response.headers_mut();
    headers.entry(CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    response
}
