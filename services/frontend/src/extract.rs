//! The parts of a request. Unlike axum's own extractors, these refuse with a [`Problem`].

use std::error::Error;
use std::time::Duration;

use axum::extract::{FromRequest, FromRequestParts, Request};
use cogwheel_api::limits::MAX_BODY_BYTES;
use cogwheel_api::{Caller, Problem, parse_body};
use cogwheel_proto::v1::Role;
use futures::StreamExt;
use http::HeaderMap;
use http::header::{CONTENT_ENCODING, CONTENT_LENGTH, EXPECT};
use http::request::Parts;
use percent_encoding::percent_decode_str;
use serde::de::DeserializeOwned;
use tokio::time::timeout;

use crate::Api;

const BODY_TIMEOUT: Duration = Duration::from_secs(120);
/// Many clients read no reply until they have sent everything, and would see a broken pipe instead of the 413. So a
/// body that is too large is read and thrown away, up to this size.
const MAX_DISCARDED_BYTES: usize = 4 * MAX_BODY_BYTES;

/// Whoever the request's token stands for.
pub(crate) struct Auth(pub Caller);

impl FromRequestParts<Api> for Auth {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> Result<Self, Problem> {
        api.access.authenticate(&parts.uri, &parts.headers).await.map(Self)
    }
}

/// An admin. The runtime checks that as well; this spares reading a body from someone who may not send it.
pub(crate) struct Admin(pub Caller);

impl FromRequestParts<Api> for Admin {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> Result<Self, Problem> {
        let Auth(caller) = Auth::from_request_parts(parts, api).await?;
        if caller.role() != Role::Admin {
            return Err(Problem::new(403, "forbidden", "Only a token with the role admin may manage resources."));
        }
        Ok(Self(caller))
    }
}

pub(crate) struct Path<T>(pub T);

impl<T: DeserializeOwned + Send> FromRequestParts<Api> for Path<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, api: &Api) -> Result<Self, Problem> {
        let path = axum::extract::Path::from_request_parts(parts, api).await;
        path.map(|path| Self(path.0)).map_err(|error| Problem::invalid(format!("The path does not fit: {error}.")))
    }
}

pub(crate) struct Query<T>(pub T);

impl<T: DeserializeOwned> FromRequestParts<Api> for Query<T> {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, _: &Api) -> Result<Self, Problem> {
        // The parser would put U+FFFD for each bad byte, and so take two thread names for one.
        if percent_decode_str(parts.uri.query().unwrap_or_default()).decode_utf8().is_err() {
            return Err(Problem::invalid("The query is not UTF-8. Encode text as UTF-8, and then with percent signs."));
        }
        axum::extract::Query::try_from_uri(&parts.uri)
            .map(|query| Self(query.0))
            .map_err(|error| Problem::invalid(format!("The query does not fit: {}.", error.source().unwrap_or(&error))))
    }
}

/// A JSON object, whatever the content type says: `curl -d` calls everything a form.
pub(crate) struct Body<T>(pub T);

impl<T: DeserializeOwned> FromRequest<Api> for Body<T> {
    type Rejection = Problem;

    async fn from_request(request: Request, api: &Api) -> Result<Self, Problem> {
        parse_body(&read_body(request, api).await?).map(Self)
    }
}

pub(crate) async fn read_body(request: Request, api: &Api) -> Result<Vec<u8>, Problem> {
    if request.headers().get(CONTENT_ENCODING).is_some_and(|encoding| encoding != "identity") {
        return Err(Problem::new(415, "unsupported_encoding", "Send the body without a Content-Encoding."));
    }
    let too_slow = || {
        let detail = format!("The body did not arrive within {} s. Send it again.", BODY_TIMEOUT.as_secs());
        Problem::new(408, "request_timeout", detail)
    };
    tokio::select! {
        biased;
        bytes = timeout(BODY_TIMEOUT, read(request)) => bytes.map_err(|_| too_slow())?,
        () = api.drain.expiring() => Err(Problem::shutting_down()),
    }
}

async fn read(request: Request) -> Result<Vec<u8>, Problem> {
    let too_large =
        || Problem::new(413, "body_too_large", format!("A body may have at most {} MiB.", MAX_BODY_BYTES >> 20));
    let headers = request.headers();
    let announced = headers.get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok()).unwrap_or(0);
    let worth_reading = if headers.contains_key(EXPECT) { MAX_BODY_BYTES } else { MAX_DISCARDED_BYTES };
    if announced > worth_reading {
        return Err(too_large());
    }

    let (mut bytes, mut received) = (Vec::new(), 0);
    let mut chunks = request.into_body().into_data_stream();
    while received <= MAX_DISCARDED_BYTES
        && let Some(chunk) = chunks.next().await
    {
        let chunk = chunk.map_err(|_| Problem::invalid("The body broke off. Send it again."))?;
        received += chunk.len();
        if received.max(announced) <= MAX_BODY_BYTES {
            bytes.extend_from_slice(&chunk);
        }
    }
    if received > MAX_BODY_BYTES { Err(too_large()) } else { Ok(bytes) }
}

/// A header that may be given once, as UTF-8.
pub(crate) fn header(headers: &HeaderMap, name: &str) -> Result<Option<String>, Problem> {
    let mut values = headers.get_all(name).iter().map(|value| str::from_utf8(value.as_bytes()));
    match (values.next(), values.next()) {
        (None, _) => Ok(None),
        (Some(Ok(value)), None) => Ok(Some(value.to_owned())),
        _ => Err(Problem::invalid(format!("Send the header {name} once, in UTF-8."))),
    }
}

/// A value that may be in the body or elsewhere in the request. If it is in both, they must agree.
pub(crate) fn either<T: PartialEq>(field: &str, body: Option<T>, other: Option<T>) -> Result<Option<T>, Problem> {
    match (body, other) {
        (Some(body), Some(other)) if body != other => {
            Err(Problem::invalid(format!("`{field}` is given twice, with different values. Give it once.")))
        }
        (body, other) => Ok(body.or(other)),
    }
}
